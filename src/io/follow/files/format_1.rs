//! Migrates the files of a checkpoint of format 1, which has no checksum of all that was consumed.
//! It has one of a file's first 1,024 bytes, and one of those before where reading stopped.

use std::io::{self, Read};

use foldhash::HashSet;
use serde::Deserialize;

use super::content::Content;
use super::ledger::{Entry, Ledger, Place};
use super::neighbours::Neighbours;
use crate::Result;
use crate::io::follow::decoder::{Position, Progress};
use crate::io::follow::reading::Reading;
use crate::pipeline::Run;
use crate::storage::Version;
use crate::storage::stored::{MARK_BYTES, mark_before};
use crate::storage::version::{Identity, Prefix, checksum};

#[derive(Deserialize)]
pub(super) struct SavedFile {
    path: String,
    /// Its device and its inode.
    identity: (u64, u64),
    is_gone: bool,
    read_to: u64,
    beginning: u32,
    ending: u32,
    offset: u64,
    lines: usize,
    rows: usize,
}

pub(super) fn ledger_of(files: Vec<SavedFile>, reading: &Reading, run: &Run) -> Result<Ledger> {
    let mut ledger = Ledger::default();
    let mut neighbours = Neighbours::default();
    let paths = HashSet::from_iter(files.iter().map(|saved| saved.path.clone()));
    for saved in files {
        let mut content = saved.content_at(&saved.path, reading, run)?;
        // A file that was copied back has a new identity, and one that was rotated a new name.
        let is_it = |version: &Version| {
            let Identity { device, inode, .. } = version.identity;
            (device, inode) == saved.identity
        };
        if !reading.storage.stat(&saved.path).is_ok_and(|found| is_it(&found.version))
            && let Some(path) = neighbours.with_inode(&saved.path, saved.identity, reading)
        {
            content = saved.content_at(&path, reading, run)?.or(content);
        }
        // One that was compressed or copied has both.
        for copy in neighbours.namesakes(&saved.lost(), reading) {
            if content.is_none() && !saved.is_gone && !paths.contains(&copy.path) {
                content = saved.content_at(&copy.path, reading, run)?;
            }
        }
        let entry = match content {
            Some(content) => saved.found(&content, reading, run)?,
            None if saved.is_gone => continue,
            None => saved.lost(),
        };
        ledger.add(entry);
    }
    Ok(ledger)
}

impl SavedFile {
    /// The file at `path`, if it still has what was read.
    fn content_at(&self, path: &str, reading: &Reading, run: &Run) -> Result<Option<Content>> {
        let Some(content) = Content::open(path, reading)? else { return Ok(None) };
        let stored = |end| mark_before(&*content.file, end).map_err(|cause| content.failed(cause));
        let is_it = self.has_marks(stored)?
            || content.is_packed
                && self.has_marks(|end| unpacked_mark(&content, end, reading, run))?;
        Ok(is_it.then_some(content))
    }

    fn has_marks(&self, mark_before: impl Fn(u64) -> Result<Option<u32>>) -> Result<bool> {
        Ok(mark_before(self.read_to.min(MARK_BYTES))? == Some(self.beginning)
            && mark_before(self.read_to)? == Some(self.ending))
    }

    fn entry(&self, version: Version, consumed: Prefix) -> Entry {
        let resume_at = Position { offset: self.offset, lines: self.lines, rows: self.rows };
        Entry {
            progress: Progress { consumed, resume_at, ..Progress::default() },
            rows: (self.offset == 0 && self.rows == 0).then_some(0),
            ..Entry::new(&self.path, version)
        }
    }

    /// A file that was read whole has no offset, and its rows are skipped by their number.
    fn found(&self, content: &Content, reading: &Reading, run: &Run) -> Result<Entry> {
        let length = match self.offset {
            0 if self.rows > 0 && content.is_packed => u64::MAX,
            0 if self.rows > 0 => self.read_to,
            offset => offset,
        };
        let (consumed, _) = content.prefix(length, reading, run)?;
        Ok(Entry { path: content.path.clone(), ..self.entry(content.version()?, consumed) })
    }

    /// No content will match it, so another file at its path is taken for a change.
    fn lost(&self) -> Entry {
        let version = Version {
            identity: Identity::default(),
            length: self.read_to,
            modified: None,
            changed: None,
            has_a_name: false,
        };
        let consumed = Prefix { length: self.read_to, checksum: 0 };
        let place = Place::Missing { was_cleared: false };
        Entry { place, is_drained: true, ..self.entry(version, consumed) }
    }
}

/// As [`mark_before`], for what an archive holds.
fn unpacked_mark(content: &Content, end: u64, reading: &Reading, run: &Run) -> Result<Option<u32>> {
    let length = end.min(MARK_BYTES);
    let mut reader = content.reader(reading, run)?;
    let mut bytes = Vec::new();
    let passed = io::copy(&mut reader.by_ref().take(end - length), &mut io::sink());
    let read = passed.and_then(|_| reader.take(length).read_to_end(&mut bytes));
    let is_whole = read.map_err(|cause| content.failed(cause))? as u64 == length;
    Ok(is_whole.then(|| checksum(&bytes)))
}
