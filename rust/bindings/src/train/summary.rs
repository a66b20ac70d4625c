//! The summary of some trials, as Python holds it, and its state as strict JSON, to the last bit.
//! docs/reference/summary-state.md describes that.

use std::str::FromStr;

use itvcore::math::ExactSum;
use itvcore::stats::Moments;
use itvcore::train::curve::{self as core, Figure, MAX_TRIALS, Measure, N_GROUPS};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::execute::to_python;

#[pyclass(frozen, module = "itvcore._core.train")]
pub struct Summary(pub core::Summary);

#[pymethods]
impl Summary {
    #[new]
    fn new(state: &Bound<PyAny>) -> PyResult<Self> {
        let summary = state.extract().ok().and_then(State::summary);
        (summary.map(Self)).ok_or_else(|| PyValueError::new_err("the summary is malformed"))
    }

    fn to_state(&self) -> State {
        State {
            n_trials: self.0.n_trials,
            n_unconverged: self.0.n_unconverged,
            n_rows: self.0.n_rows,
            n_pair_rows: self.0.n_pair_rows,
            measures: self.0.measures.iter().map(MeasureState::of).collect(),
        }
    }

    fn __getnewargs__(&self) -> (State,) {
        (self.to_state(),)
    }

    fn __add__(&self, other: &Self) -> PyResult<Self> {
        let mut total = self.0.clone();
        total.merge(other.0.clone()).map_err(to_python)?;
        Ok(Self(total))
    }

    #[getter]
    fn n_samples(&self) -> u64 {
        self.0.n_trials
    }

    #[getter]
    fn n_unconverged(&self) -> u64 {
        self.0.n_unconverged
    }

    /// For each student and their difference, and for each measure: the mean, its standard error,
    /// and the ends of its 95% interval.
    fn figures(&self) -> [Vec<[f64; 4]>; 3] {
        let measures = self.0.measures.iter();
        [0, 1, 2].map(|i| measures.clone().map(|x| self.0.estimate(x, i)).collect())
    }
}

#[derive(FromPyObject, IntoPyObject)]
#[pyo3(from_item_all)]
struct State {
    n_trials: u64,
    n_unconverged: u64,
    n_rows: u64,
    n_pair_rows: u64,
    measures: Vec<MeasureState>,
}

#[derive(FromPyObject, IntoPyObject)]
#[pyo3(from_item_all)]
struct MeasureState {
    scale: String,
    figures: [FigureState; 3],
    overflowed: bool,
    groups: Vec<String>,
    n_pairs: u64,
}

#[derive(FromPyObject, IntoPyObject)]
#[pyo3(from_item_all)]
struct FigureState {
    count: u64,
    /// Of the values and their squares, and the pairs' two.
    sums: String,
    /// The least and the greatest finite value, and the sum of the others.
    extremes: String,
}

impl State {
    fn summary(self) -> Option<core::Summary> {
        let n_groups = if self.n_rows > 0 { N_GROUPS } else { 0 };
        let is_whole = (1..=MAX_TRIALS).contains(&self.n_trials)
            && self.n_unconverged <= 2 * self.n_trials
            && (2..=3).contains(&self.measures.len())
            && self.measures.iter().all(|x| {
                let mut counts = x.figures.iter().map(|x| x.count).chain([x.n_pairs]);
                x.groups.len() == n_groups && counts.all(|count| count <= self.n_trials)
            });
        let measures = self.measures.iter().map(MeasureState::measure);
        is_whole.then_some(core::Summary {
            n_trials: self.n_trials,
            n_unconverged: self.n_unconverged,
            n_rows: self.n_rows,
            n_pair_rows: self.n_pair_rows,
            measures: measures.collect::<Option<_>>()?,
        })
    }
}

impl MeasureState {
    fn of(measure: &Measure) -> Self {
        let group = |[share, first, second]: &[ExactSum; 3]| format!("{share} {first} {second}");
        Self {
            scale: format!("{:?}", measure.scale),
            figures: measure.figures.each_ref().map(FigureState::of),
            overflowed: measure.overflowed,
            groups: measure.groups.iter().map(group).collect(),
            n_pairs: measure.n_pairs,
        }
    }

    fn measure(&self) -> Option<Measure> {
        let [inference, training, difference] = self.figures.each_ref().map(FigureState::figure);
        Some(Measure {
            scale: self.scale.parse().ok()?,
            figures: [inference?, training?, difference?],
            overflowed: self.overflowed,
            groups: self
                .groups
                .iter()
                .map(|x| words(x))
                .collect::<Option<_>>()?,
            n_pairs: self.n_pairs,
        })
    }
}

impl FigureState {
    fn of(figure: &Figure) -> Self {
        let Moments {
            count,
            sum,
            squares,
        } = &figure.moments;
        let ([variance, covariance], [low, high]) = (&figure.pair_sums, figure.range);
        Self {
            count: *count,
            sums: format!("{sum} {squares} {variance} {covariance}"),
            extremes: format!("{low:?} {high:?} {:?}", figure.infinite),
        }
    }

    fn figure(&self) -> Option<Figure> {
        let [sum, squares, variance, covariance] = words(&self.sums)?;
        let ([low, high, infinite], count) = (words(&self.extremes)?, self.count);
        Some(Figure {
            moments: Moments {
                count,
                sum,
                squares,
            },
            range: [low, high],
            infinite,
            pair_sums: [variance, covariance],
        })
    }
}

fn words<T: FromStr, const N: usize>(text: &str) -> Option<[T; N]> {
    let values: Option<Vec<T>> = text.split(' ').map(|word| word.parse().ok()).collect();
    values?.try_into().ok()
}
