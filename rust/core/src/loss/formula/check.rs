//! Whether a formula is convex and falling, on a fine grid, and how it behaves at the ends.

use super::inverse::SINGLE_LOG_FLOOR;
use super::program::Program;
use crate::loss::SCALES;
use crate::loss::inverse::tiny;
use crate::loss::softmax::Shape;
use crate::simd::{F64, Isa, Lanes, simd};
use crate::{Error, Result, ensure};

/// What rounding could explain, as a share of the size of f and its scaled derivatives.
const SLACK: f64 = 1e-12;

#[derive(Clone, Copy)]
pub struct Survey {
    pub shape: Shape,
    pub at_one: f64,
    /// Up to this q, the formula or its derivatives may overflow.
    pub overflows_below: f64,
    pub is_strictly_convex: bool,
    pub has_kink: bool,
    /// Keeps the rounding of an added constant, or of terms that cancel, below the threshold.
    least_scale: f64,
    /// Whether its inverse is accurate in `f32`.
    pub suits_single: bool,
}

#[derive(Clone, Copy)]
struct Sample {
    q: f64,
    complement: f64,
    value: f64,
    /// −q f′.
    fall: f64,
    /// q² f″.
    bend: f64,
}

/// At points given as q, 1 − q and ln q.
#[simd]
fn sample<S: Isa>(simd: S, program: &Program, points: &[[f64; 3]]) -> Vec<Sample> {
    let (mut samples, mut registers) = (Vec::new(), Vec::new());
    for points in points.chunks(8) {
        let point = [0, 1, 2]
            .map(|part| F64::from_fn(simd, |lane| points[lane.min(points.len() - 1)][part]));
        let jet = program.run::<f64, S, 2>(simd, &[point], &mut registers)[0];
        for (lane, &[q, complement, _]) in points.iter().enumerate() {
            let [value, first, bend] = jet.map(|part| part.as_slice()[lane]);
            samples.push(Sample {
                q,
                complement,
                value,
                fall: -first,
                bend,
            });
        }
    }
    samples
}

/// Rising from 1e-100 to 1 − 1e-12: even steps in the middle, and ratios towards the ends. No
/// point is a round number, where a kink would make the derivatives NaN.
fn grid() -> Vec<[f64; 3]> {
    let small = |i: i32| libm::exp(-6.0 - 0.0371 * f64::from(i));
    let rising = (0..6045)
        .rev()
        .map(small)
        .chain((21..8171).map(|i| f64::from(i) / 8191.0));
    let mut points: Vec<_> = rising.map(|q| [q, 1.0 - q, libm::log(q)]).collect();
    points.extend((0..580).map(small).map(|c| [1.0 - c, c, libm::log1p(-c)]));
    points
}

/// Whether −q f′ in `f32`, continued below its floor as a power of q, stays in range and agrees
/// with the samples. A formula that is steep, or whose terms cancel, does not.
#[simd]
fn suits_single<S: Isa>(
    simd: S,
    program: &Program,
    grid: &[[f64; 3]],
    samples: &[Sample],
    order_at_zero: f64,
) -> bool {
    let floor = [libm::exp(SINGLE_LOG_FLOOR), 0.0, SINGLE_LOG_FLOOR];
    let mut registers = Vec::new();
    for (points, samples) in grid.chunks(16).zip(samples.chunks(16)) {
        let point = [0, 1, 2].map(|part| {
            Lanes::from_fn(simd, |lane| {
                points[lane.min(points.len() - 1)][part].max(floor[part]) as f32
            })
        });
        let [_, first, _] = program.run::<f32, S, 1>(simd, &[point], &mut registers)[0];
        for ((&[q, _, log], sample), &first) in points.iter().zip(samples).zip(first.as_slice()) {
            let fall = -f64::from(first);
            let beyond = libm::exp((1.0 - order_at_zero) * (log - SINGLE_LOG_FLOOR).min(0.0));
            let is_negligible = q > 0.9 && fall.abs().max(sample.fall) < tiny::<f32>();
            let agrees = (fall * beyond / sample.fall - 1.0).abs() < 1e-5;
            if !(is_negligible || (agrees && (tiny::<f32>()..1e27).contains(&fall))) {
                return false;
            }
        }
    }
    true
}

fn largest(values: impl Iterator<Item = f64>) -> f64 {
    let finite = values.filter(|value| value.is_finite());
    finite.fold(0.0, |top, value| top.max(value.abs()))
}

/// The steepest slope of f against ln q, from q = 1 / K up: 1 for cross-entropy. A best risk lies
/// within ln K times this of f(1), so this is the size of what rounds.
pub fn scale<S: Isa>(simd: S, program: &Program, survey: &Survey, n_labels: usize) -> f64 {
    let lowest = -libm::log(n_labels as f64);
    let point = |i: u8| {
        let log = lowest * (f64::from(i) + 1e-6) / 15.001;
        [libm::exp(log), -libm::expm1(log), log]
    };
    let samples = sample(simd, program, &Vec::from_iter((0..16).map(point)));
    largest(samples.iter().map(|s| s.fall)).clamp(survey.least_scale, 1e200)
}

/// Whether the slope drops between two samples by more than their curvature explains.
fn has_kink(samples: &[Sample]) -> bool {
    let inside: Vec<_> = (samples.iter().filter(|s| (1e-6..0.9999).contains(&s.q)))
        .map(|s| (s.q, s.fall / s.q, s.bend / (s.q * s.q)))
        .collect();
    let mut pairs = inside.iter().zip(inside.iter().skip(1));
    pairs.any(|(a, b)| a.1 - b.1 > 2.0 * a.2.max(b.2) * (b.0 - a.0) + 1e-6 * a.1.abs())
}

pub fn survey<S: Isa>(simd: S, program: &Program, text: &str) -> Result<Survey> {
    let refuse = |fault: &str, at: &Sample| {
        let q = if at.complement < 1e-4 {
            format!("1 - {:.1e}", at.complement)
        } else {
            format!("{:?}", at.q as f32)
        };
        let q = if at.q < 1e-30 {
            format!("{:.1e}", at.q)
        } else {
            q
        };
        Error::Invalid(format!(
            "the loss's formula {text} must be convex and falling for q in (0, 1], but it {fault} \
             at q = {q}. Other losses can be written as a CustomLoss"
        ))
    };
    let grid = grid();
    let all = sample(simd, program, &grid);
    let is_finite = |s: &Sample| (s.value + s.fall + s.bend).is_finite();
    // A steep formula overflows near 0, after it has grown huge.
    let start = all
        .iter()
        .position(is_finite)
        .filter(|&i| all[i].value > 1e100 && all[i].q < 0.5)
        .unwrap_or(0);
    let samples = &all[start..];
    let (first, last) = (&samples[0], &samples[samples.len() - 1]);
    let order = |ratio: f64| if ratio > 1e-6 { ratio.min(1e3) } else { 0.0 };
    let order_at_zero = order(first.bend / first.fall);
    // The steepest slope, once a pole at 0 is divided out.
    let pole = (order_at_zero - 1.0).max(0.0);
    let size = largest(samples.iter().map(|s| s.fall * libm::pow(s.q, pole)));
    ensure!(
        size == 0.0 || SCALES.contains(&size),
        "the loss's formula {text} has a size of about {size:.0e}, outside the limits of 1e-150 \
         and 1e150: divide it by that"
    );
    // Terms that cancel leave rounding of about this size. Where f is flat, they can be any size.
    let term_size = match largest(samples.iter().filter(|s| s.q > 0.1).map(|s| s.fall)) {
        fall if fall > 1e-14 * size => fall.min(size),
        _ => size,
    };
    // The faults are sought from the middle outwards, where they are easiest to check by hand.
    let middle_first = |bad: &dyn Fn(usize) -> bool| {
        let distance = |&i: &usize| (samples[i].q - 0.5).abs();
        let faults = (0..samples.len()).rev().filter(|&i| bad(i));
        faults
            .min_by(|a, b| distance(a).total_cmp(&distance(b)))
            .map(|i| &samples[i])
    };
    let slack = |s: &Sample| SLACK * (term_size + s.value.abs() + s.fall.abs());
    // A derivative counts by what it does to f between q and 1, as a quotient may round badly there.
    let rises = |i: usize| {
        let (s, before) = (&samples[i], &samples[i.max(1) - 1]);
        s.fall * s.complement < -slack(s) || s.value > before.value + slack(before)
    };
    // Comparing the slopes finds a kink that bends the wrong way.
    let is_concave = |i: usize| {
        let (s, before) = (&samples[i], &samples[i.max(1) - 1]);
        s.bend.min(before.fall * (s.q / before.q) - s.fall) * s.complement * s.complement
            < -slack(before)
    };
    let checks: [(&str, &dyn Fn(usize) -> bool); 3] = [
        ("is no finite number", &|i| !is_finite(&samples[i])),
        ("rises", &rises),
        ("is concave", &is_concave),
    ];
    for (fault, bad) in checks {
        if let Some(at) = middle_first(bad) {
            return Err(refuse(fault, at));
        }
    }
    if samples.iter().all(|s| s.fall <= 0.0) {
        return Err(refuse("is flat", &all[all.len() * 2 / 3]));
    }

    let ends = [
        [0.0, 1.0, -1e300],
        [0.0, 1.0, -1e150],
        [1e-300, 1.0, -690.8],
        [1.0, 1e-100, -1e-100],
        [1.0, 0.0, 0.0],
    ];
    let ends: Vec<_> = sample(simd, program, &ends)
        .iter()
        .map(|s| s.value)
        .collect();
    let levels_off = |a: f64, b: f64| (a - b).abs() <= SLACK * (term_size + b.abs());
    let worst_loss = match () {
        () if levels_off(ends[0], ends[1]) && ends[1].is_finite() => ends[0],
        () if ends[0].is_nan() && levels_off(ends[2], first.value) => ends[2],
        () => f64::INFINITY,
    };
    // Convexity leaves no room for a jump at 1 but a downward one, which the limit ignores.
    let at_one = [ends[4], ends[3]]
        .into_iter()
        .find(|value| value.is_finite())
        .unwrap_or(last.value);
    let near_one = samples.iter().find(|s| s.complement < 1e-6).unwrap_or(last);
    let is_strictly_convex =
        (samples.iter().filter(|s| (0.01..0.99).contains(&s.q))).all(|s| s.bend > 1e-9 * s.fall);
    // If f is flat from 1 / K up, its slope there says nothing of its size.
    let flat_size = if is_strictly_convex { 0.0 } else { size };
    Ok(Survey {
        shape: Shape {
            worst_loss,
            order_at_zero,
            order_at_one: order(near_one.bend / near_one.fall * near_one.complement - 1e-3),
        },
        at_one,
        suits_single: suits_single(simd, program, &grid, &all, order_at_zero),
        overflows_below: first.q,
        is_strictly_convex,
        has_kink: has_kink(samples),
        least_scale: (1e-3 * flat_size.max(at_one.abs())).clamp(1e-200, 1e200),
    })
}
