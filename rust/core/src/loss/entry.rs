//! A line of the registry.

use std::ops::{Bound, RangeBounds};

use super::Loss;
use super::partial::PartialLoss;
use crate::{Error, Result, ensure};

pub struct Entry {
    pub name: String,
    /// The loss as text, for the scores h, q = softmax(h), the true label y and the allowed set A.
    pub formula: String,
    pub parameters: &'static [Parameter],
    /// Where the loss is defined, as authors and year. Empty for a loss with no one source.
    pub source: &'static str,
    constructor: Constructor,
}

/// Takes a value in range for each parameter.
enum Constructor {
    /// For a loss of the scores and the true label.
    Supervised(Box<Define>),
    /// For a loss of the scores and the mask alone.
    Partial(fn(&[f64]) -> PartialLoss),
}

type Define = dyn Fn(&[f64]) -> Loss + Send + Sync;

pub struct Parameter {
    pub name: &'static str,
    pub default: f64,
    pub low: Bound<f64>,
    pub high: Bound<f64>,
    /// Whether the loss's canonical name leaves the default value out.
    pub hides_default: bool,
    pub is_whole: bool,
}

impl Entry {
    /// `define` gets a value in range for each parameter.
    pub fn new<D: Into<Loss>>(
        name: impl Into<String>,
        formula: impl Into<String>,
        parameters: &'static [Parameter],
        define: impl Fn(&[f64]) -> D + Send + Sync + 'static,
    ) -> Self {
        Self {
            name: name.into(),
            formula: formula.into(),
            parameters,
            source: "",
            constructor: Constructor::Supervised(Box::new(move |values| define(values).into())),
        }
    }

    pub fn partial(
        name: &str,
        formula: &str,
        parameters: &'static [Parameter],
        define: fn(&[f64]) -> PartialLoss,
    ) -> Self {
        Self {
            name: name.into(),
            formula: formula.into(),
            parameters,
            source: "",
            constructor: Constructor::Partial(define),
        }
    }

    pub fn citing(self, source: &'static str) -> Self {
        Self { source, ..self }
    }

    pub fn is_partial(&self) -> bool {
        matches!(self.constructor, Constructor::Partial(_))
    }

    /// With the default parameters. A loss for partial labels always has a gradient.
    pub fn is_differentiable(&self) -> bool {
        self.is_partial() || (self.loss(&[])).is_ok_and(|loss| loss.properties.differentiable)
    }

    pub fn loss(&self, values: &[f64]) -> Result<Loss> {
        match &self.constructor {
            Constructor::Supervised(define) => Ok(define(&self.checked(values)?)),
            Constructor::Partial(_) => Err(Error::Invalid(format!(
                "{} is a loss for partial labels, which itvcore.learn computes. Here, pass a loss \
                 of the true label, such as 'cross_entropy'",
                self.name
            ))),
        }
    }

    pub fn partial_loss(&self, values: &[f64]) -> Result<PartialLoss> {
        match &self.constructor {
            Constructor::Partial(define) => Ok(define(&self.checked(values)?)),
            Constructor::Supervised(_) => Err(Error::Invalid(format!(
                "the loss {} needs the true label. Here, pass a loss for partial labels from \
                 itvcore.learn.LOSSES, such as 'nll' or 'libra'",
                self.name
            ))),
        }
    }

    /// Parameters without a value take their defaults.
    fn checked(&self, values: &[f64]) -> Result<Vec<f64>> {
        let mut checked = Vec::new();
        for (i, parameter) in self.parameters.iter().enumerate() {
            let value = values.get(i).copied().unwrap_or(parameter.default);
            ensure!(
                (parameter.low, parameter.high).contains(&value)
                    && (!parameter.is_whole || value.fract() == 0.0),
                "the {} of the loss {} must be {}, not {value:?}",
                parameter.name,
                self.name,
                parameter.range()
            );
            checked.push(value);
        }
        Ok(checked)
    }
}

impl Parameter {
    pub const fn new(name: &'static str, default: f64, low: Bound<f64>, high: Bound<f64>) -> Self {
        Self {
            name,
            default,
            low,
            high,
            hides_default: false,
            is_whole: false,
        }
    }

    /// The range in words.
    pub fn range(&self) -> String {
        use Bound::{Excluded, Included};
        match (self.low, self.high) {
            (Included(low), Included(high)) if self.is_whole => {
                format!("a whole number from {low} to {high}")
            }
            (Included(low), Included(high)) => format!("from {low} to {high}"),
            (Included(low), Excluded(high)) => format!("at least {low} and below {high}"),
            (Excluded(low), Included(high)) => format!("above {low} and at most {high}"),
            range => format!("in {range:?}"),
        }
    }
}
