//! The largest convex function below ψ, found numerically and rounded to the safe side.
//!
//! ψ(r) is minimised over the pair's probability m, with the rest shared equally by n labels.
//! For a fixed m and n, the difference of best risks is convex in r and 0 at 0. So ψ(r) / r never
//! falls, and from each grid point on, the ray from the origin lies below ψ.

use crate::driver::Watch;
use crate::loss::{Family, LossTile, Properties, Verdict};
use crate::simd::{F64, Isa, simd};
use crate::tile::Layout;
use crate::{Error, Result};

/// The steps of the grid of r, as a share of r and within a range. The bound is high by about half
/// a step.
const RELATIVE_STEP: f64 = 0.014;
const STEPS: (f64, f64) = (5e-6, 0.002);
/// The values of m in the first scan.
const N_SCANNED: usize = 24;
/// A computed u of 0 is taken as exact unless rounding can hide a larger regret than this.
const MAX_HIDDEN_REGRET: f64 = 0.01;

/// The corners (ψ, r), rising.
pub struct Envelope {
    corners: Vec<(f64, f64)>,
    /// Whether u = 0 costs no accuracy.
    starts_at_zero: bool,
}

impl Envelope {
    pub fn find<S: Isa>(
        simd: S,
        family: &dyn Family<S>,
        properties: &Properties,
        n_labels: usize,
        watch: Watch,
    ) -> Result<Self> {
        let mut search = Search {
            family,
            tile: LossTile::new(simd, Layout::Across, 3, watch),
            n_labels,
            heaviest: 1.0,
            sizes: group_sizes(if properties.bound_depends_on_labels {
                n_labels
            } else {
                n_labels.min(3)
            }),
        };
        // Up to `start`, ψ is 0 or lost in rounding.
        let (mut low, mut start) = (0.0, 1.0);
        for _ in 0..32 {
            let middle = (low + start) / 2.0;
            // A heavy pair's tiny differences could hide a 0 at the light end, so that is tried alone.
            search.heaviest = 0.0;
            let at_the_light_end = search.least_error(middle)?;
            search.heaviest = 1.0;
            match at_the_light_end.min(search.least_error(middle)?) > 0.0 {
                true => start = middle,
                false => low = middle,
            }
        }
        let mut envelope = Self {
            corners: vec![(0.0, start)],
            starts_at_zero: properties.theory.keeps_accuracy == Verdict::Yes
                && start < MAX_HIDDEN_REGRET,
        };
        let (mut r, mut slope) = (start, 0.0f64);
        while r < 1.0 {
            if watch.interrupted() {
                return Err(Error::Interrupted);
            }
            slope = slope.max(search.least_error(r)? / r);
            let step = (RELATIVE_STEP * r)
                .clamp(STEPS.0, STEPS.1)
                .min((r - start).max(1e-9) / 2.0);
            r = (r + step).min(1.0);
            envelope.add(slope * r, r);
        }
        Ok(envelope)
    }

    /// Drops the corners that the new one leaves above the hull.
    fn add(&mut self, error: f64, regret: f64) {
        while let [.., (u0, r0), (u1, r1)] = self.corners[..]
            && (u1 - u0) * (regret - r0) >= (error - u0) * (r1 - r0)
        {
            self.corners.pop();
        }
        self.corners.push((error, regret));
    }

    pub fn regret(&self, error: f64) -> f64 {
        let next = self.corners.partition_point(|corner| corner.0 <= error);
        match self.corners[next - 1..] {
            _ if error == 0.0 && self.starts_at_zero => 0.0,
            [(u0, r0), (u1, r1), ..] => r0 + (r1 - r0) * ((error - u0) / (u1 - u0)),
            _ => 1.0,
        }
    }
}

pub fn no_known_bound() -> Error {
    Error::Invalid(
        "no accuracy bound is known for this loss. A bound needs a loss that treats all labels \
         alike, which a CustomLoss or class weights need not do"
            .to_owned(),
    )
}

/// The values of n: all small ones, then rising by a ratio, up to K − 2.
fn group_sizes(n_labels: usize) -> Vec<f64> {
    let next = |&n: &usize| Some((n + 1).max(n * n / 8).min(4 * n));
    let mut sizes: Vec<_> = std::iter::successors(Some(1), next)
        .take_while(|n| n + 2 < n_labels)
        .collect();
    sizes.push((n_labels - 2).max(1));
    sizes.into_iter().map(|n| n as f64).collect()
}

struct Search<'a, S: Isa> {
    family: &'a dyn Family<S>,
    tile: LossTile<'a, S>,
    n_labels: usize,
    sizes: Vec<f64>,
    /// The largest m to try, unless r is larger.
    heaviest: f64,
}

/// The lowest of some evenly spaced values of m.
#[derive(Clone, Copy)]
struct Scan {
    n_alike: f64,
    /// Its neighbours.
    low: f64,
    high: f64,
    least: f64,
    /// How far the true minimum between them could lie below it.
    doubt: f64,
}

impl<S: Isa> Search<'_, S> {
    /// A lower bound on ψ(r).
    fn least_error(&mut self, regret: f64) -> Result<f64> {
        let mut scans = Vec::with_capacity(self.sizes.len());
        for i in 0..self.sizes.len() {
            scans.push(self.first_scan(regret, self.sizes[i])?);
        }
        let last = scans.len() - 1;
        let neighbours = |i: usize| [scans[i.saturating_sub(1)], scans[last.min(i + 1)]];
        let is_dip = |&i: &usize| {
            neighbours(i)
                .iter()
                .all(|other| other.least >= scans[i].least)
        };
        let mut dips: Vec<_> = (0..=last).filter(is_dip).collect();
        dips.sort_by(|&a, &b| scans[a].least.total_cmp(&scans[b].least));
        let mut least = f64::INFINITY;
        for &i in dips.iter().take(3) {
            let ends = neighbours(i).map(|scan| scan.n_alike);
            least = least.min(self.descend(regret, scans[i], ends)?);
        }
        Ok(least)
    }

    /// Closes in on the best n between two `ends`, and returns a lower bound there.
    fn descend(&mut self, regret: f64, start: Scan, mut ends: [f64; 2]) -> Result<f64> {
        let (mut n, mut least) = (start.n_alike, self.narrow(regret, start)?);
        while least > 0.0 && ends.iter().any(|end| (end - n).abs() > 1.0) {
            let (before, mut spread) = (least, 0.0f64);
            for side in 0..2 {
                if (ends[side] - n).abs() > 1.0 {
                    let middle = (n * ends[side]).sqrt().round();
                    let scan = self.first_scan(regret, middle)?;
                    let error = self.narrow(regret, scan)?;
                    spread = spread.max((error - before).abs());
                    if error < least {
                        (ends[1 - side], n, least) = (n, middle, error);
                        break;
                    }
                    ends[side] = middle;
                }
            }
            if spread < 1e-3 * least {
                return Ok(least - spread);
            }
        }
        Ok(least)
    }

    fn first_scan(&mut self, regret: f64, n_alike: f64) -> Result<Scan> {
        let lightest = if self.n_labels == 2 { 1.0 } else { regret };
        self.scan(
            self.tile.tiling.simd,
            regret,
            n_alike,
            (lightest, self.heaviest.max(lightest)),
            N_SCANNED,
        )
    }

    /// Closes in on the best m, and returns a lower bound there.
    fn narrow(&mut self, regret: f64, mut scan: Scan) -> Result<f64> {
        while scan.doubt > 1e-5 * scan.least && scan.high - scan.low > 1e-11 {
            scan = self.scan(
                self.tile.tiling.simd,
                regret,
                scan.n_alike,
                (scan.low, scan.high),
                8,
            )?;
        }
        Ok(scan.least - scan.doubt)
    }

    #[simd]
    fn scan(
        &mut self,
        simd: S,
        regret: f64,
        n_alike: f64,
        (low, high): (f64, f64),
        n_points: usize,
    ) -> Result<Scan> {
        let mass_at =
            |i: usize| (low + (high - low) * (i as f64 / (n_points - 1) as f64)).min(high);
        let mut errors = [0.0; N_SCANNED];
        for (first, errors) in (0..n_points).step_by(8).zip(errors.chunks_mut(8)) {
            let mass = F64::from_fn(simd, |lane| mass_at(first + lane));
            let even = self.best_risk(mass, 0.0, n_alike)?;
            let uneven = self.best_risk(mass, regret, n_alike)?;
            // The best risks are good to about this share.
            (even - uneven - even.abs().max(uneven.abs()) * 1e-11).store(errors);
        }
        let i = (0..n_points)
            .min_by(|&a, &b| errors[a].total_cmp(&errors[b]))
            .unwrap_or(0);
        let (before, after) = (i.saturating_sub(1), (i + 1).min(n_points - 1));
        Ok(Scan {
            n_alike,
            low: mass_at(before),
            high: mass_at(after),
            least: errors[i],
            doubt: errors[before].max(errors[after]) - errors[i],
        })
    }

    #[inline(always)]
    fn best_risk(&mut self, mass: F64<S>, regret: f64, n_alike: f64) -> Result<F64<S>> {
        let probs = [
            (mass + regret) * 0.5,
            (mass - regret) * 0.5,
            (1.0 - mass) / n_alike,
        ];
        self.tile.probs.copy_from_slice(&probs);
        self.tile.has_log_probs = false;
        let risk = self
            .family
            .grouped_best_risk(&mut self.tile, n_alike, self.n_labels);
        self.tile.take_failure()?;
        risk.ok_or_else(no_known_bound)
    }
}
