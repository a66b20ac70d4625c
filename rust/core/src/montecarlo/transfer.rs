//! A judge's c, in fixed bins of a loss's u.

use std::f64::consts::SQRT_2;

use fearless_simd::SimdBase;

use super::block::{SHRINK, SHRINK_BITS};
use super::histogram::{HIGHEST_POWER, LOWEST_POWER};
use crate::loss::Errors;
use crate::math::{ExactSum, power_of_two};
use crate::simd::{F64, Isa, simd};

const N_BINS: usize = 2 * (HIGHEST_POWER - LOWEST_POWER) as usize + 2;

/// 0, then powers of √2, then ∞. A bin includes its left edge, and the last one ∞ too.
pub fn transfer_edges() -> Vec<f64> {
    let octaves = (LOWEST_POWER..HIGHEST_POWER).map(power_of_two);
    let mut edges = vec![0.0];
    edges.extend(octaves.flat_map(|edge| [edge, edge * SQRT_2]));
    edges.extend([power_of_two(HIGHEST_POWER), f64::INFINITY]);
    edges
}

#[derive(Clone, Debug, Default)]
pub struct TransferBin {
    pub count: u64,
    /// It has no meaning if `max` is infinite.
    pub sum: ExactSum,
    pub max: f64,
}

impl TransferBin {
    /// NaN if the bin is empty.
    pub fn mean(&self) -> f64 {
        let mean = self.sum.divided_by(self.count);
        // Rounding within a block could lift the mean of equal values above them.
        match self.max.is_infinite() || mean > self.max {
            true => self.max,
            false => mean,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Transfer {
    pub bins: Vec<TransferBin>,
}

impl Default for Transfer {
    fn default() -> Self {
        Self {
            bins: vec![TransferBin::default(); N_BINS],
        }
    }
}

#[inline(always)]
fn bins<S: Isa>(u: F64<S>) -> [u64; 8] {
    let clamped = u
        .max(power_of_two(LOWEST_POWER).next_down())
        .min(power_of_two(HIGHEST_POWER));
    // The exponent, plus the exponent that the mantissa carries into at √2 instead of at 2.
    let carried = clamped.to_bits() + (2f64.to_bits() - SQRT_2.to_bits());
    let halves = (clamped.to_bits() >> 52) + (carried >> 52);
    (halves - (2 * (1023 + LOWEST_POWER) - 1) as u64).to_array()
}

impl Transfer {
    pub fn merge(&mut self, other: Self) {
        for (own, bin) in self.bins.iter_mut().zip(other.bins) {
            own.count += bin.count;
            own.sum += bin.sum;
            own.max = own.max.max(bin.max);
        }
    }

    /// Floats sum a block's `count` instances in their order, and those sums add up exactly. The
    /// loss's u is binned in multiples of `unit`.
    #[simd]
    pub fn add_block<S: Isa>(
        &mut self,
        _: S,
        count: usize,
        loss: &[Errors<S>],
        judge: &[Errors<S>],
        unit: f64,
    ) {
        let per_unit = unit.recip();
        const ROOM: usize = N_BINS.next_power_of_two();
        let (mut counts, mut sums, mut maxima) = ([0u32; ROOM], [0.0; ROOM], [0.0; ROOM]);
        let mut add = |bin: u64, c: f64| {
            let bin = bin as usize % ROOM;
            counts[bin] += 1;
            sums[bin] += c * SHRINK;
            maxima[bin] = if maxima[bin] > c { maxima[bin] } else { c };
        };
        for (i, (loss, judge)) in loss.iter().zip(judge).enumerate() {
            let (bins, c) = (
                bins(loss.unconstrained * per_unit),
                judge.constrained.as_slice(),
            );
            match count - 8 * i {
                8.. => (0..8).for_each(|lane| add(bins[lane], c[lane])),
                n_lanes => (0..n_lanes).for_each(|lane| add(bins[lane], c[lane])),
            }
        }
        for (bin, own) in self.bins.iter_mut().enumerate() {
            if counts[bin] > 0 {
                own.count += u64::from(counts[bin]);
                own.max = own.max.max(maxima[bin]);
                if sums[bin].is_finite() {
                    own.sum.add_scaled(sums[bin], SHRINK_BITS);
                }
            }
        }
    }
}
