//! Calls of built-in functions that the planner writes itself. Their arguments need no cast.

use super::{AggregateCall, Expr, ExprKind, FunctionRef};
use crate::data::{Field, Type};
use crate::functions::Registry;
use crate::functions::aggregate::AGGREGATES;
use crate::functions::coercion::Operand;
use crate::functions::scalar::SCALARS;
use crate::{Error, Result};

/// The overload of `name` for `operands`, and its type.
pub(super) fn overload<K>(
    registry: &'static Registry<K>,
    name: &str,
    operands: &[Operand],
) -> Result<(FunctionRef<K>, Type)> {
    let function = registry.find(name).ok_or_else(|| Error::internal(format!("no `{name}`")))?;
    let (overload, signature) = function.resolve(operands)?;
    Ok((FunctionRef { function, overload }, signature.returns))
}

/// Only the types of `args`, and not the values of those that are constant.
pub(super) fn operands_of(args: &[Expr]) -> Vec<Operand> {
    args.iter().map(|arg| Operand::of_type(arg.ty.clone())).collect()
}

pub(super) fn aggregate(name: &str, args: &[Expr]) -> Result<(AggregateCall, Type)> {
    let (function, ty) = overload(&AGGREGATES, name, &operands_of(args))?;
    Ok((
        AggregateCall {
            function,
            custom: None,
            is_distinct: false,
            order: Vec::new(),
            has_filter: false,
        },
        ty,
    ))
}

impl Expr {
    pub fn call(name: &str, args: Vec<Expr>) -> Result<Self> {
        let (function, ty) = overload(&SCALARS, name, &operands_of(&args))?;
        Ok(Self::new(ExprKind::Call(function), args, ty))
    }

    pub fn aggregate(name: &str, args: Vec<Expr>) -> Result<Self> {
        let (call, ty) = aggregate(name, &args)?;
        Ok(Self::new(ExprKind::Aggregate(call), args, ty))
    }

    /// The field of a row value at `position`, from 1.
    fn field_at(self, position: usize) -> Result<Self> {
        let position = Self::literal(position as i64, Type::BigInt);
        let constant = position.as_literal().cloned();
        let key = Operand { constant, ..Operand::of_type(Type::BigInt) };
        let operands = [Operand::of_type(self.ty.clone()), key];
        let (function, ty) = overload(&SCALARS, "struct_extract_at", &operands)?;
        Ok(Self::new(ExprKind::Call(function), vec![self, position], ty))
    }

    /// If it is text with a collation, makes it the plain text by which that is compared. So it
    /// does with the fields of a struct.
    pub fn collate(&mut self) -> Result<()> {
        if !self.ty.holds_a_collation() {
            return Ok(());
        }
        if self.is_call_of("row") {
            self.args.iter_mut().try_for_each(Self::collate)?;
            *self = Self::call("row", std::mem::take(&mut self.args))?;
            return Ok(());
        }
        if let Type::Struct(fields) = &self.ty {
            let unnamed = fields.iter().map(|field| Field::new("", field.ty.clone()));
            let whole = self.clone().cast(&Type::Struct(unnamed.collect()));
            let parts = (1..=fields.len()).map(|position| whole.clone().field_at(position));
            let mut row = Self::call("row", parts.collect::<Result<_>>()?)?;
            row.collate()?;
            *self = Self::null(row.ty.clone()).when(self.take().null_test(), row);
            return Ok(());
        }
        let Some(collation) = self.ty.collation() else {
            return Err(
                Error::unsupported(format!("comparing values of {}", self.ty)).at(self.span)
            );
        };
        *self = self.take().cast(&Type::Varchar);
        if collation.ignores_accents {
            *self = Self::call("strip_accents", vec![self.take()])?;
        }
        if collation.ignores_case {
            *self = Self::call("lower", vec![self.take()])?;
        }
        Ok(())
    }

    pub fn count_of_rows() -> Result<Self> {
        Self::aggregate("count", Vec::new())
    }

    /// Whether it is a call of the built-in scalar function with this main `name`.
    pub fn is_call_of(&self, name: &str) -> bool {
        matches!(&self.kind, ExprKind::Call(call) if call.function.name == name)
    }

    /// The name of the built-in aggregate that it calls with no DISTINCT, ORDER BY or FILTER.
    pub fn plain_aggregate(&self) -> Option<&'static str> {
        let ExprKind::Aggregate(call) = &self.kind else { return None };
        let has_clause = call.is_distinct || call.has_filter || !call.order.is_empty();
        (!has_clause && call.custom.is_none()).then_some(call.function.function.name)
    }
}
