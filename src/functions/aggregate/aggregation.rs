//! One call of an aggregate, described apart from the expressions that feed it.
//!
//! An accumulator is fed the arguments of the call. One whose result depends on the order of the
//! rows is also fed the ORDER BY keys, and last each row's *place*: its position in the input. So
//! rows may reach the accumulator in any order, from any worker, and the result is the same.

use std::fmt;
use std::sync::Arc;

use super::distinct::{Distinct, DistinctRows};
use super::sort_key::SortKey;
use super::{Accumulator, Factory};
use crate::Error;
use crate::data::{Element, SortOrder, Type, Vector};
use crate::functions::{Function, Signature};

/// A [`Factory`] that can capture values.
type CustomFactory = dyn Fn(&Aggregation) -> Box<dyn Accumulator> + Send + Sync;

/// An aggregate of the program that embeds the engine.
#[derive(Clone)]
pub(crate) struct CustomAggregate {
    pub function: &'static Function<Factory>,
    pub(super) create: Arc<CustomFactory>,
}

impl PartialEq for CustomAggregate {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.create, &other.create)
    }
}

impl fmt::Debug for CustomAggregate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.function.name)
    }
}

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
        if !self.is_distinct {
            return self.create_plain();
        }
        // The binder allows only ORDER BY keys that follow from the arguments, so counting them
        // among the values tells no more rows apart.
        let seen = DistinctRows::new(&self.operand_types(), is_grouped, self.reads_order());
        let call = self.clone();
        Box::new(Distinct::new(seen, move || call.create_plain()))
    }

    /// An accumulator with `groups` empty groups.
    pub fn empty_groups(&self, groups: usize) -> Box<dyn Accumulator> {
        let mut accumulator = self.create(true);
        accumulator.create(groups);
        accumulator
    }

    /// What the state of a group takes before it has had a row.
    pub fn group_bytes(&self) -> usize {
        const SAMPLE: usize = 8;
        self.empty_groups(SAMPLE).bytes().saturating_sub(self.empty_groups(0).bytes()) / SAMPLE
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
        let mut probe = self.empty_groups(1);
        probe.save().and_then(|empty_state| probe.deduct(&[0], &empty_state)).is_ok()
    }

    /// An accumulator that ignores DISTINCT, for rows that are already distinct if they must be.
    pub(super) fn create_plain(&self) -> Box<dyn Accumulator> {
        match &self.custom {
            Some(custom) => (custom.create)(self),
            None => (self.factory)(self),
        }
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

    /// The columns of the [`ordered_input`](Self::ordered_input) that put the rows in order: the
    /// ORDER BY keys, and then the place.
    pub(super) fn sort_keys(&self) -> Vec<SortKey> {
        let orders = self.order.iter().map(|(_, order)| *order).chain([SortOrder::default()]);
        let columns = self.signature.parameters.len()..;
        columns.zip(orders).map(|(column, order)| SortKey { column, order }).collect()
    }
}
