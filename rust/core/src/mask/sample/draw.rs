//! Inverting the distribution function.
//!
//! A draw is defined by weights and their sums in `f64`. For `f32` scores it is first made in
//! `f32`, and made again in `f64` only if it falls within the rounding error of another label.

use super::settings::PerLane;
use crate::mask::Origins;
use crate::mask::scores::{ScoreTile, Upcoming};
use crate::random::Key;
use crate::simd::{ExtractToken, F64, Flags, Isa, Lanes, Real, simd};
use crate::tile::{Layout, Tiling};

/// The relative error of one rounding to `f32`.
const ROUNDING: f64 = f32::EPSILON as f64 / 2.0;
/// At these temperatures, what overflows or underflows in `f32` doesn't change a weight.
const F32_TEMPERATURES: std::ops::Range<f64> = 1e-30..1e30;

/// A tile to draw from.
pub(super) struct Rows<'a, T: Real, S: Isa> {
    pub tiling: &'a Tiling<T, S>,
    /// −∞ at the labels that can't be drawn.
    pub scores: &'a mut [Lanes<T, S>],
    /// exp((score − top) / temperature).
    pub weights: &'a mut [Lanes<T, S>],
    pub origins: Origins<'a>,
    pub top: Lanes<T, S>,
    pub temperatures: PerLane<f64>,
}

impl<T: Real, S: Isa> ExtractToken for Rows<'_, T, S> {
    type S = S;

    #[inline(always)]
    fn token(&self) -> S {
        self.tiling.simd
    }
}

impl<'a, T: Real, S: Isa> Rows<'a, T, S> {
    const IS_F64: bool = T::LANES == 8;

    /// The weights are the tile's spare buffer, which [`Self::weigh`] needs at its full size.
    #[inline(always)]
    pub fn new(
        tile: &'a mut ScoreTile<T, S>,
        top: Lanes<T, S>,
        temperatures: PerLane<f64>,
    ) -> Self {
        Self {
            tiling: &tile.tiling,
            scores: &mut tile.values,
            weights: &mut tile.spare,
            origins: Origins::of(tile.short.as_ref()),
            top,
            temperatures,
        }
    }

    #[inline(always)]
    pub fn lanes(&self, values: &PerLane<f64>) -> Lanes<T, S> {
        Lanes::from_fn(self.token(), |lane| T::of(values[lane]))
    }

    /// Fills in the weights.
    #[inline(always)]
    pub fn weigh(&mut self, upcoming: Upcoming) {
        let (scores, temperature) = (&*self.scores, self.lanes(&self.temperatures));
        weigh(self.weights, self.top, temperature, upcoming, |j, _| {
            scores[j]
        });
        let usual = are_usual(temperature);
        if !Self::IS_F64 && !usual.all() {
            self.weigh_in_f64((!usual).to_bits());
        }
    }

    /// [`draw`] with the weights in the place of the scores, which halves the cache that a long
    /// row needs. It also gives the lanes for [`redraw_in_f64`], which needs the scores back.
    #[inline(always)]
    pub fn draw_in_place(&mut self, upcoming: Upcoming, keys: &PerLane<Key>) -> (Lanes<T, S>, u64) {
        let temperature = self.lanes(&self.temperatures);
        weigh(self.scores, self.top, temperature, upcoming, |_, score| {
            score
        });
        let (labels, clearance) = invert(self.tiling, self.scores, keys);
        let unsure = self.too_close(clearance) | !are_usual(temperature);
        (labels, if Self::IS_F64 { 0 } else { unsure.to_bits() })
    }

    /// The rows whose draw in `f32` is within the rounding error of another label.
    #[inline(always)]
    fn too_close(&self, clearance: Lanes<T, S>) -> Flags<T, S> {
        // A weight is off by 2 roundings, and by 4 for each unit of its exponent: by only 1 where
        // no temperature applies. The exponents' weighted mean is below ln K. Short rows add in
        // `f32` too.
        let n_labels = self.tiling.n_labels;
        let log_labels = f64::from(n_labels.ilog2() + 1) * std::f64::consts::LN_2;
        let n_roundings = match self.tiling.layout {
            Layout::Across => 4.0 * log_labels + 2.0 * n_labels as f64 + 8.0,
            Layout::Along if self.temperatures[0] == 1.0 => log_labels + 3.0,
            Layout::Along => 4.0 * log_labels + 3.0,
        };
        clearance.le(n_roundings * ROUNDING)
    }

    #[cold]
    fn weigh_in_f64(&mut self, lanes: u64) {
        let tiling = self.tiling;
        for row in tiling.rows_of(lanes) {
            let (wide, weights) = exact_weights(self, row);
            for label in 0..self.weights.len() * tiling.labels_per_vector() {
                let is_padding = label >= tiling.n_labels;
                let weight = if is_padding {
                    0.0
                } else {
                    wide.value(&weights, 0, label)
                };
                *tiling.value_mut(self.weights, row, label) = T::of(weight);
            }
        }
    }
}

#[inline(always)]
fn are_usual<T: Real, S: Isa>(temperature: Lanes<T, S>) -> Flags<T, S> {
    temperature.gt(F32_TEMPERATURES.start) & temperature.lt(F32_TEMPERATURES.end)
}

/// `score` gets a vector's index, and what `weights` holds there.
#[inline(always)]
fn weigh<T: Real, S: Isa>(
    weights: &mut [Lanes<T, S>],
    top: Lanes<T, S>,
    temperature: Lanes<T, S>,
    upcoming: Upcoming,
    score: impl Fn(usize, Lanes<T, S>) -> Lanes<T, S>,
) {
    let scale = 1.0 / temperature;
    Lanes::exp_each(
        weights,
        #[inline(always)]
        |j, held| match Rows::<T, S>::IS_F64 {
            true => log_weight(score(j, held), top, temperature),
            false => (score(j, held) - top) * scale,
        },
        #[inline(always)]
        |j, kept, weight| {
            upcoming.fetch(j);
            *kept = weight;
        },
    );
}

#[inline(always)]
fn log_weight<T: Real, S: Isa>(
    score: Lanes<T, S>,
    top: Lanes<T, S>,
    temperature: Lanes<T, S>,
) -> Lanes<T, S> {
    // Halved, as a difference that overflows may be a modest one at a huge temperature.
    score.fma(0.5, top * -0.5) / temperature * 2.0
}

/// One row's weights, as a tile of `f64`.
#[simd]
fn exact_weights<T: Real, S: Isa>(rows: &Rows<T, S>, row: usize) -> (Tiling<f64, S>, Vec<F64<S>>) {
    let (simd, scores) = (rows.token(), Lanes::flatten(rows.scores));
    let wide = Tiling::new(simd, rows.tiling.layout, rows.tiling.n_labels);
    let top = wide.splat(rows.top.as_slice()[row].widen());
    let temperature = wide.splat(rows.temperatures[row]);
    let mut weights = Vec::with_capacity(wide.n_vectors());
    for j in 0..wide.n_vectors() {
        let score = match wide.layout {
            Layout::Across => wide.splat(scores[j * T::LANES + row].widen()),
            Layout::Along => widened(simd, &scores[8 * j..][..8]),
        };
        weights.push(log_weight(score, top, temperature).exp_nonpositive());
    }
    (wide, weights)
}

#[inline(always)]
fn widened<T: Real, S: Isa>(simd: S, eight: &[T]) -> F64<S> {
    F64::from_fn(simd, |lane| eight[lane].widen())
}

/// A label for each row, in proportion to the weights. That of a row without any is arbitrary.
#[simd]
pub(super) fn draw<T: Real, S: Isa>(rows: &Rows<T, S>, keys: &PerLane<Key>) -> Lanes<T, S> {
    let (labels, clearance) = invert(rows.tiling, rows.weights, keys);
    if Rows::<T, S>::IS_F64 {
        return labels;
    }
    redraw_in_f64(rows, keys, labels, rows.too_close(clearance).to_bits())
}

/// Replaces the labels of these lanes' rows by those that their scores give in `f64`.
#[inline(always)]
pub(super) fn redraw_in_f64<T: Real, S: Isa>(
    rows: &Rows<T, S>,
    keys: &PerLane<Key>,
    mut labels: Lanes<T, S>,
    lanes: u64,
) -> Lanes<T, S> {
    let tiling = rows.tiling;
    for row in tiling.rows_of(lanes) {
        let (wide, weights) = exact_weights(rows, row);
        let (label, _) = invert(&wide, &weights, &[keys[row]; _]);
        let label = label.as_slice()[0];
        match tiling.layout {
            Layout::Across => labels.as_mut_slice()[row] = T::of(label),
            Layout::Along => labels = tiling.splat(label),
        }
    }
    labels
}

/// The labels that the keys' uniform numbers fall on, and how far those lie from another label's
/// stretch. That distance is NaN for a row without weight.
#[inline(always)]
fn invert<T: Real, S: Isa>(
    tiling: &Tiling<T, S>,
    weights: &[Lanes<T, S>],
    keys: &PerLane<Key>,
) -> (Lanes<T, S>, Lanes<T, S>) {
    if tiling.layout == Layout::Along {
        let (label, clearance) = invert_along(tiling.simd, Lanes::flatten(weights), keys[0]);
        return (tiling.splat(label), tiling.splat(clearance));
    }
    let uniform = Lanes::from_fn(tiling.simd, |lane| T::of(keys[lane].uniform()));
    let mut total = tiling.splat(0.0);
    for &weight in weights {
        total += weight;
    }
    let target = uniform * total;
    let [mut sum, mut n_passed] = [tiling.splat(0.0); 2];
    let mut clearance = target;
    for &weight in weights {
        sum += weight;
        n_passed += sum.le(target).keep(1.0);
        clearance = clearance.min((sum - target).abs());
    }
    (n_passed, clearance / total)
}

/// Along a row, labels are taken in eight strands: 0, 8, 16, …, then 1, 9, 17, …, and so on.
#[simd]
fn invert_along<T: Real, S: Isa>(simd: S, weights: &[T], key: Key) -> (f64, f64) {
    let (eights, _) = weights.as_chunks::<8>();
    let mut sums = F64::splat(simd, 0.0);
    for eight in eights {
        sums += widened(simd, eight);
    }
    let target = key.uniform() * sums.sum();
    // First of the strands and then of the labels, the last with any weight that starts at or
    // before the target: never a forbidden one, however the sums round.
    let (mut strand, mut start, mut next_start) = (0, 0.0, 0.0);
    for (i, &sum) in sums.as_slice().iter().enumerate() {
        if sum > 0.0 && next_start <= target {
            (strand, start) = (i, next_start);
        }
        next_start += sum;
    }
    let (mut end, mut n_started) = (start, 0);
    while n_started < eights.len() && end <= target {
        start = end;
        end += eights[n_started][strand].widen();
        n_started += 1;
    }
    let has_weight = |eight: &[T; 8]| eight[strand].widen() > 0.0;
    let chosen = eights[..n_started]
        .iter()
        .rposition(has_weight)
        .unwrap_or(0);
    let clearance = (target - start).min(end - target) / next_start;
    ((8 * chosen + strand) as f64, clearance)
}
