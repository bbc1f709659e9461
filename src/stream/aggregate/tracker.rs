//! What the standing aggregate asks of each of its calls.

use std::borrow::Cow;

use arrow::array::ArrayRef;
use arrow::buffer::BooleanBuffer;

use super::widening::Widening;
use crate::Result;
use crate::data::Batch;
use crate::stream::operator::Tables;

/// The operands of one call for some rows, as its accumulator would take them.
pub(crate) struct Rows<'a> {
    pub groups: Cow<'a, [u32]>,
    pub args: Vec<ArrayRef>,
}

impl Rows<'_> {
    /// The first `count` operands.
    pub fn first(&self, count: usize) -> Batch {
        Batch::new(self.args[..count].to_vec(), self.groups.len())
    }

    pub fn filter(&self, keep: &BooleanBuffer) -> Result<Rows<'static>> {
        let args = self.first(self.args.len()).filter(keep)?.columns;
        Ok(Rows { groups: keep.set_indices().map(|row| self.groups[row]).collect(), args })
    }
}

/// The results of one call for all groups. A group's result stays the same, bit for bit, until its
/// rows change, and also when it is saved and loaded: that is how the old row can be taken back.
pub(in crate::stream) trait Tracker: Send {
    /// Adds empty groups until there are so many.
    fn grow(&mut self, groups: usize);

    /// Each of the `removed` was added before, or is among the `added`.
    fn apply(&mut self, added: &Rows, removed: &Rows) -> Result<()>;

    fn results(&self, groups: &[u32]) -> Result<ArrayRef>;

    fn save(&self, groups: &[u32], tables: &mut Vec<Batch>) -> Result<()>;

    /// Forgets all that it had. The groups that were saved now have the numbers in `groups`.
    fn load(
        &mut self,
        groups: &[u32],
        tables: &mut Tables,
        widening: Option<&Widening>,
    ) -> Result<()>;

    fn bytes(&self) -> usize;
}
