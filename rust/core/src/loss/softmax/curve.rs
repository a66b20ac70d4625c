//! L(h, y) = f(q_y), for a convex, falling f.
//!
//! At the optimum, p_y · (−f′(q_y)) is one number λ for every label with q_y > 0.

use super::Restriction;
use crate::Result;
use crate::loss::inverse::Inverses;
use crate::loss::label_loss::LabelLosses;
use crate::simd::{F64, Flags64, Isa};

/// A lower logit changes no risk by more than λ · e⁻³⁰⁰.
pub const LOWEST_LOGIT: f64 = -300.0;

/// q, 1 − q and ln q, each accurate on its own.
pub type Point<S> = [F64<S>; 3];

/// ln(−f′), and the stride −f′ / (q f″): how far ln q moves as ln(−f′) falls by 1. The stride may be
/// +∞. Neither is NaN.
pub type Slope<S> = [F64<S>; 2];

/// How f behaves at the ends of (0, 1].
#[derive(Clone, Copy, Debug)]
pub struct Shape {
    /// f(0).
    pub worst_loss: f64,
    /// Near 0, −f′ goes as q to minus this power. At 0, the optimum may give a label q = 0.
    pub order_at_zero: f64,
    /// Near 1, −f′ goes as 1 − q to this power.
    pub order_at_one: f64,
}

/// f over many points at once.
pub trait Curve<S: Isa> {
    fn shape(&self) -> Shape;

    fn values(&self, simd: S, points: &[Point<S>], out: &mut [F64<S>]);

    /// For q of at least e⁻³²⁰.
    fn slopes(&self, simd: S, points: &[Point<S>], out: &mut [Slope<S>]);

    /// The pull −q f′, for the gradient. It is finite, even at q = 0. At a kink, it is that from
    /// above.
    fn pulls(&self, simd: S, points: &[Point<S>], out: &mut [F64<S>]);

    /// See [`Family::label_losses`](crate::loss::Family::label_losses).
    fn label_losses(&self) -> Option<LabelLosses<S>> {
        None
    }

    /// A [`super::NearlyLog`] curve can serve as one.
    fn quick_solver(&self) -> Option<&dyn QuickSolver<S>> {
        None
    }

    /// Whether f′ jumps somewhere, so that Newton's method is not worth trying.
    fn has_kink(&self) -> bool {
        false
    }

    /// They give 1 / (−f′), up to a factor. `None` unless f is strictly convex.
    fn inverses(&self) -> Option<Inverses<S>>;
}

/// Is tried before the general solver, which takes the rows that it leaves.
pub trait QuickSolver<S: Isa> {
    /// Finds the best risk. With `scores` to write the best ones to, the set has all labels.
    fn solve(
        &self,
        rows: &mut Restriction<S>,
        scores: Option<&mut [F64<S>]>,
    ) -> Result<Solution<S>>;
}

pub struct Solution<S: Isa> {
    pub risk: F64<S>,
    pub is_solved: Flags64<S>,
}
