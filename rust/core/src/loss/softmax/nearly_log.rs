//! The optimum of a curve that is nearly a logarithm, by Newton's method in q itself.
//!
//! At the optimum q = μ · p · pull(q), for one μ. If the pull −q f′ is positive and finite at 0,
//! that is nearly linear in q. A step then needs no exponential, and no logarithm but the curve's
//! own, so it costs much less than one in [`super::newton`].
//!
//! The unknowns are the odds against the likeliest label, so that 1 − q stays accurate. A row that
//! has converged is frozen, so none depends on its neighbours.

use super::Restriction;
use super::curve::{Point, QuickSolver, Solution};
use crate::Result;
use crate::simd::{ExtractToken, F64, Flags64, Isa, simd, store_whole};
use crate::tile::Tiling;

/// Bounds the share by which a further step would change any q or slope. The risk is corrected to
/// second order, which leaves the cube of this.
const TOLERANCE: f64 = 1e-4;
/// The usual parameters take 2 to 4, and the most extreme about 20.
const MAX_STEPS: usize = 40;
/// Smaller positive odds are raised to this.
const LEAST_ODDS: f64 = 1e-200;

/// A smooth curve whose `order_at_zero` is 1.
pub trait NearlyLog: Copy + PartialEq + Send + 'static {
    /// Whether `pull_and_stride` reads ln q.
    const READS_LOG: bool;

    /// See [`super::Shape`].
    fn order_at_one(self) -> f64;

    /// `pull_and_stride` leaves 1 − q to this power out of the pull, as powers are quicker in a
    /// loop of their own.
    fn power(self) -> f64 {
        0.0
    }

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
    fn is_short(self, multiplier: F64<S>) -> Flags64<S> {
        (self.length(multiplier).abs()).le(self.q.min(self.rate) * TOLERANCE)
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

impl<C: NearlyLog, S: Isa> QuickSolver<S> for C {
    #[simd]
    fn solve(
        &self,
        rows: &mut Restriction<S>,
        scores: Option<&mut [F64<S>]>,
    ) -> Result<Solution<S>> {
        let (tile, simd) = (rows.tile, rows.token());
        if scores.is_none()
            && std::ptr::eq(rows.set, &*tile.present)
            && let Some(risk) = tile.known.borrow().risk(simd, *self, &tile.probs)
        {
            let is_solved = Flags64::splat(simd, true);
            return Ok(Solution { risk, is_solved });
        }
        let mut solver = Solver::new(*self, rows);
        let mut n_steps = 0;
        let is_solved = loop {
            tile.check_interrupt()?;
            Solver::plan_steps(&mut solver);
            let is_solved = solver.has_converged();
            if is_solved.all() || n_steps == MAX_STEPS {
                break is_solved;
            }
            solver.take_steps(is_solved);
            n_steps += 1;
        };
        let risk = Solver::best_risk(&mut solver, &tile.probs);
        if let Some(scores) = scores {
            Solver::best_scores(&mut solver, scores);
            if is_solved.all() {
                tile.known.borrow_mut().set(*self, &tile.probs, risk);
            }
        }
        Ok(Solution { risk, is_solved })
    }
}

/// The likeliest label is taken out of the tile.
struct Solver<'a, C, S: Isa> {
    curve: C,
    tiling: &'a Tiling<f64, S>,
    /// p over the largest p. It is 0 for the likeliest label itself, and outside the set.
    ratios: &'a [F64<S>],
    odds: &'a mut [F64<S>],
    log_odds: &'a mut [F64<S>],
    /// See [`NearlyLog::power`]. The last is that of the likeliest label.
    powers: &'a mut [F64<S>],
    /// The fields of each [`Step`].
    steps: &'a mut [[F64<S>; 3]],
    total_odds: F64<S>,
    top_prob: F64<S>,
    top_label: F64<S>,
    top_point: Point<S>,
    top_step: Step<S>,
    /// μ times the largest p.
    multiplier: F64<S>,
}

impl<C, S: Isa> ExtractToken for Solver<'_, C, S> {
    type S = S;

    #[inline(always)]
    fn token(&self) -> S {
        self.tiling.simd
    }
}

impl<'a, C: NearlyLog, S: Isa> Solver<'a, C, S> {
    #[inline(always)]
    fn new(curve: C, rows: &'a mut Restriction<S>) -> Self {
        let (tiling, n) = (&rows.tile.tiling, rows.set.len());
        let (zero, probs) = (tiling.splat(0.0), &rows.tile.probs[..n]);
        let (ratios, rest) = rows.scratch.split_at_mut(n);
        let (odds, rest) = rest.split_at_mut(n);
        let (log_odds, rest) = rest.split_at_mut(n);
        let (powers, rest) = rest.split_at_mut(n + 1);

        let (top_prob, top_label) = tiling.argmax_among(probs, rows.set);
        let inverse = 1.0 / top_prob.max(f64::MIN_POSITIVE);
        let (mut labels, mut sum) = (tiling.labels(0), zero);
        for j in 0..n {
            let counts = rows.set[j] & probs[j].gt(0.0) & !labels.eq(top_label);
            ratios[j] = counts.keep((probs[j] * inverse).max(LEAST_ODDS));
            odds[j] = ratios[j];
            sum += ratios[j];
            labels = tiling.next_labels(labels);
        }
        if curve.order_at_one() > 0.0 {
            sum = lift(odds, tiling.total(sum), curve.order_at_one());
        }
        Self {
            curve,
            tiling,
            ratios,
            odds,
            log_odds,
            powers,
            steps: &mut rest.as_chunks_mut().0[..n],
            total_odds: tiling.total(sum),
            top_prob: top_prob.max(0.0),
            top_label,
            top_point: [zero; 3],
            top_step: Step::of([zero; 3]),
            multiplier: zero,
        }
    }

    /// Of the likeliest label's q, and of the odds.
    #[simd]
    fn take_logs(solver: &mut Self) {
        solver.top_point[2] = -solver.total_odds.ln_1p();
        let (odds, logs) = (&*solver.odds, &mut solver.log_odds[..solver.odds.len()]);
        F64::ln_range(
            odds.len(),
            #[inline(always)]
            |j| odds[j].max(f64::MIN_POSITIVE),
            #[inline(always)]
            |j, log| logs[j] = log,
        );
    }

    #[simd]
    fn plan_steps(solver: &mut Self) {
        let (curve, tiling, n) = (solver.curve, solver.tiling, solver.odds.len());
        let scale = 1.0 / (1.0 + solver.total_odds);
        (solver.top_point[0], solver.top_point[1]) = (scale, solver.total_odds * scale);
        if C::READS_LOG {
            Self::take_logs(solver);
        }
        let (odds, logs, ratios) = (&*solver.odds, &solver.log_odds[..n], &solver.ratios[..n]);
        let (powers, steps) = (&mut solver.powers[..=n], &mut solver.steps[..n]);
        let (has_power, mut top_ratio) = (curve.power() != 0.0, tiling.splat(1.0));
        if has_power {
            for j in 0..n {
                powers[j] = 1.0 - odds[j] * scale;
            }
            powers[n] = solver.top_point[1].max(1e-140);
            raise(tiling.simd, powers, curve.power());
            top_ratio = powers[n];
        }
        let top = Step::at(curve, solver.top_point, top_ratio);
        let (top_log, [mut gains, mut rates]) = (solver.top_point[2], [tiling.splat(0.0); 2]);
        for j in 0..n {
            let q = odds[j] * scale;
            let ratio = if has_power {
                ratios[j] * powers[j]
            } else {
                ratios[j]
            };
            let step = Step::at(curve, [q, 1.0 - q, logs[j] + top_log], ratio);
            steps[j] = [step.q, step.gain, step.rate];
            (gains, rates) = (gains + step.gain, rates + step.rate);
        }
        // With this, the steps add up to 0.
        let gains = (tiling.total(gains) + top.gain).max(1e-300);
        (solver.top_step, solver.multiplier) = (top, (tiling.total(rates) + top.rate) / gains);
    }

    #[inline(always)]
    fn has_converged(&self) -> Flags64<S> {
        let mut is_short = self.top_step.is_short(self.multiplier);
        if is_short.any() {
            for &step in &*self.steps {
                is_short &= Step::of(step).is_short(self.multiplier);
            }
        }
        // A label that is alone has nothing to solve.
        self.total_odds.eq(0.0) | !self.tiling.any(!is_short)
    }

    #[inline(always)]
    fn take_steps(&mut self, is_frozen: Flags64<S>) {
        let multiplier = self.multiplier;
        let (scale, mut sum) = (1.0 / self.top_step.end(multiplier), self.tiling.splat(0.0));
        for (odds, &step) in self.odds.iter_mut().zip(&*self.steps) {
            let moved = (Step::of(step).end(multiplier) * scale).min(1.0);
            let next = is_frozen.select(*odds, moved);
            store_whole();
            (*odds, sum) = (next, sum + next);
        }
        self.total_odds = self.tiling.total(sum);
    }

    /// The risk here, less what the planned steps would save.
    #[simd]
    fn best_risk(solver: &mut Self, probs: &[F64<S>]) -> F64<S> {
        if !C::READS_LOG {
            Self::take_logs(solver);
        }
        let (curve, tiling, n) = (solver.curve, solver.tiling, probs.len());
        let (logs, ratios, steps) = (
            &solver.log_odds[..n],
            &solver.ratios[..n],
            &solver.steps[..n],
        );
        let (multiplier, top_log) = (solver.multiplier, solver.top_point[2]);
        let [mut risk, mut saving] = [tiling.splat(0.0); 2];
        for j in 0..n {
            let step = Step::of(steps[j]);
            let value = curve.value([step.q, 1.0 - step.q, logs[j] + top_log]);
            risk = ratios[j].gt(0.0).keep(probs[j]).fma(value, risk);
            saving += step.saving(multiplier);
        }
        let saving = (tiling.total(saving) + solver.top_step.saving(multiplier)) / multiplier;
        let top = curve.value(solver.top_point) - solver.total_odds.gt(0.0).keep(saving * 0.5);
        solver.top_prob.fma(top, tiling.total(risk))
    }

    /// ln q after two more steps, each of which squares the error.
    #[simd]
    fn best_scores(solver: &mut Self, scores: &mut [F64<S>]) {
        let is_frozen = Flags64::splat(solver.token(), false);
        solver.take_steps(is_frozen);
        Self::plan_steps(solver);
        solver.take_steps(is_frozen);
        Self::take_logs(solver);
        for (j, (score, &log)) in scores.iter_mut().zip(&*solver.log_odds).enumerate() {
            let is_top = solver.tiling.labels(j).eq(solver.top_label);
            *score = (!is_top).keep(log) + solver.top_point[2];
        }
    }
}

/// Raises the odds of p to a start for a curve whose −f′ goes as (1 − q)^`order` near 1, and returns
/// their partial sum. Rare labels rise by the factor that suits a confident row, and a tie stays.
#[inline(always)]
fn lift<S: Isa>(odds: &mut [F64<S>], total: F64<S>, order: f64) -> F64<S> {
    let base = 1.0 + 1.0 / total.max(LEAST_ODDS);
    let factor = (base.ln_normal() * (order / (1.0 + order))).exp_nonpositive();
    let mut sum = F64::splat(total.token(), 0.0);
    for odds in odds {
        *odds = *odds * factor / odds.fma(factor - 1.0, 1.0);
        sum += *odds;
    }
    sum
}

/// Raises positive, normal values to a small power.
#[simd]
fn raise<S: Isa>(_: S, values: &mut [F64<S>], power: f64) {
    if power == -0.5 {
        for value in values {
            *value = 1.0 / value.sqrt();
        }
    } else if power == f64::from(power as u8) {
        for value in values {
            let base = *value;
            for _ in 1..power as u8 {
                *value = *value * base;
            }
        }
    } else {
        for value in &mut *values {
            *value = value.ln_normal();
        }
        F64::exp_each(
            values,
            #[inline(always)]
            |_, log| log * power,
            #[inline(always)]
            |_, value, raised| *value = raised,
        );
    }
}
