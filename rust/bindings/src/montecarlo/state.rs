//! A summary as strict JSON, to the last bit. docs/reference/summary-state.md describes it.

use base64::prelude::*;
use itvcore::math::ExactSum;
use itvcore::montecarlo::{
    Basis, GapCounts, Instances, MAX_SAMPLES, N_BINS, Summary, Transfer, TransferBin,
};
use itvcore::stats::Moments;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyList;

use super::packed::{Packed, read_groups};
use crate::execute::to_python;

/// Rises only if a key changes its meaning. A new key is optional, and readers skip unknown ones.
const VERSION: u32 = 1;

#[derive(FromPyObject, IntoPyObject)]
#[pyo3(from_item_all)]
pub struct State {
    version: u32,
    scale: String,
    tolerance: Option<String>,
    n_rows: u64,
    n_masks: u64,
    row_decides: [bool; 2],
    n_samples: u64,
    n_infinite: u64,
    n_violations: u64,
    n_raised: u64,
    sums: [String; 6],
    #[pyo3(default)]
    ranges: Option<[[String; 2]; 3]>,
    #[pyo3(default)]
    groups: Option<String>,
    /// Left out if `gap_counts` has every instance.
    histogram: Option<Vec<u64>>,
    #[pyo3(default)]
    gap_counts: Option<String>,
    max_gap: String,
    worst_index: u64,
    worst: [String; 3],
    /// Another `State`.
    #[pyo3(default)]
    judged: Option<Py<PyAny>>,
    /// The position, count, sum and maximum of each bin in use.
    #[pyo3(default)]
    transfer: Option<Vec<Py<PyList>>>,
}

impl State {
    pub fn of(py: Python, packed: &Packed) -> PyResult<Self> {
        let summary = &packed.head;
        let Summary { basis, worst, .. } = summary;
        let sum = |i: usize| {
            let Moments { sum, squares, .. } = &summary.moments[i / 2];
            [sum, squares][i % 2].to_string()
        };
        let bytes = |values: &[f64]| values.iter().flat_map(|x| x.to_le_bytes()).collect();
        let flags = worst.allowed.iter().map(|&flag| u8::from(flag)).collect();
        let rows: [Vec<u8>; 3] = [bytes(&worst.scores), bytes(&worst.probs), flags];
        let (mut judged, mut transfer) = (None, None);
        if let Some((own, bins)) = packed.judged.as_deref() {
            let state = Self::of(py, own)?.into_pyobject(py)?;
            judged = Some(state.into_any().unbind());
            transfer = Some(write_transfer(py, bins)?);
        }
        let counts_all = packed.gap_counts.is_some() && summary.n_finite() == summary.n_samples;
        let base64 = |bytes: &[u8]| BASE64_STANDARD.encode(bytes);
        Ok(Self {
            version: VERSION,
            scale: write_float(basis.scale),
            tolerance: basis.tolerance.map(write_float),
            n_rows: basis.n_rows,
            n_masks: basis.n_masks,
            row_decides: basis.row_decides,
            n_samples: summary.n_samples,
            n_infinite: summary.n_samples - summary.n_finite(),
            n_violations: summary.n_violations,
            n_raised: summary.n_raised,
            sums: std::array::from_fn(sum),
            ranges: (summary.ranges).map(|ranges| ranges.map(|ends| ends.map(write_float))),
            groups: packed.groups.as_deref().map(base64),
            histogram: (!counts_all).then(|| summary.histogram().to_vec()),
            gap_counts: packed.gap_counts.as_deref().map(base64),
            max_gap: write_float(summary.max_gap),
            worst_index: summary.worst_index,
            worst: rows.map(|row| BASE64_STANDARD.encode(row)),
            judged,
            transfer,
        })
    }

    pub fn summary(self) -> PyResult<Packed> {
        let mut summary = self.without_judge()?;
        if let (Some(judged), Some(transfer)) = (&self.judged, &self.transfer) {
            summary.judged = Some(Box::new(Python::attach(|py| {
                let own = judged.extract::<Self>(py)?.without_judge()?;
                PyResult::Ok((own, read_transfer(py, transfer)?))
            })?));
        }
        Ok(summary)
    }

    fn without_judge(&self) -> PyResult<Packed> {
        require(
            self.version == VERSION,
            "its version is unknown: upgrade itvcore",
        )?;
        let n_samples = self.n_samples;
        let mut counts = [self.n_infinite, self.n_violations, self.n_raised].into_iter();
        require(
            (1..=MAX_SAMPLES).contains(&n_samples) && counts.all(|count| count <= n_samples),
            "its counts don't fit its number of instances",
        )?;
        let mut moments: [Moments; 3] = Default::default();
        for (own, sums) in moments.iter_mut().zip(self.sums.chunks(2)) {
            own.count = n_samples - self.n_infinite;
            (own.sum, own.squares) = (read_sum(&sums[0])?, read_sum(&sums[1])?);
        }
        let mut ranges = self.ranges.as_ref().map(|_| [[0.0; 2]; 3]);
        let ends = self.ranges.iter().flatten().flatten();
        for (own, text) in ranges.iter_mut().flatten().flatten().zip(ends) {
            *own = read_float(text)?;
        }
        let gap_counts = read_bytes(self.gap_counts.as_deref().unwrap_or_default())?;
        let gaps = GapCounts::from_bytes(&gap_counts).map_err(to_python)?;
        let narrow = gaps.histogram();
        let other_gaps = self.whole_histogram(&narrow)?;
        let has_quantiles = narrow.iter().sum::<u64>() == n_samples - self.n_infinite;
        let groups = self.groups.as_deref().map(read_bytes).transpose()?;
        require(
            groups.iter().all(|bytes| read_groups(bytes).is_some()),
            "its groups can't be read",
        )?;
        let head = Summary {
            basis: self.basis()?,
            n_samples,
            n_violations: self.n_violations,
            n_raised: self.n_raised,
            moments,
            ranges,
            groups: None,
            other_gaps,
            gaps: GapCounts::default(),
            max_gap: read_float(&self.max_gap)?,
            worst_index: self.worst_index,
            worst: self.worst()?,
            judged: None,
        };
        Ok(Packed {
            head,
            gap_counts: has_quantiles.then(|| gap_counts.into()),
            groups: groups.map(Vec::into),
            judged: None,
        })
    }

    fn basis(&self) -> PyResult<Basis> {
        let scale = read_float(&self.scale)?;
        require(scale > 0.0 && scale.is_finite(), "its scale isn't positive")?;
        Ok(Basis {
            scale,
            tolerance: self.tolerance.as_deref().map(read_float).transpose()?,
            n_rows: self.n_rows,
            n_masks: self.n_masks,
            row_decides: self.row_decides,
        })
    }

    fn whole_histogram(&self, narrow: &[u64; N_BINS]) -> PyResult<[u64; N_BINS]> {
        let all = self.histogram.as_deref().unwrap_or(narrow);
        require(
            all.len() == N_BINS
                && all.iter().map(|&n| u128::from(n)).sum::<u128>() == u128::from(self.n_samples)
                && all.iter().zip(narrow).all(|(all, narrow)| all >= narrow),
            "its histogram doesn't fit its instances",
        )?;
        Ok(std::array::from_fn(|bin| all[bin]))
    }

    fn worst(&self) -> PyResult<Instances> {
        let floats = |text| -> PyResult<Vec<_>> {
            let bytes = read_bytes(text)?;
            let values = bytes.as_chunks().0.iter();
            Ok(values.map(|&value| f64::from_le_bytes(value)).collect())
        };
        let (scores, probs) = (floats(&self.worst[0])?, floats(&self.worst[1])?);
        let allowed: Vec<_> = read_bytes(&self.worst[2])?.iter().map(|&x| x > 0).collect();
        require(
            scores.len() == probs.len() && !probs.is_empty() && allowed.len() == probs.len().max(2),
            "the rows of its worst instance differ in length",
        )?;
        Ok(Instances {
            scores,
            probs,
            allowed,
        })
    }
}

fn write_transfer(py: Python, transfer: &Transfer) -> PyResult<Vec<Py<PyList>>> {
    let used = (transfer.bins.iter().enumerate()).filter(|(_, bin)| bin.count > 0);
    used.map(|(position, bin)| {
        let fields = (
            position,
            bin.count,
            bin.sum.to_string(),
            write_float(bin.max),
        );
        Ok(fields.into_pyobject(py)?.to_list().unbind())
    })
    .collect()
}

fn read_transfer(py: Python, bins: &[Py<PyList>]) -> PyResult<Transfer> {
    let mut transfer = Transfer::default();
    for bin in bins {
        let (position, count, sum, max): (usize, u64, String, String) =
            bin.bind(py).to_tuple().extract()?;
        require(
            position < transfer.bins.len() && count <= MAX_SAMPLES,
            "a bin of its transfer is out of range",
        )?;
        let (sum, max) = (read_sum(&sum)?, read_float(&max)?);
        transfer.bins[position] = TransferBin { count, sum, max };
    }
    Ok(transfer)
}

fn require(condition: bool, fault: &'static str) -> PyResult<()> {
    match condition {
        true => Ok(()),
        false => Err(PyValueError::new_err(fault)),
    }
}

/// The shortest text that reads back to the same bits.
fn write_float(value: f64) -> String {
    format!("{value:?}")
}

fn read_float(text: &str) -> PyResult<f64> {
    Ok(text.parse()?)
}

fn read_sum(text: &str) -> PyResult<ExactSum> {
    text.parse().map_err(to_python)
}

fn read_bytes(text: &str) -> PyResult<Vec<u8>> {
    (BASE64_STANDARD.decode(text)).map_err(|error| PyValueError::new_err(error.to_string()))
}
