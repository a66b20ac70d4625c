//! The relative error of cross-entropy against the best joint distribution.

use std::collections::HashMap;

use super::solver::{Detail, Solver};
use crate::array::{Allowed, View};
use crate::driver::Run;
use crate::loss::{self, Errors, Inputs, Loss};
use crate::rules::Diagram;
use crate::rules::check::ensure_binary;
use crate::simd::{F64, Flags64, Isa, simd};
use crate::{Infeasible, Result};

/// The label vectors on which the true distribution is given.
pub struct Outcomes {
    n_labels: usize,
    vectors: Vec<bool>,
    allowed: Vec<bool>,
    /// Each outcome that was listed before, with its first place.
    repeats: Vec<(usize, usize)>,
}

impl Outcomes {
    pub fn new(diagram: &Diagram, outcomes: &View) -> Result<Self> {
        let n_labels = diagram.n_labels();
        let mut vectors = Vec::new();
        let mut numbers = vec![0.0; n_labels];
        for row in 0..outcomes.n_rows() {
            outcomes.read(row, 0, &mut numbers);
            ensure_binary("outcomes", row, &numbers)?;
            vectors.extend(numbers.iter().map(|&number| number == 1.0));
        }
        let mut places = HashMap::new();
        let repeats = (vectors.chunks(n_labels).enumerate())
            .map(|(place, vector)| (place, *places.entry(vector).or_insert(place)))
            .filter(|(place, first)| place != first)
            .collect();
        let allowed = vectors
            .chunks(n_labels)
            .map(|vector| diagram.allows(|label| vector[label]))
            .collect();
        Ok(Self {
            n_labels,
            vectors,
            allowed,
            repeats,
        })
    }

    /// The additions that a row takes.
    pub(super) fn n_additions(&self) -> usize {
        self.vectors.len()
    }

    /// KL(p ‖ q) and p_A · KL(p|A ‖ q|A), and the rows where q|A exists.
    #[simd]
    pub(super) fn relative_errors<S: Isa>(
        &self,
        simd: S,
        solver: &mut Solver<S>,
        probs: &mut [F64<S>],
        log_weights: &mut [F64<S>],
    ) -> (Errors<S>, Flags64<S>) {
        let zero = F64::splat(simd, 0.0);
        for &(place, first) in &self.repeats {
            let repeated = std::mem::replace(&mut probs[place], zero);
            probs[first] += repeated;
        }
        let mut total = zero;
        for &p in &*probs {
            total += p;
        }
        for (log_weight, weight) in log_weights.iter_mut().zip(solver.wide_weights()) {
            *log_weight = weight.ln();
        }
        let model = solver.solve_allowed(simd, Detail::Nothing);

        let (mut inside, mut outside, mut p_allowed) = (zero, zero, zero);
        for ((vector, &allowed), &p) in self
            .vectors
            .chunks(self.n_labels)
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
        (errors, model.possible)
    }
}

/// Fails unless each row is a distribution, as the other relative errors demand.
pub(super) fn check_probs(run: &Run, probs: &View) -> Result<()> {
    let inputs = Inputs {
        loss: Loss::new("cross_entropy", 0.0)?,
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
