//! The one process that may replace a checkpoint.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::manifest::{FeedPart, Manifest, NodePart};
use super::{Checkpoint, Identity, Shelf, file, start_afresh};
use crate::data::Batch;
use crate::io::copy::{Committed, History};
use crate::pipeline::Run;
use crate::plan::SavedFeed;
use crate::storage::disk::durable::{self, LockedFile};
use crate::stream::dataflow::{Dataflow, SavedState};
use crate::{Error, Result};

/// So many plans of a query are remembered.
const MOST_MEANINGS: usize = 64;

pub(crate) struct Keeper {
    shelf: Shelf,
    file: LockedFile,
    /// Without its feeds and its nodes.
    manifest: Manifest,
    writing: Writing,
    /// What was saved, until the query has taken it.
    state: Option<SavedState>,
    /// The tables that it followed.
    feeds: Vec<SavedFeed>,
    is_format_1: bool,
    /// Whether the checkpoint is of an older format, or of the query before an edit.
    pub(in crate::stream) is_outdated: bool,
}

/// The outputs that have been written to since the checkpoint of some generation. It is the note of
/// the lock, since it changes too often to write the whole state for.
#[derive(Default, Serialize, Deserialize)]
struct Writing {
    generation: u64,
    outputs: Vec<String>,
}

impl Keeper {
    /// `saved` is what was at `place` when the query was planned. The session has `claimed` some
    /// others.
    pub fn claim(
        shelf: Shelf,
        place: &Path,
        saved: Option<Checkpoint>,
        identity: Identity,
        claimed: &[PathBuf],
    ) -> Result<Self> {
        match &saved {
            Some(saved) => refuse_another_query(&shelf, &saved.manifest.identity, &identity)?,
            None => shelf.refuse_a_twin(&identity, claimed)?,
        }
        let unusable = |cause| shelf.refusal(format_args!("it cannot hold a checkpoint: {cause}"));
        let locked = LockedFile::acquire(place, &Shelf::lock_of(place)).map_err(unusable)?;
        // Another run may have come and gone since the checkpoint was read.
        let current = durable::open(place).map_err(unusable)?;
        let current = current.map(|file| file::last_checksum(&file)).transpose();
        let is_as_read = current.map_err(unusable)? == saved.as_ref().map(|saved| saved.checksum);
        let Some(file) = locked.filter(|_| is_as_read) else {
            return Err(shelf.refusal("the checkpoint is in use by another run"));
        };
        let note = file.note().map_err(unusable)?;
        let (manifest, feeds, state) = match saved {
            Some(saved) => (saved.manifest, saved.feeds, Some(saved.state)),
            None => (Manifest::default(), Vec::new(), None),
        };
        let writing = serde_json::from_slice(&note).ok();
        let writing = writing.filter(|it: &Writing| it.generation == manifest.generation);
        let mut keeper = Self {
            shelf,
            file,
            writing: writing.unwrap_or_default(),
            is_format_1: matches!(state, Some(SavedState::Format1 { .. })),
            is_outdated: false,
            manifest,
            state,
            feeds,
        };
        keeper.identify(identity);
        keeper.is_outdated &= keeper.state.is_some();
        Ok(keeper)
    }

    /// Takes the `identity` that the query has in its latest plan.
    pub(in crate::stream) fn identify(&mut self, mut identity: Identity) {
        let old = &self.manifest.identity;
        let earlier = old.meanings.iter().filter(|it| !identity.meanings.contains(it));
        let earlier = Vec::from_iter(earlier.copied());
        identity.meanings.splice(..0, earlier);
        identity.meanings.drain(..identity.meanings.len().saturating_sub(MOST_MEANINGS));
        self.is_outdated |= identity != *old;
        self.manifest.identity = identity;
    }

    /// Gives `dataflow` the saved state of its nodes, if the query has run before.
    pub(in crate::stream) fn restore(&mut self, dataflow: &mut Dataflow, run: &Run) -> Result<()> {
        let Some(state) = self.state.take() else { return Ok(()) };
        if !dataflow.goes_on_from(&std::mem::take(&mut self.feeds)) {
            let cause = "the checkpoint is of another query, which follows other paths";
            return Err(start_afresh(self.shelf.refusal(cause)));
        }
        dataflow.load(state, run)
    }

    /// `key` is that of an output in the manifest.
    pub(in crate::stream) fn history_of(&self, key: &str) -> History {
        let is_known = !self.is_format_1;
        History {
            committed: self.manifest.outputs.get(key).cloned(),
            has_more: is_known.then(|| self.writing.outputs.iter().any(|own| own == key)),
        }
    }

    /// Whether there is a checkpoint, and no output has more than it covers.
    pub(in crate::stream) fn covers_all(&self) -> bool {
        self.manifest.generation > 0 && self.writing.outputs.is_empty()
    }

    /// Notes that an output is about to get rows that the checkpoint does not cover.
    pub(in crate::stream) fn announce(&mut self, key: &str) -> Result<()> {
        if self.writing.outputs.iter().any(|own| own == key) {
            return Ok(());
        }
        self.writing.outputs.push(key.to_owned());
        self.write_note()
    }

    /// Notes that those rows have been taken back.
    pub(in crate::stream) fn retract_announcements(&mut self) -> Result<()> {
        self.writing.outputs.clear();
        self.write_note()
    }

    fn write_note(&mut self) -> Result<()> {
        self.writing.generation = self.manifest.generation;
        let note = serde_json::to_vec(&self.writing).map_err(Error::internal)?;
        self.file.set_note(&note).map_err(|cause| self.unwritable(cause))
    }

    fn unwritable(&self, cause: io::Error) -> Error {
        self.shelf.refusal(format_args!("the checkpoint cannot be written: {cause}"))
    }

    pub(in crate::stream) fn save(
        &mut self,
        feeds: Vec<SavedFeed>,
        state: SavedState,
        outputs: Vec<(String, Option<Committed>)>,
    ) -> Result<()> {
        let SavedState::Nodes { nodes, type_sensitive } = state else {
            return Err(Error::internal("a state is saved in an old format"));
        };
        // A rejects file that the query has no more may be named again.
        let mut all_outputs: BTreeMap<String, Committed> = self.manifest.outputs.clone();
        for (key, committed) in outputs {
            match committed {
                Some(committed) => all_outputs.insert(key, committed),
                None => all_outputs.remove(&key),
            };
        }
        let generation = self.manifest.generation + 1;
        let next =
            Manifest { generation, outputs: all_outputs, type_sensitive, ..self.manifest.clone() };
        let mut manifest = next.clone();
        let mut tables = Vec::new();
        for SavedFeed { facts, tables: own } in feeds {
            manifest.feeds.push(FeedPart { facts, tables: own.len() });
            tables.extend(own.into_iter().map(Ok));
        }
        for node in nodes {
            manifest.nodes.push(NodePart {
                name: node.name,
                columns: node.columns,
                tables: node.tables.len(),
            });
            tables.extend(node.tables.into_iter().map(Batch::into_record_batch));
        }
        let manifest = serde_json::to_value(manifest).map_err(Error::internal)?;
        let written = self.file.replace(|out| file::write(out, &manifest, tables.into_iter()));
        written.map_err(|cause| self.unwritable(cause))?;
        self.manifest = next;
        self.is_outdated = false;
        self.writing.outputs.clear();
        // Its note would otherwise hold again for whoever removes the checkpoint and starts anew.
        if generation == 1 { self.write_note() } else { Ok(()) }
    }
}

/// A query is the same if it reads the same, or else if its plan computes the same.
fn refuse_another_query(shelf: &Shelf, saved: &Identity, now: &Identity) -> Result<()> {
    let has_its_text = saved.statement == now.statement;
    let has_its_meaning = saved.context.last() == now.context.last()
        && now.meanings.iter().any(|meaning| saved.meanings.contains(meaning));
    let difference = match has_its_text {
        _ if has_its_meaning => return Ok(()),
        true if saved.context == now.context => return Ok(()),
        true => "this query with other views, macros, tables, parameters or settings",
        false => "another query",
    };
    let refusal = shelf.refusal(format_args!("the checkpoint is of {difference}"));
    if saved.meanings.is_empty() {
        let hint = "it is from an earlier version, so run its query once as it was before you edit it; \
                    to start from the beginning, give another folder";
        return Err(refusal.with_hint(hint.to_owned()));
    }
    Err(start_afresh(refusal))
}
