//! Aggregate functions in a plan.

use serde::{Deserialize, Serialize};

use super::{Expr, ExprKind, FunctionRef};
use crate::Result;
use crate::data::{SortOrder, Type, Vector};
use crate::functions::Signature;
use crate::functions::aggregate::{Aggregation, CustomAggregate, Factory};

/// A call of an aggregate. Its expression's arguments are those of the function, then a key for
/// each of `order`, then the FILTER condition if it has one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct AggregateCall {
    pub function: FunctionRef<Factory>,
    #[serde(skip)]
    pub custom: Option<CustomAggregate>,
    pub is_distinct: bool,
    pub order: Vec<SortOrder>,
    pub has_filter: bool,
}

impl AggregateCall {
    /// The function's own arguments, the ORDER BY keys and the FILTER condition.
    pub fn split<'a>(&self, args: &'a [Expr]) -> (&'a [Expr], &'a [Expr], Option<&'a Expr>) {
        let (args, filter) = args.split_at(args.len() - usize::from(self.has_filter));
        let (values, keys) = args.split_at(args.len() - self.order.len());
        (values, keys, filter.first())
    }

    /// What the call computes, given the arguments and the type of its expression.
    pub fn aggregation(&self, args: &[Expr], returns: &Type) -> Aggregation {
        let (values, keys, _) = self.split(args);
        let parameters: Vec<Type> = values.iter().map(|value| value.ty.clone()).collect();
        Aggregation {
            factory: self.function.kernel(),
            custom: self.custom.clone(),
            signature: Signature::new(parameters, returns.clone()),
            constants: values.iter().map(|value| value.as_literal().cloned()).collect(),
            is_distinct: self.is_distinct,
            order: keys.iter().map(|key| key.ty.clone()).zip(self.order.iter().copied()).collect(),
        }
    }
}

impl Expr {
    /// This result of the aggregate `call`, or if an outer join left it NULL, the result for no
    /// rows.
    pub fn or_aggregate_of_nothing(self, call: &Expr) -> Result<Self> {
        let ExprKind::Aggregate(aggregate) = &call.kind else { return Ok(self) };
        let mut accumulator = aggregate.aggregation(&call.args, &call.ty).create(false);
        accumulator.create(1);
        let of_nothing = Self::constant(Vector::constant(accumulator.finish()?), call.ty.clone());
        Ok(if of_nothing.is_null_literal() {
            self
        } else {
            Self::new(ExprKind::Coalesce, vec![self, of_nothing], call.ty.clone())
        })
    }
}
