//! Packed input: gzip, Zstandard, bzip2 or xz, a zip of one file, and a tar of one file, which may
//! itself be in any of those. The content tells which it is, and never the name.
//!
//! `compression` undoes a stream, and `zip` and `tar` find the only file in theirs. An archive
//! that is named as one is also a `folder`, whose `contents` are `unpacked` as they are read.

mod compression;
#[cfg(feature = "archives")]
mod contents;
#[cfg(feature = "archives")]
mod folder;
mod tar;
#[cfg(feature = "archives")]
mod unpacked;
mod zip;

use std::io::{self, Read};

use self::compression::Compression;
#[cfg(feature = "archives")]
pub(super) use self::folder::Archives;
use self::tar::TarEntry;
pub(super) use self::tar::starts_with_tar_header;
pub(super) use self::zip::only_zip_entry;
use super::Input;
use crate::Result;
use crate::pipeline::Run;

/// Enough of a file for [`is_archive`].
pub(crate) const TELLING_BYTES: usize = tar::BLOCK_BYTES;

/// Whether a file that starts with `head` is packed in any of these ways.
pub(crate) fn is_archive(head: &[u8]) -> bool {
    Compression::of(head).is_some() || head.starts_with(b"PK\x03\x04") || tar::is_header(head)
}

/// How to get from the stored bytes to those of the file inside.
#[derive(Clone, Copy)]
pub(crate) struct Codec {
    compression: Option<Compression>,
    /// Where the file is, if the decompressed bytes are a tar.
    tar_entry: Option<TarEntry>,
}

impl From<Compression> for Codec {
    fn from(compression: Compression) -> Self {
        Self { compression: Some(compression), tar_entry: None }
    }
}

impl Codec {
    /// The codec of `input` if it is a compressed stream, given its first few bytes.
    pub(crate) fn of_stream(input: &Input, start: &[u8]) -> Result<Option<Self>> {
        let head = input.peek(Compression::magic_bytes(start))?;
        Ok(Compression::of(&head).map(Self::from))
    }

    /// The codec that leads on to the only file in `tar`, which is read to its end.
    pub(crate) fn of_tar(tar: &Input, run: &Run) -> Result<Self> {
        let compression = tar.codec().and_then(|codec| codec.compression);
        Ok(Self { compression, tar_entry: Some(TarEntry::only_one_in(tar, run)?) })
    }

    pub fn name(self) -> &'static str {
        self.compression.map_or("tar", Compression::name)
    }

    pub(crate) fn decompress(
        self,
        stored: impl Read + Send + 'static,
    ) -> io::Result<Box<dyn Read + Send>> {
        let mut bytes = match self.compression {
            Some(compression) => compression.decompress(stored)?,
            None => Box::new(stored),
        };
        let Some(TarEntry { start, length }) = self.tar_entry else { return Ok(bytes) };
        io::copy(&mut bytes.by_ref().take(start), &mut io::sink())?;
        Ok(Box::new(bytes.take(length)))
    }
}

/// Whether an entry is one that macOS adds for a file's attributes or a folder's view.
fn is_macos_note(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or_default();
    path.starts_with("__MACOSX/") || name.starts_with("._") || name.ends_with(".DS_Store")
}

/// The next step for an archive at `path` that has several files, and was opened as one.
fn hint_for_several(path: &str) -> String {
    #[cfg(feature = "archives")]
    if folder::is_named_as_archive(path) {
        return "it is a folder: put /* after its name, as in 'exports/*.zip/*'".to_owned();
    }
    format!("unpack {path}, or give it a name that ends in .zip, .tar or .tar.gz")
}
