//! The stores that a statement may reach, and which of them a path leads to.

use std::io;
use std::path::Path;

use super::disk::Disk;
use super::store::{FileKind, Stat, Store};
use crate::{Error, Result};

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Storage {
    disk: Disk,
}

impl Storage {
    /// For paths that the program or a trusted statement has chosen.
    pub fn unrestricted() -> &'static Self {
        static ALL: Storage = Storage { disk: Disk::Whole };
        &ALL
    }

    /// Only the local files under `root`, where relative paths start.
    pub fn under(root: &Path) -> Result<Self> {
        Ok(Self { disk: Disk::under(root)? })
    }

    pub fn closed() -> Self {
        Self { disk: Disk::Closed }
    }

    pub fn is_restricted(&self) -> bool {
        self != Self::unrestricted()
    }

    /// The store that holds `path`. Every path is a local one.
    pub fn store_of(&self, _path: &str) -> &dyn Store {
        &self.disk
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
