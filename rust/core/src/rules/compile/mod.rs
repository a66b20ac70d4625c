//! From rules to a small diagram: try label orders, flatten the first that fits, then improve it.

mod builder;
mod flatten;
mod orders;
mod sift;

use std::cmp::Reverse;

use super::diagram::Diagram;
use super::formula::Formula;
use crate::driver::Run;
use crate::{Error, Result};
use builder::{Builder, Stop};

/// A node limit under which an attempt costs next to nothing.
const CHEAP_LIMIT: usize = 20_000;

/// Compiles rules, holding no diagram of more than `max_nodes` nodes on the way.
pub fn compile(run: &Run, formula: &Formula, max_nodes: usize) -> Result<Diagram> {
    // Nodes are numbered with 32 bits.
    let max_nodes = max_nodes.min(1 << 31);
    let mut orders = orders::candidates(formula, run)?;
    // Limits rise in rounds, so a bad order never costs much more than the good one after it.
    let mut limit = max_nodes.min(CHEAP_LIMIT.max(4 * formula.n_labels));
    loop {
        let mut failures = Vec::new();
        for order in orders {
            let mut builder = Builder::new(formula, &order, limit, run);
            let flat = match builder.conjoin(formula.n_rules()) {
                Ok(bdd) if bdd.is_false() => return Err(contradiction(formula, &order, run)),
                Ok(bdd) => flatten::flatten(&bdd, &order, limit),
                Err(Stop::TooLarge) => None,
                Err(Stop::Interrupted) => return Err(Error::Interrupted),
            };
            match flat {
                Some(diagram) => return sift::sift(diagram, run),
                None => failures.push((builder.n_conjoined(), order)),
            }
        }
        if limit == max_nodes {
            return Err(Error::Invalid(format!(
                "the rules need a decision diagram of more than max_nodes={max_nodes} nodes. \
                 Raise max_nodes, which costs memory and time per row; or drop rules that tie \
                 distant groups of labels together; or list related labels next to each other."
            )));
        }
        // Only the two orders that got furthest go on to the expensive rounds.
        failures.sort_by_key(|&(n_conjoined, _)| Reverse(n_conjoined));
        let n_kept = if limit > CHEAP_LIMIT {
            2
        } else {
            failures.len()
        };
        orders = failures
            .into_iter()
            .take(n_kept)
            .map(|(_, order)| order)
            .collect();
        limit = max_nodes.min(limit.saturating_mul(8));
    }
}

/// Names the first rule that cannot hold with those before it, if that is cheap to find.
fn contradiction(formula: &Formula, order: &[u32], run: &Run) -> Error {
    const CONTRADICTORY: &str = "the rules are contradictory: no label vector satisfies them all.";
    let (mut satisfiable, mut unsatisfiable) = (0, formula.n_rules());
    while unsatisfiable - satisfiable > 1 {
        let n_rules = satisfiable.midpoint(unsatisfiable);
        match Builder::new(formula, order, CHEAP_LIMIT, run).conjoin(n_rules) {
            Ok(bdd) if bdd.is_false() => unsatisfiable = n_rules,
            Ok(_) => satisfiable = n_rules,
            Err(Stop::TooLarge) => {
                return Error::Invalid(format!("{CONTRADICTORY} Remove or weaken some."));
            }
            Err(Stop::Interrupted) => return Error::Interrupted,
        }
    }
    let place = formula.place(satisfiable);
    Error::Invalid(match formula.labels(satisfiable).next() {
        None => format!("{CONTRADICTORY} The rule at {place} is empty, so it never holds."),
        Some(_) => format!(
            "{CONTRADICTORY} They first become so at {place}: correct that rule or an earlier one."
        ),
    })
}
