//! Closed sets of answers for a language model.

use itvcore::rules::{self as core, MAX_ANSWER_TOKENS, Progress};
use numpy::{PyArray1, PyUntypedArrayMethods};
use pyo3::exceptions::{PyOverflowError, PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyBytes, PyDict, PyString, PyTuple};

use super::chains::Flags;
use crate::arrays::{Array, leading, rows, rows_out};
use crate::execute::{execute, execute_long, to_python};

#[pyclass(frozen, module = "itvcore._core.rules")]
pub struct Choices(core::Choices);

#[pymethods]
impl Choices {
    #[new]
    fn new(sequences: &Bound<PyAny>, n_tokens: usize, end: u32) -> PyResult<Self> {
        let (py, mut answers, mut n_read) = (sequences.py(), Vec::new(), 0);
        for (index, sequence) in sequences.try_iter()?.enumerate() {
            py.check_signals()?;
            answers.push(read_answer(index, &sequence?)?);
            n_read += answers[index].len() + 1;
            if n_read > MAX_ANSWER_TOKENS {
                return Err(PyValueError::new_err(format!(
                    "sequences is past the limit of {MAX_ANSWER_TOKENS} tokens in all: use fewer"
                )));
            }
        }
        execute_long(py, None, None, |run| {
            core::Choices::new(run, &answers, n_tokens, end)
        })
        .map(Self)
    }

    #[getter]
    fn n_answers(&self) -> usize {
        self.0.n_answers()
    }

    #[getter]
    fn max_length(&self) -> usize {
        self.0.max_length()
    }

    fn answers(&self) -> Vec<Vec<u32>> {
        (0..self.0.n_answers()).map(|i| self.0.answer(i)).collect()
    }

    /// Fills `words`, which hold zeros. Returns flat flags: the rows that are open, and those that
    /// no answer begins with.
    fn allowed<'py>(&self, generated: Array<'py>, words: Array) -> PyResult<[Flags<'py>; 2]> {
        let (py, shape) = (generated.py(), leading(&words));
        let (tokens, out) = (rows(&generated, shape)?, rows_out(&words, shape)?);
        let found = execute(py, words.len(), |run| self.0.allowed(run, &tokens, out))?;
        let flags = |wanted| PyArray1::from_iter(py, found.iter().map(|&own| own == wanted));
        Ok([Progress::Open, Progress::Astray].map(flags))
    }

    /// The fields of `ChoiceScores`. `function` returns an array with a row for each prefix.
    fn score<'py>(
        &self,
        function: &Bound<'py, PyAny>,
        batch_size: usize,
    ) -> PyResult<Bound<'py, PyDict>> {
        let (py, n_prefixes) = (function.py(), self.0.n_prefixes());
        let mut scoring = core::Scoring::new(&self.0);
        for start in (0..n_prefixes).step_by(batch_size.max(1)) {
            let batch = start..n_prefixes.min(start + batch_size);
            let shape = [batch.len()];
            let prefixes = batch.map(|index| PyTuple::new(py, self.0.prefix(index)));
            let logits: Array =
                (function.call1((prefixes.collect::<PyResult<Vec<_>>>()?,))?).extract()?;
            let view = rows(&logits, &shape)?;
            execute(py, logits.len(), |run| scoring.add(run, &self.0, &view))?;
        }
        let found = py
            .detach(|| scoring.distributions(&self.0))
            .map_err(to_python)?;
        let fields = PyDict::new(py);
        for (name, values) in [
            ("conditional", found.conditional),
            ("local", found.local),
            ("log_conditional", found.log_conditional),
            ("log_local", found.log_local),
        ] {
            fields.set_item(name, PyArray1::from_vec(py, values))?;
        }
        fields.set_item("greedy", found.greedy)?;
        fields.set_item("log_prob_allowed", found.log_prob_allowed)?;
        fields.set_item("total_variation", found.total_variation)?;
        fields.set_item("kl", found.kl)?;
        Ok(fields)
    }
}

/// From a list, a tuple, an array or a tensor of whole numbers.
fn read_answer(index: usize, sequence: &Bound<PyAny>) -> PyResult<Vec<i64>> {
    let listed = match sequence.hasattr("tolist")? {
        true => sequence.call_method0("tolist")?,
        false => sequence.clone(),
    };
    let refuse = |found: &Bound<PyAny>| match found.repr() {
        Ok(text) => PyTypeError::new_err(format!(
            "sequences[{index}] must be a list of token numbers, such as tokenizer.encode(text, \
             add_special_tokens=False), but holds {:.60}",
            text.to_string_lossy()
        )),
        Err(error) => error,
    };
    let is_text = listed.is_instance_of::<PyString>() || listed.is_instance_of::<PyBytes>();
    let items: Option<Vec<Bound<PyAny>>> = listed.extract().ok().filter(|_| !is_text);
    let token = |item: &Bound<PyAny>| match item.extract::<i64>() {
        Ok(token) if !item.is_instance_of::<PyBool>() => Ok(token),
        Err(error) if error.is_instance_of::<PyOverflowError>(item.py()) => {
            Err(PyValueError::new_err(format!(
                "sequences[{index}] holds a number far out of range"
            )))
        }
        _ => Err(refuse(item)),
    };
    items
        .ok_or_else(|| refuse(&listed))?
        .iter()
        .map(token)
        .collect()
}
