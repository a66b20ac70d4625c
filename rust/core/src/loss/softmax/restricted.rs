//! Both conventions of the mask, for a symmetric loss that ignores a common shift of the scores.
//!
//! The exact mask restricts the softmax to the allowed labels. The terms that it makes infinite are
//! constants, and every finite term stays. A finite fill leaves all labels in the problem, and pools
//! the probabilities of those that sink to the fill.

use super::Softmax;
use crate::Result;
use crate::loss::evaluator::by_tile;
use crate::loss::inverse::Inverses;
use crate::loss::label_loss::LabelLosses;
use crate::loss::pooling::Pool;
use crate::loss::tile::{difference, excess};
use crate::loss::{Errors, Evaluator, Family, LossTile};
use crate::simd::{F64, Flags64, Isa, simd, store_whole};

/// If the top allowed score lies no further than this below the top one, u and c share their
/// exponentials with no loss of accuracy that matters.
const NEAR: f64 = 30.0;

/// The problem on a set of labels, whose probabilities are not renormalised. The set may be empty.
pub struct Restriction<'a, 'b, S: Isa> {
    pub tile: &'a LossTile<'b, S>,
    pub set: &'a [Flags64<S>],
    pub scratch: &'a mut [F64<S>],
}

impl<S: Isa> crate::simd::ExtractToken for Restriction<'_, '_, S> {
    type S = S;

    #[inline(always)]
    fn token(&self) -> S {
        self.tile.tiling.simd
    }
}

/// A loss whose softmax runs over a set of labels.
///
/// By default a true label outside the set costs the constant `worst_loss`. If its loss has a finite
/// term that depends on the scores, `risk` or the three `masked_` methods must count that term.
pub trait Restrictable<S: Isa> {
    /// Whether `risk` reads the softmax.
    const USES_SOFTMAX: bool = true;
    /// Whether `best_scores` reads the tile's `log_probs`, though `best_risk` doesn't.
    const SCORES_USE_LOG_PROBS: bool = false;
    /// Whether [`LossTile::merge_alike`] applies.
    const MERGES_ALIKE: bool = false;
    /// The scratch that it needs, in tiles that are one vector longer.
    const SCRATCH_TILES: usize = 0;

    /// Whether `best_risk` reads the tile's `log_probs`.
    fn uses_log_probs(&self) -> bool {
        false
    }

    fn risk(&self, rows: &mut Restriction<S>, softmax: &Softmax<S>) -> Result<F64<S>>;

    fn best_risk(&self, rows: &mut Restriction<S>) -> Result<F64<S>>;

    /// Writes the best scores for positive probabilities.
    fn best_scores(&self, rows: &mut Restriction<S>, scores: &mut [F64<S>]) -> Result<()>;

    /// Writes the gradient of `masked_risk`'s finite terms, and anything outside the set.
    fn gradient(
        &self,
        rows: &mut Restriction<S>,
        softmax: &Softmax<S>,
        grads: &mut [F64<S>],
    ) -> Result<()>;

    /// The loss of a label whose score falls without limit.
    fn worst_loss(&self) -> f64 {
        f64::INFINITY
    }

    /// This and the next three are as in [`Family`]. `rows` has all labels.
    fn label_losses(&self) -> Option<LabelLosses<S>> {
        None
    }

    fn inverses(&self) -> Option<Inverses<S>> {
        None
    }

    fn least_error(&self, _regret: F64<S>, _n_labels: usize) -> Option<F64<S>> {
        None
    }

    fn grouped_best_risk(
        &self,
        _rows: &mut Restriction<S>,
        _n_alike: f64,
    ) -> Option<Result<F64<S>>> {
        None
    }

    #[simd]
    fn error(&self, rows: &mut Restriction<S>, softmax: &Softmax<S>) -> Result<F64<S>> {
        Ok(excess(self.risk(rows, softmax)?, self.best_risk(rows)?))
    }

    /// With the labels outside the set, which have this probability.
    #[simd]
    fn masked_risk(
        &self,
        rows: &mut Restriction<S>,
        softmax: &Softmax<S>,
        outside: F64<S>,
    ) -> Result<F64<S>> {
        Ok(self.risk(rows, softmax)? + outside.weigh(rows.tile.tiling.splat(self.worst_loss())))
    }

    #[simd]
    fn masked_best_risk(&self, rows: &mut Restriction<S>, outside: F64<S>) -> Result<F64<S>> {
        Ok(self.best_risk(rows)? + outside.weigh(rows.tile.tiling.splat(self.worst_loss())))
    }

    /// `masked_risk` less `masked_best_risk`, with the constants cancelled. The set is the allowed
    /// labels.
    #[inline(always)]
    fn masked_error(&self, rows: &mut Restriction<S>, softmax: &Softmax<S>) -> Result<F64<S>> {
        self.error(rows, softmax)
    }
}

pub fn restricted<S: Isa>(loss: impl Restrictable<S> + 'static) -> Box<dyn Evaluator<S>> {
    by_tile(Restricted(loss))
}

struct Restricted<L>(L);

/// Lends out the tile's scratch and one more tile. A failure is left in the tile.
#[inline(always)]
fn with_scratch<L: Restrictable<S>, S: Isa, T>(
    tile: &mut LossTile<S>,
    otherwise: T,
    work: impl FnOnce(&LossTile<S>, &mut [F64<S>], &mut [F64<S>]) -> Result<T>,
) -> T {
    let n = tile.probs.len();
    let mut buffer = tile.take_scratch_of(n + L::SCRATCH_TILES * (n + 1));
    let (extra, scratch) = buffer.split_at_mut(n);
    let outcome = work(tile, extra, scratch);
    tile.scratch = buffer;
    outcome.unwrap_or_else(|error| {
        tile.failure = Some(Box::new(error));
        otherwise
    })
}

impl<L> Restricted<L> {
    #[inline(always)]
    fn take_logs<S: Isa>(&self, tile: &mut LossTile<S>)
    where
        L: Restrictable<S>,
    {
        if self.0.uses_log_probs() {
            LossTile::take_logs(tile);
        }
    }
}

impl<L: Restrictable<S>, S: Isa> Family<S> for Restricted<L> {
    #[simd]
    fn risk(&self, tile: &mut LossTile<S>, fill: f64) -> F64<S> {
        let mut scores = tile.take_spare();
        for (j, score) in scores.iter_mut().enumerate() {
            *score = tile.filled(j, fill);
        }
        std::mem::swap(&mut tile.scores, &mut scores);
        let zero = tile.tiling.splat(0.0);
        let risk = with_scratch::<L, S, _>(
            tile,
            zero,
            #[inline(always)]
            |tile, exponentials, scratch| {
                let (set, outside) = match fill.is_finite() {
                    true => (&tile.present, zero),
                    false => (&tile.allowed, tile.forbidden().1),
                };
                let top = tile.top_score(set);
                if L::USES_SOFTMAX {
                    Softmax::exponentiate(tile, top, exponentials);
                }
                let softmax = Softmax::new(tile, set, top, exponentials);
                self.0
                    .masked_risk(&mut Restriction { tile, set, scratch }, &softmax, outside)
            },
        );
        tile.spare = std::mem::replace(&mut tile.scores, scores);
        risk
    }

    #[simd]
    fn best_risk(&self, tile: &mut LossTile<S>, fill: f64) -> F64<S> {
        let zero = tile.tiling.splat(0.0);
        if !fill.is_finite() {
            self.take_logs(tile);
            return with_scratch::<L, S, _>(
                tile,
                zero,
                #[inline(always)]
                |tile, _, scratch| {
                    let mut rows = Restriction {
                        tile,
                        set: &tile.allowed,
                        scratch,
                    };
                    self.0.masked_best_risk(&mut rows, tile.forbidden().1)
                },
            );
        }
        let mut probs = tile.take_spare();
        Pool::of(tile).write_probs(tile, &mut probs);
        std::mem::swap(&mut tile.probs, &mut probs);
        tile.has_log_probs = false;
        self.take_logs(tile);
        let best = with_scratch::<L, S, _>(tile, zero, |tile, _, scratch| {
            self.0.best_risk(&mut Restriction {
                tile,
                set: &tile.present,
                scratch,
            })
        });
        tile.spare = std::mem::replace(&mut tile.probs, probs);
        tile.has_log_probs = false;
        best
    }

    #[simd]
    fn best_scores(&self, tile: &mut LossTile<S>) {
        if L::SCORES_USE_LOG_PROBS || self.0.uses_log_probs() {
            LossTile::take_logs(tile);
        }
        let mut scores = tile.take_spare();
        with_scratch::<L, S, _>(tile, (), |tile, _, scratch| {
            self.0.best_scores(
                &mut Restriction {
                    tile,
                    set: &tile.present,
                    scratch,
                },
                &mut scores,
            )
        });
        tile.spare = std::mem::replace(&mut tile.scores, scores);
    }

    fn exact_errors(&self, tile: &mut LossTile<S>) -> Errors<S> {
        errors(tile, self, true)
    }

    fn filled_errors(&self, tile: &mut LossTile<S>, fill: f64) -> Errors<S> {
        Errors {
            unconstrained: errors(tile, self, false).unconstrained,
            constrained: self.filled_error(tile, fill),
        }
    }

    #[simd]
    fn risk_and_grad(&self, tile: &mut LossTile<S>, grads: &mut [F64<S>]) -> F64<S> {
        let zero = tile.tiling.splat(0.0);
        with_scratch::<L, S, _>(
            tile,
            zero,
            #[inline(always)]
            |tile, exponentials, scratch| {
                let (set, top) = (&tile.allowed, tile.top_score(&tile.allowed));
                if L::USES_SOFTMAX {
                    Softmax::exponentiate(tile, top, exponentials);
                }
                let softmax = Softmax::new(tile, set, top, exponentials);
                let rows = &mut Restriction { tile, set, scratch };
                self.0.gradient(rows, &softmax, grads)?;
                // With no choice left, there is no gradient, not even of rounding.
                let has_choice = tile.count(set).gt(1.0);
                if !has_choice.all() {
                    for grad in grads {
                        let kept = has_choice.keep(*grad);
                        store_whole();
                        *grad = kept;
                    }
                }
                self.0.masked_risk(rows, &softmax, tile.forbidden().1)
            },
        )
    }

    fn label_losses(&self) -> Option<LabelLosses<S>> {
        self.0.label_losses()
    }

    fn inverses(&self, _: S) -> Option<Inverses<S>> {
        self.0.inverses()
    }

    fn least_error(&self, regret: F64<S>, n_labels: usize) -> Option<F64<S>> {
        self.0.least_error(regret, n_labels)
    }

    #[simd]
    fn grouped_best_risk(&self, tile: &mut LossTile<S>, n_alike: f64, _: usize) -> Option<F64<S>> {
        if L::MERGES_ALIKE {
            return Some(self.best_risk(tile.merge_alike(n_alike), f64::NEG_INFINITY));
        }
        self.take_logs(tile);
        with_scratch::<L, S, _>(tile, Some(tile.probs[0]), |tile, _, scratch| {
            self.0
                .grouped_best_risk(
                    &mut Restriction {
                        tile,
                        set: &tile.present,
                        scratch,
                    },
                    n_alike,
                )
                .transpose()
        })
    }
}

/// u, and c under the exact mask if it is needed.
#[simd]
fn errors<L: Restrictable<S>, S: Isa>(
    tile: &mut LossTile<S>,
    loss: &Restricted<L>,
    needs_c: bool,
) -> Errors<S> {
    loss.take_logs(tile);
    let zero = tile.tiling.splat(0.0);
    let [unconstrained, constrained] = with_scratch::<L, S, _>(
        tile,
        [zero; 2],
        #[inline(always)]
        |tile, exponentials, scratch| {
            let mut errors = [zero; 2];
            let highest = tile.top_score(&tile.present);
            for (i, set) in [&tile.present, &tile.allowed].into_iter().enumerate() {
                if i == 1 && !needs_c {
                    break;
                }
                let top = if i == 0 { highest } else { tile.top_score(set) };
                let near = difference(highest, top).lt(NEAR);
                if L::USES_SOFTMAX && (i == 0 || !near.all()) {
                    Softmax::exponentiate(tile, near.select(highest, top), exponentials);
                }
                let softmax = Softmax::new(tile, set, top, exponentials);
                let rows = &mut Restriction { tile, set, scratch };
                errors[i] = match i {
                    0 => loss.0.error(rows, &softmax)?,
                    _ => loss.0.masked_error(rows, &softmax)?,
                };
            }
            Ok(errors)
        },
    );
    Errors {
        unconstrained,
        // With no choice left, there is no error, not even of rounding.
        constrained: tile.count(&tile.allowed).gt(1.0).keep(constrained),
    }
}
