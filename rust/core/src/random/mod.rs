//! Random numbers that depend on a seed and a position alone.

mod distributions;
mod gamma;
mod stream;

pub use gamma::Gamma;
pub use stream::Stream;

/// The SplitMix64 finaliser: a bijection that spreads every input bit over the output.
#[inline(always)]
fn mix(mut x: u64) -> u64 {
    x = (x ^ (x >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    x = (x ^ (x >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    x ^ (x >> 31)
}

/// A node in a tree of independent generators: `Key::new(seed).child(block).child(sampler)`.
#[derive(Clone, Copy, Debug)]
pub struct Key(u64);

impl Key {
    const GOLDEN_GAMMA: u64 = 0x9e37_79b9_7f4a_7c15;

    pub fn new(seed: u64) -> Self {
        Self(mix(seed.wrapping_add(Self::GOLDEN_GAMMA)))
    }

    /// Output `index` of SplitMix64 started at this key.
    #[inline(always)]
    pub fn child(self, index: u64) -> Self {
        let step = index.wrapping_add(1).wrapping_mul(Self::GOLDEN_GAMMA);
        Self(mix(self.0.wrapping_add(step)))
    }

    /// 64 random bits.
    #[inline(always)]
    pub fn bits(self) -> u64 {
        self.0
    }

    /// A uniform number in [0, 1), with 53 random bits.
    #[inline(always)]
    pub fn uniform(self) -> f64 {
        (self.0 >> 11) as f64 / (1u64 << 53) as f64
    }
}
