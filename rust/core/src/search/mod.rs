//! The search for the largest gap of a loss.
