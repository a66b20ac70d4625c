//! Where a search looks, and for how long.

use super::{POPULATION, Space};
use crate::loss::Loss;
use crate::{Result, ensure};

pub const MAX_SEARCHED_LABELS: usize = 1024;
const MAX_EVALUATIONS: u64 = 3_000_000;
/// The terms that a search may compute, which is what limits it for many labels.
const MAX_WORK: usize = 2_000_000_000;
/// A sigmoid is flat to the last bit well within this distance.
const REACH: f64 = 50.0;
const ABOVE_FILL: f64 = 1e-3;
/// Scores above a higher fill would be too coarse to search.
const MAX_FILL: f64 = 1e6;

/// The best `n_islands` islands evolve for `n_generations`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Round {
    pub n_islands: usize,
    pub n_generations: usize,
}

#[derive(Clone, Debug)]
pub struct Plan {
    pub(super) loss: Loss,
    /// If it is finite, the box of scores lies above it.
    pub(super) fill: f64,
    pub space: Space,
    pub(super) rounds: [Round; 3],
}

impl Plan {
    /// `budget` lowers the number of instances to try, unless the loss calls back.
    pub fn new(loss: Loss, n_labels: usize, fill: f64, budget: Option<u64>) -> Result<Self> {
        ensure!(
            (2..=MAX_SEARCHED_LABELS).contains(&n_labels),
            "n_classes must be from 2 to {MAX_SEARCHED_LABELS}, not {n_labels}"
        );
        ensure!(
            fill <= MAX_FILL,
            "fill must be at most 1e6 in a search, not {fill:?}"
        );
        loss.check_labels(n_labels)?;
        let properties = loss.properties;
        let reach = REACH * properties.score_scale;
        let space = Space {
            n_labels,
            low: (-reach).max(fill + ABOVE_FILL),
            high: reach + fill.max(0.0),
        };
        let rounds = if loss.calls_back() {
            optimised_rounds(n_labels)
        } else {
            let n_pairs = n_labels * usize::from(properties.is_pairwise);
            let row_cost = n_labels * (20 * properties.label_cost + n_pairs);
            let wanted = budget.unwrap_or(u64::MAX).min(MAX_EVALUATIONS) as usize;
            equal_rounds(wanted.min(MAX_WORK / row_cost))
        };
        Ok(Self {
            loss,
            fill,
            space,
            rounds: rounds.map(|(n_islands, n_generations)| Round {
                n_islands,
                n_generations,
            }),
        })
    }

    pub fn n_evaluations(&self) -> usize {
        let generations = |round: &Round| round.n_islands * round.n_generations;
        POPULATION * self.rounds.iter().map(generations).sum::<usize>()
    }
}

/// Three rounds of equal cost, each with a quarter of the islands of the one before.
fn equal_rounds(n_evaluations: usize) -> [(usize, usize); 3] {
    let generations = n_evaluations / (3 * POPULATION);
    let n_finalists = (generations / 2000).max(1);
    [16, 4, 1].map(|factor| {
        let n_islands = factor * n_finalists;
        (n_islands, (generations / n_islands).max(4))
    })
}

/// Each evaluation is two optimisations, whose cost grows faster than K².
fn optimised_rounds(n_labels: usize) -> [(usize, usize); 3] {
    let n_islands = (48 / n_labels).max(2);
    [
        (n_islands, 4),
        ((n_islands / 4).max(1), 16),
        (1, (120 / n_labels).clamp(1, 30)),
    ]
}
