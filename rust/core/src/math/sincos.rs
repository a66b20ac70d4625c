//! Sine and cosine of an angle in turns, whose reduction to an eighth of a turn is exact.

use super::coefficients::{COS_F64, SIN_F64};
use super::{polynomial, rounder};
use crate::simd::{F64, Isa};

impl<S: Isa> F64<S> {
    /// sin 2πx and cos 2πx for |x| < 2⁴⁸, each within 2 ulp.
    #[inline(always)]
    pub fn sincos_turns(self) -> (Self, Self) {
        let quadrant = self.fma(4.0, rounder::<f64>());
        let t = (quadrant - rounder::<f64>()).fma(-0.25, self);
        let z = t * t;
        let sin = t * polynomial(z, SIN_F64);
        let cos = polynomial(z, COS_F64).fma(z, 1.0);

        let odd = quadrant.has_bit(0);
        let (sin, cos) = (odd.select(cos, sin), odd.select(-sin, cos));
        let sign = (quadrant.to_bits() >> 1) << 63;
        (
            Self::from_bits(sin.to_bits() ^ sign),
            Self::from_bits(cos.to_bits() ^ sign),
        )
    }
}
