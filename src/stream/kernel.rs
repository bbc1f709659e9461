//! Runs nodes of a batch query on the rows of a micro-batch.

use std::sync::Arc;

use datafusion_common::stats::Precision;
use parking_lot::Mutex;

use super::operator::{Message, Operator, Tables, column_of_numbers};
use crate::Result;
use crate::data::{Batch, Change, Element, Field, Type};
use crate::pipeline::{MemoryPool, Pipeline, Run, Source, source_of};
use crate::plan::{Column, Plan, Scan, ScanRequest, TableSource};

/// A table that is filled anew for each use.
pub(super) struct Slot {
    fields: Vec<Field>,
    rows: Mutex<Option<Batch>>,
}

impl Slot {
    /// A slot, and the plan that reads it as these `columns`.
    pub fn new(columns: &[Column]) -> (Arc<Self>, Plan) {
        let fields = columns.iter().map(|column| Field::new(&*column.name, column.ty.clone()));
        let slot = Arc::new(Self { fields: fields.collect(), rows: Mutex::default() });
        let columns = columns.iter().cloned().zip(0..).collect();
        let scan = Scan {
            name: String::new(),
            source: slot.clone(),
            columns,
            conditions: Vec::new(),
            limit: None,
        };
        (slot, Plan::Scan(scan))
    }

    fn fill(&self, rows: Batch) {
        *self.rows.lock() = Some(rows);
    }
}

impl TableSource for Slot {
    fn fields(&self) -> &[Field] {
        &self.fields
    }

    fn row_count(&self) -> Precision<usize> {
        Precision::Absent
    }

    /// A partition for each time that it is filled.
    fn scan(self: Arc<Self>, request: ScanRequest) -> Pipeline<Batch> {
        let request = Arc::new(request);
        Pipeline::new(move |_| {
            let slot = self.clone();
            let request = request.clone();
            let fillings = std::iter::from_fn(move || slot.rows.lock().take());
            Ok(source_of(fillings, move |all: Batch| {
                let column = |column: usize| Ok(all.columns[column].clone());
                Ok((all.rows > 0)
                    .then(|| request.assemble_whole(all.rows, column).transpose())
                    .flatten())
            }))
        })
    }
}

/// A compiled plan over a slot. It is linear: what it gives for some rows does not depend on which
/// others came before. So it serves for the rows that are added and for those taken back alike.
pub(super) struct Kernel {
    slot: Arc<Slot>,
    pipeline: Pipeline<Batch>,
    types: Vec<Type>,
    /// Whether it must have all rows of a filling before it gives any.
    is_blocking: bool,
    /// Any other stays open, and so builds a join's table only once.
    open: Option<Source<Batch>>,
}

impl Kernel {
    pub fn new(
        slot: Arc<Slot>,
        pipeline: Pipeline<Batch>,
        types: Vec<Type>,
        is_blocking: bool,
    ) -> Self {
        Self { slot, pipeline, types, is_blocking, open: None }
    }

    fn apply(&mut self, rows: &Batch, run: &Run) -> Result<Batch> {
        if rows.rows == 0 {
            return Batch::concat(&[], &self.types);
        }
        self.slot.fill(rows.clone());
        let partitions: Vec<_> = match &mut self.open {
            _ if self.is_blocking => self.pipeline.open(&run.sized_for(0))?.collect(),
            Some(open) => open.take(1).collect(),
            None => self.open.insert(self.pipeline.open(run)?).take(1).collect(),
        };
        let batches = partitions.into_iter().flat_map(|open| open());
        Batch::concat(&batches.collect::<Result<Vec<_>>>()?, &self.types)
    }
}

impl Operator for Kernel {
    fn step(&mut self, inputs: &[Message], run: &Run) -> Result<Change> {
        inputs[0].change.map(|rows| self.apply(rows, run))
    }
}

/// A join of a stream, its first input, with a table that never changes.
pub(super) struct Lookup {
    /// It gets and gives the number of each row of the stream as a last column.
    kernel: Kernel,
    table: Arc<Slot>,
    /// They are saved, since a row that is taken back must meet the same rows as when it came.
    rows: Option<Batch>,
    /// That of the join. It never spills, since a spilled join reads its other side only once.
    memory: Arc<MemoryPool>,
}

impl Lookup {
    pub fn new(kernel: Kernel, table: Arc<Slot>) -> Self {
        Self { kernel, table, rows: None, memory: MemoryPool::unlimited() }
    }

    fn keep(&mut self, rows: Batch) {
        self.table.fill(rows.clone());
        self.rows = Some(rows);
    }

    /// An outer join gives its unmatched rows last, which would let batch boundaries show.
    fn join_in_order(&mut self, rows: &Batch, run: &Run) -> Result<Batch> {
        let mut numbered = rows.clone();
        numbered.columns.push(column_of_numbers(0..rows.rows as i64));
        let mut joined = self.kernel.apply(&numbered, run)?;
        let Some(numbers) = joined.columns.pop() else { return Ok(joined) };
        let numbers = i64::reader(&numbers);
        if numbers.is_sorted() {
            return Ok(joined);
        }
        let mut order = Vec::from_iter(0..joined.rows as u32);
        order.sort_by_key(|&row| numbers[row as usize]);
        joined.take(&order.into())
    }
}

impl Operator for Lookup {
    fn step(&mut self, inputs: &[Message], run: &Run) -> Result<Change> {
        if self.rows.is_none() {
            self.keep(inputs[1].change.added.clone());
        }
        let mut own = Run::new(run.threads, self.memory.clone());
        own.cancel = run.cancel.clone();
        inputs[0].change.map(|rows| self.join_in_order(rows, &own))
    }

    fn save(&self, tables: &mut Vec<Batch>) -> Result<()> {
        tables.extend(self.rows.clone());
        Ok(())
    }

    fn load(&mut self, tables: &mut Tables, _: &Run) -> Result<()> {
        tables.take().map(|rows| self.keep(rows))
    }

    fn bytes(&self) -> usize {
        self.rows.as_ref().map_or(0, Batch::bytes) + self.memory.used()
    }
}
