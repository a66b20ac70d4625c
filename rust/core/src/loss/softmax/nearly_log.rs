//! The optimum of a curve that is nearly a logarithm, by Newton's method in q itself.
//!
//! At the optimum q = μ · p · pull(q), for one μ. If the pull −q f′ is positive and finite at 0,
//! that is nearly linear in q. A step then needs no exponential, and no logarithm but the curve's
//! own, so it costs a third of one in [`super::newton`].
//!
//! The unknowns are the odds against the likeliest label, so that 1 − q stays accurate. A row that
//! has converged is frozen, so none depends on its neighbours.

use super::Restriction;
use super::curve::{Curve, Point, QuickSolver, Solution};
use crate::Result;
use crate::simd::{ExtractToken, F64, Flags64, Isa, simd, store_whole};

/// Bounds the share by which a further step would change any q or slope. The risk is corrected to
/// second order, which leaves the cube of this.
const RISK_TOLERANCE: f64 = 1e-4;
/// The best scores take that further step, which leaves the square of this.
const SCORE_TOLERANCE: f64 = 1e-7;
/// The usual parameters take 2 to 4, and the most extreme about 20.
const MAX_STEPS: usize = 40;
/// Smaller positive odds are raised to this.
const LEAST_ODDS: f64 = 1e-200;

/// A smooth curve whose `order_at_zero` is 1.
pub trait NearlyLog: Copy {
    /// Whether `pull_and_stride` reads ln q.
    const READS_LOG: bool;

    fn value<S: Isa>(self, point: Point<S>) -> F64<S>;

    /// −q f′, and the stride of a [`super::Slope`]. Both are finite, even at q = 0.
    fn pull_and_stride<S: Isa>(self, point: Point<S>) -> [F64<S>; 2];
}

/// A label's step in q is μ · `gain` − `rate`.
#[derive(Clone, Copy)]
struct Step<S: Isa> {
    q: F64<S>,
    gain: F64<S>,
    /// How far q moves as ln(−f′) falls by 1.
    rate: F64<S>,
}

impl<S: Isa> Step<S> {
    #[inline(always)]
    fn at(curve: impl NearlyLog, point: Point<S>, ratio: F64<S>) -> Self {
        let [pull, stride] = curve.pull_and_stride(point);
        Self {
            q: point[0],
            gain: stride * (pull * ratio),
            rate: stride * point[0],
        }
    }

    #[inline(always)]
    fn of([q, gain, rate]: [F64<S>; 3]) -> Self {
        Self { q, gain, rate }
    }

    #[inline(always)]
    fn length(self, multiplier: F64<S>) -> F64<S> {
        self.gain.fma(multiplier, -self.rate)
    }

    #[inline(always)]
    fn is_within(self, multiplier: F64<S>, tolerance: f64) -> Flags64<S> {
        (self.length(multiplier).abs()).le(self.q.min(self.rate) * tolerance)
    }

    /// Where the curve bends too much for it, a step is cut short of 0.
    #[inline(always)]
    fn end(self, multiplier: F64<S>) -> F64<S> {
        (self.q + self.length(multiplier)).max(self.q * 0.25)
    }

    /// Twice the risk that the step would save, times μ.
    #[inline(always)]
    fn saving(self, multiplier: F64<S>) -> F64<S> {
        let length = self.length(multiplier);
        length * (length / self.rate.max(1e-300))
    }
}

impl<C: NearlyLog + Curve<S>, S: Isa> QuickSolver<S> for C {
    #[simd]
    fn solve(
        &self,
        rows: &mut Restriction<S>,
        scores: Option<&mut [F64<S>]>,
    ) -> Result<Solution<S>> {
        let (curve, tile, tiling, n) = (*self, rows.tile, rows.tile.tiling, rows.set.len());
        let (zero, probs) = (tiling.splat(0.0), &tile.probs[..n]);
        // p over the largest p. It is 0 for the likeliest label itself, and outside the set.
        let (ratios, rest) = rows.scratch.split_at_mut(n);
        let (odds, rest) = rest.split_at_mut(n);
        let (logs, rest) = rest.split_at_mut(n);
        let steps = &mut rest.as_chunks_mut::<3>().0[..n];

        let (top_prob, top_label) = tiling.argmax_among(probs, rows.set);
        let top_prob = top_prob.max(0.0);
        let inverse = 1.0 / top_prob.max(f64::MIN_POSITIVE);
        let (mut labels, mut sum) = (tiling.labels(0), zero);
        for j in 0..n {
            let counts = rows.set[j] & probs[j].gt(0.0) & !labels.eq(top_label);
            ratios[j] = counts.keep((probs[j] * inverse).max(LEAST_ODDS));
            sum += ratios[j];
            labels = tiling.next_labels(labels);
        }
        let mut total_odds = tiling.total(sum);
        let is_alone = total_odds.eq(0.0);
        match curve.shape().order_at_one {
            0.0 => odds.copy_from_slice(ratios),
            order => total_odds = tiling.total(lift(ratios, total_odds, order, odds)),
        }

        let tolerance = match scores {
            Some(_) => SCORE_TOLERANCE,
            None => RISK_TOLERANCE,
        };
        let mut n_steps = 0;
        let (top_point, top, multiplier, is_solved) = loop {
            tile.check_interrupt()?;
            let scale = 1.0 / (1.0 + total_odds);
            let mut top_point = [scale, total_odds * scale, zero];
            if C::READS_LOG {
                top_point[2] = take_logs(odds, total_odds, logs);
            }
            let [mut gains, mut rates] = [zero; 2];
            for j in 0..n {
                let q = odds[j] * scale;
                let step = Step::at(curve, [q, 1.0 - q, logs[j] + top_point[2]], ratios[j]);
                steps[j] = [step.q, step.gain, step.rate];
                (gains, rates) = (gains + step.gain, rates + step.rate);
            }
            let top = Step::at(curve, top_point, tiling.splat(1.0));
            // With this μ, the steps add up to 0.
            let gains = (tiling.total(gains) + top.gain).max(1e-300);
            let multiplier = (tiling.total(rates) + top.rate) / gains;

            let mut is_near = top.is_within(multiplier, tolerance);
            if is_near.any() {
                for &step in &*steps {
                    is_near &= Step::of(step).is_within(multiplier, tolerance);
                }
            }
            let is_solved = is_alone | !tiling.any(!is_near);
            let is_last = is_solved.all() || n_steps == MAX_STEPS;
            if is_last && scores.is_none() {
                break (top_point, top, multiplier, is_solved);
            }
            let is_frozen = is_solved & Flags64::splat(tiling.simd, !is_last);
            let (scale, mut sum) = (1.0 / top.end(multiplier), zero);
            for (odds, &step) in odds.iter_mut().zip(&*steps) {
                let moved = (Step::of(step).end(multiplier) * scale).min(1.0);
                let next = is_frozen.select(*odds, moved);
                store_whole();
                (*odds, sum) = (next, sum + next);
            }
            total_odds = tiling.total(sum);
            if is_last {
                break (top_point, top, multiplier, is_solved);
            }
            n_steps += 1;
        };

        let top_log = match C::READS_LOG && scores.is_none() {
            true => top_point[2],
            false => take_logs(odds, total_odds, logs),
        };
        if let Some(scores) = scores {
            for (j, score) in scores.iter_mut().enumerate() {
                *score = tiling.labels(j).eq(top_label).select(0.0, logs[j]) + top_log;
            }
            return Ok(Solution {
                risk: zero,
                is_solved,
            });
        }
        let [mut risk, mut saving] = [zero; 2];
        for j in 0..n {
            let step = Step::of(steps[j]);
            let value = curve.value([step.q, 1.0 - step.q, logs[j] + top_log]);
            risk = ratios[j].gt(0.0).keep(probs[j]).fma(value, risk);
            saving += step.saving(multiplier);
        }
        let saving = (tiling.total(saving) + top.saving(multiplier)) / multiplier;
        let top_value = curve.value([top_point[0], top_point[1], top_log]);
        let top_value = top_value - (!is_alone).keep(saving * 0.5);
        Ok(Solution {
            risk: top_prob.fma(top_value, tiling.total(risk)),
            is_solved,
        })
    }
}

/// The odds to start from if −f′ goes as (1 − q)^`order` near 1, and their partial sum. Rare labels
/// rise by the factor that is exact for a confident row, and a tie stays a tie.
#[inline(always)]
fn lift<S: Isa>(ratios: &[F64<S>], total: F64<S>, order: f64, odds: &mut [F64<S>]) -> F64<S> {
    let base = 1.0 + 1.0 / total.max(LEAST_ODDS);
    let factor = (base.ln_normal() * (order / (1.0 + order))).exp_nonpositive();
    let mut sum = F64::splat(total.token(), 0.0);
    for (odds, &ratio) in odds.iter_mut().zip(ratios) {
        *odds = ratio * factor / ratio.fma(factor - 1.0, 1.0);
        sum += *odds;
    }
    sum
}

/// Writes the logarithms of the odds, and returns ln q of the likeliest label.
#[inline(always)]
fn take_logs<S: Isa>(odds: &[F64<S>], total: F64<S>, logs: &mut [F64<S>]) -> F64<S> {
    let (logs, top_log) = (&mut logs[..odds.len()], -total.ln_1p());
    F64::ln_range(
        odds.len(),
        #[inline(always)]
        |j| odds[j].max(f64::MIN_POSITIVE),
        #[inline(always)]
        |j, log| logs[j] = log,
    );
    top_log
}
