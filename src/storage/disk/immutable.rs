//! A file of a database, which is written once. Each block is checked against its checksum when
//! it is first read, so damage gives an error and never other values.

use std::fs::{self, File};
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::storage::store::Object;
use crate::storage::version::{Version, checksum};

/// A part of the format of a database.
const BLOCK_BYTES: usize = 32 << 10;

pub(crate) struct ImmutableFile {
    pub number: i64,
    pub path: PathBuf,
    pub length: u64,
    pub checksums: Vec<u32>,
    is_checked: Vec<AtomicBool>,
    /// No commit names it yet, so it is removed when it is dropped.
    is_draft: AtomicBool,
}

impl ImmutableFile {
    pub(super) fn draft(number: i64, path: PathBuf, bytes: &[u8]) -> Self {
        let checksums = bytes.chunks(BLOCK_BYTES).map(checksum).collect();
        let file = Self::new(number, path, bytes.len() as u64, checksums);
        file.is_draft.store(true, Ordering::Relaxed);
        file
    }

    /// Fails unless it is there, with this `length`.
    pub fn committed(
        number: i64,
        path: PathBuf,
        length: u64,
        checksums: Vec<u32>,
    ) -> io::Result<Self> {
        let has_all_blocks = checksums.len() as u64 == length.div_ceil(BLOCK_BYTES as u64);
        if fs::metadata(&path)?.len() != length || !has_all_blocks {
            return Err(io::Error::other("it has not the length that it was written with"));
        }
        Ok(Self::new(number, path, length, checksums))
    }

    fn new(number: i64, path: PathBuf, length: u64, checksums: Vec<u32>) -> Self {
        let is_checked = checksums.iter().map(|_| AtomicBool::new(false)).collect();
        Self { number, path, length, checksums, is_checked, is_draft: AtomicBool::new(false) }
    }

    pub fn keep(&self) {
        self.is_draft.store(false, Ordering::Relaxed);
    }

    /// It is opened for each read, since a table may have more files than a process has
    /// descriptors.
    pub fn reader(self: &Arc<Self>) -> io::Result<impl Object + use<>> {
        Ok(Reader { version: Version::of(&fs::metadata(&self.path)?), file: self.clone() })
    }

    /// Checks the blocks that `bytes`, which were read at `offset`, are in.
    fn check(&self, open: &File, bytes: &[u8], offset: usize) -> io::Result<()> {
        let blocks = offset / BLOCK_BYTES..(offset + bytes.len()).div_ceil(BLOCK_BYTES);
        for block in blocks.take_while(|&block| block < self.checksums.len()) {
            if self.is_checked[block].load(Ordering::Relaxed) {
                continue;
            }
            let start = block * BLOCK_BYTES;
            let length = BLOCK_BYTES.min(self.length as usize - start);
            let whole = start.checked_sub(offset).and_then(|at| bytes.get(at..at + length));
            let found = match whole {
                Some(whole) => checksum(whole),
                None => checksum(&open.read_range(start as u64, length)?),
            };
            if found != self.checksums[block] {
                let cause = format!("the database is damaged: the bytes from {start} have changed");
                return Err(io::Error::other(cause));
            }
            self.is_checked[block].store(true, Ordering::Relaxed);
        }
        Ok(())
    }
}

impl Drop for ImmutableFile {
    fn drop(&mut self) {
        if *self.is_draft.get_mut() {
            _ = fs::remove_file(&self.path);
        }
    }
}

struct Reader {
    file: Arc<ImmutableFile>,
    /// The checksums answer for the bytes, so a change of its times or its owner is none.
    version: Version,
}

impl Object for Reader {
    fn read_into(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        let open = File::open(&self.file.path)?;
        let length = open.read_into(buffer, offset)?;
        self.file.check(&open, &buffer[..length], offset as usize).map(|()| length)
    }

    fn read_range(&self, offset: u64, length: usize) -> io::Result<Vec<u8>> {
        let open = File::open(&self.file.path)?;
        let bytes = open.read_range(offset, length)?;
        self.file.check(&open, &bytes, offset as usize).map(|()| bytes)
    }

    fn version(&self) -> io::Result<Version> {
        Ok(self.version)
    }
}
