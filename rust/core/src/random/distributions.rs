//! Uniform and normal numbers, a vector at a time.

use super::Stream;
use crate::simd::{F64, Isa, simd};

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
    pub fn normal(&mut self) -> F64<S> {
        let radius = (self.uniform().ln_normal() * -2.0).sqrt();
        radius * self.uniform().sincos_turns().1
    }

    /// Fills `out`, whose length is even, with standard normals by the Box–Muller transform.
    #[simd]
    pub fn fill_normal(stream: &mut Self, out: &mut [F64<S>]) {
        Self::fill_uniform(stream, out);
        // Short loops overlap their iterations better than one long one. The logarithm divides,
        // so the root, which takes the same unit, goes with the sine.
        F64::ln_in_place(
            out,
            2,
            #[inline(always)]
            |_, log| log * -2.0,
        );
        for pair in out.as_chunks_mut::<2>().0 {
            let radius = pair[0].sqrt();
            let (sin, cos) = pair[1].sincos_turns();
            *pair = [radius * cos, radius * sin];
        }
    }
}
