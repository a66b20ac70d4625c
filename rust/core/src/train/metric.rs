//! The estimate of the inverse Hessian: from the last few steps (L-BFGS), or from all (BFGS).

use super::blocks::{self, Blocks};
use super::objective::Point;
use super::vectors::{Vector, add, dot, scale, set_sum, zeros};
use crate::simd::{F64, Isa};

const MEMORY: usize = 6;

#[derive(Clone)]
struct Step<S: Isa> {
    moved: Vector<S>,
    /// The change of the gradient.
    turned: Vector<S>,
    inverse_curvature: f64,
}

pub struct Metric<S: Isa> {
    simd: S,
    n_unknowns: usize,
    /// The newest first.
    steps: Vec<Step<S>>,
    n_steps: usize,
    /// The inverse Hessian in directions that no step has explored.
    unexplored: f64,
    /// Empty for L-BFGS.
    matrix: Vec<F64<S>>,
    product: Vector<S>,
}

impl<S: Isa> Metric<S> {
    pub fn new(simd: S, n_unknowns: usize) -> Self {
        let step = Step {
            moved: zeros(simd, n_unknowns),
            turned: zeros(simd, n_unknowns),
            inverse_curvature: 0.0,
        };
        Self {
            simd,
            n_unknowns,
            steps: vec![step; MEMORY],
            n_steps: 0,
            unexplored: 1.0,
            matrix: Vec::new(),
            product: zeros(simd, n_unknowns),
        }
    }

    pub fn start_limited(&mut self) {
        (self.n_steps, self.unexplored) = (0, 1.0);
        self.matrix.clear();
    }

    /// Kinks make the latest steps look sharply curved, which says nothing of other directions.
    pub fn start_dense(&mut self) {
        let width = self.product.len();
        self.matrix.clear();
        (self.matrix).resize(self.n_unknowns * width, F64::splat(self.simd, 0.0));
        for (i, row) in self.matrix.chunks_mut(width).enumerate() {
            F64::flatten_mut(row)[i] = self.unexplored.max(1.0);
        }
    }

    pub fn is_dense(&self) -> bool {
        !self.matrix.is_empty()
    }

    /// The quasi-Newton step. L-BFGS builds on the `blocks`, or else on the identity.
    pub fn direction(
        &mut self,
        gradient: &[F64<S>],
        blocks: Option<&mut Blocks<S>>,
        out: &mut [F64<S>],
    ) {
        let simd = self.simd;
        if self.is_dense() {
            multiply(simd, &self.matrix, gradient, out);
            return scale(simd, out, -1.0);
        }
        out.copy_from_slice(gradient);
        let (steps, mut shares) = (&self.steps[..self.n_steps], [0.0; MEMORY]);
        for (step, share) in steps.iter().zip(&mut shares) {
            *share = step.inverse_curvature * dot(simd, &step.moved, out);
            add(simd, out, -*share, &step.turned);
        }
        let mut size = self.unexplored;
        if let (Some(blocks), Some(newest)) = (blocks, steps.first()) {
            self.product.copy_from_slice(&newest.turned);
            blocks::solve(simd, blocks, &mut self.product);
            size = 1.0 / (newest.inverse_curvature * dot(simd, &newest.turned, &self.product));
            blocks::solve(simd, blocks, out);
        }
        scale(simd, out, -size);
        for (step, share) in steps.iter().zip(shares).rev() {
            let back = step.inverse_curvature * dot(simd, &step.turned, out);
            add(simd, out, -share - back, &step.moved);
        }
    }

    pub fn learn(&mut self, from: &Point<S>, to: &Point<S>) {
        let (simd, step) = (self.simd, &mut self.steps[MEMORY - 1]);
        set_sum(simd, &mut step.moved, &to.position, -1.0, &from.position);
        set_sum(simd, &mut step.turned, &to.gradient, -1.0, &from.gradient);
        let curvature = dot(simd, &step.moved, &step.turned);
        let (inverse, turn) = (1.0 / curvature, dot(simd, &step.turned, &step.turned));
        if !(curvature > 0.0 && inverse.is_finite() && (curvature / turn).is_normal()) {
            self.n_steps = self.n_steps.min(MEMORY - 1);
        } else if self.matrix.is_empty() {
            (step.inverse_curvature, self.unexplored) = (inverse, curvature / turn);
            self.steps.rotate_right(1);
            self.n_steps = MEMORY.min(self.n_steps + 1);
        } else {
            // The update of BFGS is −(s uᵀ + u sᵀ), with u = ρ (H y − ½ (1 + ρ yᵀH y) s).
            let (s, u) = (&step.moved, &mut self.product);
            multiply(simd, &self.matrix, &step.turned, u);
            let along = 0.5 * (1.0 + inverse * dot(simd, &step.turned, u));
            add(simd, u, -along, s);
            scale(simd, u, inverse);
            for (i, row) in self.matrix.chunks_mut(s.len()).enumerate() {
                add(simd, row, -F64::flatten(s)[i], u);
                add(simd, row, -F64::flatten(u)[i], s);
            }
        }
    }
}

fn multiply<S: Isa>(simd: S, matrix: &[F64<S>], vector: &[F64<S>], out: &mut [F64<S>]) {
    out.fill(F64::splat(simd, 0.0));
    for (row, out) in matrix.chunks(vector.len()).zip(F64::flatten_mut(out)) {
        *out = dot(simd, row, vector);
    }
}
