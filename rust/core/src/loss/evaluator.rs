//! How a loss is computed, for arrays, Monte Carlo and the search alike.

use super::inverse::Inverses;
use super::label_loss::LabelLosses;
use super::tile::excess;
use super::{Errors, LossTile};
use crate::simd::{F64, Isa, simd, store_whole};
use crate::{Error, Result};

/// Probabilities are raised to this where their logarithm must be finite.
pub const PROBABILITY_FLOOR: f64 = 1e-100;

/// The methods of [`Family`] that give one value for each row.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Quantity {
    Loss,
    Risk,
    BestRisk,
}

/// A loss over a batch of tiles, with the conventions of [`Family`]. Results are appended to `out`,
/// one for each tile. Only `best_scores` leaves the instances changed, so losses can share them.
pub trait Evaluator<S: Isa> {
    fn values(
        &mut self,
        tiles: &mut [LossTile<S>],
        quantity: Quantity,
        fill: f64,
        out: &mut Vec<F64<S>>,
    ) -> Result<()>;

    fn errors(
        &mut self,
        tiles: &mut [LossTile<S>],
        fill: f64,
        out: &mut Vec<Errors<S>>,
    ) -> Result<()>;

    fn best_scores(&mut self, tiles: &mut [LossTile<S>]) -> Result<()>;

    /// The loss or the risk of one tile under the exact mask. Its gradient in the scores goes to
    /// `grads`, and is 0 at forbidden labels. Their scores may be anything, and become −∞. Each row
    /// needs a finite allowed score, and none that is NaN or +∞.
    fn gradient(
        &mut self,
        _tile: &mut LossTile<S>,
        _quantity: Quantity,
        _grads: &mut [F64<S>],
    ) -> Result<F64<S>> {
        Err(no_gradient())
    }

    /// From now on, only the largest gap has to be accurate.
    fn seek_largest_gap(&mut self) {}

    /// Unless the loss calls back or has class weights.
    fn family(&self) -> Option<&dyn Family<S>> {
        None
    }
}

/// A loss over a tile. A `fill` of −∞ is the exact mask. Under a finite one, the allowed scores of
/// a row that forbids something lie above it.
///
/// What a method returns for a row with no allowed label is arbitrary, u apart.
pub trait Family<S: Isa> {
    /// The risk of the masked scores. Forbidden scores are ignored, even NaN.
    fn risk(&self, tile: &mut LossTile<S>, fill: f64) -> F64<S>;

    /// The infimum of the risk over all scores.
    fn best_risk(&self, tile: &mut LossTile<S>, fill: f64) -> F64<S>;

    /// Replaces the scores by the best ones without a mask, for probabilities that are at least
    /// [`PROBABILITY_FLOOR`].
    fn best_scores(&self, tile: &mut LossTile<S>);

    /// u, and c under the exact mask.
    fn exact_errors(&self, tile: &mut LossTile<S>) -> Errors<S>;

    /// c under a finite fill. The subtraction is safe where the best risk stays small at any fill.
    #[simd]
    fn filled_error(&self, tile: &mut LossTile<S>, fill: f64) -> F64<S> {
        excess(self.risk(tile, fill), self.best_risk(tile, fill))
    }

    /// u, and c under a finite fill, for a loss that shares work between the two.
    #[simd]
    fn filled_errors(&self, tile: &mut LossTile<S>, fill: f64) -> Errors<S> {
        Errors {
            unconstrained: self.exact_errors(tile).unconstrained,
            constrained: self.filled_error(tile, fill),
        }
    }

    /// The loss of the true label, which has the probability 1.
    fn loss(&self, tile: &mut LossTile<S>, fill: f64) -> F64<S> {
        self.risk(tile, fill)
    }

    /// The risk under the exact mask, for a loss that is `differentiable`. It writes the gradient
    /// of the finite terms, and anything at forbidden labels, whose scores are −∞.
    fn risk_and_grad(&self, tile: &mut LossTile<S>, _grads: &mut [F64<S>]) -> F64<S> {
        tile.failure = Some(Box::new(no_gradient()));
        tile.scores[0]
    }

    /// Likewise for an allowed true label, which has the probability 1.
    fn loss_and_grad(&self, tile: &mut LossTile<S>, grads: &mut [F64<S>]) -> F64<S> {
        self.risk_and_grad(tile, grads)
    }

    /// A quicker way to [`Family::loss_and_grad`] over arrays, for a loss that has this form.
    fn label_losses(&self) -> Option<LabelLosses<S>> {
        None
    }

    /// `None` if the best scores determine no probabilities.
    fn inverses(&self, _simd: S) -> Option<Inverses<S>> {
        None
    }

    /// ψ(r), the least u of a row whose accuracy regret is r < 1 under some mask, if that has a
    /// closed form. It is convex.
    fn least_error(&self, _regret: F64<S>, _n_labels: usize) -> Option<F64<S>> {
        None
    }

    /// Where it has none, it is found from this: the best risk, up to terms that leave out the first
    /// two labels, when the third of the tile's three stands for `n_alike` labels with its
    /// probability each, and the rest of `n_labels` have none. `None` if no method is known.
    fn grouped_best_risk(
        &self,
        _tile: &mut LossTile<S>,
        _n_alike: f64,
        _n_labels: usize,
    ) -> Option<F64<S>> {
        None
    }
}

/// Evaluates a batch one tile after another.
pub fn by_tile<S: Isa>(family: impl Family<S> + 'static) -> Box<dyn Evaluator<S>> {
    let family: Box<dyn Family<S>> = Box::new(family);
    Box::new(family)
}

impl<S: Isa> Evaluator<S> for Box<dyn Family<S>> {
    fn values(
        &mut self,
        tiles: &mut [LossTile<S>],
        quantity: Quantity,
        fill: f64,
        out: &mut Vec<F64<S>>,
    ) -> Result<()> {
        for tile in tiles {
            out.push(match quantity {
                Quantity::Loss => self.loss(tile, fill),
                Quantity::Risk => self.risk(tile, fill),
                Quantity::BestRisk => self.best_risk(tile, fill),
            });
            tile.take_failure()?;
        }
        Ok(())
    }

    fn errors(
        &mut self,
        tiles: &mut [LossTile<S>],
        fill: f64,
        out: &mut Vec<Errors<S>>,
    ) -> Result<()> {
        match tiles.first() {
            Some(tile) => errors(tile.tiling.simd, &**self, tiles, fill, out),
            None => Ok(()),
        }
    }

    fn best_scores(&mut self, tiles: &mut [LossTile<S>]) -> Result<()> {
        for tile in tiles {
            Family::best_scores(&**self, tile);
            tile.take_failure()?;
        }
        Ok(())
    }

    fn gradient(
        &mut self,
        tile: &mut LossTile<S>,
        quantity: Quantity,
        grads: &mut [F64<S>],
    ) -> Result<F64<S>> {
        gradient(tile, &**self, quantity, grads)
    }

    fn family(&self) -> Option<&dyn Family<S>> {
        Some(&**self)
    }
}

fn no_gradient() -> Error {
    Error::Invalid("this loss has no gradient".into())
}

#[simd]
fn gradient<S: Isa>(
    tile: &mut LossTile<S>,
    family: &dyn Family<S>,
    quantity: Quantity,
    grads: &mut [F64<S>],
) -> Result<F64<S>> {
    for (score, allowed) in tile.scores.iter_mut().zip(&tile.allowed) {
        let masked = allowed.select(*score, f64::NEG_INFINITY);
        store_whole();
        *score = masked;
    }
    let value = match quantity {
        Quantity::Loss => family.loss_and_grad(tile, grads),
        Quantity::Risk => family.risk_and_grad(tile, grads),
        Quantity::BestRisk => return Err(no_gradient()),
    };
    tile.take_failure()?;
    for (grad, allowed) in grads.iter_mut().zip(&tile.allowed) {
        // Adding 0 turns −0 into 0.
        *grad = allowed.keep(*grad + 0.0);
    }
    Ok(value)
}

#[simd]
fn errors<S: Isa>(
    _: S,
    family: &dyn Family<S>,
    tiles: &mut [LossTile<S>],
    fill: f64,
    out: &mut Vec<Errors<S>>,
) -> Result<()> {
    for tile in tiles {
        if fill.is_finite() {
            let unmasked = tile.count(&tile.allowed).eq(tile.tiling.n_labels as f64);
            let mut errors = family.filled_errors(tile, fill);
            errors.constrained = unmasked.select(errors.unconstrained, errors.constrained);
            out.push(errors);
        } else {
            out.push(family.exact_errors(tile));
        }
        tile.take_failure()?;
    }
    Ok(())
}
