//! Relative errors, and what counts as a violation.

use super::tile::difference;
use crate::simd::{F64, Flags64, Isa};

/// A gap is a violation if it is above both `absolute` and `relative` · u.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Threshold {
    pub absolute: f64,
    pub relative: f64,
}

impl Threshold {
    /// What rounding could explain, for a loss whose scale is 1.
    pub const ROUNDING: Self = Self::new(1e-9, 1.0);

    pub const fn new(tolerance: f64, scale: f64) -> Self {
        Self {
            absolute: tolerance * scale,
            relative: tolerance,
        }
    }

    /// The largest gap that is no violation.
    #[inline(always)]
    pub fn at<S: Isa>(self, unconstrained: F64<S>) -> F64<S> {
        (unconstrained * self.relative).max(self.absolute)
    }
}

/// The relative errors without and with the mask: u and c.
#[derive(Clone, Copy)]
pub struct Errors<S: Isa> {
    pub unconstrained: F64<S>,
    pub constrained: F64<S>,
}

impl<S: Isa> Errors<S> {
    /// c − u, or 0 for two infinities.
    #[inline(always)]
    pub fn gap(self) -> F64<S> {
        difference(self.constrained, self.unconstrained)
    }

    #[inline(always)]
    pub fn violated(self, threshold: Threshold) -> Flags64<S> {
        self.gap().gt(threshold.at(self.unconstrained))
    }
}
