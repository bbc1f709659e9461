//! What a materialised view remembers of its files: which parts of each are as they were.
//!
//! A file whose version is the same, and was trustworthy, is not touched. Checksums decide for one
//! that had only just been written, and tell an append to a large CSV file from any other change.
//! A part keeps its `id` for as long as its bytes stay, and no other part ever has that id.

use std::io;
use std::ops::Range;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::summaries::Summary;
use crate::Result;
use crate::data::Fingerprint;
use crate::io::{FileSource, Part, Survey};
use crate::pipeline::Run;
use crate::storage::version::Prefix;
use crate::storage::{Listed, Object, Storage, Version};

const PART_BYTES: u64 = if cfg!(debug_assertions) { 1 << 16 } else { 16 << 20 };

/// Checksums take a pass of their own, which a smaller file would not repay.
const LEAST_CUT_BYTES: u64 = 4 * PART_BYTES;

/// What a row is may depend on the lines just after it, so a checksum covers these bytes too.
const MARGIN_BYTES: u64 = PART_BYTES / 16;

const BUFFER_BYTES: usize = 1 << 18;

/// By a fingerprint of the path and of the call that reads it.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Ledger {
    pub(super) files: HashMap<Fingerprint, FileRecord>,
    pub(super) summaries: HashMap<Fingerprint, Summary>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct FileRecord {
    pub version: Version,
    is_trustworthy: bool,
    pub parts: Vec<PartRecord>,
    /// Whether cutting it has done harm: a guessed cut was wrong, or it has rows like totals, which
    /// depend on the rows far from them.
    pub stays_whole: bool,
    /// What its reader had to say of its rows.
    pub notes: Vec<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct PartRecord {
    pub id: Fingerprint,
    /// `None` is the whole file.
    pub part: Option<Part>,
    checked: Option<Checked>,
    /// Each by the columns that it looked at.
    pub surveys: Vec<(Vec<usize>, Survey)>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Checked {
    bytes: Range<u64>,
    checksum: u32,
}

impl Ledger {
    /// Takes in the records of `other`, in the place of any of its own.
    pub fn extend(&mut self, other: Self) {
        self.files.extend(other.files);
        self.summaries.extend(other.summaries);
    }
}

impl Checked {
    fn read(file: &dyn Object, bytes: Range<u64>, run: &Run) -> io::Result<Self> {
        let mut buffer = vec![0; BUFFER_BYTES.min((bytes.end - bytes.start) as usize)];
        let mut seen = Prefix::default();
        for start in bytes.clone().step_by(BUFFER_BYTES) {
            run.check().map_err(io::Error::other)?;
            let wanted = BUFFER_BYTES.min((bytes.end - start) as usize);
            let read = file.read_into(&mut buffer[..wanted], start)?;
            seen.extend(&buffer[..read]);
        }
        Ok(Self { bytes: bytes.start..bytes.start + seen.length, checksum: seen.checksum })
    }
}

impl PartRecord {
    pub fn new(part: Option<Part>, checked: Option<Checked>) -> Self {
        Self { id: Fingerprint::unique(), part, checked, surveys: Vec::new() }
    }

    /// Whether it would be the same if the file went on otherwise after it.
    fn stands_alone(&self) -> bool {
        let has_margin = |(part, checked): (&Part, &Checked)| {
            part.next_start.is_some() && checked.bytes.end == part.range.end + MARGIN_BYTES
        };
        self.part.as_ref().zip(self.checked.as_ref()).is_some_and(has_margin)
    }
}

/// A file, as it was listed before it was opened.
pub(super) struct TrackedFile<'a> {
    pub storage: &'a Storage,
    pub listed: &'a Listed,
    pub run: &'a Run,
}

impl TrackedFile<'_> {
    fn check(&self, bytes: Range<u64>) -> Result<Checked> {
        let path = &self.listed.path;
        let file = self.storage.store_of(path).object(path);
        let checked = file.and_then(|file| Checked::read(&*file, bytes, self.run));
        checked.map_err(|cause| self.storage.unreadable(path, &cause))
    }

    /// How many of `parts`, from the first, have the bytes that they had.
    fn unchanged(&self, parts: &[PartRecord]) -> Result<usize> {
        let is_unchanged = |part: &PartRecord| match &part.checked {
            Some(known) => Ok(self.check(known.bytes.clone())? == *known),
            None => Ok(false),
        };
        let mut count = 0;
        // Those after a changed one need not be read.
        for some in parts.chunks(4 * self.run.threads) {
            let verdicts = self.run.map_in_parallel(some, is_unchanged)?;
            count += verdicts.iter().take_while(|is_unchanged| **is_unchanged).count();
            if verdicts.contains(&false) {
                break;
            }
        }
        Ok(count)
    }

    /// Whether `record` holds, with no need to read anything.
    pub fn is_surely(&self, record: &FileRecord) -> bool {
        record.is_trustworthy && record.version == self.listed.version
    }

    /// Its record now, with as many parts of the `old` one as still hold. Only a file that comes
    /// with its `source` is cut.
    pub fn record(
        &self,
        old: Option<FileRecord>,
        source: Option<&dyn FileSource>,
    ) -> Result<FileRecord> {
        let Listed { version, is_trustworthy, .. } = *self.listed;
        let mut parts = Vec::new();
        let mut stays_whole = false;
        if let Some(old) = old {
            let is_as_long = old.version.length == version.length;
            let may_keep_any = is_as_long || old.parts[0].stands_alone();
            let unchanged = if may_keep_any { self.unchanged(&old.parts)? } else { 0 };
            if is_as_long && unchanged == old.parts.len() {
                return Ok(FileRecord { version, is_trustworthy, ..old });
            }
            stays_whole = old.stays_whole;
            parts.extend(old.parts.into_iter().take(unchanged).take_while(|it| it.stands_alone()));
        }
        let start = parts.last().and_then(|last: &PartRecord| last.part.as_ref()?.next_start);
        let rest = self.cut(source.filter(|_| !stays_whole), start)?;
        if rest.is_empty() {
            let checked = (!is_trustworthy).then(|| self.check(0..version.length)).transpose()?;
            parts = vec![PartRecord::new(None, checked)];
        }
        let record = |(number, part): (usize, Part)| {
            // The first also covers the header.
            let first = if number == 0 { 0 } else { part.range.start };
            let checked = self.check(first..version.length.min(part.range.end + MARGIN_BYTES))?;
            Ok(PartRecord::new(Some(part), Some(checked)))
        };
        parts.extend(self.run.map_in_parallel((parts.len()..).zip(rest), record)?);
        Ok(FileRecord { version, is_trustworthy, parts, stays_whole, notes: Vec::new() })
    }

    /// The parts from the record at `start`, or from the first. None if it is to stay whole.
    fn cut(&self, source: Option<&dyn FileSource>, start: Option<u64>) -> Result<Vec<Part>> {
        let length = self.listed.version.length;
        let source = source.and_then(FileSource::as_splittable);
        let Some(source) = source.filter(|_| length > LEAST_CUT_BYTES) else {
            return Ok(Vec::new());
        };
        let parts = source.parts_from(start, PART_BYTES)?;
        // Otherwise the reader has seen other bytes than those of the file that was listed.
        let ends_with_the_file = parts.last().is_some_and(|last| last.range.end == length);
        Ok(if ends_with_the_file { parts } else { Vec::new() })
    }

    /// What is sure of `record`, now that the file has been read. A part that may have changed
    /// meanwhile loses its id, so nothing that was made from it is used again.
    pub fn confirmed(&self, mut record: FileRecord) -> Result<Option<FileRecord>> {
        let now = self.storage.stat(&self.listed.path).ok().map(|found| found.version);
        let has_moved = now != Some(record.version);
        if !has_moved && record.is_trustworthy {
            return Ok(Some(record));
        }
        let unchanged = if now.is_some() { self.unchanged(&record.parts)? } else { 0 };
        if !has_moved && unchanged == record.parts.len() {
            return Ok(Some(record));
        }
        let kept = record.parts.iter().take(unchanged).take_while(|it| it.stands_alone()).count();
        record.parts.truncate(kept);
        // A last part that matches nothing, so that the rest is cut anew.
        record.parts.push(PartRecord::new(None, None));
        record.is_trustworthy = false;
        Ok((kept > 0).then_some(record))
    }
}
