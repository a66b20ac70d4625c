//! A loss that the caller computes, whose best risks come from an optimiser.
//!
//! The work on one row is plain sequential code. It is `async` only so that it can pause at each
//! evaluation, and the [`batcher`] can gather those of all rows into one call.

mod batcher;
mod descent;
mod mask_rule;
mod optimum;
mod probe;
mod problem;
mod row;

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use super::{Definition, Errors, Evaluator, LossTile, Properties, Quantity};
use crate::simd::{F64, Isa};
use crate::{Error, Result};
use batcher::{Batcher, join_all};
use mask_rule::MaskRule;
pub use probe::same_fingerprint;
use problem::Context;
use row::Row;

/// The accuracy that the optimiser aims at, as a share of the loss's scale.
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
    name: String,
    callback: Arc<dyn Callback>,
    /// Whether the callback sees the mask. If not, a [`MaskRule`] says what it sees.
    takes_mask: bool,
    /// Whether [`Callback::best_risks`] exists. It knows no fill, so it serves the exact mask.
    has_best_risk: bool,
    scales: Cache<f64>,
    ignored_shifts: Cache<bool>,
    mask_rules: Cache<MaskRule>,
}

/// What a probe found, for each number of labels.
type Cache<T> = Arc<Mutex<BTreeMap<usize, T>>>;

impl Custom {
    pub fn new(
        name: String,
        callback: Arc<dyn Callback>,
        takes_mask: bool,
        has_best_risk: bool,
    ) -> Self {
        Self {
            name,
            callback,
            takes_mask,
            has_best_risk,
            scales: Cache::default(),
            ignored_shifts: Cache::default(),
            mask_rules: Cache::default(),
        }
    }

    fn probe<T: Copy>(
        &self,
        cache: &Cache<T>,
        n_labels: usize,
        probe: impl AsyncFn(&Batcher) -> Result<T>,
    ) -> Result<T> {
        // The lock is never held during a callback, which may wait for another thread.
        let lock = || cache.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(&known) = lock().get(&n_labels) {
            return Ok(known);
        }
        let batcher = Batcher::new(self, n_labels);
        let found = batcher.run(probe(&batcher))?;
        lock().insert(n_labels, found);
        Ok(found)
    }
}

impl Definition for Custom {
    fn properties(&self) -> Properties {
        Properties {
            label_cost: 10_000,
            is_symmetric: false,
            batch_values: BATCH_VALUES,
            tolerances: [(!self.has_best_risk).then_some(TOLERANCE), Some(TOLERANCE)],
            ..Properties::default()
        }
    }

    fn scale(&self, n_labels: usize) -> Result<f64> {
        self.probe(&self.scales, n_labels, probe::scale)
    }

    fn ignores_shift(&self, n_labels: usize) -> Result<bool> {
        self.probe(&self.ignored_shifts, n_labels, mask_rule::ignores_shift)
    }

    fn fingerprint(&self, n_labels: usize) -> Result<Vec<f64>> {
        let batcher = Batcher::new(self, n_labels);
        batcher.run(async { Ok(probe::fingerprint(&batcher).await) })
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
    /// Solves all rows side by side, and groups the results by tile. The function is probed only
    /// for what the rows need: its scale if it `optimises`, and its rule if the exact mask applies.
    fn each_row<S: Isa, T>(
        &self,
        tiles: &[LossTile<S>],
        optimises: bool,
        is_exact_mask: bool,
        solve: impl AsyncFn(&Row, &Context) -> Result<T>,
    ) -> Result<Vec<Vec<T>>> {
        let Some(n_labels) = tiles.first().map(|tile| tile.tiling.n_labels) else {
            return Ok(Vec::new());
        };
        let (loss, rows): (_, Vec<_>) = (&self.loss, tiles.iter().map(Row::all_of).collect());
        let mut context = Context {
            batcher: Batcher::new(loss, n_labels),
            scale: if optimises {
                loss.scale(n_labels)?
            } else {
                1.0
            },
            mask_rule: Ok(MaskRule::FillColumns),
        };
        if is_exact_mask && !loss.takes_mask && rows.iter().flatten().any(Row::is_masked) {
            context.mask_rule = loss.probe(&loss.mask_rules, n_labels, MaskRule::probe);
            if let Err(error @ Error::Callback(_)) = context.mask_rule {
                return Err(error);
            }
        }
        let of_tile =
            async |rows: &Vec<Row>| join_all(rows.iter().map(|row| solve(row, &context))).await;
        context.batcher.run(join_all(rows.iter().map(&of_tile)))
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
        let optimises = quantity == Quantity::BestRisk;
        let values =
            self.each_row(
                tiles,
                optimises,
                !fill.is_finite(),
                async |row, context| match quantity {
                    Quantity::Loss | Quantity::Risk => row.risk(context, fill).await,
                    Quantity::BestRisk => row.best_risk(context, fill).await,
                },
            )?;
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
        let errors = self.each_row(tiles, true, !fill.is_finite(), async |row, context| {
            row.errors(context, fill, largest_gap.map(Cell::get)).await
        })?;
        for (tile, rows) in tiles.iter().zip(errors) {
            out.push(Errors {
                unconstrained: lanes(tile, &rows, |errors| errors.unconstrained),
                constrained: lanes(tile, &rows, |errors| errors.constrained),
            });
            if let Some(largest) = largest_gap {
                let scale = self.loss.scale(tile.tiling.n_labels)?;
                largest.set(rows.iter().fold(largest.get(), |top, errors| {
                    top.max(errors.violation(scale))
                }));
            }
        }
        Ok(())
    }

    fn best_scores(&mut self, tiles: &mut [LossTile<S>]) -> Result<()> {
        let is_rough = self.largest_gap.is_some();
        let best = self.each_row(tiles, true, false, async |row, context| {
            row.best_scores(context, is_rough).await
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
