//! The settings of a draw, which may differ from row to row.

use std::ops::Range;

use crate::array::View;
use crate::random::Key;
use crate::{Result, ensure};

/// The most rows in a tile.
const TILE_ROWS: usize = 16;

/// Something for each row of a tile. Lanes past the last row repeat it.
pub(super) type PerLane<E> = [E; TILE_ROWS];

pub enum Setting<'a> {
    Shared(f64),
    PerRow(View<'a>),
}

pub enum Seeds<'a> {
    Shared(u64),
    /// `u64`. A row draws as the first row would with that shared seed.
    PerRow(View<'a>),
}

/// They apply in this order, each to what the last one left.
pub struct Sampling<'a> {
    /// 0 takes the first of the best labels.
    pub temperature: Setting<'a>,
    /// Keeps this many of the likeliest labels, or all if it is 0 or −1.
    pub top_k: Option<Setting<'a>>,
    /// Keeps the fewest likeliest labels whose probability reaches this.
    pub top_p: Option<Setting<'a>>,
    /// Keeps the labels that have at least this share of the likeliest one's probability.
    pub min_p: Option<Setting<'a>>,
    pub seeds: Seeds<'a>,
}

impl Sampling<'_> {
    pub(super) fn has_filters(&self) -> bool {
        let keeps_all = matches!(self.top_k, None | Some(Setting::Shared(0.0 | -1.0)));
        !keeps_all || self.top_p.is_some() || self.min_p.is_some()
    }

    pub(super) fn check(&self) -> Result<()> {
        self.temperature.check(
            "temperature must be finite and not negative",
            |temperature| temperature >= 0.0 && temperature.is_finite(),
            "0 takes the best label",
        )?;
        if let Some(top_k) = &self.top_k {
            top_k.check(
                "top_k must be a whole number from -1",
                |k| k >= -1.0 && k == k.floor(),
                "0 or -1 keeps every label",
            )?;
        }
        if let Some(top_p) = &self.top_p {
            top_p.check(
                "top_p must be above 0 and at most 1",
                |p| p > 0.0 && p <= 1.0,
                "1 keeps every label",
            )?;
        }
        if let Some(min_p) = &self.min_p {
            min_p.check(
                "min_p must be from 0 to 1",
                |p| (0.0..=1.0).contains(&p),
                "0 keeps every label",
            )?;
        }
        Ok(())
    }
}

impl Setting<'_> {
    fn check(&self, rule: &str, holds: fn(f64) -> bool, advice: &str) -> Result<()> {
        let n_rows = match self {
            Self::Shared(value) => {
                ensure!(
                    holds(*value),
                    "{rule} in every row, not {value:?}: {advice}"
                );
                return Ok(());
            }
            Self::PerRow(view) => view.n_rows(),
        };
        for start in (0..n_rows).step_by(TILE_ROWS) {
            let rows = start..n_rows.min(start + TILE_ROWS);
            for (value, row) in self.of_rows(&rows).into_iter().zip(rows) {
                ensure!(
                    holds(value),
                    "{rule}, but is {value:?} in row {row}: {advice}"
                );
            }
        }
        Ok(())
    }

    #[inline(always)]
    pub(super) fn of_rows(&self, rows: &Range<usize>) -> PerLane<f64> {
        match self {
            Self::Shared(value) => [*value; TILE_ROWS],
            Self::PerRow(view) => padded(rows, 0.0, |values| view.read(rows.start, 0, values)),
        }
    }
}

impl Seeds<'_> {
    #[inline(always)]
    pub(super) fn keys(&self, rows: &Range<usize>) -> PerLane<Key> {
        match self {
            Self::Shared(seed) => {
                let key = Key::new(*seed);
                padded(rows, key, |keys| {
                    for (lane, row) in keys.iter_mut().zip(rows.clone()) {
                        *lane = key.child(row as u64);
                    }
                })
            }
            Self::PerRow(view) => padded(rows, 0, |seeds| view.read_raw(rows.start, 0, seeds))
                .map(|seed| Key::new(seed).child(0)),
        }
    }
}

#[inline(always)]
fn padded<E: Copy>(rows: &Range<usize>, any: E, read: impl FnOnce(&mut [E])) -> PerLane<E> {
    let mut values = [any; TILE_ROWS];
    let (present, padding) = values.split_at_mut(rows.len());
    read(present);
    padding.fill(present[rows.len() - 1]);
    values
}
