//! The descent, and when it has converged.
//!
//! L-BFGS settles most fits in a few dozen steps. Where it doesn't, BFGS with a full matrix takes
//! over, which with a weak Wolfe line search also closes in on a minimum at a kink.

use std::mem::swap;

use super::blocks;
use super::kinks::{self, Finding};
use super::metric::Metric;
use super::objective::{Objective, Point};
use super::vectors::{Vector, dot, norm, set_sum, zeros};
use crate::simd::{F64, Isa};
use crate::{Result, ensure};

/// A fit has converged once its gradient is this share of the rows' forces.
const TOLERANCE: f64 = 1e-8;
/// The same, once rounding or a kink hides any further fall of the objective.
const STALLED_TOLERANCE: f64 = 1e-6;
/// The share of the objective that is rounding.
const ROUNDING: f64 = 1e-14;
/// So many steps in a row without a fall are a stall.
const MAX_FLAT_STEPS: usize = 30;
/// A loss that never reaches 0 has separated the rows once it is this share of its first value.
const FADED: f64 = 1e-12;
const MAX_DENSE_UNKNOWNS: usize = 1024;
const MAX_LINE_STEPS: usize = 50;
/// The blocks are measured in this step, when the scores have about their final size, and then at
/// this interval.
const FIRST_MEASURED_STEP: usize = 2;
const MEASURING_INTERVAL: usize = 20;

pub struct Minimiser<S: Isa> {
    simd: S,
    n_unknowns: usize,
    point: Point<S>,
    trial: Point<S>,
    direction: Vector<S>,
    metric: Metric<S>,
}

impl<S: Isa> Minimiser<S> {
    pub fn new(simd: S, n_unknowns: usize) -> Self {
        Self {
            simd,
            n_unknowns,
            point: Point::origin(simd, n_unknowns),
            trial: Point::origin(simd, n_unknowns),
            direction: zeros(simd, n_unknowns),
            metric: Metric::new(simd, n_unknowns),
        }
    }

    pub fn position(&self) -> &[F64<S>] {
        &self.point.position
    }

    /// Descends from 0, and returns whether it converged.
    pub fn run(&mut self, objective: &mut Objective<S>) -> Result<bool> {
        let (simd, size) = (self.simd, self.n_unknowns);
        self.point.position.fill(F64::splat(simd, 0.0));
        self.metric.start_limited();
        objective.evaluate(&mut self.point)?;
        let (first_value, first_forces) = (self.point.value, self.point.forces);
        ensure!(
            first_value.is_finite() && first_forces.is_finite(),
            "the loss or its gradient is not finite at scores of 0, where a fit starts"
        );
        let may_lack_minimum = objective.fades && !objective.has_penalty();
        // Where every row can be at its own minimum, the forces may vanish with the gradient.
        let least_tolerance = if objective.fades {
            0.0
        } else {
            TOLERANCE * first_forces
        };
        let may_be_dense = size <= MAX_DENSE_UNKNOWNS;
        let (budget, max_probes) = match may_be_dense {
            true => (5000 + 300 * size, 100 + 20 * size),
            false => (10_000, 100),
        };
        let (mut n_steps, mut n_flat, mut lowest) = (0, 0, first_value);
        while objective.n_evaluations < budget {
            if may_lack_minimum && self.point.value.abs() < FADED * first_value {
                return Ok(false);
            }
            let (slope, forces) = (norm(simd, &self.point.gradient), self.point.forces);
            if slope <= TOLERANCE * forces {
                return Ok(true);
            }
            let can_widen = may_be_dense && !self.metric.is_dense();
            if can_widen && n_steps >= 100 + size {
                self.metric.start_dense();
            }
            if n_flat < MAX_FLAT_STEPS && self.step(objective, n_steps)? {
                (n_steps, n_flat) = (n_steps + 1, n_flat + 1);
                if self.point.value < lowest - ROUNDING * lowest.abs() {
                    (n_flat, lowest) = (0, self.point.value);
                }
                continue;
            }
            let tolerance = (STALLED_TOLERANCE * forces).max(least_tolerance);
            if slope <= tolerance {
                return Ok(true);
            }
            if !can_widen || n_steps == 0 {
                let (point, trial) = (&mut self.point, &mut self.trial);
                match kinks::examine(objective, point, trial, tolerance, max_probes)? {
                    Finding::Stationary => return Ok(true),
                    Finding::Undecided => return Ok(false),
                    Finding::Descended => self.metric.start_limited(),
                }
            }
            if may_be_dense {
                self.metric.start_dense();
            }
            n_flat = 0;
        }
        Ok(false)
    }

    /// Moves to a point that meets the weak Wolfe conditions, if it finds one.
    fn step(&mut self, objective: &mut Objective<S>, n_steps: usize) -> Result<bool> {
        let (simd, point, trial) = (self.simd, &mut self.point, &mut self.trial);
        let direction = &mut self.direction;
        let measured = objective
            .blocks
            .as_mut()
            .filter(|_| n_steps > FIRST_MEASURED_STEP);
        self.metric.direction(&point.gradient, measured, direction);
        let measures = n_steps % MEASURING_INTERVAL == FIRST_MEASURED_STEP;
        let slope = dot(simd, &point.gradient, direction);
        // A finite norm keeps every score finite.
        if !(slope < 0.0 && norm(simd, direction).is_finite()) {
            return Ok(false);
        }
        let (mut short, mut length, mut long) = (0.0, 1.0, f64::INFINITY);
        for _ in 0..MAX_LINE_STEPS {
            set_sum(
                simd,
                &mut trial.position,
                &point.position,
                length,
                direction,
            );
            objective.evaluate_with(trial, measures)?;
            let (rise, new_slope) = (
                trial.value - point.value,
                dot(simd, &trial.gradient, direction),
            );
            // Near the optimum the fall is lost in rounding, but the slopes still show it.
            let falls = rise <= 1e-4 * length * slope
                || (rise <= ROUNDING * point.value.abs() && new_slope <= -0.9 * slope);
            if !(falls && rise.is_finite() && trial.forces.is_finite()) {
                long = length;
            } else if new_slope < 0.9 * slope {
                short = length;
            } else {
                if let Some(blocks) = objective.blocks.as_mut().filter(|_| measures) {
                    blocks::factorise(simd, blocks);
                }
                self.metric.learn(point, trial);
                swap(point, trial);
                return Ok(true);
            }
            length = if long.is_infinite() {
                3.0 * length
            } else if short > 0.0 {
                0.5 * (short + long)
            } else {
                let parabola = 0.5 * length * slope / (length * slope - rise);
                length
                    * if parabola > 0.1 {
                        parabola.min(0.5)
                    } else {
                        0.1
                    }
            };
        }
        Ok(false)
    }
}
