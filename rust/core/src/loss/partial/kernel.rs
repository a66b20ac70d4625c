//! Value and gradient from one tile. Nothing here needs an epsilon: see [`Split`].

use super::PartialLoss;
use crate::Result;
use crate::array::Target;
use crate::driver::Claim;
use crate::mask::{Kernel, ScoreTile, Split};
use crate::math::LongSum;
use crate::simd::{ExtractToken, Flags, Isa, Lanes, Real, simd};
use crate::tile::Layout;

/// Differences of scores are taken at this scale, at which their means can't overflow.
const SHRINK: f64 = 0.25;

pub struct LossAndGrad<'a> {
    pub loss: PartialLoss,
    pub values: Target<'a>,
    pub grads: Target<'a>,
}

/// What the first pass over a tile finds.
#[derive(Clone, Copy)]
struct Sides<T: Real, S: Isa> {
    top: Split<T, S>,
    /// One over the number of labels.
    share: Split<T, S>,
    /// The rows that allow some labels but not all. The others' results are 0.
    informative: Flags<T, S>,
}

/// The checks of [`LossAndGrad`] alone.
pub struct Check;

impl Kernel for Check {
    #[simd]
    fn apply<T: Real, S: Isa>(&self, tile: &mut ScoreTile<T, S>, claim: &mut Claim) -> Result<()> {
        Sides::load(tile, claim)?;
        Ok(())
    }
}

impl Kernel for LossAndGrad<'_> {
    #[simd]
    fn apply<T: Real, S: Isa>(&self, tile: &mut ScoreTile<T, S>, claim: &mut Claim) -> Result<()> {
        let sides = Sides::load(tile, claim)?;
        let value = match self.loss {
            PartialLoss::Sag => sag(tile, &sides),
            PartialLoss::NllEntropy(weight) => nll_entropy(tile, &sides, weight),
            PartialLoss::Merit(power) => merit(tile, &sides, power),
            PartialLoss::Libra => {
                self.libra(tile, &sides, claim);
                return Ok(());
            }
            _ => {
                self.affine(tile, &sides, claim);
                return Ok(());
            }
        };
        self.values
            .write_lanes(claim, sides.informative.keep(value));
        tile.store(
            &self.grads,
            claim,
            #[inline(always)]
            |grads, _| sides.informative.keep(grads),
        );
        Ok(())
    }
}

impl<T: Real, S: Isa> Sides<T, S> {
    #[inline(always)]
    fn load(tile: &mut ScoreTile<T, S>, claim: &Claim) -> Result<Self> {
        let tiling = tile.tiling;
        let mut top = Split::lowest(&tiling);
        let [mut n_allowed, mut zero_if_finite] = [tiling.splat(0.0); 2];
        // The padding is finite at first, to pass the test.
        tile.load(
            claim,
            -T::LARGEST,
            #[inline(always)]
            |scores, allowed| {
                top.raise(allowed, scores);
                n_allowed += allowed.keep(1.0);
                zero_if_finite += scores * 0.0;
                Some(scores)
            },
        )?;
        if tiling.layout == Layout::Along {
            let last = tile.values.len() - 1;
            tile.values[last] = tiling
                .present(last)
                .select(tile.values[last], f64::NEG_INFINITY);
        }
        if !zero_if_finite.eq(0.0).all() {
            let is_bad = |score: f64| !score.is_finite();
            tiling.blame(&tile.values, claim, is_bad, |row, label, score| {
                let advice = if score == f64::NEG_INFINITY {
                    "pass the model's output before masking"
                } else {
                    "look for an overflow or a missing value in the model's output"
                };
                format!(
                    "scores holds {score} in row {row}, at label {label}: the learning losses \
                     need finite scores, so {advice}"
                )
            })?;
        }
        let n_allowed = tiling.total(n_allowed);
        let n_forbidden = tiling.n_labels as f64 - n_allowed;
        tile.require(n_allowed.gt(0.0), claim)?;
        Ok(Self {
            top: top.largest(&tiling),
            share: Split {
                allowed: 1.0 / n_allowed,
                forbidden: 1.0 / n_forbidden,
            },
            informative: n_allowed.gt(0.0) & n_forbidden.gt(0.0),
        })
    }

    /// How far a score lies below the top allowed one, times [`SHRINK`].
    #[inline(always)]
    fn depth(&self, score: Lanes<T, S>) -> Lanes<T, S> {
        score.fma(-SHRINK, self.top.allowed * SHRINK)
    }

    /// From the allowed scores' mean depth, and the sum of the forbidden side's exponentials.
    #[inline(always)]
    fn libra(&self, depth: Lanes<T, S>, forbidden_sum: Lanes<T, S>) -> Lanes<T, S> {
        (depth - self.depth(self.top.forbidden)).fma(1.0 / SHRINK, forbidden_sum.ln_normal())
    }

    /// −ln P, P and 1 − P, none by subtraction from another.
    #[inline(always)]
    fn masses(&self, sums: Split<T, S>) -> [Lanes<T, S>; 3] {
        let log_odds = self.top.log_odds_forbidden(sums);
        let ratio = (-log_odds.abs()).exp_nonpositive();
        let larger = 1.0 / (1.0 + ratio);
        let mostly_forbidden = log_odds.gt(0.0);
        [
            log_odds.max(0.0) + ratio.ln_1p(),
            mostly_forbidden.select(ratio * larger, larger),
            mostly_forbidden.select(larger, ratio * larger),
        ]
    }
}

impl LossAndGrad<'_> {
    /// Libra needs only the forbidden labels' softmax, which spares arithmetic and registers.
    #[simd]
    fn libra<T: Real, S: Isa>(
        &self,
        tile: &mut ScoreTile<T, S>,
        sides: &Sides<T, S>,
        claim: &mut Claim,
    ) {
        let (sides, mask) = (*sides, tile.mask.loaded());
        let upcoming = tile.upcoming(claim, Some(&self.grads));
        let (mut sum, mut depth) = (LongSum::new(tile.token()), LongSum::new(tile.token()));
        Lanes::exp_each(
            &mut tile.values,
            #[inline(always)]
            |j, score| {
                let allowed = mask.get(j);
                depth.add(allowed.keep(sides.depth(score) * sides.share.allowed));
                allowed.select(f64::NEG_INFINITY, score - sides.top.forbidden)
            },
            #[inline(always)]
            |j, value, exponential| {
                upcoming.fetch(j);
                *value = exponential;
                sum.add(exponential);
            },
        );
        let (sum, depth) = (
            tile.tiling.total(sum.value()),
            tile.tiling.total(depth.value()),
        );
        let factor = sides.informative.keep(1.0 / sum);
        let offset = sides.informative.keep(-sides.share.allowed);
        let value = sides.libra(depth, sum);
        tile.store(
            &self.grads,
            claim,
            #[inline(always)]
            |exponentials, allowed| exponentials.fma(factor, allowed.keep(offset)),
        );
        self.values
            .write_lanes(claim, sides.informative.keep(value));
    }

    /// The other losses whose gradient is, on each side, a multiple of its softmax plus a constant.
    #[simd]
    fn affine<T: Real, S: Isa>(
        &self,
        tile: &mut ScoreTile<T, S>,
        sides: &Sides<T, S>,
        claim: &mut Claim,
    ) {
        let (sides, mask) = (*sides, tile.mask.loaded());
        let upcoming = tile.upcoming(claim, Some(&self.grads));
        let (mut sums, mut depth) = (sides.top.sums(), LongSum::new(tile.token()));
        Lanes::exp_each(
            &mut tile.values,
            #[inline(always)]
            |j, score| {
                let allowed = mask.get(j);
                depth.add(allowed.keep(sides.depth(score) * sides.share.allowed));
                sides.top.shift(allowed, score)
            },
            #[inline(always)]
            |j, value, exponential| {
                upcoming.fetch(j);
                *value = exponential;
                sums.add(mask.get(j), exponential);
            },
        );
        let (sums, depth) = (sums.finish(&tile.tiling), tile.tiling.total(depth.value()));

        let (zero, one) = (tile.tiling.splat(0.0), tile.tiling.splat(1.0));
        let [nll, kept, lost] = sides.masses(sums);
        // The value, then the gradient's mass on: A's softmax, F's softmax, and A spread evenly.
        let [value, on_allowed, on_forbidden, spread] = match self.loss {
            PartialLoss::LibraDamped => [
                lost.weigh(sides.libra(depth, sums.forbidden)),
                zero,
                lost,
                -lost,
            ],
            PartialLoss::Uniform => {
                let value = depth.fma(1.0 / SHRINK, nll + sums.allowed.ln_normal());
                [value, kept, lost, -one]
            }
            _ => [nll, -lost, lost, zero],
        };
        let factor = Split {
            allowed: sides.informative.keep(on_allowed / sums.allowed),
            forbidden: sides.informative.keep(on_forbidden / sums.forbidden),
        };
        let offset = sides.informative.keep(spread * sides.share.allowed);
        self.values
            .write_lanes(claim, sides.informative.keep(value));
        tile.store(
            &self.grads,
            claim,
            #[inline(always)]
            |exponentials, allowed| exponentials.fma(factor.side(allowed), allowed.keep(offset)),
        );
    }
}

#[simd]
fn sag<T: Real, S: Isa>(tile: &mut ScoreTile<T, S>, sides: &Sides<T, S>) -> Lanes<T, S> {
    let mask = tile.mask.loaded();
    let slope = Split {
        allowed: -sides.share.allowed,
        forbidden: sides.share.forbidden,
    };
    let mut sum = LongSum::new(tile.token());
    for (j, value) in tile.values.iter_mut().enumerate() {
        let gradient = slope.side(mask.get(j));
        sum.add(tile.tiling.present(j).keep(sides.depth(*value) * gradient));
        *value = gradient;
    }
    tile.tiling.total(sum.value()) * (-1.0 / SHRINK)
}

#[simd]
fn nll_entropy<T: Real, S: Isa>(
    tile: &mut ScoreTile<T, S>,
    sides: &Sides<T, S>,
    weight: f64,
) -> Lanes<T, S> {
    let mask = tile.mask.loaded();
    let (mut sums, mut moment) = (sides.top.sums(), LongSum::new(tile.token()));
    for (j, value) in tile.values.iter_mut().enumerate() {
        let allowed = mask.get(j);
        // The floor changes no exponential, and keeps 0 · −∞ out.
        *value = sides.top.shift(allowed, *value).max(-1e4);
        let exponential = value.exp_nonpositive();
        sums.add(allowed, exponential);
        moment.add(allowed.keep(exponential * *value));
    }
    let sums = sums.finish(&tile.tiling);
    let mean_shifted = tile.tiling.total(moment.value()) / sums.allowed;
    let [nll, _, lost] = sides.masses(sums);
    let (per_allowed, on_forbidden) = (1.0 / sums.allowed, lost / sums.forbidden);
    for (j, value) in tile.values.iter_mut().enumerate() {
        let on_allowed = (*value - mean_shifted).fma(weight, -lost) * per_allowed;
        let factor = mask.get(j).select(on_allowed, on_forbidden);
        *value = value.exp_nonpositive() * factor;
    }
    nll - (sums.allowed.ln_normal() - mean_shifted) * weight
}

#[simd]
fn merit<T: Real, S: Isa>(
    tile: &mut ScoreTile<T, S>,
    sides: &Sides<T, S>,
    power: f64,
) -> Lanes<T, S> {
    let mask = tile.mask.loaded();
    let (mut sums, mut merits) = (sides.top.sums(), LongSum::new(tile.token()));
    for (j, &score) in tile.values.iter().enumerate() {
        let allowed = mask.get(j);
        sums.add(allowed, sides.top.shift(allowed, score).exp_nonpositive());
        merits.add(allowed.keep((sides.depth(score) * (-power / SHRINK)).exp_nonpositive()));
    }
    let sums = sums.finish(&tile.tiling);
    let per_merit = 1.0 / tile.tiling.total(merits.value());
    let [nll, kept, lost] = sides.masses(sums);
    let factor = Split {
        allowed: kept / sums.allowed,
        forbidden: lost / sums.forbidden,
    };
    let mut mean_depth = LongSum::new(tile.token());
    for (j, value) in tile.values.iter_mut().enumerate() {
        let (allowed, depth) = (mask.get(j), sides.depth(*value));
        let weight = allowed.keep((depth * (-power / SHRINK)).exp_nonpositive() * per_merit);
        mean_depth.add(weight.weigh(depth));
        let prob = sides.top.shift(allowed, *value).exp_nonpositive() * factor.side(allowed);
        *value = prob - weight;
    }
    let mean_depth = tile.tiling.total(mean_depth.value());
    mean_depth.fma(1.0 / SHRINK, nll + sums.allowed.ln_normal())
}
