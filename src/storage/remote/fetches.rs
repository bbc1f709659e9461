//! The ranges that one statement has asked for lately, whether they have come or not.
//!
//! Readers ask for small pieces, as they would of a disk. Each piece is served from a larger range.
//! While a file is read in order, the ranges ahead of the reader are fetched in parallel, and the
//! further it has got the further ahead they go. The oldest ranges make room for new ones.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;

use super::failure::Attempt;
use super::file::RemoteFile;
use super::tasks::Task;
use crate::pipeline::CancelHandle;
use crate::storage::Terms;
use crate::storage::version::Identity;

/// The least and the most that one request asks for.
const SMALLEST_FETCH: u64 = 64 << 10;
const LARGEST_FETCH: u64 = 4 << 20;

/// A reader that has got less far may only be looking at a header.
const SHORTEST_STREAK: u64 = 256 << 10;

/// The reading ahead is this many times as long as the streak, up to a share of the capacity.
const LOOKAHEAD_FACTOR: u64 = 4;
const LOOKAHEAD_SHARE: u64 = 4;

/// The capacity is a share of the memory limit, within these bounds.
const MEMORY_SHARE: u64 = 8;
const LEAST_CAPACITY: u64 = 4 << 20;
const MOST_CAPACITY: u64 = 256 << 20;

/// Workers take the chunks of a file in order, so none reads this far behind another.
const KEPT_BEHIND: u64 = 32 << 20;

pub(super) struct Fetch {
    pub range: Range<u64>,
    /// Where the unbroken run of fetches starts that this one continues.
    streak_start: u64,
    state: Mutex<State>,
}

enum State {
    Pending(Task<Bytes>),
    Done(Attempt<Bytes>),
}

pub(super) struct Fetches {
    capacity: u64,
    cancel: CancelHandle,
    kept: Mutex<Kept>,
}

#[derive(Default)]
struct Kept {
    /// Those of a file do not overlap, and go by their starts.
    by_file: foldhash::HashMap<Identity, BTreeMap<u64, Arc<Fetch>>>,
    /// The oldest first. Some have gone already.
    order: VecDeque<(Identity, u64)>,
    bytes: u64,
}

impl Kept {
    /// Fetches that have all of `range` between them: those that are kept, and new ones for the
    /// gaps, which are kept too if `keeps_new`.
    fn over(
        &mut self,
        file: &Arc<RemoteFile>,
        range: Range<u64>,
        keeps_new: bool,
    ) -> Attempt<Vec<Arc<Fetch>>> {
        let identity = file.version.identity;
        let mut over = Vec::new();
        let mut offset = range.start;
        while offset < range.end {
            let own = self.by_file.get(&identity);
            let before = own.and_then(|own| own.range(..=offset).next_back()).map(|(_, it)| it);
            if let Some(fetch) = before.filter(|fetch| fetch.range.end > offset) {
                offset = over.push_mut(fetch.clone()).range.end;
                continue;
            }
            let continued = before.filter(|fetch| fetch.range.end == offset);
            let streak_start = continued.map_or(offset, |fetch| fetch.streak_start);
            let next = own.and_then(|own| own.range(offset..).next()).map(|(start, _)| *start);
            let least_end = if keeps_new { offset + SMALLEST_FETCH } else { offset };
            let end = range.end.max(least_end).min(offset + LARGEST_FETCH);
            let end = end.min(next.unwrap_or(file.version.length));
            let state = State::Pending(Task::start(file.clone().get(offset..end))?).into();
            let fetch = over.push_mut(Arc::new(Fetch { range: offset..end, streak_start, state }));
            if keeps_new {
                self.by_file.entry(identity).or_default().insert(offset, fetch.clone());
                self.order.push_back((identity, offset));
                self.bytes += end - offset;
            }
            offset = end;
        }
        Ok(over)
    }

    fn remove(&mut self, identity: Identity, start: u64) {
        let Some(own) = self.by_file.get_mut(&identity) else { return };
        self.bytes -= own.remove(&start).map_or(0, |fetch| fetch.range.end - fetch.range.start);
        if own.is_empty() {
            self.by_file.remove(&identity);
        }
    }

    fn remove_within(&mut self, identity: Identity, starts: Range<u64>) {
        let own = self.by_file.get(&identity).into_iter().flat_map(|own| own.range(starts.clone()));
        for start in Vec::from_iter(own.map(|(start, _)| *start)) {
            self.remove(identity, start);
        }
    }

    fn shrink_to(&mut self, capacity: u64) {
        let is_gone = |kept: &Self, (identity, start): &(Identity, u64)| {
            !kept.by_file.get(identity).is_some_and(|own| own.contains_key(start))
        };
        while let Some(&oldest) = self.order.front()
            && (self.bytes > capacity || is_gone(self, &oldest))
        {
            self.order.pop_front();
            self.remove(oldest.0, oldest.1);
        }
    }
}

impl Fetches {
    pub fn new(terms: &Terms) -> Self {
        let capacity =
            (terms.memory_limit as u64 / MEMORY_SHARE).clamp(LEAST_CAPACITY, MOST_CAPACITY);
        Self { capacity, cancel: terms.cancel.clone(), kept: Mutex::default() }
    }

    /// For a read of `range`, which may start the reading ahead.
    pub fn to_read(&self, file: &Arc<RemoteFile>, range: Range<u64>) -> Attempt<Vec<Arc<Fetch>>> {
        let mut kept = self.kept.lock();
        let over = kept.over(file, range.clone(), true)?;
        let streak_start = over.first().map_or(range.end, |fetch| fetch.streak_start);
        let streak = range.end - streak_start;
        if streak > SHORTEST_STREAK {
            let lookahead = (streak * LOOKAHEAD_FACTOR).min(self.capacity / LOOKAHEAD_SHARE);
            // It moves on in whole steps, or each read would add a sliver.
            let step = lookahead.next_power_of_two().min(LARGEST_FETCH);
            let end = (range.end + lookahead).next_multiple_of(step).min(file.version.length);
            kept.over(file, range.end..end, true)?;
            let behind = range.start.saturating_sub(KEPT_BEHIND).max(streak_start);
            kept.remove_within(file.version.identity, streak_start..behind);
        }
        kept.shrink_to(self.capacity);
        Ok(over)
    }

    /// For a range that will be read soon. That read will tell of any failure.
    pub fn start(&self, file: &Arc<RemoteFile>, range: Range<u64>) {
        // Many files may be started at once.
        let most_bytes = (self.capacity / 32).max(SHORTEST_STREAK);
        let mut kept = self.kept.lock();
        _ = kept.over(file, range.start..range.end.min(range.start + most_bytes), true);
        kept.shrink_to(self.capacity);
    }

    /// For a caller that counts their memory itself, and keeps them for as long as it likes.
    pub fn to_hold(&self, file: &Arc<RemoteFile>, range: Range<u64>) -> Attempt<Vec<Arc<Fetch>>> {
        self.kept.lock().over(file, range, false)
    }

    pub fn wait_for(&self, fetch: &Fetch) -> Attempt<Bytes> {
        let mut state = fetch.state.lock();
        let outcome = match &*state {
            State::Done(outcome) => return outcome.clone(),
            State::Pending(task) => task.wait(&self.cancel),
        };
        *state = State::Done(outcome.clone());
        outcome
    }
}
