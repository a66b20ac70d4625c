//! Statistics that several areas share.

mod student;

pub use student::student_quantile;
