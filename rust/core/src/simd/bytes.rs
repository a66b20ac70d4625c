//! Operations on memory that need no arithmetic.

use std::sync::atomic::{Ordering, compiler_fence};

use fearless_simd::{prelude::*, u8x16, u8x64};

use super::{Element, Isa, simd};

/// How far ahead of a stream of memory to prefetch.
const PREFETCH_BYTES: usize = 2048;

/// So few of 64 values are quicker to write one by one.
const FEW: u32 = 3;

/// For up to 64 bytes: a bit for each non-zero one, and whether any is above 1.
#[inline(always)]
pub fn pack_bytes<S: Isa>(simd: S, bytes: &[u8]) -> (u64, bool) {
    if bytes.len() == 64 {
        let bytes = u8x64::from_slice(simd, bytes);
        return (!bytes.simd_eq(0).to_bitmask(), bytes.simd_gt(1).any_true());
    }
    let (mut bits, mut above_one) = (0, false);
    let (sixteens, rest) = bytes.as_chunks::<16>();
    for (i, sixteen) in sixteens.iter().enumerate() {
        let sixteen = u8x16::from_slice(simd, sixteen);
        bits |= (sixteen.simd_eq(0).to_bitmask() ^ 0xffff) << (16 * i);
        above_one |= sixteen.simd_gt(1).any_true();
    }
    for (i, &byte) in rest.iter().enumerate() {
        bits |= u64::from(byte != 0) << (16 * sixteens.len() + i);
        above_one |= byte > 1;
    }
    (bits, above_one)
}

/// Goes between loading a vector and storing a blend of it in the same place. The compiler would
/// otherwise make a masked store of them, which is several times slower on AMD CPUs.
#[inline(always)]
pub fn store_whole() {
    compiler_fence(Ordering::SeqCst);
}

/// Writes `fill` where a bit is 0 and the source's value elsewhere. Without a source, in place.
/// Returns whether there is a source and it may hold a value at or below `floor`, which must be
/// negative. That saves a second pass over it.
#[simd]
pub fn blend<E: Element, S: Isa>(
    simd: S,
    source: Option<&[E]>,
    target: &mut [E],
    bits: &[u64],
    fill: E,
    floor: E,
) -> bool {
    let lanes = <E::Vector<S>>::LEN;
    let fills = <E::Vector<S>>::splat(simd, fill);
    let floors = <E::Vector<S>>::splat(simd, floor);
    let mut found = <E::Vector<S> as SimdBase<S>>::Mask::from_bitmask(simd, 0);
    let (groups, rest) = target.as_chunks_mut::<64>();
    for (i, (group, &word)) in groups.iter_mut().zip(bits).enumerate() {
        if source.is_none() && word.count_zeros() <= FEW {
            // Most cache lines of a mostly allowed row are then never touched.
            let mut forbidden = !word;
            while forbidden != 0 {
                group[forbidden.trailing_zeros() as usize] = fill;
                forbidden &= forbidden - 1;
            }
            continue;
        }
        for part in 0..64 / lanes {
            let span = part * lanes..(part + 1) * lanes;
            let values = match source {
                Some(source) => &source[64 * i..][..64][span.clone()],
                None => &group[span.clone()],
            };
            prefetch_stream(values.as_ptr().cast());
            let values = <E::Vector<S>>::from_slice(simd, values);
            if source.is_some() {
                // The bits of a negative 16-bit float rise as it falls.
                found |= match size_of::<E>() {
                    2 => values.simd_ge(floors),
                    _ => values.simd_le(floors),
                };
            }
            store_whole();
            let keep = <E::Vector<S> as SimdBase<S>>::Mask::from_bitmask(simd, word >> span.start);
            keep.select(values, fills).store_slice(&mut group[span]);
        }
    }
    for (i, value) in rest.iter_mut().enumerate() {
        if bits[groups.len()] >> i & 1 == 0 {
            *value = fill;
        } else if let Some(source) = source {
            *value = source[64 * groups.len() + i];
        }
    }
    let mut last = source
        .map_or(&[][..], |source| &source[64 * groups.len()..])
        .iter();
    found.any_true() || last.any(|value| value.ordinal() <= floor.ordinal())
}

/// Clears the bit of each value that is at or below `floor`. It is not for 16-bit floats.
#[simd]
pub fn clear_at_most<E: Element, S: Isa>(simd: S, values: &[E], floor: E, bits: &mut [u64]) {
    let (lanes, floors) = (<E::Vector<S>>::LEN, <E::Vector<S>>::splat(simd, floor));
    let (groups, rest) = values.as_chunks::<64>();
    for (group, word) in groups.iter().zip(&mut *bits) {
        let mut low = 0;
        for part in 0..64 / lanes {
            let values = &group[part * lanes..][..lanes];
            prefetch_stream(values.as_ptr().cast());
            let values = <E::Vector<S>>::from_slice(simd, values);
            low |= values.simd_le(floors).to_bitmask() << (part * lanes);
        }
        *word &= !low;
    }
    for (i, value) in rest.iter().enumerate() {
        bits[groups.len()] &= !(u64::from(value.ordinal() <= floor.ordinal()) << i);
    }
}

/// Asks for the memory that a stream which is now at this address will soon reach.
#[inline(always)]
pub fn prefetch_stream(address: *const u8) {
    prefetch_to::<true>(address.wrapping_add(PREFETCH_BYTES));
}

/// Asks for a cache line that isn't needed at once, so it stays out of the first-level cache.
#[inline(always)]
pub fn prefetch(address: *const u8) {
    prefetch_to::<false>(address);
}

/// The address need not be valid.
#[inline(always)]
fn prefetch_to<const FIRST_LEVEL: bool>(address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults, and SSE is part of x86-64.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _MM_HINT_T1, _mm_prefetch};
        match FIRST_LEVEL {
            true => _mm_prefetch::<_MM_HINT_T0>(address.cast()),
            false => _mm_prefetch::<_MM_HINT_T1>(address.cast()),
        }
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}
