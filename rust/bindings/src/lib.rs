//! The extension module `itvcore._core`: arrays in, errors out, interrupts. One submodule an area.
//!
//! The Python layer has checked shapes and dtypes, and allocated the outputs.

mod arrays;
mod audit;
mod execute;
mod learn;
mod losses;
mod masking;
mod montecarlo;
mod rules;
mod search;

use itvcore::driver;
use itvcore::simd::Level;
use pyo3::prelude::*;

use execute::to_python;

type Register = fn(&Bound<PyModule>) -> PyResult<()>;

const AREAS: [(&str, Register); 7] = [
    ("audit", audit::register),
    ("learn", learn::register),
    ("losses", losses::register),
    ("masking", masking::register),
    ("montecarlo", montecarlo::register),
    ("rules", rules::register),
    ("search", search::register),
];

#[pyfunction]
fn get_num_threads() -> PyResult<usize> {
    driver::default_threads().map_err(to_python)
}

#[pyfunction]
fn set_num_threads(threads: usize) -> PyResult<()> {
    driver::set_default_threads(threads).map_err(to_python)
}

#[pyfunction]
fn simd_level() -> PyResult<&'static str> {
    Level::selected().map(Level::name).map_err(to_python)
}

#[pymodule]
fn _core(module: &Bound<PyModule>) -> PyResult<()> {
    module.add("VERSION", env!("CARGO_PKG_VERSION"))?;
    module.add("MAX_LABELS", itvcore::array::MAX_LABELS)?;
    module.add("MAX_THREADS", driver::MAX_THREADS)?;
    module.add_function(wrap_pyfunction!(get_num_threads, module)?)?;
    module.add_function(wrap_pyfunction!(set_num_threads, module)?)?;
    module.add_function(wrap_pyfunction!(simd_level, module)?)?;

    let loaded = module.py().import("sys")?.getattr("modules")?;
    for (name, register) in AREAS {
        let path = format!("itvcore._core.{name}");
        let area = PyModule::new(module.py(), &path)?;
        register(&area)?;
        loaded.set_item(path, &area)?;
        module.add(name, area)?;
    }
    Ok(())
}
