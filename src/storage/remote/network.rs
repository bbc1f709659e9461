//! The [`Store`] of URLs, for one statement.
//!
//! It remembers what it has found, and what it has failed to find, so that a statement asks each
//! question once and reads the versions that it has listed.

use std::io;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use foldhash::HashMap;
use parking_lot::Mutex;

use super::address::{BucketPath, Service};
use super::bucket::{Bucket, Recipe, key_path};
use super::failure::{Attempt, Cause, Failure};
use super::fetches::Fetches;
use super::file::{RemoteFile, RemoteObject, version_of};
use super::listing::{Listing, Question};
use super::secrets::{Credentials, Secret};
use super::tasks::finish;
use super::transport::Transport;
use super::upload::{Destination, StagedUpload};
use super::web::WebAddress;
use crate::pipeline::{CancelHandle, Run};
use crate::redaction::unsigned;
use crate::storage::store::{Opened, Stat, Store};
use crate::storage::url::is_web_url;
use crate::storage::{FileKind, Object, Reach, Terms, Upload};
use crate::{Error, Result};

/// What CREATE SECRET and SET can change.
#[derive(Clone)]
pub(crate) struct NetworkSettings {
    /// The oldest first.
    pub secrets: Arc<Vec<Secret>>,
    /// For how long a server may send nothing.
    pub timeout: Duration,
    pub retries: usize,
}

impl Default for NetworkSettings {
    fn default() -> Self {
        Self { secrets: Arc::default(), timeout: Duration::from_secs(10), retries: 8 }
    }
}

/// The root of a bucket's URLs, and the name of its secret.
type BucketKey = (String, Option<String>);

pub(in crate::storage) struct Network {
    reach: Arc<Reach>,
    pub(super) terms: Terms,
    fetches: Arc<Fetches>,
    /// The URL as it was written, by the path that the engine knows it by.
    signed_urls: Mutex<HashMap<String, String>>,
    buckets: Mutex<HashMap<BucketKey, Arc<Bucket>>>,
    pub(super) memory: Mutex<Memory>,
}

#[derive(Default)]
pub(super) struct Memory {
    pub found: HashMap<String, Attempt<Found>>,
    pub listings: HashMap<Question, Arc<Listing>>,
}

#[derive(Clone)]
pub(super) enum Found {
    File(Arc<RemoteFile>),
    Folder,
}

pub(super) fn check_reach(reach: &Reach, url: &str) -> Attempt<()> {
    if !reach.is_restricted() || reach.url_prefixes.iter().any(|prefix| prefix.covers(url)) {
        return Ok(());
    }
    let reason = match reach.url_prefixes.is_empty() {
        true => "no URL may be opened",
        false => "it leads outside the URLs that may be opened",
    };
    Err(Failure::new(Cause::Denied, reason))
}

impl Network {
    pub fn new(reach: Reach, terms: Terms) -> Self {
        Self {
            reach: reach.into(),
            fetches: Fetches::new(&terms).into(),
            terms,
            signed_urls: Mutex::default(),
            buckets: Mutex::default(),
            memory: Mutex::default(),
        }
    }

    /// Gives `url` without its signature. Two URLs that differ only in that may be of two files, so
    /// the later gets a number.
    pub fn keep_signature(&self, url: &str) -> String {
        let plain = unsigned(url);
        let mut signed_urls = self.signed_urls.lock();
        let mut path = plain.clone();
        for number in 2.. {
            if signed_urls.entry(path.clone()).or_insert_with(|| url.to_owned()) == url {
                break;
            }
            path = format!("{plain}#{number}");
        }
        path
    }

    pub fn look_again(&self) {
        *self.memory.lock() = Memory::default();
    }

    pub(super) fn cancel(&self) -> &CancelHandle {
        &self.terms.cancel
    }

    fn transport(&self) -> Transport {
        let NetworkSettings { timeout, retries, .. } = self.terms.network;
        Transport { patience: timeout, retries }
    }

    fn secret_for(&self, url: &str) -> Option<&Secret> {
        Secret::best_for(url, &self.terms.network.secrets)
    }

    /// Every request to a web server starts here, and so passes the policy.
    fn web_address(&self, path: &str) -> Attempt<WebAddress> {
        let url = self.signed_urls.lock().get(path).cloned().unwrap_or_else(|| path.to_owned());
        check_reach(&self.reach, &url)?;
        WebAddress::new(&url, self.secret_for(path), self.transport(), self.reach.clone())
    }

    /// And every request to a bucket here.
    pub(super) fn bucket_of(&self, url: &str) -> Attempt<Arc<Bucket>> {
        check_reach(&self.reach, url)?;
        let place = BucketPath::parse(url)?;
        let secret = self.secret_for(&format!("{url}/"));
        let key = (place.root.to_owned(), secret.map(|secret| secret.name.clone()));
        let mut buckets = self.buckets.lock();
        if let Some(known) = buckets.get(&key) {
            return Ok(known.clone());
        }
        let bucket = Bucket::new(Recipe {
            service: place.service,
            bucket: place.bucket.to_owned(),
            account: place.account.map(str::to_owned),
            credentials: Credentials(secret.cloned()),
            transport: self.transport(),
        })?;
        Ok(buckets.entry(key).or_insert(bucket.into()).clone())
    }

    pub(super) fn destination(&self, path: &str) -> Attempt<Destination> {
        if is_web_url(path) {
            return self.web_address(path).map(|address| Destination::Web(address.into()));
        }
        let key = BucketPath::parse(path)?.key;
        if key.is_empty() || path.ends_with('/') {
            return Err(Failure::other("this is a folder, which only PARTITION_BY writes"));
        }
        Ok(Destination::Bucket { bucket: self.bucket_of(path)?, key: key_path(key)? })
    }

    fn find(&self, path: &str) -> Attempt<Found> {
        // A listing may have shown a hidden file.
        check_reach(&self.reach, path)?;
        if let Some(known) = self.memory.lock().found.get(path) {
            return known.clone();
        }
        let found = match Service::of(path)? {
            Service::Web => self.find_on_the_web(path),
            _ => self.find_in_a_bucket(path),
        };
        self.memory.lock().found.entry(path.to_owned()).or_insert(found).clone()
    }

    fn find_on_the_web(&self, path: &str) -> Attempt<Found> {
        let search = self.web_address(path)?.find(self.terms.temp_dir.clone());
        Ok(Found::File(finish(search, self.cancel())?.into()))
    }

    fn find_in_a_bucket(&self, path: &str) -> Attempt<Found> {
        let key = BucketPath::parse(path)?.key;
        let bucket = self.bucket_of(path)?;
        if key.contains('*') {
            return Err(Failure::missing());
        }
        let mut failure = Failure::missing();
        if !key.is_empty() && !path.ends_with('/') {
            match finish(bucket.clone().head(key_path(key)?), self.cancel()) {
                Ok(meta) => {
                    return Ok(Found::File(RemoteFile::in_bucket(path, bucket, meta).into()));
                }
                // One may be allowed to read in a folder, and not to ask for its own key.
                Err(it) if matches!(it.cause, Cause::Missing | Cause::Refused) => failure = it,
                Err(other) => return Err(other),
            }
        }
        match self.has_anything_in(path) {
            Ok(true) => Ok(Found::Folder),
            Ok(false) if failure.cause == Cause::Missing => Err(Failure::missing()),
            Ok(false) => Err(failure),
            // Unlike the answer to a HEAD, this one says what is wrong.
            Err(other) if other.cause == failure.cause || path.ends_with('/') => Err(other),
            Err(_) => Err(failure),
        }
    }

    fn remote_object(&self, path: &str) -> io::Result<RemoteObject> {
        match self.find(path)? {
            Found::File(file) => Ok(RemoteObject::new(file, self.fetches.clone())),
            Found::Folder => Err(io::Error::other("this is a folder, not a file")),
        }
    }
}

impl Store for Network {
    fn list(&self, pattern: &str, run: &Run) -> Result<Vec<String>> {
        if !is_web_url(pattern) {
            return self.files_matching(pattern, run);
        }
        check_reach(&self.reach, pattern).map_err(|it| self.unreadable(pattern, &it.into()))?;
        let hint =
            "name each file in a list, as in read_csv(['https://…/a.csv', 'https://…/b.csv'])";
        Err(Error::file(pattern, "a web server does not list its files").with_hint(hint.to_owned()))
    }

    fn names_in(&self, folder: &str) -> io::Result<Vec<String>> {
        if is_web_url(folder) {
            return Err(io::Error::other("a web server does not list its files"));
        }
        let listing = self.listing(&Question::of_all(folder, false))?;
        let urls = listing.files.iter().chain(&listing.folders);
        Ok(urls.filter_map(|url| url.rsplit('/').next()).map(str::to_owned).collect())
    }

    fn stat(&self, path: &str) -> io::Result<Stat> {
        Ok(match self.find(path)? {
            Found::File(file) => Stat { kind: FileKind::File, version: file.version },
            Found::Folder => {
                let version = version_of(path, &[], 0, Some(SystemTime::UNIX_EPOCH));
                Stat { kind: FileKind::Folder, version }
            }
        })
    }

    fn object(&self, path: &str) -> io::Result<Box<dyn Object>> {
        Ok(Box::new(self.remote_object(path)?))
    }

    fn open(&self, path: &str, _: bool) -> Result<Opened> {
        let object = self.remote_object(path).map_err(|cause| self.unreadable(path, &cause))?;
        object.fetch_ends();
        Ok(Opened::Object(Box::new(object)))
    }

    fn put(&self, path: &str) -> io::Result<Box<dyn Upload>> {
        Ok(Box::new(StagedUpload::new(self.destination(path)?, &self.terms.temp_dir)?))
    }

    fn unreadable(&self, path: &str, cause: &io::Error) -> Error {
        if let Some(own) = cause.get_ref().and_then(|inner| inner.downcast_ref::<Error>()) {
            return own.clone().within(path);
        }
        let hint = match Service::of(path) {
            _ if cause.kind() != io::ErrorKind::PermissionDenied => {
                return Error::file(path, cause);
            }
            Ok(Service::S3) => {
                "credentials come from CREATE SECRET (TYPE s3, KEY_ID '…', SECRET '…'), \
                 AWS_ACCESS_KEY_ID or ~/.aws; those of this machine's role need \
                 CREATE SECRET (TYPE s3, PROVIDER credential_chain, CHAIN 'instance')"
            }
            Ok(Service::Google) => {
                "credentials come from CREATE SECRET (TYPE gcs, KEY_ID '…', SECRET '…') or \
                 GOOGLE_APPLICATION_CREDENTIALS"
            }
            Ok(Service::Azure) => {
                "credentials come from CREATE SECRET (TYPE azure, CONNECTION_STRING '…') or \
                 AZURE_STORAGE_CONNECTION_STRING"
            }
            _ => {
                "a token is given by CREATE SECRET (TYPE http, BEARER_TOKEN '…', SCOPE 'https://…')"
            }
        };
        Error::file(path, cause).with_hint(hint.to_owned())
    }
}
