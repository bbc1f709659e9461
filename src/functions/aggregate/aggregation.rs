//! One call of an aggregate, described apart from the expressions that feed it.

use super::distinct::Distinct;
use super::{Accumulator, Factory};
use crate::data::{SortOrder, Type, Vector};
use crate::functions::Signature;

#[derive(Clone)]
pub(crate) struct Aggregation {
    pub factory: Factory,
    pub signature: Signature,
    /// The value of each argument that is constant, such as the fraction of a quantile.
    pub constants: Vec<Option<Vector>>,
    pub is_distinct: bool,
    /// The ORDER BY keys, whose values follow the arguments in the input.
    pub order: Vec<(Type, SortOrder)>,
}

impl Aggregation {
    /// An accumulator with no groups yet. Unless `is_grouped`, it will have just one.
    pub fn create(&self, is_grouped: bool) -> Box<dyn Accumulator> {
        match self.is_distinct {
            true => Box::new(Distinct::new(self.factory, &self.signature, is_grouped)),
            false => (self.factory)(&self.signature),
        }
    }
}
