//! CREATE SEQUENCE, and the calls that read or change one.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array};

use crate::data::{Batch, Element, Type};
use crate::functions::cast::OnFailure;
use crate::functions::scalar::CustomScalar;
use crate::functions::{Environment, Signature};
use crate::plan::{Expr, ExprKind};
use crate::sql::binder::Binder;
use crate::sql::binder::expr::typing::cast;
use crate::sql::binder::statement::command::Edit;
use crate::sql::objects::{Named, Object, Sequence, SequenceDefinition};
use crate::sql::parser::definition::{Creation, Kind, SequenceOptions};
use crate::sql::parser::parse_name;
use crate::{Error, ErrorKind, Result};

/// A sequence that counts down starts at its greatest value, which is -1 unless it is given.
fn defined_by(options: &SequenceOptions) -> Result<SequenceDefinition> {
    let increment = options.increment.unwrap_or(1);
    let rises = increment > 0;
    let least = options.least.unwrap_or(if rises { 1 } else { i64::MIN });
    let greatest = options.greatest.unwrap_or(if rises { i64::MAX } else { -1 });
    let start = options.start.unwrap_or(if rises { least } else { greatest });
    let fault = match increment {
        0 => "the INCREMENT of a sequence cannot be 0".to_owned(),
        _ if least >= greatest => format!("MINVALUE {least} is not below MAXVALUE {greatest}"),
        _ if !(least..=greatest).contains(&start) => {
            format!("START {start} is not between MINVALUE {least} and MAXVALUE {greatest}")
        }
        _ => {
            let cycles = options.cycles.unwrap_or(false);
            return Ok(SequenceDefinition {
                start,
                increment,
                least,
                greatest,
                cycles,
                comment: None,
            });
        }
    };
    Err(Error::value(fault))
}

impl Binder<'_> {
    pub(super) fn create_sequence(
        &self,
        creation: &Creation,
        options: &SequenceOptions,
    ) -> Result<Vec<Edit>> {
        let object = Object::Sequence(Sequence::new(defined_by(options)?));
        let name = self.new_name(Kind::Sequence, creation)?;
        Ok(Vec::from_iter(name.map(|name| Edit::Create(Named { name, object }))))
    }

    /// `nextval`, `currval` or `setval`, as `function` says. The first of `args` is a name.
    pub(in crate::sql::binder) fn sequence_call(
        &self,
        function: &str,
        mut args: Vec<Expr>,
    ) -> Result<Expr> {
        let changes = function != "currval";
        if changes && self.context.names.is_read_only() {
            return Err(Error::new(
                ErrorKind::Denied,
                format!("`{function}` would change a sequence"),
            ));
        }
        let name = self.constant(&args.remove(0).cast(&Type::Varchar), function)?;
        let Some(name) = name.get::<&str>(0) else { return Ok(Expr::null(Type::BigInt)) };
        let found = self.required(Kind::Sequence, &parse_name(name)?)?;
        let Object::Sequence(sequence) = found.object else {
            return Err(Error::internal("a sequence is something else"));
        };
        if changes {
            self.sequences.borrow_mut().push(found.name);
        }
        let values_of: fn(&Sequence, &Batch) -> Result<Int64Array> = match function {
            "nextval" => |sequence, batch| Ok(sequence.take(batch.rows)?.into()),
            "currval" => |sequence, batch| Ok(vec![sequence.latest()?; batch.rows].into()),
            _ => set_values,
        };
        let body = move |batch: &Batch, _: &Environment| {
            Ok(Arc::new(values_of(&sequence, batch)?) as ArrayRef)
        };
        let parameters = &[Type::BigInt, Type::Boolean][..args.len()];
        let typed = args.into_iter().zip(parameters);
        let args = typed.map(|(arg, ty)| cast(arg, ty, OnFailure::Error, None));
        let args = args.collect::<Result<_>>()?;
        let signature = Signature::new(parameters, Type::BigInt);
        let call = CustomScalar::new(function, signature, true, Box::new(body)).in_order();
        Ok(Expr::new(ExprKind::CustomCall(call), args, Type::BigInt))
    }
}

/// Each row has a value, and perhaps whether that counts as taken. A NULL sets nothing.
fn set_values(sequence: &Sequence, batch: &Batch) -> Result<Int64Array> {
    let set = |row| {
        let value = i64::at(&batch.columns[0], row);
        let is_taken = batch.columns.get(1).map_or(Some(true), |flags| bool::at(flags, row));
        let Some((value, is_taken)) = value.zip(is_taken) else { return Ok(None) };
        sequence.set(value, is_taken)?;
        Ok(Some(value))
    };
    (0..batch.rows).map(set).collect()
}
