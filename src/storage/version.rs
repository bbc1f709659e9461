//! The one answer to "has this file changed?"
//!
//! A file's version is its identity, its length and both its change times. Where those differ, the
//! checksum of the bytes that were read tells an append from any other change.

use std::fs::Metadata;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

/// The coarsest clock of any common file system. A file can change again within this time, and keep
/// its version.
const CLOCK_RESOLUTION: Duration = Duration::from_secs(2);

/// What tells a file from any other, whatever its name. The birth time is a part of it, since the
/// number of a removed file is soon given to a new one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Identity {
    pub device: u64,
    pub inode: u64,
    pub born: Option<SystemTime>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Version {
    pub identity: Identity,
    pub length: u64,
    /// When its content changed, as far as its writer admits.
    pub modified: Option<SystemTime>,
    /// When anything about it changed, even its name. No program can set this time.
    pub changed: Option<SystemTime>,
    /// It is false for a file that is open and has been removed.
    pub has_a_name: bool,
}

/// How a file differs from an earlier version.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Difference {
    None,
    /// It was appended to, unless its old bytes have changed too.
    Longer,
    Shorter,
    /// It is as long, and was written to.
    Rewritten,
    /// Another file has its name.
    Replaced,
    Removed,
}

impl Version {
    #[cfg(unix)]
    pub fn of(metadata: &Metadata) -> Self {
        use std::os::unix::fs::MetadataExt;
        let seconds = u64::try_from(metadata.ctime()).ok();
        let since_epoch = |seconds| Duration::new(seconds, metadata.ctime_nsec() as u32);
        let born = metadata.created().ok();
        Self {
            identity: Identity { device: metadata.dev(), inode: metadata.ino(), born },
            length: metadata.len(),
            modified: modified(metadata),
            changed: seconds.map(|seconds| SystemTime::UNIX_EPOCH + since_epoch(seconds)),
            has_a_name: metadata.nlink() > 0,
        }
    }

    #[cfg(not(unix))]
    pub fn of(metadata: &Metadata) -> Self {
        Self {
            identity: Identity { born: metadata.created().ok(), ..Identity::default() },
            length: metadata.len(),
            modified: modified(metadata),
            changed: None,
            has_a_name: true,
        }
    }

    pub fn since(&self, old: &Self) -> Difference {
        if self.identity != old.identity {
            Difference::Replaced
        } else if old.has_a_name && !self.has_a_name {
            Difference::Removed
        } else {
            self.content_since(old)
        }
    }

    /// As [`since`](Self::since), for a file that another machine saw, under an identity of its own.
    pub fn content_since(&self, old: &Self) -> Difference {
        match self.length.cmp(&old.length) {
            std::cmp::Ordering::Greater => Difference::Longer,
            std::cmp::Ordering::Less => Difference::Shorter,
            _ if self.modified != old.modified => Difference::Rewritten,
            _ => Difference::None,
        }
    }

    /// Whether a change from now on is sure to give another version.
    pub fn is_trustworthy(&self) -> bool {
        age(self.changed.or(self.modified)) > CLOCK_RESOLUTION
    }

    /// For how long it has not been written to. A copy keeps the time of the file that it was made
    /// from, which may be ahead of this machine's clock.
    pub fn quiet_for(&self) -> Duration {
        age(self.modified).max(age(self.changed))
    }
}

/// A time before 1970 cannot be saved.
fn modified(metadata: &Metadata) -> Option<SystemTime> {
    Some(metadata.modified().ok()?.max(SystemTime::UNIX_EPOCH))
}

fn age(time: Option<SystemTime>) -> Duration {
    time.and_then(|time| time.elapsed().ok()).unwrap_or_default()
}

/// The first bytes of a file, by their number and their CRC-32.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Prefix {
    pub length: u64,
    pub checksum: u32,
}

impl Prefix {
    /// Takes in the `bytes` that follow it.
    pub fn extend(&mut self, bytes: &[u8]) {
        let mut hasher = crc32fast::Hasher::new_with_initial(self.checksum);
        hasher.update(bytes);
        self.checksum = hasher.finalize();
        self.length += bytes.len() as u64;
    }
}

pub(crate) fn checksum(bytes: &[u8]) -> u32 {
    crc32fast::hash(bytes)
}
