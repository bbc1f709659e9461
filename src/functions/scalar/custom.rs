//! A scalar function that is a closure: of the program that embeds the engine, or of a sequence.

use std::fmt;
use std::sync::Arc;

use arrow::array::ArrayRef;

use crate::data::{Batch, Vector};
use crate::functions::{Environment, Function, Signature, lasting_name};
use crate::pipeline::catching_panics;
use crate::{Error, Result};

pub(crate) type CustomBody = dyn Fn(&Batch, &Environment) -> Result<ArrayRef> + Send + Sync;

#[derive(Clone)]
pub(crate) struct CustomScalar {
    /// A function with exactly one form.
    pub function: Arc<Function<Box<CustomBody>>>,
    /// Whether a map should give it its batches one at a time, in their order.
    pub is_in_order: bool,
}

impl CustomScalar {
    pub fn new(name: &str, signature: Signature, is_volatile: bool, body: Box<CustomBody>) -> Self {
        let mut function = Function { is_volatile, ..Function::new(lasting_name(name), "") };
        function.form(signature.parameters, signature.returns, body);
        Self { function: Arc::new(function), is_in_order: false }
    }

    pub fn in_order(self) -> Self {
        Self { is_in_order: true, ..self }
    }

    pub fn call(
        &self,
        args: &[Vector],
        rows: usize,
        environment: &Environment,
    ) -> Result<ArrayRef> {
        let columns = args.iter().map(|arg| arg.expand(rows)).collect::<Result<_>>()?;
        let body = &self.function.overloads[0].kernel;
        let checked = |values: ArrayRef| match values.len() {
            length if length == rows => Ok(values),
            length => Err(Error::types(format!("it gave {length} values for {rows} rows"))),
        };
        catching_panics(|| body(&Batch::new(columns, rows), environment).and_then(checked))
            .map_err(|error| error.within(format_args!("the function `{self:?}`")))
    }
}

impl PartialEq for CustomScalar {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.function, &other.function)
    }
}

impl fmt::Debug for CustomScalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.function.name)
    }
}
