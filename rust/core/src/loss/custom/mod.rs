//! A loss that the caller computes, whose best risks come from an optimiser.
//!
//! The work on one row is plain sequential code. It is `async` only so that it can pause at each
//! evaluation, and the [`batcher`] can gather those of all rows into one call.

mod batcher;
mod descent;
mod optimum;
mod problem;
mod row;

use std::cell::Cell;
use std::sync::Arc;

use super::{Definition, Errors, Evaluator, LossTile, Properties, Quantity};
use crate::Result;
use crate::simd::{F64, Isa};
use batcher::{Batcher, join_all};
use row::Row;

/// The accuracy that the optimiser aims at.
const TOLERANCE: f64 = 1e-6;
/// The optimiser holds a K × K matrix for each row and start.
const BATCH_VALUES: usize = 1 << 19;

/// Rows of `n_columns` values, one after another.
pub struct Batch<'a> {
    pub values: &'a [f64],
    /// For a loss that takes the mask.
    pub allowed: Option<&'a [bool]>,
    pub n_columns: usize,
    /// The labels in all. The exact mask may leave fewer columns.
    pub n_labels: usize,
}

pub trait Callback: Send + Sync {
    /// From scores, each row's loss for each true label.
    fn losses(&self, scores: Batch) -> Result<Vec<f64>>;

    /// From probabilities, each row's best risk.
    fn best_risks(&self, probs: Batch) -> Result<Vec<f64>>;
}

#[derive(Clone)]
pub struct Custom {
    pub name: String,
    pub callback: Arc<dyn Callback>,
    /// Whether the callback sees all columns and the mask, or the allowed columns alone.
    pub takes_mask: bool,
    /// Whether [`Callback::best_risks`] exists. It knows no fill, so it serves the exact mask.
    pub has_best_risk: bool,
}

impl Definition for Custom {
    fn properties(&self) -> Properties {
        Properties {
            label_cost: 10_000,
            is_symmetric: false,
            ignores_shift: false,
            batch_values: BATCH_VALUES,
            tolerances: [(!self.has_best_risk).then_some(TOLERANCE), Some(TOLERANCE)],
            ..Properties::default()
        }
    }

    fn evaluator<S: Isa>(&self) -> Box<dyn Evaluator<S>> {
        Box::new(CustomEvaluator {
            loss: self.clone(),
            largest_gap: None,
        })
    }
}

struct CustomEvaluator {
    loss: Custom,
    /// In a search, the largest violation so far.
    largest_gap: Option<Cell<f64>>,
}

impl CustomEvaluator {
    /// Solves all rows side by side, and groups the results by tile.
    fn each_row<S: Isa, T>(
        &self,
        tiles: &[LossTile<S>],
        solve: impl AsyncFn(&Row, &Batcher) -> Result<T>,
    ) -> Result<Vec<Vec<T>>> {
        let rows: Vec<Vec<Row>> = tiles.iter().map(Row::all_of).collect();
        let batcher = Batcher::new(&self.loss, tiles.first().map_or(0, |t| t.tiling.n_labels));
        let of_tile =
            async |rows: &Vec<Row>| join_all(rows.iter().map(|row| solve(row, &batcher))).await;
        batcher.run(join_all(rows.iter().map(&of_tile)))
    }
}

/// A value for each row of a tile. Lanes past the last row repeat it.
fn lanes<S: Isa, T>(tile: &LossTile<S>, rows: &[T], value: impl Fn(&T) -> f64) -> F64<S> {
    F64::from_fn(tile.tiling.simd, |lane| {
        value(&rows[lane.min(rows.len() - 1)])
    })
}

impl<S: Isa> Evaluator<S> for CustomEvaluator {
    fn values(
        &mut self,
        tiles: &mut [LossTile<S>],
        quantity: Quantity,
        fill: f64,
        out: &mut Vec<F64<S>>,
    ) -> Result<()> {
        let values = self.each_row(tiles, async |row, batcher| match quantity {
            Quantity::Loss | Quantity::Risk => row.risk(batcher, fill).await,
            Quantity::BestRisk => row.best_risk(batcher, fill).await,
        })?;
        out.extend(
            tiles
                .iter()
                .zip(values)
                .map(|(tile, rows)| lanes(tile, &rows, |&x| x)),
        );
        Ok(())
    }

    fn errors(
        &mut self,
        tiles: &mut [LossTile<S>],
        fill: f64,
        out: &mut Vec<Errors<S>>,
    ) -> Result<()> {
        let largest_gap = self.largest_gap.as_ref();
        let errors = self.each_row(tiles, async |row, batcher| {
            row.errors(batcher, fill, largest_gap.map(Cell::get)).await
        })?;
        for (tile, rows) in tiles.iter().zip(errors) {
            out.push(Errors {
                unconstrained: lanes(tile, &rows, |errors| errors.unconstrained),
                constrained: lanes(tile, &rows, |errors| errors.constrained),
            });
            if let Some(largest) = largest_gap {
                largest.set(
                    rows.iter()
                        .fold(largest.get(), |top, errors| top.max(errors.violation())),
                );
            }
        }
        Ok(())
    }

    fn best_scores(&mut self, tiles: &mut [LossTile<S>]) -> Result<()> {
        let is_rough = self.largest_gap.is_some();
        let best = self.each_row(tiles, async |row, batcher| {
            row.best_scores(batcher, is_rough).await
        })?;
        for (tile, rows) in tiles.iter_mut().zip(best) {
            // The optimiser takes few enough labels that rows lie across the lanes.
            for label in 0..tile.tiling.n_labels {
                tile.scores[label] = lanes(tile, &rows, |scores| scores[label]);
            }
        }
        Ok(())
    }

    fn seek_largest_gap(&mut self) {
        self.largest_gap = Some(Cell::new(0.0));
    }
}
