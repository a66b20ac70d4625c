//! What is kept of any number of instances.

use fearless_simd::SimdBase;

use super::Exact;
use crate::loss::Errors;
use crate::simd::{ExtractToken, F64, Flags64, Isa, simd};

/// The histogram's finite edges are ±2ᵏ from here, just below the tolerance of a violation, …
const LOWEST_POWER: i32 = -30;
/// … to here.
const HIGHEST_POWER: i32 = 32;
const BINS_PER_SIGN: usize = (HIGHEST_POWER - LOWEST_POWER + 1) as usize;
const N_BINS: usize = 2 * BINS_PER_SIGN + 1;

/// From −∞ to +∞. A bin includes its left edge, and the last one +∞ too.
pub fn histogram_edges() -> Vec<f64> {
    let positive = (LOWEST_POWER..=HIGHEST_POWER)
        .map(power_of_two)
        .chain([f64::INFINITY]);
    positive
        .clone()
        .rev()
        .map(|edge| -edge)
        .chain(positive)
        .collect()
}

fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

/// The sum of some values and the sum of their squares.
#[derive(Clone, Debug, Default)]
pub struct Moments {
    pub sum: Exact,
    pub squares: Exact,
}

#[derive(Clone, Debug)]
pub struct Summary {
    pub n_samples: u64,
    /// Instances whose u or c is infinite. The moments leave them out.
    pub n_infinite: u64,
    pub n_violations: u64,
    /// Of u, c and the gap.
    pub moments: [Moments; 3],
    pub histogram: [u64; N_BINS],
    pub max_gap: f64,
    /// The first instance with the largest gap.
    pub worst: u64,
}

impl Default for Summary {
    fn default() -> Self {
        Self {
            n_samples: 0,
            n_infinite: 0,
            n_violations: 0,
            moments: Default::default(),
            histogram: [0; N_BINS],
            max_gap: f64::NEG_INFINITY,
            worst: u64::MAX,
        }
    }
}

impl Summary {
    pub fn merge(&mut self, other: Self) {
        self.n_samples += other.n_samples;
        self.n_infinite += other.n_infinite;
        self.n_violations += other.n_violations;
        for (own, moments) in self.moments.iter_mut().zip(other.moments) {
            own.sum += moments.sum;
            own.squares += moments.squares;
        }
        for (own, count) in self.histogram.iter_mut().zip(other.histogram) {
            *own += count;
        }
        self.consider(other.max_gap, other.worst);
    }

    fn consider(&mut self, gap: f64, index: u64) {
        if gap > self.max_gap || (gap == self.max_gap && index < self.worst) {
            (self.max_gap, self.worst) = (gap, index);
        }
    }

    /// Adds `count` instances from `first` on, whose errors fill the lanes of `errors` in order.
    #[simd]
    pub fn add_block<S: Isa>(&mut self, simd: S, first: u64, count: usize, errors: &[Errors<S>]) {
        let lane_numbers = F64::from_fn(simd, |lane| lane as f64);
        let [mut top, mut top_tile] = [F64::splat(simd, f64::NEG_INFINITY), F64::splat(simd, 0.0)];
        let mut n_finite = 0;
        let mut finite = Vec::with_capacity(errors.len());
        for (i, tile) in errors.iter().enumerate() {
            let n_lanes = (count - 8 * i).min(8);
            let inside = lane_numbers.lt(n_lanes as f64);
            let gap = inside.select(tile.gap(), f64::NEG_INFINITY);
            top_tile = gap.gt(top).select(i as f64, top_tile);
            top = top.max(gap);
            self.n_violations += u64::from((inside & tile.violated()).to_bits().count_ones());
            let is_finite =
                inside & tile.unconstrained.lt(f64::INFINITY) & tile.constrained.lt(f64::INFINITY);
            n_finite += is_finite.to_bits().count_ones();
            finite.push(is_finite);
            for &bin in &bins(gap).to_bits().to_array()[..n_lanes] {
                self.histogram[(bin as usize).min(N_BINS - 1)] += 1;
            }
        }
        for lane in 0..count.min(8) {
            let index = first + 8 * top_tile.as_slice()[lane] as u64 + lane as u64;
            self.consider(top.as_slice()[lane], index);
        }
        self.n_samples += count as u64;
        self.n_infinite += count as u64 - u64::from(n_finite);
        if n_finite > 0 {
            for (figure, moments) in self.moments.iter_mut().enumerate() {
                moments.add_block(simd, errors, figure, &finite, f64::from(n_finite));
            }
        }
    }
}

/// The bin of each gap, as an integer in the lane's bits, read off the exponent.
#[inline(always)]
fn bins<S: Isa>(gap: F64<S>) -> F64<S> {
    let negative = gap.lt(0.0);
    // An edge belongs to the bin on its right, which for a negative one is the bin nearer to 0.
    let size = negative.select(gap * (f64::EPSILON / 2.0 - 1.0), gap.abs());
    let size = size
        .max(power_of_two(LOWEST_POWER - 1))
        .min(power_of_two(HIGHEST_POWER));
    let steps = (size.to_bits() >> 52) - (1023 + LOWEST_POWER - 1) as u64;
    let middle = F64::splat_bits(gap.token(), BINS_PER_SIGN as u64).to_bits();
    negative.select(
        F64::from_bits(middle - steps),
        F64::from_bits(middle + steps),
    )
}

#[inline(always)]
fn figure_of<S: Isa>(errors: &Errors<S>, figure: usize) -> F64<S> {
    match figure {
        0 => errors.unconstrained,
        1 => errors.constrained,
        _ => errors.constrained - errors.unconstrained,
    }
}

impl Moments {
    /// Within a block, floats sum the deviations from its mean, scaled so that no square
    /// overflows or underflows. Only undoing that shift could cancel, and it is exact.
    #[simd]
    fn add_block<S: Isa>(
        &mut self,
        simd: S,
        errors: &[Errors<S>],
        figure: usize,
        finite: &[Flags64<S>],
        n_finite: f64,
    ) {
        const SHRINK: f64 = 1.0 / 8192.0;
        let [mut largest, mut shrunk] = [F64::splat(simd, 0.0); 2];
        for (tile, finite) in errors.iter().zip(finite) {
            let value = finite.keep(figure_of(tile, figure));
            largest = largest.max(value.abs());
            shrunk += value * SHRINK;
        }
        let exponent = ((largest.largest().to_bits() >> 52) as i32 - 1023).clamp(-1000, 1000);
        let scale = power_of_two(-exponent);
        let centre = shrunk.sum() * scale / SHRINK / n_finite;

        let [mut sum, mut squares] = [F64::splat(simd, 0.0); 2];
        for (tile, finite) in errors.iter().zip(finite) {
            let deviation = finite.keep(figure_of(tile, figure) * scale - centre);
            sum += deviation;
            squares += deviation * deviation;
        }

        // Σx = n·m + Σd and Σx² = m·(Σx + Σd) + Σd², for deviations d from m.
        let (centre, deviations) = (
            Exact::new(centre, exponent),
            Exact::new(sum.sum(), exponent),
        );
        let mut total = &centre * &Exact::new(n_finite, 0);
        total += deviations.clone();
        self.sum += total.clone();
        total += deviations;
        self.squares += &centre * &total;
        self.squares += Exact::new(squares.sum(), 2 * exponent);
    }
}

impl Summary {
    /// Summarises errors that were computed elsewhere, for the instances from `first` on.
    pub fn of_values<S: Isa>(
        simd: S,
        first: u64,
        unconstrained: &[f64],
        constrained: &[f64],
    ) -> Self {
        const BLOCK: usize = 4096;
        let lanes = |values: &[f64]| F64::from_fn(simd, |i| values.get(i).copied().unwrap_or(0.0));
        let mut summary = Self::default();
        for (i, (u, c)) in unconstrained
            .chunks(BLOCK)
            .zip(constrained.chunks(BLOCK))
            .enumerate()
        {
            let tiles = u.chunks(8).zip(c.chunks(8)).map(|(u, c)| Errors {
                unconstrained: lanes(u),
                constrained: lanes(c),
            });
            summary.add_block(
                simd,
                first + (i * BLOCK) as u64,
                u.len(),
                &tiles.collect::<Vec<_>>(),
            );
        }
        summary
    }
}
