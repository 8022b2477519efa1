use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

/// Adds up the whole numbers in a text.
#[pyfunction]
fn total(text: &str) -> PyResult<i64> {
    text.split_whitespace()
        .map(|word| {
            word.parse::<i64>()
                .map_err(|_| PyValueError::new_err(format!("not a number: {word}")))
        })
        .sum()
}

#[pymodule]
fn _core(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(total, module)?)
}
