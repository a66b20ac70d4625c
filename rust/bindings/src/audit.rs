//! `itvcore._core.audit`. Its functions return the public classes of results.

use std::cmp::Ordering;

use itvcore::array::View;
use itvcore::audit::{
    self as core, Appearance, Interval, LabelChange, Metric, Scores, Standing, TaggedSet, Texts,
    Verdict,
};
use itvcore::loss::Inputs;
use numpy::{PyArray1, PyReadonlyArray1, PyUntypedArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyDict, PyList, PyString};

use crate::arrays::{self, Array, Mask, rows, values};
use crate::execute::{execute, execute_long};
use crate::loss_object::Loss;
use crate::rules::{Chain, Tagging};

type Object<'py> = Bound<'py, PyAny>;

/// Keyword arguments, written as a struct's fields are.
macro_rules! fields {
    ($py:expr, $($name:ident: $value:expr),* $(,)?) => {{
        let fields = PyDict::new($py);
        $(fields.set_item(stringify!($name), $value)?;)*
        fields
    }};
}

/// Each model's name and scores, in the order of the dict.
fn named_scores<'py>(models: &Object<'py>) -> PyResult<Vec<(Bound<'py, PyString>, Array<'py>)>> {
    models.cast::<PyDict>()?.items().extract()
}

/// `_audit.inputs.ValidationSet`.
#[derive(FromPyObject)]
struct ValidationSet<'py> {
    shape: Vec<usize>,
    #[pyo3(from_py_with = named_scores)]
    models: Vec<(Bound<'py, PyString>, Array<'py>)>,
    scores_are: Vec<String>,
    labels: Option<Array<'py>>,
    allowed: Option<Mask<'py>>,
    probs: Option<Array<'py>>,
    class_names: Option<Bound<'py, PyList>>,
    text_length: usize,
    n_ignored: usize,
    row_numbers: Option<PyReadonlyArray1<'py, i64>>,
    /// With its scheme, and the number of positions in a sequence.
    chain: Option<(Bound<'py, Chain>, Option<Bound<'py, Tagging>>, usize)>,
}

impl<'py> ValidationSet<'py> {
    fn n_rows(&self) -> usize {
        self.shape.iter().product()
    }

    fn scores(&self, model: usize) -> PyResult<Scores<'_>> {
        let Some(((_, scores), kind)) = self.models.iter().zip(&self.scores_are).nth(model) else {
            return Err(PyValueError::new_err("there are too few models"));
        };
        Ok(Scores {
            view: rows(scores, &self.shape)?,
            are_probs: kind == "probs",
        })
    }

    fn labels(&self) -> PyResult<Option<View<'_>>> {
        let labels = self.labels.as_ref();
        labels.map(|x| values(x, &self.shape)).transpose()
    }

    fn row_numbers(&self) -> PyResult<Option<&[i64]>> {
        let numbers = self.row_numbers.as_ref();
        Ok(numbers.map(|x| x.as_slice()).transpose()?)
    }

    fn tagged(&self) -> PyResult<Option<TaggedSet<'_>>> {
        let numbers = self.row_numbers()?;
        let rows = (0..self.n_rows()).map(|row| numbers.map_or(row, |x| x[row] as usize));
        Ok(self.chain.as_ref().map(|(chain, tagging, n_positions)| {
            let tagging = tagging.as_ref().map(|x| &x.get().0);
            TaggedSet::new(
                &chain.get().0,
                tagging,
                rows,
                *n_positions,
                self.text_length,
            )
        }))
    }

    fn texts(&self) -> PyResult<Texts> {
        Ok(Texts::new(
            self.n_rows(),
            self.text_length,
            self.row_numbers()?,
        ))
    }
}

/// The module that defines the parts of results.
struct Classes<'py>(Bound<'py, PyModule>);

impl<'py> Classes<'py> {
    fn import(py: Python<'py>) -> PyResult<Self> {
        py.import("itvcore._audit.figures").map(Self)
    }

    fn make(&self, class: &str, fields: Bound<'py, PyDict>) -> PyResult<Object<'py>> {
        self.0.call_method(class, (), Some(&fields))
    }

    fn make_result(
        &self,
        class: &str,
        fields: Bound<'py, PyDict>,
        data: &ValidationSet,
        texts: &Texts,
        others: Option<Bound<'py, PyDict>>,
    ) -> PyResult<Object<'py>> {
        let shared = fields!(self.0.py(),
            n_rows: data.n_rows(),
            n_classes: data.scores(0)?.view.row_len(),
            n_ignored: data.n_ignored,
            n_independent: texts.count().unwrap_or(data.n_rows()),
            class_names: &data.class_names,
        );
        fields.update(shared.as_mapping())?;
        others.map(|x| fields.update(x.as_mapping())).transpose()?;
        let module = self.0.py().import("itvcore._audit.results")?;
        module.call_method(class, (), Some(&fields))
    }

    fn interval(&self, x: Interval) -> PyResult<Object<'py>> {
        self.0.call_method1("Interval", (x.value, x.low, x.high))
    }

    fn optional(&self, x: Option<Interval>) -> PyResult<Option<Object<'py>>> {
        x.map(|x| self.interval(x)).transpose()
    }

    fn standing(&self, x: &Standing) -> PyResult<Bound<'py, PyDict>> {
        Ok(fields!(self.0.py(),
            accuracy_before: self.interval(x.accuracy[0])?,
            accuracy_after: self.interval(x.accuracy[1])?,
            log_loss_before: self.interval(x.log_loss[0])?,
            log_loss_after: self.interval(x.log_loss[1])?,
            span_f1_before: self.optional(x.span_f1.map(|x| x[0]))?,
            span_f1_after: self.optional(x.span_f1.map(|x| x[1]))?,
            n_invalid_before: x.n_invalid_before,
        ))
    }

    fn changes(&self, list: &[LabelChange], data: &ValidationSet) -> PyResult<Vec<Object<'py>>> {
        let change = |x: &LabelChange| {
            let name = data
                .class_names
                .as_ref()
                .map(|names| names.get_item(x.label));
            let fields = fields!(self.0.py(),
                label: x.label,
                name: name.transpose()?,
                n_rows: x.n_rows,
                n_fixed: x.n_fixed,
                n_broken: x.n_broken,
                n_label_forbidden: x.n_label_forbidden,
            );
            self.make("LabelChange", fields)
        };
        list.iter().map(change).collect()
    }
}

/// "logits", "probs", "ambiguous", or the total that the rows share.
#[derive(IntoPyObject)]
enum Looks {
    Kind(&'static str),
    Total(f64),
}

#[pyfunction]
fn appearance(scores: Array) -> PyResult<Looks> {
    let view = rows(&scores, arrays::leading(&scores))?;
    let found = execute(scores.py(), scores.len(), |run| {
        core::appearance(run, &view)
    })?;
    Ok(match found {
        Appearance::Logits => Looks::Kind("logits"),
        Appearance::Probs => Looks::Kind("probs"),
        Appearance::Ambiguous => Looks::Kind("ambiguous"),
        Appearance::Total(total) => Looks::Total(total),
    })
}

/// `others` holds the fields of the result that the core doesn't know.
#[pyfunction]
#[pyo3(signature = (data, folds_seed, **others))]
fn audit<'py>(
    py: Python<'py>,
    data: ValidationSet<'py>,
    folds_seed: u64,
    others: Option<Bound<'py, PyDict>>,
) -> PyResult<Object<'py>> {
    let (scores, labels, texts) = (data.scores(0)?, data.labels()?, data.texts()?);
    let allowed = arrays::allowed(data.allowed.as_ref(), &data.shape)?;
    let tagged = data.tagged()?;
    // The fit makes many passes, so even a small audit is worth releasing the GIL for.
    let audit = execute_long(py, None, None, |run| {
        core::audit(
            run,
            &scores,
            labels.as_ref(),
            &allowed,
            tagged.as_ref(),
            &texts,
            folds_seed,
        )
    })?;

    let classes = Classes::import(py)?;
    let all = fields!(py,
        scores_are: &data.scores_are[0],
        prediction_forbidden_rate: classes.interval(audit.prediction_forbidden_rate)?,
        allowed_mass: classes.interval(audit.allowed_mass)?,
        n_infeasible: audit.n_infeasible,
        n_sequences: tagged.as_ref().map(TaggedSet::n_sequences),
    );
    if let Some(x) = audit.with_labels {
        let numbers = data.row_numbers()?;
        let number = |&row: &usize| numbers.map_or(row as i64, |numbers| numbers[row]);
        // Those of a chain are sequences, and have their numbers already.
        let forbidden = |row: &usize| {
            if tagged.is_some() {
                *row as i64
            } else {
                number(row)
            }
        };
        let with_labels = fields!(py,
            accuracy_change: classes.interval(x.accuracy_change)?,
            span_f1_change: classes.optional(x.span_f1_change)?,
            label_forbidden_rate: classes.interval(x.label_forbidden_rate)?,
            headroom: classes.interval(x.headroom)?,
            temperature: x.temperature,
            n_fixed: x.n_fixed,
            n_broken: x.n_broken,
            n_label_forbidden: x.n_label_forbidden,
            n_label_impossible: x.n_label_impossible,
            labels_gaining: classes.changes(&x.labels_gaining, &data)?,
            labels_losing: classes.changes(&x.labels_losing, &data)?,
            broken_rows: PyArray1::from_iter(py, x.broken_rows.iter().map(number)),
            label_forbidden_rows: PyArray1::from_iter(py, x.label_forbidden_rows.iter().map(forbidden)),
        );
        all.update(with_labels.as_mapping())?;
        all.update(classes.standing(&x.standing)?.as_mapping())?;
    }
    classes.make_result("Audit", all, &data, &texts, others)
}

#[pyfunction]
fn true_errors<'py>(
    data: ValidationSet<'py>,
    loss: &Bound<'py, Loss>,
    at_most_one: bool,
) -> PyResult<Object<'py>> {
    let (py, scores, texts) = (loss.py(), data.scores(0)?, data.texts()?);
    let probs = (data.probs.as_ref()).ok_or_else(|| PyValueError::new_err("probs is None"))?;
    let inputs = Inputs {
        loss: loss.get().0.clone(),
        n_rows: data.n_rows(),
        n_labels: scores.view.row_len(),
        scores: Some(scores.view),
        probs: Some(rows(probs, &data.shape)?),
        allowed: arrays::allowed(data.allowed.as_ref(), &data.shape)?,
        fill: f64::NEG_INFINITY,
        infeasible: arrays::infeasible(true),
    };
    let x = execute_long(py, None, None, |run| {
        core::true_errors(run, &inputs, scores.are_probs, at_most_one, &texts)
    })?;
    let classes = Classes::import(py)?;
    let fields = fields!(py,
        unconstrained: classes.interval(x.unconstrained)?,
        constrained: classes.interval(x.constrained)?,
        gap: classes.interval(x.gap)?,
        n_violations: x.n_violations,
        violation_rate: classes.interval(x.violation_rate)?,
        n_infinite: x.n_infinite,
    );
    classes.make("TrueErrors", fields)
}

#[pyfunction]
fn compare<'py>(py: Python<'py>, data: ValidationSet<'py>) -> PyResult<Object<'py>> {
    let names: Vec<_> = data.models.iter().map(|(name, _)| name).collect();
    let mut models = Vec::new();
    for (i, name) in names.iter().enumerate() {
        models.push((format!("model {}", name.repr()?), data.scores(i)?));
    }
    let labels = (data.labels()?).ok_or_else(|| PyValueError::new_err("labels is None"))?;
    let (n_classes, texts) = (data.scores(1)?.view.row_len(), data.texts()?);
    let allowed = arrays::allowed(data.allowed.as_ref(), &data.shape)?;
    let size = data.n_rows().saturating_mul(n_classes * models.len());
    let tagged = data.tagged()?;
    let result = execute(py, size, |run| {
        core::compare(run, &models, &labels, &allowed, tagged.as_ref(), &texts)
    })?;

    let (classes, standings) = (Classes::import(py)?, PyDict::new(py));
    for (name, standing) in names.iter().zip(&result.standings) {
        standings.set_item(name, classes.make("Standing", classes.standing(standing)?)?)?;
    }
    let kinds = names.iter().zip(&data.scores_are).into_py_dict(py)?;
    let ranking = |when: usize| {
        let accuracies = result.standings.iter().map(|x| x.accuracy[when].value);
        let mut ranked: Vec<_> = accuracies.zip(&names).collect();
        ranked.sort_by(|a, b| b.0.partial_cmp(&a.0).unwrap_or(Ordering::Equal));
        ranked
            .into_iter()
            .map(|(_, &name)| name)
            .collect::<Vec<_>>()
    };
    let (mut differences, mut flipped) = (Vec::new(), false);
    for x in &result.differences {
        flipped |= (x.metric, x.verdict()) == (Metric::Accuracy, Verdict::Flipped);
        let fields = fields!(py,
            first: names[x.models[0]],
            second: names[x.models[1]],
            metric: match x.metric {
                Metric::Accuracy => "accuracy",
                Metric::LogLoss => "log_loss",
                Metric::SpanF1 => "span_f1",
            },
            before: classes.interval(x.alone[0])?,
            after: classes.interval(x.alone[1])?,
            joint_before: classes.interval(x.joint[0])?,
            joint_after: classes.interval(x.joint[1])?,
            verdict: match x.verdict() {
                Verdict::Flipped => "flipped",
                Verdict::Held => "held",
                Verdict::Parted => "parted",
                Verdict::Merged => "merged",
                Verdict::Tied => "tied",
            },
        );
        differences.push(classes.make("Difference", fields)?);
    }
    let all = fields!(py,
        label_forbidden_rate: classes.interval(result.label_forbidden_rate)?,
        n_label_forbidden: result.n_label_forbidden,
        n_sequences: tagged.as_ref().map(TaggedSet::n_sequences),
        models: standings,
        scores_are: kinds,
        ranking_before: ranking(0),
        ranking_after: ranking(1),
        flipped: flipped,
        differences: differences,
    );
    classes.make_result("Comparison", all, &data, &texts, None)
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(appearance, module)?)?;
    module.add_function(wrap_pyfunction!(audit, module)?)?;
    module.add_function(wrap_pyfunction!(true_errors, module)?)?;
    module.add_function(wrap_pyfunction!(compare, module)?)
}
