//! Sums and products of floats without rounding.

use std::ops::{AddAssign, Mul};

use num_bigint::BigInt;

/// `mantissa · 2^exponent`. Addition is exact, so its order doesn't matter.
#[derive(Clone, Debug, Default)]
pub struct Exact {
    pub mantissa: BigInt,
    pub exponent: i32,
}

impl Exact {
    /// A finite `value · 2^exponent`.
    pub fn new(value: f64, exponent: i32) -> Self {
        if value == 0.0 {
            return Self::default();
        }
        let biased = (value.to_bits() >> 52 & 0x7ff) as i32;
        let fraction = (value.to_bits() & ((1 << 52) - 1)) as i64;
        let magnitude = if biased == 0 {
            fraction
        } else {
            fraction | 1 << 52
        };
        Self {
            mantissa: BigInt::from(if value < 0.0 { -magnitude } else { magnitude }),
            exponent: exponent + biased.max(1) - 1075,
        }
    }
}

impl AddAssign for Exact {
    fn add_assign(&mut self, mut other: Self) {
        if other.exponent < self.exponent {
            std::mem::swap(self, &mut other);
        }
        self.mantissa += other.mantissa << (other.exponent - self.exponent);
    }
}

impl Mul for &Exact {
    type Output = Exact;

    fn mul(self, other: Self) -> Exact {
        Exact {
            mantissa: &self.mantissa * &other.mantissa,
            exponent: self.exponent + other.exponent,
        }
    }
}

/// For an exponent in the normal range.
pub(super) fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}
