//! A pack is a file of blocks, and a block is an encoded batch with a checksum.

use std::fs::File;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::storage::disk::scratch;
use crate::storage::{Object, checksum};
use crate::{Error, Result};

pub(super) struct Pack {
    /// What names it in its view's folder. `None` for a temporary file.
    pub number: Option<u64>,
    file: File,
    length: Mutex<u64>,
    is_damaged: AtomicBool,
}

/// Where a block is in its pack.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Extent {
    pub offset: u64,
    pub bytes: usize,
    checksum: u32,
}

#[derive(Clone)]
pub(super) struct Block {
    pub pack: Arc<Pack>,
    pub extent: Extent,
}

/// Some rows of a block. Small pieces share one.
#[derive(Clone)]
pub(in crate::views) struct Slice {
    pub(super) block: Block,
    pub(super) rows: Range<usize>,
}

impl Pack {
    pub fn new(number: Option<u64>, file: File, length: u64) -> Arc<Self> {
        Arc::new(Self { number, file, length: length.into(), is_damaged: false.into() })
    }

    pub fn length(&self) -> u64 {
        *self.length.lock()
    }

    pub fn is_damaged(&self) -> bool {
        self.is_damaged.load(Ordering::Relaxed)
    }

    pub fn append(self: &Arc<Self>, bytes: &[u8]) -> Result<Block> {
        let mut length = self.length.lock();
        scratch::append(&self.file, bytes).map_err(cannot_write)?;
        let extent = Extent { offset: *length, bytes: bytes.len(), checksum: checksum(bytes) };
        *length += bytes.len() as u64;
        Ok(Block { pack: self.clone(), extent })
    }
}

const STATE: &str = "the state of a materialised view";

pub(super) fn cannot_write(cause: std::io::Error) -> Error {
    Error::file(STATE, format_args!("it cannot be written: {cause}"))
}

impl Block {
    /// What tells it from the others, for as long as its pack lives.
    pub fn address(&self) -> (usize, u64) {
        (Arc::as_ptr(&self.pack).addr(), self.extent.offset)
    }

    pub fn bytes(&self) -> Result<Vec<u8>> {
        let bytes = self.pack.file.read_range(self.extent.offset, self.extent.bytes).ok();
        bytes.filter(|bytes| checksum(bytes) == self.extent.checksum).ok_or_else(|| {
            self.pack.is_damaged.store(true, Ordering::Relaxed);
            Error::file(STATE, "it is damaged")
        })
    }
}

impl Slice {
    pub fn rows(&self) -> usize {
        self.rows.len()
    }
}
