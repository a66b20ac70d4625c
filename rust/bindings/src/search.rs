//! `itvcore._core.search`.

use itvcore::search::{self as core, Plan, Round, Space};
use pyo3::prelude::*;

use crate::execute::execute_long;
use crate::loss_object::LossArgument;

/// `_search.plan.SearchPlan`.
#[derive(FromPyObject)]
struct PlanArgument<'py> {
    loss: LossArgument<'py>,
    n_classes: usize,
    fill: f64,
    low: f64,
    high: f64,
    rounds: Vec<RoundArgument>,
}

#[derive(FromPyObject)]
struct RoundArgument {
    n_islands: usize,
    n_generations: usize,
}

/// The instance that comes nearest to a violation, or goes farthest past it.
#[pyclass(frozen, get_all, module = "itvcore._core.search")]
struct Instance {
    scores: Vec<f64>,
    probs: Vec<f64>,
    allowed: Vec<bool>,
}

#[pyfunction]
fn search(py: Python, settings: PlanArgument, seed: u64) -> PyResult<Instance> {
    let round = |round: &RoundArgument| Round {
        n_islands: round.n_islands,
        n_generations: round.n_generations,
    };
    let plan = Plan {
        loss: settings.loss.loss(),
        fill: settings.fill,
        space: Space {
            n_labels: settings.n_classes,
            low: settings.low,
            high: settings.high,
        },
        rounds: settings.rounds.iter().map(round).collect(),
        seed,
    };
    let labels = execute_long(py, None, None, |run| core::search(run, &plan))?.labels;
    Ok(Instance {
        scores: labels.iter().map(|label| label.score).collect(),
        probs: labels.iter().map(|label| label.prob).collect(),
        allowed: labels.iter().map(|label| label.allowed).collect(),
    })
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add("MAX_CLASSES", core::MAX_SEARCHED_LABELS)?;
    module.add("POPULATION", core::POPULATION)?;
    module.add_class::<Instance>()?;
    module.add_function(wrap_pyfunction!(search, module)?)
}
