//! The extension module `itvcore._core`: arrays in, errors out, interrupts. One submodule an area.
//!
//! The Python layer has checked shapes and dtypes, and allocated the outputs.

mod arrays;
mod audit;
mod execute;
mod learn;
mod loss_object;
mod loss_registry;
mod losses;
mod masking;
mod montecarlo;
mod rules;
mod runtime;
mod search;
mod train;

use pyo3::prelude::*;

type Register = fn(&Bound<PyModule>) -> PyResult<()>;

const AREAS: [(&str, Register); 9] = [
    ("audit", audit::register),
    ("learn", learn::register),
    ("losses", losses::register),
    ("masking", masking::register),
    ("montecarlo", montecarlo::register),
    ("rules", rules::register),
    ("runtime", runtime::register),
    ("search", search::register),
    ("train", train::register),
];

#[pymodule]
fn _core(module: &Bound<PyModule>) -> PyResult<()> {
    module.add("VERSION", env!("CARGO_PKG_VERSION"))?;
    module.add("MAX_LABELS", itvcore::array::MAX_LABELS)?;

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
