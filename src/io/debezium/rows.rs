//! The row of each key. A log cannot be trusted to say what a row was: `before` is often missing,
//! events are repeated after a crash, and files come in any order.
//!
//! Each key has a slot, in the order in which the keys first came.

use foldhash::{HashMap, HashSet};

use super::blocks::Blocks;
use super::event::{self, Action, Event, FullRow, Row};
use super::history::{History, Version, prefetch_whole};
use super::key::{Key, Slots};
use super::position::{Link, Position};
use crate::data::Batch;

/// So few empty slots are not worth removing.
const FEW_EMPTY_SLOTS: usize = if cfg!(debug_assertions) { 2 } else { 1024 };

/// How many events it takes for memory to reach the cache.
const PREFETCH_DISTANCE: usize = 8;

#[derive(Default)]
pub(in crate::io) struct KeyedRows {
    pub(super) slots: Slots,
    pub(super) histories: Blocks<History>,
    /// The position of the latest truncate.
    truncated: Option<Position>,
    arrivals: u64,
    /// The slot of each delete that keeps its row, or `None` where two have the same link.
    /// It is empty until an insert claims a link, which in most logs none does.
    pub(super) deletes: HashMap<Link, Option<usize>>,
    /// The slots of the inserts that have claimed a link.
    pub(super) claims: HashMap<Link, Vec<usize>>,
    /// At least as many as there are slots with no version.
    emptied: usize,
    /// What the histories have on the heap.
    heap_bytes: usize,
    /// Whether any row has had a gap.
    pub(super) has_had_gaps: bool,
    /// Is kept only while the net effect of some events is wanted.
    journal: Option<Journal>,
    /// For each column, how many rows lack its value. It is counted by `apply` and by `load`.
    unknown_counts: HashMap<String, usize>,
}

/// A change, in rows of JSON.
pub(in crate::io) struct TextChange {
    pub(super) added: Vec<FullRow>,
    pub(super) removed: Vec<FullRow>,
}

/// The slots that some events have touched, in order, and the row that each had before.
#[derive(Default)]
struct Journal {
    touched: HashSet<usize>,
    old_rows: Vec<(usize, Option<FullRow>)>,
}

impl KeyedRows {
    /// Applies a batch of `events`, and gives their net effect.
    pub fn apply(&mut self, events: &Batch) -> TextChange {
        self.journal = Some(Journal::default());
        self.apply_all(event::from_batch(events).collect());
        let mut change = TextChange { added: Vec::new(), removed: Vec::new() };
        for (slot, old) in self.journal.take().unwrap_or_default().old_rows {
            let new = self.full_row(slot);
            if new != old {
                change.added.extend(new);
                change.removed.extend(old);
            }
        }
        for column in change.added.iter().flat_map(|row| &row.unknown) {
            *self.unknown_counts.entry(column.clone()).or_default() += 1;
        }
        for column in change.removed.iter().flat_map(|row| &row.unknown) {
            self.unknown_counts.entry(column.clone()).and_modify(|count| *count -= 1);
        }
        self.remove_empty_slots();
        change
    }

    /// Applies `events`, where only the final state is wanted.
    pub(super) fn absorb(&mut self, events: Vec<Event>) {
        self.apply_all(events);
        self.remove_empty_slots();
    }

    fn apply_all(&mut self, events: Vec<Event>) {
        // The keys get their slots in a loop of their own, where the misses of the cache overlap.
        let slots = Vec::from_iter(events.iter().map(|it| it.key().map(|key| self.slot_of(key))));
        for (index, Event { mut position, action }) in events.into_iter().enumerate() {
            self.prefetch(&slots[index..]);
            self.arrivals += 1;
            position.arrival = self.arrivals;
            if self.truncated.as_ref().is_some_and(|truncated| !position.is_after(truncated)) {
                self.emptied += 1;
                continue;
            }
            match (action, slots[index]) {
                (Action::Set { row, old_key, is_insert, .. }, Some(slot)) => {
                    let link = match old_key {
                        Some(old_key) => self.leave(&old_key, position, &row),
                        // A new row has all its values, so an insert with gaps has moved here.
                        None if is_insert && row.has_gaps() => position.link(),
                        None => None,
                    };
                    self.set(slot, Version { position, row: Some(row), link });
                }
                (_, Some(slot)) => {
                    self.insert(slot, Version { position, row: None, link: position.link() });
                }
                (_, None) => self.truncate(position),
            }
        }
    }

    /// Starts to fetch the histories in the slots that are `coming`, each a while before its use.
    #[inline(always)]
    fn prefetch(&self, coming: &[Option<usize>]) {
        if let Some(Some(slot)) = coming.get(2 * PREFETCH_DISTANCE) {
            prefetch_whole(&self.histories[*slot]);
        }
        if let Some(Some(slot)) = coming.get(PREFETCH_DISTANCE) {
            self.histories[*slot].prefetch_heap();
        }
    }

    /// Deletes the `old_key` of an update. Gives a link to it, if the new `row` needs its values.
    fn leave(&mut self, old_key: &Key, position: Position, row: &Row) -> Option<Link> {
        let link = row.has_gaps().then(|| position.link_from(&old_key.to_string()));
        let slot = self.slot_of(old_key);
        self.insert(slot, Version { position, row: None, link });
        link
    }

    #[inline(always)]
    fn set(&mut self, slot: usize, version: Version) {
        let history = &self.histories[slot];
        if !history.is_replaced_by(&version) {
            if version.link.is_some() || !history.ignores(&version.position) {
                self.insert(slot, version);
            }
            return;
        }
        if self.journal.is_some() {
            self.touch(vec![slot]);
        }
        self.has_had_gaps |= version.row.as_ref().is_some_and(Row::has_gaps);
        self.heap_bytes += version.bytes();
        self.heap_bytes -= self.histories[slot].latest().map_or(0, Version::bytes);
        self.histories[slot].replace_latest(version);
    }

    #[inline(always)]
    fn slot_of(&mut self, key: &Key) -> usize {
        self.slots.get_or_insert(key, || self.histories.push(History::default()))
    }

    fn insert(&mut self, slot: usize, version: Version) {
        if self.journal.is_some() {
            let heirs = version.link_of_delete().and_then(|link| self.claims.get(&link));
            self.touch(heirs.into_iter().flatten().copied().chain([slot]).collect());
        }
        self.claim(slot, &version);
        self.edit(slot, |history, claims| {
            history.insert(version, |link| claims.contains_key(&link));
            // No later event can be older than a delete that has no position.
            let is_spent = |only: &Version| only.row.is_none() && only.position.is_only_arrival();
            if history.latest().is_some_and(is_spent) && history.get(1).is_none() {
                *history = History::default();
            }
        });
    }

    fn claim(&mut self, slot: usize, version: &Version) {
        if let Some(link) = version.link.filter(|_| version.row.is_some()) {
            if self.claims.is_empty() {
                (0..self.histories.len()).for_each(|slot| self.index_deletes(slot));
            }
            let heirs = self.claims.entry(link).or_default();
            if !heirs.contains(&slot) {
                heirs.push(slot);
            }
        }
    }

    fn truncate(&mut self, position: Position) {
        self.truncated = Some(position);
        for slot in 0..self.histories.len() {
            let is_removed = |version: &Version| !version.position.is_after(&position);
            if self.histories[slot].versions().any(is_removed) {
                self.touch(vec![slot]);
                self.edit(slot, |history, _| history.truncate(&position));
            }
        }
    }

    /// Changes the history in `slot`, and updates the counts and indexes that depend on it.
    #[inline]
    fn edit(&mut self, slot: usize, change: impl FnOnce(&mut History, &HashMap<Link, Vec<usize>>)) {
        let is_indexed = !self.claims.is_empty();
        if is_indexed {
            self.unindex_deletes(slot);
        }
        let history = &mut self.histories[slot];
        self.heap_bytes -= history.bytes();
        change(history, &self.claims);
        self.heap_bytes += history.bytes();
        self.has_had_gaps |= history.has_gaps();
        self.emptied += usize::from(history.latest().is_none());
        if is_indexed {
            self.index_deletes(slot);
        }
    }

    fn index_deletes(&mut self, slot: usize) {
        for link in self.histories[slot].versions().filter_map(Version::link_of_delete) {
            let known = self.deletes.entry(link).or_insert(Some(slot));
            *known = known.filter(|known| *known == slot);
        }
    }

    fn unindex_deletes(&mut self, slot: usize) {
        for link in self.histories[slot].versions().filter_map(Version::link_of_delete) {
            if self.deletes.get(&link) == Some(&Some(slot)) {
                self.deletes.remove(&link);
            }
        }
    }

    /// Notes the rows that `slots` have now, and those of the keys that their rows have moved to.
    fn touch(&mut self, mut slots: Vec<usize>) {
        let Some(mut journal) = self.journal.take() else { return };
        while let Some(slot) = slots.pop() {
            if journal.touched.insert(slot) {
                journal.old_rows.push((slot, self.full_row(slot)));
                let links = self.histories[slot].versions().filter_map(Version::link_of_delete);
                slots.extend(links.filter_map(|link| self.claims.get(&link)).flatten());
            }
        }
        self.journal = Some(journal);
    }

    /// Once half of the slots may be empty, moves the others together.
    fn remove_empty_slots(&mut self) {
        if self.emptied < FEW_EMPTY_SLOTS.max(self.histories.len() / 2) {
            return;
        }
        let keys = self.slots.keys();
        let old = std::mem::take(self);
        self.truncated = old.truncated;
        self.arrivals = old.arrivals;
        self.unknown_counts = old.unknown_counts;
        let histories = old.histories.into_blocks().flatten();
        for (key, history) in keys.into_iter().zip(histories) {
            if history.latest().is_some() {
                self.restore(key, history);
            }
        }
    }

    /// Adds a key that is new, with a `history` that is complete.
    pub(super) fn restore(&mut self, key: Key, history: History) {
        let slot = self.slot_of(&key);
        for version in history.versions() {
            self.claim(slot, version);
            self.arrivals = self.arrivals.max(version.position.arrival);
        }
        self.edit(slot, |own, _| *own = history);
    }

    /// Ends the restoring of a checkpoint.
    pub(super) fn resume_after(&mut self, truncated: Option<Position>) {
        self.truncated = truncated;
        self.arrivals = self.arrivals.max(truncated.map_or(0, |position| position.arrival));
        for slot in 0..self.histories.len() {
            for column in self.unknown_columns(slot) {
                *self.unknown_counts.entry(column).or_default() += 1;
            }
        }
    }

    pub(super) fn truncated(&self) -> Option<Position> {
        self.truncated
    }

    /// In the order of their slots.
    pub(super) fn histories_by_key(&self) -> impl Iterator<Item = (Key, &History)> {
        self.slots.keys().into_iter().zip(self.histories.iter())
    }

    /// Whether any row of a followed log lacks the value of `column`.
    pub(super) fn lacks(&self, column: &str) -> bool {
        self.unknown_counts.get(column).is_some_and(|count| *count > 0)
    }

    pub fn bytes(&self) -> usize {
        self.heap_bytes
            + self.histories.bytes()
            + self.slots.bytes()
            + self.deletes.capacity() * size_of::<(Link, Option<usize>)>()
            + self.claims.capacity() * size_of::<(Link, Vec<usize>, usize)>()
    }
}
