//! What the engine asks of a place that holds files.

use std::io::{self, Read, Write};
use std::ops::Range;

use super::version::Version;
use crate::pipeline::Run;
use crate::{Error, Result};

/// Paths are as the user wrote them.
pub(crate) trait Store: Send + Sync {
    /// The files that a folder or a pattern stands for, in the order of their names.
    fn list(&self, pattern: &str, run: &Run) -> Result<Vec<String>>;

    /// The names of the files and folders directly in `folder`, in no order.
    fn names_in(&self, folder: &str) -> io::Result<Vec<String>>;

    fn stat(&self, path: &str) -> io::Result<Stat>;

    /// The file that is at `path` now, to read ranges of.
    fn object(&self, path: &str) -> io::Result<Box<dyn Object>>;

    /// As [`object`](Self::object), for a path that may also be a pipe. A file that `is_one_of_many`
    /// should hold no scarce resource between reads.
    fn open(&self, path: &str, is_one_of_many: bool) -> Result<Opened>;

    /// Starts a file that is to take the place of any at `path`.
    fn put(&self, path: &str) -> io::Result<Box<dyn Upload>>;

    /// The error for a `path` that `cause` keeps from being read.
    fn unreadable(&self, path: &str, cause: &io::Error) -> Error;
}

pub(crate) struct Stat {
    pub kind: FileKind,
    pub version: Version,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum FileKind {
    File,
    Folder,
    /// A pipe or a device.
    Stream,
}

pub(crate) enum Opened {
    Object(Box<dyn Object>),
    Stream(Box<dyn Read + Send>),
}

/// An open file, which any number of threads read at their own offsets. It may change meanwhile.
pub(crate) trait Object: Send + Sync {
    /// Fills `buffer` from `offset` on, unless the file ends first. Gives the number of bytes read.
    fn read_into(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize>;

    /// Up to `length` bytes from `offset` on.
    fn read_range(&self, offset: u64, length: usize) -> io::Result<Vec<u8>>;

    /// The file's version now.
    fn version(&self) -> io::Result<Version>;

    /// Whether each read waits for a network, so that a few large ones beat many small ones.
    fn is_remote(&self) -> bool {
        false
    }

    /// Is told that `range` will soon be read.
    fn will_read(&self, _range: Range<u64>) {}

    /// The same file, which fetches these `ranges` now and has them until it is dropped. `None` if
    /// that would gain nothing.
    fn holding(&self, _ranges: &[Range<u64>]) -> Option<Box<dyn Object>> {
        None
    }
}

/// A file that is being written. Dropping it discards it.
pub(crate) trait Upload: Write + Send {
    /// Whether a reader gets the bytes as they are written, as that of a pipe does.
    fn is_in_place(&self) -> bool;

    /// Puts `start` in the place of the first `old_length` bytes.
    fn replace_start(&mut self, old_length: u64, start: &[u8]) -> io::Result<()>;

    /// Puts the file in its place, unless `run` is cancelled.
    fn publish(self: Box<Self>, run: &Run) -> io::Result<()>;
}
