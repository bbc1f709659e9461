//! One call of an aggregate, described apart from the expressions that feed it.
//!
//! An accumulator is fed the arguments of the call. One whose result depends on the order of the
//! rows is also fed the ORDER BY keys, and last the place of each row in the input. So rows may
//! reach it in any order, from any worker, and the result is the same.

use super::distinct::Distinct;
use super::{Accumulator, CustomAggregate, Factory};
use crate::Error;
use crate::data::{Element, SortOrder, Type, Vector};
use crate::functions::Signature;

#[derive(Clone)]
pub(crate) struct Aggregation {
    pub factory: Factory,
    /// Takes the place of the factory, for an aggregate of the user's.
    pub custom: Option<CustomAggregate>,
    pub signature: Signature,
    /// The value of each argument that is constant, such as the fraction of a quantile.
    pub constants: Vec<Option<Vector>>,
    pub is_distinct: bool,
    /// The ORDER BY keys.
    pub order: Vec<(Type, SortOrder)>,
}

impl Aggregation {
    /// An accumulator with no groups yet. Unless `is_grouped`, it will have just one.
    pub fn create(&self, is_grouped: bool) -> Box<dyn Accumulator> {
        match self.is_distinct {
            true => Box::new(Distinct::new(self, is_grouped)),
            false => self.create_plain(),
        }
    }

    /// An accumulator with so many empty groups.
    pub fn empty_groups(&self, groups: usize) -> Box<dyn Accumulator> {
        let mut accumulator = self.create(true);
        accumulator.create(groups);
        accumulator
    }

    /// Whether its accumulators take the ORDER BY keys and the places after the arguments.
    pub fn reads_order(&self) -> bool {
        self.create_plain().reads_order()
    }

    /// Whether its accumulators have [`of_ranks`](Accumulator::of_ranks).
    pub fn is_by_rank(&self) -> bool {
        self.create(true).of_ranks(&[], &|_| Err(Error::cancelled())).is_some()
    }

    /// Whether its accumulators can `deduct`.
    pub fn can_deduct(&self) -> bool {
        let mut one = self.empty_groups(1);
        one.save().and_then(|nothing| one.deduct(&[0], &nothing)).is_ok()
    }

    /// An accumulator for rows that are already distinct, if they must be.
    pub(super) fn create_plain(&self) -> Box<dyn Accumulator> {
        self.custom.as_ref().map_or_else(|| (self.factory)(self), |custom| (custom.create)(self))
    }

    pub(super) fn constant<'a, T: Element<'a>>(&'a self, argument: usize) -> Option<T> {
        self.constants.get(argument)?.as_ref()?.get(0)
    }

    /// The types of what its accumulators are fed, but for the place.
    pub fn operand_types(&self) -> Vec<Type> {
        match self.ordered_input().split_last() {
            Some((_place, others)) if self.reads_order() => others.to_vec(),
            _ => self.signature.parameters.clone(),
        }
    }

    /// The types of the arguments, the ORDER BY keys and the place.
    pub(super) fn ordered_input(&self) -> Vec<Type> {
        let keys = self.order.iter().map(|(ty, _)| ty);
        self.signature.parameters.iter().chain(keys).cloned().chain([Type::BigInt]).collect()
    }

    /// The columns of the [`ordered_input`](Self::ordered_input) that put the rows in order.
    pub(super) fn sequence(&self) -> impl Iterator<Item = (usize, SortOrder)> {
        let orders = self.order.iter().map(|(_, order)| *order).chain([SortOrder::default()]);
        (self.signature.parameters.len()..).zip(orders)
    }
}
