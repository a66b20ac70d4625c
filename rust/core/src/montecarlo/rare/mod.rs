//! Violation rates that are too small to sample, by multilevel splitting.
//!
//! A survey finds the rough rate in each band of mask sizes. It only plans the work: the estimate is
//! the mean of new, independent replicates, whose spread gives its error. Every run has its own
//! random stream, and work is counted in evaluations, so nothing depends on threads or the clock.

mod masks;
mod merit;
mod rounds;
mod splitting;
mod state;

use self::masks::Masks;
use self::rounds::Rounds;
use super::{Draws, Instances};
use crate::driver::Run;
use crate::loss::{Loss, Verdict};
use crate::stats::student_quantile;
use crate::{Result, ensure};

/// Up to here the array functions have their rows across the lanes too, and so the same bits.
const MAX_LABELS: usize = 128;
/// Of the probabilities, the scores and the masks.
const SAMPLERS: [(&str, &[&str]); 3] = [
    ("probs", &["Dirichlet", "Zipf"]),
    ("scores", &["NoisyLogProbs", "NoisyBelief", "NoisyOptimum"]),
    ("allowed", &["RandomMask", "RandomSubset"]),
];
/// How far down the survey looks.
const FLOOR: f64 = 1e-24;
const SURVEY_PARTICLES: f64 = 256.0;
const N_REPLICATES: usize = 32;
/// An effort is the number of particles that a round gives each replicate.
const MIN_EFFORT: f64 = 256.0;
const MAX_EFFORT: f64 = 262_144.0;
/// The variance grows with the levels. This mostly gives the first round an error of 7%.
const EFFORT_PER_DECADE: f64 = 70.0;
/// Roughly, for each particle.
const EVALUATIONS_PER_DECADE: f64 = 15.0;
/// The default limit on evaluations times [`Problem::cost`]: about half a minute of CPU time.
const MAX_WORK: usize = 30_000_000_000;
/// Rounds aim at this share of the target error. Then the first mostly reaches it, and the choice
/// of when to stop has little chance to favour an error that is too small.
const CAUTION: f64 = 0.7;
/// A larger error means that about three replicates or fewer make up the rate.
const MAX_ERROR: f64 = 0.5;

struct Problem<'a> {
    draws: &'a Draws<'a>,
    masks: Masks,
    loss: &'a Loss,
}

impl Problem<'_> {
    /// The rough nanoseconds of an evaluation.
    fn cost(&self) -> usize {
        let (n_labels, properties) = (self.draws.n_labels, self.loss.properties);
        let passes = 1 + usize::from(self.draws.scores.loss().is_some());
        let per_label =
            5 * properties.label_cost + n_labels / 2 * usize::from(properties.is_pairwise);
        n_labels * (15 + passes * per_label)
    }
}

pub struct RareRate {
    pub rate: f64,
    /// The standard error over the rate.
    pub error: f64,
    /// The chance down to which every band of masks was searched.
    pub depth: f64,
    /// The number of plain samples that the independent draws are worth, or ∞ if no violation is
    /// possible.
    pub n_plain: f64,
    pub n_evaluations: u64,
    pub example: Option<Instances>,
}

/// Once the error is known, no round starts that is expected to pass `max_evaluations`.
pub fn estimate(
    run: &Run,
    draws: &Draws,
    loss: &Loss,
    target_error: f64,
    max_evaluations: Option<u64>,
) -> Result<RareRate> {
    check(run, draws, loss, target_error)?;
    let masks = Masks::new(&draws.allowed, draws.n_labels, FLOOR)?;
    let problem = Problem { draws, masks, loss };
    let limit = max_evaluations.unwrap_or((MAX_WORK / problem.cost()) as u64);
    let is_proven = loss.properties.theory.under(draws.fill).preserves == Verdict::Yes;
    let mut rounds = Rounds::new(run, &problem);

    let is_guided = survey(&mut rounds, is_proven)?;
    let chances = problem.masks.bands.iter().map(|band| band.chance);
    if !is_guided && !is_proven {
        // Splitting can miss violations that no merit leads to, and plain sampling can't.
        let count = (limit / 32).min(1 << 20) as f64 / chances.clone().sum::<f64>();
        let particles: Vec<_> = chances.clone().map(|chance| chance * count).collect();
        rounds.replicate(1, &particles, None)?;
    }
    let (mut rate, mut error) = (0.0, f64::INFINITY);
    if rounds.rough_rate() > 0.0 {
        (rate, error) = measure(&mut rounds, is_guided, target_error, limit)?;
    }
    let worths = (rounds.bands.iter().zip(chances)).map(|(band, chance)| band.n_draws / chance);
    let as_given = |mut instance: Instances| {
        if draws.is_binary {
            instance.scores.remove(0);
            instance.probs.remove(0);
        }
        instance
    };
    Ok(RareRate {
        rate,
        error,
        depth: (rounds.bands.iter()).fold(FLOOR, |depth, band| depth.max(band.depth)),
        n_plain: worths.filter(|_| !is_proven).fold(f64::INFINITY, f64::min),
        n_evaluations: rounds.n_evaluations,
        example: (rounds.example.filter(|_| rate > 0.0)).map(|example| as_given(example.1)),
    })
}

fn check(run: &Run, draws: &Draws, loss: &Loss, target_error: f64) -> Result<()> {
    let specs = [&draws.probs, &draws.scores, &draws.allowed];
    for (spec, (part, names)) in specs.into_iter().zip(SAMPLERS) {
        let is_sampler = super::SAMPLERS.iter().any(|entry| entry.name == spec.name);
        ensure!(
            names.contains(&spec.name.as_str()),
            "estimate_rare can't take {} for {part}, only {}. Use estimate, which takes any",
            if is_sampler { &spec.name } else { "an array" },
            names.join(" or ")
        );
    }
    ensure!(
        !loss.calls_back(),
        "estimate_rare can't take a CustomLoss, which is too slow for the millions of evaluations: \
         write the loss as a formula, or use estimate"
    );
    ensure!(
        draws.n_labels <= MAX_LABELS,
        "estimate_rare takes up to {MAX_LABELS} labels, not n_classes = {}",
        draws.n_labels
    );
    ensure!(
        target_error > 0.0 && target_error <= 1.0,
        "target_error is a share of the rate, above 0 and at most 1, such as 0.1, not {target_error:?}"
    );
    draws.check(run.level, std::slice::from_ref(loss))
}

/// Looks ever deeper, until it has found the rate well above its cutoff. Says whether it found any.
fn survey(rounds: &mut Rounds, is_proven: bool) -> Result<bool> {
    let particles = vec![SURVEY_PARTICLES; rounds.bands.len()];
    let mut cutoff = if is_proven { FLOOR } else { 1e-3 };
    loop {
        let n_replicates = if cutoff == FLOOR && !is_proven { 3 } else { 1 };
        let rate = rounds.replicate(n_replicates, &particles, Some(cutoff))?[0];
        if rate > 10.0 * cutoff || cutoff == FLOOR {
            return Ok(rounds.rough_rate() > 0.0);
        }
        let is_near = rounds.rough_rate() > 0.0;
        cutoff = (cutoff * if is_near { 0.01 } else { cutoff / 2.0 }).max(FLOOR);
    }
}

/// The rate and its relative error. Each round adds to the same replicates, weighted by its effort.
fn measure(rounds: &mut Rounds, is_guided: bool, target: f64, limit: u64) -> Result<(f64, f64)> {
    let (mut sums, mut total_effort) = ([0.0; N_REPLICATES], 0.0);
    let room = |rounds: &Rounds| limit.saturating_sub(rounds.n_evaluations) as f64;
    let decades = -libm::log10(rounds.rough_rate().min(0.1));
    let affordable = room(rounds) / (decades * EVALUATIONS_PER_DECADE * N_REPLICATES as f64);
    let mut effort = (EFFORT_PER_DECADE * decades)
        .min(affordable)
        .max(MIN_EFFORT);
    loop {
        let (rough_rate, before) = (rounds.rough_rate(), rounds.n_evaluations);
        let particles = allocate(rounds, effort);
        let cutoff = is_guided.then_some(rough_rate / 20.0);
        let rates = rounds.replicate(N_REPLICATES, &particles, cutoff)?;
        for (sum, rate) in sums.iter_mut().zip(rates) {
            *sum += effort * rate;
        }
        total_effort += effort;

        let error = relative_error(&sums, total_effort);
        let excess = error / (CAUTION * target);
        let wanted = total_effort * (excess * excess - 1.0).clamp(0.5, 15.0);
        let affordable = effort * room(rounds) / (rounds.n_evaluations - before) as f64;
        if error <= target || affordable < MIN_EFFORT.max(effort / 4.0) {
            let mean = sums.iter().sum::<f64>() / N_REPLICATES as f64 / total_effort;
            let rate = if mean > 0.0 {
                mean
            } else {
                rounds.rough_rate()
            };
            return Ok((rate.min(1.0), error));
        }
        effort = wanted.min(affordable).min(MAX_EFFORT);
    }
}

/// Each band's particles. A small rate may well be underestimated, so they go by its root, and a
/// band gets at least a third of what its neighbours do.
fn allocate(rounds: &Rounds, effort: f64) -> Vec<f64> {
    let root = |b: usize| rounds.bands.get(b).map_or(0.0, |band| band.rate().sqrt());
    let weight = |b: usize| root(b).max(root(b.wrapping_sub(1)).max(root(b + 1)) / 3.0);
    let weights = (0..rounds.bands.len()).map(weight);
    let total: f64 = weights.clone().sum();
    weights.map(|weight| effort * weight / total).collect()
}

/// Of the replicates' mean. It allows for two particles unlike all that were seen.
fn relative_error(sums: &[f64; N_REPLICATES], effort: f64) -> f64 {
    let n = N_REPLICATES as f64;
    let mean = sums.iter().sum::<f64>() / n;
    if mean == 0.0 {
        return f64::INFINITY;
    }
    let square = |x: f64| x * x;
    let squares: f64 = sums.iter().map(|sum| square(sum / mean - 1.0)).sum();
    (squares / (n * (n - 1.0)) + square(2.0 / (n * effort))).sqrt()
}

/// The interval that misses the rate with a chance of `alpha`, from the fields of a [`RareRate`].
///
/// It is Student's in the logarithm. Where few replicates reached a violation, or none, only the
/// independent draws bound the rate: the depth is no bound where the merits mislead.
pub fn interval(rate: f64, error: f64, depth: f64, n_plain: f64, alpha: f64) -> [f64; 2] {
    let plain_limit = (-libm::log(alpha / 2.0) / n_plain).max(depth).min(1.0);
    if rate == 0.0 {
        return [0.0, plain_limit];
    }
    let factor = |degrees| {
        let quantile = -student_quantile(alpha / 2.0, degrees);
        libm::exp(quantile.max(f64::MIN_POSITIVE) * error)
    };
    // A replicate is a product of shares, so it is about log-normal, and a sample that lacks its
    // tail has both too low a mean and too small an error. So the upper end has Satterthwaite's
    // degrees of freedom for a kurtosis of 3 + 16 v, where v is a replicate's relative variance.
    let n = N_REPLICATES as f64;
    let degrees = ((n - 1.0) / (1.0 + 8.0 * n * error * error)).max(2.0);
    let least = if error > MAX_ERROR { plain_limit } else { 0.0 };
    let high = (rate * factor(degrees)).clamp(least, 1.0);
    [rate / factor(n - 1.0), high]
}
