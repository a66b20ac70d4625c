//! The penalised loss of one model, as a function of its unknowns in the basis of the [`Design`].

use super::blocks::{self, Blocks};
use super::design::{Design, add_transposed, multiply};
use super::row_loss::{self, RowLoss};
use super::vectors::{Vector, dot, zeros};
use super::{Examples, Settings};
use crate::driver::Watch;
use crate::loss::TILE_ROWS;
use crate::simd::{F64, Isa, simd};
use crate::{Error, Result};

/// The tiles whose features and scores stay in the cache between the two products.
const BLOCK_TILES: usize = 24;

#[derive(Clone)]
pub struct Point<S: Isa> {
    pub position: Vector<S>,
    pub value: f64,
    pub gradient: Vector<S>,
    /// The norm of the rows' gradients in their scores. At an optimum these forces cancel, so the
    /// gradient is measured against them.
    pub forces: f64,
}

impl<S: Isa> Point<S> {
    pub fn origin(simd: S, n_unknowns: usize) -> Self {
        Self {
            position: zeros(simd, n_unknowns),
            value: 0.0,
            gradient: zeros(simd, n_unknowns),
            forces: 0.0,
        }
    }
}

pub struct Objective<'a, S: Isa> {
    pub simd: S,
    pub watch: Watch<'a>,
    /// Whether the loss nears 0 without reaching it, so that a row's force never vanishes.
    pub fades: bool,
    /// Since the rows were loaded.
    pub n_evaluations: usize,
    /// Where they help.
    pub blocks: Option<Blocks<S>>,
    settings: &'a Settings,
    loss: RowLoss<'a, S>,
    /// On the whole objective. It brings the loss's curvature in a score to about 1.
    factor: f64,
    design: Design<S>,
    /// The examples that count.
    rows: Vec<usize>,
    /// For each tile, the labels, and `factor` in the lanes that hold a row.
    labels: Vec<F64<S>>,
    weights: Vec<F64<S>>,
    /// For each tile and label, a bit for each row. Empty without a mask.
    allowed: Vec<u8>,
    scores: Vec<F64<S>>,
}

impl<'a, S: Isa> Objective<'a, S> {
    pub fn new(simd: S, settings: &'a Settings, watch: Watch<'a>) -> Result<Self> {
        let n_labels = settings.n_labels;
        let mut loss = RowLoss::new(simd, &settings.loss, n_labels, watch);
        let scale = settings.loss.scale(n_labels)?;
        let width = settings.n_features + 1;
        let has_blocks = loss.is_on_curve() && width <= blocks::MAX_COLUMNS;
        Ok(Self {
            simd,
            watch,
            fades: fades(simd, &mut loss, n_labels, scale)?,
            n_evaluations: 0,
            blocks: has_blocks.then(|| Blocks::new(simd, width, n_labels)),
            settings,
            loss,
            factor: n_labels as f64 / scale,
            design: Design::new(simd, settings.n_features),
            rows: Vec::new(),
            labels: Vec::new(),
            weights: Vec::new(),
            allowed: Vec::new(),
            scores: vec![F64::splat(simd, 0.0); BLOCK_TILES * n_labels],
        })
    }

    pub fn load(&mut self, examples: Examples) -> Result<()> {
        let (k, zero) = (self.settings.n_labels, F64::splat(self.simd, 0.0));
        let counts = |&row: &usize| {
            (examples.allowed).is_none_or(|all| all[row * k + examples.labels[row] as usize])
        };
        self.rows.clear();
        self.rows.extend((0..examples.labels.len()).filter(counts));
        let n_tiles = self.rows.len().div_ceil(TILE_ROWS);
        for lanes in [&mut self.labels, &mut self.weights] {
            lanes.clear();
            lanes.resize(n_tiles, zero);
        }
        F64::flatten_mut(&mut self.weights)[..self.rows.len()].fill(self.factor);
        for (label, &row) in F64::flatten_mut(&mut self.labels)
            .iter_mut()
            .zip(&self.rows)
        {
            *label = examples.labels[row].into();
        }
        self.allowed.clear();
        if let Some(allowed) = examples.allowed {
            self.allowed.resize(n_tiles * k, u8::MAX);
            for (i, &row) in self.rows.iter().enumerate() {
                let bytes = &mut self.allowed[i / TILE_ROWS * k..][..k];
                for (byte, &allows) in bytes.iter_mut().zip(&allowed[row * k..]) {
                    *byte ^= u8::from(!allows) << (i % TILE_ROWS);
                }
            }
        }
        self.n_evaluations = 0;
        let l2 = self.settings.l2 * self.factor;
        (self.design).load(examples.features, &self.rows, l2, self.watch)
    }

    pub fn has_penalty(&self) -> bool {
        self.settings.l2 > 0.0
    }

    pub fn n_rows(&self) -> usize {
        self.rows.len()
    }

    /// Fills in the rest of a point from its position.
    pub fn evaluate(&mut self, point: &mut Point<S>) -> Result<()> {
        self.evaluate_with(point, false)
    }

    pub fn evaluate_with(&mut self, point: &mut Point<S>, measures_blocks: bool) -> Result<()> {
        self.n_evaluations += 1;
        evaluate(self.simd, self, point, measures_blocks)
    }

    /// The intercepts, and then each feature's weights.
    pub fn coefficients(&mut self, position: &[F64<S>], out: &mut [f64]) {
        let (k, width) = (self.settings.n_labels, self.design.n_columns);
        let (unknowns, scores) = (&F64::flatten(position)[..width * k], &mut self.scores[..k]);
        let tiles = self.design.tiles[self.design.coefficients_start * width..].chunks(width);
        for (tile, out) in tiles.zip(out.chunks_mut(TILE_ROWS * k)) {
            multiply(self.simd, tile, unknowns, k, scores);
            for (lane, row) in out.chunks_mut(k).enumerate() {
                for (coefficient, score) in row.iter_mut().zip(&*scores) {
                    *coefficient = score.as_slice()[lane];
                }
            }
        }
    }
}

/// Whether the loss of a confident, right answer is small but not 0, as cross-entropy's is.
fn fades<S: Isa>(simd: S, loss: &mut RowLoss<S>, n_labels: usize, scale: f64) -> Result<bool> {
    let (mut scores, one) = (
        vec![F64::splat(simd, -10.0); n_labels],
        F64::splat(simd, 1.0),
    );
    scores[1] = F64::splat(simd, 10.0);
    let value = row_loss::evaluate(simd, loss, one, None, one, &mut scores)?.as_slice()[0];
    Ok(value > 0.0 && value < 0.1 * scale)
}

#[simd]
fn evaluate<S: Isa>(
    simd: S,
    objective: &mut Objective<S>,
    point: &mut Point<S>,
    measures_blocks: bool,
) -> Result<()> {
    let (design, zero) = (&objective.design, F64::splat(simd, 0.0));
    let (k, width) = (objective.settings.n_labels, design.n_columns);
    point.gradient.fill(zero);
    let unknowns = &F64::flatten(&point.position)[..width * k];
    let gradient = &mut F64::flatten_mut(&mut point.gradient)[..width * k];
    let (mut value, mut squares) = (0.0, 0.0);
    let mut measured = objective.blocks.as_mut().filter(|_| measures_blocks);
    if let Some(blocks) = &mut measured {
        blocks.clear();
    }
    for start in (0..design.coefficients_start).step_by(BLOCK_TILES) {
        if objective.watch.interrupted() {
            return Err(Error::Interrupted);
        }
        let end = (start + BLOCK_TILES).min(design.coefficients_start);
        let tiles = &design.tiles[start * width..end * width];
        let scores = &mut objective.scores[..(end - start) * k];
        multiply(simd, tiles, unknowns, k, scores);
        let n_of_data = design.penalty_start.clamp(start, end) - start;
        let (of_data, of_penalty) = scores.split_at_mut(n_of_data * k);
        let mut losses = zero;
        for (i, scores) in (start..).zip(of_data.chunks_exact_mut(k)) {
            let (labels, weights) = (objective.labels[i], objective.weights[i]);
            let (loss, allowed) = (
                &mut objective.loss,
                objective.allowed.get(i * k..(i + 1) * k),
            );
            losses += row_loss::evaluate(simd, loss, labels, allowed, weights, scores)?;
        }
        // The penalty is half of its scores' squares, so they are their own gradient.
        value += losses.sum() + 0.5 * dot(simd, of_penalty, of_penalty);
        squares += dot(simd, of_data, of_data);
        add_transposed(simd, tiles, scores, [width, k], gradient);
        if let Some(blocks) = &mut measured {
            blocks::measure(simd, blocks, tiles, scores, n_of_data * k, objective.factor);
        }
    }
    (point.value, point.forces) = (value, squares.sqrt());
    Ok(())
}
