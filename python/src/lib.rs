//! The native part of the Python package, built on the library's public API alone.
//!
//! `session` checks a statement and gives a `result`, of which each use is a new `run`. The engine
//! works on the thread of a `runner`, so that the caller is free to notice Ctrl-C. Values come in
//! through `parameters` and `import`, and go out through `rows` and `export`. `stages` is for Spark.
//!
//! The engine makes a `callback` into Python for a `function`, for the caller's `variables`, and to
//! scan a `provider`. A `plan` with its `tree`, and a `policy`, are those of the library.

mod batch;
mod callback;
mod display;
mod error;
mod export;
mod foreign;
mod function;
mod import;
mod interpreter;
mod iterator;
mod narrowing;
mod parameters;
mod plan;
mod policy;
mod portable;
mod provider;
mod result;
mod rows;
mod run;
mod runner;
mod session;
mod stages;
mod temporal;
mod tree;
mod types;
mod variables;

use std::ffi::OsString;

use pyo3::prelude::*;

/// The `sipql` command, which gives its exit code.
#[pyfunction]
fn run_command(py: Python<'_>, arguments: Vec<OsString>) -> u8 {
    py.detach(|| sipql::run_command(arguments))
}

#[pymodule]
fn _sipql(module: &Bound<'_, PyModule>) -> PyResult<()> {
    // The module has its own copy of Rust's runtime, so no other code has this hook.
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if !sipql::is_panic_handled() {
            report(panic);
        }
    }));
    let at_exit = wrap_pyfunction!(callback::end_callbacks, module)?;
    module.py().import("atexit")?.call_method1("register", (at_exit,))?;
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add_class::<session::Session>()?;
    module.add_class::<result::LazyResult>()?;
    module.add_class::<iterator::BatchIterator>()?;
    module.add_class::<plan::QueryPlan>()?;
    module.add_class::<policy::Policy>()?;
    module.add_class::<stages::Task>()?;
    module.add_function(wrap_pyfunction!(stages::on_cluster, module)?)?;
    module.add_function(wrap_pyfunction!(run_command, module)?)?;
    module.add_class::<batch::Batch>()
}
