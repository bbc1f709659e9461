//! A Rust closure as a scalar function.

use arrow::array::{ArrayRef, RecordBatch, UInt32Array};
use arrow::compute::take;
use arrow::datatypes::{self, DataType};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::data::interchange::{export_batch, export_schema, import_array, import_type};
use crate::data::{Batch, Field};
use crate::functions::scalar::{CustomBody, CustomScalar};
use crate::functions::typed::{Arguments, RowType};
use crate::functions::{Environment, Signature};
use crate::pipeline::{Cause, cancel};
use crate::{Error, Result};

/// A function for [`Session::register_scalar`](crate::Session::register_scalar).
///
/// Its arguments are cast to its types as those of any function are. It is called on many threads,
/// and is taken to give the same result for the same arguments unless it is [`volatile`](Self::volatile).
#[must_use]
pub struct ScalarFunction {
    signature: Signature,
    is_volatile: bool,
    body: Box<CustomBody>,
}

impl ScalarFunction {
    /// One that is called for each row. The fields of `T`, or `T` itself, are its arguments. NULL for
    /// one that is no `Option` gives NULL.
    pub fn of_rows<T: DeserializeOwned, R: Serialize + DeserializeOwned>(
        compute: impl Fn(T) -> Result<R, Cause> + Send + Sync + 'static,
    ) -> Result<Self> {
        let arguments = Arguments::of::<T>()?;
        let output = RowType::of::<R>()?;
        let signature = Signature::new(arguments.types(), output.ty.clone());
        let body = move |batch: &Batch, environment: &Environment| {
            let mut results = Vec::new();
            let mut places = vec![None; batch.rows];
            arguments.each_row(batch, environment, |row, given| {
                cancel::poll();
                places[row] = Some(results.len() as u32);
                results.push(compute(given).map_err(Error::caused_by)?);
                Ok(())
            })?;
            Ok(take(&output.array(&results)?, &UInt32Array::from(places), None)?)
        };
        Ok(Self { signature, is_volatile: false, body: Box::new(body) })
    }

    /// One that is called for each batch of its arguments, NULLs and all, and gives a value for each
    /// row. Text arrives as `Utf8View`, and bytes as `BinaryView`, whichever layout is named.
    pub fn of_batches(
        parameters: &[DataType],
        returns: DataType,
        compute: impl Fn(&RecordBatch) -> Result<ArrayRef, Cause> + Send + Sync + 'static,
    ) -> Result<Self> {
        let nameless = |data_type: DataType| datatypes::Field::new("", data_type, true);
        let parameters = Vec::from_iter(parameters.iter().cloned().map(nameless));
        Self::of_fields(&parameters, nameless(returns), compute)
    }

    /// As [`of_batches`](Self::of_batches), with fields for the types. Only their metadata tells
    /// such types as UUID, JSON and HUGEINT from others with the same layout.
    pub fn of_fields(
        parameters: &[datatypes::Field],
        returns: datatypes::Field,
        compute: impl Fn(&RecordBatch) -> Result<ArrayRef, Cause> + Send + Sync + 'static,
    ) -> Result<Self> {
        let types = parameters.iter().map(import_type).collect::<Result<Vec<_>>>()?;
        let signature = Signature::new(types.clone(), import_type(&returns)?);
        let field = |(place, ty)| Field::new(format!("column{place}"), ty);
        let fields = Vec::from_iter(types.into_iter().enumerate().map(field));
        let promised = signature.returns.clone();
        let body = move |batch: &Batch, environment: &Environment| {
            let schema = export_schema(&fields, environment.time_zone.name());
            let values =
                compute(&export_batch(batch, &fields, &schema)?).map_err(Error::caused_by)?;
            match import_type(&returns.clone().with_data_type(values.data_type().clone()))? {
                given if given == promised => import_array(&values, &given),
                given => Err(Error::types(format!("it gave {given}, not {promised}"))),
            }
        };
        Ok(Self { signature, is_volatile: false, body: Box::new(body) })
    }

    /// Says that it may give another result each time, or has an effect. It is then called once for
    /// each row that reaches it, and never while a query is planned.
    pub fn volatile(self) -> Self {
        Self { is_volatile: true, ..self }
    }

    pub(super) fn named(self, name: &str) -> CustomScalar {
        CustomScalar::new(name, self.signature, self.is_volatile, self.body)
    }
}
