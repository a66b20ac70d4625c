//! Rules given as lists of DIMACS literals.

use super::checked_label_count;
use crate::rules::formula::Formula;
use crate::{Error, Result};

/// The rules that each clause has a true literal; label `j` is `±(j + 1)`.
///
/// Without `n_labels`, the highest label mentioned is the last.
pub fn from_clauses(clauses: &[Vec<i64>], n_labels: Option<usize>) -> Result<Formula> {
    // A literal 0 counts as a label here, to be refused below with the better message.
    let mentioned = clauses.iter().flatten().map(|l| l.unsigned_abs().max(1));
    let n_labels = checked_label_count(n_labels.unwrap_or(mentioned.max().unwrap_or(0) as usize))?;
    let mut formula = Formula::new(n_labels, "clause");
    for (index, clause) in clauses.iter().enumerate() {
        let known = 1..=n_labels as u64;
        if let Some(literal) = clause
            .iter()
            .find(|literal| !known.contains(&literal.unsigned_abs()))
        {
            return Err(Error::Invalid(format!(
                "clauses[{index}] has the literal {literal}, but label j is written j + 1, or \
                 -(j + 1) for its negation. With n_labels={n_labels}, use 1 to {n_labels} and \
                 their negatives, with no closing 0."
            )));
        }
        formula.push_clause(clause, index);
    }
    Ok(formula)
}
