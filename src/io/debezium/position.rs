//! Where an event stands among the others of its table.
//!
//! The offset in the database's log decides. Where two events have no offsets that can be compared,
//! their times do. Events that still tie are in the order in which the connector sent them, and
//! last of all in that in which they were read.

use std::cmp::Ordering;
use std::num::{NonZeroI64, NonZeroU32, NonZeroU64};

use serde::{Deserialize, Serialize};

/// Checkpoints keep it as `postcard` writes it, so its fields and their order must stay.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Position {
    pub log: Log,
    /// A hash of the names of the connector and of its log. Offsets of two origins are unrelated.
    pub origin: u32,
    /// MySQL's `server_id`. A failover changes it, and the numbers of the files with it.
    pub server: Option<NonZeroU32>,
    pub offset: Offset,
    /// Whether the event has no offset of its own, but is known to come after this one.
    pub is_lower_bound: bool,
    pub phase: Phase,
    /// The number of the event in its transaction.
    pub total_order: Option<NonZeroU32>,
    /// When the database made the change, and when the connector sent it, in nanoseconds.
    pub changed_at: Option<NonZeroI64>,
    pub sent_at: Option<NonZeroI64>,
    /// How many events were read before it.
    pub arrival: u64,
}

/// The kind of log that an offset is in.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(super) enum Log {
    /// There is no offset.
    #[default]
    Unknown,
    /// PostgreSQL.
    WriteAhead,
    /// MySQL and MariaDB.
    Binary,
    /// SQL Server and Db2.
    ChangeTable,
    /// Oracle.
    Redo,
    /// MongoDB.
    Operations,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Offset {
    /// Orders the transactions, or the files of the log.
    pub major: u128,
    /// Orders the changes within one.
    pub minor: u128,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(super) enum Phase {
    #[default]
    Streaming,
    Snapshot,
    /// A snapshot that is taken in chunks, between the streamed changes.
    IncrementalSnapshot,
}

/// Ties the delete of a row's old key to the insert of its new one.
pub(super) type Link = NonZeroU64;

/// The order of two values, if both are there.
fn both<T: Ord>(own: Option<T>, other: Option<T>) -> Option<Ordering> {
    Some(own?.cmp(&other?))
}

impl Position {
    #[inline]
    pub fn is_after(&self, other: &Self) -> bool {
        let by_source = self.by_offset(other).unwrap_or_else(|| self.by_time(other));
        let by_connector = || both(self.sent_at, other.sent_at).unwrap_or(Ordering::Equal);
        by_source.then_with(by_connector).then(self.arrival.cmp(&other.arrival)).is_gt()
    }

    fn is_streamed(&self) -> bool {
        self.phase == Phase::Streaming
    }

    fn shares_a_log_with(&self, other: &Self) -> bool {
        self.log != Log::Unknown && self.log == other.log && self.origin == other.origin
    }

    /// `None` if the offsets do not tell.
    fn by_offset(&self, other: &Self) -> Option<Ordering> {
        let has_failed_over = both(self.server, other.server).is_some_and(Ordering::is_ne);
        if !self.shares_a_log_with(other) || has_failed_over {
            return None;
        }
        let order = self.offset.cmp(&other.offset);
        match (self.is_lower_bound, other.is_lower_bound) {
            (false, false) => {}
            (true, false) if order.is_ge() => return Some(Ordering::Greater),
            (false, true) if order.is_le() => return Some(Ordering::Less),
            _ => return None,
        }
        if self.was_committed_after_snapshot(other) {
            return Some(Ordering::Greater);
        }
        if other.was_committed_after_snapshot(self) {
            return Some(Ordering::Less);
        }
        // A snapshot has the offset at which streaming starts, so it may share the first change's.
        let by_phase = self.is_streamed().cmp(&other.is_streamed());
        let in_transaction = both(self.total_order, other.total_order).unwrap_or(Ordering::Equal);
        Some(order.then(by_phase).then(in_transaction))
    }

    /// A transaction that is open while a snapshot is taken has changes at lower offsets, though
    /// the snapshot does not see them.
    fn was_committed_after_snapshot(&self, snapshot: &Self) -> bool {
        self.is_streamed()
            && snapshot.phase == Phase::Snapshot
            && both(self.changed_at, snapshot.changed_at) == Some(Ordering::Greater)
    }

    fn by_time(&self, other: &Self) -> Ordering {
        // A snapshot's time is not that of a change, and the stream may lag behind it.
        let has_snapshot = !self.is_streamed() || !other.is_streamed();
        let by_sending = both(self.sent_at, other.sent_at).filter(|_| has_snapshot);
        let by_clock = by_sending.or(both(self.changed_at, other.changed_at));
        by_clock.unwrap_or(Ordering::Equal).then_with(|| match self.shares_a_log_with(other) {
            true if !self.is_lower_bound && !other.is_lower_bound => self.offset.cmp(&other.offset),
            _ => other.precedes_the_log_of(self).cmp(&self.precedes_the_log_of(other)),
        })
    }

    fn precedes_the_log_of(&self, other: &Self) -> bool {
        self.phase == Phase::Snapshot && self.log == Log::Unknown && other.log != Log::Unknown
    }

    /// Records that this event comes after `earlier`. If it has no offset, it takes that one's as
    /// a bound, so that a replay of older changes does not pass for news.
    pub fn follow(&mut self, earlier: &Self) {
        if self.log == Log::Unknown && self.phase == Phase::IncrementalSnapshot {
            self.log = earlier.log;
            self.origin = earlier.origin;
            self.offset = earlier.offset;
            self.is_lower_bound = true;
        }
    }

    /// Whether only its arrival orders it, so that any event that is read later comes after it.
    pub fn is_only_arrival(&self) -> bool {
        self.log == Log::Unknown && self.changed_at.is_none() && self.sent_at.is_none()
    }

    /// PostgreSQL's change of key is sent as a delete and an insert with one LSN, which no other
    /// change has.
    pub fn link(&self) -> Option<Link> {
        let parts = [&self.origin.to_le_bytes()[..], &self.offset.minor.to_le_bytes()];
        (self.log == Log::WriteAhead).then(|| stable_hash(&parts))
    }

    /// For an update that tells of its `old_key` itself. A replay of it gives the same link.
    pub fn link_from(&self, old_key: &str) -> Link {
        let Offset { major, minor } = self.offset;
        let arrival = if self.log == Log::Unknown { self.arrival } else { 0 };
        let numbers = [major, minor, arrival.into()].map(u128::to_le_bytes);
        stable_hash(&[numbers.as_flattened(), old_key.as_bytes()])
    }
}

/// FNV-1a, which is the same in every run and release, as a checkpoint needs.
pub(super) fn stable_hash(parts: &[&[u8]]) -> NonZeroU64 {
    let step = |hash: u64, byte: &u8| (hash ^ u64::from(*byte)).wrapping_mul(0x100_0000_01b3);
    let hash = parts.iter().fold(0xcbf2_9ce4_8422_2325, |hash, part| part.iter().fold(hash, step));
    NonZeroU64::new(hash).unwrap_or(NonZeroU64::MAX)
}
