//! The stores that a statement may reach, and which of them a path leads to.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

#[cfg(feature = "archives")]
use super::archive::Archives;
use super::disk::Disk;
#[cfg(feature = "urls")]
use super::remote::{Network, NetworkSettings, UrlPrefix};
use super::store::{FileKind, Stat, Store};
use crate::pipeline::CancelHandle;
use crate::{Error, Result};

/// The files that a statement may read.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Reach {
    disk: Disk,
    /// They count only if the disk is restricted too.
    #[cfg(feature = "urls")]
    pub(super) url_prefixes: Vec<UrlPrefix>,
}

impl Reach {
    fn of(disk: Disk) -> Self {
        Self {
            disk,
            #[cfg(feature = "urls")]
            url_prefixes: Vec::new(),
        }
    }

    /// For paths that the program or a trusted statement has chosen.
    pub fn everywhere() -> Self {
        Self::of(Disk::Whole)
    }

    /// Only the local files under `root`, where relative paths start.
    pub fn under(root: &Path) -> Result<Self> {
        Disk::under(root).map(Self::of)
    }

    pub fn nowhere() -> Self {
        Self::of(Disk::Closed)
    }

    #[cfg(feature = "urls")]
    pub fn and_urls_under(mut self, prefix: &str) -> Result<Self> {
        self.url_prefixes.push(UrlPrefix::new(prefix)?);
        Ok(self)
    }

    pub fn is_restricted(&self) -> bool {
        self.disk != Disk::Whole
    }
}

/// What the stores take from the statement that they serve.
#[derive(Clone)]
#[cfg_attr(not(feature = "urls"), allow(dead_code))]
pub(crate) struct Terms {
    /// For what is unpacked, downloaded whole, or waiting to be uploaded.
    pub temp_dir: PathBuf,
    pub cancel: CancelHandle,
    pub memory_limit: usize,
    #[cfg(feature = "urls")]
    pub network: NetworkSettings,
}

/// Its clones share what they have learnt of remote files and of archives.
#[derive(Clone)]
pub(crate) struct Storage {
    reach: Arc<Reach>,
    #[cfg(feature = "urls")]
    network: Arc<Network>,
    /// `None` in the storage through which the archives themselves are read.
    #[cfg(feature = "archives")]
    archives: Option<Arc<Archives>>,
}

impl PartialEq for Storage {
    fn eq(&self, other: &Self) -> bool {
        self.reach == other.reach
    }
}

impl Storage {
    #[cfg_attr(not(any(feature = "archives", feature = "urls")), allow(unused_variables))]
    pub fn new(reach: Reach, terms: Terms) -> Self {
        let storage = Self {
            #[cfg(feature = "urls")]
            network: Arc::new(Network::new(reach.clone(), terms.clone())),
            #[cfg(feature = "archives")]
            archives: None,
            reach: Arc::new(reach),
        };
        #[cfg(feature = "archives")]
        let storage =
            Self { archives: Some(Arc::new(Archives::new(storage.clone(), terms))), ..storage };
        storage
    }

    /// For work that belongs to no statement, on paths that the program has chosen.
    pub fn unrestricted() -> Self {
        static TEMP_DIR: LazyLock<PathBuf> = LazyLock::new(std::env::temp_dir);
        let terms = Terms {
            temp_dir: TEMP_DIR.clone(),
            cancel: CancelHandle::default(),
            memory_limit: usize::MAX,
            #[cfg(feature = "urls")]
            network: NetworkSettings::default(),
        };
        Self::new(Reach::everywhere(), terms)
    }

    pub fn is_restricted(&self) -> bool {
        self.reach.is_restricted()
    }

    /// The path by which the engine knows what a user has `written`. That of a URL has no secret,
    /// so it can be shown and stored: only this storage still knows the rest.
    pub fn path_of(&self, written: &str) -> String {
        #[cfg(feature = "urls")]
        if super::url::is_web_url(written) {
            return self.network.keep_signature(written);
        }
        written.strip_prefix("file://").unwrap_or(written).to_owned()
    }

    /// The store that holds `path`.
    #[cfg_attr(not(any(feature = "archives", feature = "urls")), allow(unused_variables))]
    pub fn store_of(&self, path: &str) -> &dyn Store {
        #[cfg(feature = "archives")]
        if let Some(archives) = self.archives.as_deref().filter(|_| Archives::may_hold(path)) {
            return archives;
        }
        #[cfg(feature = "urls")]
        if super::url::is_url(path) {
            return &*self.network;
        }
        &self.reach.disk
    }

    pub(super) fn disk(&self) -> &Disk {
        &self.reach.disk
    }

    #[cfg(feature = "urls")]
    pub(super) fn network(&self) -> &Network {
        &self.network
    }

    /// Drops what the stores of `paths` remember of which files there are.
    #[cfg_attr(not(any(feature = "archives", feature = "urls")), allow(unused_variables))]
    pub(super) fn look_again(&self, paths: &[String]) {
        #[cfg(feature = "urls")]
        if paths.iter().any(|path| super::url::is_url(path)) {
            self.network.look_again();
        }
        #[cfg(feature = "archives")]
        if paths.iter().any(|path| Archives::may_hold(path)) {
            self.archives.iter().for_each(|archives| archives.look_again());
        }
    }

    /// Whether `path` is a zip or a tar of several files, which is read as a folder.
    #[cfg_attr(not(feature = "archives"), allow(unused_variables))]
    pub(super) fn is_archive_of_several(&self, path: &str) -> bool {
        #[cfg(feature = "archives")]
        if let Some(archives) = &self.archives {
            return archives.has_several_files(path);
        }
        false
    }

    /// Where `path` is on the disk, for a library that opens files by name. `None` if it is not.
    #[cfg(feature = "sqlite")]
    pub fn place_on_disk(&self, path: &str) -> Option<PathBuf> {
        let place = self.reach.disk.locate(path).ok().filter(|_| path != crate::plan::STDIN)?;
        std::path::absolute(place).ok().filter(|place| place.is_file())
    }

    pub fn stat(&self, path: &str) -> io::Result<Stat> {
        self.store_of(path).stat(path)
    }

    /// Whether there is something of this `kind` at `path`.
    pub fn has(&self, path: &str, kind: FileKind) -> bool {
        self.stat(path).is_ok_and(|stat| stat.kind == kind)
    }

    pub fn unreadable(&self, path: &str, cause: &io::Error) -> Error {
        self.store_of(path).unreadable(path, cause)
    }
}
