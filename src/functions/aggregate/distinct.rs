//! DISTINCT inside any aggregate: the state is the set of arguments that each group has seen.

use arrow::array::{ArrayRef, AsArray};
use arrow::datatypes::Int64Type;

use super::gather::{save_rows, saved_rows};
use super::{Accumulator, Factory};
use crate::Result;
use crate::data::{Batch, GroupTable, Type, array_of};
use crate::functions::Signature;

pub(crate) struct Distinct {
    /// Keyed by the arguments and then, if there can be several groups, by the group.
    seen: GroupTable,
    is_grouped: bool,
    group_count: usize,
    inner: Factory,
    signature: Signature,
}

impl Distinct {
    pub fn new(inner: Factory, signature: &Signature, is_grouped: bool) -> Self {
        let mut types = signature.parameters.clone();
        types.extend(is_grouped.then_some(Type::BigInt));
        Self {
            seen: GroupTable::new(&types),
            is_grouped,
            group_count: 0,
            inner,
            signature: signature.clone(),
        }
    }

    fn rows(&self) -> Result<(Vec<u32>, Batch)> {
        let mut columns = self.seen.keys()?;
        let groups = match columns.pop_if(|_| self.is_grouped) {
            Some(groups) => {
                groups.as_primitive::<Int64Type>().values().iter().map(|&g| g as u32).collect()
            }
            None => vec![0; self.seen.len()],
        };
        Ok((groups, Batch::new(columns, self.seen.len())))
    }
}

impl Accumulator for Distinct {
    fn create(&mut self, groups: usize) {
        self.group_count = groups;
    }

    fn accumulate(&mut self, groups: &[u32], args: &[ArrayRef]) -> Result<()> {
        let mut keys = args.to_vec();
        keys.extend(
            self.is_grouped.then(|| array_of(groups.iter().map(|&group| Some(i64::from(group))))),
        );
        self.seen.insert(&keys, groups.len()).map(drop)
    }

    fn combine(&mut self, groups: &[u32], states: &[ArrayRef]) -> Result<()> {
        let (groups, args) = saved_rows(groups, states);
        self.accumulate(&groups, &args)
    }

    fn save(&self) -> Result<Vec<ArrayRef>> {
        let (groups, args) = self.rows()?;
        save_rows(&groups, self.group_count, args)
    }

    fn export(&self) -> Result<ArrayRef> {
        let (groups, args) = self.rows()?;
        let mut inner = (self.inner)(&self.signature);
        inner.create(self.group_count);
        inner.accumulate(&groups, &args.columns)?;
        inner.finish()
    }

    fn bytes(&self) -> usize {
        self.seen.bytes()
    }
}
