//! A Python function as a scalar function of SQL, called for each row or for each batch.

use std::sync::Arc;

use arrow::array::*;
use arrow::compute::{and, cast, concat, filter_record_batch, is_not_null, take};
use arrow::datatypes::{DataType, Field, Schema};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyFloat, PyInt, PyString};
use sipql::ErrorKind;
use sipql::extend::ScalarFunction;
use sipql::text::type_name;

use crate::batch::Batch;
use crate::callback::{call_back, check_cancelled};
use crate::error::{Failure, Result};
use crate::foreign::read_array;
use crate::parameters::value_of;
use crate::portable::without_views;
use crate::rows::for_each_row;
use crate::types::field_of;

/// How a function is to be called.
pub struct Convention {
    pub takes_arrays: bool,
    /// Whether it is given the rows that have a NULL. Otherwise their result is NULL.
    pub takes_nulls: bool,
    pub has_side_effects: bool,
}

struct Function {
    callable: Py<PyAny>,
    returns: Field,
    convention: Convention,
}

pub fn scalar_function(
    callable: Py<PyAny>,
    parameters: &[String],
    returns: &str,
    convention: Convention,
) -> Result<ScalarFunction> {
    let parameters = parameters.iter().map(|sql_type| field_of("", sql_type));
    let parameters = parameters.collect::<Result<Vec<_>>>()?;
    let returns = field_of("result", returns)?;
    let has_side_effects = convention.has_side_effects;
    let function = Function { callable, returns: returns.clone(), convention };
    let compute = move |arguments: &RecordBatch| call_back(|py| function.call(py, arguments));
    let scalar = ScalarFunction::of_fields(&parameters, returns, compute)?;
    Ok(if has_side_effects { scalar.volatile() } else { scalar })
}

impl Function {
    fn call(&self, py: Python<'_>, arguments: &RecordBatch) -> Result<ArrayRef> {
        let has_nulls = arguments.columns().iter().any(|column| column.logical_null_count() > 0);
        if self.convention.takes_nulls || !has_nulls {
            return self.call_on_all(py, arguments);
        }
        let mut is_complete = BooleanArray::from(vec![true; arguments.num_rows()]);
        for column in arguments.columns() {
            is_complete = and(&is_complete, &is_not_null(column)?)?;
        }
        let results = self.call_on_all(py, &filter_record_batch(arguments, &is_complete)?)?;
        let mut unused = 0_u32..;
        let places = is_complete.values().iter().map(|is_kept| is_kept.then(|| unused.next())?);
        Ok(take(&results, &UInt32Array::from_iter(places), None)?)
    }

    fn call_on_all(&self, py: Python<'_>, arguments: &RecordBatch) -> Result<ArrayRef> {
        if arguments.num_rows() == 0 {
            Ok(new_empty_array(self.returns.data_type()))
        } else if self.convention.takes_arrays {
            self.call_on_arrays(py, arguments)
        } else {
            self.call_on_rows(py, arguments)
        }
    }

    fn call_on_arrays(&self, py: Python<'_>, arguments: &RecordBatch) -> Result<ArrayRef> {
        let wanted = RecordBatch::new_empty(Schema::new(vec![self.returns.clone()]).into());
        let given =
            (&self.callable, Batch(without_views(arguments)?), Batch(without_views(&wanted)?));
        let values = py.import("sipql._functions")?.call_method1("call_on_arrays", given)?;
        let (_, mut arrays) = read_array(&values.call_method0("__arrow_c_array__")?)?;
        let array = arrays.swap_remove(0);
        if array.len() != arguments.num_rows() {
            let message =
                format!("it gave {} values for {} rows", array.len(), arguments.num_rows());
            return Err(Failure::new(ErrorKind::Type, message));
        }
        Ok(array)
    }

    fn call_on_rows(&self, py: Python<'_>, arguments: &RecordBatch) -> Result<ArrayRef> {
        let mut results = Vec::with_capacity(arguments.num_rows());
        for_each_row(py, arguments, |row| {
            check_cancelled()?;
            results.push(self.callable.bind(py).call1(row)?);
            Ok(())
        })?;
        match array_of_plain(&results, &self.returns) {
            Some(array) => Ok(array),
            None => array_by_casts(&results, &self.returns)
                .map_err(|failure| failure.within("its result")),
        }
    }
}

/// The fast path, for `objects` that all have a Python type which `field` takes as it is.
fn array_of_plain(objects: &[Bound<'_, PyAny>], field: &Field) -> Option<ArrayRef> {
    fn all<'a, 'py, T, A: FromIterator<Option<T>> + Array + 'static>(
        objects: &'a [Bound<'py, PyAny>],
        plain: impl Fn(&'a Bound<'py, PyAny>) -> Option<T>,
    ) -> Option<ArrayRef> {
        let cell = |object: &'a Bound<'py, PyAny>| match object.is_none() {
            true => Some(None),
            false => plain(object).map(Some),
        };
        let cells = objects.iter().map(cell).collect::<Option<Vec<_>>>()?;
        Some(Arc::new(A::from_iter(cells)))
    }
    match field.data_type() {
        // Such as JSON, whose text must be checked.
        _ if !field.metadata().is_empty() => None,
        DataType::Boolean => {
            all::<_, BooleanArray>(objects, |it| Some(it.cast::<PyBool>().ok()?.is_true()))
        }
        DataType::Int32 => {
            all::<i32, Int32Array>(objects, |it| it.cast::<PyInt>().ok()?.extract().ok())
        }
        DataType::Int64 => {
            all::<i64, Int64Array>(objects, |it| it.cast::<PyInt>().ok()?.extract().ok())
        }
        DataType::Float64 => {
            let is_plain = |it: &Bound<'_, PyAny>| {
                it.is_instance_of::<PyFloat>() || it.is_instance_of::<PyInt>()
            };
            all::<f64, Float64Array>(objects, |it| is_plain(it).then(|| it.extract().ok())?)
        }
        DataType::Utf8View => {
            all::<_, StringViewArray>(objects, |it| it.cast::<PyString>().ok()?.to_str().ok())
        }
        _ => None,
    }
}

/// Converts each of `objects` as a parameter is, and then as CAST does.
fn array_by_casts(objects: &[Bound<'_, PyAny>], field: &Field) -> Result<ArrayRef> {
    let sql_type = type_name(field)?;
    let is_integer = field.data_type().is_integer() || sql_type == "HUGEINT";
    let mut cells = Vec::with_capacity(objects.len());
    for object in objects {
        let value = value_of(object, 0)?;
        // CAST would round it, and so hide a wrong return type.
        if is_integer && has_fraction(object)? {
            return Err(Failure::new(ErrorKind::Type, format!("{object} is not a {sql_type}")));
        }
        cells.push(cast(&value.cast(&sql_type)?.to_arrow()?, field.data_type())?);
    }
    Ok(concat(&Vec::from_iter(cells.iter().map(AsRef::as_ref)))?)
}

fn has_fraction(object: &Bound<'_, PyAny>) -> PyResult<bool> {
    let is_number = object.hasattr("as_integer_ratio")?;
    Ok(is_number && object.ne(object.py().get_type::<PyInt>().call1((object,))?)?)
}
