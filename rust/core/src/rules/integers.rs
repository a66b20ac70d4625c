//! Floats as whole multiples of the smallest one, in which any sum is exact.

use num_bigint::BigInt;

const SMALLEST_EXPONENT: i32 = -1074;
const MANTISSA_BITS: i32 = f64::MANTISSA_DIGITS as i32;

/// A finite `value` times `factor`.
pub fn times(value: f64, factor: &BigInt) -> BigInt {
    let exponent = (libm::frexp(value).1 - MANTISSA_BITS).max(SMALLEST_EXPONENT);
    let mantissa = libm::scalbn(value, -exponent) as i64;
    (factor * mantissa) << (exponent - SMALLEST_EXPONENT)
}

pub fn from_float(value: f64) -> BigInt {
    times(value, &BigInt::from(1))
}

/// To within one unit in the last place.
pub fn to_float(value: &BigInt) -> f64 {
    let n_dropped = value.bits().saturating_sub(62);
    let leading = i64::try_from(&(value >> n_dropped)).expect("62 bits fit");
    libm::scalbn(leading as f64, n_dropped as i32 + SMALLEST_EXPONENT)
}
