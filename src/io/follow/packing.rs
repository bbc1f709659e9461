//! Whether a file can be read while it grows, as far as its first bytes tell.

use crate::io::registry;
use crate::storage::Object;
use crate::storage::archive::{self, is_archive};
use crate::storage::decoding::Decoding;
use crate::{Error, Result};

/// How one file is stored. Only a plain one can be read as it grows.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Packing {
    Plain,
    /// Or in a tar.
    Compressed,
    /// Parquet, Arrow's file form, or UTF-16.
    Whole,
}

impl Packing {
    pub const TELLING_BYTES: u64 = archive::TELLING_BYTES as u64;

    pub fn of(head: &[u8]) -> Self {
        match () {
            () if is_archive(head) => Self::Compressed,
            () if registry::all()
                .any(|format| format.follow.is_none() && format.has_magic(head))
                || head.starts_with(b"ARROW1")
                || !Decoding::of(head, None).is_utf8() =>
            {
                Self::Whole
            }
            () => Self::Plain,
        }
    }

    pub fn of_file(file: &dyn Object, path: &str) -> Result<Self> {
        let head = file.read_range(0, Self::TELLING_BYTES as usize);
        head.map(|head| Self::of(&head)).map_err(|cause| Error::file(path, cause))
    }
}
