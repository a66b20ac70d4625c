//! The words and signs of the rule language.

use super::{Position, quoted};
use crate::Result;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Kind {
    Name,
    Not,
    And,
    Or,
    Implies,
    Iff,
    AtMostOne,
    ExactlyOne,
    Open,
    Close,
    Comma,
    EndOfLine,
    EndOfText,
}

const KEYWORDS: [(&str, Kind); 5] = [
    ("not", Kind::Not),
    ("and", Kind::And),
    ("or", Kind::Or),
    ("at_most_one", Kind::AtMostOne),
    ("exactly_one", Kind::ExactlyOne),
];

const SIGNS: [(&str, Kind); 8] = [
    ("->", Kind::Implies),
    ("<->", Kind::Iff),
    ("(", Kind::Open),
    (")", Kind::Close),
    (",", Kind::Comma),
    ("\r\n", Kind::EndOfLine),
    ("\n", Kind::EndOfLine),
    ("\r", Kind::EndOfLine),
];

#[derive(Clone, Copy, Debug)]
pub(super) struct Token<'a> {
    pub kind: Kind,
    /// As written, but without a name's quotes.
    pub text: &'a str,
    pub position: Position,
}

impl Token<'_> {
    pub fn describe(&self) -> String {
        match self.kind {
            Kind::EndOfLine | Kind::EndOfText => "the end of the line".into(),
            _ => quoted(self.text),
        }
    }
}

pub(super) struct Tokens<'a> {
    rest: &'a str,
    position: Position,
}

impl<'a> Tokens<'a> {
    pub fn new(text: &'a str) -> Self {
        Self {
            rest: text.trim_start_matches('\u{feff}'),
            position: Position { line: 1, column: 1 },
        }
    }

    pub fn next(&mut self) -> Result<Token<'a>> {
        self.take_until(|c| ends_line(c) || !c.is_whitespace());
        if self.rest.starts_with('#') {
            self.take_until(ends_line);
        }
        let position = self.position;
        let sign = SIGNS.iter().find(|(sign, _)| self.rest.starts_with(sign));
        let (kind, text) = match (sign, self.rest.chars().next()) {
            (Some(&(sign, kind)), _) => (kind, self.take(sign.len())),
            (_, None) => (Kind::EndOfText, ""),
            (_, Some(quote @ ('"' | '\''))) => (Kind::Name, self.quoted_name(quote)?),
            (_, Some(first)) if first.is_alphanumeric() || first == '_' => self.word(),
            (_, Some(other)) => {
                let sign = quoted(other.encode_utf8(&mut [0; 4]));
                return Err(position.error(format!("unexpected {sign}. {}", advice(other))));
            }
        };
        if kind == Kind::EndOfLine {
            self.position = Position {
                line: position.line + 1,
                column: 1,
            };
        }
        Ok(Token {
            kind,
            text,
            position,
        })
    }

    fn word(&mut self) -> (Kind, &'a str) {
        let ends_word = |&(at, c): &(usize, char)| {
            !(c.is_alphanumeric() || "_-./:".contains(c)) || self.rest[at..].starts_with("->")
        };
        let end = self.rest.char_indices().find(ends_word);
        let word = self.take(end.map_or(self.rest.len(), |(at, _)| at));
        let keyword = KEYWORDS
            .iter()
            .find(|(keyword, _)| keyword.eq_ignore_ascii_case(word));
        (keyword.map_or(Kind::Name, |&(_, kind)| kind), word)
    }

    fn quoted_name(&mut self, quote: char) -> Result<&'a str> {
        let start = self.position;
        self.take(1);
        let name = self.take_until(|c| c == quote || ends_line(c));
        if !self.rest.starts_with(quote) {
            return Err(start.error("this quote is not closed on its line."));
        }
        self.take(1);
        Ok(name)
    }

    fn take_until(&mut self, stop: impl Fn(char) -> bool) -> &'a str {
        self.take(self.rest.find(stop).unwrap_or(self.rest.len()))
    }

    fn take(&mut self, n_bytes: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(n_bytes);
        self.rest = rest;
        self.position.column += taken.chars().count();
        taken
    }
}

fn ends_line(c: char) -> bool {
    matches!(c, '\n' | '\r')
}

/// What someone who typed this character probably meant.
fn advice(c: char) -> &'static str {
    match c {
        '&' | '∧' => "Write 'and'.",
        '|' | '∨' => "Write 'or'.",
        '!' | '~' | '¬' => "Write 'not'.",
        '-' | '=' | '<' | '>' | '→' | '↔' => {
            "Write '->' for implies, '<->' for if and only if, and 'not' to negate."
        }
        ';' => "Put each rule on a line of its own.",
        '/' | '%' => "A comment starts with '#'.",
        _ => "If it is part of a label's name, put the name in straight quotes.",
    }
}
