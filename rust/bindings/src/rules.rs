//! `itvcore._core.rules`.

use pyo3::prelude::*;

pub fn register(_module: &Bound<PyModule>) -> PyResult<()> {
    Ok(())
}
