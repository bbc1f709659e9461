//! CREATE SEQUENCE, and the calls that read one.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array};

use crate::data::{Batch, Type};
use crate::functions::scalar::CustomScalar;
use crate::functions::{Environment, Signature};
use crate::plan::{Expr, ExprKind};
use crate::sql::binder::Binder;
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

    /// `nextval(name)` or `currval(name)`, as `function` says.
    pub(in crate::sql::binder) fn sequence_call(
        &self,
        function: &str,
        name: &Expr,
    ) -> Result<Expr> {
        let advances = function == "nextval";
        if advances && self.context.names.is_read_only() {
            return Err(Error::new(ErrorKind::Denied, "`nextval` would change a sequence"));
        }
        let name = self.constant(&name.clone().cast(&Type::Varchar), function)?;
        let Some(name) = name.get::<&str>(0) else { return Ok(Expr::null(Type::BigInt)) };
        let found = self.required(Kind::Sequence, &parse_name(name)?)?;
        let Object::Sequence(sequence) = found.object else {
            return Err(Error::internal("a sequence is something else"));
        };
        if advances {
            self.sequences.borrow_mut().push(found.name);
        }
        let body = move |batch: &Batch, _: &Environment| {
            let values = match advances {
                true => sequence.take(batch.rows)?,
                false => vec![sequence.latest()?; batch.rows],
            };
            Ok(Arc::new(Int64Array::from(values)) as ArrayRef)
        };
        let signature = Signature::new([], Type::BigInt);
        let call = CustomScalar::new(function, signature, true, Box::new(body)).in_order();
        Ok(Expr::new(ExprKind::CustomCall(call), Vec::new(), Type::BigInt))
    }
}
