//! The one answer to "has this file changed?"
//!
//! A file's version is its identity, its length and both its change times. Where those differ, the
//! checksum of some bytes that were read tells an append from any other change.

use std::fs::Metadata;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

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
        let since_epoch = |seconds| std::time::Duration::new(seconds, metadata.ctime_nsec() as u32);
        let born = metadata.created().ok();
        Self {
            identity: Identity { device: metadata.dev(), inode: metadata.ino(), born },
            length: metadata.len(),
            modified: metadata.modified().ok(),
            changed: seconds.map(|seconds| SystemTime::UNIX_EPOCH + since_epoch(seconds)),
            has_a_name: metadata.nlink() > 0,
        }
    }

    #[cfg(not(unix))]
    pub fn of(metadata: &Metadata) -> Self {
        Self {
            identity: Identity { born: metadata.created().ok(), ..Identity::default() },
            length: metadata.len(),
            modified: metadata.modified().ok(),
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
}

pub(crate) fn checksum(bytes: &[u8]) -> u32 {
    let mut crc = flate2::Crc::new();
    crc.update(bytes);
    crc.sum()
}
