//! `itvcore._core.search`.

use pyo3::prelude::*;

pub fn register(_module: &Bound<PyModule>) -> PyResult<()> {
    Ok(())
}
