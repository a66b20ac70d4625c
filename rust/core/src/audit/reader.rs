//! What becomes of each row of a tile, without the mask and with it.

use super::INFINITE;
use super::scores::Scores;
use crate::array::{Allowed, View};
use crate::driver::Claim;
use crate::mask::Split;
use crate::simd::{ExtractToken, F64, Flags64, Isa, prefetch, simd};
use crate::tile::{MaskTile, Tiling, Transfer, take_logarithms};
use crate::{Error, Result};

/// A worker's tile. It takes the masks and labels of a claim, then the scores of any models.
pub(super) struct Reader<'a, S: Isa> {
    pub tiling: Tiling<f64, S>,
    pub scores: Vec<F64<S>>,
    /// One lane for each claimed row. No flag of this struct or of an [`Outcome`] is set elsewhere.
    pub live: Flags64<S>,
    /// The true labels, or −1 if there are none.
    pub label: F64<S>,
    pub label_allowed: Flags64<S>,
    allowed: Vec<Flags64<S>>,
    mask: MaskTile<'a, f64, S>,
    transfer: Transfer<f64, S>,
}

#[derive(Clone, Copy)]
pub(super) struct Outcome<S: Isa> {
    /// Before masking and after it.
    pub right: [Flags64<S>; 2],
    /// Likewise. The second means something only where the true label is allowed.
    pub log_loss: [F64<S>; 2],
    pub prediction_forbidden: Flags64<S>,
    pub rejected: Flags64<S>,
    /// Some label has the probability 0.
    pub has_zero: Flags64<S>,
    pub allowed_mass: F64<S>,
    /// The top score, or 0 if all are −∞.
    pub top: F64<S>,
}

impl<S: Isa> ExtractToken for Reader<'_, S> {
    type S = S;

    #[inline(always)]
    fn token(&self) -> S {
        self.tiling.simd
    }
}

/// The first `count` lanes.
#[inline(always)]
pub(super) fn first_lanes<S: Isa>(simd: S, count: usize) -> Flags64<S> {
    Flags64::from_bits(simd, (1 << count) - 1)
}

pub(super) fn is_label(value: f64, n_labels: usize) -> bool {
    (0.0..n_labels as f64).contains(&value) && value == f64::from(value as i32)
}

impl<'a, S: Isa> Reader<'a, S> {
    pub fn new(tiling: Tiling<f64, S>, allowed: &'a Allowed<'a>) -> Self {
        let none = Flags64::splat(tiling.simd, false);
        Self {
            tiling,
            scores: tiling.filled(f64::NEG_INFINITY),
            live: none,
            label: tiling.splat(-1.0),
            label_allowed: none,
            allowed: vec![none; tiling.n_vectors()],
            mask: MaskTile::new(tiling, allowed),
            transfer: Transfer::new(tiling),
        }
    }

    #[simd]
    pub fn start(reader: &mut Self, labels: Option<&View>, claim: &Claim) -> Result<()> {
        let tiling = reader.tiling;
        reader.live = first_lanes(tiling.simd, claim.rows().len());
        if let Some(labels) = labels {
            reader.label = reader.transfer.load_per_row(labels, claim);
            for (row, &label) in claim.rows().zip(reader.label.as_slice()) {
                if !is_label(label, tiling.n_labels) {
                    return Err(bad_label(label, row, tiling.n_labels));
                }
            }
        }
        reader.mask.load(claim)?;
        let mut label_allowed = Flags64::splat(tiling.simd, false);
        let mask = reader.mask.loaded();
        for (j, allowed) in reader.allowed.iter_mut().enumerate() {
            *allowed = mask.get(j);
            label_allowed |= *allowed & tiling.labels(j).eq(reader.label);
        }
        reader.label_allowed = reader.live & tiling.any(label_allowed);
        Ok(())
    }

    #[simd]
    pub fn judge(reader: &mut Self, scores: &Scores, claim: &Claim) -> Result<Outcome<S>> {
        reader
            .transfer
            .load(&scores.view, claim, &mut reader.scores);
        let picks = match scores.are_probs {
            true => Some(Self::convert_probs(reader, claim)?),
            false => None,
        };
        let Self {
            tiling,
            live,
            label,
            label_allowed,
            ..
        } = *reader;
        let (tile, allowed) = (&reader.scores[..], &reader.allowed[..]);

        let mut valid = Flags64::splat(tiling.simd, true);
        let [mut true_score, mut top_forbidden] = [tiling.splat(f64::NEG_INFINITY); 2];
        let mut has_zero = Flags64::splat(tiling.simd, false);
        for (j, (&score, is_allowed)) in tile.iter().zip(allowed).enumerate() {
            valid &= score.lt(f64::INFINITY);
            true_score = tiling.labels(j).eq(label).select(score, true_score);
            top_forbidden = top_forbidden.max(is_allowed.select(f64::NEG_INFINITY, score));
            has_zero |= tiling.present(j) & score.le(-INFINITE);
        }
        if !valid.all() {
            tiling.blame_scores(tile, claim)?;
        }
        let (top, before) = tiling.argmax(tile);
        let (top_allowed, after) = tiling.argmax_among(tile, allowed);
        let [before, after] = picks.unwrap_or([before, after]);
        let (predicts, feasible) = (top.gt(f64::NEG_INFINITY), top_allowed.gt(f64::NEG_INFINITY));

        let split = Split {
            allowed: top_allowed.max(f64::MIN),
            forbidden: tiling.largest(top_forbidden).max(f64::MIN),
        };
        let upcoming = scores.view.address(claim.rows().end);
        let mut sums = split.sums();
        for (j, (&score, &is_allowed)) in tile.iter().zip(allowed).enumerate() {
            prefetch(upcoming.wrapping_add(64 * j));
            sums.add(is_allowed, split.shift(is_allowed, score).exp_nonpositive());
        }
        let sums = sums.finish(&tiling);
        let log_odds = split.log_odds_forbidden(sums);
        // The loss is that of picking the true label's side, plus that of picking it there.
        let of_side = label_allowed.select(log_odds, -log_odds).softplus();
        let depth = -split.shift(label_allowed, tiling.largest(true_score));
        let within_side = depth + sums.side(label_allowed).max(1.0).ln_normal();

        Ok(Outcome {
            right: [
                live & predicts & before.eq(label),
                live & feasible & after.eq(label),
            ],
            log_loss: [of_side + within_side, within_side],
            prediction_forbidden: live & predicts & !(feasible & before.eq(after)),
            rejected: live & !feasible,
            has_zero: live & tiling.any(has_zero),
            allowed_mass: 1.0 / (log_odds.exp() + 1.0),
            top: predicts.keep(top),
        })
    }

    /// Turns the loaded probabilities into logits. Returns the predictions before masking and
    /// after it, as two close probabilities may have one logarithm.
    #[simd]
    fn convert_probs(reader: &mut Self, claim: &Claim) -> Result<[F64<S>; 2]> {
        let (tiling, tile) = (reader.tiling, &mut reader.scores[..]);
        let mut valid = Flags64::splat(tiling.simd, true);
        for (j, prob) in tile.iter().enumerate() {
            valid &= !tiling.present(j) | prob.ge(0.0) & prob.lt(f64::INFINITY);
        }
        if !valid.all() {
            let is_bad = |prob: f64| !(0.0..f64::INFINITY).contains(&prob);
            tiling.blame(tile, claim, is_bad, |row, label, prob| {
                format!(
                    "scores holds {prob:?} in row {row}, at label {label}, which is no \
                     probability: for logits or log-probabilities, pass scores_are=\"logits\""
                )
            })?;
        }
        let picks = [
            tiling.argmax(tile).1,
            tiling.argmax_among(tile, &reader.allowed).1,
        ];
        take_logarithms(tile);
        Ok(picks)
    }
}

#[cold]
fn bad_label(label: f64, row: usize, n_labels: usize) -> Error {
    Error::Invalid(format!(
        "labels holds {label} in row {row}, but a label must be a whole number from 0 to {}: \
         number the labels as the columns of the scores, and leave out rows without one, such as \
         padding, with ignore_index",
        n_labels - 1
    ))
}
