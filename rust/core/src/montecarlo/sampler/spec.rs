//! A sampler by its name and its named arguments.

use std::collections::HashMap;

use crate::array::View;
use crate::loss::Loss;
use crate::{Error, Result};

#[derive(Clone, Debug)]
pub struct SamplerSpec<'a> {
    pub name: String,
    pub arguments: HashMap<String, Argument<'a>>,
}

#[derive(Clone, Debug)]
pub enum Argument<'a> {
    Numbers(Vec<f64>),
    Rows(View<'a>),
    Loss(Loss),
}

impl<'a> SamplerSpec<'a> {
    /// One for each label, where one number may be given for all.
    pub fn per_label(&self, name: &str, n_labels: usize) -> Result<Vec<f64>> {
        match self.numbers(name)? {
            &[number] => Ok(vec![number; n_labels]),
            numbers if numbers.len() == n_labels => Ok(numbers.to_vec()),
            _ => Err(self.lacks(name, &format!("one number, or n_classes = {n_labels}"))),
        }
    }

    fn numbers(&self, name: &str) -> Result<&[f64]> {
        match self.arguments.get(name) {
            Some(Argument::Numbers(numbers)) => Ok(numbers),
            _ => Err(self.lacks(name, "numbers")),
        }
    }

    pub fn number(&self, name: &str) -> Result<f64> {
        match self.numbers(name)? {
            &[number] => Ok(number),
            _ => Err(self.lacks(name, "one number")),
        }
    }

    /// At least one row, each with a value for every label.
    pub(super) fn rows(&self, name: &str, n_labels: usize) -> Result<&View<'a>> {
        (self.array(name))
            .filter(|rows| rows.n_rows() > 0 && rows.row_len() == n_labels)
            .ok_or_else(|| self.lacks(name, &format!("an array of shape (n, {n_labels})")))
    }

    pub fn array(&self, name: &str) -> Option<&View<'a>> {
        match self.arguments.get(name) {
            Some(Argument::Rows(rows)) => Some(rows),
            _ => None,
        }
    }

    /// The loss that the scores are made for, if they depend on one.
    pub fn loss(&self) -> Option<&Loss> {
        match self.arguments.get("loss") {
            Some(Argument::Loss(loss)) => Some(loss),
            _ => None,
        }
    }

    pub(super) fn lacks(&self, name: &str, kind: &str) -> Error {
        Error::Invalid(format!("the {name} of {} must be {kind}", self.name))
    }
}
