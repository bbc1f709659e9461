//! Runs nodes of a batch query on the rows of a micro-batch.

use std::sync::Arc;

use datafusion_common::stats::Precision;
use parking_lot::Mutex;

use super::operator::{Message, Operator};
use crate::Result;
use crate::data::{Batch, Change, Field, Type};
use crate::pipeline::{Pipeline, Run, Source, source_of};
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

    pub fn fill(&self, rows: Batch) {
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

    /// Has it build a join's table again.
    pub fn reset(&mut self) {
        self.open = None;
    }

    pub fn apply(&mut self, rows: &Batch, run: &Run) -> Result<Batch> {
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
