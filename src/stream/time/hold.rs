//! Keeps the rows of each window until it is over.

use std::collections::BTreeMap;

use super::{Frontier, by_time};
use crate::Result;
use crate::data::{Batch, Change, Element, Type};
use crate::pipeline::Run;
use crate::stream::operator::{Message, Operator, Tables};

pub(in crate::stream) struct Hold {
    /// The column with the end of a row's window.
    end: usize,
    types: Vec<Type>,
    watermark: Frontier,
    by_end: BTreeMap<i64, Vec<Batch>>,
    bytes: usize,
}

impl Hold {
    pub fn new(end: usize, types: Vec<Type>, watermark: Frontier) -> Self {
        Self { end, types, watermark, by_end: BTreeMap::new(), bytes: 0 }
    }

    fn keep(&mut self, rows: &Batch) -> Result<()> {
        for (end, rows) in by_time(rows, i64::reader(&rows.columns[self.end]))? {
            self.bytes += self.by_end.entry(end).or_default().push_mut(rows.compact()).bytes();
        }
        Ok(())
    }
}

impl Operator for Hold {
    fn step(&mut self, inputs: &[Message], _: &Run) -> Result<Change> {
        self.keep(&inputs[0].change.added)?;
        let over = self.by_end.extract_if(..=self.watermark.now(), |_, _| true);
        let batches: Vec<Batch> = over.flat_map(|(_, batches)| batches).collect();
        self.bytes -= batches.iter().map(Batch::bytes).sum::<usize>();
        Batch::concat(&batches, &self.types).map(Change::adding)
    }

    fn save(&self, tables: &mut Vec<Batch>) -> Result<()> {
        let batches = Vec::from_iter(self.by_end.values().flatten().cloned());
        Batch::concat(&batches, &self.types).map(|rows| tables.push(rows))
    }

    fn load(&mut self, tables: &mut Tables, _: &Run) -> Result<()> {
        self.keep(&tables.take_rows(0)?)
    }

    fn bytes(&self) -> usize {
        self.bytes
    }
}
