//! Writes remote files. Each is finished on the disk and then sent, so a query that fails sends
//! nothing, and an object appears whole or not at all.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use foldhash::HashSet;
use object_store::{MultipartUpload, ObjectStoreExt};

use super::bucket::Bucket;
use super::failure::Attempt;
use super::listing::Question;
use super::network::Network;
use super::tasks::{Task, finish};
use super::web::WebAddress;
use crate::pipeline::{CancelHandle, Run};
use crate::storage::disk::overwrite::{IsData, in_the_way, is_a_partition_name, is_output};
use crate::storage::disk::staged_folder::{Existing, StagedFolder, not_empty};
use crate::storage::disk::{copy_with_start, scratch};
use crate::storage::growing::WORKPLACE;
use crate::storage::url::{is_web_url, within};
use crate::storage::{Object, Upload};

/// A larger file goes in parts of this size, or larger ones if there would be too many.
const PART_BYTES: u64 = 8 << 20;
const MOST_PARTS: u64 = 10_000;
const PARTS_AT_ONCE: usize = 4;
const FILES_AT_ONCE: usize = 8;

/// For taking back what a failed upload has sent.
const CLEAN_UP_TIME: Duration = Duration::from_secs(5);

type Key = object_store::path::Path;

pub(super) enum Destination {
    Bucket { bucket: Arc<Bucket>, key: Key },
    Web(Box<WebAddress>),
}

impl Destination {
    fn send(self, file: File, cancel: &CancelHandle) -> Attempt<()> {
        let length = file.metadata()?.len();
        match self {
            Self::Web(address) => finish(address.put(file.into()), cancel),
            Self::Bucket { bucket, key } if length > PART_BYTES => {
                send_in_parts(bucket, key, &file, cancel)
            }
            Self::Bucket { bucket, key } => {
                let bytes = Bytes::from(file.read_range(0, length as usize)?);
                let put = async move {
                    let (key, bytes) = (&key, &bytes);
                    bucket
                        .ask(|client| async move { client.put(key, bytes.clone().into()).await })
                        .await
                };
                finish(put, cancel).map(drop)
            }
        }
    }

    pub fn remove(self, cancel: &CancelHandle) -> Attempt<()> {
        let Self::Bucket { bucket, key } = self else { return Ok(()) };
        let delete = async move {
            let key = &key;
            bucket.ask(|client| async move { client.delete(key).await }).await
        };
        finish(delete, cancel)
    }
}

fn for_clean_up() -> CancelHandle {
    CancelHandle::default().child_within(Some(CLEAN_UP_TIME))
}

fn send_in_parts(bucket: Arc<Bucket>, key: Key, file: &File, cancel: &CancelHandle) -> Attempt<()> {
    let begin = async move {
        let key = &key;
        bucket.ask(|client| async move { client.put_multipart(key).await }).await
    };
    let mut upload = finish(begin, cancel)?;
    if let Err(failure) = send_parts(&mut *upload, file, cancel) {
        // The store would keep the parts unseen, and charge for them.
        _ = finish(async move { Ok(upload.abort().await?) }, &for_clean_up());
        return Err(failure);
    }
    let complete = async move {
        let outcome = upload.complete().await;
        if outcome.is_err() {
            _ = upload.abort().await;
        }
        Ok(outcome?)
    };
    finish(complete, cancel).map(drop)
}

fn send_parts(upload: &mut dyn MultipartUpload, file: &File, cancel: &CancelHandle) -> Attempt<()> {
    let length = file.metadata()?.len();
    let part_bytes = PART_BYTES.max(length.div_ceil(MOST_PARTS)) as usize;
    let mut under_way: VecDeque<Task<()>> = VecDeque::new();
    for offset in (0..length).step_by(part_bytes) {
        if under_way.len() == PARTS_AT_ONCE {
            under_way.pop_front().map_or(Ok(()), |oldest| oldest.wait(cancel))?;
        }
        let part = upload.put_part(file.read_range(offset, part_bytes)?.into());
        under_way.push_back(Task::start(async move { Ok(part.await?) })?);
    }
    under_way.iter().try_for_each(|part| part.wait(cancel))
}

pub(super) struct StagedUpload {
    destination: Destination,
    temp_dir: PathBuf,
    file: File,
}

impl StagedUpload {
    pub fn new(destination: Destination, temp_dir: &Path) -> io::Result<Self> {
        Ok(Self { destination, temp_dir: temp_dir.to_owned(), file: scratch::create(temp_dir)? })
    }
}

impl Write for StagedUpload {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        scratch::append(&self.file, bytes).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Upload for StagedUpload {
    fn is_in_place(&self) -> bool {
        false
    }

    fn replace_start(&mut self, old_length: u64, start: &[u8]) -> io::Result<()> {
        let old = std::mem::replace(&mut self.file, scratch::create(&self.temp_dir)?);
        copy_with_start(&old, old_length, start, self)
    }

    fn publish(self: Box<Self>, run: &Run) -> io::Result<()> {
        run.check().map_err(io::Error::other)?;
        Ok(self.destination.send(self.file, &run.cancel)?)
    }
}

/// A folder of partitions on its way to a bucket, which cannot swap one folder for another.
pub(in crate::storage) struct FolderUpload<'a> {
    network: &'a Network,
    url: String,
    existing: Existing,
    is_data: IsData,
}

impl<'a> FolderUpload<'a> {
    pub fn new(
        network: &'a Network,
        url: &str,
        existing: Existing,
        is_data: IsData,
    ) -> io::Result<Self> {
        if is_web_url(url) {
            return Err(io::Error::other("a web server has no folders"));
        }
        let url = url.trim_end_matches('/').to_owned();
        let upload = Self { network, url, existing, is_data };
        upload.old_files()?;
        Ok(upload)
    }

    pub fn stage(&self) -> io::Result<StagedFolder> {
        StagedFolder::temporary(&self.network.terms.temp_dir, self.is_data)
    }

    /// What the folder holds now. It fails if any of that is in the way.
    fn old_files(&self) -> io::Result<HashSet<String>> {
        self.network.look_again();
        let listing = self.network.listing(&Question::of_all(&self.url, true))?;
        let is_a_stranger = |url: &&String| {
            let mut names = url[self.url.len() + 1..].split('/');
            let name = names.next_back().unwrap_or_default();
            if names.clone().next() == Some(WORKPLACE) {
                return false;
            }
            let is_in_a_partition = names.clone().next().is_some();
            !names.all(is_a_partition_name) || !is_output(name, is_in_a_partition, self.is_data)
        };
        match (self.existing, listing.files.iter().find(is_a_stranger)) {
            (Existing::Refuse, _) if !listing.files.is_empty() => Err(not_empty(&self.url)),
            (Existing::Replace, Some(stranger)) => Err(in_the_way(stranger)),
            _ => Ok(listing.files.iter().cloned().collect()),
        }
    }

    /// Sends `files`, which are in `staged`. Old ones are removed only after that. If it fails, it
    /// takes back those that replaced none.
    pub fn send(&self, staged: &Path, files: &[PathBuf], run: &Run) -> io::Result<()> {
        let old = self.old_files()?;
        let url_of = |file: &PathBuf| within(&self.url, &file.to_string_lossy());
        let new = HashSet::from_iter(files.iter().map(url_of));
        let mut run = run.clone();
        run.threads = FILES_AT_ONCE;
        let sent = each(files, &run, |file| {
            let destination = self.network.destination(&url_of(file))?;
            destination.send(File::open(staged.join(file))?, &run.cancel)
        });
        let remove = |urls: Vec<&String>, run: &Run| {
            each(&urls, run, |url| self.network.destination(url)?.remove(&run.cancel))
        };
        if sent.is_err() {
            run.cancel = for_clean_up();
            _ = remove(new.difference(&old).collect(), &run.for_waiting());
        } else if self.existing == Existing::Replace {
            // Stopping now would leave old rows among the new.
            run.cancel = CancelHandle::default();
            remove(old.difference(&new).collect(), &run.for_waiting())?;
        }
        sent
    }
}

fn each<T: Sync>(
    items: &[T],
    run: &Run,
    work: impl Fn(&T) -> Attempt<()> + Sync,
) -> io::Result<()> {
    let failure = parking_lot::Mutex::new(None);
    let work_unless_failed = |item| {
        if failure.lock().is_none()
            && let Err(own) = work(item)
        {
            failure.lock().get_or_insert(own);
        }
        Ok(())
    };
    run.map_in_parallel(items, work_unless_failed).map_err(io::Error::other)?;
    failure.into_inner().map_or(Ok(()), |failure| Err(failure.into()))
}
