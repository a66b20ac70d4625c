//! Counts of the gaps in fixed bins: narrow ones for quantiles, and the histogram's wide ones.
//!
//! The bins are in units of [`super::Basis::unit`].

use fearless_simd::SimdBase;

use crate::loss::Errors;
use crate::math::{leb128, power_of_two};
use crate::simd::{ExtractToken, F64, Isa, simd};
use crate::{Error, Result, ensure};

/// The histogram's finite edges are ±2ᵏ from here, just below the tolerance of a violation, …
pub(super) const LOWEST_POWER: i32 = -30;
/// … to here.
pub(super) const HIGHEST_POWER: i32 = 32;
const BINS_PER_SIGN: usize = (HIGHEST_POWER - LOWEST_POWER + 1) as usize;
pub const N_BINS: usize = 2 * BINS_PER_SIGN + 1;

/// A narrow bin is one of this many equal parts of an octave.
const PARTS: usize = 32;
const SHIFT: u32 = 52 - PARTS.ilog2();
/// The leading bits of the floats just below 2^`LOWEST_POWER`.
const ORIGIN: u64 = (1023 + LOWEST_POWER) as u64 * PARTS as u64 - 1;
/// The narrow bin around 0. Those on either side cover all finite floats.
const MIDDLE: usize = (1024 - LOWEST_POWER) as usize * PARTS;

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

/// The finite gaps in narrow bins. Only the bins from the lowest to the highest in use are kept.
#[derive(Clone, Debug, Default)]
pub struct GapCounts {
    first: usize,
    counts: Vec<u64>,
}

/// The narrow bin of each finite gap, less `first`, as an integer in the lane's bits.
#[inline(always)]
fn bins<S: Isa>(gap: F64<S>, per_unit: f64, first: usize) -> F64<S> {
    let negative = gap.lt(0.0);
    // An edge belongs to the bin on its right, which for a negative one is the bin nearer to 0.
    let size = gap.max(gap * (f64::EPSILON / 2.0 - 1.0));
    let size = (size * per_unit)
        .max(power_of_two(LOWEST_POWER).next_down())
        .min(f64::MAX);
    let steps = (size.to_bits() >> SHIFT) - ORIGIN;
    let middle = F64::splat_bits(gap.token(), MIDDLE.wrapping_sub(first) as u64).to_bits();
    negative.select(
        F64::from_bits(middle - steps),
        F64::from_bits(middle + steps),
    )
}

/// The number within 1/65 of all the others in a narrow bin, or 0 for the middle one.
fn representative(bin: usize) -> f64 {
    let Some(step) = bin.abs_diff(MIDDLE).checked_sub(1) else {
        return 0.0;
    };
    let low = f64::from_bits((ORIGIN + 1 + step as u64) << SHIFT);
    let harmonic_mean = low + low / (2 * (PARTS + step % PARTS) + 1) as f64;
    harmonic_mean.copysign(bin as f64 - MIDDLE as f64)
}

impl GapCounts {
    /// Adds gaps that all lie from `low` to `high`, but for `n_blank` zeros that don't count.
    #[simd]
    pub(super) fn add<S: Isa>(
        &mut self,
        simd: S,
        errors: &[Errors<S>],
        [low, high]: [f64; 2],
        n_blank: u64,
        unit: f64,
    ) {
        let per_unit = unit.recip();
        for end in [low, high] {
            self.cover(bins(F64::splat(simd, end), per_unit, 0).to_bits()[0] as usize);
        }
        // Many gaps may be 0. Each lane counts its own past the end, so that they needn't queue.
        let (first, len) = (self.first, self.counts.len());
        let own_zeros = F64::from_fn(simd, |lane| f64::from_bits((len + lane) as u64));
        self.counts.resize(len + 8, 0);
        let counts = &mut self.counts[..];
        // Apart, the two loops keep vector and scalar work from waiting on each other.
        let mut found = [[0; 8]; 32];
        for chunk in errors.chunks(found.len()) {
            for (i, tile) in chunk.iter().enumerate() {
                let gap = tile.constrained - tile.unconstrained;
                found[i] = gap
                    .eq(0.0)
                    .select(own_zeros, bins(gap, per_unit, first))
                    .to_bits()
                    .to_array();
            }
            for tile in &found[..chunk.len()] {
                for &bin in tile {
                    counts[bin as usize] += 1;
                }
            }
        }
        let n_zeros = self.counts.drain(len..).sum::<u64>() - n_blank;
        if n_zeros > 0 {
            self.counts[MIDDLE - first] += n_zeros;
        }
    }

    fn cover(&mut self, bin: usize) {
        if self.counts.is_empty() {
            self.first = bin;
        }
        if bin < self.first {
            self.counts.splice(..0, (bin..self.first).map(|_| 0));
            self.first = bin;
        }
        let len = self.counts.len().max(bin - self.first + 1);
        self.counts.resize(len, 0);
    }

    fn used(&self) -> impl Iterator<Item = (usize, u64)> {
        let bins = (self.first..).zip(self.counts.iter().copied());
        bins.filter(|&(_, count)| count > 0)
    }

    pub fn merge(&mut self, other: Self) {
        if self.counts.is_empty() {
            *self = other;
        } else if !other.counts.is_empty() {
            self.cover(other.first);
            self.cover(other.first + other.counts.len() - 1);
            let own = &mut self.counts[other.first - self.first..];
            for (own, count) in own.iter_mut().zip(other.counts) {
                *own = own.saturating_add(count);
            }
        }
    }

    /// The counts between the [`histogram_edges`].
    pub fn histogram(&self) -> [u64; N_BINS] {
        let mut histogram = [0; N_BINS];
        for (bin, count) in self.used() {
            let steps = bin.abs_diff(MIDDLE).div_ceil(PARTS).min(BINS_PER_SIGN);
            match bin < MIDDLE {
                true => histogram[BINS_PER_SIGN - steps] += count,
                false => histogram[BINS_PER_SIGN + steps] += count,
            }
        }
        histogram
    }

    /// For levels from 0 to 1, interpolated between ranks as numpy does. NaN without any gap.
    pub fn quantiles(&self, levels: &[f64]) -> Vec<f64> {
        let (mut total, mut ends) = (0.0, Vec::new());
        for (bin, count) in self.used() {
            total += count as f64;
            ends.push((total, bin));
        }
        let at = |rank: f64| {
            let found = ends.get(ends.partition_point(|&(end, _)| end <= rank));
            found.map_or(f64::NAN, |&(_, bin)| representative(bin))
        };
        let quantile = |level: &f64| {
            let rank = level * (total - 1.0);
            match (at(rank.floor()), at(rank.ceil())) {
                (low, high) if low == high => low,
                (low, high) => low * (1.0 - rank.fract()) + high * rank.fract(),
            }
        };
        levels.iter().map(quantile).collect()
    }

    /// LEB128 numbers: the count of each bin in turn, or 0 and then a number of empty bins.
    pub fn to_bytes(&self) -> Vec<u8> {
        let (mut bytes, mut next) = (Vec::new(), 0);
        for (bin, count) in self.used() {
            if bin > next {
                leb128::write(&mut bytes, 0);
                leb128::write(&mut bytes, (bin - next) as u64);
            }
            leb128::write(&mut bytes, count);
            next = bin + 1;
        }
        bytes
    }

    pub fn from_bytes(mut bytes: &[u8]) -> Result<Self> {
        let malformed = || Error::Invalid("the counts for quantiles are malformed".to_owned());
        let mut numbers = std::iter::from_fn(|| leb128::read(&mut bytes));
        let (mut gaps, mut bin, mut total) = (Self::default(), 0usize, 0u64);
        while let Some(count) = numbers.next() {
            if count == 0 {
                bin = bin.saturating_add(numbers.next().ok_or_else(malformed)? as usize);
                continue;
            }
            total = total.saturating_add(count);
            ensure!(
                bin <= 2 * MIDDLE && total <= super::MAX_SAMPLES,
                "{}",
                malformed()
            );
            if gaps.counts.is_empty() {
                gaps.first = bin;
            }
            gaps.counts.resize(bin - gaps.first, 0);
            gaps.counts.push(count);
            bin += 1;
        }
        Ok(gaps)
    }
}
