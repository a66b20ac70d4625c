//! The softmax of recalibrated scores: `scale · score + bias of the label`.

use crate::simd::{F64, Flags64, Isa};
use crate::tile::{Layout, Tiling};

/// The parameters of a recalibration: the logarithm of the scale, then a bias for each label.
pub(super) type Parameters = Vec<f64>;

/// Recalibrations laid out as a tile.
#[derive(Clone)]
pub(super) struct Recalibration<S: Isa> {
    pub scale: F64<S>,
    biases: Vec<F64<S>>,
}

/// One value for each row of a tile.
pub(super) struct Softmax<S: Isa> {
    pub log_loss: F64<S>,
    /// The sum of the row's weights.
    pub partition: F64<S>,
}

impl<S: Isa> Recalibration<S> {
    /// `of_row` gives the parameters for each row of the tile.
    #[inline(always)]
    pub fn new<'p>(tiling: &Tiling<f64, S>, of_row: impl Fn(usize) -> &'p [f64]) -> Self {
        let mut biases = tiling.filled(0.0);
        let log_scale = match tiling.layout {
            Layout::Across => {
                for (j, bias) in biases.iter_mut().enumerate() {
                    *bias = F64::from_fn(tiling.simd, |row| of_row(row)[1 + j]);
                }
                F64::from_fn(tiling.simd, |row| of_row(row)[0])
            }
            Layout::Along => {
                F64::flatten_mut(&mut biases)[..tiling.n_labels].copy_from_slice(&of_row(0)[1..]);
                tiling.splat(of_row(0)[0])
            }
        };
        Self {
            scale: log_scale.exp(),
            biases,
        }
    }

    #[inline(always)]
    pub fn copy_lanes(&mut self, other: &Self, lanes: Flags64<S>) {
        self.scale = lanes.select(other.scale, self.scale);
        for (own, &bias) in self.biases.iter_mut().zip(&other.biases) {
            *own = lanes.select(bias, *own);
        }
    }

    /// Fills `weights` with multiples of the probabilities. `top` is each row's top score, which
    /// is taken off first so that a large offset doesn't swamp the biases.
    #[inline(always)]
    pub fn softmax(
        &self,
        tiling: &Tiling<f64, S>,
        scores: &[F64<S>],
        top: F64<S>,
        label: F64<S>,
        weights: &mut [F64<S>],
    ) -> Softmax<S> {
        let mut highest = tiling.splat(f64::MIN);
        let mut at_label = tiling.splat(f64::NEG_INFINITY);
        for (j, (weight, (&score, &bias))) in (weights.iter_mut())
            .zip(scores.iter().zip(&self.biases))
            .enumerate()
        {
            *weight = (score - top).fma(self.scale, bias);
            highest = highest.max(*weight);
            at_label = tiling.labels(j).eq(label).select(*weight, at_label);
        }
        let highest = tiling.largest(highest);
        let mut partition = tiling.splat(0.0);
        for weight in weights {
            *weight = (*weight - highest).exp_nonpositive();
            partition += *weight;
        }
        let partition = tiling.total(partition).max(1.0);
        Softmax {
            log_loss: highest - tiling.largest(at_label) + partition.ln_normal(),
            partition,
        }
    }
}
