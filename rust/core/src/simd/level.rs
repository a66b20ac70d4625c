//! The instruction sets that we compile for, and the choice among them at run time.

use std::sync::OnceLock;

use fearless_simd::{Simd, f32x16};

use super::transpose::zip_each_block;
use crate::{Error, Result};

/// Proof that the CPU has an instruction set. Kernels are generic over it.
pub trait Isa: Simd {
    /// Whether the fused multiply-add is one instruction, or emulated.
    const NATIVE_FMA: bool;
    /// Likewise for a shuffle of bytes.
    const NATIVE_BYTE_SHUFFLE: bool = true;
    /// Whether flags have registers of their own, or are vectors of all ones and all zeros.
    const NATIVE_MASKS: bool = false;

    /// Interleaves the low halves of each block of 16 bytes, and then the high halves.
    #[inline(always)]
    fn zip_blocks(a: f32x16<Self>, b: f32x16<Self>) -> [f32x16<Self>; 2] {
        zip_each_block(a, b)
    }
}

#[cfg(target_arch = "x86_64")]
mod platform {
    use std::arch::x86_64::*;

    pub use fearless_simd::Sse2 as Baseline;
    use fearless_simd::{Avx2, Avx512, f32x8, f32x16, kernel, prelude::*};

    pub const BASELINE_NAME: &str = "baseline";

    pub fn baseline() -> Baseline {
        let level = fearless_simd::Level::baseline();
        level.as_sse2().expect("x86-64 includes SSE2")
    }

    impl super::Isa for Avx2 {
        const NATIVE_FMA: bool = true;

        #[inline(always)]
        fn zip_blocks(a: f32x16<Self>, b: f32x16<Self>) -> [f32x16<Self>; 2] {
            kernel!(
                #[inline(always)]
                fn zip(simd: Avx2, a: f32x8<Avx2>, b: f32x8<Avx2>) -> [f32x8<Avx2>; 2] {
                    let low = _mm256_unpacklo_ps(a.into(), b.into());
                    let high = _mm256_unpackhi_ps(a.into(), b.into());
                    [low.simd_into(simd), high.simd_into(simd)]
                }
            );
            let (simd, a, b) = (a.token(), a.split(), b.split());
            let (first, second) = (zip(simd, a.0, b.0), zip(simd, a.1, b.1));
            [first[0].combine(second[0]), first[1].combine(second[1])]
        }
    }

    impl super::Isa for Avx512 {
        const NATIVE_FMA: bool = true;
        const NATIVE_MASKS: bool = true;

        #[inline(always)]
        fn zip_blocks(a: f32x16<Self>, b: f32x16<Self>) -> [f32x16<Self>; 2] {
            kernel!(
                #[inline(always)]
                fn zip(simd: Avx512, a: f32x16<Avx512>, b: f32x16<Avx512>) -> [f32x16<Avx512>; 2] {
                    let low = _mm512_unpacklo_ps(a.into(), b.into());
                    let high = _mm512_unpackhi_ps(a.into(), b.into());
                    [low.simd_into(simd), high.simd_into(simd)]
                }
            );
            zip(a.token(), a, b)
        }
    }
}

#[cfg(target_arch = "aarch64")]
mod platform {
    pub use fearless_simd::Neon as Baseline;

    pub const BASELINE_NAME: &str = "neon";

    pub fn baseline() -> Baseline {
        let level = fearless_simd::Level::baseline();
        level.as_neon().expect("AArch64 includes NEON")
    }
}

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
mod platform {
    pub use fearless_simd::Fallback as Baseline;

    pub const BASELINE_NAME: &str = "baseline";

    pub fn baseline() -> Baseline {
        Baseline::new()
    }
}

impl Isa for platform::Baseline {
    const NATIVE_FMA: bool = cfg!(target_arch = "aarch64");
    const NATIVE_BYTE_SHUFFLE: bool = cfg!(target_arch = "aarch64");
}

#[derive(Clone, Copy, Debug)]
pub enum Level {
    Baseline(platform::Baseline),
    #[cfg(target_arch = "x86_64")]
    Avx2(fearless_simd::Avx2),
    #[cfg(target_arch = "x86_64")]
    Avx512(fearless_simd::Avx512),
}

/// Evaluates an expression with `$simd` bound to the [`Isa`] of a [`Level`].
#[macro_export]
macro_rules! dispatch {
    ($level:expr, $simd:ident => $body:expr) => {
        match $level {
            #[cfg(not(feature = "avx2-only"))]
            $crate::simd::Level::Baseline($simd) => $body,
            #[cfg(target_arch = "x86_64")]
            $crate::simd::Level::Avx2($simd) => $body,
            #[cfg(all(target_arch = "x86_64", not(feature = "avx2-only")))]
            $crate::simd::Level::Avx512($simd) => $body,
            #[cfg(feature = "avx2-only")]
            _ => unreachable!("this build supports AVX2 alone"),
        }
    };
}

impl Level {
    /// The levels of this CPU, lowest first.
    pub fn supported() -> Vec<Self> {
        let levels = [
            Some(Self::Baseline(platform::baseline())),
            #[cfg(target_arch = "x86_64")]
            fearless_simd::Level::new().as_avx2().map(Self::Avx2),
            #[cfg(target_arch = "x86_64")]
            fearless_simd::Level::new().as_avx512().map(Self::Avx512),
        ];
        let is_compiled = |level: &Self| !cfg!(feature = "avx2-only") || level.name() == "avx2";
        levels.into_iter().flatten().filter(is_compiled).collect()
    }

    /// The highest level of this CPU that `ITVCORE_SIMD` permits.
    pub fn selected() -> Result<Self> {
        static SELECTED: OnceLock<Result<Level>> = OnceLock::new();
        let select = || Self::at_most(&std::env::var("ITVCORE_SIMD").unwrap_or_default());
        SELECTED.get_or_init(select).clone()
    }

    fn at_most(name: &str) -> Result<Self> {
        let rank = match name.trim().to_ascii_lowercase().as_str() {
            "baseline" | "neon" => 0,
            "avx2" => 1,
            "avx512" | "" => 2,
            _ => {
                return Err(Error::Invalid(format!(
                    "ITVCORE_SIMD is {name:?}: set it to avx512, avx2, neon or baseline"
                )));
            }
        };
        let levels = Self::supported();
        Ok(levels[rank.min(levels.len() - 1)])
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Baseline(_) => platform::BASELINE_NAME,
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(_) => "avx2",
            #[cfg(target_arch = "x86_64")]
            Self::Avx512(_) => "avx512",
        }
    }
}
