//! The numerics of itvcore.
