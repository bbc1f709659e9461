//! Window functions over time windows that are never over. Each partition that a change touches is
//! computed again, so the cost follows the size of a window.

use std::collections::{BTreeMap, BTreeSet};

use crate::Result;
use crate::data::{Batch, Change, RowCodec, Type};
use crate::pipeline::Run;
use crate::stream::kernel::Kernel;
use crate::stream::operator::{Message, Operator, Tables};
use crate::stream::top_k::Keys;

pub(in crate::stream) struct OpenPartitions {
    partition_by: Keys,
    /// It gives the columns of its input, and then those of the functions.
    kernel: Kernel,
    types: Vec<Type>,
    input_width: usize,
    /// What was given for each partition. Rows that tie might be numbered otherwise a second time.
    given: BTreeMap<Box<[u8]>, Batch>,
    bytes: usize,
}

impl OpenPartitions {
    pub fn new(partition_by: Keys, kernel: Kernel, types: Vec<Type>, input_width: usize) -> Self {
        Self { partition_by, kernel, types, input_width, given: BTreeMap::new(), bytes: 0 }
    }

    fn keep(&mut self, rows: &Batch) -> Result<()> {
        let keys = self.partition_by.of(rows)?;
        let mut by_key = BTreeMap::<&[u8], Vec<u32>>::new();
        keys.iter().zip(0..).for_each(|(key, row)| by_key.entry(key).or_default().push(row));
        for (key, own) in by_key {
            let own = rows.take(&own.into())?.compact();
            self.bytes += own.bytes();
            self.given.insert(key.into(), own);
        }
        Ok(())
    }
}

impl Operator for OpenPartitions {
    fn step(&mut self, inputs: &[Message], run: &Run) -> Result<Change> {
        let change = &inputs[0].change;
        let added_keys = self.partition_by.of(&change.added)?;
        let removed_keys = self.partition_by.of(&change.removed)?;
        let touched = BTreeSet::from_iter(added_keys.iter().chain(removed_keys.iter()));
        let old = Vec::from_iter(touched.into_iter().filter_map(|key| self.given.remove(key)));
        self.bytes -= old.iter().map(Batch::bytes).sum::<usize>();
        let old = Batch::concat(&old, &self.types)?;

        let input_types = &self.types[..self.input_width];
        let old_input = old.project(&Vec::from_iter(0..self.input_width));
        let input = Change::concat(&[Change::adding(old_input), change.clone()], input_types)?;
        let input = input.consolidated(&RowCodec::new(input_types)?)?.added;
        let new = self.kernel.apply(&input, run)?;
        self.keep(&new)?;
        Change { added: new, removed: old }.consolidated(&RowCodec::new(&self.types)?)
    }

    fn save(&self, tables: &mut Vec<Batch>) -> Result<()> {
        let all = Vec::from_iter(self.given.values().cloned());
        Batch::concat(&all, &self.types).map(|rows| tables.push(rows))
    }

    fn load(&mut self, tables: &mut Tables, _: &Run) -> Result<()> {
        tables.check_order()?;
        self.keep(&tables.take_rows(0)?)
    }

    fn bytes(&self) -> usize {
        self.bytes
    }
}
