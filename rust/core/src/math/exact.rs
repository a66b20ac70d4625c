//! Sums of floats, and of their products, without rounding.

use std::fmt;
use std::ops::AddAssign;
use std::str::FromStr;

use num_bigint::{BigInt, Sign};
use num_rational::BigRational;
use num_traits::ToPrimitive;

use super::leb128;
use crate::Error;

/// No sum of floats, or of their products, has a bit this far from the point.
const MAX_BITS: u64 = 4096;

/// A sum that is never rounded, so the order of its terms doesn't matter.
///
/// Bin `i` counts in units of `2^(32 · (first_bin + i))`. Nothing carries between bins until the
/// sum is read, so a term costs one integer addition. A bin has room for 2⁴² floats, or for
/// products whose counts add up to 2⁶².
#[derive(Clone, Debug, Default)]
pub struct ExactSum {
    first_bin: i32,
    bins: Vec<i128>,
}

impl ExactSum {
    /// Adds a finite `value · 2^exponent`.
    #[inline(always)]
    pub fn add_scaled(&mut self, value: f64, exponent: i32) {
        let (mantissa, own_exponent) = integer_parts(value);
        self.add_integer(mantissa.into(), own_exponent + exponent);
    }

    /// Adds a finite value, but takes one below the normal range for 0, which is quicker.
    #[inline(always)]
    pub fn add_normal(&mut self, value: f64) {
        if value.to_bits() >> 52 & 0x7ff != 0 {
            self.add_scaled(value, 0);
        }
    }

    /// Adds `count · a · b · 2^exponent`, for finite `a` and `b`.
    pub fn add_product(&mut self, count: u32, a: f64, b: f64, exponent: i32) {
        let ((a, a_exponent), (b, b_exponent)) = (integer_parts(a), integer_parts(b));
        let product = i128::from(a) * i128::from(b);
        let factor = product.signum() * i128::from(count);
        for shift in [0, 32, 64, 96] {
            let digit = i128::from((product.unsigned_abs() >> shift) as u32);
            self.add_integer(factor * digit, a_exponent + b_exponent + exponent + shift);
        }
    }

    /// The sum as `mantissa · 2^exponent`.
    pub fn to_parts(&self) -> (BigInt, i32) {
        let mantissa = (self.bins.iter().rev()).fold(BigInt::ZERO, |high, &bin| (high << 32) + bin);
        (mantissa, 32 * self.first_bin)
    }

    /// The float nearest to the sum over `count`, or NaN if that is 0.
    pub fn divided_by(&self, count: u64) -> f64 {
        let (mantissa, exponent) = self.to_parts();
        match count {
            0 => f64::NAN,
            _ => rounded_ratio(mantissa, exponent, count.into()),
        }
    }

    /// Appends a length, an exponent of 256, and the shortest mantissa in two's complement. Equal
    /// sums give equal bytes, and 0 is its length alone.
    pub fn write(&self, bytes: &mut Vec<u8>) {
        if self.bins.is_empty() {
            return leb128::write(bytes, 0);
        }
        let (mut digits, mut carry) = (Vec::with_capacity(4 * self.bins.len() + 16), 0i128);
        for bin in &self.bins {
            let low = (carry & 0xffff_ffff) + (bin & 0xffff_ffff);
            digits.extend_from_slice(&(low as u32).to_le_bytes());
            carry = (carry >> 32) + (bin >> 32) + (low >> 32);
        }
        digits.extend_from_slice(&carry.to_le_bytes());
        let Some(lowest) = digits.iter().position(|&digit| digit != 0) else {
            return leb128::write(bytes, 0);
        };
        let mut mantissa = &digits[lowest..];
        while let [.., 0..=0x7f, 0] | [.., 0x80..=0xff, 0xff] = mantissa {
            mantissa = &mantissa[..mantissa.len() - 1];
        }
        let exponent = 4 * self.first_bin + lowest as i32;
        leb128::write(bytes, mantissa.len() as u64);
        leb128::write(bytes, (exponent << 1 ^ exponent >> 31) as u64);
        bytes.extend_from_slice(mantissa);
    }

    /// Takes what [`Self::write`] wrote off the front.
    pub fn read(bytes: &mut &[u8]) -> Option<Self> {
        let small = |bytes: &mut &[u8]| leb128::read(bytes).filter(|&n| n <= MAX_BITS / 4);
        let (mut sum, length) = (Self::default(), small(bytes)? as usize);
        if length > 0 {
            let zigzag = small(bytes)? as i32;
            let exponent = 8 * (zigzag >> 1 ^ -(zigzag & 1));
            let mantissa = bytes.split_off(..length)?;
            for (i, chunk) in mantissa.chunks(4).enumerate() {
                let is_negative = 4 * (i + 1) >= length && mantissa[length - 1] >= 0x80;
                let digits = chunk.iter().rev().map(|&byte| i128::from(byte));
                let value = digits.fold(-i128::from(is_negative), |high, byte| high << 8 | byte);
                sum.add_integer(value, exponent + 32 * i as i32);
            }
        }
        Some(sum)
    }

    #[inline(always)]
    fn add_integer(&mut self, mantissa: i128, exponent: i32) {
        // A widening multiplication is quicker than a 128-bit shift.
        self.add_to_bin(
            exponent >> 5,
            mantissa * i128::from(1u32 << (exponent & 31)),
        );
    }

    #[inline(always)]
    fn add_to_bin(&mut self, bin: i32, units: i128) {
        match self.bins.get_mut((bin - self.first_bin) as usize) {
            Some(own) => *own += units,
            None if units != 0 => self.add_bin(bin, units),
            None => {}
        }
    }

    /// Only the bins that are in use are kept, as a sweep holds thousands of sums.
    #[cold]
    fn add_bin(&mut self, bin: i32, units: i128) {
        if self.bins.is_empty() {
            self.first_bin = bin;
        }
        if bin < self.first_bin {
            let gap = (bin + 1..self.first_bin).map(|_| 0);
            self.bins.splice(..0, [units].into_iter().chain(gap));
            self.first_bin = bin;
        } else {
            self.bins.resize((bin - self.first_bin) as usize, 0);
            self.bins.push(units);
        }
    }
}

impl AddAssign for ExactSum {
    fn add_assign(&mut self, other: Self) {
        for (bin, units) in (other.first_bin..).zip(other.bins) {
            self.add_to_bin(bin, units);
        }
    }
}

/// An odd hexadecimal mantissa and a binary exponent: "-1fp-3" is −0x1f · 2⁻³.
impl fmt::Display for ExactSum {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (mantissa, exponent) = self.to_parts();
        let Some(zeros) = mantissa.trailing_zeros() else {
            return f.write_str("0p0");
        };
        // Word by word, as `BigInt`'s own text would link the platform's `log2`.
        let (sign, words) = (mantissa >> zeros).to_u64_digits();
        f.write_str(if sign == Sign::Minus { "-" } else { "" })?;
        for (i, word) in words.iter().rev().enumerate() {
            write!(f, "{word:0width$x}", width = if i == 0 { 0 } else { 16 })?;
        }
        write!(f, "p{}", exponent + zeros as i32)
    }
}

impl FromStr for ExactSum {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let (sign, magnitude) = text.strip_prefix('-').map_or((1, text), |rest| (-1, rest));
        let sum = magnitude.split_once('p').and_then(|(digits, exponent)| {
            let (exponent, mut sum) = (exponent.parse::<i32>().ok()?, Self::default());
            let size = (digits.len() as u64).max(exponent.unsigned_abs().into());
            (!digits.is_empty() && size <= MAX_BITS).then_some(())?;
            for (i, word) in (0..).zip(digits.as_bytes().rchunks(8)) {
                let word = (word.iter()).try_fold(0, |high, &digit| {
                    Some(high << 4 | char::from(digit).to_digit(16)?)
                })?;
                sum.add_integer(sign * i128::from(word), exponent + 32 * i);
            }
            Some(sum)
        });
        sum.ok_or_else(|| Error::Invalid(format!("{text:.40} is no exact sum")))
    }
}

/// The float nearest to `mantissa · 2^exponent / divisor`, for a positive divisor.
pub fn rounded_ratio(mantissa: BigInt, exponent: i32, divisor: BigInt) -> f64 {
    let ratio = BigRational::new_raw(mantissa << exponent.max(0), divisor << (-exponent).max(0));
    ratio.to_f64().unwrap_or(f64::NAN)
}

/// A finite float as `mantissa · 2^exponent`.
#[inline(always)]
fn integer_parts(value: f64) -> (i64, i32) {
    let biased = (value.to_bits() >> 52 & 0x7ff) as i32;
    let magnitude = (value.to_bits() & ((1 << 52) - 1)) as i64 | i64::from(biased > 0) << 52;
    let mantissa = if value < 0.0 { -magnitude } else { magnitude };
    (mantissa, biased.max(1) - 1075)
}

/// For an exponent in the normal range.
pub fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The sum in units of 2⁻²²⁰⁰, which is below any product of two floats.
    fn units(sum: &ExactSum) -> BigInt {
        let (mantissa, exponent) = sum.to_parts();
        mantissa << (exponent + 2200)
    }

    #[test]
    fn the_smallest_float_survives_beside_the_largest() {
        let terms = [1.0, f64::MAX, 5e-324, -f64::MAX, 0.0, -1.0];
        for split in 0..terms.len() {
            let [mut first, mut second] = [(); 2].map(|_| ExactSum::default());
            terms[..split].iter().for_each(|&x| first.add_scaled(x, 3));
            terms[split..].iter().for_each(|&x| second.add_scaled(x, 3));
            first += second;
            assert_eq!(units(&first), BigInt::from(1) << (2200 - 1074 + 3));
        }
    }

    #[test]
    fn a_product_keeps_every_bit() {
        let (a, b) = ((1i64 << 53) - 1, 12_345 - (1i64 << 53));
        let mut sum = ExactSum::default();
        sum.add_product(u32::MAX, a as f64, b as f64, -77);
        assert_eq!(units(&sum), (BigInt::from(a) * b * u32::MAX) << (2200 - 77));
    }

    #[test]
    fn bytes_read_back_and_depend_on_the_sum_alone() {
        let values = [
            0.0,
            1.0,
            -1.0,
            128.0,
            -128.0,
            -129.0,
            0.1,
            5e-324,
            f64::MAX,
            f64::MIN,
        ];
        for (a, b) in values.into_iter().flat_map(|a| values.map(|b| (a, b))) {
            let [mut sum, mut roundabout] = <[ExactSum; 2]>::default();
            [a, b].into_iter().for_each(|x| sum.add_scaled(x, 0));
            [1e-90, b, 1e90, a, -1e90, -1e-90]
                .into_iter()
                .for_each(|x| roundabout.add_scaled(x, 0));
            let [mut bytes, mut others] = <[Vec<u8>; 2]>::default();
            sum.write(&mut bytes);
            roundabout.write(&mut others);
            assert_eq!(bytes, others);
            let read = ExactSum::read(&mut &bytes[..]).unwrap();
            assert_eq!(read.to_string(), sum.to_string());
        }
    }
}
