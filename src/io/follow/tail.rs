//! One followed file. It is known by its identity and not by its name, so a rename changes nothing.

use std::io;
use std::time::{Duration, Instant, SystemTime};

use serde_json::{Value, json};

use super::decoder::{Decoder, Position};
use super::packing::Packing;
use super::reading::Reading;
use super::whole;
use crate::data::Batch;
use crate::io::cutter::PIECE_BYTES;
use crate::io::growing::fact;
use crate::pipeline::Run;
use crate::storage::stored::{MARK_BYTES, mark_before};
use crate::storage::version::checksum;
use crate::storage::{Object, Storage, Version};
use crate::{Error, ErrorKind, Result};

/// How long a writer may go on with a file that was renamed or removed, or leave one unfinished.
const GRACE: Duration = Duration::from_secs(5);

pub(super) struct Tail {
    pub path: String,
    pub identity: (u64, u64),
    /// Kept open if the files are few, so that one can be read to its end after it is removed.
    pub file: Option<Box<dyn Object>>,
    /// Its length and time when it was last looked at, and when it was last read up to there.
    version: (u64, Option<SystemTime>),
    drained_version: Option<(u64, Option<SystemTime>)>,
    /// Since when its name has not led to it, and it has not changed.
    pub gone_since: Option<Instant>,
    /// Whether it was already gone in an earlier run.
    was_gone: bool,
    read_to: u64,
    /// The checksums of its first bytes, and of those before `read_to`. A file that no longer has
    /// them has been truncated or replaced.
    beginning: u32,
    ending: u32,
    packing: Packing,
    decoder: Decoder,
    /// The rest of a file that can only be read whole.
    whole: Option<whole::Rows>,
}

impl Tail {
    pub fn new(path: String, found: &Version, reading: &Reading) -> Self {
        Self {
            path,
            identity: identity(found),
            file: None,
            version: (found.length, found.modified),
            drained_version: None,
            gone_since: None,
            was_gone: false,
            read_to: 0,
            beginning: checksum(&[]),
            ending: checksum(&[]),
            packing: Packing::Plain,
            decoder: Decoder::new(reading),
            whole: None,
        }
    }

    pub fn save(&self) -> Value {
        let Position { offset, lines, rows } = self.decoder.position();
        let Self { path, identity, read_to, beginning, ending, .. } = self;
        let is_drained = self.whole.is_none() && self.decoder.ready.is_empty();
        json!({
            "path": path, "identity": identity, "is_gone": self.gone_since.is_some(),
            "read_to": read_to, "beginning": beginning, "ending": ending,
            "offset": offset, "lines": lines, "rows": rows, "is_drained": is_drained,
        })
    }

    /// Goes on where `saved` left off, if the file at `path` still has what was read then.
    pub fn resume(path: &str, saved: &Value, reading: &Reading) -> Result<Option<Self>> {
        let Ok(file) = reading.storage.store_of(path).object(path) else { return Ok(None) };
        let (read_to, was): (u64, u32) = (fact(saved, "read_to")?, fact(saved, "ending")?);
        let failed = |cause| Error::file(path, cause);
        let mark = |end| mark_before(&*file, end).map_err(failed);
        if mark(read_to)? != Some(was)
            || mark(read_to.min(MARK_BYTES))? != Some(fact(saved, "beginning")?)
        {
            return Ok(None);
        }
        let mut tail = Self::new(path.to_owned(), &file.version().map_err(failed)?, reading);
        let (offset, lines, rows): (u64, _, _) =
            (fact(saved, "offset")?, fact(saved, "lines")?, fact(saved, "rows")?);
        let head = file.read_range(
            0,
            if offset > 0 { PIECE_BYTES.max(offset.min(1 << 22) as usize) } else { 0 },
        );
        tail.decoder.resume(Position { offset, lines, rows }, &head.map_err(failed)?, path)?;
        tail.packing = Packing::of_file(&*file, path)?;
        tail.was_gone = fact(saved, "is_gone")?;
        tail.read_to = if tail.is_whole(reading) { read_to } else { offset };
        tail.ending = mark(tail.read_to)?.unwrap_or(was);
        tail.beginning = mark(tail.read_to.min(MARK_BYTES))?.unwrap_or(was);
        if tail.is_whole(reading) && read_to == tail.version.0 && fact(saved, "is_drained")? {
            tail.drained_version = Some(tail.version);
        }
        Ok(Some(tail))
    }

    pub fn observe(&mut self, found: &Version) {
        let version = (found.length, found.modified);
        if std::mem::replace(&mut self.version, version) != version {
            self.gone_since = self.gone_since.map(|_| Instant::now());
        }
    }

    /// Whether nothing more will be written to it, as far as this query goes.
    fn is_over(&self, reading: &Reading) -> bool {
        let is_still = |since: Instant| match reading.once {
            true => {
                self.was_gone
                    && self
                        .version
                        .1
                        .and_then(|time| time.elapsed().ok())
                        .is_none_or(|age| age > GRACE)
            }
            false => since.elapsed() > GRACE,
        };
        reading.takes_the_end() || self.gone_since.is_some_and(is_still)
    }

    fn is_whole(&self, reading: &Reading) -> bool {
        reading.is_whole || self.packing != Packing::Plain
    }

    /// Whether it is gone, and has been read to its end.
    pub fn is_spent(&self, reading: &Reading) -> bool {
        let is_read = self.is_drained() && self.is_over(reading) && !self.decoder.has_a_remainder();
        self.gone_since.is_some()
            && (is_read || self.file.is_none() && self.decoder.ready.is_empty())
    }

    fn is_drained(&self) -> bool {
        self.drained_version == Some(self.version)
            && self.decoder.ready.is_empty()
            && self.whole.is_none()
    }

    /// Up to `most` of the rows that it had when it was last looked at.
    pub fn take(&mut self, most: usize, reading: &Reading, run: &Run) -> Result<Option<Batch>> {
        loop {
            run.check()?;
            if let Some(batch) = self.decoder.ready.take(most) {
                return Ok(Some(batch));
            } else if let Some(batches) = &mut self.whole {
                match batches.next() {
                    Some(Ok(batch)) => self.decoder.ready.put(batch),
                    Some(Err(error)) => return self.failed_whole(error, reading),
                    None => self.whole = None,
                }
            } else if !self.is_drained() {
                match self.read(reading, run) {
                    Ok(true) => {}
                    Ok(false) => return Ok(None),
                    Err(error) if self.is_whole(reading) => {
                        return self.failed_whole(error, reading);
                    }
                    Err(error) => return Err(error),
                }
            } else if self.decoder.has_a_remainder() && self.is_over(reading) {
                self.decoder.feed(&[], true, &self.path, &reading.columns)?;
            } else {
                return Ok(None);
            }
        }
    }

    /// A file that is still being written is tried again later.
    fn failed_whole(&mut self, error: Error, reading: &Reading) -> Result<Option<Batch>> {
        let age = reading
            .storage
            .stat(&self.path)
            .ok()
            .and_then(|now| now.version.modified?.elapsed().ok());
        self.whole = None;
        self.drained_version = None;
        self.read_to = 0;
        self.beginning = checksum(&[]);
        self.ending = checksum(&[]);
        let may_be_unfinished = age.is_none_or(|age| age < GRACE) && !reading.takes_the_end();
        if may_be_unfinished && error.kind() != ErrorKind::Type { Ok(None) } else { Err(error) }
    }

    /// Reads on. Gives false if the file is out of reach.
    fn read(&mut self, reading: &Reading, run: &Run) -> Result<bool> {
        let path = self.path.clone();
        let opened =
            self.file.is_none().then(|| self.open(&reading.storage)).transpose()?.flatten();
        let Some(file) = self.file.as_deref().or(opened.as_deref()) else { return Ok(false) };
        let failed = |cause| Error::file(&path, cause);
        let overlap = self.read_to.min(MARK_BYTES) as usize;
        if self.read_to < Packing::TELLING_BYTES {
            self.packing = Packing::of_file(file, &path)?;
        }
        let is_whole = self.is_whole(reading);
        let is_at_the_start = self.read_to < MARK_BYTES;
        let left = if is_whole { 0 } else { self.version.0.saturating_sub(self.read_to) };
        let wanted = left.min(self.decoder.appetite() as u64) as usize;
        // In one read, so that the new bytes surely follow the old.
        let bytes =
            file.read_range(self.read_to - overlap as u64, overlap + wanted).map_err(failed)?;
        if bytes.get(..overlap).map(checksum) != Some(self.ending) {
            self.read_to = 0;
            self.ending = checksum(&[]);
            self.decoder = Decoder::new(reading);
            reading.restarts.add(1);
            return Ok(true);
        }
        if is_at_the_start {
            let end = if is_whole {
                self.version.0
            } else {
                self.read_to + (bytes.len() - overlap) as u64
            };
            self.beginning =
                mark_before(file, end.min(MARK_BYTES)).map_err(failed)?.unwrap_or_default();
        }
        if is_whole {
            self.read_to = self.version.0;
            self.drained_version = Some(self.version);
            self.ending = mark_before(file, self.read_to).map_err(failed)?.unwrap_or_default();
            let ready = &mut self.decoder.ready;
            ready.skip += std::mem::take(&mut ready.passed);
            self.whole = (self.read_to > 0)
                .then(|| whole::rows(&path, self.packing, reading, run))
                .transpose()?;
            return Ok(true);
        }
        self.read_to += (bytes.len() - overlap) as u64;
        self.ending = checksum(&bytes[bytes.len().saturating_sub(MARK_BYTES as usize)..]);
        if bytes.len() < overlap + wanted || self.read_to >= self.version.0 {
            self.drained_version = Some(self.version);
        }
        self.decoder.feed(&bytes[overlap..], false, &path, &reading.columns).map(|()| true)
    }

    /// `None` if its name no longer leads to it.
    pub fn open(&self, storage: &Storage) -> Result<Option<Box<dyn Object>>> {
        match storage
            .store_of(&self.path)
            .object(&self.path)
            .and_then(|file| Ok((identity(&file.version()?), file)))
        {
            Ok((own, file)) => Ok((own == self.identity).then_some(file)),
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(cause) => Err(storage.unreadable(&self.path, &cause)),
        }
    }
}

pub(super) fn identity(version: &Version) -> (u64, u64) {
    (version.identity.device, version.identity.inode)
}
