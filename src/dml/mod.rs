//! Applies a [`Modification`]: from the rows of its query, and a table, to the next table.
//!
//! `tasks` reads the rows in order, checks them, and cuts them into work for one segment each: new
//! rows for a new one, or the edits of an old one. The workers do those side by side. Last, `keys`
//! looks for a key that is now there twice.
//!
//! Nothing is committed here. The table that was given stays as it is, whatever happens.

mod keys;
mod tasks;

use std::sync::Arc;

use self::tasks::{Task, Tasks};
use crate::Result;
use crate::catalog::{Effort, Segment, Snapshot, Table};
use crate::data::Batch;
use crate::functions::Environment;
use crate::pipeline::{MemoryPool, Pipeline, Run};
use crate::sql::Modification;

/// What a statement lends for it.
pub(crate) struct Setting<'a> {
    pub catalog: &'a Snapshot,
    /// What the session's tables hold.
    pub table_memory: &'a Arc<MemoryPool>,
    pub environment: Environment,
    pub batch_rows: usize,
    pub run: &'a Run,
}

pub(crate) struct Modified {
    pub table: Table,
    /// The rows of RETURNING.
    pub returned: Vec<Batch>,
    pub changed_rows: usize,
}

enum Done {
    Added(Arc<Segment>),
    /// The segment at this place, unless no row of it is left.
    Edited(usize, Option<Arc<Segment>>),
}

/// `rows` are those of the modification's query.
pub(crate) fn modify(
    modification: &Modification,
    rows: Pipeline<Batch>,
    setting: &Setting,
) -> Result<Modified> {
    let Setting { table_memory, run, .. } = *setting;
    let database = &modification.table.catalog;
    let mut catalog = setting.catalog.clone();
    catalog.apply(&modification.edits)?;
    let old = catalog.table(&modification.table)?;
    let writer = catalog.writer_of(database, old, table_memory, run)?;

    let rows = rows.map(Batch::compact).into_iter_in(run);
    let mut tasks = Tasks::new(modification, old, &writer, rows, run);
    let perform = |task: Result<Task>| match task? {
        Task::Add(batches) => writer.segment(&batches).map(Done::Added),
        Task::Edit(place, edits) => {
            writer.edited(&old.segments[place], edits).map(|segment| Done::Edited(place, segment))
        }
    };
    // One task, as of most small statements, is not worth a thread.
    let first_two = Vec::from_iter(tasks.by_ref().take(2));
    let workers = run.sized_for(if first_two.len() < 2 { 0 } else { usize::MAX });
    let done = workers.map_in_parallel(first_two.into_iter().chain(&mut tasks), perform)?;

    let mut segments = Vec::from_iter(old.segments.iter().cloned().map(Some));
    for outcome in done {
        match outcome {
            Done::Added(segment) => segments.push(Some(segment)),
            Done::Edited(place, segment) => segments[place] = segment,
        }
    }
    let segments = writer.compacted(segments.into_iter().flatten().collect(), Effort::Routine)?;
    let table = Table { definition: old.definition.clone(), segments };

    let changed_rows = tasks.changed_rows;
    let (new_keys, returned) = tasks.finish();
    for (check, new) in modification.keys.iter().zip(new_keys) {
        let scan = catalog.scan_of(database, table.clone().into())?;
        keys::refuse_repeats(&modification.table.table, scan, check, new, setting)?;
    }
    Ok(Modified { table, returned, changed_rows })
}
