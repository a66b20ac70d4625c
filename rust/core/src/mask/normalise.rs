//! The masked softmax, and what follows from it.

use super::scores::Upcoming;
use super::{Batch, Gather, Kernel, Origins, ScoreTile, Split};
use crate::Result;
use crate::array::Target;
use crate::driver::{Claim, Run};
use crate::math::LongSum;
use crate::simd::{ExtractToken, Flags, Isa, Lanes, Real, simd};

/// Writes the probabilities of the allowed labels, and 0 for the others.
pub fn softmax(run: &Run, batch: &Batch, out: Target) -> Result<()> {
    let kernel = Softmax(out);
    batch.run_checked(run, &Check, &kernel, &kernel.0)
}

/// Writes the log-probabilities of the allowed labels, and −∞ for the others.
pub fn log_softmax(run: &Run, batch: &Batch, out: Target) -> Result<()> {
    let kernel = LogSoftmax(out);
    batch.run_checked(run, &Check, &kernel, &kernel.0)
}

/// Writes the entropy of each row's masked softmax, in nats.
pub fn entropy(run: &Run, batch: &Batch, out: Target) -> Result<()> {
    batch.run(run, &Entropy(out))
}

/// Writes the log of the probability that each row's unmasked softmax gives to allowed labels.
pub fn log_prob_allowed(run: &Run, batch: &Batch, out: Target) -> Result<()> {
    batch.run(run, &LogProbAllowed(out))
}

/// Finishes a sum of exp(score − top). The top label adds 1; the floor spares a rejected row 0 / 0.
#[inline(always)]
fn partition<T: Real, S: Isa>(tile: &ScoreTile<T, S>, sum: &LongSum<T, S>) -> Lanes<T, S> {
    tile.tiling.total(sum.value()).max(1.0)
}

/// The checks of [`ScoreTile::load_masked`] alone.
struct Check;

impl Kernel for Check {
    #[simd]
    fn apply<T: Real, S: Isa>(&self, tile: &mut ScoreTile<T, S>, claim: &mut Claim) -> Result<()> {
        let mut top = tile.tiling.splat(f64::NEG_INFINITY);
        let suspect = tile.scan_masked(
            claim,
            #[inline(always)]
            |masked| {
                top = top.max(masked);
                None
            },
        )?;
        tile.check(suspect, tile.tiling.largest(top), claim)?;
        Ok(())
    }
}

struct Softmax<'a>(Target<'a>);

impl Kernel for Softmax<'_> {
    #[simd]
    fn apply<T: Real, S: Isa>(&self, tile: &mut ScoreTile<T, S>, claim: &mut Claim) -> Result<()> {
        let (top, _) = tile.load_masked(claim)?;
        let upcoming = tile.upcoming(claim, Some(&self.0));
        let mut sum = LongSum::new(tile.token());
        Lanes::exp_each(
            &mut tile.values,
            #[inline(always)]
            |j, score| {
                upcoming.fetch_scores(j);
                score - top
            },
            #[inline(always)]
            |j, value, weight| {
                upcoming.fetch_rest(j);
                *value = weight;
                sum.add(weight);
            },
        );
        let scale = 1.0 / partition(tile, &sum);
        tile.store(
            &self.0,
            claim,
            #[inline(always)]
            |weights, _| weights * scale,
        );
        Ok(())
    }
}

struct LogSoftmax<'a>(Target<'a>);

impl Kernel for LogSoftmax<'_> {
    #[simd]
    fn apply<T: Real, S: Isa>(&self, tile: &mut ScoreTile<T, S>, claim: &mut Claim) -> Result<()> {
        let (top, _) = tile.load_masked(claim)?;
        let upcoming = tile.upcoming(claim, Some(&self.0));
        let mut sum = LongSum::new(tile.token());
        Lanes::exp_each(
            &mut tile.values,
            #[inline(always)]
            |j, score| {
                upcoming.fetch_scores(j);
                score - top
            },
            #[inline(always)]
            |j, _, weight| {
                upcoming.fetch_rest(j);
                sum.add(weight);
            },
        );
        let log_partition = partition(tile, &sum).ln_normal();
        // In two steps: a large top score would absorb the logarithm.
        tile.store(
            &self.0,
            claim,
            #[inline(always)]
            |scores, _| (scores - top) - log_partition,
        );
        Ok(())
    }
}

struct Entropy<'a>(Target<'a>);

impl Kernel for Entropy<'_> {
    const GATHER: Option<Gather> = Some(Gather::Vectors);

    #[simd]
    fn apply<T: Real, S: Isa>(&self, tile: &mut ScoreTile<T, S>, claim: &mut Claim) -> Result<()> {
        let (top, _) = tile.load_masked(claim)?;
        let upcoming = tile.upcoming(claim, None);
        let values = &mut tile.values;
        let [sum, moment] = match tile.short.as_ref() {
            None => sum_and_moment(values, top, upcoming, Origins::WHOLE_ROW),
            short => short_sum_and_moment(top, values, upcoming, Origins::of(short)),
        };
        let partition = partition(tile, &sum);
        let entropy = partition.ln_normal() + tile.tiling.total(moment.value()) / partition;
        self.0.write_lanes(claim, entropy);
        Ok(())
    }
}

/// The sums of the weights exp(score − top), and of the weights times top − score.
#[inline(always)]
fn sum_and_moment<T: Real, S: Isa>(
    scores: &mut [Lanes<T, S>],
    top: Lanes<T, S>,
    upcoming: Upcoming,
    origins: Origins,
) -> [LongSum<T, S>; 2] {
    let (mut sum, mut moment) = (LongSum::new(top.token()), LongSum::new(top.token()));
    Lanes::exp_each(
        scores,
        #[inline(always)]
        |_, score| score - top,
        #[inline(always)]
        |j, score, weight| {
            upcoming.fetch(j);
            origins.add(&mut sum, j, weight);
            origins.add(&mut moment, j, weight.weigh(top - *score));
        },
    );
    [sum, moment]
}

/// A function of its own, so that the loop over a whole row shares no tests or registers with it.
#[inline(never)]
#[simd]
fn short_sum_and_moment<T: Real, S: Isa>(
    top: Lanes<T, S>,
    scores: &mut [Lanes<T, S>],
    upcoming: Upcoming,
    origins: Origins,
) -> [LongSum<T, S>; 2] {
    sum_and_moment(scores, top, upcoming, origins)
}

struct LogProbAllowed<'a>(Target<'a>);

impl Kernel for LogProbAllowed<'_> {
    #[simd]
    fn apply<T: Real, S: Isa>(&self, tile: &mut ScoreTile<T, S>, claim: &mut Claim) -> Result<()> {
        let mut tops = Split::lowest(&tile.tiling);
        let mut valid = Flags::splat(tile.token(), true);
        tile.load(
            claim,
            f64::NEG_INFINITY,
            #[inline(always)]
            |scores, allowed| {
                valid &= scores.lt(f64::INFINITY);
                tops.raise(allowed, scores);
                Some(scores)
            },
        )?;
        if !valid.all() {
            tile.tiling.blame_scores(&tile.values, claim)?;
        }
        let (split, mask) = (tops.largest(&tile.tiling), tile.mask.loaded());
        let upcoming = tile.upcoming(claim, None);
        let mut sums = split.sums();
        for (j, &score) in tile.values.iter().enumerate() {
            upcoming.fetch(j);
            let allowed = mask.get(j);
            sums.add(allowed, split.shift(allowed, score).exp_nonpositive());
        }
        let log_odds = split.log_odds_forbidden(sums.finish(&tile.tiling));
        self.0.write_lanes(claim, 0.0 - log_odds.softplus());
        Ok(())
    }
}
