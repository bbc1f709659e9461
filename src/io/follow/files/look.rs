//! Compares the files that are there with the ledger, and puts what differs on the agenda.

use std::io::ErrorKind::NotFound;
use std::time::{Duration, Instant};

use foldhash::{HashMap, HashSet};

use super::agenda::Agenda;
use super::ledger::{Entry, GRACE, Place, is_finished};
use super::neighbours::{Found, Neighbours};
use super::{Files, MOST_KEPT_OPEN, RETRY_AFTER};
use crate::Result;
use crate::io::follow::reading::Reading;
use crate::pipeline::Run;
use crate::storage::{Version, least_pause, list_now};

/// Looking at a large set of files takes at most one part in so many of the time.
const LOOKING_SHARE: u32 = 60;

/// A look at a few files counts as free, unless it takes longer.
const FREE_LOOK: Duration = Duration::from_millis(20);

/// A run that takes what is there now looks again if that moves under it, but only so often.
const MOST_LOOKS_AT_ONCE: usize = 4;

#[derive(Default)]
pub(super) struct Pace {
    count: usize,
    /// `None` if the next look is due at once, because the last is out of date.
    next: Option<Instant>,
}

impl Pace {
    pub fn has_seen_all(&self) -> bool {
        self.next.is_some() || self.count >= MOST_LOOKS_AT_ONCE
    }
}

impl Files {
    pub fn look(&mut self, reading: &Reading, run: &Run) -> Result<()> {
        if !self.is_idle() || reading.once && self.looks.has_seen_all() {
            return Ok(());
        }
        let started = Instant::now();
        if self.looks.next.is_some_and(|next| started < next) {
            self.look_at_open_files();
            return Ok(());
        }
        let listed = listing(reading, run)?;
        let are_few = listed.len() <= MOST_KEPT_OPEN;
        self.compare_with(listed, reading);
        let cost = started.elapsed();
        let pause = if are_few && cost < FREE_LOOK { Duration::ZERO } else { cost * LOOKING_SHARE };
        let pause = pause.max(least_pause(&reading.paths));
        self.looks = Pace { count: self.looks.count + 1, next: Some(Instant::now() + pause) };
        Ok(())
    }

    /// A file is not where the last look saw it, so the rest of the agenda cannot be relied on.
    pub(super) fn look_again(&mut self) {
        self.agenda = Agenda::default();
        self.looks.next = None;
    }

    fn look_at_open_files(&mut self) {
        for (id, tail) in &self.open {
            let length = self.ledger.entries[id].version.length;
            if let Some(version) = tail.version().filter(|version| version.length > length) {
                self.agenda.read(*id, version);
            }
        }
    }

    fn compare_with(&mut self, listed: Vec<Found>, reading: &Reading) {
        let entries = self.ledger.entries.iter();
        let by_identity: HashMap<_, u64> =
            entries.map(|(id, entry)| (entry.version.identity, *id)).collect();
        let mut seen = HashMap::default();
        let mut filled = HashSet::default();
        let mut empty = Vec::new();
        let mut identities = HashSet::default();
        for found in listed {
            if found.version.length > 0 {
                filled.insert(found.path.clone());
            } else {
                empty.push(found.clone());
            }
            // Two links to one file are one file.
            match by_identity.get(&found.version.identity) {
                _ if !identities.insert(found.version.identity) => {}
                Some(id) => _ = seen.insert(*id, found),
                None if found.version.length == 0 || self.is_postponed(&found.version) => {}
                None => self.agenda.admit(found),
            }
        }
        self.postponed.retain(|identity, _| identities.contains(identity));
        self.neighbours = Neighbours::of(filled);
        self.by_name = None;
        self.copies.clear();
        for (id, entry) in &self.ledger.entries {
            entry.copy_of.inspect(|original| self.copies.entry(*original).or_default().push(*id));
        }
        for id in Vec::from_iter(self.ledger.entries.keys().copied()) {
            match seen.remove(&id) {
                Some(found) => self.visit(id, found, Place::Listed, reading),
                None => self.seek(id, reading),
            }
        }
        self.note_empty_files(empty, reading);
        self.admit_rotated_parts(reading);
    }

    /// Whether it could not be read, and either is still being written or would fail again too
    /// early.
    fn is_postponed(&self, version: &Version) -> bool {
        self.postponed.get(&version.identity).is_some_and(|tried| {
            version.quiet_for() < if tried == version { GRACE } else { RETRY_AFTER }
        })
    }

    /// The file of an entry has been found in some `place`.
    fn visit(&mut self, id: u64, found: Found, place: Place, reading: &Reading) {
        let entry = self.entry(id);
        if entry.place != place || entry.path != found.path {
            entry.place = place;
            entry.path = found.path;
            self.missing_since.remove(&id);
            self.events += 1;
        }
        self.read_if_due(id, found.version, reading);
    }

    fn read_if_due(&mut self, id: u64, version: Version, reading: &Reading) {
        let entry = &self.ledger.entries[&id];
        let has_news = version != entry.version || !entry.is_drained;
        let can_end = entry.remainder.is_some() && entry.is_finished(&version, reading);
        let can_verify = || {
            let tail = self.open.iter().find(|(open, _)| *open == id);
            let is_due = tail.is_none_or(|(_, tail)| tail.verify_at <= Instant::now());
            self.looks.count == 0 || version.is_trustworthy() && is_due
        };
        let is_due = has_news || can_end || !entry.is_verified && can_verify();
        if is_due && !self.is_postponed(&version) {
            self.agenda.read(id, version);
        }
    }

    /// The file of an entry is not among those that are followed.
    fn seek(&mut self, id: u64, reading: &Reading) {
        let entry = &self.ledger.entries[&id];
        if matches!(entry.place, Place::Gone(_)) {
            return;
        }
        if entry.place == Place::Listed {
            self.note_rotation(entry.path.clone(), entry.version.modified);
        }
        if let Some(found) = self.beside(id, reading) {
            let entry = &self.ledger.entries[&id];
            let is_read = entry.version == found.version && entry.is_drained;
            if is_read && entry.remainder.is_none() && is_finished(&found.version, false, reading) {
                self.give_up(id);
            } else {
                self.visit(id, found, Place::Beside, reading);
            }
            return;
        }
        // One that is open can be read on, wherever it is.
        let tail = self.open.iter().find(|(open, _)| *open == id);
        let version = tail.and_then(|(_, tail)| tail.version());
        let was_moved = version.is_some_and(|version| version.has_a_name);
        let Entry { path, place, .. } = &self.ledger.entries[&id];
        let was_cleared = was_moved
            || *place == Place::Missing { was_cleared: true }
            || !self.neighbours.listed.contains(path);
        if *place != (Place::Missing { was_cleared }) {
            self.entry(id).place = Place::Missing { was_cleared };
            self.events += 1;
        }
        if let Some(version) = version {
            self.read_if_due(id, version, reading);
        }
        self.agenda.retire(id);
    }

    /// The very file of an entry, if it has been renamed within its folder.
    fn beside(&mut self, id: u64, reading: &Reading) -> Option<Found> {
        let entry = &self.ledger.entries[&id];
        if entry.place == Place::Beside
            && let Ok(stat) = reading.storage.stat(&entry.path)
            && stat.version.identity == entry.version.identity
        {
            return Some(Found { path: entry.path.clone(), version: stat.version });
        }
        self.neighbours.renamed(entry, reading)
    }
}

fn listing(reading: &Reading, run: &Run) -> Result<Vec<Found>> {
    let storage = &reading.storage;
    let mut listed = Vec::new();
    for path in list_now(storage, &reading.paths, run)? {
        match storage.stat(&path) {
            Ok(stat) => listed.push(Found { path, version: stat.version }),
            Err(cause) if cause.kind() == NotFound => {}
            Err(cause) => return Err(storage.unreadable(&path, &cause)),
        }
    }
    Ok(listed)
}
