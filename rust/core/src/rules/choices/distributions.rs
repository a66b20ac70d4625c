//! The two distributions over the answers, from the model's steps.
//!
//! Both are products of a share at each node. Masking each step takes the model's own shares of the
//! allowed tokens. Conditioning first weighs each by the probability of then reaching an answer.

use super::scoring::{Scoring, top_and_log_sum};
use super::{Choices, ROOT};
use crate::{Error, Result};

pub struct Distributions {
    /// For each answer.
    pub log_conditional: Vec<f64>,
    pub log_local: Vec<f64>,
    pub conditional: Vec<f64>,
    pub local: Vec<f64>,
    pub greedy: usize,
    pub log_prob_allowed: f64,
    pub total_variation: f64,
    /// Of the local distribution from the conditional one.
    pub kl: f64,
}

impl Scoring {
    /// For use once every prefix has been scored.
    pub fn distributions(&self, choices: &Choices) -> Result<Distributions> {
        let local_paths = along_paths(choices, self.log_shares.clone());
        self.check_no_dead_end(choices, &local_paths)?;
        let (shares, log_prob_allowed) = self.conditional_shares(choices);
        let [log_local, log_conditional] = [local_paths, along_paths(choices, shares)]
            .map(|paths| Vec::from_iter(choices.leaves.iter().map(|&leaf| paths[leaf as usize])));
        let [local, conditional] = [&log_local, &log_conditional]
            .map(|logs| Vec::from_iter(logs.iter().map(|&x| libm::exp(x))));

        let (mut distance, mut kl) = (0.0, 0.0);
        for (i, &probability) in local.iter().enumerate() {
            distance += (probability - conditional[i]).abs();
            if probability > 0.0 {
                kl += probability * (log_local[i] - log_conditional[i]);
            }
        }
        let mut node = ROOT;
        while !choices.is_leaf(node) {
            node = self.best_children[node] as usize;
        }
        Ok(Distributions {
            greedy: (choices
                .leaves
                .iter()
                .position(|&leaf| leaf as usize == node))
            .unwrap_or(0),
            log_prob_allowed,
            total_variation: f64::min(distance / 2.0, 1.0),
            kl: f64::max(kl, 0.0),
            log_conditional,
            log_local,
            conditional,
            local,
        })
    }

    /// The logarithm of each node's share given the constraint, and ln q(A).
    fn conditional_shares(&self, choices: &Choices) -> (Vec<f64>, f64) {
        // Becomes the log-probability of reaching an answer from each node.
        let (mut shares, mut reach) = (self.log_shares.clone(), self.log_masses.clone());
        for node in choices.prefixes.iter().rev().map(|&node| node as usize) {
            let children = choices.children(node);
            let (own, below) = (&mut shares[children.clone()], &reach[children]);
            // A factor that all the children share is left out, as a huge one would swamp the rest.
            let possible = own.iter().zip(below).filter(|(share, _)| share.is_finite());
            let common = possible.fold(f64::MIN, |common, (_, &reach)| common.max(reach));
            for (share, reach) in own.iter_mut().zip(below) {
                *share += reach - common;
            }
            let (top, log_sum) = top_and_log_sum(own);
            for share in own.iter_mut().filter(|share| share.is_finite()) {
                *share = *share - top - log_sum;
            }
            reach[node] += common + f64::min(top + log_sum, 0.0);
        }
        (shares, reach[ROOT])
    }

    fn check_no_dead_end(&self, choices: &Choices, local_paths: &[f64]) -> Result<()> {
        let is_dead_end =
            |node: usize| local_paths[node].is_finite() && !self.log_masses[node].is_finite();
        let Some(row) = (choices.prefixes.iter()).position(|&node| is_dead_end(node as usize))
        else {
            return Ok(());
        };
        let message = format!(
            "every allowed token has the logit -inf after the prefix {}, so masking each step can \
             get stuck there: leave out the answers that begin so, or return the logits unfiltered",
            choices.shown(choices.prefixes[row] as usize)
        );
        Err(Error::Infeasible { row, message })
    }
}

/// Adds to each node's value those of its ancestors.
fn along_paths(choices: &Choices, mut values: Vec<f64>) -> Vec<f64> {
    for node in 1..values.len() {
        values[node] += values[choices.parents[node] as usize];
    }
    values
}
