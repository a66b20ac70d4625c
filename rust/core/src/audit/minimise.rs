//! L-BFGS (Liu and Nocedal, 1989), scaled by the diagonal of the Hessian.
//!
//! It is written out because the result must be the same bits everywhere.

use std::collections::VecDeque;

use crate::Result;

const MEMORY: usize = 6;
const MAX_EVALUATIONS: usize = 50;
/// No parameter moves further in one step. With `MAX_EVALUATIONS`, this keeps a scale finite.
const MAX_MOVE: f64 = 4.0;
/// The search ends when a step promises less than this, in nats over the whole sample.
const TOLERANCE: f64 = 1e-4;
/// The share of its promise that a step must keep.
const ARMIJO: f64 = 1e-4;

/// A function near a point.
#[derive(Clone)]
pub(super) struct Local {
    pub value: f64,
    pub gradient: Vec<f64>,
    /// The diagonal of the Hessian, or a non-negative stand-in.
    pub curvature: Vec<f64>,
}

impl Local {
    pub fn zero(len: usize) -> Self {
        Self {
            value: 0.0,
            gradient: vec![0.0; len],
            curvature: vec![0.0; len],
        }
    }
}

/// A past step, and how the gradient changed over it.
struct Secant {
    step: Vec<f64>,
    change: Vec<f64>,
    product: f64,
}

/// Moves `point` downhill from where the function is `here`, and returns the function at its end.
/// `project` maps a vector into the subspace that the search keeps to.
pub(super) fn minimise(
    point: &mut Vec<f64>,
    mut here: Local,
    project: impl Fn(&mut [f64]),
    evaluate: impl Fn(&[f64]) -> Result<Local>,
) -> Result<Local> {
    let mut history = VecDeque::new();
    let mut step = propose(&here, &history, &project);
    for _ in 0..MAX_EVALUATIONS {
        let promise = -dot(&step, &here.gradient);
        if !(promise.is_finite() && promise > TOLERANCE) {
            break;
        }
        let mut next = point.clone();
        add_multiple(&mut next, 1.0, &step);
        let there = evaluate(&next)?;
        if there.value <= here.value - ARMIJO * promise {
            let mut change = there.gradient.clone();
            add_multiple(&mut change, -1.0, &here.gradient);
            let product = dot(&step, &change);
            if product > 0.0 {
                history.truncate(MEMORY - 1);
                history.push_front(Secant {
                    step,
                    change,
                    product,
                });
            } else {
                history.clear();
            }
            (*point, here) = (next, there);
            step = propose(&here, &history, &project);
        } else {
            step.iter_mut().for_each(|x| *x *= 0.4);
        }
    }
    Ok(here)
}

/// The two-loop recursion, over secants from the newest to the oldest.
fn propose(here: &Local, history: &VecDeque<Secant>, project: impl Fn(&mut [f64])) -> Vec<f64> {
    let mut step: Vec<f64> = here.gradient.iter().map(|slope| -slope).collect();
    let mut shares = Vec::new();
    for secant in history {
        let share = dot(&secant.step, &step) / secant.product;
        add_multiple(&mut step, -share, &secant.change);
        shares.push(share);
    }
    for (i, x) in step.iter_mut().enumerate() {
        // A saturated softmax has a slope but no curvature.
        *x /= here.curvature[i].max(here.gradient[i].abs());
    }
    project(&mut step);
    for (secant, share) in history.iter().zip(shares).rev() {
        let correction = share - dot(&secant.change, &step) / secant.product;
        add_multiple(&mut step, correction, &secant.step);
    }
    let longest = step.iter().fold(MAX_MOVE, |most, x| most.max(x.abs()));
    step.iter_mut().for_each(|x| *x *= MAX_MOVE / longest);
    step
}

pub(super) fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn add_multiple(sum: &mut [f64], factor: f64, terms: &[f64]) {
    for (sum, term) in sum.iter_mut().zip(terms) {
        *sum += factor * term;
    }
}
