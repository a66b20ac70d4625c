//! Sums a block's errors in floats, and adds those sums to exact moments.

use crate::loss::Errors;
use crate::math::power_of_two;
use crate::simd::{F64, Flags64, Isa, simd};
use crate::stats::Moments;

/// A block's values are summed times `SHRINK`, so that the sum can't overflow.
pub(super) const SHRINK_BITS: i32 = 13;
pub(super) const SHRINK: f64 = 1.0 / (1 << SHRINK_BITS) as f64;

/// What a first pass finds of a block's u, c and gap.
#[derive(Clone, Copy)]
pub(super) struct Extents {
    /// The least and the largest.
    pub ranges: [[f64; 2]; 3],
    shrunk_sums: [f64; 3],
}

impl Extents {
    #[simd]
    pub fn of<S: Isa>(simd: S, errors: &[Errors<S>]) -> Self {
        // Two passes, as the accumulators of one wouldn't fit in AVX2's registers.
        let [mut sum_u, mut sum_c, mut sum_gap] = [F64::splat(simd, 0.0); 3];
        let [
            [mut low_u, mut low_c, mut low],
            [mut high_u, mut high_c, mut high],
        ] = [figures(&errors[0]); 2];
        for tile in errors {
            let [u, c, _] = figures(tile);
            (low_u, high_u) = (low_u.min(u), high_u.max(u));
            (low_c, high_c) = (low_c.min(c), high_c.max(c));
            sum_u += u * SHRINK;
            sum_c += c * SHRINK;
        }
        for tile in errors {
            let [_, _, gap] = figures(tile);
            (low, high) = (low.min(gap), high.max(gap));
            sum_gap += gap * SHRINK;
        }
        Self {
            ranges: [
                [low_u.smallest(), high_u.largest()],
                [low_c.smallest(), high_c.largest()],
                [low.smallest(), high.largest()],
            ],
            shrunk_sums: [sum_u.sum(), sum_c.sum(), sum_gap.sum()],
        }
    }

    pub fn all_finite(&self) -> bool {
        self.shrunk_sums[2].is_finite()
    }
}

/// u, c and the gap.
#[inline(always)]
pub(super) fn figures<S: Isa>(errors: &Errors<S>) -> [F64<S>; 3] {
    let (u, c) = (errors.unconstrained, errors.constrained);
    [u, c, c - u]
}

/// Adds the `count` lanes of a block that are `counted`, by default all. The others hold 0.
///
/// Floats sum the deviations from the block's mean, scaled so that no square overflows or
/// underflows. Only undoing that shift could cancel, and it is exact.
#[simd]
pub(super) fn add_moments<S: Isa>(
    simd: S,
    moments: &mut [Moments; 3],
    errors: &[Errors<S>],
    extents: Extents,
    counted: Option<&[Flags64<S>]>,
    count: u32,
) {
    let exponents = (extents.ranges)
        .map(|[low, high]| low.abs().max(high.abs()))
        .map(|largest| ((largest.to_bits() >> 52) as i32 - 1023).clamp(-1000, 1000));
    let scales = exponents.map(|exponent| power_of_two(-exponent));
    let centres: [_; 3] =
        std::array::from_fn(|i| extents.shrunk_sums[i] * scales[i] / SHRINK / f64::from(count));

    let [mut sums, mut squares] = [[F64::splat(simd, 0.0); 3]; 2];
    for (t, tile) in errors.iter().enumerate() {
        let values = figures(tile);
        for i in 0..3 {
            let mut deviation = values[i] * scales[i] - centres[i];
            if let Some(counted) = counted {
                deviation = counted[t].keep(deviation);
            }
            sums[i] += deviation;
            squares[i] += deviation * deviation;
        }
    }

    // Σx = n·m + Σd and Σx² = n·m² + 2m·Σd + Σd², for deviations d from m.
    for (i, own) in moments.iter_mut().enumerate() {
        let (centre, exponent, deviations) = (centres[i], exponents[i], sums[i].sum());
        own.count += u64::from(count);
        own.sum.add_product(count, centre, 1.0, exponent);
        own.sum.add_scaled(deviations, exponent);
        own.squares.add_product(count, centre, centre, 2 * exponent);
        own.squares.add_product(2, centre, deviations, 2 * exponent);
        own.squares.add_scaled(squares[i].sum(), 2 * exponent);
    }
}
