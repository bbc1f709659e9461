//! The parts of a log that were written and rotated away between two looks.
//!
//! They are beside the log under names that are not followed, as are the parts from before the job
//! began. What tells them apart is that they were written after the log was last seen.

use std::collections::BTreeMap;
use std::time::SystemTime;

use foldhash::HashSet;
use serde::{Deserialize, Serialize};

use super::Files;
use super::lineage::is_rotated_from;
use super::neighbours::Found;
use crate::io::follow::reading::Reading;
use crate::storage::Version;

/// Both go by the path of a log.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Rotations {
    /// The files that were empty at the last look, and so have no entry.
    empty: BTreeMap<String, Empty>,
    /// The logs that may have such parts, with the time after which those were written.
    unread: BTreeMap<String, Option<SystemTime>>,
}

#[derive(Serialize, Deserialize)]
struct Empty {
    version: Version,
    /// When it, or any part beside it, had last been written.
    latest: Option<SystemTime>,
}

impl Files {
    /// The log at `path`, which was last seen as written at `modified`, has started anew.
    pub(super) fn note_rotation(&mut self, path: String, modified: Option<SystemTime>) {
        self.ledger.rotations.unread.entry(path).or_insert(modified);
    }

    /// Notes the files that are `empty` now. Any that was, and has changed, may have been rotated.
    pub(super) fn note_empty_files(&mut self, empty: Vec<Found>, reading: &Reading) {
        let mut before = std::mem::take(&mut self.ledger.rotations.empty);
        for Found { path, version } in empty {
            let is_unchanged = before.get(&path).is_some_and(|known| known.version == version);
            let known = if is_unchanged { before.remove(&path) } else { None };
            let record = known.unwrap_or_else(|| {
                self.events += 1;
                let parts = self.parts_of(&path, reading).into_iter();
                let latest =
                    parts.map(|part| part.version.modified).fold(version.modified, Ord::max);
                Empty { version, latest }
            });
            self.ledger.rotations.empty.insert(path, record);
        }
        for (path, Empty { latest, .. }) in before {
            self.events += 1;
            self.note_rotation(path, latest);
        }
    }

    /// Puts the parts that were never seen on the agenda, ahead of the log that followed them.
    pub(super) fn admit_rotated_parts(&mut self, reading: &Reading) {
        if self.ledger.rotations.unread.is_empty() {
            return;
        }
        let known = HashSet::from_iter(self.ledger.entries.values().map(|it| it.version.identity));
        for (path, since) in std::mem::take(&mut self.ledger.rotations.unread) {
            let mut parts = self.parts_of(&path, reading);
            parts.retain(|Found { version, .. }| {
                version.modified > since && version.length > 0 && !known.contains(&version.identity)
            });
            if !parts.is_empty() {
                self.ledger.rotations.unread.insert(path, since);
            }
            parts.sort_by_key(|part| part.version.modified);
            parts.into_iter().rev().for_each(|part| self.agenda.admit_first(part));
        }
    }

    /// Is called once it is known which file a `part` is.
    pub(super) fn note_admitted(&mut self, part: &Found) {
        for (path, since) in &mut self.ledger.rotations.unread {
            if is_rotated_from(&part.path, path) {
                *since = part.version.modified.max(*since);
            }
        }
    }

    fn parts_of(&mut self, path: &str, reading: &Reading) -> Vec<Found> {
        let mut parts = self.neighbours.named_after(path, reading);
        parts.retain(|part| is_rotated_from(&part.path, path));
        parts
    }
}
