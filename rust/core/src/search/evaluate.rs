//! Scores the trials of a generation under a loss.

use super::candidate::{Candidate, Space};
use crate::driver::Watch;
use crate::loss::{Errors, Evaluator, Loss, LossTile, TILE_ROWS, Threshold};
use crate::simd::{F64, Flags64, Isa, simd};
use crate::tile::Layout;
use crate::{Error, Result};

pub struct Scorer<'a, S: Isa> {
    simd: S,
    evaluator: Box<dyn Evaluator<S>>,
    tiles: Vec<LossTile<'a, S>>,
    errors: Vec<Errors<S>>,
    space: Space,
    fill: f64,
    threshold: Threshold,
    watch: Watch<'a>,
}

impl<'a, S: Isa> Scorer<'a, S> {
    pub fn new(simd: S, space: Space, loss: &Loss, fill: f64, watch: Watch<'a>) -> Result<Self> {
        let mut evaluator = loss.evaluator();
        evaluator.seek_largest_gap();
        let new_tile = |_| LossTile::new(simd, Layout::Across, space.n_labels, watch);
        Ok(Self {
            simd,
            evaluator,
            tiles: (0..loss.batch_tiles(space.n_labels))
                .map(new_tile)
                .collect(),
            errors: Vec::new(),
            space,
            fill,
            threshold: loss.threshold(space.n_labels, fill)?,
            watch,
        })
    }

    /// Gives optimal scores to the trials that ask for them, and sets every merit.
    pub fn score(&mut self, trials: &mut [Candidate]) -> Result<()> {
        let batch_rows = self.tiles.len() * TILE_ROWS;
        let mut asking: Vec<_> = (trials.iter_mut())
            .filter(|trial| trial.optimum_offset.is_some())
            .collect();
        for rows in asking.chunks_mut(batch_rows) {
            self.give_optimal_scores(rows)?;
        }
        for rows in trials.chunks_mut(batch_rows) {
            self.set_merits(self.simd, rows)?;
        }
        match self.watch.interrupted() {
            true => Err(Error::Interrupted),
            false => Ok(()),
        }
    }

    fn give_optimal_scores(&mut self, rows: &mut [&mut Candidate]) -> Result<()> {
        let tiles = &mut self.tiles[..rows.len().div_ceil(TILE_ROWS)];
        for (tile, rows) in tiles.iter_mut().zip(rows.chunks(TILE_ROWS)) {
            tile.n_rows = rows.len();
            for (j, probs) in tile.probs.iter_mut().enumerate() {
                for (lane, prob) in probs.as_mut_slice().iter_mut().enumerate() {
                    *prob = rows[lane.min(rows.len() - 1)].labels[j].prob;
                }
            }
            LossTile::floor_probs(tile);
        }
        self.evaluator.best_scores(tiles)?;
        for (i, row) in rows.iter_mut().enumerate() {
            let offset = row.optimum_offset.unwrap_or_default();
            for (label, scores) in row.labels.iter_mut().zip(&tiles[i / TILE_ROWS].scores) {
                label.score = self.space.clamp(scores.as_slice()[i % TILE_ROWS] + offset);
            }
        }
        Ok(())
    }

    /// The rows fill whole tiles.
    #[simd]
    fn set_merits(&mut self, simd: S, rows: &mut [Candidate]) -> Result<()> {
        let tiles = &mut self.tiles[..rows.len() / TILE_ROWS];
        for (tile, rows) in tiles.iter_mut().zip(rows.chunks(TILE_ROWS)) {
            for j in 0..self.space.n_labels {
                let (mut probs, mut scores, mut allowed) = ([0.0; TILE_ROWS], [0.0; TILE_ROWS], 0);
                for (lane, row) in rows.iter().enumerate() {
                    let label = row.labels[j];
                    (probs[lane], scores[lane]) = (label.prob, label.score);
                    allowed |= u64::from(label.allowed) << lane;
                }
                tile.probs[j] = F64::load(simd, &probs);
                tile.scores[j] = F64::load(simd, &scores);
                tile.allowed[j] = Flags64::from_bits(simd, allowed);
            }
            (tile.n_rows, tile.has_log_probs) = (TILE_ROWS, false);
        }
        self.evaluator.errors(tiles, self.fill, &mut self.errors)?;
        for (errors, rows) in self.errors.drain(..).zip(rows.chunks_mut(TILE_ROWS)) {
            // Maximising the gap itself would chase the rounding errors of huge risks.
            let merits = errors.gap() - self.threshold.at(errors.unconstrained);
            for (row, &merit) in rows.iter_mut().zip(merits.as_slice()) {
                row.merit = merit;
            }
        }
        Ok(())
    }
}
