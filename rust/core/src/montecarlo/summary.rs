//! What is kept of any number of instances.

use super::histogram::N_BINS;
use super::moments::Extents;
use super::{GapCounts, Moments, moments};
use crate::loss::{Errors, Threshold};
use crate::simd::{F64, Flags64, Isa, simd};

#[derive(Clone, Debug)]
pub struct Summary {
    pub n_samples: u64,
    /// Instances whose u alone, whose u and c, and whose c alone is infinite. The moments and
    /// `gaps` leave them out.
    pub infinite: [u64; 3],
    pub n_violations: u64,
    /// Of u, c and the gap.
    pub moments: [Moments; 3],
    pub gaps: GapCounts,
    pub max_gap: f64,
    /// The first instance with the largest gap.
    pub worst: u64,
}

impl Default for Summary {
    fn default() -> Self {
        Self {
            n_samples: 0,
            infinite: [0; 3],
            n_violations: 0,
            moments: Default::default(),
            gaps: GapCounts::default(),
            max_gap: f64::NEG_INFINITY,
            worst: u64::MAX,
        }
    }
}

impl Summary {
    pub fn merge(&mut self, other: Self) {
        self.n_samples += other.n_samples;
        self.n_violations += other.n_violations;
        for (own, moments) in self.moments.iter_mut().zip(other.moments) {
            own.sum += moments.sum;
            own.squares += moments.squares;
        }
        for (own, count) in self.infinite.iter_mut().zip(other.infinite) {
            *own += count;
        }
        self.gaps.merge(other.gaps);
        self.consider(other.max_gap, other.worst);
    }

    fn is_worse(&self, gap: f64, index: u64) -> bool {
        gap > self.max_gap || (gap == self.max_gap && index < self.worst)
    }

    fn consider(&mut self, gap: f64, index: u64) {
        if self.is_worse(gap, index) {
            (self.max_gap, self.worst) = (gap, index);
        }
    }

    /// The counts of all gaps between the [`super::histogram_edges`].
    pub fn histogram(&self) -> [u64; N_BINS] {
        let mut histogram = self.gaps.histogram();
        for (bin, count) in [0, N_BINS / 2, N_BINS - 1].into_iter().zip(self.infinite) {
            histogram[bin] += count;
        }
        histogram
    }

    /// Adds `count` instances from `first` on, whose errors fill the lanes of `errors` in order.
    #[simd]
    pub fn add_block<S: Isa>(
        &mut self,
        simd: S,
        first: u64,
        count: usize,
        errors: &[Errors<S>],
        threshold: Threshold,
    ) {
        self.n_samples += count as u64;
        let extents = Extents::of(simd, errors);
        // Nearly every block is whole and finite, and no lane of it needs leaving out.
        if count != 8 * errors.len() || !extents.all_finite() {
            self.find_worst_and_violations(simd, first, count, errors, threshold);
            return self.add_finite_lanes(simd, count, errors);
        }
        let [_, max_gap] = extents.gap_range;
        if self.is_worse(max_gap, first) {
            self.find_worst_and_violations(simd, first, count, errors, threshold);
        } else if max_gap > threshold.absolute {
            let mut n_violations = F64::splat(simd, 0.0);
            for tile in errors {
                n_violations += tile.violated(threshold).keep(1.0);
            }
            self.n_violations += n_violations.sum() as u64;
        }
        self.gaps.add(simd, errors, extents.gap_range, 0);
        moments::add_block(simd, &mut self.moments, errors, extents, None, count as u32);
    }

    #[simd]
    fn find_worst_and_violations<S: Isa>(
        &mut self,
        simd: S,
        first: u64,
        count: usize,
        errors: &[Errors<S>],
        threshold: Threshold,
    ) {
        let [mut top, mut top_tile] = [F64::splat(simd, f64::NEG_INFINITY), F64::splat(simd, 0.0)];
        for (i, tile) in errors.iter().enumerate() {
            let inside = first_lanes(simd, count - 8 * i);
            let gap = inside.select(tile.gap(), f64::NEG_INFINITY);
            top_tile = gap.gt(top).select(i as f64, top_tile);
            top = top.max(gap);
            self.n_violations += n_true(inside & tile.violated(threshold));
        }
        for lane in 0..count.min(8) {
            let index = first + 8 * top_tile.as_slice()[lane] as u64 + lane as u64;
            self.consider(top.as_slice()[lane], index);
        }
    }

    #[simd]
    fn add_finite_lanes<S: Isa>(&mut self, simd: S, count: usize, errors: &[Errors<S>]) {
        let (mut kept, mut finite) = (errors.to_vec(), Vec::with_capacity(errors.len()));
        let mut n_finite = 0;
        for (i, tile) in kept.iter_mut().enumerate() {
            let inside = first_lanes(simd, count - 8 * i);
            let (u, c) = (tile.unconstrained, tile.constrained);
            let (u_finite, c_finite) = (u.lt(f64::INFINITY), c.lt(f64::INFINITY));
            self.infinite[0] += n_true(inside & !u_finite & c_finite);
            self.infinite[1] += n_true(inside & !u_finite & !c_finite);
            self.infinite[2] += n_true(inside & u_finite & !c_finite);
            let is_finite = inside & u_finite & c_finite;
            (tile.unconstrained, tile.constrained) = (is_finite.keep(u), is_finite.keep(c));
            n_finite += n_true(is_finite);
            finite.push(is_finite);
        }
        if n_finite > 0 {
            let extents = Extents::of(simd, &kept);
            let n_blank = 8 * kept.len() as u64 - n_finite;
            self.gaps.add(simd, &kept, extents.gap_range, n_blank);
            let (own, count) = (&mut self.moments, n_finite as u32);
            moments::add_block(simd, own, &kept, extents, Some(&finite), count);
        }
    }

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
                Threshold::ROUNDING,
            );
        }
        summary
    }
}

#[inline(always)]
fn first_lanes<S: Isa>(simd: S, count: usize) -> Flags64<S> {
    Flags64::from_bits(simd, (1 << count.min(8)) - 1)
}

#[inline(always)]
fn n_true<S: Isa>(flags: Flags64<S>) -> u64 {
    flags.to_bits().count_ones().into()
}
