//! Fitting a temperature and a bias for each label.
//!
//! Normal priors keep the fit finite where the sample is classified perfectly or a label never
//! occurs. That of the biases is set by the data, with MacKay's (1992) update: where they are
//! mostly noise, as with few rows for each label, they shrink and cost little on held-out rows.

use super::folds::Sample;
use super::likelihood::log_loss;
use super::minimise::{Local, dot, minimise};
use super::recalibrated::Parameters;
use super::scores::Scores;
use crate::Result;
use crate::driver::Run;

/// The precision of the prior on the logarithm of the scale, and at first of that on a bias.
const PRECISION: f64 = 1.0;
const BIAS_PRECISION_RANGE: (f64, f64) = (0.1, 1e6);
const N_ROUNDS: usize = 3;

/// Starts from no recalibration, and stays there if the sample is empty or holds a bad score.
pub(super) fn fit(run: &Run, scores: &Scores, sample: &Sample) -> Result<Parameters> {
    let mut point = vec![0.0; 1 + scores.view.row_len()];
    let mut likelihood = log_loss(run, scores, sample, &point)?;
    let mut precision = PRECISION;
    for _ in 0..N_ROUNDS {
        let start = add_priors(likelihood, &point, precision, 1.0);
        let end = minimise(&mut point, start, centre_biases, |at| {
            let likelihood = log_loss(run, scores, sample, at)?;
            Ok(add_priors(likelihood, at, precision, 1.0))
        })?;
        likelihood = add_priors(end, &point, precision, -1.0);
        precision = bias_precision(&point[1..], &likelihood.curvature[1..], precision);
    }
    Ok(point)
}

/// A `sign` of −1 takes them off again.
fn add_priors(mut local: Local, at: &[f64], bias_precision: f64, sign: f64) -> Local {
    for (i, &x) in at.iter().enumerate() {
        let precision = sign * if i == 0 { PRECISION } else { bias_precision };
        local.value += precision * x * x / 2.0;
        local.gradient[i] += precision * x;
        local.curvature[i] += precision;
    }
    local
}

/// A softmax ignores the mean of the biases, and the prior puts it at 0.
fn centre_biases(parameters: &mut [f64]) {
    let biases = &mut parameters[1..];
    let mean = biases.iter().sum::<f64>() / biases.len() as f64;
    biases.iter_mut().for_each(|bias| *bias -= mean);
}

/// The number of biases that the data determine, over the sum of their squares.
fn bias_precision(biases: &[f64], curvatures: &[f64], precision: f64) -> f64 {
    let n_determined: f64 = curvatures.iter().map(|h| h / (h + precision)).sum();
    let (least, most) = BIAS_PRECISION_RANGE;
    (n_determined / dot(biases, biases)).min(most).max(least)
}
