//! The risks of a loss that is a [`Curve`].

use std::cell::OnceCell;

use super::curve::{Curve, Solution};
use super::newton::Solver;
use super::slope_table::SlopeTable;
use super::{Restrictable, Restriction, Softmax, restricted};
use crate::loss::Evaluator;
use crate::loss::inverse::Inverses;
use crate::loss::label_loss::LabelLosses;
use crate::simd::{F64, Flags64, Isa, simd};
use crate::{Result, ensure};

/// The curve goes behind a pointer, so that each instruction set has one solver.
pub fn on_curve<S: Isa>(curve: impl Curve<S> + 'static) -> Box<dyn Evaluator<S>> {
    restricted(OnCurve {
        curve: Box::new(curve),
        table: OnceCell::new(),
    })
}

struct OnCurve<S: Isa> {
    curve: Box<dyn Curve<S>>,
    /// Made when a row first needs bisection.
    table: OnceCell<Result<SlopeTable>>,
}

impl<S: Isa> OnCurve<S> {
    #[inline(always)]
    fn quick_solution(
        &self,
        rows: &mut Restriction<S>,
        scores: Option<&mut [F64<S>]>,
    ) -> Result<Solution<S>> {
        match self.curve.quick_solver() {
            Some(solver) => solver.solve(rows, scores),
            None => Ok(Solution {
                risk: rows.tile.tiling.splat(0.0),
                is_solved: Flags64::splat(rows.tile.tiling.simd, false),
            }),
        }
    }
}

impl<S: Isa> Restrictable<S> for OnCurve<S> {
    const SCRATCH_TILES: usize = Solver::<S>::SCRATCH_TILES;

    fn uses_log_probs(&self) -> bool {
        self.curve.quick_solver().is_none()
    }

    #[simd]
    fn risk(&self, rows: &mut Restriction<S>, softmax: &Softmax<S>) -> Result<F64<S>> {
        let (tile, n) = (rows.tile, rows.set.len());
        let (values, points) = rows.scratch.split_at_mut(n);
        let points = &mut points.as_chunks_mut::<3>().0[..n];
        for (j, point) in points.iter_mut().enumerate() {
            *point = softmax.point(j);
        }
        self.curve.values(tile.tiling.simd, points, values);
        let mut risk = tile.tiling.splat(0.0);
        for ((member, &prob), &value) in rows.set.iter().zip(&tile.probs).zip(&*values) {
            risk += member.keep(prob).weigh(value);
        }
        checked(tile.tiling.total(risk))
    }

    #[simd]
    fn best_risk(&self, rows: &mut Restriction<S>) -> Result<F64<S>> {
        let quick = self.quick_solution(rows, None)?;
        if quick.is_solved.all() {
            return Ok(quick.risk);
        }
        let risk = Solver::new(rows, &*self.curve, &self.table, None).best_risk()?;
        checked(quick.is_solved.select(quick.risk, risk))
    }

    #[simd]
    fn best_scores(&self, rows: &mut Restriction<S>, scores: &mut [F64<S>]) -> Result<()> {
        let is_solved = self.quick_solution(rows, Some(scores))?.is_solved;
        if is_solved.all() {
            return Ok(());
        }
        Solver::new(rows, &*self.curve, &self.table, None).best_scores(scores, is_solved)
    }

    #[simd]
    fn gradient(
        &self,
        rows: &mut Restriction<S>,
        softmax: &Softmax<S>,
        grads: &mut [F64<S>],
    ) -> Result<()> {
        let points = &mut rows.scratch.as_chunks_mut::<3>().0[..grads.len()];
        for (j, point) in points.iter_mut().enumerate() {
            *point = softmax.point(j);
        }
        self.curve.pulls(rows.tile.tiling.simd, points, grads);
        softmax.pulls_to_gradient(rows.tile, grads);
        Ok(())
    }

    fn label_losses(&self) -> Option<LabelLosses<S>> {
        self.curve.label_losses()
    }

    fn inverses(&self) -> Option<Inverses<S>> {
        self.curve.inverses()
    }

    #[simd]
    fn grouped_best_risk(&self, rows: &mut Restriction<S>, n_alike: f64) -> Option<Result<F64<S>>> {
        let one = rows.tile.tiling.splat(1.0);
        Some(
            Solver::new(
                rows,
                &*self.curve,
                &self.table,
                Some(&[one, one, one * n_alike]),
            )
            .best_risk()
            .and_then(checked),
        )
    }

    fn worst_loss(&self) -> f64 {
        self.curve.shape().worst_loss
    }
}

#[inline(always)]
fn checked<S: Isa>(risk: F64<S>) -> Result<F64<S>> {
    ensure!(
        risk.gt(f64::NEG_INFINITY).all(),
        "the loss's formula gives NaN or -inf at some q that these rows need, so no risk can be \
         computed: look for 0 / 0 or the root of a negative number"
    );
    Ok(risk)
}
