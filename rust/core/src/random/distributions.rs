//! Continuous distributions, a vector at a time.

use super::Stream;
use crate::simd::{ExtractToken, F64, Isa, simd};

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

    #[inline(always)]
    fn normal(&mut self) -> F64<S> {
        let radius = (self.uniform().ln_normal() * -2.0).sqrt();
        radius * self.uniform().sincos_turns().1
    }

    /// Fills `out`, whose length is even, with standard normals by the Box–Muller transform.
    #[simd]
    pub fn fill_normal(stream: &mut Self, out: &mut [F64<S>]) {
        Self::fill_uniform(stream, out);
        // Short loops overlap their iterations better than one long one. The logarithm divides,
        // so the root, which takes the same unit, goes with the sine.
        let (pairs, _) = out.as_chunks_mut::<2>();
        for [square, _] in pairs.iter_mut() {
            *square = square.ln_normal() * -2.0;
        }
        for pair in pairs {
            let radius = pair[0].sqrt();
            let (sin, cos) = pair[1].sincos_turns();
            *pair = [radius * cos, radius * sin];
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

    #[inline(always)]
    fn propose<S: Isa>(self, normal: F64<S>, uniform: F64<S>) -> Proposal<S> {
        let simd = normal.token();
        Proposal::new(
            F64::splat(simd, self.d),
            F64::splat(simd, self.c),
            normal,
            uniform,
        )
    }

    /// Draws `factor[j] · exp(exponent[j])` from `shapes[j]`: at small shapes the product itself
    /// would underflow. Both slices have `shapes.len()` rounded up to an even length.
    ///
    /// The margin of an accepted proposal is exponential and independent of its value, so it serves
    /// as −ln U. Rejected lanes of all the shapes are gathered, and retried eight at a time.
    #[simd]
    pub fn fill<S: Isa>(
        stream: &mut Stream<S>,
        shapes: &[Self],
        factor: &mut [F64<S>],
        exponent: &mut [F64<S>],
        rejected: &mut Vec<usize>,
    ) {
        let simd = stream.token();
        Stream::fill_normal(stream, factor);
        Stream::fill_uniform(stream, exponent);
        for (j, shape) in shapes.iter().enumerate() {
            let proposal = shape.propose(factor[j], exponent[j]);
            (factor[j], exponent[j]) = (proposal.value, proposal.margin * -shape.boost);
        }
        for (i, values) in factor[..shapes.len()].chunks(8).enumerate() {
            let mut lanes = 0;
            for (j, value) in values.iter().enumerate() {
                lanes |= value.eq(0.0).to_bits() << (8 * j);
            }
            while lanes != 0 {
                rejected.push(64 * i + lanes.trailing_zeros() as usize);
                lanes &= lanes - 1;
            }
        }
        let (factor, exponent) = (F64::flatten_mut(factor), F64::flatten_mut(exponent));
        while let Some(last) = rejected.len().checked_sub(1) {
            let first = last.saturating_sub(7);
            let (mut places, [mut d, mut c]) = ([0; 8], [F64::splat(simd, 1.0); 2]);
            for (lane, &place) in rejected[first..].iter().enumerate() {
                places[lane] = place;
                d.as_mut_slice()[lane] = shapes[place / 8].d;
                c.as_mut_slice()[lane] = shapes[place / 8].c;
            }
            let proposal = Proposal::new(d, c, stream.normal(), stream.uniform());
            rejected.truncate(first);
            for (lane, &place) in places[..=last - first].iter().enumerate() {
                factor[place] = proposal.value.as_slice()[lane];
                exponent[place] = proposal.margin.as_slice()[lane] * -shapes[place / 8].boost;
                if factor[place] == 0.0 {
                    rejected.push(place);
                }
            }
        }
    }
}

struct Proposal<S: Isa> {
    /// 0 where it is rejected.
    value: F64<S>,
    /// How far the logarithm of the uniform number lies below the bound for acceptance.
    margin: F64<S>,
}

impl<S: Isa> Proposal<S> {
    #[inline(always)]
    fn new(d: F64<S>, c: F64<S>, normal: F64<S>, uniform: F64<S>) -> Self {
        let root = normal.fma(c, 1.0);
        let cube = (root * root * root).max(f64::MIN_POSITIVE);
        let bound = (1.0 - cube + cube.ln_normal()).fma(d, normal * normal * 0.5);
        let margin = bound - uniform.ln_normal();
        let value = (root.gt(0.0) & margin.gt(0.0)).keep(cube * d);
        Self { value, margin }
    }
}
