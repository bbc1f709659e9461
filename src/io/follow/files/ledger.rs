//! What has been consumed of each file. It is all that a checkpoint knows of them.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::content::{Comparison, Content};
use super::lineage::{log_name, unpacked_name};
use super::rotation::Rotations;
use crate::Result;
use crate::io::follow::decoder::Progress;
use crate::io::follow::reading::Reading;
use crate::io::growing::fact;
use crate::pipeline::Run;
use crate::plan::SavedFeed;
use crate::storage::Version;
use crate::storage::version::checksum;

/// A file that has been still for so long is taken to be finished.
const FINISHED_AFTER: Duration = Duration::from_secs(60);

/// How long a writer may go on with a file that was renamed or removed, or leave one half written.
pub(super) const GRACE: Duration = Duration::from_secs(5);

/// At least so many files are remembered after they have gone.
const FEWEST_REMEMBERED: usize = 256;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Ledger {
    /// By a number that each is given when it is found, which is the order in which they are read.
    pub entries: BTreeMap<u64, Entry>,
    pub rotations: Rotations,
    next_id: u64,
    /// The most files that were ever there at once. So many are remembered after they have gone, so
    /// that a whole folder can go and come back.
    most_present: usize,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Entry {
    pub path: String,
    /// Where it was found.
    pub first_path: String,
    pub place: Place,
    /// As it was when it was last read.
    pub version: Version,
    /// Whether that version is sure to have the bytes that were consumed.
    pub is_verified: bool,
    /// Whether all of that version has been read.
    pub is_drained: bool,
    pub progress: Progress,
    /// How many rows it has given. A checkpoint of format 1 does not say.
    pub rows: Option<u64>,
    pub opening: Option<Opening>,
    pub remainder: Option<Remainder>,
    /// Set if it gives no rows, since the file of this entry has them all.
    pub copy_of: Option<u64>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) enum Place {
    /// Among the files that are followed.
    Listed,
    /// Rotated to a name beside those. It is read to its end.
    Beside,
    /// It is not where it was, and may yet turn up under another name. If it `was_cleared`, its
    /// path has been seen with no file or an empty one, so a file there is no correction of it.
    Missing { was_cleared: bool },
    /// It is remembered, in case it is delivered again. The number orders those that have gone.
    Gone(u64),
}

/// The lines of a text up to its first row. Two files that differ in them are not versions of one.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) struct Opening {
    pub lines: usize,
    checksum: u32,
}

/// A last line that has no line end yet. It counts if the file goes away before it has one.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Remainder {
    /// Enough of the file to tell its layout by. Both have a character for each byte.
    head: String,
    rest: String,
}

/// Whether nothing more will be written to the file of this `version`.
pub(in crate::io::follow) fn is_finished(
    version: &Version,
    was_renamed: bool,
    reading: &Reading,
) -> bool {
    let patience = if was_renamed { GRACE } else { FINISHED_AFTER };
    reading.takes_the_end() || version.quiet_for() >= patience
}

impl Opening {
    /// That of so many `lines` of `head`, if it has them. The last needs no end if `head` `is_all`.
    pub fn of(head: &[u8], lines: usize, is_all: bool) -> Option<Self> {
        let unended = (is_all && !head.ends_with(b"\n")).then_some(head.len());
        let end = memchr::memchr_iter(b'\n', head).chain(unended).nth(lines - 1)?;
        Some(Self { lines, checksum: checksum(head[..end].trim_ascii_end()) })
    }
}

impl Remainder {
    pub fn new(head: &[u8], rest: &[u8]) -> Self {
        let text = |bytes: &[u8]| bytes.iter().copied().map(char::from).collect();
        Self { head: text(head), rest: text(rest) }
    }

    pub fn head(&self) -> Vec<u8> {
        self.head.chars().map(|byte| byte as u8).collect()
    }

    pub fn rest(&self) -> Vec<u8> {
        self.rest.chars().map(|byte| byte as u8).collect()
    }
}

impl Entry {
    pub fn new(path: &str, version: Version) -> Self {
        Self {
            path: path.to_owned(),
            first_path: path.to_owned(),
            place: Place::Listed,
            version,
            is_verified: false,
            is_drained: false,
            progress: Progress::default(),
            rows: Some(0),
            opening: None,
            remainder: None,
            copy_of: None,
        }
    }

    pub fn is_present(&self) -> bool {
        matches!(self.place, Place::Listed | Place::Beside)
    }

    pub fn is_missing(&self) -> bool {
        matches!(self.place, Place::Missing { .. })
    }

    /// Whether reading it again would count some row twice.
    pub fn has_rows(&self) -> bool {
        self.rows != Some(0) || self.copy_of.is_some()
    }

    pub fn is_finished(&self, version: &Version, reading: &Reading) -> bool {
        is_finished(version, self.is_present() && self.path != self.first_path, reading)
    }

    /// The names by which a later file may be a copy of it.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        let own = [unpacked_name(&self.path), unpacked_name(&self.first_path)];
        own.into_iter().chain(log_name(&self.first_path))
    }

    /// How `content` compares with what was consumed. A line that was counted and has grown
    /// differs.
    pub fn compare(&self, content: &Content, reading: &Reading, run: &Run) -> Result<Comparison> {
        let Progress { consumed, is_unended, .. } = self.progress;
        Ok(match content.compare(consumed, reading, run)? {
            Comparison::Starts { next: Some(byte) } if is_unended && !b"\r\n".contains(&byte) => {
                Comparison::Differs
            }
            other => other,
        })
    }
}

impl Ledger {
    pub fn add(&mut self, entry: Entry) -> u64 {
        let id = self.new_number();
        self.entries.insert(id, entry);
        id
    }

    fn new_number(&mut self) -> u64 {
        self.next_id += 1;
        self.next_id
    }

    /// An entry that has given nothing is not worth remembering.
    pub fn mark_as_gone(&mut self, id: u64) {
        let place = Place::Gone(self.new_number());
        if let Some(entry) = self.entries.remove(&id).filter(Entry::has_rows) {
            self.entries.insert(id, Entry { place, remainder: None, ..entry });
        }
    }

    /// Forgets the files that have been gone for longest, if there are too many.
    pub fn trim(&mut self) {
        let gone_at =
            |entry: &Entry| if let Place::Gone(at) = entry.place { Some(at) } else { None };
        let mut gone = Vec::from_iter(self.entries.values().filter_map(gone_at));
        self.most_present = self.most_present.max(self.entries.len() - gone.len());
        let Some(surplus) = gone.len().checked_sub(self.most_present.max(FEWEST_REMEMBERED)) else {
            return;
        };
        let (_, &mut oldest_kept, _) = gone.select_nth_unstable(surplus);
        self.entries.retain(|_, entry| gone_at(entry).is_none_or(|at| at >= oldest_kept));
    }
}

/// A row of `checkpoint_files`.
pub(crate) struct ConsumedFile {
    pub path: String,
    pub status: &'static str,
    pub rows: Option<u64>,
    pub lines: u64,
    pub bytes: u64,
}

/// The files that a `saved` feed has consumed some of, in the order in which they were found.
pub(crate) fn consumed_files(saved: &SavedFeed) -> Result<Vec<ConsumedFile>> {
    let Some(ledger) = fact::<Option<Ledger>>(&saved.facts, "ledger")? else {
        return fact::<Vec<Value>>(&saved.facts, "files")?.iter().map(of_format_1).collect();
    };
    let consumed = |entry: Entry| ConsumedFile {
        status: match entry.place {
            Place::Missing { .. } | Place::Gone(_) => "gone",
            _ if entry.copy_of.is_some() => "copy",
            _ if entry.is_drained && entry.remainder.is_none() => "read",
            _ => "partly read",
        },
        rows: entry.rows,
        lines: entry.progress.resume_at.lines as u64 + u64::from(entry.progress.is_unended),
        bytes: entry.progress.consumed.length,
        path: entry.path,
    };
    Ok(ledger.entries.into_values().map(consumed).collect())
}

fn of_format_1(file: &Value) -> Result<ConsumedFile> {
    Ok(ConsumedFile {
        path: fact(file, "path")?,
        status: if fact(file, "is_drained")? { "read" } else { "partly read" },
        rows: None,
        lines: fact(file, "lines")?,
        bytes: fact(file, "read_to")?,
    })
}
