//! Instances as functions of a state that can be moved a little without changing its distribution.
//!
//! A tile's state is a mask, and then blocks of normals with one for each label: the noise of the
//! scores; the proposals of the Gamma variates behind the probabilities; and, if a shape is below 1,
//! two more whose squares make the exponential that boosts it.

use super::masks::{Band, Masks};
use crate::Result;
use crate::driver::Watch;
use crate::loss::{LossTile, PROBABILITY_FLOOR, TILE_ROWS};
use crate::montecarlo::Draws;
use crate::montecarlo::plan::LowScores;
use crate::montecarlo::sampler::{Batch, Sampler, alphas, build};
use crate::montecarlo::source::{lift_above_fill, reduce_to_binary};
use crate::random::{Gamma, Stream};
use crate::simd::{F64, Isa, simd};
use crate::tile::Layout;

const NOISE: usize = 1;
const PROPOSALS: usize = 2;
const BOOSTS: usize = 3;
/// Beyond this, the noise is too small to make up for any useful change in the probabilities.
const MAX_SLOPE: f64 = 4.0;

/// What a move changes. Each kind is reversible under the distribution of the states in a band.
#[derive(Clone, Copy, PartialEq)]
pub enum Part {
    Both,
    Noise,
    /// The noise makes up for the change, so that scores which follow ln p stay where they are.
    Probs,
    Mask,
}

/// How far the normals move.
#[derive(Clone, Copy)]
pub enum Reach {
    /// Each z becomes √(1 − s²) z + s · N(0, 1), for this s.
    Step(f64),
    /// Each label gets new ones with this chance.
    Redraw(f64),
}

#[derive(Clone, Copy)]
pub struct Move {
    pub part: Part,
    pub reach: Reach,
}

impl Move {
    pub const fn new(part: Part, reach: Reach) -> Self {
        Self { part, reach }
    }
}

pub struct States<'a, S: Isa> {
    draws: &'a Draws<'a>,
    masks: &'a Masks,
    shapes: Vec<Gamma>,
    is_boosted: bool,
    scores: Box<dyn Sampler<S> + 'a>,
    /// The noise that changes a score as much as a unit of ln p does, or 0 if there is none.
    slope: f64,
    /// The length of a block, which is even as normals come in pairs.
    width: usize,
    scratch: Vec<F64<S>>,
    /// The instances of the state that was last loaded.
    pub tile: [LossTile<'a, S>; 1],
}

impl<'a, S: Isa> States<'a, S> {
    pub fn new(simd: S, draws: &'a Draws<'a>, masks: &'a Masks, watch: Watch<'a>) -> Result<Self> {
        let tile = LossTile::new(simd, Layout::Across, draws.n_labels, watch);
        let alphas = alphas(tile.tiling, &draws.probs)?;
        let width = draws.n_labels.next_multiple_of(2);
        let scale = match draws.scores.name.as_str() {
            "NoisyLogProbs" => draws.scores.number("scale")?,
            "NoisyBelief" => 1.0,
            _ => 0.0,
        };
        let slope = scale / draws.scores.number("noise")?;
        Ok(Self {
            slope: if slope.abs() <= MAX_SLOPE { slope } else { 0.0 },
            draws,
            masks,
            is_boosted: alphas.iter().any(|&alpha| alpha < 1.0),
            shapes: alphas.into_iter().map(Gamma::new).collect(),
            scores: build(tile.tiling, &draws.scores)?,
            width,
            scratch: vec![F64::splat(simd, 0.0); width],
            tile: [tile],
        })
    }

    /// The number of vectors in a state.
    pub fn size(&self) -> usize {
        self.width * (BOOSTS + 2 * usize::from(self.is_boosted))
    }

    #[simd]
    pub fn draw(&self, stream: &mut Stream<S>, band: &Band, state: &mut [F64<S>]) {
        self.masks
            .draw(stream, band, &mut state[..self.shapes.len()]);
        Stream::fill_normal(stream, &mut state[self.width..]);
        for (shape, normal) in self.shapes.iter().zip(&mut state[PROPOSALS * self.width..]) {
            let mut is_rejected = stream.uniform().ln_normal().ge(shape.at(*normal)[1]);
            while is_rejected.any() {
                *normal = is_rejected.select(stream.normal(), *normal);
                is_rejected &= stream.uniform().ln_normal().ge(shape.at(*normal)[1]);
            }
        }
    }

    #[simd]
    pub fn propose(
        &mut self,
        stream: &mut Stream<S>,
        band: &Band,
        kind: Move,
        old: &[F64<S>],
        new: &mut [F64<S>],
    ) {
        let (width, n_labels) = (self.width, self.shapes.len());
        new.copy_from_slice(old);
        let moved = match kind.part {
            Part::Mask => return self.masks.step(stream, band, &mut new[..n_labels]),
            Part::Both => NOISE * width..old.len(),
            Part::Noise => NOISE * width..PROPOSALS * width,
            Part::Probs => PROPOSALS * width..old.len(),
        };
        Stream::fill_normal(stream, &mut new[moved.clone()]);
        let (step, chance) = match kind.reach {
            Reach::Step(step) => (step, 1.0),
            Reach::Redraw(chance) => (1.0, chance),
        };
        let kept = (1.0 - step * step).sqrt();
        for (new, &old) in new[moved.clone()].iter_mut().zip(&old[moved]) {
            *new = new.fma(step, old * kept);
        }
        // Each label has a Metropolis test: the Gamma method's accepted proposals are not quite
        // normal, and the noise may have shifted. One uniform both picks the label and tests it.
        Stream::fill_uniform(stream, &mut self.scratch);
        for (j, shape) in self.shapes.iter().enumerate() {
            let uniform = self.scratch[j] * (1.0 / chance);
            let mut is_moved = uniform.lt(1.0);
            if kind.part != Part::Noise {
                let (noise, proposal) = (NOISE * width + j, PROPOSALS * width + j);
                let ([before, old_log], [after, new_log]) =
                    (shape.at(old[proposal]), shape.at(new[proposal]));
                let mut log_ratio = new_log - old_log;
                if kind.part == Part::Probs {
                    let boost = self.log_boost(new, j) - self.log_boost(old, j);
                    new[noise] = old[noise]
                        - ((after / before).max(1e-300).ln_normal() + boost) * self.slope;
                    log_ratio += (old[noise] * old[noise] - new[noise] * new[noise]) * 0.5;
                }
                is_moved &= uniform.min(1.0).ln_normal().lt(log_ratio);
            }
            for i in (NOISE * width + j..old.len()).step_by(width) {
                new[i] = is_moved.select(new[i], old[i]);
            }
        }
    }

    /// The logarithm of the factor on a label's Gamma variate.
    #[inline(always)]
    fn log_boost(&self, state: &[F64<S>], label: usize) -> F64<S> {
        if !self.is_boosted {
            return self.tile[0].tiling.splat(0.0);
        }
        let (a, b) = (
            state[BOOSTS * self.width + label],
            state[(BOOSTS + 1) * self.width + label],
        );
        a.fma(a, b * b) * (-0.5 * self.shapes[label].boost)
    }

    /// Puts a state's instances in the tile. It takes nothing from the stream.
    #[simd]
    pub fn load(&mut self, stream: &mut Stream<S>, state: &[F64<S>]) -> Result<()> {
        self.load_probs(state);
        let batch = Batch {
            tiles: &mut self.tile,
            rows: &mut [[0; TILE_ROWS]],
            first_row: None,
            scratch: &mut self.scratch,
            is_skipped: false,
            noise: Some(&state[NOISE * self.width..][..self.width]),
        };
        self.scores.sample(stream, batch)?;
        let [tile] = &mut self.tile;
        if self.draws.is_binary {
            reduce_to_binary(tile);
        }
        if self.draws.low_scores != LowScores::Keep {
            lift_above_fill(tile, self.draws);
        }
        for (allowed, label) in tile.allowed.iter_mut().zip(state) {
            *allowed = label.gt(0.0);
        }
        Ok(())
    }

    #[inline(always)]
    fn load_probs(&mut self, state: &[F64<S>]) {
        let normals = &state[PROPOSALS * self.width..];
        for ((prob, shape), &normal) in self.tile[0].probs.iter_mut().zip(&self.shapes).zip(normals)
        {
            *prob = shape.at(normal)[0];
        }
        if self.is_boosted {
            let mut top = self.log_boost(state, 0);
            for j in 0..self.shapes.len() {
                self.scratch[j] = self.log_boost(state, j);
                top = top.max(self.scratch[j]);
            }
            for (prob, &exponent) in self.tile[0].probs.iter_mut().zip(&self.scratch) {
                *prob = *prob * (exponent - top).max(-500.0).exp_nonpositive();
            }
        }
        let [tile] = &mut self.tile;
        let mut sum = tile.tiling.splat(0.0);
        for &prob in &tile.probs {
            sum += prob;
        }
        let scale = 1.0 / sum;
        for prob in &mut tile.probs {
            *prob = (*prob * scale).max(PROBABILITY_FLOOR).min(1.0);
        }
        tile.has_log_probs = false;
    }
}
