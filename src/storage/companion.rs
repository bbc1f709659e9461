//! A file that has some of another's rows, as SQLite's write-ahead log does.

use super::stores::Storage;
use super::version::Version;
use crate::Result;
use crate::data::Fingerprint;

/// As it was before the other was read.
#[derive(Clone)]
pub(crate) struct Companion {
    pub path: String,
    /// `None` if it was empty or not there.
    pub version: Option<Version>,
    is_trustworthy: bool,
}

impl Companion {
    pub fn at(storage: &Storage, path: String) -> Self {
        let version = storage.stat(&path).ok().map(|found| found.version);
        let version = version.filter(|version| version.length > 0);
        Self { path, version, is_trustworthy: version.is_none_or(|it| it.is_trustworthy()) }
    }

    /// No checksum would do for one that was just written: its last rows may not have counted yet.
    pub fn fingerprint(&self) -> Result<Fingerprint> {
        if self.is_trustworthy { Fingerprint::of(&self.version) } else { Ok(Fingerprint::unique()) }
    }

    pub fn may_have_changed(&self, storage: &Storage) -> bool {
        !self.is_trustworthy || Self::at(storage, self.path.clone()).version != self.version
    }
}
