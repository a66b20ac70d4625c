//! Chains, and the tagging schemes that make them.

use itvcore::rules::{self as core, Sequences, read};
use numpy::{PyArray1, PyReadonlyArray1, PyUntypedArrayMethods};
use pyo3::prelude::*;

use super::query::Query;
use crate::arrays::{self, Array, Mask, infeasible, rows, values, values_out};
use crate::execute::{execute, to_python};

#[pyclass(frozen, module = "itvcore._core.rules")]
pub struct Chain(core::Chain);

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

    fn check(&self, tags: Array, lengths: Array, out: Array) -> PyResult<()> {
        let shape = out.shape();
        let (sequences, lengths) = (rows(&tags, shape)?, values(&lengths, shape)?);
        let (size, valid) = (out.len() * sequences.row_len(), values_out(&out, shape)?);
        execute(out.py(), size, |run| {
            self.0.check(run, &sequences, &lengths, valid)
        })
    }

    #[pyo3(signature = (n_positions, allowed, lengths, reject, query, scores))]
    fn answer(
        &self,
        n_positions: usize,
        allowed: Option<Mask>,
        lengths: Option<Array>,
        reject: bool,
        query: Query,
        scores: Array,
    ) -> PyResult<()> {
        let shape = query.shape();
        let positions = [shape, &[n_positions]].concat();
        let sequences = Sequences {
            chain: &self.0,
            n_sequences: shape.iter().product(),
            n_positions,
            allowed: arrays::allowed(allowed.as_ref(), &positions)?,
            lengths: (lengths.as_ref().map(|lengths| values(lengths, shape))).transpose()?,
            infeasible: infeasible(reject),
        };
        query.answer(&sequences, &rows(&scores, &positions)?)
    }
}

type Flags<'py> = Bound<'py, PyArray1<bool>>;

/// What `Chain` takes: the flattened transitions, the first tags and the last.
#[pyfunction]
pub fn read_tags<'py>(
    py: Python<'py>,
    tags: Vec<String>,
    scheme: Option<&str>,
    unused: Vec<String>,
) -> PyResult<(Flags<'py>, Flags<'py>, Flags<'py>)> {
    let permitted = py.detach(|| read::from_tags(&tags, scheme, &unused));
    let read::Transitions {
        transitions,
        start,
        end,
    } = permitted.map_err(to_python)?;
    Ok([transitions, start, end]
        .map(|flags| PyArray1::from_vec(py, flags))
        .into())
}
