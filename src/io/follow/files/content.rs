//! What a file holds, be it compressed or not. A file and its compressed copy have the same
//! content.

use std::io::{self, Read};
use std::sync::Arc;

use crate::io::cutter::PIECE_BYTES;
use crate::io::follow::reading::{Kind, Reading};
use crate::pipeline::Run;
use crate::storage::archive::{TELLING_BYTES, is_archive};
use crate::storage::version::Prefix;
use crate::storage::{Input, Object, Version};
use crate::{Error, Result};

/// Enough to tell a format by.
const KIND_BYTES: u64 = 4096;

#[derive(Clone)]
pub(in crate::io::follow) struct Content {
    pub path: String,
    /// It stays the same file when it is renamed or removed.
    pub file: Arc<dyn Object>,
    pub is_packed: bool,
}

/// How some content compares with a prefix.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Comparison {
    /// It starts with the prefix, and has this byte next.
    Starts {
        next: Option<u8>,
    },
    Shorter,
    Differs,
}

impl Content {
    /// `None` if there is no such file.
    pub fn open(path: &str, reading: &Reading) -> Result<Option<Self>> {
        let file: Arc<dyn Object> = match reading.storage.store_of(path).object(path) {
            Ok(file) => file.into(),
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(None),
            Err(cause) => return Err(reading.storage.unreadable(path, &cause)),
        };
        let head = file.read_range(0, TELLING_BYTES).map_err(|cause| Error::file(path, cause))?;
        Ok(Some(Self { path: path.to_owned(), file, is_packed: is_archive(&head) }))
    }

    pub fn failed(&self, cause: io::Error) -> Error {
        Error::file(&self.path, cause)
    }

    pub fn version(&self) -> Result<Version> {
        self.file.version().map_err(|cause| self.failed(cause))
    }

    pub fn reader(&self, reading: &Reading, run: &Run) -> Result<Box<dyn Read + Send>> {
        if !self.is_packed {
            return Ok(Box::new(FromStart { file: self.file.clone(), offset: 0 }));
        }
        let context = reading.context(run);
        let input = Input::open(context.storage, &self.path)?;
        input.unpack(context.temp_dir, run, |input| input.reader(run))
    }

    /// Up to `most` of its first bytes.
    pub fn head(&self, most: u64, reading: &Reading, run: &Run) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        let read = self.reader(reading, run)?.take(most).read_to_end(&mut bytes);
        read.map_err(|cause| self.failed(cause))?;
        Ok(bytes)
    }

    pub fn kind(&self, reading: &Reading, run: &Run) -> Result<Kind> {
        let mut most = KIND_BYTES;
        loop {
            let head = self.head(most, reading, run)?;
            match reading.kind_of(&self.path, &head)? {
                Kind::TooShort if head.len() as u64 == most => most *= 16,
                kind => return Ok(kind),
            }
        }
    }

    /// Calls `each` with its bytes, a piece at a time, until that gives false.
    pub fn read_through(
        &self,
        reading: &Reading,
        run: &Run,
        mut each: impl FnMut(&[u8]) -> bool,
    ) -> Result<()> {
        let mut reader = self.reader(reading, run)?;
        let mut piece = Vec::new();
        loop {
            run.check()?;
            piece.clear();
            let read = reader.by_ref().take(PIECE_BYTES as u64).read_to_end(&mut piece);
            if read.map_err(|cause| self.failed(cause))? == 0 || !each(&piece) {
                return Ok(());
            }
        }
    }

    /// Up to `most` of its first bytes, and the byte after those.
    pub fn prefix(&self, most: u64, reading: &Reading, run: &Run) -> Result<(Prefix, Option<u8>)> {
        let mut prefix = Prefix::default();
        let mut next = None;
        self.read_through(reading, run, |piece| {
            let wanted = (most - prefix.length).min(piece.len() as u64) as usize;
            prefix.extend(&piece[..wanted]);
            next = piece.get(wanted).copied();
            next.is_none()
        })?;
        Ok((prefix, next))
    }

    pub fn whole(&self, reading: &Reading, run: &Run) -> Result<Prefix> {
        self.prefix(u64::MAX, reading, run).map(|(prefix, _)| prefix)
    }

    pub(super) fn compare(&self, with: Prefix, reading: &Reading, run: &Run) -> Result<Comparison> {
        Ok(match self.prefix(with.length, reading, run)? {
            (own, next) if own == with => Comparison::Starts { next },
            (own, _) if own.length < with.length => Comparison::Shorter,
            _ => Comparison::Differs,
        })
    }
}

struct FromStart {
    file: Arc<dyn Object>,
    offset: u64,
}

impl Read for FromStart {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.file.read_into(buffer, self.offset)?;
        self.offset += length as u64;
        Ok(length)
    }
}
