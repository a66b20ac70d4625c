//! Random learning problems whose true probabilities are known.

use std::f64::consts::FRAC_2_PI;

use super::Summary;
use super::students::{Both, Measures, Students};
use crate::Result;
use crate::loss::{LossTile, TILE_ROWS};
use crate::random::{Key, Stream};
use crate::simd::{ExtractToken, F64, Flags64, Isa, simd};
use crate::train::design::multiply;

const N_HIDDEN: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Masks {
    /// Each label by chance, given that one is allowed.
    Random,
    /// The true label, and each other by chance.
    KeepsLabel,
    /// The labels in whose halfspace x lies, and always the one that it lies deepest in.
    Halfspaces,
    /// The same masks, and the label is drawn from those allowed.
    Obeyed,
}

/// The logits are signal · (√(1 − ν) xW + √ν φV), where φ is |xU|, standardised.
#[derive(Clone, Copy, Debug)]
pub struct Teacher {
    pub signal: f64,
    /// ν.
    pub nonlinearity: f64,
    pub masks: Masks,
    pub p_allow: f64,
}

/// A trial has a stream for each of these, so that teachers with other settings, and longer
/// training sets, still share all that they can.
#[derive(Clone, Copy)]
enum Part {
    LinearWeights,
    HiddenWeights,
    OutputWeights,
    MaskWeights,
    TrainingRows,
    TestRows,
}

impl Teacher {
    pub(super) fn trial<S: Isa>(
        self,
        students: &mut Students<S>,
        key: Key,
        summary: &mut Summary,
    ) -> Result<()> {
        let mut problem = Problem::new(students, self, key);
        draw_training_rows(students, &mut problem, key)?;
        summary.n_unconverged += students.fit()?;
        let [inference, training] = test(students, &mut problem, key)?;
        for (i, measure) in summary.measures.iter_mut().enumerate() {
            measure.add_trial([inference[i], training[i]]);
        }
        Ok(())
    }
}

#[simd]
fn draw_training_rows<S: Isa>(
    students: &mut Students<S>,
    problem: &mut Problem<S>,
    key: Key,
) -> Result<()> {
    let mut stream = Stream::new(students.token(), key.child(Part::TrainingRows as u64));
    let n_rows = students.experiment.n_train;
    students.rows.clear();
    for start in (0..n_rows).step_by(TILE_ROWS) {
        students.check_interrupt(start)?;
        let labels = Problem::draw(&mut stream, problem, students);
        let (rows, x) = (&mut students.rows, &students.features[1..]);
        for lane in 0..TILE_ROWS.min(n_rows - start) {
            rows.features.extend(x.iter().map(|x| x.as_slice()[lane]));
            rows.labels.push(labels.as_slice()[lane] as u32);
            for allowed in &students.tile.allowed {
                rows.allowed.push(allowed.to_bits() >> lane & 1 == 1);
            }
        }
    }
    Ok(())
}

/// The mean relative errors on fresh rows.
#[simd]
fn test<S: Isa>(
    students: &mut Students<S>,
    problem: &mut Problem<S>,
    key: Key,
) -> Result<Both<Measures<f64>>> {
    let (simd, n_rows) = (students.token(), students.experiment.n_test);
    let mut stream = Stream::new(simd, key.child(Part::TestRows as u64));
    let mut totals = [[F64::splat(simd, 0.0); 3]; 2];
    for start in (0..n_rows).step_by(TILE_ROWS) {
        students.check_interrupt(start)?;
        Problem::draw(&mut stream, problem, students);
        let counts = Flags64::from_bits(simd, (1 << TILE_ROWS.min(n_rows - start)) - 1);
        for (student, totals) in totals.iter_mut().enumerate() {
            for (total, error) in totals.iter_mut().zip(students.relative_errors(student)?) {
                *total += counts.keep(error);
            }
        }
    }
    Ok(totals.map(|totals| totals.map(|total| total.sum() / n_rows as f64)))
}

/// One trial's teacher. A matrix has a row of weights for each of its inputs.
struct Problem<S: Isa> {
    masks: Masks,
    p_allow: f64,
    /// W and then V, with their factors. V is left out where ν is 0.
    output_weights: Vec<f64>,
    hidden_weights: Vec<f64>,
    mask_weights: Vec<f64>,
    /// Φ⁻¹(1 − a).
    mask_threshold: f64,
    /// The chance of each label under random masks, if none before it is allowed.
    first_chances: Vec<f64>,
    normals: Vec<F64<S>>,
    /// x and then φ.
    inputs: Vec<F64<S>>,
    logits: Vec<F64<S>>,
    /// What decides whether each label is allowed.
    mask_values: Vec<F64<S>>,
}

impl<S: Isa> Problem<S> {
    fn new(students: &Students<S>, teacher: Teacher, key: Key) -> Self {
        let (simd, settings) = (students.token(), &students.experiment.settings);
        let (d, k) = (settings.n_features, settings.n_labels);
        let zeros = |length: usize| vec![F64::splat(simd, 0.0); length];
        let matrix = |part: Part, [n_rows, n_columns]: [usize; 2], size: f64| -> Vec<f64> {
            let mut normals = zeros(2 * (n_rows * n_columns).div_ceil(2 * TILE_ROWS));
            Stream::fill_normal(&mut Stream::new(simd, key.child(part as u64)), &mut normals);
            let normals = &F64::flatten(&normals)[..n_rows * n_columns];
            (normals.iter().map(|z| z * size / (n_rows as f64).sqrt())).collect()
        };
        let (share, signal) = (teacher.nonlinearity, teacher.signal);
        let n_hidden = if share > 0.0 { N_HIDDEN } else { 0 };
        let linear = matrix(Part::LinearWeights, [d, k], signal * (1.0 - share).sqrt());
        let curved = matrix(Part::OutputWeights, [n_hidden, k], signal * share.sqrt());
        Self {
            masks: teacher.masks,
            p_allow: teacher.p_allow,
            output_weights: [linear, curved].concat(),
            hidden_weights: matrix(Part::HiddenWeights, [d, n_hidden], 1.0),
            mask_weights: matrix(Part::MaskWeights, [d, k], 1.0),
            mask_threshold: -distrs::Normal::ppf(teacher.p_allow, 0.0, 1.0),
            first_chances: crate::montecarlo::first_chances(&vec![teacher.p_allow; k]),
            normals: zeros(d.next_multiple_of(2)),
            inputs: zeros(d + n_hidden),
            logits: zeros(k),
            mask_values: zeros(k),
        }
    }

    /// Gives the students a tile of rows, and returns their labels.
    #[simd]
    fn draw(stream: &mut Stream<S>, problem: &mut Self, students: &mut Students<S>) -> F64<S> {
        let (simd, tile, x) = (
            stream.token(),
            &mut students.tile,
            &mut students.features[1..],
        );
        Stream::fill_normal(stream, &mut problem.normals);
        x.copy_from_slice(&problem.normals[..x.len()]);
        problem.take_logits(simd, x);
        // Every kind of mask takes the same numbers from the stream.
        let uniform = stream.uniform();
        Stream::fill_uniform(stream, &mut problem.mask_values);

        tile.allowed.fill(Flags64::splat(simd, true));
        if problem.masks == Masks::Obeyed {
            problem.allow_halfspaces(x, tile);
        }
        take_softmax(tile, &problem.logits);
        let labels = draw_labels(tile, uniform);
        match problem.masks {
            Masks::Random => problem.allow_at_random(tile),
            Masks::KeepsLabel => {
                for (j, allowed) in tile.allowed.iter_mut().enumerate() {
                    *allowed = problem.mask_values[j].lt(problem.p_allow) | labels.eq(j as f64);
                }
                // The posterior of the label, given such a mask.
                take_softmax(tile, &problem.logits);
            }
            Masks::Halfspaces => problem.allow_halfspaces(x, tile),
            Masks::Obeyed => {}
        }
        labels
    }

    #[inline(always)]
    fn take_logits(&mut self, simd: S, x: &[F64<S>]) {
        let (linear, hidden) = self.inputs.split_at_mut(x.len());
        linear.copy_from_slice(x);
        if !hidden.is_empty() {
            multiply(simd, x, &self.hidden_weights, N_HIDDEN, hidden);
        }
        for unit in hidden {
            *unit = (unit.abs() - FRAC_2_PI.sqrt()) * (1.0 - FRAC_2_PI).sqrt().recip();
        }
        let k = self.logits.len();
        multiply(
            simd,
            &self.inputs,
            &self.output_weights,
            k,
            &mut self.logits,
        );
    }

    #[inline(always)]
    fn allow_at_random(&self, tile: &mut LossTile<S>) {
        let mut any = Flags64::splat(tile.token(), false);
        for (j, allowed) in tile.allowed.iter_mut().enumerate() {
            *allowed = self.mask_values[j].lt(any.select(self.p_allow, self.first_chances[j]));
            any |= *allowed;
        }
    }

    #[inline(always)]
    fn allow_halfspaces(&mut self, x: &[F64<S>], tile: &mut LossTile<S>) {
        let depths = &mut self.mask_values;
        multiply(tile.token(), x, &self.mask_weights, depths.len(), depths);
        let least = tile.tiling.argmax(depths).0.min(self.mask_threshold);
        for (allowed, depth) in tile.allowed.iter_mut().zip(depths) {
            *allowed = depth.ge(least);
        }
    }
}

/// Over the allowed labels.
#[simd]
fn take_softmax<S: Isa>(tile: &mut LossTile<S>, logits: &[F64<S>]) {
    let (top, _) = tile.tiling.argmax_among(logits, &tile.allowed);
    let mut total = tile.tiling.splat(0.0);
    for ((prob, &logit), allowed) in tile.probs.iter_mut().zip(logits).zip(&tile.allowed) {
        *prob = (allowed.select(logit - top, f64::NEG_INFINITY)).exp_nonpositive();
        total += *prob;
    }
    for prob in &mut tile.probs {
        *prob = *prob / total;
    }
    tile.has_log_probs = false;
}

/// The first label whose cumulative probability lies above the uniform number's share of all.
#[inline(always)]
fn draw_labels<S: Isa>(tile: &LossTile<S>, uniform: F64<S>) -> F64<S> {
    let [mut total, mut cumulative, mut labels] = [tile.tiling.splat(0.0); 3];
    for &prob in &tile.probs {
        total += prob;
    }
    for &prob in &tile.probs[..tile.probs.len() - 1] {
        cumulative += prob;
        labels += cumulative.le(uniform * total).keep(1.0);
    }
    labels
}
