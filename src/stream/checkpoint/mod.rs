//! Checkpoints: all that another process needs to go on from the end of a micro-batch.
//!
//! A folder holds one, in one `file`, which is replaced by a rename. One that is damaged, in use or
//! of another query is refused, and nothing in the folder is changed.

mod file;

use std::fmt::Display;
use std::path::Path;

use arrow::array::RecordBatch;
use serde_json::{Value, json};

use self::file::Contents;
use super::Blueprint;
use crate::data::Batch;
use crate::plan::SavedFeed;
use crate::storage::Object;
use crate::storage::disk::appended::Synced;
use crate::storage::disk::durable::{self, LockedFolder};
use crate::{Error, Result};

pub(crate) const CURRENT: &str = "checkpoint";

/// What makes two runs runs of the same query.
pub(crate) struct Identity {
    pub statement: String,
    /// What its names stood for: views, macros, parameters and the like.
    pub context: Vec<String>,
}

#[derive(Clone)]
pub(crate) struct Checkpoint {
    manifest: Value,
    checksum: u32,
    pub feeds: Vec<SavedFeed>,
    state: Vec<RecordBatch>,
}

fn refusal(folder: &Path, cause: impl Display) -> Error {
    Error::file(&folder.to_string_lossy(), cause)
}

fn start_afresh(error: Error) -> Error {
    error
        .with_hint("to start from the beginning, give another folder or remove this one".to_owned())
}

impl Checkpoint {
    /// The one in `folder`, if there is one.
    pub fn read(folder: &Path) -> Result<Option<Self>> {
        let unreadable =
            |cause| refusal(folder, format_args!("the checkpoint cannot be read: {cause}"));
        let Some(file) = durable::open(&folder.join(CURRENT)).map_err(unreadable)? else {
            return Ok(None);
        };
        let length = file.version().map_err(unreadable)?.length;
        let bytes = file.read_range(0, length as usize).map_err(unreadable)?;
        let Contents { manifest, tables, checksum } =
            file::decode(&bytes).map_err(|cause| start_afresh(refusal(folder, cause)))?;
        let mut tables = tables.into_iter();
        let feed = |feed: &Value| SavedFeed {
            facts: feed["facts"].clone(),
            tables: tables.by_ref().take(feed["tables"].as_u64().unwrap_or(0) as usize).collect(),
        };
        let feeds = manifest["feeds"].as_array().into_iter().flatten().map(feed).collect();
        Ok(Some(Self { manifest, checksum, feeds, state: tables.collect() }))
    }

    /// Whether `folder` seems to hold one of another statement. This reads none of its state.
    pub fn is_of_another(folder: &Path, statement: &str) -> bool {
        let file = durable::open(&folder.join(CURRENT)).ok().flatten();
        file.and_then(|file| file::unchecked_manifest(&file))
            .is_some_and(|manifest| manifest["statement"] != statement)
    }

    pub fn is_of(&self, statement: &str) -> bool {
        self.manifest["statement"] == statement
    }

    /// What `now()` was in the first run.
    pub fn now(&self) -> Option<i64> {
        self.manifest["now"].as_i64()
    }

    /// How much of the file of a COPY it covers.
    pub fn output(&self) -> Option<Synced> {
        serde_json::from_value(self.manifest["output"].clone()).ok()
    }
}

/// The sole right to a folder, for as long as the process lives or this does.
pub(crate) struct Keeper {
    folder: LockedFolder,
    /// The part of the manifest that stays the same.
    manifest: Value,
    state: Option<Vec<RecordBatch>>,
}

impl Keeper {
    /// `saved` is what the folder held when the query was planned.
    pub fn claim(
        folder: &Path,
        saved: Option<Checkpoint>,
        identity: Identity,
        now: i64,
        query: &Blueprint,
    ) -> Result<Self> {
        let manifest = json!({
            "statement": identity.statement, "context": identity.context,
            "nodes": query.dataflow.signatures(), "now": now,
        });
        for (part, difference) in [
            ("statement", "another query"),
            ("context", "this query with other views, macros, tables, parameters or settings"),
            ("nodes", "this query with other column types"),
        ] {
            if saved.as_ref().is_some_and(|saved| saved.manifest[part] != manifest[part]) {
                return Err(start_afresh(refusal(
                    folder,
                    format_args!("the checkpoint is of {difference}"),
                )));
            }
        }
        let unusable =
            |cause| refusal(folder, format_args!("it cannot hold a checkpoint: {cause}"));
        let locked = LockedFolder::acquire(folder).map_err(unusable)?;
        // Another run may have come and gone since the checkpoint was read.
        let current = durable::open(&folder.join(CURRENT)).map_err(unusable)?;
        let current = current.map(|file| file::last_checksum(&file)).transpose();
        let is_as_read = current.map_err(unusable)? == saved.as_ref().map(|saved| saved.checksum);
        let Some(folder) = locked.filter(|_| is_as_read) else {
            return Err(refusal(folder, "the checkpoint is in use by another run"));
        };
        Ok(Self { folder, manifest, state: saved.map(|saved| saved.state) })
    }

    /// The saved state of the nodes, if the query has run before.
    pub(super) fn take_state(&mut self) -> Option<Vec<Batch>> {
        Some(self.state.take()?.into_iter().map(Batch::from).collect())
    }

    pub(super) fn save(
        &self,
        feeds: &[SavedFeed],
        state: Vec<Batch>,
        output: Option<Synced>,
    ) -> Result<()> {
        let mut manifest = self.manifest.clone();
        manifest["output"] = json!(output);
        manifest["feeds"] = feeds
            .iter()
            .map(|feed| json!({ "facts": feed.facts, "tables": feed.tables.len() }))
            .collect();
        let of_feeds = feeds.iter().flat_map(|feed| &feed.tables).cloned().map(Ok);
        let tables = of_feeds.chain(state.into_iter().map(Batch::into_record_batch));
        self.folder.replace(CURRENT, |out| file::write(out, &manifest, tables)).map_err(|cause| {
            refusal(self.folder.path(), format_args!("the checkpoint cannot be written: {cause}"))
        })
    }
}
