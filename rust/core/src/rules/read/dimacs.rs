//! Rules in the DIMACS CNF format, as solvers and people write it.

use std::num::IntErrorKind::{NegOverflow, PosOverflow};

use super::{NO_RULE, Position, checked_label_count, ends_line, quoted};
use crate::rules::formula::{Formula, MAX_LABELS};
use crate::{Error, Result};

/// Reads a DIMACS text. The number of labels is `n_labels`, else the header's, else the
/// highest variable.
pub fn from_dimacs(text: &str, n_labels: Option<usize>) -> Result<Formula> {
    let mut reader = Reader {
        n_labels: n_labels.map(checked_label_count).transpose()?,
        header: None,
        formula: Formula::new(0, "line"),
        clause: Vec::new(),
        clause_lines: None,
        first_long_clause: None,
        after_percent: false,
        ignored: Vec::new(),
    };
    for (index, line) in text.replace("\r\n", "\n").split(ends_line).enumerate() {
        reader.note_directive(line, index + 1);
        reader.read_line(words(line, index + 1))?;
    }
    reader.finish(text.trim_end_matches([' ', '\t']).ends_with(ends_line))
}

type Word<'a> = (Position, &'a str);

/// The words of a line, up to a comment at its end.
fn words(text: &str, line: usize) -> impl Iterator<Item = Word<'_>> {
    // DOS ends a file with 0x1a, and joining files leaves byte-order marks in the middle.
    let is_blank = |c: char| c.is_whitespace() || matches!(c, '\x1a' | '\u{feff}');
    text.split(is_blank)
        .scan(1, move |next_column, word| {
            let column = *next_column;
            *next_column += word.chars().count() + 1;
            Some((Position { line, column }, word))
        })
        .filter(|(_, word)| !word.is_empty())
        .take_while(|(_, word)| !word.eq_ignore_ascii_case("c") && !word.starts_with('#'))
}

struct Header {
    position: Position,
    n_variables: usize,
    n_clauses: usize,
}

struct Reader {
    n_labels: Option<usize>,
    header: Option<Header>,
    /// Until the end, its number of labels is the highest variable seen.
    formula: Formula,
    clause: Vec<i64>,
    /// Where the unfinished clause starts, and the last line that it reaches.
    clause_lines: Option<(Position, usize)>,
    /// The start of the first clause that runs over several lines, and so may be two.
    first_long_clause: Option<Position>,
    after_percent: bool,
    /// The kinds of directive that have had their warning.
    ignored: Vec<&'static str>,
}

impl Reader {
    /// Model counters read these lines, and so answer another question than the clauses alone pose.
    fn note_directive(&mut self, text: &str, line: usize) {
        const PROJECTION: &str = "the projection on some variables is ignored: every variable is a \
                                  label, so count is not the file's projected count.";
        const WEIGHTS: &str = "the weights are ignored: only the scores weigh the labels.";
        if !text.trim_start().starts_with(['c', 'C']) {
            return;
        }
        let lowered = text.to_ascii_lowercase();
        let is_number = |word: &str| word.parse::<i64>().is_ok();
        let consequence = match lowered.split_whitespace().take(4).collect::<Vec<_>>()[..] {
            ["c", "p", "show", ..] => PROJECTION,
            ["c", "ind", first, ..] if is_number(first) => PROJECTION,
            ["c", "p", "weight", ..] => WEIGHTS,
            ["c", "weights" | "w", first, ..] if first.parse::<f64>().is_ok() => WEIGHTS,
            _ => return,
        };
        if !self.ignored.contains(&consequence) {
            self.ignored.push(consequence);
            let warning = format!("line {line}, {}: {consequence}", quoted(text.trim()));
            self.formula.warnings.push(warning);
        }
    }

    fn read_line<'a>(&mut self, words: impl Iterator<Item = Word<'a>>) -> Result<()> {
        let mut words = words.peekable();
        match words.peek() {
            Some((_, first)) if first.starts_with(['c', 'C']) => return Ok(()),
            Some(&(position, "p" | "P")) => return self.read_header(position, words.skip(1)),
            _ => {}
        }
        for (position, word) in words {
            // SATLIB's files close with "%" and "0". Reading on loses nothing where a
            // person meant "%" as a comment.
            if word.starts_with('%') {
                self.after_percent = true;
                break;
            }
            match self.literal(position, word)? {
                0 if self.clause.is_empty() && self.may_be_over() => {}
                0 => self.end_clause(position.line),
                literal => {
                    self.clause.push(literal);
                    self.clause_lines.get_or_insert((position, 0)).1 = position.line;
                    self.after_percent = false;
                }
            }
        }
        Ok(())
    }

    fn read_header<'a>(
        &mut self,
        position: Position,
        words: impl Iterator<Item = Word<'a>>,
    ) -> Result<()> {
        if self.header.is_some() || self.formula.n_rules() > 0 || !self.clause.is_empty() {
            return Err(position.error("the header must come once, before the clauses."));
        }
        let malformed =
            |at: Position| at.error("expected a header of the form 'p cnf <variables> <clauses>'.");
        let count = |(at, word): Word| word.parse::<usize>().map_err(|_| malformed(at));
        let [(at, format), variables, clauses] = match words.take(5).collect::<Vec<_>>()[..] {
            [format, variables, clauses] => [format, variables, clauses],
            // Projected model counting adds the number of variables to project on.
            [format, variables, clauses, shown] if count(shown).is_ok() => {
                [format, variables, clauses]
            }
            [_, _, _, (spare, _), ..] => return Err(malformed(spare)),
            _ => return Err(malformed(position)),
        };
        if !format.eq_ignore_ascii_case("cnf") {
            return Err(malformed(at));
        }
        let (n_variables, n_clauses) = (count(variables)?, count(clauses)?);
        if n_variables > self.n_labels.unwrap_or(MAX_LABELS) {
            return Err(variables.0.error(format!(
                "{n_variables} variables are {}",
                self.past_the_labels()
            )));
        }
        self.header = Some(Header {
            position,
            n_variables,
            n_clauses,
        });
        Ok(())
    }

    fn literal(&mut self, position: Position, word: &str) -> Result<i64> {
        let literal = match word.parse::<i64>() {
            Ok(literal) => literal,
            Err(error) if matches!(error.kind(), PosOverflow | NegOverflow) => i64::MAX,
            Err(_) => {
                return Err(position.error(format!(
                    "expected a whole number, found {}. A clause looks like '1 -2 0', and a \
                     comment starts with 'c'.",
                    quoted(word)
                )));
            }
        };
        let variable = usize::try_from(literal.unsigned_abs()).unwrap_or(usize::MAX);
        let excess = match &self.header {
            Some(Header { n_variables, .. }) if variable > *n_variables => {
                format!("past the {n_variables} variables of the header. Correct one of them.")
            }
            _ if variable > self.n_labels.unwrap_or(MAX_LABELS) => self.past_the_labels(),
            _ => {
                self.formula.n_labels = self.formula.n_labels.max(variable);
                return Ok(literal);
            }
        };
        Err(position.error(format!("the literal {} is {excess}", quoted(word))))
    }

    fn past_the_labels(&self) -> String {
        match self.n_labels {
            Some(n_labels) => {
                format!("past the {n_labels} labels given. Give one for each variable.")
            }
            None => format!(
                "past the limit of {MAX_LABELS} labels. Number the variables from 1, without gaps."
            ),
        }
    }

    /// Whether a lone 0 closes the file, rather than being an empty clause.
    fn may_be_over(&self) -> bool {
        let n_read = self.formula.n_rules();
        self.after_percent
            || self
                .header
                .as_ref()
                .is_some_and(|header| header.n_clauses <= n_read)
    }

    fn end_clause(&mut self, last_line: usize) {
        let start = self.clause_lines.take().map(|(start, _)| start);
        let long = start.filter(|start| start.line < last_line);
        self.first_long_clause = self.first_long_clause.or(long);
        self.formula
            .push_clause(&self.clause, start.map_or(last_line, |start| start.line));
        self.clause.clear();
    }

    /// Too few clauses would allow outputs that the whole file forbids. Too many are all read.
    fn check_count(&self, header: &Header, unclosed: Option<Position>) -> Result<Option<String>> {
        let (n_announced, n_read) = (header.n_clauses, self.formula.n_rules());
        let counts = format!("the header counts {n_announced} clauses, but the file has {n_read}");
        let truncated = format!(
            "{counts}, so it looks truncated. Get the whole file or, if the header is wrong, \
             change its count of clauses to {n_read}."
        );
        match (unclosed, self.first_long_clause) {
            _ if n_read == n_announced => Ok((n_read == 0).then(|| NO_RULE.into())),
            _ if n_read > n_announced => Ok(Some(format!(
                "{counts}, which were all read. Correct the header."
            ))),
            (Some(start), _) => {
                Err(start.error(format!("this clause is never closed, and {truncated}")))
            }
            (_, Some(start)) => Err(start.error(format!(
                "this clause runs over several lines, so a 0 may be missing. If not: {truncated}"
            ))),
            _ => Err(header.position.error(truncated)),
        }
    }

    fn finish(mut self, is_last_line_whole: bool) -> Result<Formula> {
        // The last 0 is often left out. But lines without any would silently merge into one clause.
        let unclosed = self.clause_lines;
        if let Some((start, last_line)) = unclosed {
            self.end_clause(last_line);
            let n_announced = self.header.as_ref().map(|header| header.n_clauses);
            if last_line > start.line && n_announced != Some(self.formula.n_rules()) {
                return Err(start.error("this clause is never closed. End every clause with 0."));
            }
        }
        let warning = match &self.header {
            Some(header) => self.check_count(header, unclosed.map(|(start, _)| start))?,
            None if self.formula.n_rules() == 0 => {
                return Err(Error::Invalid(
                    "there is no header and no clause. Check that it is the right file.".into(),
                ));
            }
            None => None,
        };
        // Where no clause has a 0, leaving it out is the writer's habit.
        if let Some((start, _)) = unclosed
            && !is_last_line_whole
            && self.formula.n_rules() > 1
        {
            return Err(start.error(
                "the file ends inside this clause, so it looks truncated. Get the whole file or, \
                 if the clause is whole, end it with 0.",
            ));
        }
        let declared = self
            .n_labels
            .or(self.header.map(|header| header.n_variables));
        self.formula.n_labels = checked_label_count(declared.unwrap_or(self.formula.n_labels))?;
        self.formula.warnings.extend(warning);
        Ok(self.formula)
    }
}
