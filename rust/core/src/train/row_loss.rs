//! The loss of a tile of training rows, and its gradient in their scores.

use crate::Result;
use crate::driver::Watch;
use crate::loss::{Evaluator, LabelLoss, LabelledRow, Loss, LossTile, Quantity};
use crate::simd::{F64, Flags64, Isa, simd, store_whole};
use crate::tile::Layout;

pub struct RowLoss<'a, S: Isa> {
    /// The quick way, for a function of the true label's softmax probability.
    on_curve: Option<Box<dyn LabelLoss<f64, S>>>,
    evaluator: Box<dyn Evaluator<S>>,
    tile: LossTile<'a, S>,
}

impl<'a, S: Isa> RowLoss<'a, S> {
    pub fn new(simd: S, loss: &Loss, n_labels: usize, watch: Watch<'a>) -> Self {
        let evaluator = loss.evaluator::<S>();
        let losses = evaluator.family().and_then(|family| family.label_losses());
        Self {
            on_curve: losses.map(|all| all.double).filter(|loss| !loss.smooths()),
            evaluator,
            tile: LossTile::new(simd, Layout::Across, n_labels, watch),
        }
    }

    pub fn is_on_curve(&self) -> bool {
        self.on_curve.is_some()
    }
}

/// Returns the losses, and replaces the scores by their gradient, both times `weights`. `allowed`
/// has a byte for each label, with a bit for each row, and allows the true labels.
#[simd]
pub fn evaluate<S: Isa>(
    simd: S,
    loss: &mut RowLoss<S>,
    labels: F64<S>,
    allowed: Option<&[u8]>,
    weights: F64<S>,
    scores: &mut [F64<S>],
) -> Result<F64<S>> {
    if let Some(curve) = &loss.on_curve {
        for (score, &rows) in scores.iter_mut().zip(allowed.unwrap_or_default()) {
            let masked = Flags64::from_bits(simd, rows.into()).select(*score, f64::NEG_INFINITY);
            store_whole();
            *score = masked;
        }
        return Ok(on_curve(simd, &**curve, labels, weights, scores));
    }
    let tile = &mut loss.tile;
    tile.scores.copy_from_slice(scores);
    tile.set_labels(labels);
    match allowed {
        Some(allowed) => tile.set_allowed(allowed),
        None => tile.allowed.fill(Flags64::splat(simd, true)),
    }
    let values = loss.evaluator.gradient(tile, Quantity::Loss, scores)?;
    for grad in scores {
        *grad = *grad * weights;
    }
    Ok(values * weights)
}

#[inline(always)]
fn on_curve<S: Isa>(
    simd: S,
    loss: &dyn LabelLoss<f64, S>,
    labels: F64<S>,
    weights: F64<S>,
    scores: &mut [F64<S>],
) -> F64<S> {
    let zero = F64::splat(simd, 0.0);
    let mut top = scores[0];
    for &score in &scores[1..] {
        top = top.max(score);
    }
    // The true label is left out of the sum, so a confident row keeps its tiny loss and gradient.
    let (mut own_shifted, mut distance) = (zero, labels);
    for score in scores.iter_mut() {
        let (is_own, shifted) = (distance.eq(0.0), *score - top);
        own_shifted += is_own.keep(shifted);
        *score = is_own.select(f64::NEG_INFINITY, shifted);
        distance = distance - 1.0;
    }
    let (own, mut rest) = (own_shifted.exp_nonpositive(), zero);
    F64::exp_each(
        scores,
        #[inline(always)]
        |_, shifted| shifted,
        #[inline(always)]
        |_, value, exponential| {
            *value = exponential;
            rest += exponential;
        },
    );
    let (scale, log_partition) = (1.0 / (own + rest), (rest + (own - 1.0)).ln_1p());
    let terms = loss.terms(&LabelledRow {
        point: [own * scale, rest * scale, own_shifted - log_partition],
        n_labels: scores.len(),
        n_allowed: zero,
        surprise: zero,
    });
    let (pull, mut distance) = (terms.pull * weights, labels);
    let (factor, own_grad) = (pull * scale, pull * terms.own);
    for value in scores {
        *value = value.fma(factor, distance.eq(0.0).keep(own_grad));
        distance = distance - 1.0;
    }
    terms.value * weights
}
