//! Bytes in memory that stand in for a file, such as the text that is made of a sheet.

use std::io;

use super::store::Object;
use super::version::Version;
use crate::pipeline::Reservation;

pub(super) struct Held {
    pub bytes: Vec<u8>,
    /// That of the file that they were made of, but for their length.
    pub version: Version,
    pub _memory: Reservation,
}

impl Held {
    fn range(&self, offset: u64, length: usize) -> &[u8] {
        let rest = self.bytes.get(offset as usize..).unwrap_or_default();
        &rest[..length.min(rest.len())]
    }
}

impl Object for Held {
    fn read_into(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        let bytes = self.range(offset, buffer.len());
        buffer[..bytes.len()].copy_from_slice(bytes);
        Ok(bytes.len())
    }

    fn read_range(&self, offset: u64, length: usize) -> io::Result<Vec<u8>> {
        Ok(self.range(offset, length).to_vec())
    }

    fn version(&self) -> io::Result<Version> {
        Ok(self.version)
    }
}
