//! Loading and checking the arrays of a loss function.

use super::{Loss, LossTile};
use crate::array::{Allowed, Dtype, View};
use crate::driver::Claim;
use crate::mask::Batch;
use crate::simd::{ExtractToken, F64, Flags64, Isa, simd};
use crate::tile::{Mask, MaskTile, Tiling, Transfer, take_logarithms};
use crate::{Error, Infeasible, Result, ensure};

/// The arrays of one call, all with `n_rows` rows. For a binary loss, a row of the scores or the
/// probabilities is one value.
#[derive(Clone, Debug)]
pub struct Inputs<'a> {
    pub loss: Loss,
    pub n_rows: usize,
    pub n_labels: usize,
    pub scores: Option<View<'a>>,
    pub probs: Option<View<'a>>,
    pub allowed: Allowed<'a>,
    pub fill: f64,
    pub infeasible: Infeasible,
}

impl<'a> Inputs<'a> {
    /// For a kernel on a tile of scores.
    pub(super) fn batch(&self, scores: &View<'a>) -> Batch<'a> {
        Batch {
            scores: scores.clone(),
            allowed: self.allowed.clone(),
            infeasible: self.infeasible,
        }
    }

    /// The message for a label that is none.
    #[cold]
    pub(super) fn invalid_label(&self, row: usize, label: f64) -> String {
        let valid = match self.loss.is_binary() {
            true => "0 or 1, or -1 or +1".to_owned(),
            false => format!("a whole number from 0 to {}", self.n_labels - 1),
        };
        format!("labels holds {label} in row {row}, but a label must be {valid}")
    }
}

/// What is left of a tile's rows, with a bit for each lane, which is quicker to pass on than flags.
#[derive(Clone, Copy)]
pub struct Loaded {
    feasible: u64,
    has_scores: u64,
}

impl Loaded {
    /// The rows that allow a label whose score is above −∞. The others now allow none.
    #[inline(always)]
    pub fn feasible<S: Isa>(self, simd: S) -> Flags64<S> {
        Flags64::from_bits(simd, self.feasible)
    }

    /// The rows with any score above −∞, among those that were needed. The others now hold zeros.
    #[inline(always)]
    pub fn has_scores<S: Isa>(self, simd: S) -> Flags64<S> {
        Flags64::from_bits(simd, self.has_scores)
    }
}

/// Fills one worker's tiles.
pub struct Loader<'a, S: Isa> {
    pub transfer: Transfer<f64, S>,
    /// If so, the tile gets their logarithms.
    pub scores_are_probs: bool,
    inputs: &'a Inputs<'a>,
    mask: MaskTile<'a, f64, S>,
}

impl<S: Isa> ExtractToken for Loader<'_, S> {
    type S = S;

    #[inline(always)]
    fn token(&self) -> S {
        self.transfer.token()
    }
}

impl<'a, S: Isa> Loader<'a, S> {
    pub fn new(tiling: Tiling<f64, S>, inputs: &'a Inputs<'a>) -> Self {
        Self {
            transfer: Transfer::new(tiling),
            scores_are_probs: false,
            mask: MaskTile::new(tiling, &inputs.allowed),
            inputs,
        }
    }

    /// Forbidden scores are checked only for a result that `needs_unmasked` scores.
    #[simd]
    pub fn load(
        loader: &mut Self,
        tile: &mut LossTile<S>,
        claim: &Claim,
        needs_unmasked: bool,
    ) -> Result<Loaded> {
        let Self {
            transfer,
            scores_are_probs,
            inputs,
            mask,
        } = loader;
        tile.n_rows = claim.rows().len();
        mask.load(claim)?;
        let is_binary = inputs.loss.is_binary();
        let is_usual = match &inputs.scores {
            Some(scores) if !is_binary && !*scores_are_probs => {
                load_usual(tile, transfer, scores, mask.loaded(), claim, needs_unmasked)
            }
            other => {
                let mask = mask.loaded();
                for (j, allowed) in tile.allowed.iter_mut().enumerate() {
                    *allowed = mask.get(j);
                }
                if let Some(scores) = other {
                    transfer.load(scores, claim, &mut tile.scores[usize::from(is_binary)..]);
                }
                false
            }
        };
        let mut loaded = Loaded {
            feasible: u64::MAX,
            has_scores: u64::MAX,
        };
        if !is_usual {
            let feasible = tile.count(&tile.allowed).gt(0.0);
            loaded.feasible = feasible.to_bits();
            if let (Infeasible::Raise, Some(i)) = (inputs.infeasible, (!feasible).first()) {
                return Err(Error::nothing_allowed(claim.rows().start + i));
            }
        }
        if let Some(probs) = &inputs.probs {
            load_probs(tile, transfer, probs, claim, is_binary)?;
        }
        if inputs.scores.is_some() && !is_usual {
            if *scores_are_probs {
                take_logarithms(&mut tile.scores);
            }
            if is_binary && !needs_unmasked {
                tile.scores[1] = (tile.allowed[0] & tile.allowed[1]).keep(tile.scores[1]);
            }
            let has_candidate = check_scores(tile, claim, needs_unmasked)?;
            // A binary loss's mask replaces the score, so an allowed label can always be output.
            if !is_binary && let Some(i) = (!has_candidate).first() {
                if inputs.infeasible == Infeasible::Raise {
                    return Err(Error::nothing_possible(claim.rows().start + i));
                }
                loaded = reject(tile, has_candidate);
            }
        }
        if inputs.scores.is_some() && inputs.fill.is_finite() && !is_binary {
            check_above_fill(tile, claim, inputs.fill)?;
        }
        Ok(loaded)
    }

    /// Gives the true labels the probability 1. A binary loss's −1 is label 0.
    #[simd]
    pub fn load_labels(
        loader: &mut Self,
        tile: &mut LossTile<S>,
        labels: &View,
        claim: &Claim,
    ) -> Result<()> {
        let Inputs {
            ref loss, n_labels, ..
        } = *loader.inputs;
        let values = loader.transfer.load_per_row(labels, claim);
        let lowest = if loss.is_binary() { -1.0 } else { 0.0 };
        for (row, &label) in claim.rows().zip(values.as_slice()) {
            ensure!(
                (lowest..n_labels as f64).contains(&label) && label == (label as i64) as f64,
                "{}",
                loader.inputs.invalid_label(row, label)
            );
        }
        tile.set_labels(values);
        Ok(())
    }
}

/// Loads the scores and the mask in one pass. Returns true if that shows every row to be valid and
/// feasible.
#[simd]
fn load_usual<S: Isa>(
    tile: &mut LossTile<S>,
    transfer: &mut Transfer<f64, S>,
    scores: &View,
    mask: Mask<f64, S>,
    claim: &Claim,
    needs_unmasked: bool,
) -> bool {
    // NaN and +∞ leave their mark on a sum, which is cheaper than a test of each score.
    let (mut sum, mut top) = (tile.tiling.splat(0.0), tile.tiling.splat(f64::NEG_INFINITY));
    let keeps_all = Flags64::splat(tile.token(), needs_unmasked);
    let allowed = &mut tile.allowed[..tile.scores.len()];
    transfer.load_widening(
        scores,
        claim,
        &mut tile.scores,
        f64::NEG_INFINITY,
        #[inline(always)]
        |layout, j, scores| {
            let is_allowed = mask.get_in(layout, j);
            let masked = is_allowed.select(scores, f64::NEG_INFINITY);
            let kept = keeps_all.select(scores, masked);
            allowed[j] = is_allowed;
            sum += kept;
            top = top.max(masked);
            kept
        },
    );
    (sum.lt(f64::INFINITY) & tile.tiling.any(top.gt(f64::NEG_INFINITY))).all()
}

#[simd]
pub(super) fn load_probs<S: Isa>(
    tile: &mut LossTile<S>,
    transfer: &mut Transfer<f64, S>,
    probs: &View,
    claim: &Claim,
    is_binary: bool,
) -> Result<()> {
    let (mut sum, mut least) = (tile.tiling.splat(0.0), tile.tiling.splat(0.0));
    transfer.load_widening(
        probs,
        claim,
        &mut tile.probs[usize::from(is_binary)..],
        0.0,
        #[inline(always)]
        |_, _, probs| {
            (sum, least) = (sum + probs, least.min(probs));
            // Adding 0 turns −0 into 0.
            probs + 0.0
        },
    );
    if is_binary {
        complete_binary_probs(tile, claim)?;
        sum = tile.probs[0] + tile.probs[1];
    }
    // A NaN shows in the sum, whatever it made of the least.
    if !(least.ge(0.0) & sum.ge(0.0)).all() {
        blame_probs(tile, claim)?;
    }
    let sums = tile.divisors(tile.tiling.total(sum));
    let tolerance = match probs.dtype() {
        Dtype::F16 | Dtype::Bf16 => 1e-2,
        _ => 1e-3,
    };
    if let Some(i) = (!(sums - 1.0).abs().le(tolerance)).first() {
        return Err(Error::Invalid(format!(
            "probs sums to {:?} in row {}, not to 1 within {tolerance}: divide each row by its \
             sum, and check that the labels are on the last axis",
            sums.as_slice()[i],
            claim.rows().start + i
        )));
    }
    if !sums.eq(1.0).all() {
        // A product corrected by its remainder is the rounded quotient, and much quicker.
        let inverse = 1.0 / sums;
        for prob in &mut tile.probs {
            let quotient = *prob * inverse;
            *prob = quotient.fma(-sums, *prob).fma(inverse, quotient);
        }
    }
    tile.has_log_probs = false;
    Ok(())
}

#[inline(always)]
fn complete_binary_probs<S: Isa>(tile: &mut LossTile<S>, claim: &Claim) -> Result<()> {
    let positive = tile.probs[1];
    if let Some(i) = (!(positive.ge(0.0) & positive.le(1.0))).first() {
        return Err(Error::Invalid(format!(
            "probs holds {:?} in row {}: for a binary loss it is the probability of the positive \
             label, from 0 to 1",
            positive.as_slice()[i],
            claim.rows().start + i
        )));
    }
    tile.probs[0] = 1.0 - positive;
    Ok(())
}

#[cold]
fn blame_probs<S: Isa>(tile: &LossTile<S>, claim: &Claim) -> Result<()> {
    let is_bad = |prob: f64| prob.is_nan() || prob < 0.0;
    let message = |row, label, prob| {
        format!(
            "probs holds {prob:?} in row {row}, at label {label}: probabilities can't be negative \
             or NaN. If these are scores or log-probabilities, take their softmax"
        )
    };
    tile.tiling.blame(&tile.probs, claim, is_bad, message)
}

/// Returns the rows with an allowed score above −∞.
#[inline(always)]
fn check_scores<S: Isa>(
    tile: &mut LossTile<S>,
    claim: &Claim,
    needs_unmasked: bool,
) -> Result<Flags64<S>> {
    let mut valid = Flags64::splat(tile.token(), true);
    let mut has_candidate = !valid;
    for (score, &allowed) in tile.scores.iter_mut().zip(&tile.allowed) {
        if !needs_unmasked {
            *score = allowed.select(*score, f64::NEG_INFINITY);
        }
        valid &= score.lt(f64::INFINITY);
        has_candidate |= allowed & score.gt(f64::NEG_INFINITY);
    }
    if !valid.all() {
        tile.tiling.blame_scores(&tile.scores, claim)?;
    }
    Ok(tile.tiling.any(has_candidate))
}

#[inline(always)]
fn reject<S: Isa>(tile: &mut LossTile<S>, feasible: Flags64<S>) -> Loaded {
    let has_scores = tile.top_score(&tile.present).gt(f64::NEG_INFINITY);
    for (j, score) in tile.scores.iter_mut().enumerate() {
        *score = (tile.present[j] & !has_scores).select(0.0, *score);
        tile.allowed[j] &= feasible;
    }
    Loaded {
        feasible: feasible.to_bits(),
        has_scores: has_scores.to_bits(),
    }
}

/// A row that forbids nothing is unconstrained, and may score below the fill.
#[inline(always)]
fn check_above_fill<S: Isa>(tile: &mut LossTile<S>, claim: &Claim, fill: f64) -> Result<()> {
    let masked = tile.count(&tile.allowed).lt(tile.tiling.n_labels as f64);
    let mut bounded = tile.take_spare();
    let mut valid = Flags64::splat(tile.token(), true);
    for (j, score) in bounded.iter_mut().enumerate() {
        *score = (tile.allowed[j] & masked).select(tile.scores[j], f64::INFINITY);
        valid &= score.gt(fill);
    }
    if !valid.all() {
        blame_below_fill(&tile.tiling, &bounded, claim, fill)?;
    }
    tile.spare = bounded;
    Ok(())
}

#[cold]
fn blame_below_fill<S: Isa>(
    tiling: &Tiling<f64, S>,
    scores: &[F64<S>],
    claim: &Claim,
    fill: f64,
) -> Result<()> {
    tiling.blame(scores, claim, |score| score <= fill, |row, label, score| {
        format!(
            "scores holds {score:?} in row {row}, at the allowed label {label}, which is not above \
             fill = {fill:?}: lower the fill, or use fill=-inf"
        )
    })
}
