//! Masks in bands of sizes. Each band's chance is known exactly, however small it is.

use std::ops::RangeInclusive;

use crate::Result;
use crate::montecarlo::SamplerSpec;
use crate::random::Stream;
use crate::simd::{ExtractToken, F64, Isa, simd};

/// Sizes whose numbers of allowed labels, and of forbidden ones, lie within a factor of two.
pub struct Band {
    sizes: RangeInclusive<usize>,
    pub chance: f64,
}

/// Labels that are allowed independently, given a band. A mask holds 1 where allowed, and else 0.
pub struct Masks {
    p_allow: Vec<f64>,
    /// `tails[j][n]` is the chance that n of the labels from j on are allowed.
    tails: Vec<Vec<f64>>,
    /// The mask that forbids nothing is in none, as its gap is 0.
    pub bands: Vec<Band>,
}

impl Masks {
    /// Bands below `least_chance` are left out.
    pub fn new(spec: &SamplerSpec, n_labels: usize, least_chance: f64) -> Result<Self> {
        let (p_allow, sizes) = match spec.number("size") {
            Ok(size) => (vec![0.5; n_labels], size as usize..=size as usize),
            Err(_) => (spec.per_label("p_allow", n_labels)?, 1..=n_labels),
        };
        let mut tails = vec![vec![0.0; n_labels + 1]; n_labels + 1];
        tails[n_labels][0] = 1.0;
        for (j, p) in p_allow.iter().enumerate().rev() {
            for n in 0..n_labels - j {
                let chance = tails[j + 1][n];
                tails[j][n] += (1.0 - p) * chance;
                tails[j][n + 1] += p * chance;
            }
        }
        let total: f64 = tails[0][sizes.clone()].iter().sum();
        let octave = |n: usize| (2 * n > n_labels, n.min(n_labels - n).next_power_of_two());
        let sizes: Vec<_> = sizes
            .filter(|&n| n < n_labels && tails[0][n] > 0.0)
            .collect();
        let bands = (sizes.chunk_by(|&a, &b| octave(a) == octave(b)))
            .map(|sizes| Band {
                sizes: sizes[0]..=sizes[sizes.len() - 1],
                chance: sizes.iter().map(|&n| tails[0][n]).sum::<f64>() / total,
            })
            .filter(|band| band.chance >= least_chance)
            .collect();
        Ok(Self {
            p_allow,
            tails,
            bands,
        })
    }

    #[simd]
    pub fn draw<S: Isa>(&self, stream: &mut Stream<S>, band: &Band, mask: &mut [F64<S>]) {
        let chances = &self.tails[0][band.sizes.clone()];
        let target = stream.uniform() * chances.iter().sum::<f64>();
        let mut sizes = F64::splat(stream.token(), *band.sizes.start() as f64);
        let mut cumulative = 0.0;
        for chance in &chances[..chances.len() - 1] {
            cumulative += chance;
            sizes += target.gt(cumulative).keep(1.0);
        }
        Stream::fill_uniform(stream, mask);
        for (lane, &size) in sizes.as_slice().iter().enumerate() {
            let mut needed = size as usize;
            for (j, label) in mask.iter_mut().enumerate() {
                let value = &mut label.as_mut_slice()[lane];
                let with_it = self.p_allow[j] * self.tails[j + 1][needed.saturating_sub(1)];
                let is_allowed = (needed > 0) & (*value < with_it / self.tails[j][needed]);
                *value = f64::from(u8::from(is_allowed));
                needed -= usize::from(is_allowed);
            }
        }
    }

    /// A Metropolis step within the band, which allows a label, forbids one, or does both.
    #[simd]
    pub fn step<S: Isa>(&self, stream: &mut Stream<S>, band: &Band, mask: &mut [F64<S>]) {
        let zero = F64::splat(stream.token(), 0.0);
        let mut n_allowed = zero;
        for &label in &*mask {
            n_allowed += label;
        }
        let n_forbidden = mask.len() as f64 - n_allowed;
        let (least, most) = (*band.sizes.start() as f64, *band.sizes.end() as f64);
        let (kind, resizing) = (stream.uniform(), if least < most { 0.25 } else { 0.0 });
        let (grows, shrinks) = (kind.lt(resizing), kind.gt(1.0 - resizing));

        // The ranks of the two labels among their like, and then their numbers.
        let mut to_allow = stream.uniform() * n_forbidden;
        let mut to_forbid = stream.uniform() * n_allowed;
        let [mut added, mut dropped, mut gain, mut cost] = [zero; 4];
        for (j, (&label, &p)) in mask.iter().zip(&self.p_allow).enumerate() {
            let is_added = label.eq(0.0) & to_allow.ge(0.0);
            let is_dropped = label.eq(1.0) & to_forbid.ge(0.0);
            added = is_added.select(j as f64, added);
            gain = is_added.select(p / (1.0 - p), gain);
            dropped = is_dropped.select(j as f64, dropped);
            cost = is_dropped.select(p / (1.0 - p), cost);
            (to_allow, to_forbid) = (to_allow - (1.0 - label), to_forbid - label);
        }
        let gain = shrinks.select(n_allowed / (n_forbidden + 1.0), gain);
        let cost = grows.select((n_allowed + 1.0) / n_forbidden, cost);
        let leaves_band = (grows & n_allowed.eq(most)) | (shrinks & n_allowed.eq(least));
        let is_taken = (stream.uniform() * cost).lt(gain) & !leaves_band;
        for (j, label) in mask.iter_mut().enumerate() {
            let is_changed = (added.eq(j as f64) & !shrinks) | (dropped.eq(j as f64) & !grows);
            *label = (is_taken & is_changed).select(1.0 - *label, *label);
        }
    }
}
