//! Rules given as a tree or a directed acyclic graph of labels.

use super::{checked_label_count, quoted};
use crate::rules::formula::Formula;
use crate::{Error, Result};

const NO_PARENT: i64 = -1;

/// The rules that each label implies its parents. `names` only serve messages.
pub fn from_hierarchy(parents: &[Vec<i64>], names: Option<&[String]>) -> Result<Formula> {
    let n_labels = checked_label_count(parents.len())?;
    let mut formula = Formula::new(n_labels, "label");
    let mut edges = vec![Vec::new(); n_labels];
    for (label, parents) in parents.iter().enumerate() {
        for &parent in parents.iter().filter(|&&parent| parent != NO_PARENT) {
            if !(0..n_labels as i64).contains(&parent) {
                return Err(Error::Invalid(format!(
                    "parents[{label}] names the label {parent}, but the labels are 0 to {}. \
                     Use -1 for a label without a parent.",
                    n_labels - 1
                )));
            }
            edges[label].push(parent as usize);
            formula.push_clause(&[-(label as i64 + 1), parent + 1], label);
        }
    }
    match find_cycle(&edges) {
        Some(cycle) => Err(cycle_error(&cycle, names)),
        None => Ok(formula),
    }
}

/// Labels of which each has the next as a parent, and the last has the first.
fn find_cycle(parents: &[Vec<usize>]) -> Option<Vec<usize>> {
    #[derive(Clone, Copy, PartialEq)]
    enum State {
        New,
        OnPath,
        Cleared,
    }
    let mut states = vec![State::New; parents.len()];
    let mut unexplored: Vec<_> = parents.iter().map(|parents| parents.iter()).collect();
    for start in 0..parents.len() {
        let mut path = vec![start];
        while let Some(&label) = path.last() {
            states[label] = State::OnPath;
            match unexplored[label]
                .next()
                .map(|&parent| (parent, states[parent]))
            {
                Some((parent, State::New)) => path.push(parent),
                Some((parent, State::OnPath)) => {
                    return Some(
                        path.into_iter()
                            .skip_while(|&label| label != parent)
                            .collect(),
                    );
                }
                Some((_, State::Cleared)) => {}
                None => {
                    states[label] = State::Cleared;
                    path.pop();
                }
            }
        }
    }
    None
}

fn cycle_error(cycle: &[usize], names: Option<&[String]>) -> Error {
    const SHOWN: usize = 10;
    let name = |&label: &usize| match names.and_then(|names| names.get(label)) {
        Some(name) => quoted(name),
        None => label.to_string(),
    };
    let mut steps: Vec<_> = cycle.iter().take(SHOWN).map(name).collect();
    if cycle.len() > SHOWN {
        steps.push("...".into());
    }
    steps.push(name(&cycle[0]));
    Error::Invalid(format!(
        "parents has a cycle: {}. No label may be its own ancestor; give a root the parent -1.",
        steps.join(" -> ")
    ))
}
