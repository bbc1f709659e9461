//! One version of a remote file, and the [`Object`] that reads it.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use object_store::ObjectMeta;

use super::bucket::{Bucket, e_tag_of};
use super::failure::Attempt;
use super::fetches::{Fetch, Fetches};
use super::web::WebFile;
use crate::data::Fingerprint;
use crate::storage::version::Identity;
use crate::storage::{Object, Version};

/// Ranges with no more than this between them are fetched as one.
const MERGED_GAP: u64 = 128 << 10;

/// Every reader looks at both ends of a file first, and often needs no more than this of each.
const END_BYTES: u64 = 64 << 10;

pub(super) struct RemoteFile {
    pub version: Version,
    pub origin: Origin,
}

pub(super) enum Origin {
    Bucket {
        bucket: Arc<Bucket>,
        meta: ObjectMeta,
    },
    Web(Box<WebFile>),
    /// It was downloaded whole.
    Copy(File),
}

/// An object is only ever replaced, so each `tag` of it is a file of its own that has long been
/// finished.
pub(super) fn version_of(
    url: &str,
    tag: &[u8],
    length: u64,
    modified: Option<SystemTime>,
) -> Version {
    let place = Fingerprint::of_bytes(url.as_bytes());
    let content = Fingerprint::of_bytes(tag).and(Fingerprint::of_bytes(&length.to_le_bytes()));
    let modified = modified.map(|time| time.max(SystemTime::UNIX_EPOCH));
    // With no tag, only the time tells two versions apart.
    let born = modified.filter(|_| tag.is_empty());
    Version {
        identity: Identity { device: place.short(), inode: content.short(), born },
        length,
        modified,
        changed: Some(SystemTime::UNIX_EPOCH),
        has_a_name: true,
    }
}

impl RemoteFile {
    pub fn in_bucket(url: &str, bucket: Arc<Bucket>, meta: ObjectMeta) -> Self {
        // A listing has fractions of a second, and a header has none.
        let seconds = Duration::from_secs(meta.last_modified.timestamp().max(0) as u64);
        let tag = e_tag_of(&meta).unwrap_or_default().as_bytes();
        let version = version_of(url, tag, meta.size, Some(SystemTime::UNIX_EPOCH + seconds));
        Self { version, origin: Origin::Bucket { bucket, meta } }
    }

    /// Exactly these bytes of this version, or a failure.
    pub async fn get(self: Arc<Self>, range: Range<u64>) -> Attempt<Bytes> {
        match &self.origin {
            Origin::Bucket { bucket, meta } => bucket.get(meta, range).await,
            Origin::Web(file) => file.get(range).await,
            Origin::Copy(copy) => {
                Ok(copy.read_range(range.start, (range.end - range.start) as usize)?.into())
            }
        }
    }
}

pub(super) struct RemoteObject {
    file: Arc<RemoteFile>,
    fetches: Arc<Fetches>,
    /// The ranges that it was asked to hold, in order.
    held: Vec<Arc<Fetch>>,
}

impl RemoteObject {
    pub fn new(file: Arc<RemoteFile>, fetches: Arc<Fetches>) -> Self {
        Self { file, fetches, held: Vec::new() }
    }

    /// Asks for both its ends at once, or for all of it if it is small.
    pub fn fetch_ends(&self) {
        let length = self.file.version.length;
        if length <= 4 * END_BYTES {
            return self.will_read(0..length);
        }
        self.will_read(0..END_BYTES);
        self.will_read(length - END_BYTES..length);
    }

    fn within_the_file(&self, offset: u64, length: u64) -> Range<u64> {
        let end = self.file.version.length;
        offset.min(end)..offset.saturating_add(length).min(end)
    }

    /// The held fetches that have `range`, if they have all of it.
    fn held_over(&self, range: &Range<u64>) -> Option<Vec<Arc<Fetch>>> {
        let first = self.held.partition_point(|fetch| fetch.range.end <= range.start);
        let mut over = Vec::new();
        let mut covered_to = range.start;
        for fetch in self.held[first..].iter().take_while(|fetch| fetch.range.start < range.end) {
            if fetch.range.start > covered_to {
                return None;
            }
            covered_to = fetch.range.end;
            over.push(fetch.clone());
        }
        (covered_to >= range.end).then_some(over)
    }

    /// Calls `take` with the bytes of `range`, in pieces.
    fn read(&self, range: Range<u64>, mut take: impl FnMut(&[u8])) -> io::Result<()> {
        let fetch = || self.fetches.to_read(&self.file, range.clone());
        for fetch in self.held_over(&range).map_or_else(fetch, Ok)? {
            let bytes = self.fetches.wait_for(&fetch)?;
            let start = range.start.max(fetch.range.start) - fetch.range.start;
            let end = range.end.min(fetch.range.end) - fetch.range.start;
            take(bytes.get(start as usize..end as usize).ok_or(io::ErrorKind::UnexpectedEof)?);
        }
        Ok(())
    }
}

impl Object for RemoteObject {
    fn read_into(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        if let Origin::Copy(copy) = &self.file.origin {
            return copy.read_into(buffer, offset);
        }
        let mut filled = 0;
        self.read(self.within_the_file(offset, buffer.len() as u64), |bytes| {
            buffer[filled..filled + bytes.len()].copy_from_slice(bytes);
            filled += bytes.len();
        })?;
        Ok(filled)
    }

    fn read_range(&self, offset: u64, length: usize) -> io::Result<Vec<u8>> {
        if let Origin::Copy(copy) = &self.file.origin {
            return copy.read_range(offset, length);
        }
        let mut all = Vec::new();
        all.try_reserve_exact(length)?;
        let range = self.within_the_file(offset, length as u64);
        self.read(range, |bytes| all.extend_from_slice(bytes))?;
        Ok(all)
    }

    /// Each request makes sure that it is still this one.
    fn version(&self) -> io::Result<Version> {
        Ok(self.file.version)
    }

    fn is_remote(&self) -> bool {
        !matches!(self.file.origin, Origin::Copy(_))
    }

    fn will_read(&self, range: Range<u64>) {
        if self.is_remote() {
            let range = self.within_the_file(range.start, range.end.saturating_sub(range.start));
            self.fetches.start(&self.file, range);
        }
    }

    fn holding(&self, ranges: &[Range<u64>]) -> Option<Box<dyn Object>> {
        if !self.is_remote() {
            return None;
        }
        let mut held: Vec<Arc<Fetch>> = Vec::new();
        for range in merged(ranges) {
            // A fetch that was there already may reach into the next range.
            let start = held.last().map_or(range.start, |last| last.range.end.max(range.start));
            let range = self.within_the_file(start, range.end.saturating_sub(start));
            let fetches = self.fetches.to_hold(&self.file, range).ok()?;
            held.extend(fetches);
        }
        Some(Box::new(Self { file: self.file.clone(), fetches: self.fetches.clone(), held }))
    }
}

fn merged(ranges: &[Range<u64>]) -> Vec<Range<u64>> {
    let mut merged = ranges.to_vec();
    merged.sort_by_key(|range| range.start);
    merged.dedup_by(|next, last| {
        let is_near = next.start <= last.end.saturating_add(MERGED_GAP);
        if is_near {
            last.end = last.end.max(next.end);
        }
        is_near
    });
    merged
}
