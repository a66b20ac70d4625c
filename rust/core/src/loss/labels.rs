//! The true labels of a tile's rows.

use super::Inputs;
use crate::array::{Dtype, View};
use crate::driver::Claim;
use crate::mask::ScoreTile;
use crate::simd::{ExtractToken, Isa, Lanes, Real, store_whole};
use crate::tile::Layout;

/// The label of each lane's row. A negative one is [`IGNORED`] or [`INVALID`].
pub type TileLabels = [i32; 16];
pub const IGNORED: i32 = -1;
pub const INVALID: i32 = -2;

/// A short tile repeats its last label, and a binary loss's −1 is label 0.
#[inline(always)]
pub fn read<T: Real>(
    inputs: &Inputs,
    labels: &View,
    ignore_index: Option<f64>,
    claim: &Claim,
) -> TileLabels {
    // Mostly the tile is full of valid `i64`, which need no conversion.
    if labels.dtype() == Dtype::I64
        && claim.rows().len() == T::LANES
        && let Some(values) = labels.borrow::<i64>(claim)
    {
        let ignored = ignore_index.map_or(-1, |index| index as i64);
        let (mut numbers, mut are_plain) = ([0; 16], true);
        for (number, &value) in numbers.iter_mut().zip(&values[..T::LANES]) {
            are_plain &= ((value as u64) < inputs.n_labels as u64) & (value != ignored);
            *number = value as i32;
        }
        if are_plain {
            return numbers;
        }
    }
    convert(inputs, labels, ignore_index.unwrap_or(f64::NAN), claim)
}

#[inline(always)]
fn convert(inputs: &Inputs, labels: &View, ignored: f64, claim: &Claim) -> TileLabels {
    /// Adding this rounds a number, and leaves it in the lowest bits. A cast isn't vectorised.
    const ROUNDER: f64 = (3u64 << 51) as f64;
    let (mut numbers, mut values, rows) = ([0; 16], [0.0; 16], claim.rows());
    labels.read(rows.start, 0, &mut values[..rows.len()]);
    let last = values[rows.len() - 1];
    values[rows.len()..].fill(last);
    let (lowest, end) = (-f64::from(inputs.loss.is_binary()), inputs.n_labels as f64);
    for (number, value) in numbers.iter_mut().zip(values) {
        let rounded = value + ROUNDER;
        let is_valid = (value >= lowest) & (value < end) & (rounded - ROUNDER == value);
        *number = match (value == ignored, is_valid) {
            (true, _) => IGNORED,
            (false, true) => (rounded.to_bits() as i32).max(0),
            (false, false) => INVALID,
        };
    }
    numbers
}

/// A row's label as it was given, for a message.
pub fn at(labels: &View, row: usize) -> f64 {
    let mut label = [0.0];
    labels.read(row, 0, &mut label);
    label[0]
}

/// Each label's class weight, or 1 if there are none.
#[inline(always)]
pub fn weights<T: Real, S: Isa>(simd: S, labels: &[i32], weights: &[f64]) -> Lanes<T, S> {
    match weights {
        [] => Lanes::splat(simd, 1.0),
        _ => Lanes::from_fn(simd, |lane| T::of(weights[labels[lane].max(0) as usize])),
    }
}

/// Swaps each row's value with the tile's at the row's label, if it has one.
#[inline(always)]
pub fn swap_at_labels<T: Real, S: Isa>(
    tile: &mut ScoreTile<T, S>,
    labels: &TileLabels,
    values: Lanes<T, S>,
) -> Lanes<T, S> {
    if tile.tiling.layout == Layout::Along {
        let Some(cell) = tile.score_mut(labels[0]) else {
            return values;
        };
        let old = std::mem::replace(cell, values.as_slice()[0]);
        return tile.tiling.splat(old.widen());
    }
    // Whole vectors, as loading one stalls after a store to one of its lanes.
    let mut distance = Lanes::<T, S>::from_fn(tile.token(), |lane| T::of(labels[lane].into()));
    let mut old = values;
    for cell in &mut tile.values {
        let is_own = distance.eq(0.0);
        let held = *cell;
        store_whole();
        (old, *cell) = (is_own.select(held, old), is_own.select(values, held));
        distance = distance - 1.0;
    }
    old
}
