//! The q that minimises Σ p_y f(q_y), by Newton's method on all labels at once.
//!
//! The unknowns are logits relative to the likeliest label, so every iterate is a distribution and
//! 1 − q stays accurate. A step makes the residuals ln p_y + ln(−f′(q_y)) equal, to first order,
//! and keeps the sum of q. A row that has converged is frozen, so none depends on its neighbours.
//! One that doesn't converge goes to [`super::bisection`], which can't fail.

use std::cell::OnceCell;

use super::Restriction;
use super::bisection::bisect;
use super::curve::{Curve, LOWEST_LOGIT, Point, Shape, Slope};
use super::slope_table::SlopeTable;
use crate::Result;
use crate::loss::LossTile;
use crate::simd::{ExtractToken, F64, Flags64, Isa, simd};

/// The risk is corrected to second order. This bounds the third-order term, as a share of λ.
const TOLERANCE: f64 = 1e-12;
/// Smooth curves take 2 to 8.
const MAX_STEPS: usize = 30;
/// Stands for the infinite stride of a straight curve.
const MAX_RATE: f64 = 1e9;

/// The likeliest label is taken out of the tile, and has the last of the points and slopes.
pub struct Solver<'a, 'b, S: Isa> {
    tile: &'a LossTile<'b, S>,
    curve: &'a dyn Curve<S>,
    table: &'a OnceCell<Result<SlopeTable>>,
    /// How many labels each entry stands for, the likeliest apart. 0 for one that is left out.
    counts: &'a mut [F64<S>],
    /// ln(p / the largest p).
    log_ratios: &'a mut [F64<S>],
    points: &'a mut [Point<S>],
    slopes: &'a mut [Slope<S>],
    logits: &'a mut [F64<S>],
    spare: &'a mut [F64<S>],
    top_prob: F64<S>,
    top_label: F64<S>,
    /// If −f′(0) is finite, steps are taken in q, where they can reach 0, and not in ln q.
    steps_in_q: bool,
    shape: Shape,
}

/// What the linearised problem says of the current points.
struct Assessment<S: Isa> {
    /// ln λ, less the likeliest label's residual.
    level: F64<S>,
    /// The risk that a full step would gain, over λ.
    gain: F64<S>,
    has_converged: Flags64<S>,
}

impl<S: Isa> ExtractToken for Solver<'_, '_, S> {
    type S = S;

    #[inline(always)]
    fn token(&self) -> S {
        self.tile.token()
    }
}

impl<'a, 'b, S: Isa> Solver<'a, 'b, S> {
    pub const SCRATCH_TILES: usize = 9;

    /// `multiples` says how many labels each entry of the tile stands for; by default, one.
    #[inline(always)]
    pub fn new(
        rows: &'a mut Restriction<'_, 'b, S>,
        curve: &'a dyn Curve<S>,
        table: &'a OnceCell<Result<SlopeTable>>,
        multiples: Option<&[F64<S>]>,
    ) -> Self {
        let (tile, set, tiling, n) = (rows.tile, rows.set, &rows.tile.tiling, rows.set.len());
        let (counts, rest) = rows.scratch.split_at_mut(n);
        let (log_ratios, rest) = rest.split_at_mut(n);
        let (logits, rest) = rest.split_at_mut(n);
        let (spare, rest) = rest.split_at_mut(n + 1);
        let (points, rest) = rest.split_at_mut(3 * (n + 1));

        let (top_prob, top_label) = tiling.argmax_among(&tile.probs, set);
        let top_prob = top_prob.max(0.0);
        let (mut others, mut top_log) = (tiling.splat(0.0), tiling.splat(-800.0));
        for j in 0..n {
            let multiple = multiples.map_or(
                tiling.splat(1.0),
                #[inline(always)]
                |multiples| multiples[j],
            );
            let counted = set[j] & tile.probs[j].gt(0.0);
            counts[j] = counted.keep(multiple - tiling.labels(j).eq(top_label).keep(1.0));
            others = counts[j].fma(tile.probs[j], others);
            log_ratios[j] = match tile.has_log_probs {
                true => tile.log_probs[j],
                false => tile.probs[j].ln(),
            };
            top_log = top_log.max(counted.select(log_ratios[j], -800.0));
        }
        let top_log = tiling.largest(top_log);

        // Start from the optimum of the power laws that −f′ follows near 0 and 1.
        let Shape {
            order_at_zero,
            order_at_one,
            ..
        } = curve.shape();
        let steps_in_q = order_at_zero < 1e-6;
        let order = if steps_in_q { 1.0 } else { order_at_zero };
        let mut lift = tiling.splat(0.0);
        if order_at_one > 0.0 {
            let odds = (tiling.total(others) / top_prob.max(1e-300))
                .max(1e-300)
                .min(1.0);
            lift = odds.ln_normal() * (-order_at_one / (order + order_at_one));
        }
        for j in 0..n {
            log_ratios[j] = counts[j].gt(0.0).select(log_ratios[j] - top_log, -1.0);
            logits[j] = ((log_ratios[j] + lift) * (1.0 / order))
                .max(LOWEST_LOGIT)
                .min(0.0);
        }
        Self {
            tile,
            curve,
            table,
            counts,
            log_ratios,
            points: points.as_chunks_mut().0,
            slopes: &mut rest.as_chunks_mut().0[..n + 1],
            logits,
            spare,
            top_prob,
            top_label,
            steps_in_q,
            shape: curve.shape(),
        }
    }

    #[inline(always)]
    pub fn best_risk(mut self) -> Result<F64<S>> {
        let correction = Self::solve(&mut self, 0.0)?;
        self.curve
            .values(self.tile.tiling.simd, self.points, self.spare);
        let mut risk = self.tile.tiling.splat(0.0);
        for ((&count, &prob), &value) in self.counts.iter().zip(&self.tile.probs).zip(&*self.spare)
        {
            risk += (count * prob).weigh(value);
        }
        let top = self.top_prob.weigh(self.spare[self.counts.len()]);
        let risk = self.tile.tiling.total(risk) + top;
        // A label held at the lowest logit predicts a gain that it can't make.
        Ok(risk - correction.min(risk.abs()))
    }

    /// Writes ln q, except in the `kept` rows. An error δ in q costs only δ² in the risk, so this
    /// takes two more steps.
    #[inline(always)]
    pub fn best_scores(mut self, scores: &mut [F64<S>], kept: Flags64<S>) -> Result<()> {
        Self::solve(&mut self, 2.0)?;
        let [_, _, top_log] = self.points[scores.len()];
        for (j, score) in scores.iter_mut().enumerate() {
            let is_top = self.tile.tiling.labels(j).eq(self.top_label);
            *score = kept.select(*score, is_top.select(top_log, self.points[j][2]));
        }
        Ok(())
    }

    /// Leaves the optimum in `points`, and returns how far its risk still lies above the best.
    #[simd]
    fn solve(solver: &mut Self, extra_steps: f64) -> Result<F64<S>> {
        if solver.curve.has_kink() {
            solver.bisect_rows(Flags64::splat(solver.token(), true))?;
            return Ok(solver.tile.tiling.splat(0.0));
        }
        let mut steps_left = solver.tile.tiling.splat(extra_steps);
        let mut n_steps = 0;
        loop {
            solver.tile.check_interrupt()?;
            solver.place_points();
            solver
                .curve
                .slopes(solver.tile.tiling.simd, solver.points, solver.slopes);
            let [top_slope, _] = solver.slopes[solver.counts.len()];
            let found = solver.assess();
            let is_done = found.has_converged & steps_left.le(0.0);
            if is_done.all() || n_steps == MAX_STEPS {
                let multiplier =
                    solver.top_prob * (found.level + top_slope).min(700.0).exp_nonpositive();
                if !is_done.all() {
                    solver.bisect_rows(!is_done)?;
                }
                return Ok(is_done.keep(multiplier * found.gain));
            }
            steps_left = steps_left - found.has_converged.keep(1.0);
            match solver.steps_in_q {
                true => solver.step_probs(found.level, is_done),
                false => solver.step_logits(found.level, is_done),
            }
            n_steps += 1;
        }
    }

    #[inline(always)]
    fn bisect_rows(&mut self, rows: Flags64<S>) -> Result<()> {
        let table = (self.table).get_or_init(|| SlopeTable::of(self.token(), self.curve));
        let table = table.as_ref().map_err(Clone::clone)?;
        let logits = bisect(self.tile, table, self.counts, self.log_ratios)?;
        for (logit, &bisected) in self.logits.iter_mut().zip(&logits) {
            *logit = rows.select(bisected, *logit);
        }
        self.place_points();
        Ok(())
    }

    /// The softmax of the logits.
    #[inline(always)]
    fn place_points(&mut self) {
        let (tiling, n) = (&self.tile.tiling, self.counts.len());
        let mut odds = tiling.splat(0.0);
        for ((point, logit), &count) in self.points.iter_mut().zip(&*self.logits).zip(&*self.counts)
        {
            point[0] = logit.exp_nonpositive();
            odds = count.fma(point[0], odds);
        }
        let odds = tiling.total(odds);
        let (scale, log_partition) = (1.0 / (1.0 + odds), odds.ln_1p());
        for (point, &logit) in self.points.iter_mut().zip(&*self.logits) {
            let q = point[0] * scale;
            *point = [q, 1.0 - q, logit - log_partition];
        }
        self.points[n] = [scale, odds * scale, -log_partition];
    }

    /// Turns each slope's first entry into the label's residual, less the likeliest label's.
    #[inline(always)]
    fn assess(&mut self) -> Assessment<S> {
        let (tiling, n) = (self.tile.tiling, self.counts.len());
        let top_slope = std::mem::replace(&mut self.slopes[n][0], tiling.splat(0.0));
        let [mut rates, mut moment] = [tiling.splat(0.0); 2];
        for j in 0..n {
            let residual = self.slopes[j][0] + self.log_ratios[j] - top_slope;
            let rate = self.counts[j] * self.rate(j);
            self.slopes[j][0] = residual;
            rates += rate;
            moment = rate.fma(residual, moment);
        }
        let mut level = tiling.total(moment) / (tiling.total(rates) + self.rate(n));
        if self.steps_in_q {
            level = self.level_without_negative_q(level);
        }

        let [mut gain, mut remainder, mut rise] = [tiling.splat(0.0); 3];
        for j in 0..n {
            let [label_gain, label_remainder, label_rise] = self.step_effects(j, level);
            gain = self.counts[j].fma(label_gain, gain);
            remainder = self.counts[j].fma(label_remainder, remainder);
            rise = rise.max(self.counts[j].gt(0.0).keep(label_rise));
        }
        let [top_gain, top_remainder, _] = self.step_effects(n, level);
        // If the likeliest label has yet to fall, all others have yet to rise.
        rise = rise.max(level * 50.0);
        Assessment {
            level,
            gain: (tiling.total(gain) + top_gain) * 0.5,
            // A label with a tiny q adds little to the remainder, however far it has yet to rise.
            has_converged: (tiling.total(remainder) + top_remainder).le(TOLERANCE)
                & tiling.largest(rise).le(0.5),
        }
    }

    /// How far q moves as ln(−f′) falls by 1.
    #[inline(always)]
    fn rate(&self, j: usize) -> F64<S> {
        (self.points[j][0] * self.slopes[j][1]).min(MAX_RATE)
    }

    #[inline(always)]
    fn step_in_q(&self, j: usize, level: F64<S>) -> F64<S> {
        self.rate(j) * (self.slopes[j][0] - level)
    }

    #[inline(always)]
    fn step_in_log(&self, j: usize, level: F64<S>) -> F64<S> {
        self.slopes[j][1].min(MAX_RATE) * (self.slopes[j][0] - level)
    }

    /// Twice what a label's step would gain, the size of the next term, and how far it would rise.
    #[inline(always)]
    fn step_effects(&self, j: usize, level: F64<S>) -> [F64<S>; 3] {
        let (residual, step) = (self.slopes[j][0] - level, self.step_in_q(j, level));
        if self.steps_in_q {
            let gain = step.max(-self.points[j][0]) * residual;
            return [gain, gain, residual * 50.0];
        }
        let (gain, log_step) = (step * residual, self.step_in_log(j, level));
        let size = log_step.abs().max(residual.abs()).min(1.0);
        [gain, gain * size, log_step.max(residual * 50.0)]
    }

    /// Labels that would fall below 0 stop there, which raises the level for the others.
    #[inline(always)]
    fn level_without_negative_q(&self, mut level: F64<S>) -> F64<S> {
        let (tiling, n) = (&self.tile.tiling, self.counts.len());
        loop {
            let [mut rates, mut moment] = [tiling.splat(0.0); 2];
            for j in 0..n {
                let (q, rate) = (self.points[j][0], self.rate(j));
                let stays = self.step_in_q(j, level).gt(-q);
                rates += stays.keep(self.counts[j] * rate);
                moment += self.counts[j] * stays.select(rate * self.slopes[j][0], -q);
            }
            let next = tiling.total(moment) / (tiling.total(rates) + self.rate(n));
            if !next.gt(level).any() {
                return level;
            }
            level = next.gt(level).select(next, level);
        }
    }

    /// A step is shortened where the curve bends too much for it.
    #[inline(always)]
    fn step_logits(&mut self, level: F64<S>, is_frozen: Flags64<S>) {
        let (tiling, n) = (&self.tile.tiling, self.counts.len());
        let (top_step, mut longest) = (self.step_in_log(n, level), tiling.splat(0.0));
        for j in 0..n {
            self.spare[j] = self.step_in_log(j, level) - top_step;
            let matters = (self.counts[j] * self.points[j][0]).gt(1e-6);
            longest = longest.max(matters.keep(self.spare[j].abs()));
        }
        let share =
            1.0 / (tiling.largest(longest) * (self.shape.order_at_zero.min(1.0) / 2.0)).max(1.0);
        for (logit, step) in self.logits.iter_mut().zip(&*self.spare) {
            *logit = is_frozen.select(*logit, step.fma(share, *logit).max(LOWEST_LOGIT).min(0.0));
        }
    }

    /// If f is flat at 1, a full step could overshoot to there, from where it would only creep.
    #[inline(always)]
    fn step_probs(&mut self, level: F64<S>, is_frozen: Flags64<S>) {
        let n = self.counts.len();
        let ([top, complement, _], top_step) = (self.points[n], self.step_in_q(n, level));
        let mut share = self.tile.tiling.splat(1.0);
        if self.shape.order_at_one > 0.0 {
            share = share.min(complement * 0.9 / top_step.max(1e-300));
        }
        let top_scale = 1.0 / top_step.fma(share, top).max(1e-100);
        for j in 0..n {
            let q = self.points[j][0];
            let ratio = self.step_in_q(j, level).max(-q).fma(share, q) * top_scale;
            let moved = ratio.max(1e-200).ln_normal().max(LOWEST_LOGIT).min(0.0);
            self.logits[j] = is_frozen.select(self.logits[j], moved);
        }
    }
}
