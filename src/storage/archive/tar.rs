//! Recognises a tar, and finds the only file in it.
//!
//! A tar has no index: each entry is a header block and then its data, and blocks of zeros mark the
//! end. So it is read to its end before any row is given, or a query that stops early would take
//! the first of several files for the whole.

use std::io::{self, Read};

use tar::{Archive, Entry, EntryType, Header};

use super::{hint_for_several, is_macos_note};
use crate::pipeline::{CancelHandle, Run};
use crate::storage::Input;
use crate::{Error, Result};

pub(super) const BLOCK_BYTES: usize = 512;

/// A header starts with a name, padded with NULs to this length, and then an octal number.
const NAME_BYTES: usize = 100;

/// GNU's entry types for the label of a volume, and for a folder in an incremental backup.
const VOLUME_LABEL: u8 = b'V';
const LISTED_FOLDER: u8 = b'D';

/// Whether `head` starts with the header of an entry.
pub(super) fn is_header(head: &[u8]) -> bool {
    let Some(block) = head.get(..BLOCK_BYTES) else { return false };
    let header = Header::from_byte_slice(block);
    let has_magic = header.as_ustar().is_some() || header.as_gnu().is_some();
    // The oldest form has no magic word, and only its checksum tells.
    let mut summed = header.clone();
    summed.set_cksum();
    has_magic || block.contains(&0) && header.cksum().ok() == summed.cksum().ok()
}

/// Whether `input` is a tar. It looks at a byte more only while the answer is open, so that the
/// first line of a slow pipe is not held back.
pub(in crate::storage) fn starts_with_tar_header(input: &Input) -> Result<bool> {
    for length in 1..=NAME_BYTES + 1 {
        let head = input.peek(length)?;
        let may_be_header = match head[..] {
            _ if head.len() < length => false,
            [.., mode] if length > NAME_BYTES => matches!(mode, b'0'..=b'7' | b' ' | 0),
            [.., 0, padding] => padding == 0,
            // Text has line ends, and an Arrow stream starts with 0xff.
            [.., letter] => !matches!(letter, b'\n' | b'\r' | 0xff),
            [] => false,
        };
        if !may_be_header {
            return Ok(false);
        }
    }
    Ok(is_header(&input.peek(BLOCK_BYTES)?))
}

/// Where the data of a file is among the bytes of a tar.
#[derive(Clone, Copy)]
pub(super) struct TarEntry {
    pub start: u64,
    pub length: u64,
}

impl TarEntry {
    /// Folders and the notes that macOS adds do not count.
    pub fn only_one_in(tar: &Input, run: &Run) -> Result<Self> {
        let files = first_files(tar.reader(run)?, 2, &run.cancel);
        run.check()?;
        let refused = |cause: String| Error::file(&tar.path, cause);
        let files = files.map_err(|cause| refused(cause.to_string()))?;
        match &files[..] {
            [] => Err(refused("the tar has no file in it".to_owned())),
            [Listed { data: Some(entry), .. }] => Ok(*entry),
            [Listed { name, .. }] => {
                Err(refused(format!("{name} in the tar is a link, a device or a sparse file")))
            }
            [first, second, ..] => Err(refused(format!(
                "the tar has several files, such as {} and {}",
                first.name, second.name
            ))
            .with_hint(hint_for_several(&tar.path))),
        }
    }
}

pub(super) struct Listed {
    pub name: String,
    /// `None` unless the content is stored as one run of bytes.
    pub data: Option<TarEntry>,
}

/// The files of the tar that `bytes` are, up to the `most` that are wanted.
pub(super) fn first_files(
    bytes: Box<dyn Read + Send>,
    most: usize,
    cancel: &CancelHandle,
) -> io::Result<Vec<Listed>> {
    let damaged = |cause| io::Error::other(format!("the tar is truncated or damaged: {cause}"));
    read_headers(Counted { bytes, count: 0, cancel }, most).map_err(damaged)
}

fn read_headers(bytes: Counted, most: usize) -> io::Result<Vec<Listed>> {
    let mut archive = Archive::new(bytes);
    // Another tar may follow the end mark. Reading on also reaches the checksum of a compression.
    archive.set_ignore_zeros(true);
    let mut files = Vec::new();
    let mut end_of_entries = 0;
    for entry in archive.entries()? {
        let mut entry = entry?;
        let data = TarEntry { start: entry.raw_file_position(), length: entry.size() };
        let is_plain = is_stored_plainly(&mut entry)?;
        // The size of a sparse file counts holes that are not stored.
        end_of_entries = data.start.saturating_add(if is_plain { data.length } else { 0 });
        let name = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
        if is_a_file(entry.header().entry_type(), &name) {
            files.push(Listed { name, data: is_plain.then_some(data) });
        }
        if files.len() == most {
            return Ok(files);
        }
    }
    // Without the mark, it may have been cut between two files.
    let bytes_after_entries = archive.into_inner().count.saturating_sub(end_of_entries);
    if bytes_after_entries < BLOCK_BYTES as u64 {
        return Err(io::Error::other("its end mark is missing"));
    }
    Ok(files)
}

fn is_a_file(kind: EntryType, name: &str) -> bool {
    let is_folder = kind.is_dir() || kind.as_byte() == LISTED_FOLDER || name.ends_with('/');
    let is_about_the_tar = kind.is_pax_global_extensions() || kind.as_byte() == VOLUME_LABEL;
    !is_folder && !is_about_the_tar && !is_macos_note(name)
}

fn is_stored_plainly(entry: &mut Entry<Counted>) -> io::Result<bool> {
    let kind = entry.header().entry_type();
    if !kind.is_file() && !kind.is_contiguous() {
        return Ok(false);
    }
    let mut attributes = entry.pax_extensions()?.into_iter().flatten().flatten();
    Ok(!attributes.any(|attribute| attribute.key_bytes().starts_with(b"GNU.sparse.")))
}

/// Counts the bytes that are read, and fails once the work is cancelled.
struct Counted<'a> {
    bytes: Box<dyn Read + Send>,
    count: u64,
    cancel: &'a CancelHandle,
}

impl Read for Counted<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.cancel.check().map_err(io::Error::other)?;
        let length = self.bytes.read(buffer)?;
        self.count += length as u64;
        Ok(length)
    }
}
