//! A file as it was when it was opened. Any number of threads read it at their own offsets.
//!
//! It may grow meanwhile, as a log does. After any other change a read is an error, since the new
//! bytes would be taken apart by the layout of the old.

use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::sync::Arc;

use super::store::Object;
use super::version::{Difference, Version, checksum};

/// How many bytes tell whether a file still has what was read or written.
pub(crate) const MARK_BYTES: u64 = 1024;

/// The checksum of the bytes just before `end`, if the file is so long.
pub(crate) fn mark_before(file: &dyn Object, end: u64) -> io::Result<Option<u32>> {
    let wanted = end.min(MARK_BYTES);
    let bytes = file.read_range(end - wanted, wanted as usize)?;
    Ok((bytes.len() as u64 == wanted).then(|| checksum(&bytes)))
}

pub(crate) struct StoredFile {
    object: Box<dyn Object>,
    version: Version,
    /// A longer file is taken to have been appended to if it still has this mark at its old end.
    ending: Option<u32>,
}

impl StoredFile {
    pub fn new(object: impl Object + 'static) -> io::Result<Self> {
        Self::of(Box::new(object))
    }

    pub fn of(object: Box<dyn Object>) -> io::Result<Self> {
        let version = object.version()?;
        Ok(Self { ending: mark_before(&*object, version.length)?, version, object })
    }

    /// The one that it had when it was opened.
    pub fn version_at_opening(&self) -> Version {
        self.version
    }

    /// The length that it had when it was opened.
    pub fn length(&self) -> u64 {
        self.version.length
    }

    /// Fills `buffer` from `offset` on, unless the file ends first. Gives the number of bytes read.
    pub fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        self.checked(self.object.read_into(buffer, offset))
    }

    /// Up to `length` bytes from `offset` on.
    pub fn read_vec_at(&self, length: usize, offset: u64) -> io::Result<Vec<u8>> {
        self.checked(self.object.read_range(offset, length))
    }

    pub fn is_remote(&self) -> bool {
        self.object.is_remote()
    }

    /// See [`Object::will_read`].
    pub fn will_read(&self, range: Range<u64>) {
        self.object.will_read(range);
    }

    /// See [`Object::holding`].
    pub fn holding(&self, ranges: &[Range<u64>]) -> Option<Self> {
        Some(Self { object: self.object.holding(ranges)?, ..*self })
    }

    /// The check comes after the read, so that it covers a change during the read too.
    fn checked<T>(&self, outcome: io::Result<T>) -> io::Result<T> {
        let now = self.object.version().map_err(|cause| match cause.kind() {
            io::ErrorKind::NotFound => disturbed("was removed"),
            _ => cause,
        })?;
        match now.since(&self.version) {
            Difference::None => outcome,
            Difference::Longer if self.has_its_old_ending()? => outcome,
            Difference::Longer | Difference::Rewritten => Err(disturbed("changed")),
            Difference::Shorter => Err(disturbed("shrank")),
            Difference::Replaced => Err(disturbed("was replaced")),
            Difference::Removed => Err(disturbed("was removed or replaced")),
        }
    }

    fn has_its_old_ending(&self) -> io::Result<bool> {
        Ok(mark_before(&*self.object, self.version.length)? == self.ending)
    }
}

fn disturbed(how: &str) -> io::Error {
    io::Error::other(format!("the file {how} while it was being read"))
}

/// The rest of a part of a file, read without moving a position that its other readers share.
#[derive(Clone)]
pub(crate) struct FileReader {
    pub file: Arc<StoredFile>,
    pub range: Range<u64>,
}

impl Read for FileReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let left = self.range.end.saturating_sub(self.range.start);
        let wanted = left.min(buffer.len() as u64) as usize;
        if wanted > 0 && self.file.read_at(&mut buffer[..wanted], self.range.start)? < wanted {
            return Err(disturbed("shrank"));
        }
        self.range.start += wanted as u64;
        Ok(wanted)
    }
}

/// Positions are offsets in the file.
impl Seek for FileReader {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let offset = match to {
            SeekFrom::Start(offset) => Some(offset),
            SeekFrom::End(step) => self.range.end.checked_add_signed(step),
            SeekFrom::Current(step) => self.range.start.checked_add_signed(step),
        };
        self.range.start = offset.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.range.start)
    }
}
