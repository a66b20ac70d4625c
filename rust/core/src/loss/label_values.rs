//! The values of a [`LabelLoss`] under the exact mask, from one exponential a label and one
//! logarithm a row. Scores are loaded and masked in their own precision, and then widened.

use std::any::Any;

use super::Inputs;
use super::label_loss::{LabelLoss, LabelledRow};
use super::labels::{self, swap_at_labels};
use crate::array::{Target, View};
use crate::driver::{Claim, Run};
use crate::mask::{Gather, Kernel, ScoreTile};
use crate::simd::{F64, Isa, Lanes, Real, simd};
use crate::tile::Layout;
use crate::{Error, Result, dispatch};

/// Exponentials are relative to the true label's, unless the top score is further above it than
/// this. Its probability then adds nothing to the sum.
const FAR: f64 = 600.0;

pub struct LabelValues<'a> {
    inputs: &'a Inputs<'a>,
    labels: &'a View<'a>,
    out: &'a Target<'a>,
    /// A boxed [`LabelLoss`] in `f64`, for the run's instruction set.
    loss: Box<dyn Any + Sync>,
    /// Empty without class weights.
    weights: &'a [f64],
}

impl<'a> LabelValues<'a> {
    /// `None` unless the loss depends on the true label's softmax probability alone.
    pub fn new(run: &Run, inputs: &'a Inputs, labels: &'a View, out: &'a Target) -> Option<Self> {
        let (plain, weights) = inputs.loss.split_weights();
        let loss: Box<dyn Any + Sync> = dispatch!(run.level, simd => {
            let loss = plain.label_losses(simd)?.double;
            (inputs.fill == f64::NEG_INFINITY && !loss.smooths()).then(|| Box::new(loss))?
        });
        Some(Self {
            inputs,
            labels,
            out,
            loss,
            weights,
        })
    }
}

impl Kernel for LabelValues<'_> {
    const GATHER: Option<Gather> = Some(Gather::Eights);

    #[simd]
    fn apply<T: Real, S: Isa>(&self, tile: &mut ScoreTile<T, S>, claim: &mut Claim) -> Result<()> {
        let loss = <dyn Any>::downcast_ref::<Box<dyn LabelLoss<f64, S>>>(&*self.loss)
            .expect("a run has one instruction set");
        let (tiling, simd) = (tile.tiling, tile.tiling.simd);
        let (top, _) = tile.load_masked(claim)?;
        let labels = labels::read::<T>(self.inputs, self.labels, None, claim);
        if labels.iter().fold(0, |all, label| all | label) < 0 {
            let row = claim.rows().start + labels.iter().take_while(|&&label| label >= 0).count();
            let message = self.inputs.invalid_label(row, labels::at(self.labels, row));
            return Err(Error::Invalid(message));
        }
        // The true label is left out of the sum, so a confident row keeps its tiny loss.
        let own = swap_at_labels(tile, &labels, tiling.splat(f64::NEG_INFINITY));
        let upcoming = tile.upcoming(claim, None);

        // A vector of `f32` holds two groups of eight rows, or twice eight labels of one.
        let n_groups = match tiling.layout {
            Layout::Across => T::LANES / 8,
            Layout::Along => 1,
        };
        let eights = Lanes::flatten(&tile.values).as_chunks::<8>().0;
        let zero = F64::splat(simd, 0.0);
        let mut sums = [[zero; 2]; 2];
        for (group, sums) in sums[..n_groups].iter_mut().enumerate() {
            let own = T::load_widened(simd, &own.as_slice().as_chunks().0[group]);
            let top = T::load_widened(simd, &top.as_slice().as_chunks().0[group]);
            let (reference, mut rest) = ((top - own).lt(FAR).select(own, top), zero);
            F64::exp_range(
                eights.len() / n_groups,
                #[inline(always)]
                |j| T::load_widened(simd, &eights[j * n_groups + group]) - reference,
                #[inline(always)]
                |j, exponential| {
                    upcoming.fetch(j * n_groups * 8 / T::LANES);
                    rest += exponential;
                },
            );
            if tiling.layout == Layout::Along {
                rest = F64::splat(simd, rest.sum());
            }
            *sums = [own - reference, rest];
        }
        let mut values = [[0.0; 8]; 2];
        for (group, &[own_shifted, rest]) in sums[..n_groups].iter().enumerate() {
            let own = own_shifted.eq(0.0).keep(1.0);
            let partition = own + rest;
            let (scale, log_partition) = (1.0 / partition, (rest + (own - 1.0)).ln_1p());
            let terms = loss.terms(&LabelledRow {
                point: [own * scale, rest * scale, own_shifted - log_partition],
                n_labels: tiling.n_labels,
                n_allowed: zero,
                surprise: zero,
            });
            let weight = labels::weights::<f64, S>(simd, &labels[8 * group..], self.weights);
            // Only a rejected row has no partition.
            (partition.gt(0.0).keep(weight).weigh(terms.value)).store(&mut values[group]);
        }
        self.out
            .write(claim, &values.as_flattened()[..claim.rows().len()]);
        Ok(())
    }
}
