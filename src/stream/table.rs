//! The tables that a query reads and does not follow. Each plan reads them anew, and the query is
//! planned again when their files change.

use std::sync::Arc;

use super::kept_rows::KeptRows;
use super::kernel::{Kernel, Slot};
use super::operator::{Message, Operator, Tables, column_of_numbers, table_of_numbers};
use crate::data::{Batch, Change, Element, RowCodec, Type};
use crate::pipeline::{MemoryPool, Pipeline, Run};
use crate::{Error, Result};

/// A part of the plan that follows nothing. It gives all its rows in the plan's first micro-batch.
pub(super) struct Snapshot {
    pub rows: Option<Pipeline<Batch>>,
    pub types: Vec<Type>,
}

impl Operator for Snapshot {
    fn step(&mut self, _: &[Message], run: &Run) -> Result<Change> {
        let batches = self.rows.take().into_iter().flat_map(|rows| rows.into_iter_in(run));
        let all = Batch::concat(&batches.collect::<Result<Vec<_>>>()?, &self.types)?;
        Ok(Change::adding(all.compact()))
    }
}

/// Gives how a snapshot differs from that of the plan before.
pub(super) struct TableChanges {
    codec: RowCodec,
    given: Given,
    /// Whether a later snapshot counts.
    can_change: bool,
    is_first_step: bool,
}

enum Given {
    Nothing,
    Rows(Batch),
    /// Rows that stay as they are. So do those of a checkpoint of format 1, which does not have
    /// them.
    ForGood,
}

impl TableChanges {
    pub fn new(types: &[Type], can_change: bool) -> Result<Self> {
        let codec = RowCodec::new(types)?;
        Ok(Self { codec, given: Given::Nothing, can_change, is_first_step: true })
    }
}

impl Operator for TableChanges {
    fn step(&mut self, inputs: &[Message], _: &Run) -> Result<Change> {
        let snapshot = inputs[0].change.clone();
        if !std::mem::take(&mut self.is_first_step) {
            return Ok(snapshot);
        }
        let rows = snapshot.added.clone();
        let change = match &self.given {
            Given::Nothing => snapshot,
            Given::Rows(old) => {
                Change { removed: old.clone(), ..snapshot }.consolidated(&self.codec)?
            }
            Given::ForGood => return Ok(Change::adding(snapshot.removed)),
        };
        self.given = if self.can_change { Given::Rows(rows) } else { Given::ForGood };
        Ok(change)
    }

    fn save(&self, tables: &mut Vec<Batch>) -> Result<()> {
        let (kind, rows) = match &self.given {
            Given::Nothing => (0, None),
            Given::Rows(rows) => (1, Some(rows.clone())),
            Given::ForGood => (2, None),
        };
        tables.push(table_of_numbers([kind]));
        tables.extend(rows);
        Ok(())
    }

    fn load(&mut self, tables: &mut Tables, _: &Run) -> Result<()> {
        self.given = match if tables.is_format_1 { 2 } else { tables.number()? } {
            0 => Given::Nothing,
            1 => Given::Rows(tables.take_rows(0)?),
            _ => Given::ForGood,
        };
        Ok(())
    }

    fn bytes(&self) -> usize {
        if let Given::Rows(rows) = &self.given { rows.bytes() } else { 0 }
    }
}

/// Stands above a node that only adds rows for as long as its tables only gain some.
pub(super) struct OnlyAdding;

impl Operator for OnlyAdding {
    fn step(&mut self, inputs: &[Message], _: &Run) -> Result<Change> {
        if inputs[0].change.removed.rows == 0 {
            return Ok(inputs[0].change.clone());
        }
        let cause = "a table that is not followed has lost rows, which the query has given and cannot \
                     take back";
        let hint =
            "put them back, or count again from the start, with a new checkpoint if there is one";
        Err(Error::value(cause).with_hint(hint.to_owned()))
    }
}

/// A join of a stream, its first input, with a table. New rows meet the table as it is now.
pub(super) struct Lookup {
    /// It gets and gives the number of each row of the stream as a last column.
    kernel: Kernel,
    slot: Arc<Slot>,
    /// The rows of the table, once it has any.
    table: Option<Batch>,
    mode: LookupMode,
    is_first_step: bool,
    /// That of the join. It never spills, since a spilled join reads its other side only once.
    memory: Arc<MemoryPool>,
}

pub(super) enum LookupMode {
    /// Rows are only added, so what they met does not matter any more.
    Forgetting,
    /// The table is saved, and is never read again.
    Pinned,
    /// A row that is taken back must give what it gave. So when the table changes, all rows of the
    /// stream meet it anew.
    Rejoining { stream: KeptRows, output: RowCodec },
}

impl Lookup {
    pub fn new(kernel: Kernel, slot: Arc<Slot>, mode: LookupMode) -> Self {
        let memory = MemoryPool::unlimited();
        Self { kernel, slot, table: None, mode, is_first_step: true, memory }
    }

    fn keep(&mut self, table: Batch) {
        self.kernel.reset();
        self.slot.fill(table.clone());
        self.table = Some(table);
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

    /// Takes the plan's snapshot of the table. Gives what that changes for the rows so far.
    fn meet(&mut self, table: Batch, run: &Run) -> Result<Option<Change>> {
        let stream = match (&self.mode, &self.table) {
            (LookupMode::Pinned, Some(_)) => return Ok(None),
            (LookupMode::Rejoining { stream, .. }, Some(old))
                if old.columns != table.columns || old.rows != table.rows =>
            {
                stream.all()?
            }
            _ => {
                self.keep(table);
                return Ok(None);
            }
        };
        let removed = self.join_in_order(&stream, run)?;
        self.keep(table);
        Ok(Some(Change { added: self.join_in_order(&stream, run)?, removed }))
    }
}

impl Operator for Lookup {
    fn step(&mut self, inputs: &[Message], run: &Run) -> Result<Change> {
        let mut own = Run::new(run.threads, self.memory.clone());
        own.cancel = run.cancel.clone();
        let rejoined = match std::mem::take(&mut self.is_first_step) {
            true => self.meet(inputs[1].change.added.clone(), &own)?,
            false => None,
        };
        let change = inputs[0].change.map(|rows| self.join_in_order(rows, &own))?;
        let LookupMode::Rejoining { stream, output } = &mut self.mode else { return Ok(change) };
        stream.apply(inputs[0].change.clone())?;
        let Some(rejoined) = rejoined else { return Ok(change) };
        let added = Batch::concat_like(&[rejoined.added, change.added])?;
        let removed = Batch::concat_like(&[rejoined.removed, change.removed])?;
        Change { added, removed }.consolidated(output)
    }

    /// How many tables follow, and then the table's rows and the stream's, as far as it needs them.
    fn save(&self, tables: &mut Vec<Batch>) -> Result<()> {
        let saved = match (&self.mode, self.table.clone()) {
            (LookupMode::Forgetting, _) | (_, None) => Vec::new(),
            (LookupMode::Pinned, Some(table)) => vec![table],
            (LookupMode::Rejoining { stream, .. }, Some(table)) => vec![table, stream.all()?],
        };
        tables.push(table_of_numbers([saved.len() as i64]));
        tables.extend(saved);
        Ok(())
    }

    /// Format 1 always has the table, and never the stream.
    fn load(&mut self, tables: &mut Tables, _: &Run) -> Result<()> {
        let count = if tables.is_format_1 { 1 } else { tables.number()? };
        if count == 0 {
            return Ok(());
        }
        let table = tables.take_rows(1)?;
        match &mut self.mode {
            LookupMode::Forgetting => return Ok(()),
            LookupMode::Rejoining { stream, .. } if count > 1 => {
                stream.replace(tables.take_rows(0)?)
            }
            _ => self.mode = LookupMode::Pinned,
        }
        self.keep(table);
        Ok(())
    }

    fn bytes(&self) -> usize {
        let of_stream = match &self.mode {
            LookupMode::Rejoining { stream, .. } => stream.bytes,
            _ => 0,
        };
        of_stream + self.table.as_ref().map_or(0, Batch::bytes) + self.memory.used()
    }
}
