//! The formats of masks.

use std::ops::Range;
use std::slice::ChunksExact;

use super::bits::{any_set, lowest};
use super::{Bits, Dtype, Lists, View};
use crate::simd::{Isa, pack_bytes, prefetch_stream, simd};
use crate::{Result, ensure};

/// Which labels each row may output.
#[derive(Clone, Debug)]
pub enum Allowed<'a> {
    All,
    /// A boolean, or a number that is 0 or 1, for each label.
    Flags(View<'a>),
    /// Label j in bit `j % 32` of word `j / 32`. Labels from `n_classes` on are forbidden.
    Packed {
        words: View<'a>,
        n_classes: usize,
    },
    Listed(Lists<'a>),
}

impl Allowed<'_> {
    /// The array that has a row for each mask.
    #[inline(always)]
    fn view(&self) -> Option<&View<'_>> {
        match self {
            Self::All => None,
            Self::Flags(view) | Self::Packed { words: view, .. } => Some(view),
            Self::Listed(lists) => Some(&lists.spans),
        }
    }

    /// Whether every row has the same mask.
    pub fn repeats(&self) -> bool {
        self.view().is_none_or(|view| view.geometry.repeats())
    }

    /// The number of rows, unless there is no array.
    pub fn n_rows(&self) -> Option<usize> {
        self.view().map(View::n_rows)
    }

    /// Checks the masks of `rows`, and finds the first that allows no label for which
    /// `is_usable(row, label)` holds. `bits` is scratch.
    #[inline(always)]
    pub fn first_infeasible<S: Isa>(
        &self,
        simd: S,
        mut rows: Range<usize>,
        n_labels: usize,
        bits: &mut Bits,
        is_usable: impl Fn(usize, usize) -> bool,
    ) -> Result<Option<usize>> {
        let start = rows.start;
        let Self::Packed { words, n_classes } = self else {
            self.read(simd, rows.clone(), n_labels, bits)?;
            return Ok(rows.find(|&row| {
                !bits.any_where((row - start) * n_labels, n_labels, |j| is_usable(row, j))
            }));
        };
        let is_feasible = |row: usize, words: &[u32]| {
            let test = |label| label < *n_classes && is_usable(row, label);
            (words.iter().enumerate()).any(|(i, &word)| any_set(word.into(), 32 * i, test))
        };
        Ok((start..)
            .zip(words_of(words, rows, &mut Vec::new()))
            .find(|&(row, words)| !is_feasible(row, words))
            .map(|(row, _)| row))
    }

    /// Replaces `bits` by the masks of `rows`.
    #[inline(always)]
    pub fn read<S: Isa>(
        &self,
        simd: S,
        rows: Range<usize>,
        n_labels: usize,
        bits: &mut Bits,
    ) -> Result<()> {
        bits.reset(rows.len() * n_labels);
        if !self.repeats() {
            return append(simd, self, rows, n_labels, bits);
        }
        append(simd, self, rows.start..rows.start + 1, n_labels, bits)?;
        let mut n_done = 1;
        while n_done < rows.len() {
            let n_copied = n_done.min(rows.len() - n_done);
            bits.push_prefix(n_copied * n_labels);
            n_done += n_copied;
        }
        Ok(())
    }
}

#[simd]
fn append<S: Isa>(
    simd: S,
    allowed: &Allowed,
    rows: Range<usize>,
    n_labels: usize,
    bits: &mut Bits,
) -> Result<()> {
    match allowed {
        Allowed::All => bits.push_repeated(true, rows.len() * n_labels),
        Allowed::Packed { words, n_classes } => {
            append_words(words, rows, *n_classes, n_labels - n_classes, bits);
        }
        Allowed::Listed(lists) => lists.append(rows, n_labels, bits),
        Allowed::Flags(flags) => {
            // SAFETY: a mask never shares memory with an output, so nothing writes it.
            let Some(bytes) = (unsafe { flags.borrow_unclaimed::<u8>(rows.clone()) }) else {
                return append_numbers(simd, flags, rows, bits);
            };
            let (whole, rest) = bytes.as_chunks::<64>();
            let (last, mut any_above_one) = pack_bytes(simd, rest);
            bits.push_words(
                whole,
                #[inline(always)]
                |piece| {
                    prefetch_stream(piece.as_ptr());
                    let (packed, above_one) = pack_bytes(simd, piece);
                    any_above_one |= above_one;
                    packed
                },
            );
            if !rest.is_empty() {
                bits.push(last, rest.len());
            }
            if any_above_one && flags.dtype() != Dtype::Bool {
                // The general reader names the culprit.
                bits.reset(0);
                return append_numbers(simd, flags, rows, bits);
            }
        }
    }
    Ok(())
}

#[inline(always)]
fn append_words(
    words: &View,
    rows: Range<usize>,
    n_classes: usize,
    n_spare: usize,
    bits: &mut Bits,
) {
    let mut staging = Vec::new();
    let all_rows = words_of(words, rows, &mut staging);
    if n_classes <= 32 && n_spare == 0 {
        // Several rows go into each push.
        let (mut word, mut count) = (0, 0);
        for row in all_rows {
            if count + n_classes > 64 {
                bits.push(word, count);
                (word, count) = (0, 0);
            }
            word |= (u64::from(row[0]) & lowest(n_classes)) << count;
            count += n_classes;
        }
        return bits.push(word, count);
    }
    for row in all_rows {
        let pairs = &row.as_chunks().0[..n_classes / 64];
        bits.push_words(pairs, |&[low, high]| u64::from(high) << 32 | u64::from(low));
        for done in (n_classes / 64 * 64..n_classes).step_by(32) {
            bits.push(row[done / 32].into(), (n_classes - done).min(32));
        }
        if n_spare > 0 {
            bits.push_repeated(false, n_spare);
        }
    }
}

/// The words of each row.
#[inline(always)]
fn words_of<'w>(
    words: &'w View,
    rows: Range<usize>,
    staging: &'w mut Vec<u32>,
) -> ChunksExact<'w, u32> {
    // SAFETY: a mask never shares memory with an output, so nothing writes it.
    let all = unsafe { words.borrow_unclaimed(rows.clone()) }.unwrap_or_else(|| {
        staging.resize(rows.len() * words.row_len(), 0);
        words.read_raw(rows.start, 0, staging);
        staging
    });
    all.chunks_exact(words.row_len())
}

#[simd]
fn append_numbers<S: Isa>(
    simd: S,
    flags: &View,
    rows: Range<usize>,
    bits: &mut Bits,
) -> Result<()> {
    let (mut numbers, mut bytes) = ([0f64; 64], [0u8; 64]);
    for row in rows {
        for first in (0..flags.row_len()).step_by(64) {
            let numbers = &mut numbers[..(flags.row_len() - first).min(64)];
            flags.read(row, first, numbers);
            for (byte, &number) in bytes.iter_mut().zip(&*numbers) {
                *byte = u8::from(number != 0.0) + u8::from(number != 0.0 && number != 1.0);
            }
            let (packed, above_one) = pack_bytes(simd, &bytes[..numbers.len()]);
            if above_one {
                check_zero_or_one(numbers, row, first)?;
            }
            bits.push(packed, numbers.len());
        }
    }
    Ok(())
}

#[cold]
fn check_zero_or_one(numbers: &[f64], row: usize, first: usize) -> Result<()> {
    for (label, &number) in (first..).zip(numbers) {
        ensure!(
            number == 0.0 || number == 1.0,
            "allowed holds {number:?} in row {row}, at label {label}, but must hold booleans, or 0 \
             and 1. For an additive mask of 0 and -inf, pass `mask == 0`; for a list of label \
             numbers, itvcore.allow(labels, n_classes); for packed words, itvcore.Bitmask"
        );
    }
    Ok(())
}
