//! L(h, y) = −(1 − q_y)^γ ln q_y.

use std::ops::Bound::Included;

use super::cross_entropy::CrossEntropy;
use super::inverse::{AllowedSoftmax, Inverse, Inverses, Scores, tiny};
use super::label_loss::{LabelLoss, LabelLosses, LabelTerms, LabelledRow};
use super::softmax::{Curve, NearlyLog, Point, QuickSolver, Shape, Slope, on_curve};
use super::{Definition, Entry, Evaluator, Loss, Parameter, Properties, Theory};
use crate::Result;
use crate::simd::{F64, Isa, Lanes, Real, simd};

/// Above this the curve is so far from a logarithm that the general solver is quicker.
const MAX_QUICK_GAMMA: f64 = 5.0;

pub fn entry() -> Entry {
    const PARAMETERS: &[Parameter] = &[Parameter::new("gamma", 2.0, Included(0.0), Included(20.0))];
    Entry::new(
        "focal",
        "-(1 - q_y)^gamma ln q_y",
        PARAMETERS,
        |values| match values[0] {
            0.0 => Loss::from(CrossEntropy),
            gamma => Loss::from(Focal { gamma }),
        },
    )
    .citing("Lin et al. (2017)")
}

#[derive(Clone, Copy, PartialEq)]
struct Focal {
    gamma: f64,
}

impl Definition for Focal {
    fn properties(&self) -> Properties {
        Properties {
            theory: Theory::ONLY_ACCURACY_HOLDS,
            label_cost: 6,
            revisions: [u32::from(self.gamma <= MAX_QUICK_GAMMA); 2],
            bound_depends_on_labels: true,
            differentiable: true,
            ..Properties::default()
        }
    }

    fn evaluator<S: Isa>(&self) -> Box<dyn Evaluator<S>> {
        on_curve(*self)
    }
}

impl Focal {
    /// With c = 1 − q and v = −ln q, f = c^γ v and −q f′ = c^γ (1 + γ q v / c).
    #[inline(always)]
    fn value_and_pull<T: Real, S: Isa>(
        self,
        [q, complement, log]: [Lanes<T, S>; 3],
    ) -> [Lanes<T, S>; 2] {
        let c = complement.max(tiny::<T>());
        let weight = match self.gamma {
            0.5 => complement.sqrt(),
            1.0 => complement,
            2.0 => complement * complement,
            gamma => (c.ln_normal() * gamma).exp_nonpositive(),
        };
        let ratio = q.weigh((-log).max(c)) / c;
        [weight * (0.0 - log), weight * ratio.fma(self.gamma, 1.0)]
    }

    /// c, the bracket of −q f′ = c^(γ − 1) (c + γ q v), and the stride, for which
    /// q² f″ = c^(γ − 2) (c² + 2γ q c + γ (γ − 1) q² v).
    #[inline(always)]
    fn derivatives<S: Isa>(self, [q, complement, log]: Point<S>) -> [F64<S>; 3] {
        let (gamma, c) = (self.gamma, complement.max(1e-140));
        let lead = q * (-log).max(c) * gamma;
        let first = c + lead;
        let second = c.fma(q.fma(2.0 * gamma, c), lead * q * (gamma - 1.0));
        [c, first, c * first / second]
    }
}

impl NearlyLog for Focal {
    const READS_LOG: bool = true;

    fn order_at_one(self) -> f64 {
        self.gamma
    }

    fn power(self) -> f64 {
        self.gamma - 1.0
    }

    #[inline(always)]
    fn value<S: Isa>(self, point: Point<S>) -> F64<S> {
        self.value_and_pull(point)[0]
    }

    #[inline(always)]
    fn pull_and_stride<S: Isa>(self, point: Point<S>) -> [F64<S>; 2] {
        let [_, first, stride] = self.derivatives(point);
        [first, stride]
    }
}

/// The usual γ = 2 as a constant, which leaves the solver no power to take.
#[derive(Clone, Copy, PartialEq)]
struct Squared;

impl NearlyLog for Squared {
    const READS_LOG: bool = true;

    fn order_at_one(self) -> f64 {
        2.0
    }

    #[inline(always)]
    fn value<S: Isa>(self, point: Point<S>) -> F64<S> {
        Focal { gamma: 2.0 }.value(point)
    }

    #[inline(always)]
    fn pull_and_stride<S: Isa>(self, point: Point<S>) -> [F64<S>; 2] {
        let [c, first, stride] = Focal { gamma: 2.0 }.derivatives(point);
        [c * first, stride]
    }
}

impl<S: Isa> Curve<S> for Focal {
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
        let gamma = self.gamma;
        for (&point, slope) in points.iter().zip(out) {
            let [c, first, stride] = self.derivatives(point);
            let log_first = match gamma {
                1.0 => first.ln_normal(),
                2.0 => (c * first).ln_normal(),
                _ => c.ln_normal().fma(gamma - 1.0, first.ln_normal()),
            };
            *slope = [log_first - point[2], stride];
        }
    }

    #[simd]
    fn pulls(&self, _: S, points: &[Point<S>], out: &mut [F64<S>]) {
        for (&point, pull) in points.iter().zip(out) {
            *pull = self.value_and_pull(point)[1];
        }
    }

    fn quick_solver(&self) -> Option<&dyn QuickSolver<S>> {
        match self.gamma {
            2.0 => Some(&Squared),
            ..=MAX_QUICK_GAMMA => Some(self),
            _ => None,
        }
    }

    fn label_losses(&self) -> Option<LabelLosses<S>> {
        Some(LabelLosses::of(*self))
    }

    fn inverses(&self) -> Option<Inverses<S>> {
        Some(Inverses::of(*self))
    }
}

impl<T: Real, S: Isa> LabelLoss<T, S> for Focal {
    #[simd]
    fn terms(&self, row: &LabelledRow<T, S>) -> LabelTerms<T, S> {
        let [value, pull] = self.value_and_pull(row.point);
        row.on_curve(value, pull)
    }
}

impl<T: Real, S: Isa> Inverse<T, S> for Focal {
    #[simd]
    fn apply(&self, scores: &Scores<T, S>, out: &mut [Lanes<T, S>]) -> Result<()> {
        let gamma = self.gamma;
        AllowedSoftmax::map(
            scores,
            out,
            #[inline(always)]
            |weight, [q, complement, log]| {
                let c = complement.max(tiny::<T>());
                let first = q.weigh((-log).max(c)).fma(gamma, c);
                let fall = match gamma {
                    0.5 => return weight * c.sqrt() / first,
                    1.0 => first,
                    2.0 => first * c,
                    _ => first * (c.ln_normal() * (gamma - 1.0)).exp_nonpositive(),
                };
                weight / fall.max(tiny::<T>())
            },
        );
        Ok(())
    }
}
