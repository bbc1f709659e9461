//! Reads at a given offset, so that many threads can share one open file.

use std::fs::File;
use std::io;
use std::path::PathBuf;

use crate::storage::store::Object;
use crate::storage::version::{Identity, Version};

impl Object for File {
    fn read_into(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        read_at(self, buffer, offset)
    }

    fn read_range(&self, offset: u64, length: usize) -> io::Result<Vec<u8>> {
        read_vec_at(self, length, offset)
    }

    fn version(&self) -> io::Result<Version> {
        Ok(Version::of(&self.metadata()?))
    }
}

/// A file that is opened for each read, so that a set can have more files than a process has
/// descriptors.
pub(super) struct Reopened {
    place: PathBuf,
    identity: Identity,
}

impl Reopened {
    pub fn new(place: PathBuf, identity: Identity) -> Self {
        Self { place, identity }
    }

    /// Whatever has taken the file's place is not read, since no policy has been asked about it.
    fn open(&self) -> io::Result<File> {
        let file = File::open(&self.place)?;
        match file.version()?.identity == self.identity {
            true => Ok(file),
            false => Err(io::Error::other("the file was replaced while it was being read")),
        }
    }
}

impl Object for Reopened {
    fn read_into(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        self.open()?.read_into(buffer, offset)
    }

    fn read_range(&self, offset: u64, length: usize) -> io::Result<Vec<u8>> {
        self.open()?.read_range(offset, length)
    }

    fn version(&self) -> io::Result<Version> {
        Ok(Version::of(&self.place.metadata()?))
    }
}

fn read_at(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
    #[cfg(unix)]
    let read_some = std::os::unix::fs::FileExt::read_at;
    #[cfg(windows)]
    let read_some = std::os::windows::fs::FileExt::seek_read;
    fill(buffer.len(), |filled| read_some(file, &mut buffer[filled..], offset + filled as u64))
}

#[cfg(feature = "archives")]
pub(in crate::storage) fn write_at(file: &File, bytes: &[u8], offset: u64) -> io::Result<()> {
    #[cfg(unix)]
    let write_some = std::os::unix::fs::FileExt::write_at;
    #[cfg(windows)]
    let write_some = std::os::windows::fs::FileExt::seek_write;
    let count = fill(bytes.len(), |done| write_some(file, &bytes[done..], offset + done as u64))?;
    if count < bytes.len() { Err(io::ErrorKind::WriteZero.into()) } else { Ok(()) }
}

/// The new vector is not zeroed first.
fn read_vec_at(file: &File, length: usize, offset: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(length)?;
    #[cfg(unix)]
    let filled = fill(length, |filled| {
        let unused = rustix::buffer::spare_capacity(&mut bytes);
        Ok(rustix::io::pread(file, unused, offset + filled as u64)?)
    })?;
    #[cfg(not(unix))]
    let filled = {
        bytes.resize(length, 0);
        read_at(file, &mut bytes, offset)?
    };
    bytes.truncate(filled.min(length));
    Ok(bytes)
}

/// Calls `read_some(bytes so far)` until there are `length` bytes, or it gives no more.
fn fill(length: usize, mut read_some: impl FnMut(usize) -> io::Result<usize>) -> io::Result<usize> {
    let mut filled = 0;
    while filled < length {
        match read_some(filled) {
            Ok(0) => break,
            Ok(count) => filled += count,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    Ok(filled)
}
