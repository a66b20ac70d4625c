//! Student's distribution.

/// Within a relative 1e-6 for whole `degrees`, which may be any number from 1 to infinity.
pub fn student_quantile(probability: f64, degrees: f64) -> f64 {
    distrs::StudentsT::ppf(probability, degrees)
}
