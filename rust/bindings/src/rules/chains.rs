//! Chains, and the tagging schemes that make them.

use itvcore::rules::{self as core, Positions, Sequences, read};
use numpy::{PyArray1, PyReadonlyArray1, PyUntypedArrayMethods};
use pyo3::prelude::*;

use super::query::Query;
use crate::arrays::{self, Array, Mask, infeasible, rows, values, values_out};
use crate::execute::{execute, to_python};

pub type Flags<'py> = Bound<'py, PyArray1<bool>>;
type Span<'a> = (&'a str, usize, usize);

#[pyclass(frozen, module = "itvcore._core.rules")]
pub struct Chain(pub core::Chain);

/// The arguments `lengths` and `where`.
#[derive(FromPyObject)]
struct PositionArrays<'py>(Option<Array<'py>>, Option<Array<'py>>);

impl PositionArrays<'_> {
    fn view(&self, shape: &[usize]) -> PyResult<Positions<'_>> {
        Ok(Positions {
            lengths: self.0.as_ref().map(|x| values(x, shape)).transpose()?,
            selected: self.1.as_ref().map(|x| rows(x, shape)).transpose()?,
        })
    }
}

#[pymethods]
impl Chain {
    /// `transitions` is flattened.
    #[new]
    fn new(
        transitions: PyReadonlyArray1<bool>,
        start: PyReadonlyArray1<bool>,
        end: PyReadonlyArray1<bool>,
    ) -> PyResult<Self> {
        core::Chain::new(transitions.as_slice()?, start.as_slice()?, end.as_slice()?)
            .map(Self)
            .map_err(to_python)
    }

    fn check(&self, tags: Array, positions: PositionArrays, out: Array) -> PyResult<()> {
        let shape = out.shape();
        let (sequences, at) = (rows(&tags, shape)?, positions.view(shape)?);
        let (size, valid) = (out.len() * sequences.row_len(), values_out(&out, shape)?);
        execute(out.py(), size, |run| {
            self.0.check(run, &sequences, &at, valid)
        })
    }

    /// A list for each of the sequences, which are flattened.
    fn spans<'t>(
        &self,
        tagging: &'t Tagging,
        tags: Array,
        positions: PositionArrays,
        shape: Vec<usize>,
    ) -> PyResult<Vec<Vec<Span<'t>>>> {
        let (sequences, at) = (rows(&tags, &shape)?, positions.view(&shape)?);
        let size = sequences.n_rows().saturating_mul(sequences.row_len());
        let found = execute(tags.py(), size, |run| {
            self.0.spans(run, &tagging.0, &sequences, &at)
        })?;
        let tuples =
            |spans: Vec<core::Span<'t>>| spans.iter().map(|x| (x.kind, x.start, x.stop)).collect();
        Ok(found.into_iter().map(tuples).collect())
    }

    #[pyo3(signature = (n_positions, allowed, positions, reject, query, scores))]
    fn answer(
        &self,
        n_positions: usize,
        allowed: Option<Mask>,
        positions: PositionArrays,
        reject: bool,
        query: Query,
        scores: Array,
    ) -> PyResult<()> {
        let shape = query.shape();
        let score_rows = [shape, &[n_positions]].concat();
        let sequences = Sequences {
            chain: &self.0,
            n_sequences: shape.iter().product(),
            n_positions,
            allowed: arrays::allowed(allowed.as_ref(), &score_rows)?,
            positions: positions.view(shape)?,
            infeasible: infeasible(reject),
        };
        query.answer(&sequences, &rows(&scores, &score_rows)?)?;
        if sequences.positions.selected.is_some()
            && let Some(out) = query.per_variable()?
        {
            let size = sequences.n_sequences * out.row_len();
            execute(scores.py(), size, |run| {
                sequences.positions.move_back(run, out)
            })?;
        }
        Ok(())
    }
}

#[pyclass(frozen, module = "itvcore._core.rules")]
pub struct Tagging(pub core::Tagging);

#[pymethods]
impl Tagging {
    #[new]
    fn new(
        py: Python,
        tags: Vec<String>,
        scheme: Option<&str>,
        unused: Vec<String>,
    ) -> PyResult<Self> {
        let tagging = py.detach(|| read::from_tags(&tags, scheme, &unused));
        tagging.map(Self).map_err(to_python)
    }

    #[getter]
    fn scheme(&self) -> &'static str {
        self.0.scheme
    }

    /// What `Chain` takes: the flattened transitions, the first tags and the last.
    fn transitions<'py>(&self, py: Python<'py>) -> [Flags<'py>; 3] {
        let x = py.detach(|| self.0.transitions());
        [x.transitions, x.start, x.end].map(|flags| PyArray1::from_vec(py, flags))
    }
}
