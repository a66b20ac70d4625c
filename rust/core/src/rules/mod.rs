//! Logical rules over many labels.
