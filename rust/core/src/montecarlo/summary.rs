//! What is kept of any number of instances, and how two such summaries add up.

use super::block::{self, Extents};
use super::draw::Instances;
use super::groups::{self, Group, N_GROUPS};
use super::histogram::N_BINS;
use super::{GapCounts, Transfer};
use crate::loss::{Errors, Threshold};
use crate::math::power_of_two;
use crate::simd::{F64, Flags64, Isa, simd};
use crate::stats::Moments;
use crate::{Result, ensure};

/// What a summary's figures depend on besides the instances. Only equal ones add up.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Basis {
    /// The size of the loss: see [`crate::loss::Loss::scale`].
    pub scale: f64,
    /// The accuracy of the best risks, if they come from an optimiser.
    pub tolerance: Option<f64>,
    /// The rows of a real model's arrays that the instances are picked from, or 0.
    pub n_rows: u64,
    /// The user's masks that are picked independently of those rows, or 0.
    pub n_masks: u64,
    /// Whether a row alone decides u, and whether it decides c.
    pub row_decides: [bool; 2],
}

impl Basis {
    /// The power of 256 that multiplies the edges of all bins: 1 for a loss of ordinary size.
    pub fn unit(&self) -> f64 {
        power_of_two(libm::ilogb(self.scale).clamp(-960, 960) / 8 * 8)
    }
}

/// Arrays of three hold u, c and the gap.
#[derive(Clone, Debug)]
pub struct Summary {
    pub basis: Basis,
    pub n_samples: u64,
    pub n_violations: u64,
    /// The instances whose scores were raised above a finite fill, in a way that the loss notices.
    pub n_raised: u64,
    /// Over the instances whose u and c are finite.
    pub moments: [Moments; 3],
    /// The least and the largest of the same values. A stored summary may lack them, and its sum
    /// with a new one has those of the new instances, and the largest gap of all.
    pub ranges: Option<[[f64; 2]; 3]>,
    /// A stored summary may lack these too.
    pub groups: Option<Vec<Group>>,
    pub gaps: GapCounts,
    /// The histogram of the gaps that `gaps` lacks, such as those of infinite instances.
    pub other_gaps: [u64; N_BINS],
    pub max_gap: f64,
    /// The first instance with the largest gap.
    pub worst_index: u64,
    pub worst: Instances,
    pub judged: Option<Box<Judged>>,
}

/// What a second loss makes of the same instances.
#[derive(Clone, Debug)]
pub struct Judged {
    pub summary: Summary,
    pub transfer: Transfer,
}

impl Summary {
    pub(super) fn empty(basis: Basis) -> Self {
        Self {
            basis,
            n_samples: 0,
            n_violations: 0,
            n_raised: 0,
            moments: Default::default(),
            ranges: Some([[f64::INFINITY, f64::NEG_INFINITY]; 3]),
            groups: Some(vec![Group::default(); N_GROUPS]),
            gaps: GapCounts::default(),
            other_gaps: [0; N_BINS],
            max_gap: f64::NEG_INFINITY,
            worst_index: u64::MAX,
            worst: Instances::default(),
            judged: None,
        }
    }

    /// Adds the summary of other instances of the same run.
    pub fn merge(&mut self, other: Self) -> Result<()> {
        ensure!(
            self.basis == other.basis && self.judged.is_some() == other.judged.is_some(),
            "summaries of runs with different settings can't be added"
        );
        ensure!(
            self.n_samples + other.n_samples <= super::MAX_SAMPLES,
            "a summary holds at most 1e15 instances"
        );
        if let (Some(own), Some(judged)) = (&mut self.judged, other.judged) {
            own.summary.merge(judged.summary)?;
            own.transfer.merge(judged.transfer);
        }
        self.n_samples += other.n_samples;
        self.n_violations += other.n_violations;
        self.n_raised += other.n_raised;
        for (own, moments) in self.moments.iter_mut().zip(other.moments) {
            own.merge(moments);
        }
        let lacks_some = self.ranges.is_some() != other.ranges.is_some();
        self.ranges = self.ranges.or(other.ranges);
        other
            .ranges
            .into_iter()
            .for_each(|ranges| self.widen(ranges));
        let max_gap = self.max_gap.max(other.max_gap);
        if let Some([_, _, [_, high]]) = &mut self.ranges
            && lacks_some
            && max_gap.is_finite()
        {
            *high = max_gap + 0.0;
        }
        match (&mut self.groups, other.groups) {
            (Some(own), Some(groups)) => (own.iter_mut().zip(groups)).for_each(|(a, b)| a.merge(b)),
            _ => self.groups = None,
        }
        self.gaps.merge(other.gaps);
        for (own, count) in self.other_gaps.iter_mut().zip(other.other_gaps) {
            *own += count;
        }
        if self.consider(other.max_gap, other.worst_index) {
            self.worst = other.worst;
        }
        Ok(())
    }

    fn widen(&mut self, ranges: [[f64; 2]; 3]) {
        for (own, [low, high]) in self.ranges.iter_mut().flatten().zip(ranges) {
            // Adding 0 turns −0 into 0, which would else depend on the order.
            *own = [own[0].min(low) + 0.0, own[1].max(high) + 0.0];
        }
    }

    fn is_worse(&self, gap: f64, index: u64) -> bool {
        gap > self.max_gap || (gap == self.max_gap && index < self.worst_index)
    }

    /// Whether this is the new worst instance.
    fn consider(&mut self, gap: f64, index: u64) -> bool {
        let is_worse = self.is_worse(gap, index);
        if is_worse {
            (self.max_gap, self.worst_index) = (gap, index);
        }
        is_worse
    }

    /// Adds `count` instances from `first` on, whose errors fill the lanes of `errors` in order.
    #[simd]
    pub(super) fn add_block<S: Isa>(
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
            self.find_worst(simd, first, count, errors);
            return self.add_some_lanes(simd, first, count, errors, threshold);
        }
        let gap_range @ [_, max_gap] = extents.ranges[2];
        if self.is_worse(max_gap, first) {
            self.find_worst(simd, first, count, errors);
        }
        let threshold = (max_gap > threshold.absolute).then_some(threshold);
        let groups = self.groups.as_mut().expect("a new summary has groups");
        self.n_violations += groups::add_block(simd, groups, first, errors, errors, threshold);
        self.widen(extents.ranges);
        self.gaps.add(simd, errors, gap_range, 0, self.basis.unit());
        block::add_moments(simd, &mut self.moments, errors, extents, None, count as u32);
    }

    #[simd]
    fn find_worst<S: Isa>(&mut self, simd: S, first: u64, count: usize, errors: &[Errors<S>]) {
        let [mut top, mut top_tile] = [F64::splat(simd, f64::NEG_INFINITY), F64::splat(simd, 0.0)];
        for (i, tile) in errors.iter().enumerate() {
            let gap = first_lanes(simd, count - 8 * i).select(tile.gap(), f64::NEG_INFINITY);
            top_tile = gap.gt(top).select(i as f64, top_tile);
            top = top.max(gap);
        }
        for lane in 0..count.min(8) {
            let index = first + 8 * top_tile.as_slice()[lane] as u64 + lane as u64;
            self.consider(top.as_slice()[lane], index);
        }
    }

    /// For a block that ends inside a tile, or has infinite errors.
    #[simd]
    fn add_some_lanes<S: Isa>(
        &mut self,
        simd: S,
        first: u64,
        count: usize,
        errors: &[Errors<S>],
        threshold: Threshold,
    ) {
        let groups = self.groups.as_mut().expect("a new summary has groups");
        let (mut present, mut finite) = (errors.to_vec(), errors.to_vec());
        let (mut counted, mut n_finite) = (Vec::with_capacity(errors.len()), 0);
        let mut lows = [F64::splat(simd, f64::INFINITY); 3];
        let mut highs = [F64::splat(simd, f64::NEG_INFINITY); 3];
        for (i, &tile) in errors.iter().enumerate() {
            let inside = first_lanes(simd, count - 8 * i);
            let u_finite = tile.unconstrained.lt(f64::INFINITY);
            let c_finite = tile.constrained.lt(f64::INFINITY);
            self.other_gaps[0] += n_true(inside & !u_finite & c_finite);
            self.other_gaps[N_BINS / 2] += n_true(inside & !u_finite & !c_finite);
            self.other_gaps[N_BINS - 1] += n_true(inside & u_finite & !c_finite);
            let is_finite = inside & u_finite & c_finite;
            let infinite = (inside & !is_finite).to_bits();
            for lane in 0..8 {
                groups[(first as usize + 8 * i + lane) % N_GROUPS].n_infinite +=
                    infinite >> lane & 1;
            }
            (present[i], finite[i]) = (keep(inside, tile), keep(is_finite, tile));
            for (j, values) in block::figures(&finite[i]).into_iter().enumerate() {
                lows[j] = lows[j].min(is_finite.select(values, f64::INFINITY));
                highs[j] = highs[j].max(is_finite.select(values, f64::NEG_INFINITY));
            }
            n_finite += n_true(is_finite);
            counted.push(is_finite);
        }
        self.n_violations +=
            groups::add_block(simd, groups, first, &present, &finite, Some(threshold));
        if n_finite > 0 {
            self.widen([0, 1, 2].map(|j| [lows[j].smallest(), highs[j].largest()]));
            let extents = Extents::of(simd, &finite);
            let (n_blank, unit) = (8 * finite.len() as u64 - n_finite, self.basis.unit());
            (self.gaps).add(simd, &finite, extents.ranges[2], n_blank, unit);
            let (own, count) = (&mut self.moments, n_finite as u32);
            block::add_moments(simd, own, &finite, extents, Some(&counted), count);
        }
    }
}

/// The errors of some lanes, and 0 in the others.
#[inline(always)]
fn keep<S: Isa>(lanes: Flags64<S>, errors: Errors<S>) -> Errors<S> {
    Errors {
        unconstrained: lanes.keep(errors.unconstrained),
        constrained: lanes.keep(errors.constrained),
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
