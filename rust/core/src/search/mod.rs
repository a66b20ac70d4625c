//! The search for the instance with the largest gap.
//!
//! The gap is full of kinks, steps and plateaus, and is largest on ties and boundaries, so there
//! is no gradient to follow. Small populations, the islands, evolve apart from one another, by
//! differential evolution and by moves that make and keep ties. After each round only the best
//! islands go on.
//!
//! An island has its own random numbers, and this module uses basic arithmetic alone. So the
//! result is the same bits on any number of threads and any CPU.

mod built_in;
mod candidate;
mod dice;
mod island;
mod moves;
mod starts;

pub use built_in::search;
pub use candidate::{Candidate, Label, Space};
pub use island::POPULATION;

use crate::random::Key;
use crate::{Result, ensure};
use island::Island;

pub const MAX_SEARCHED_LABELS: usize = 1024;

/// The best `n_islands` islands evolve for `n_generations`.
#[derive(Clone, Copy, Debug)]
pub struct Round {
    pub n_islands: usize,
    pub n_generations: usize,
}

/// Where to search, for how long, and with which random numbers.
#[derive(Clone, Debug)]
pub struct Plan {
    space: Space,
    rounds: Vec<Round>,
    seed: u64,
}

impl Plan {
    pub fn new(space: Space, rounds: Vec<Round>, seed: u64) -> Result<Self> {
        ensure!(
            (2..=MAX_SEARCHED_LABELS).contains(&space.n_labels),
            "n_classes must be from 2 to {MAX_SEARCHED_LABELS}, not {}",
            space.n_labels
        );
        ensure!(
            space.low < space.high && space.width().is_finite(),
            "the box of scores from {} to {} is empty or unbounded",
            space.low,
            space.high
        );
        let is_idle = |round: &Round| round.n_islands == 0 || round.n_generations == 0;
        ensure!(
            !rounds.is_empty() && !rounds.iter().any(is_idle),
            "a search needs a round, and each round an island and a generation"
        );
        Ok(Self {
            space,
            rounds,
            seed,
        })
    }

    /// Plays the rounds. `advance` evolves some islands for a number of generations.
    fn play<E>(
        &self,
        mut advance: impl FnMut(&mut [Island], usize) -> std::result::Result<(), E>,
    ) -> std::result::Result<Candidate, E> {
        let key = Key::new(self.seed);
        let mut islands: Vec<_> = (0..self.rounds[0].n_islands)
            .map(|i| Island::new(self.space, key.child(i as u64)))
            .collect();
        for round in &self.rounds {
            islands.truncate(round.n_islands);
            advance(&mut islands, round.n_generations)?;
            islands.sort_by(|a, b| b.best().merit.total_cmp(&a.best().merit));
        }
        Ok(islands[0].best().clone())
    }
}

/// The best candidate under a loss that the caller computes, a generation of all islands at once.
///
/// `judge` gives optimal scores to the candidates that ask for them, and sets every merit.
pub fn search_with<E>(
    plan: &Plan,
    mut judge: impl FnMut(&mut [Candidate]) -> std::result::Result<(), E>,
) -> std::result::Result<Candidate, E> {
    plan.play(|islands, n_generations| island::evolve(islands, n_generations, &mut judge))
}
