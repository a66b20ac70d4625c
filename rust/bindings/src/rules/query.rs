//! A query and its arrays, which every kind of constraint answers.

use itvcore::array::{Target, View};
use itvcore::rules::{self as core, Constraint, Loss};
use numpy::PyUntypedArrayMethods;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::arrays::{Array, leading, rows, rows_out, values_out};
use crate::execute::execute;

#[pyclass(
    frozen,
    from_py_object,
    module = "itvcore._core.rules",
    rename_all = "SCREAMING_SNAKE_CASE"
)]
#[derive(Clone, Copy)]
pub enum Method {
    LogProbAllowed,
    Marginals,
    Predict,
    Sample,
    Nll,
    Libra,
    Covariance,
}

/// `_rules.problem.Query`.
#[derive(FromPyObject)]
pub struct Query<'py> {
    method: Method,
    /// For a loss, the gradients.
    out: Array<'py>,
    values: Option<Array<'py>>,
    directions: Option<Array<'py>>,
    seed: u64,
}

impl Query<'_> {
    /// The leading axes.
    pub fn shape(&self) -> &[usize] {
        match self.method {
            Method::LogProbAllowed => self.out.shape(),
            _ => leading(&self.out),
        }
    }

    /// The result that has a part for each variable, if there is one.
    pub fn per_variable(&self) -> PyResult<Option<Target<'_>>> {
        let has_parts = !matches!(self.method, Method::LogProbAllowed);
        has_parts
            .then(|| rows_out(&self.out, self.shape()))
            .transpose()
    }

    fn to_core(&self) -> PyResult<core::Query<'_>> {
        let (shape, seed) = (self.shape(), self.seed);
        let out = || rows_out(&self.out, shape);
        let missing = || PyValueError::new_err("the query lacks an array");
        let loss_and_grad = |loss| -> PyResult<_> {
            Ok(core::Query::LossAndGrad {
                loss,
                values: values_out(self.values.as_ref().ok_or_else(missing)?, shape)?,
                grads: out()?,
            })
        };
        Ok(match self.method {
            Method::LogProbAllowed => core::Query::LogPartition(values_out(&self.out, shape)?),
            Method::Marginals => core::Query::Marginals(out()?),
            Method::Predict => core::Query::Best(out()?),
            Method::Sample => core::Query::Sample { seed, out: out()? },
            Method::Nll => loss_and_grad(Loss::Nll)?,
            Method::Libra => loss_and_grad(Loss::Libra)?,
            Method::Covariance => core::Query::Covariance {
                directions: rows(self.directions.as_ref().ok_or_else(missing)?, shape)?,
                out: out()?,
            },
        })
    }

    pub fn answer(&self, constraint: &impl Constraint, scores: &View) -> PyResult<()> {
        let query = self.to_core()?;
        let workload = core::workload(constraint, scores, &query);
        let cost = workload.n_rows.saturating_mul(workload.row_cost);
        execute(self.out.py(), cost, |run| {
            core::answer(run, constraint, scores, query)
        })
    }
}
