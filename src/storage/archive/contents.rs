//! The files of one zip or tar, by name.
//!
//! A zip has an index, and each of its files is unpacked when it is first read. A tar has none, so
//! a compressed one is unpacked whole. No name in an archive ever becomes a path on the disk.

use std::collections::BTreeMap;
use std::io::{self, BufReader};
use std::sync::Arc;

use parking_lot::Mutex;
use zip::{CompressionMethod, ZipArchive};

use super::compression::Compression;
use super::unpacked::{Extent, Member, Scratch};
use super::zip::{UNREADABLE, damaged, is_of_a_document};
use super::{TELLING_BYTES, is_macos_note, tar};
use crate::data::Fingerprint;
use crate::pipeline::CancelHandle;
use crate::storage::stored::FileReader;
use crate::storage::version::Identity;
use crate::storage::{StoredFile, Version};

pub(super) struct Contents {
    /// That of the archive.
    pub version: Version,
    /// By their paths in it, which have no `.` and no slash at either end.
    pub entries: BTreeMap<String, Entry>,
    pub is_a_zip: bool,
}

pub(super) struct Entry {
    length: u64,
    data: Mutex<Data>,
}

enum Data {
    Ready(Extent),
    Zipped { archive: ZipArchive<FileReader>, index: usize },
    Unreadable(&'static str),
}

/// Makes the scratch file, if it is needed.
pub(super) type WithScratch<'a> = &'a dyn Fn() -> io::Result<Arc<Scratch>>;

fn plain_name(name: &str) -> String {
    let parts = name.split(['/', '\\']).filter(|part| !matches!(*part, "" | "." | ".."));
    Vec::from_iter(parts).join("/")
}

impl Contents {
    pub fn read(
        file: Arc<StoredFile>,
        scratch: WithScratch,
        cancel: &CancelHandle,
    ) -> io::Result<Self> {
        let version = file.version_at_opening();
        let head = file.read_vec_at(TELLING_BYTES, 0)?;
        let is_a_zip = head.starts_with(b"PK");
        let entries = match Compression::of(&head) {
            None if is_a_zip => zip_entries(file)?,
            None => tar_entries(Extent::whole(file), cancel)?,
            Some(compression) => {
                let bytes = compression.decompress(Extent::whole(file))?;
                tar_entries(scratch()?.keep_all(bytes)?, cancel)?
            }
        };
        Ok(Self { version, entries, is_a_zip })
    }

    /// The paths below `folder`, without it.
    pub fn below<'a>(&'a self, folder: &str) -> impl Iterator<Item = &'a str> {
        let prefix = if folder.is_empty() { String::new() } else { format!("{folder}/") };
        let later = self.entries.range(prefix.clone()..);
        later.map_while(move |(name, _)| name.strip_prefix(&prefix))
    }

    /// A file changes whenever its archive does.
    pub fn version_of(&self, name: &str) -> Option<Version> {
        let length = self.entries.get(name)?.length;
        let of_name = Fingerprint::of_bytes(name.as_bytes()).short();
        let archive = self.version.identity;
        let identity = Identity { inode: archive.inode ^ of_name, ..archive };
        Some(Version { identity, length, ..self.version })
    }

    pub fn open(&self, name: &str, scratch: WithScratch) -> io::Result<Member> {
        let version = self.version_of(name).ok_or(io::ErrorKind::NotFound)?;
        let mut data = self.entries[name].data.lock();
        let bytes = match &mut *data {
            Data::Ready(bytes) => bytes.clone(),
            Data::Unreadable(cause) => return Err(io::Error::other(*cause)),
            Data::Zipped { archive, index } => {
                let unpacking = archive.by_index(*index).map_err(damaged)?;
                scratch()?.keep(unpacking, version.length)?
            }
        };
        *data = Data::Ready(bytes.clone());
        Ok(Member { bytes, version })
    }
}

fn zip_entries(file: Arc<StoredFile>) -> io::Result<BTreeMap<String, Entry>> {
    let archive = ZipArchive::new(FileReader { range: 0..file.length(), file }).map_err(damaged)?;
    let repeated = || io::Error::other("the zip has two files of one name");
    if archive.has_duplicate_names() {
        return Err(repeated());
    }
    let mut entries = BTreeMap::new();
    for index in 0..archive.len() {
        let entry = archive.by_index_data(index).map_err(damaged)?;
        let name = entry.name().map_err(damaged)?;
        if is_of_a_document(&name) {
            return Err(io::Error::other("this is an office document, and no folder"));
        }
        if entry.is_dir() || is_macos_note(&name) {
            continue;
        }
        let methods = [CompressionMethod::DEFLATE, CompressionMethod::STORE];
        let data = match !entry.encrypted() && methods.contains(&entry.compression()) {
            _ if entry.is_symlink() => Data::Unreadable("it is a link"),
            true => Data::Zipped { archive: archive.clone(), index },
            false => Data::Unreadable(UNREADABLE),
        };
        let entry = Entry { length: entry.size(), data: data.into() };
        if entries.insert(plain_name(&name), entry).is_some() {
            return Err(repeated());
        }
    }
    Ok(entries)
}

/// Of two files with one name the later counts, as it does when a tar is unpacked.
fn tar_entries(tar: Extent, cancel: &CancelHandle) -> io::Result<BTreeMap<String, Entry>> {
    let bytes = BufReader::with_capacity(1 << 18, tar.clone());
    let files = tar::first_files(Box::new(bytes), usize::MAX, cancel)?;
    let entry = |file: tar::Listed| {
        let data = match file.data {
            Some(data) => Data::Ready(tar.part(data.start, data.length)),
            None => Data::Unreadable("it is a link, a device or a sparse file"),
        };
        let length = file.data.map_or(0, |data| data.length);
        (plain_name(&file.name), Entry { length, data: data.into() })
    };
    Ok(files.into_iter().map(entry).collect())
}
