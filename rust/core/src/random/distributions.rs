//! Continuous distributions, a vector at a time.

use super::Stream;
use crate::simd::{ExtractToken, F64, Flags64, Isa, simd};

impl<S: Isa> Stream<S> {
    /// Fills `out` with uniform numbers in (0, 1).
    #[simd]
    pub fn fill_uniform(stream: &mut Self, out: &mut [F64<S>]) {
        // A local copy stays in registers.
        let mut local = *stream;
        for value in out {
            *value = local.uniform();
        }
        *stream = local;
    }

    /// Fills `out`, whose length is even, with standard normals by the Box–Muller transform.
    #[simd]
    pub fn fill_normal(stream: &mut Self, out: &mut [F64<S>]) {
        Self::fill_uniform(stream, out);
        // Two short loops overlap their iterations better than one long one.
        let (pairs, _) = out.as_chunks_mut::<2>();
        for [radius, _] in pairs.iter_mut() {
            *radius = (radius.ln_normal() * -2.0).sqrt();
        }
        for pair in pairs {
            let (sin, cos) = pair[1].sincos_turns();
            *pair = [pair[0] * cos, pair[0] * sin];
        }
    }
}

/// The Gamma distribution, by the method of Marsaglia and Tsang (2000).
#[derive(Clone, Copy, Debug)]
pub struct Gamma {
    /// The shape less ⅓, after a shape below 1 is raised by 1.
    d: f64,
    /// 1 / √(9d).
    c: f64,
    /// For a shape below 1, its inverse: G(a) = G(a + 1) · U^(1/a). Otherwise 0.
    boost: f64,
}

impl Gamma {
    pub fn new(shape: f64) -> Self {
        let boosted = shape < 1.0;
        let d = shape + f64::from(u8::from(boosted)) - 1.0 / 3.0;
        Self {
            d,
            c: 1.0 / (9.0 * d).sqrt(),
            boost: if boosted { 1.0 / shape } else { 0.0 },
        }
    }

    /// A proposal from one normal and one uniform, and where it is accepted.
    #[inline(always)]
    fn propose<S: Isa>(self, normal: F64<S>, uniform: F64<S>) -> (F64<S>, Flags64<S>) {
        let root = normal.fma(self.c, 1.0);
        let cube = (root * root * root).max(f64::MIN_POSITIVE);
        let bound = (1.0 - cube + cube.ln_normal()).fma(self.d, normal * normal * 0.5);
        (cube * self.d, root.gt(0.0) & uniform.ln_normal().lt(bound))
    }

    /// Draws `factor[j] · exp(exponent[j])` from `shapes[j]`: at small shapes the product itself
    /// would underflow. Both slices have `shapes.len()` rounded up to an even length.
    #[simd]
    pub fn fill<S: Isa>(
        stream: &mut Stream<S>,
        shapes: &[Self],
        factor: &mut [F64<S>],
        exponent: &mut [F64<S>],
    ) {
        Stream::fill_normal(stream, factor);
        Stream::fill_uniform(stream, exponent);
        for ((shape, value), uniform) in shapes.iter().zip(&mut *factor).zip(&*exponent) {
            let (proposal, accepted) = shape.propose(*value, *uniform);
            *value = accepted.keep(proposal);
        }
        for (shape, value) in shapes.iter().zip(factor) {
            while value.eq(0.0).any() {
                *value = Self::retry(stream, *shape, *value);
            }
        }
        for (shape, exponent) in shapes.iter().zip(exponent) {
            *exponent = if shape.boost > 0.0 {
                stream.uniform().ln_normal() * shape.boost
            } else {
                F64::splat(stream.token(), 0.0)
            };
        }
    }

    /// Another proposal for the lanes that are still 0.
    #[inline(always)]
    fn retry<S: Isa>(stream: &mut Stream<S>, shape: Self, value: F64<S>) -> F64<S> {
        let radius = (stream.uniform().ln_normal() * -2.0).sqrt();
        let normal = radius * stream.uniform().sincos_turns().1;
        let (proposal, accepted) = shape.propose(normal, stream.uniform());
        (value.eq(0.0) & accepted).select(proposal, value)
    }
}
