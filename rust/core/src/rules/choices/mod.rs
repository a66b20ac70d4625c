//! A closed set of answers for a language model, as a trie of their tokens.

mod distributions;
mod scoring;

use std::collections::VecDeque;
use std::ops::Range;

use crate::array::{Target, View};
use crate::driver::{Run, Workload};
use crate::rules::store::rows;
use crate::{Result, ensure};
pub use distributions::Distributions;
pub use scoring::Scoring;

/// In all the answers, with their `end`.
pub const MAX_ANSWER_TOKENS: usize = 100_000_000;
const ROOT: usize = 0;

/// Every prefix of an answer is a node, and every answer with its `end` a leaf. Nodes are numbered
/// by depth, and siblings by token.
pub struct Choices {
    n_tokens: usize,
    end: u32,
    /// For each node, its last token and its parent. Those of the root mean nothing.
    tokens: Vec<u32>,
    parents: Vec<u32>,
    /// For each node and one more: its children run up to those of the next.
    first_children: Vec<u32>,
    /// The nodes that are no leaves.
    prefixes: Vec<u32>,
    /// For each answer.
    leaves: Vec<u32>,
}

/// Where a row of generated tokens has got to.
#[derive(Clone, Copy, PartialEq)]
pub enum Progress {
    Open,
    Ended,
    /// No answer begins so.
    Astray,
}

impl Choices {
    /// `end` is below `n_tokens`, and the answers are within [`MAX_ANSWER_TOKENS`].
    pub fn new(run: &Run, answers: &[Vec<i64>], n_tokens: usize, end: u32) -> Result<Self> {
        check_tokens(answers, n_tokens, end)?;
        let mut trie = Self {
            n_tokens,
            end,
            tokens: vec![end],
            parents: vec![0],
            first_children: Vec::new(),
            prefixes: Vec::new(),
            leaves: vec![0; answers.len()],
        };
        // Each waiting node has its depth, and a range of `order` with the answers below it.
        let mut order: Vec<usize> = (0..answers.len()).collect();
        let mut waiting = VecDeque::from([(0, 0..answers.len())]);
        while let Some((depth, range)) = waiting.pop_front() {
            let node = trie.first_children.len();
            if node.is_multiple_of(1024) {
                run.check(0)?;
            }
            trie.first_children.push(trie.tokens.len() as u32);
            let (mut start, below) = (range.start, &mut order[range]);
            if trie.is_leaf(node) {
                ensure!(
                    below.len() == 1,
                    "sequences[{}] repeats sequences[{}]: list each answer once",
                    below[1],
                    below[0]
                );
                trie.leaves[below[0]] = node as u32;
                continue;
            }
            trie.prefixes.push(node as u32);
            let next = |&answer: &usize| answers[answer].get(depth).map_or(end, |&x| x as u32);
            below.sort_by_key(next);
            for group in below.chunk_by(|a, b| next(a) == next(b)) {
                trie.tokens.push(next(&group[0]));
                trie.parents.push(node as u32);
                waiting.push_back((depth + 1, start..start + group.len()));
                start += group.len();
            }
        }
        trie.first_children.push(trie.tokens.len() as u32);
        Ok(trie)
    }

    pub fn n_answers(&self) -> usize {
        self.leaves.len()
    }

    pub fn n_prefixes(&self) -> usize {
        self.prefixes.len()
    }

    /// The tokens of the longest answer, with its `end`.
    pub fn max_length(&self) -> usize {
        self.path(self.tokens.len() - 1).len()
    }

    /// Without its `end`.
    pub fn answer(&self, index: usize) -> Vec<u32> {
        self.path(self.parents[self.leaves[index] as usize] as usize)
    }

    /// The shortest come first.
    pub fn prefix(&self, index: usize) -> Vec<u32> {
        self.path(self.prefixes[index] as usize)
    }

    /// Sets the bits of the tokens that may follow each row, in `words` of zeros. A row that is not
    /// open gets `end` alone.
    pub fn allowed(&self, run: &Run, generated: &View, words: Target) -> Result<Vec<Progress>> {
        let workload = Workload {
            n_rows: generated.n_rows(),
            claim_rows: 16,
            row_cost: 16 * generated.row_len() + words.row_len(),
            scratch_bytes: generated.row_len() * size_of::<f64>(),
        };
        let parts = run.rows(workload, |claims| {
            let (mut tokens, mut found) = (vec![0.0; generated.row_len()], Vec::new());
            for mut claim in claims {
                for (row, words) in claim.rows().zip(rows::<u32>(&words, &mut claim)) {
                    if !tokens.is_empty() {
                        generated.read(row, 0, &mut tokens);
                    }
                    let (progress, next) = match self.follow(&tokens) {
                        None => (Progress::Astray, &[self.end][..]),
                        Some(node) if self.is_leaf(node) => (Progress::Ended, &[self.end][..]),
                        Some(node) => (Progress::Open, &self.tokens[self.children(node)]),
                    };
                    for &token in next {
                        words[token as usize / 32] |= 1 << (token % 32);
                    }
                    found.push((row, progress));
                }
            }
            Ok(found)
        })?;
        let mut progress = vec![Progress::Open; generated.n_rows()];
        for (row, own) in parts.into_iter().flatten() {
            progress[row] = own;
        }
        Ok(progress)
    }

    /// The node that the tokens lead to. What follows an answer's `end` is padding.
    fn follow(&self, tokens: &[f64]) -> Option<usize> {
        let mut node = ROOT;
        for &token in tokens {
            if self.is_leaf(node) {
                break;
            }
            let children = self.children(node);
            let place = self.tokens[children.clone()].partition_point(|&x| f64::from(x) < token);
            node = (children.into_iter().nth(place))
                .filter(|&x| f64::from(self.tokens[x]) == token)?;
        }
        Some(node)
    }

    fn is_leaf(&self, node: usize) -> bool {
        node != ROOT && self.tokens[node] == self.end
    }

    fn children(&self, node: usize) -> Range<usize> {
        self.first_children[node] as usize..self.first_children[node + 1] as usize
    }

    fn path(&self, mut node: usize) -> Vec<u32> {
        let mut tokens = Vec::new();
        while node != ROOT {
            tokens.push(self.tokens[node]);
            node = self.parents[node] as usize;
        }
        tokens.reverse();
        tokens
    }

    /// A prefix for a message, as Python prints a tuple, but cut short.
    fn shown(&self, node: usize) -> String {
        const SHOWN: usize = 20;
        let path = self.path(node);
        let tokens: Vec<_> = path.iter().take(SHOWN).map(u32::to_string).collect();
        let rest = match path.len() {
            1 => ",",
            0..=SHOWN => "",
            _ => ", ...",
        };
        format!("({}{rest})", tokens.join(", "))
    }
}

fn check_tokens(answers: &[Vec<i64>], n_tokens: usize, end: u32) -> Result<()> {
    ensure!(
        !answers.is_empty(),
        "sequences is empty: give at least one answer"
    );
    for (index, answer) in answers.iter().enumerate() {
        for (position, &token) in answer.iter().enumerate() {
            ensure!(
                (0..n_tokens as i64).contains(&token),
                "sequences[{index}] holds {token} at position {position}, which is out of range: \
                 the tokens are 0 to n_tokens - 1 = {}",
                n_tokens - 1
            );
            ensure!(
                token != i64::from(end),
                "sequences[{index}] holds the end token {end} at position {position}. It is \
                 appended to every answer, so leave it out, as add_special_tokens=False does"
            );
        }
    }
    Ok(())
}
