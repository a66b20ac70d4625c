//! The summary of a run, as Python holds it. A figure is 0 for u, 1 for c and 2 for the gap.

use itvcore::montecarlo::{self as core, Figure};
use itvcore::stats::Support;
use numpy::{IntoPyArray, PyArray1};
use pyo3::exceptions::{PyIndexError, PyValueError};
use pyo3::prelude::*;

use super::packed::{Packed, read_groups};
use super::state::State;
use super::{InstanceArrays, instance_arrays};
use crate::execute::to_python;

type Floats<'py> = Bound<'py, PyArray1<f64>>;
type Counts<'py> = Bound<'py, PyArray1<i64>>;

#[pyclass(frozen, module = "itvcore._core.montecarlo")]
pub struct Summary(Packed);

fn figure(number: usize) -> PyResult<Figure> {
    let found = Figure::ALL.get(number).copied();
    found.ok_or_else(|| PyIndexError::new_err("a figure is 0, 1 or 2"))
}

#[pymethods]
impl Summary {
    #[new]
    fn new(state: &Bound<PyAny>) -> PyResult<Self> {
        Self::from_state(state)
    }

    #[staticmethod]
    fn from_state(state: &Bound<PyAny>) -> PyResult<Self> {
        let summary = state.extract().and_then(State::summary);
        summary.map(Self).map_err(|error| {
            let cause = error.value(state.py());
            PyValueError::new_err(format!("the summary is malformed: {cause}"))
        })
    }

    fn to_state(&self, py: Python) -> PyResult<State> {
        State::of(py, &self.0)
    }

    fn __getnewargs__(&self, py: Python) -> PyResult<(State,)> {
        Ok((self.to_state(py)?,))
    }

    fn __eq__(&self, py: Python, other: &Self) -> PyResult<bool> {
        (self.to_state(py)?.into_pyobject(py)?).eq(other.to_state(py)?)
    }

    fn __add__(&self, other: &Self) -> PyResult<Self> {
        let mut total = self.0.unpack();
        total.merge(other.0.unpack()).map_err(to_python)?;
        Ok(Self::of(total))
    }

    #[getter]
    fn n_samples(&self) -> u64 {
        self.0.head.n_samples
    }

    #[getter]
    fn n_infinite(&self) -> u64 {
        self.0.head.n_samples - self.0.head.n_finite()
    }

    #[getter]
    fn n_violations(&self) -> u64 {
        self.0.head.n_violations
    }

    #[getter]
    fn n_raised(&self) -> u64 {
        self.0.head.n_raised
    }

    #[getter]
    fn n_rows(&self) -> u64 {
        self.0.head.basis.n_rows
    }

    #[getter]
    fn n_masks(&self) -> u64 {
        self.0.head.basis.n_masks
    }

    #[getter]
    fn row_decides(&self) -> [bool; 3] {
        Figure::ALL.map(|figure| self.0.head.row_decides(figure))
    }

    #[getter]
    fn tolerance(&self) -> Option<f64> {
        self.0.head.basis.tolerance
    }

    #[getter]
    fn unit(&self) -> f64 {
        self.0.head.basis.unit()
    }

    #[getter]
    fn max_gap(&self) -> f64 {
        self.0.head.max_gap
    }

    #[getter]
    fn worst_index(&self) -> u64 {
        self.0.head.worst_index
    }

    #[getter]
    fn worst<'py>(&self, py: Python<'py>) -> InstanceArrays<'py> {
        instance_arrays(py, self.0.head.worst.clone())
    }

    #[getter]
    fn has_quantiles(&self) -> bool {
        self.0.gap_counts.is_some()
    }

    /// For `quantiles`.
    #[getter]
    fn gap_counts(&self) -> Option<&[u8]> {
        self.0.gap_counts.as_deref()
    }

    #[getter]
    fn cautious_stderr(&self) -> f64 {
        self.0.head.cautious_stderr()
    }

    #[getter]
    fn judged(&self) -> Option<Self> {
        Some(Self(self.0.judged.as_ref()?.0.clone()))
    }

    /// The mean and its standard error.
    #[pyo3(signature = (number, across_rows = false))]
    fn mean(&self, number: usize, across_rows: bool) -> PyResult<(f64, f64)> {
        let figure = figure(number)?;
        let stderr = match across_rows {
            true => self.0.head.stderr_across_rows(figure),
            false => self.0.head.stderr(figure).value,
        };
        Ok((self.0.head.mean(figure), stderr))
    }

    /// For u, c, the gap and the violation rate: the mean less `other`'s, its standard error, and
    /// that across rows. None if either summary lacks its groups.
    fn minus(&self, other: &Self, is_same: [bool; 2]) -> Option<[(f64, f64, Option<f64>); 4]> {
        let [a, b] = [self, other].map(|own| read_groups(own.0.groups.as_deref()?));
        let found = core::differences([(&self.0.head, &a?), (&other.0.head, &b?)], is_same);
        Some(found.map(|own| (own.mean, own.stderr, own.stderr_across_rows)))
    }

    /// For each figure, why its standard error isn't the sample's own.
    #[getter]
    fn doubts(&self) -> [Option<&'static str>; 3] {
        Figure::ALL.map(|figure| match self.0.head.stderr(figure).support {
            Support::Enough => None,
            Support::TooFew => Some("too_few"),
            Support::RareValues => Some("rare_values"),
            Support::HeavyTail => Some("heavy_tail"),
        })
    }

    fn violation_interval(&self, z: f64, alpha: f64, across_rows: bool) -> (f64, f64) {
        self.0.head.violation_interval(z, alpha, across_rows).into()
    }

    /// The counts and the edges.
    fn histogram<'py>(&self, py: Python<'py>) -> (Counts<'py>, Floats<'py>) {
        let counts = self.0.head.histogram().map(|count| count as i64);
        let edges = self.scaled(py, core::histogram_edges());
        (PyArray1::from_slice(py, &counts), edges)
    }

    /// The edges, and each bin's count, mean and maximum.
    fn transfer<'py>(
        &self,
        py: Python<'py>,
    ) -> Option<(Floats<'py>, Counts<'py>, Floats<'py>, Floats<'py>)> {
        let bins = &self.0.judged.as_ref()?.1.bins;
        let max = |bin: &core::TransferBin| if bin.count > 0 { bin.max } else { f64::NAN };
        Some((
            self.scaled(py, core::transfer_edges()),
            PyArray1::from_iter(py, bins.iter().map(|bin| bin.count as i64)),
            PyArray1::from_iter(py, bins.iter().map(core::TransferBin::mean)),
            PyArray1::from_iter(py, bins.iter().map(max)),
        ))
    }
}

impl Summary {
    pub fn of(summary: core::Summary) -> Self {
        Self(Packed::of(summary))
    }

    fn scaled<'py>(&self, py: Python<'py>, mut edges: Vec<f64>) -> Floats<'py> {
        edges.iter_mut().for_each(|edge| *edge *= self.unit());
        edges.into_pyarray(py)
    }
}
