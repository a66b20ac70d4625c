//! Reads Python's settings of a run.

use std::collections::HashMap;

use itvcore::montecarlo::{Argument, Cell, Draws, Job, Part, SamplerSpec};
use numpy::PyUntypedArray;
use pyo3::exceptions::PyValueError;
use pyo3::intern;
use pyo3::prelude::*;

use crate::arrays::{Array, leading, rows};
use crate::execute::to_python;
use crate::loss_object::Loss;

/// Each variant that is tried in vain costs an exception, so the commonest comes first.
#[derive(FromPyObject)]
enum Value<'py> {
    Number(f64),
    Rows(Array<'py>),
    Numbers(Vec<f64>),
}

/// A `_montecarlo.samplers.Sampler`, or an array in its place.
enum PartArgument<'py> {
    Array(Array<'py>),
    Sampler(String, HashMap<String, Value<'py>>),
}

fn read_part<'py>(part: &Bound<'py, PyAny>) -> PyResult<PartArgument<'py>> {
    let py = part.py();
    Ok(match part.cast::<PyUntypedArray>() {
        Ok(array) => PartArgument::Array(array.extract()?),
        Err(_) => PartArgument::Sampler(
            (part
                .getattr(intern!(py, "_entry"))?
                .get_item(intern!(py, "name"))?)
            .extract()?,
            part.call_method0(intern!(py, "_arguments"))?.extract()?,
        ),
    })
}

impl PartArgument<'_> {
    /// An array is broadcast to the rows of `like`, if that is an array too.
    fn part(&self, like: &Self) -> PyResult<Part<'_>> {
        let (name, values) = match (self, like) {
            (Self::Array(array), Self::Array(other)) => {
                return rows(array, leading(other)).map(Part::Array);
            }
            (Self::Array(array), _) => return rows(array, leading(array)).map(Part::Array),
            (Self::Sampler(name, values), _) => (name.clone(), values),
        };
        let mut arguments = HashMap::new();
        for (name, value) in values {
            let argument = match value {
                Value::Rows(array) => Argument::Rows(rows(array, leading(array))?),
                Value::Number(number) => Argument::Numbers(vec![*number]),
                Value::Numbers(numbers) => Argument::Numbers(numbers.clone()),
            };
            arguments.insert(name.clone(), argument);
        }
        Ok(Part::Sampler(SamplerSpec { name, arguments }))
    }
}

/// A `ParsedLoss`, with what tells it from another.
#[derive(FromPyObject)]
pub struct NamedLoss<'py> {
    core: Bound<'py, Loss>,
    name: String,
    custom: Bound<'py, PyAny>,
    class_weights: Option<Vec<f64>>,
}

impl NamedLoss<'_> {
    pub fn loss(&self) -> itvcore::loss::Loss {
        self.core.get().0.clone()
    }

    fn is_same(&self, other: &Self) -> bool {
        self.name == other.name
            && self.custom.is(&other.custom)
            && self.class_weights == other.class_weights
    }
}

/// The `Settings` of `_montecarlo`.
#[derive(FromPyObject)]
pub struct SettingsArgument<'py> {
    pub loss: NamedLoss<'py>,
    judge: Option<NamedLoss<'py>>,
    n_classes: usize,
    #[pyo3(from_py_with = read_part)]
    probs: PartArgument<'py>,
    #[pyo3(from_py_with = read_part)]
    scores: PartArgument<'py>,
    #[pyo3(from_py_with = read_part)]
    allowed: PartArgument<'py>,
    fill: f64,
    is_block: bool,
}

impl<'py> SettingsArgument<'py> {
    pub fn losses(&self) -> impl Iterator<Item = &NamedLoss<'py>> {
        [&self.loss].into_iter().chain(&self.judge)
    }

    pub fn draws(&self, seed: u64) -> PyResult<Draws<'_>> {
        let parts = [
            self.probs.part(&self.scores)?,
            self.scores.part(&self.scores)?,
            self.allowed.part(&self.allowed)?,
        ];
        let loss = self.loss.loss();
        let mut draws =
            Draws::new(&loss, self.n_classes, parts, self.fill, seed).map_err(to_python)?;
        draws.is_block = self.is_block;
        Ok(draws)
    }
}

/// A range of instances of cells that share their draws.
#[derive(FromPyObject)]
pub struct JobArgument<'py> {
    cells: Vec<SettingsArgument<'py>>,
    core_seed: u64,
    start: u64,
    stop: u64,
}

impl<'py> JobArgument<'py> {
    /// A loss is computed once, however many cells it is the loss or the judge of.
    pub fn job<'a>(&'a self) -> PyResult<Job<'a>> {
        let first = self.cells.first();
        let first = first.ok_or_else(|| PyValueError::new_err("a job has at least one cell"))?;
        let mut losses: Vec<&NamedLoss> = Vec::new();
        let mut position = |loss: &'a NamedLoss<'py>| {
            let found = losses.iter().position(|known| known.is_same(loss));
            found.unwrap_or_else(|| {
                losses.push(loss);
                losses.len() - 1
            })
        };
        let cells = (self.cells.iter()).map(|cell| Cell {
            loss: position(&cell.loss),
            judge: cell.judge.as_ref().map(&mut position),
        });
        Ok(Job {
            cells: cells.collect(),
            losses: losses.into_iter().map(NamedLoss::loss).collect(),
            draws: first.draws(self.core_seed)?,
            instances: self.start..self.stop,
        })
    }
}
