//! The bytes of a page, which are unpacked only as far as they are read.

use arrow::buffer::Buffer;
use bytes::Bytes;
use parquet::errors::Result;

use super::runs::ends_early;
use super::snappy::Snappy;

pub(super) struct PageBytes {
    /// Those that are unpacked and not yet read.
    pub ready: Buffer,
    rest: Option<Snappy>,
}

impl PageBytes {
    pub fn new(stored: Bytes, is_snappy: bool) -> Result<Self> {
        Ok(match is_snappy && !stored.is_empty() {
            true => Self { ready: Buffer::default(), rest: Some(Snappy::new(stored)?) },
            false => Self { ready: stored.into(), rest: None },
        })
    }

    /// Makes `wanted` bytes ready, or else all that are left. Tells whether there are so many.
    pub fn fill(&mut self, wanted: usize) -> Result<bool> {
        if self.ready.len() < wanted
            && let Some(rest) = self.rest.as_mut().filter(|rest| !rest.has_ended())
        {
            self.ready = rest.more(self.ready.len(), wanted)?;
        }
        Ok(self.ready.len() >= wanted)
    }

    pub fn take(&mut self, count: usize) -> Result<Buffer> {
        if !self.fill(count)? {
            return Err(ends_early());
        }
        let taken = self.ready.slice_with_length(0, count);
        self.ready.advance(count);
        Ok(taken)
    }

    pub fn into_rest(mut self) -> Result<Buffer> {
        self.fill(usize::MAX)?;
        Ok(self.ready)
    }
}
