//! One run of adaptive multilevel splitting, within a band of masks.

use super::Problem;
use super::masks::Band;
use super::merit::{Merits, VIOLATION};
use super::state::{Move, Part, Reach, States};
use crate::driver::Watch;
use crate::loss::TILE_ROWS;
use crate::montecarlo::Instances;
use crate::random::{Key, Stream};
use crate::simd::{F64, Isa, simd};
use crate::{Error, Result};

/// One particle in this many survives a level, which gives the least variance for the work.
const SURVIVAL: usize = 5;

/// A small step of all labels suits a narrow region, and a new draw of a few suits the labels that
/// hardly matter there.
const MOVES: [Move; 7] = [
    Move::new(Part::Noise, Reach::Step(0.7)),
    Move::new(Part::Probs, Reach::Step(0.7)),
    Move::new(Part::Noise, Reach::Redraw(0.5)),
    Move::new(Part::Probs, Reach::Redraw(0.5)),
    Move::new(Part::Both, Reach::Step(0.7)),
    Move::new(Part::Both, Reach::Redraw(0.5)),
    Move::new(Part::Mask, Reach::Redraw(0.5)),
];
/// The moves that each level makes.
const CYCLE: [usize; 9] = [0, 1, 2, 3, 0, 1, 4, 5, 6];
/// Of a move that is far too large for the level.
const MAX_TRIES: usize = 3;

pub struct Outcome {
    /// An estimate of the chance of a violation with a mask in the band.
    pub rate: f64,
    /// The least such chance that the run would have seen, had its merits led the way.
    pub depth: f64,
    pub n_evaluations: u64,
    /// The clearest violation, and its merit.
    pub example: Option<(f64, Instances)>,
}

pub struct Splitter<'a, S: Isa> {
    states: States<'a, S>,
    merits: Merits<S>,
    watch: Watch<'a>,
    /// A state for each tile of particles, and their merits.
    particles: Vec<F64<S>>,
    values: Vec<F64<S>>,
    /// Room for as many states.
    spare: Vec<F64<S>>,
    n_evaluations: u64,
}

impl<'a, S: Isa> Splitter<'a, S> {
    pub fn new(simd: S, problem: &'a Problem<'a>, watch: Watch<'a>) -> Result<Self> {
        let Problem { draws, masks, loss } = problem;
        Ok(Self {
            states: States::new(simd, draws, masks, watch)?,
            merits: Merits::new(loss, draws.n_labels, draws.fill)?,
            watch,
            particles: Vec::new(),
            values: Vec::new(),
            spare: Vec::new(),
            n_evaluations: 0,
        })
    }

    /// Below the chance `cutoff`, the run goes on only by Russian roulette, which saves the work on
    /// bands that hardly count and adds no bias. With none, this is plain sampling.
    #[simd]
    pub fn run(
        &mut self,
        simd: S,
        key: Key,
        band: &Band,
        n_tiles: usize,
        cutoff: Option<f64>,
    ) -> Result<Outcome> {
        let (size, n) = (self.states.size(), n_tiles * TILE_ROWS);
        let stream = &mut Stream::new(simd, key);
        self.particles.resize(n_tiles * size, F64::splat(simd, 0.0));
        self.spare.resize(n_tiles * size, F64::splat(simd, 0.0));
        self.values.clear();
        self.n_evaluations = 0;
        for state in self.particles.chunks_mut(size) {
            self.states.draw(stream, band, state);
            self.states.load(stream, state)?;
            self.values
                .push(self.merits.of(simd, &mut self.states.tile)?);
        }
        self.count_sweep()?;

        let mut chance = band.chance;
        let mut moves = MOVES;
        loop {
            let values = F64::flatten(&self.values);
            let ranked = &mut values.to_vec();
            let (_, &mut level, _) =
                ranked.select_nth_unstable_by(n / SURVIVAL, |a, b| b.total_cmp(a));
            // Ties with the level all go, so that the survivors' share is a fair estimate.
            let is_last = level > VIOLATION || cutoff.is_none();
            let level = if is_last { VIOLATION } else { level };
            let survivors: Vec<_> = (0..n).filter(|&i| values[i] > level).collect();
            let depth = chance / n as f64;
            chance *= survivors.len() as f64 / n as f64;
            let cutoff = cutoff.unwrap_or_default();
            if is_last || survivors.is_empty() {
                return self.outcome(stream, chance, depth);
            }
            if chance < stream.uniform().as_slice()[0] * cutoff {
                return self.outcome(stream, 0.0, cutoff);
            }
            chance = chance.max(cutoff);
            self.resample(&survivors, stream.uniform().as_slice()[0]);
            for i in CYCLE {
                for _ in 0..MAX_TRIES {
                    let acceptance = self.sweep(simd, stream, band, moves[i], level)?;
                    if adapt(&mut moves[i], acceptance) {
                        break;
                    }
                }
            }
        }
    }

    /// Replaces the particles by copies of the survivors, each equally often on average.
    fn resample(&mut self, survivors: &[usize], uniform: f64) {
        let (size, old_values) = (self.states.size(), F64::flatten(&self.values).to_vec());
        let (old, new) = (
            F64::flatten(&self.particles),
            F64::flatten_mut(&mut self.spare),
        );
        let start = |i: usize| i / TILE_ROWS * TILE_ROWS * size + i % TILE_ROWS;
        let offset = (uniform * survivors.len() as f64) as usize;
        for (i, value) in F64::flatten_mut(&mut self.values).iter_mut().enumerate() {
            let parent = survivors[(i + offset) % survivors.len()];
            *value = old_values[parent];
            for j in (0..size * TILE_ROWS).step_by(TILE_ROWS) {
                new[start(i) + j] = old[start(parent) + j];
            }
        }
        std::mem::swap(&mut self.particles, &mut self.spare);
    }

    /// Tries a move on every particle, and returns the share that stayed above the level with it.
    #[simd]
    fn sweep(
        &mut self,
        simd: S,
        stream: &mut Stream<S>,
        band: &Band,
        kind: Move,
        level: f64,
    ) -> Result<f64> {
        let (size, mut n_taken) = (self.states.size(), 0);
        let trial = &mut self.spare[..size];
        for (state, value) in self.particles.chunks_mut(size).zip(&mut self.values) {
            self.states.propose(stream, band, kind, state, trial);
            self.states.load(stream, trial)?;
            let merit = self.merits.of(simd, &mut self.states.tile)?;
            let is_taken = merit.gt(level);
            *value = is_taken.select(merit, *value);
            for (old, &new) in state.iter_mut().zip(&*trial) {
                *old = is_taken.select(new, *old);
            }
            n_taken += is_taken.to_bits().count_ones();
        }
        self.count_sweep()?;
        Ok(f64::from(n_taken) / (self.values.len() * TILE_ROWS) as f64)
    }

    fn count_sweep(&mut self) -> Result<()> {
        let count = (self.values.len() * TILE_ROWS) as u64;
        self.n_evaluations += count;
        self.watch.report(count);
        match self.watch.interrupted() {
            true => Err(Error::Interrupted),
            false => Ok(()),
        }
    }

    fn outcome(&mut self, stream: &mut Stream<S>, rate: f64, depth: f64) -> Result<Outcome> {
        let values = F64::flatten(&self.values).iter().copied().enumerate();
        let mut example = None;
        if let Some((i, merit)) = values.max_by(|a, b| a.1.total_cmp(&b.1))
            && merit > VIOLATION
        {
            let size = self.states.size();
            self.states
                .load(stream, &self.particles[i / TILE_ROWS * size..][..size])?;
            let ([tile], lane) = (&self.states.tile, i % TILE_ROWS);
            let row = |columns: &[F64<S>]| columns.iter().map(|x| x.as_slice()[lane]).collect();
            let instance = Instances {
                scores: row(&tile.scores),
                probs: row(&tile.probs),
                allowed: (tile.allowed.iter().map(|x| x.to_bits() >> lane & 1 == 1)).collect(),
            };
            example = Some((merit, instance));
        }
        Ok(Outcome {
            rate,
            depth,
            n_evaluations: self.n_evaluations,
            example,
        })
    }
}

/// Resizes a move for a good share of acceptances, and says whether it had enough of them.
fn adapt(kind: &mut Move, acceptance: f64) -> bool {
    let (size, aim) = match &mut kind.reach {
        Reach::Step(step) => (step, 0.35),
        Reach::Redraw(chance) => (chance, 0.5),
    };
    *size = (*size * (acceptance / aim).clamp(0.1, 2.0)).clamp(1e-20, 1.0);
    acceptance > aim / 2.0 || kind.part == Part::Mask
}
