//! A [`Growing`] folder in a bucket. A draft is published by copying it within the store.
//!
//! A bucket has no locks, so a job touches no drafts but its own.

use std::io;

use object_store::ObjectStoreExt;

use super::failure::{Attempt, Failure};
use super::listing::Question;
use super::tasks::finish;
use super::upload::Destination;
use crate::storage::Storage;
use crate::storage::growing::{Growing, WORKPLACE, published_name};
use crate::storage::url::within;

pub(in crate::storage) struct GrowingPrefix {
    storage: Storage,
    url: String,
    /// Whether a batch may be waiting, as one of an earlier run may be at first.
    has_a_draft: bool,
}

impl GrowingPrefix {
    pub fn new(storage: Storage, url: &str) -> Self {
        Self { storage, url: url.to_owned(), has_a_draft: true }
    }

    fn draft_of(&self, batch: &str) -> String {
        within(&within(&self.url, WORKPLACE), batch)
    }

    fn files_in(&self, folder: &str) -> Attempt<Vec<String>> {
        let network = self.storage.network();
        network.look_again();
        Ok(network.listing(&Question::of_all(folder, true))?.files.clone())
    }

    /// It may be done twice, since the old object goes only once the new one is there.
    fn rename(&self, old: &str, new: &str) -> Attempt<()> {
        let network = self.storage.network();
        let (Destination::Bucket { bucket, key: old }, Destination::Bucket { key: new, .. }) =
            (network.destination(old)?, network.destination(new)?)
        else {
            return Err(Failure::other("a web server has no folders"));
        };
        let rename = async move {
            let (old, new) = (&old, &new);
            bucket.ask(|client| async move { client.rename(old, new).await }).await
        };
        finish(rename, network.cancel())
    }
}

impl Growing for GrowingPrefix {
    fn start_batch(&mut self, name: &str) -> io::Result<String> {
        self.has_a_draft = true;
        Ok(self.draft_of(name))
    }

    /// An object lasts once it has been put.
    fn sync_batch(&self, _: &str) -> io::Result<()> {
        Ok(())
    }

    fn publish(&mut self, name: &str) -> io::Result<()> {
        if !self.has_a_draft {
            return Ok(());
        }
        let draft = self.draft_of(name);
        for file in self.files_in(&draft)? {
            let (folders, file_name) = file[draft.len()..].rsplit_once('/').unwrap_or_default();
            let folder = format!("{}{folders}", self.url.trim_end_matches('/'));
            self.rename(&file, &within(&folder, &published_name(file_name, name)))?;
        }
        self.has_a_draft = false;
        Ok(())
    }

    fn discard_drafts(&self, job: &str) -> io::Result<()> {
        let network = self.storage.network();
        let workplace = self.draft_of("");
        for file in self.files_in(&workplace)? {
            let batch = file[workplace.len()..].split('/').next().unwrap_or_default();
            if batch.ends_with(job) {
                network.destination(&file)?.remove(network.cancel())?;
            }
        }
        Ok(())
    }
}
