//! The confidence interval of a rate.

/// Up to this many successes or failures, Wilson's interval is too short on the side of none.
const FEW: f64 = 3.0;

/// Wilson's interval, where −z to z holds all but `alpha` of a standard normal.
///
/// Unless `alpha` is None, an end that rests on a few events is moved out to where they would have
/// at most that chance. Without this, a 95% interval covers some small rates only 84% of the time.
pub fn wilson_interval(successes: f64, trials: f64, z: f64, alpha: Option<f64>) -> [f64; 2] {
    let failures = trials - successes;
    let centre = (successes + z * z / 2.0) / (trials + z * z);
    let radius = z * (successes * failures / trials + z * z / 4.0).sqrt() / (trials + z * z);
    // At least k events have a chance of at most (n p)ᵏ / k!.
    let least_rate = |events: f64| match alpha {
        _ if events <= 0.0 => 0.0,
        Some(alpha) if events <= FEW => {
            libm::pow(libm::tgamma(events + 1.0) * alpha, events.recip()) / trials
        }
        _ => 1.0,
    };
    [
        (centre - radius).clamp(0.0, least_rate(successes)),
        (centre + radius).clamp(1.0 - least_rate(failures), 1.0),
    ]
}
