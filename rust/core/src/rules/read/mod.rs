//! The ways to write rules.

mod clauses;
mod counts;
mod dimacs;
mod hierarchy;
mod language;
mod tags;
mod tokens;

pub use clauses::from_clauses;
pub use counts::from_count;
pub use dimacs::from_dimacs;
pub use hierarchy::from_hierarchy;
pub use language::parse;
pub use tags::from_tags;

use super::formula::MAX_LABELS;
use crate::{Error, Result};

/// A place in a text. Both count from 1, and columns count characters.
#[derive(Clone, Copy, Debug)]
struct Position {
    line: usize,
    column: usize,
}

impl Position {
    fn error(self, message: impl std::fmt::Display) -> Error {
        Error::Invalid(format!(
            "line {}, column {}: {message}",
            self.line, self.column
        ))
    }
}

const NO_RULE: &str = "there is no rule, so every label vector is allowed.";

/// Unicode's mandatory line breaks. An editor may show any of them as the end of a comment.
fn ends_line(c: char) -> bool {
    matches!(c, '\n'..='\r' | '\u{85}' | '\u{2028}' | '\u{2029}')
}

/// A user's word for a message, cut short and with invisible characters spelled out.
fn quoted(word: &str) -> String {
    const SHOWN: usize = 60;
    let start: String = word.chars().take(SHOWN).collect();
    let cut = if start.len() < word.len() { "..." } else { "" };
    format!("'{}{cut}'", start.escape_debug())
}

fn checked_label_count(n_labels: usize) -> Result<usize> {
    match n_labels {
        0 => Err(Error::Invalid(
            "the rules have no labels. Give at least one.".into(),
        )),
        1..=MAX_LABELS => Ok(n_labels),
        _ => Err(Error::Invalid(format!(
            "the rules have {n_labels} labels, past the limit of {MAX_LABELS}. \
             Split them into groups that share no rule."
        ))),
    }
}
