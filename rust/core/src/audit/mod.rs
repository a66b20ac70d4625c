//! Passes over a validation set.
