//! L(h, y) = −ln q_y + ε (1 − q_y).

use std::ops::Bound::Included;

use super::cross_entropy::CrossEntropy;
use super::inverse::{AllowedSoftmax, Inverse, Inverses, Scores, tiny};
use super::label_loss::{LabelLoss, LabelLosses, LabelTerms, LabelledRow};
use super::softmax::{Curve, NearlyLog, Point, QuickSolver, Shape, Slope, on_curve};
use super::{Definition, Entry, Evaluator, Loss, Parameter, Properties, Theory};
use crate::Result;
use crate::simd::{F64, Isa, Lanes, Real, simd};

pub fn entry() -> Entry {
    const PARAMETERS: &[Parameter] = &[Parameter::new(
        "epsilon",
        1.0,
        Included(-1.0),
        Included(100.0),
    )];
    Entry::new(
        "poly1",
        "-ln q_y + epsilon (1 - q_y)",
        PARAMETERS,
        |values| match values[0] {
            0.0 => Loss::from(CrossEntropy),
            epsilon => Loss::from(Poly1 { epsilon }),
        },
    )
    .citing("Leng et al. (2022)")
}

#[derive(Clone, Copy, PartialEq)]
struct Poly1 {
    epsilon: f64,
}

impl Definition for Poly1 {
    fn properties(&self) -> Properties {
        Properties {
            theory: Theory::ONLY_ACCURACY_HOLDS,
            label_cost: 6,
            revisions: [1, 1],
            bound_depends_on_labels: true,
            differentiable: true,
            ..Properties::default()
        }
    }

    fn evaluator<S: Isa>(&self) -> Box<dyn Evaluator<S>> {
        on_curve(*self)
    }
}

impl Poly1 {
    /// f, and −q f′ = 1 + ε q.
    #[inline(always)]
    fn value_and_pull<T: Real, S: Isa>(
        self,
        [q, complement, log]: [Lanes<T, S>; 3],
    ) -> [Lanes<T, S>; 2] {
        [
            complement.fma(self.epsilon, -log).max(0.0),
            q.fma(1.0 + self.epsilon, complement),
        ]
    }
}

impl NearlyLog for Poly1 {
    const READS_LOG: bool = false;

    fn order_at_one(self) -> f64 {
        if self.epsilon == -1.0 { 1.0 } else { 0.0 }
    }

    #[inline(always)]
    fn value<S: Isa>(self, point: Point<S>) -> F64<S> {
        self.value_and_pull(point)[0]
    }

    /// As q² f″ = 1, the two are equal.
    #[inline(always)]
    fn pull_and_stride<S: Isa>(self, point: Point<S>) -> [F64<S>; 2] {
        [self.value_and_pull(point)[1].max(1e-140); 2]
    }
}

impl<S: Isa> Curve<S> for Poly1 {
    fn shape(&self) -> Shape {
        Shape {
            worst_loss: f64::INFINITY,
            order_at_zero: 1.0,
            order_at_one: self.order_at_one(),
        }
    }

    #[simd]
    fn values(&self, _: S, points: &[Point<S>], out: &mut [F64<S>]) {
        for (&point, value) in points.iter().zip(out) {
            *value = self.value(point);
        }
    }

    #[simd]
    fn slopes(&self, _: S, points: &[Point<S>], out: &mut [Slope<S>]) {
        for (&point, slope) in points.iter().zip(out) {
            let [pull, stride] = self.pull_and_stride(point);
            *slope = [pull.ln_normal() - point[2], stride];
        }
    }

    #[simd]
    fn pulls(&self, _: S, points: &[Point<S>], out: &mut [F64<S>]) {
        for (&point, pull) in points.iter().zip(out) {
            *pull = self.value_and_pull(point)[1];
        }
    }

    fn quick_solver(&self) -> Option<&dyn QuickSolver<S>> {
        Some(self)
    }

    fn label_losses(&self) -> Option<LabelLosses<S>> {
        Some(LabelLosses::of(*self))
    }

    fn inverses(&self) -> Option<Inverses<S>> {
        Some(Inverses::of(*self))
    }
}

impl<T: Real, S: Isa> LabelLoss<T, S> for Poly1 {
    #[simd]
    fn terms(&self, row: &LabelledRow<T, S>) -> LabelTerms<T, S> {
        let [value, pull] = self.value_and_pull(row.point);
        row.on_curve(value, pull)
    }
}

impl<T: Real, S: Isa> Inverse<T, S> for Poly1 {
    #[simd]
    fn apply(&self, scores: &Scores<T, S>, out: &mut [Lanes<T, S>]) -> Result<()> {
        let factor = scores.tiling.splat(1.0 + self.epsilon);
        AllowedSoftmax::map(
            scores,
            out,
            #[inline(always)]
            |weight, [q, complement, _]| weight / q.fma(factor, complement).max(tiny::<T>()),
        );
        Ok(())
    }
}
