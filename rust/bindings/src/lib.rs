//! The extension module `itvcore._core`.
