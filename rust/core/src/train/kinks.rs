//! Tells a minimum at a kink from a stall.
//!
//! At such a minimum no gradient is small, but a weighted mean of the gradients around it is.
//! Wolfe's algorithm for the nearest point of a convex hull finds that mean. It probes against the
//! shortest mean so far, which gives either a gradient that shortens it or a way down.

use std::mem::swap;

use super::objective::{Objective, Point};
use super::vectors::{Vector, add, dot, norm, scale, set_sum};
use crate::Result;
use crate::simd::{F64, Isa};

/// How far a probe moves the scores, as a share of their size or of 1.
const RADIUS: f64 = 1e-7;

pub enum Finding {
    Stationary,
    /// The point has moved to a lower one.
    Descended,
    Undecided,
}

pub fn examine<S: Isa>(
    objective: &mut Objective<S>,
    point: &mut Point<S>,
    trial: &mut Point<S>,
    tolerance: f64,
    max_probes: usize,
) -> Result<Finding> {
    let simd = objective.simd;
    let radius = RADIUS * norm(simd, &point.position).max((objective.n_rows() as f64).sqrt());
    let (mut hull, mut mean) = (Hull::new(simd), point.gradient.clone());
    // Corners of about unit length keep the hull's equations well conditioned.
    let unit = norm(simd, &mean);
    hull.include(&point.gradient, unit);
    for _ in 0..max_probes {
        hull.nearest(&mut mean);
        let length = norm(simd, &mean);
        if length * unit <= tolerance {
            return Ok(Finding::Stationary);
        }
        if !length.is_finite() {
            break;
        }
        let mut step = -radius / length;
        set_sum(simd, &mut trial.position, &point.position, step, &mean);
        objective.evaluate(trial)?;
        if trial.value < point.value - 0.5 * radius * length * unit {
            for _ in 0..40 {
                swap(point, trial);
                step *= 2.0;
                set_sum(simd, &mut trial.position, &point.position, step, &mean);
                objective.evaluate(trial)?;
                if !(trial.value < point.value && trial.forces.is_finite()) {
                    break;
                }
            }
            return Ok(Finding::Descended);
        }
        if !hull.include(&trial.gradient, unit) {
            break;
        }
    }
    Ok(Finding::Undecided)
}

/// Affinely independent gradients, with the shares that give their shortest mean.
struct Hull<S: Isa> {
    simd: S,
    corners: Vec<Vector<S>>,
    shares: Vec<f64>,
    /// The rows of the Cholesky factor of the corners' inner products plus 1.
    factor: Vec<Vec<f64>>,
}

impl<S: Isa> Hull<S> {
    fn new(simd: S) -> Self {
        Self {
            simd,
            corners: Vec::new(),
            shares: Vec::new(),
            factor: Vec::new(),
        }
    }

    fn nearest(&self, mean: &mut [F64<S>]) {
        mean.fill(F64::splat(self.simd, 0.0));
        for (corner, &share) in self.corners.iter().zip(&self.shares) {
            add(self.simd, mean, share, corner);
        }
    }

    /// Takes in `gradient / unit`, unless it adds no direction.
    fn include(&mut self, gradient: &[F64<S>], unit: f64) -> bool {
        let mut corner = gradient.to_vec();
        scale(self.simd, &mut corner, 1.0 / unit);
        let product = |other: &Vector<S>| 1.0 + dot(self.simd, other, &corner);
        let mut row = self.solve_lower(self.corners.iter().map(product).collect());
        let pivot = product(&corner) - row.iter().map(|x| x * x).sum::<f64>();
        if !(pivot > 0.0 && pivot.is_finite()) {
            return false;
        }
        row.push(pivot.sqrt());
        self.factor.push(row);
        self.corners.push(corner);
        self.shares.push(0.0);
        // The shares move towards the best ones of any sign, until one of them reaches 0.
        loop {
            let best = self.affine_shares();
            let blocked = (self.shares.iter().zip(&best).enumerate())
                .filter(|(_, (_, best))| **best < 0.0)
                .map(|(i, (share, best))| (i, share / (share - best)))
                .min_by(|a, b| a.1.total_cmp(&b.1));
            let Some((leaving, reach)) = blocked else {
                self.shares = best;
                return true;
            };
            for (share, best) in self.shares.iter_mut().zip(best) {
                *share = (*share + reach * (best - *share)).max(0.0);
            }
            self.remove(leaving);
        }
    }

    fn solve_lower(&self, mut values: Vec<f64>) -> Vec<f64> {
        for (i, row) in self.factor.iter().enumerate() {
            let known: f64 = row.iter().zip(&values[..i]).map(|(a, b)| a * b).sum();
            values[i] = (values[i] - known) / row[i];
        }
        values
    }

    fn affine_shares(&self) -> Vec<f64> {
        let mut shares = self.solve_lower(vec![1.0; self.factor.len()]);
        for (i, row) in self.factor.iter().enumerate().rev() {
            let solved = shares[i] / row[i];
            shares[i] = solved;
            for (share, entry) in shares[..i].iter_mut().zip(row) {
                *share -= solved * entry;
            }
        }
        let total: f64 = shares.iter().sum();
        shares.iter().map(|share| share / total).collect()
    }

    /// Rotations make the factor triangular again.
    fn remove(&mut self, corner: usize) {
        self.corners.remove(corner);
        self.shares.remove(corner);
        self.factor.remove(corner);
        for i in corner..self.factor.len() {
            let (a, b) = (self.factor[i][i], self.factor[i][i + 1]);
            let length = (a * a + b * b).sqrt();
            let (cos, sin) = (a / length, b / length);
            for row in &mut self.factor[i..] {
                (row[i], row[i + 1]) = (
                    cos * row[i] + sin * row[i + 1],
                    cos * row[i + 1] - sin * row[i],
                );
            }
            self.factor[i].pop();
        }
    }
}
