//! Where the files of archives are unpacked to: one scratch file, so that thousands of them hold
//! no more descriptors than one.

use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::storage::disk::{scratch, write_at};
use crate::storage::{Object, StoredFile, Terms, Version};

const BLOCK_BYTES: u64 = 1 << 20;

pub(super) struct Scratch {
    file: File,
    /// How much of it has been given out.
    end: Mutex<u64>,
    terms: Terms,
}

impl Scratch {
    pub fn create(terms: &Terms) -> io::Result<Arc<Self>> {
        let file = scratch::create(&terms.temp_dir)?;
        Ok(Arc::new(Self { file, end: Mutex::new(0), terms: terms.clone() }))
    }

    /// Keeps `bytes`, which must be of this `length`. Several threads can do so at once.
    pub fn keep(self: &Arc<Self>, bytes: impl Read, length: u64) -> io::Result<Extent> {
        scratch::check_room(&self.file, length)?;
        let mut end = self.end.lock();
        let range = *end..*end + length;
        *end = range.end;
        drop(end);
        if self.copy(bytes, range.clone())? < range.end {
            return Err(io::Error::other("it is shorter than its archive says"));
        }
        Ok(Extent { home: Home::Scratch(self.clone()), range })
    }

    /// Keeps `bytes`, however many they are.
    pub fn keep_all(self: &Arc<Self>, bytes: impl Read) -> io::Result<Extent> {
        let mut end = self.end.lock();
        let range = *end..self.copy(bytes, *end..u64::MAX)?;
        *end = range.end;
        Ok(Extent { home: Home::Scratch(self.clone()), range })
    }

    /// Gives the offset where the bytes end. It reads on to their end, where checksums are checked.
    fn copy(&self, mut bytes: impl Read, room: Range<u64>) -> io::Result<u64> {
        let mut offset = room.start;
        let mut block = Vec::new();
        loop {
            self.terms.cancel.check().map_err(io::Error::other)?;
            block.clear();
            let length = bytes.by_ref().take(BLOCK_BYTES).read_to_end(&mut block)? as u64;
            if length == 0 {
                return Ok(offset);
            }
            if length > room.end - offset {
                return Err(io::Error::other("it is longer than its archive says"));
            }
            scratch::check_room(&self.file, length)?;
            write_at(&self.file, &block, offset)?;
            offset += length;
        }
    }
}

#[derive(Clone)]
enum Home {
    Archive(Arc<StoredFile>),
    Scratch(Arc<Scratch>),
}

/// A run of bytes, in an archive itself or unpacked from it.
#[derive(Clone)]
pub(super) struct Extent {
    home: Home,
    range: Range<u64>,
}

impl Extent {
    pub fn whole(archive: Arc<StoredFile>) -> Self {
        Self { range: 0..archive.length(), home: Home::Archive(archive) }
    }

    /// Up to `length` of its bytes from `offset` on.
    pub fn part(&self, offset: u64, length: u64) -> Self {
        let start = self.range.start.saturating_add(offset).min(self.range.end);
        let end = start.saturating_add(length).min(self.range.end);
        Self { home: self.home.clone(), range: start..end }
    }

    fn read_into(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        let Range { start, end } = self.part(offset, buffer.len() as u64).range;
        let buffer = &mut buffer[..(end - start) as usize];
        match &self.home {
            Home::Archive(file) => file.read_at(buffer, start),
            Home::Scratch(scratch) => scratch.file.read_into(buffer, start),
        }
    }
}

impl Read for Extent {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.read_into(buffer, 0)?;
        self.range.start += count as u64;
        Ok(count)
    }
}

/// A file of an archive, ready to be read at any offset.
pub(super) struct Member {
    pub bytes: Extent,
    pub version: Version,
}

impl Object for Member {
    fn read_into(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        self.bytes.read_into(buffer, offset)
    }

    fn read_range(&self, offset: u64, length: usize) -> io::Result<Vec<u8>> {
        let left = self.version.length.saturating_sub(offset);
        let mut bytes = vec![0; left.min(length as u64) as usize];
        let count = self.read_into(&mut bytes, offset)?;
        bytes.truncate(count);
        Ok(bytes)
    }

    fn version(&self) -> io::Result<Version> {
        Ok(self.version)
    }
}
