//! From rules to a small diagram: try label orders, flatten the first that fits, then improve it.

mod builder;
mod counts;
mod intersect;
mod layers;
mod orders;
mod progress;
mod sift;
mod windows;

use std::cmp::Reverse;

use biodivine_lib_bdd::Bdd;

use super::diagram::Diagram;
use super::formula::Formula;
use super::hierarchy::Hierarchy;
use crate::driver::Run;
use crate::{Error, Result};
use builder::Builder;
pub use intersect::intersect;
use progress::{Attempt, Progress, Stop};

/// A node limit under which an attempt costs next to nothing.
const CHEAP_LIMIT: usize = 20_000;
/// Past this many edges, even choosing a hierarchy's orders takes long.
const CHEAP_EDGES: usize = 100_000;
const CONTRADICTORY: &str = "the rules are contradictory: no label vector satisfies them all.";

/// Compiles rules, holding no diagram of more than `max_nodes` nodes on the way. Reports the
/// percentage done.
pub fn compile(run: &Run, formula: &Formula, max_nodes: usize) -> Result<Diagram> {
    compile_if_fits(run, formula, max_nodes)?.ok_or_else(|| too_large(max_nodes))
}

/// What [`compile`] gives, unless that needs more than `max_nodes` nodes.
pub fn compile_if_fits(run: &Run, formula: &Formula, max_nodes: usize) -> Result<Option<Diagram>> {
    let progress = Progress::new(run);
    let mut orders = orders::candidates(formula, run)?;
    let as_given: Vec<u32> = (0..formula.n_labels as u32).collect();
    let limits = limits(formula.n_labels, max_nodes);
    for (round, &limit) in limits.iter().enumerate() {
        // An attempt takes about as long as its limit is large.
        let rest: usize = limits[round..].iter().sum();
        let share = limit as f64 / (rest * (orders.len() + 2)) as f64;
        if let Some(diagram) = try_orders(formula, &mut orders, limit, &progress, share)? {
            return Ok(Some(diagram));
        }
        progress.begin(2.0 * share);
        let built = Builder::new(formula, &as_given, limit, &progress).conjoin_by_windows();
        if let Some(diagram) = conclude(built, formula, &as_given, limit, &progress)? {
            return Ok(Some(diagram));
        }
        // Only the two orders that got furthest go on to the expensive rounds.
        if limit > CHEAP_LIMIT {
            orders.truncate(2);
        }
    }
    Ok(None)
}

/// What [`compile`] gives, if it finds that at once.
pub fn compile_if_cheap(
    run: &Run,
    hierarchy: &Hierarchy,
    max_nodes: usize,
) -> Result<Option<Diagram>> {
    if hierarchy.n_edges() > CHEAP_EDGES {
        return Ok(None);
    }
    let formula = hierarchy.formula();
    let mut orders = orders::candidates(&formula, run)?;
    let limit = limits(formula.n_labels, max_nodes)[0];
    try_orders(&formula, &mut orders, limit, &Progress::new(run), 0.2)
}

/// Limits rise in rounds, so a bad order never costs much more than the good one after it.
fn limits(n_labels: usize, max_nodes: usize) -> Vec<usize> {
    // Nodes are numbered with 32 bits.
    let max_nodes = max_nodes.min(1 << 31);
    let first = max_nodes.min(CHEAP_LIMIT.max(4 * n_labels));
    let next = |&limit: &usize| (limit < max_nodes).then(|| max_nodes.min(limit.saturating_mul(8)));
    std::iter::successors(Some(first), next).collect()
}

/// The diagram of the first order that fits. If none does, those that got furthest come first.
fn try_orders(
    formula: &Formula,
    orders: &mut Vec<Vec<u32>>,
    limit: usize,
    progress: &Progress,
    share: f64,
) -> Result<Option<Diagram>> {
    let mut failures = Vec::new();
    for order in orders.drain(..) {
        progress.begin(share);
        let mut builder = Builder::new(formula, &order, limit, progress);
        let built = builder.conjoin(formula.n_rules());
        match conclude(built, formula, &order, limit, progress)? {
            None => failures.push((builder.n_conjoined(), order)),
            diagram => return Ok(diagram),
        }
    }
    failures.sort_by_key(|&(n_conjoined, _)| Reverse(n_conjoined));
    orders.extend(failures.into_iter().map(|(_, order)| order));
    Ok(None)
}

/// The finished diagram of an attempt, or `None` if it is too large.
fn conclude(
    built: Attempt<Bdd>,
    formula: &Formula,
    order: &[u32],
    limit: usize,
    progress: &Progress,
) -> Result<Option<Diagram>> {
    if built.as_ref().is_ok_and(Bdd::is_false) {
        return Err(contradiction(formula, order, progress));
    }
    progress.advance(1, 1);
    match built.and_then(|bdd| layers::flatten(&bdd, order, limit, progress)) {
        Ok(diagram) => finish(diagram, progress).map(Some),
        Err(Stop::TooLarge) => Ok(None),
        Err(Stop::Interrupted) => Err(Error::Interrupted),
    }
}

fn finish(diagram: Diagram, progress: &Progress) -> Result<Diagram> {
    progress.begin(1.0);
    sift::sift(diagram, progress).map_err(|_| Error::Interrupted)
}

fn too_large(max_nodes: usize) -> Error {
    Error::Invalid(format!(
        "the rules need a decision diagram of more than max_nodes={max_nodes} nodes. Raise \
         max_nodes, which costs memory and time per row; or drop rules that tie distant groups of \
         labels together; or list related labels next to each other."
    ))
}

/// Names the first rule that cannot hold with those before it, if that is cheap to find.
fn contradiction(formula: &Formula, order: &[u32], progress: &Progress) -> Error {
    progress.begin(0.0);
    let (mut satisfiable, mut unsatisfiable) = (0, formula.n_rules());
    while unsatisfiable - satisfiable > 1 {
        let n_rules = satisfiable.midpoint(unsatisfiable);
        match Builder::new(formula, order, CHEAP_LIMIT, progress).conjoin(n_rules) {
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
