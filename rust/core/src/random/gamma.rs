//! The Gamma distribution, by the method of Marsaglia and Tsang (2000).
//!
//! A normal x proposes d r³, where r = 1 + x / √(9d). That is accepted with the chance e^−y, where
//! y = 3d ∫ (s − 1)³ / s ds from 1 to r. As 1 / s lies below its chord, y is at most
//! x⁴ (4 + r) / (540 d r). One less that bound is a *squeeze*, which accepts nearly all that
//! e^−y does, with no logarithm.

use super::Stream;
use crate::simd::{ExtractToken, F64, Flags64, Isa, simd};

#[derive(Clone, Copy, Debug)]
pub struct Gamma {
    /// The shape less ⅓, after a shape below 1 is raised by 1.
    d: f64,
    /// 1 / √(9d).
    c: f64,
    /// For a shape below 1, its inverse: G(a) = G(a + 1) · U^(1/a). Otherwise 0.
    pub boost: f64,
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

    /// The variate that a normal proposes, before any boost, and the logarithm of its chance to be
    /// accepted. That is below −400 where it proposes none.
    #[inline(always)]
    pub fn at<S: Isa>(self, normal: F64<S>) -> [F64<S>; 2] {
        let proposal = self.propose(normal);
        [
            proposal.value().max(f64::MIN_POSITIVE),
            proposal.log_acceptance(),
        ]
    }

    #[inline(always)]
    fn propose<S: Isa>(self, normal: F64<S>) -> Proposal<S> {
        let simd = normal.token();
        Proposal::new(F64::splat(simd, self.d), F64::splat(simd, self.c), normal)
    }

    /// Draws `factors[j] · uniforms[j]^boost` from `shapes[j]`: at small shapes the product itself
    /// would underflow. `factors` has `shapes.len()` rounded up to an even length.
    #[simd]
    pub fn fill<S: Isa>(
        stream: &mut Stream<S>,
        shapes: &[Self],
        factors: &mut [F64<S>],
        uniforms: &mut [F64<S>],
        undecided: &mut Vec<usize>,
    ) {
        Stream::fill_normal(stream, factors);
        let (factors, uniforms) = (&mut factors[..shapes.len()], &mut uniforms[..shapes.len()]);
        Stream::fill_uniform(stream, uniforms);
        for (i, shapes) in shapes.chunks(64).enumerate() {
            // A bit for each lane. They are read in a loop apart, as its branches are hard to predict.
            let mut sure = [u8::MAX; 64];
            let vectors = factors[64 * i..].iter_mut().zip(&mut uniforms[64 * i..]);
            for ((shape, (factor, uniform)), lanes) in shapes.iter().zip(vectors).zip(&mut sure) {
                let is_sure;
                (is_sure, *factor, *uniform) = shape.propose(*factor).squeeze(*uniform);
                *lanes = is_sure.to_bits() as u8;
            }
            for (first, &bytes) in (512 * i..).step_by(64).zip(sure.as_chunks().0) {
                let mut lanes = !u64::from_le_bytes(bytes);
                while lanes != 0 {
                    undecided.push(first + lanes.trailing_zeros() as usize);
                    lanes &= lanes - 1;
                }
            }
        }
        let (factors, uniforms) = (F64::flatten_mut(factors), F64::flatten_mut(uniforms));
        Self::decide(stream, shapes, factors, uniforms, undecided);
    }

    /// Gives the places that the squeeze left `undecided` the exact test, eight at a time, and a
    /// new proposal where that fails.
    #[simd]
    fn decide<S: Isa>(
        stream: &mut Stream<S>,
        shapes: &[Self],
        factors: &mut [f64],
        uniforms: &mut [f64],
        undecided: &mut Vec<usize>,
    ) {
        let simd = stream.token();
        while let Some(last) = undecided.len().checked_sub(1) {
            let first = last.saturating_sub(7);
            let places: [_; 8] = std::array::from_fn(|lane| undecided[last.min(first + lane)]);
            undecided.truncate(first);
            let d = F64::from_fn(simd, |lane| shapes[places[lane] / 8].d);
            let c = F64::from_fn(simd, |lane| shapes[places[lane] / 8].c);
            let old = Proposal::new(d, c, F64::from_fn(simd, |lane| factors[places[lane]]));
            let old_uniform = F64::from_fn(simd, |lane| uniforms[places[lane]]);
            let is_accepted = old_uniform.ln_normal().lt(old.log_acceptance());

            let (normal, fresh) = (stream.normal(), stream.uniform());
            let (is_sure, factor, uniform) = Proposal::new(d, c, normal).squeeze(fresh);
            let factor = is_accepted.select(old.value(), factor);
            let uniform = is_accepted.select(fresh, uniform);
            let decided = (is_accepted | is_sure).to_bits();
            for (lane, &place) in places[..=last - first].iter().enumerate() {
                factors[place] = factor.as_slice()[lane];
                uniforms[place] = uniform.as_slice()[lane];
                if decided >> lane & 1 == 0 {
                    undecided.push(place);
                }
            }
        }
    }
}

#[derive(Clone, Copy)]
struct Proposal<S: Isa> {
    d: F64<S>,
    normal: F64<S>,
    /// r − 1.
    step: F64<S>,
    /// r. It is above −4, as no normal is below −9, and both tests reject one that isn't positive.
    root: F64<S>,
}

impl<S: Isa> Proposal<S> {
    #[inline(always)]
    fn new(d: F64<S>, c: F64<S>, normal: F64<S>) -> Self {
        let step = normal * c;
        Self {
            d,
            normal,
            step,
            root: step + 1.0,
        }
    }

    #[inline(always)]
    fn value(self) -> F64<S> {
        self.root * self.root * (self.root * self.d)
    }

    /// −y.
    #[inline(always)]
    fn log_acceptance(self) -> F64<S> {
        let cube = (self.root * self.root * self.root).max(f64::MIN_POSITIVE);
        (1.0 - cube + cube.ln_normal()).fma(self.d, self.normal * self.normal * 0.5)
    }

    /// Where `uniform` lies below the squeeze, and there the value and their quotient, which is
    /// uniform again and independent of the value. Other lanes keep the normal and `uniform`.
    #[inline(always)]
    fn squeeze(self, uniform: F64<S>) -> (Flags64<S>, F64<S>, F64<S>) {
        // Both sides are times r, and c² / 60 is 1 / (540 d).
        let scaled = self.normal * self.step;
        let bound = (scaled * scaled).fma(self.root.fma(-1.0 / 60.0, -4.0 / 60.0), self.root);
        let below = uniform * self.root;
        let is_sure = below.lt(bound);
        (
            is_sure,
            is_sure.select(self.value(), self.normal),
            is_sure.select(below / bound, uniform),
        )
    }
}
