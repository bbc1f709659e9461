//! What travels between tasks, and how the receiver puts it back in order.
//!
//! A block is an Arrow IPC stream with a label after it: the stage and the task that sent it, and
//! its number among that task's. Reading blocks in the order of their labels gives rows in the
//! order of the input, and adds up partial sums in the same order each time.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use crate::data::Batch;
use crate::data::wire::{pack, unpack};
use crate::exec::{SpillFile, SpilledBatch};
use crate::pipeline::{Pipeline, Run, source_of};
use crate::{Error, Result};

/// The readers' notes ride along to the driver, up to so many.
const MOST_NOTES: usize = 16;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Label {
    pub stage: usize,
    pub task: usize,
    pub number: usize,
    pub content: Content,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) enum Content {
    /// So many.
    Rows(usize),
    Notes,
    Surveys,
    /// The task had more than the driver would take.
    TooMuch,
}

impl Label {
    /// It goes last, so that the Arrow buffers keep their alignment.
    pub fn put_on(self, mut body: Vec<u8>) -> Result<Vec<u8>> {
        let label = pack(&self)?;
        body.extend(label.iter().copied().chain([label.len() as u8]));
        Ok(body)
    }

    /// The label of `block`, and the length of what comes before it.
    pub fn of(block: &[u8]) -> Result<(Self, usize)> {
        let damaged = || Error::internal("a block has no label");
        let (&length, rest) = block.split_last().ok_or_else(damaged)?;
        let body = rest.len().checked_sub(length.into()).ok_or_else(damaged)?;
        Ok((unpack(&rest[body..])?, body))
    }

    pub fn take_off(mut block: Vec<u8>) -> Result<(Self, Vec<u8>)> {
        let (label, body) = Self::of(&block)?;
        block.truncate(body);
        Ok((label, block))
    }
}

pub(super) fn add_notes(notes: &mut BTreeSet<String>, more: impl IntoIterator<Item = String>) {
    notes.extend(more);
    while notes.len() > MOST_NOTES {
        notes.pop_last();
    }
}

enum Kept {
    InMemory(Vec<u8>),
    OnDisk(SpilledBatch),
}

/// All that a task has received. Which blocks it keeps in memory depends on the order in which they
/// came, so they are not counted against the plan, whose spilling must be the same each time.
pub(super) struct Inbox {
    /// Each with its number of rows.
    batches: BTreeMap<Label, (Kept, usize)>,
    pub notes: BTreeSet<String>,
    file: SpillFile,
    room: usize,
}

impl Inbox {
    pub fn new(run: &Run) -> Self {
        Self {
            batches: Default::default(),
            notes: BTreeSet::new(),
            file: SpillFile::new(run),
            room: run.spilling().threshold / 2,
        }
    }

    pub fn receive(&mut self, block: Vec<u8>) -> Result<()> {
        let (label, body) = Label::take_off(block)?;
        let Content::Rows(rows) = label.content else {
            return unpack(&body).map(|notes: Vec<String>| add_notes(&mut self.notes, notes));
        };
        let kept = if body.len() <= self.room {
            self.room -= body.len();
            Kept::InMemory(body)
        } else {
            Kept::OnDisk(self.file.write_encoded(body, rows)?)
        };
        self.batches.insert(label, (kept, rows));
        Ok(())
    }

    /// What each of `stages` has sent, in batches of about `batch_rows`. It can be read many times.
    pub fn open(self, stages: &[usize], batch_rows: usize) -> HashMap<usize, Pipeline<Batch>> {
        let mut groups: HashMap<usize, Vec<(Vec<Kept>, usize)>> =
            stages.iter().map(|&stage| (stage, Vec::new())).collect();
        for (label, (kept, rows)) in self.batches {
            let groups = groups.entry(label.stage).or_default();
            match groups.last_mut() {
                Some((group, so_far)) if *so_far + rows <= batch_rows => {
                    group.push(kept);
                    *so_far += rows;
                }
                _ => groups.push((vec![kept], rows)),
            }
        }
        let pipeline = |(stage, groups): (usize, Vec<(Vec<Kept>, usize)>)| {
            let held = Arc::new(groups);
            let batches = Pipeline::new(move |_| {
                let held = held.clone();
                Ok(source_of(0..held.len(), move |group| {
                    let read = |kept: &Kept| match kept {
                        Kept::InMemory(bytes) => Batch::from_bytes(bytes.clone()),
                        Kept::OnDisk(batch) => batch.read(),
                    };
                    let batches = held[group].0.iter().map(read).collect::<Result<Vec<_>>>()?;
                    Ok(Batch::concat_like(&batches)?.split(batch_rows).map(Ok))
                }))
            });
            (stage, batches)
        };
        groups.into_iter().map(pipeline).collect()
    }
}
