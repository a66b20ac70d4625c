//! The relative error of cross-entropy against the best joint distribution.

use std::collections::HashMap;

use super::solver::{TrellisSolver, ensure_possible};
use super::tile::Tile;
use crate::array::{Allowed, View};
use crate::driver::{Claim, Run, Watch, Workload};
use crate::loss::{self, ErrorTargets, Errors, Inputs, Loss};
use crate::rules::check::ensure_binary;
use crate::rules::event::{Event, LogProb};
use crate::rules::graph::{Graph, Paths, Row};
use crate::rules::semiring::{Probability, ROWS};
use crate::rules::store::store;
use crate::rules::{Constraint, Diagram};
use crate::simd::{F64, Isa, simd};
use crate::{Infeasible, Result, dispatch};

/// The label vectors on which the true distribution is given.
pub struct Outcomes<'a> {
    diagram: &'a Diagram,
    vectors: Vec<bool>,
    allowed: Vec<bool>,
    /// Each outcome that was listed before, with its first place.
    repeats: Vec<(usize, usize)>,
}

impl<'a> Outcomes<'a> {
    pub fn new(diagram: &'a Diagram, outcomes: &View) -> Result<Self> {
        let n_labels = diagram.n_labels();
        let (mut vectors, mut allowed) = (Vec::new(), Vec::new());
        let mut numbers = vec![0.0; n_labels];
        for row in 0..outcomes.n_rows() {
            outcomes.read(row, 0, &mut numbers);
            ensure_binary("outcomes", row, &numbers)?;
            allowed.push(diagram.allows(&numbers));
            vectors.extend(numbers.iter().map(|&number| number == 1.0));
        }
        let mut places = HashMap::new();
        let repeats = (vectors.chunks(n_labels).enumerate())
            .map(|(place, vector)| (place, *places.entry(vector).or_insert(place)))
            .filter(|(place, first)| place != first)
            .collect();
        Ok(Self {
            diagram,
            vectors,
            allowed,
            repeats,
        })
    }

    pub fn workload(&self, scores: &View) -> Workload {
        let mut workload = self.diagram.workload(scores);
        // An addition takes about an eighth of the time of a score.
        workload.row_cost += self.vectors.len() / 8;
        workload
    }

    /// Each row of `probs` is a true distribution on the outcomes.
    pub fn relative_error(
        &self,
        run: &Run,
        scores: &View,
        probs: &View,
        targets: ErrorTargets,
    ) -> Result<()> {
        check_probs(run, probs)?;
        let level = run.level;
        let outcome = run.rows(self.workload(scores), |claims| {
            dispatch!(level, simd => {
                let watch = claims.watch();
                let mut solver = TrellisSolver::new(simd, self.diagram, scores, watch);
                let mut probs_tile = vec![F64::splat(simd, 0.0); probs.row_len()];
                claims.try_for_each(|mut claim| {
                    solver.load(simd, &claim, false)?;
                    solver.transfer.load(probs, &claim, &mut probs_tile);
                    let (mut errors, model) =
                        self.errors(simd, &mut solver.tile, &mut probs_tile, &mut solver.results);
                    for lane in model.doubtful.within(&claim) {
                        let mut row = Row::default();
                        self.diagram.read(simd, scores, claim.rows().start + lane, &mut row)?;
                        let probs: Vec<_> = probs_tile.iter().map(|p| p.as_slice()[lane]).collect();
                        errors.constrained.as_mut_slice()[lane] =
                            self.exact_constrained(&row, &probs, watch)?;
                    }
                    store_errors(simd, errors, &targets, &mut claim);
                    ensure_possible(simd, model, &claim).map(drop)
                })
            })
        });
        outcome.map(drop)
    }

    /// KL(p ‖ q) and p_A · KL(p|A ‖ q|A), and q(A).
    #[simd]
    fn errors<S: Isa>(
        &self,
        simd: S,
        tile: &mut Tile<Diagram, S>,
        probs: &mut [F64<S>],
        log_weights: &mut [F64<S>],
    ) -> (Errors<S>, LogProb<S>) {
        let zero = F64::splat(simd, 0.0);
        for &(place, first) in &self.repeats {
            let repeated = std::mem::replace(&mut probs[place], zero);
            probs[first] += repeated;
        }
        let mut total = zero;
        for &p in &*probs {
            total += p;
        }
        for (log_weight, weight) in log_weights.iter_mut().zip(tile.extended_weights()) {
            *log_weight = weight.ln();
        }
        let model = tile.log_partition(simd);

        let (mut inside, mut outside, mut p_allowed) = (zero, zero, zero);
        for ((vector, &allowed), &p) in self
            .vectors
            .chunks(self.diagram.n_labels())
            .zip(&self.allowed)
            .zip(&*probs)
        {
            let mut log_q = zero;
            for (pair, &on) in log_weights.as_chunks::<2>().0.iter().zip(vector) {
                log_q += pair[usize::from(on)];
            }
            let p = p / total;
            let term = p.weigh(p.ln() - log_q);
            if allowed {
                inside += term;
                p_allowed += p;
            } else {
                outside += term;
            }
        }
        // Bounded, so that two overflows give +∞ and not NaN.
        let constrained = inside + p_allowed.weigh(model.log.max(f64::MIN) - p_allowed.ln());
        let errors = Errors {
            unconstrained: (inside + outside).max(0.0),
            constrained: constrained.max(0.0),
        };
        (errors, model)
    }

    /// p_A · KL(p|A ‖ q|A), without subtracting ln q(A) from ln q(y).
    #[cold]
    fn exact_constrained(&self, row: &Row, probs: &[f64], watch: Watch) -> Result<f64> {
        let paths = Paths::new(self.diagram, row, Event::Allowed, watch)?;
        let outcomes = self.vectors.chunks(self.diagram.n_labels()).zip(probs);
        let inside: Vec<_> = (outcomes.zip(&self.allowed))
            .filter_map(|((vector, &p), &allowed)| (allowed && p > 0.0).then_some((vector, p)))
            .collect();
        let p_allowed: f64 = inside.iter().map(|&(_, p)| p).sum();
        let (total, mut error) = (probs.iter().sum::<f64>(), 0.0);
        for (vector, p) in inside {
            let log_q = paths.log_prob_of(|label| vector[label].into());
            error += p / total * (libm::log(p / p_allowed) - log_q);
        }
        Ok(error.max(0.0))
    }
}

#[simd]
fn store_errors<S: Isa>(_: S, errors: Errors<S>, targets: &ErrorTargets, claim: &mut Claim) {
    store(&[errors.unconstrained], &targets.unconstrained, claim);
    store(&[errors.constrained], &targets.constrained, claim);
    store(&[errors.gap()], &targets.gap, claim);
    store(
        &[errors.violated(loss::Threshold::ROUNDING).keep(1.0)],
        &targets.violated,
        claim,
    );
    targets
        .rejected
        .write(claim, &[0u8; ROWS][..claim.rows().len()]);
}

/// Fails unless each row is a distribution, as the other relative errors demand.
fn check_probs(run: &Run, probs: &View) -> Result<()> {
    let inputs = Inputs {
        loss: Loss::new("cross_entropy", &[])?,
        n_rows: probs.n_rows(),
        n_labels: probs.row_len(),
        scores: None,
        probs: Some(probs.clone()),
        allowed: Allowed::All,
        fill: f64::NEG_INFINITY,
        infeasible: Infeasible::Raise,
    };
    loss::check(run, &inputs)
}
