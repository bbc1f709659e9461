//! Enters the files that have come in the ledger, and gives up those that have gone.

use std::time::{Instant, UNIX_EPOCH};

use foldhash::HashMap;

use super::content::Content;
use super::identify::{Finding, Stranger};
use super::ledger::{Entry, GRACE, Place};
use super::lineage::{earlier_names, in_any_folder, is_rotated_from};
use super::neighbours::Found;
use super::tail::Tail;
use super::{Files, Turn};
use crate::io::follow::decoder::{Position, Progress};
use crate::io::follow::reading::{IfChanged, Kind, Reading};
use crate::io::open::format_by_name;
use crate::io::registry;
use crate::io::set::partitions_of;
use crate::pipeline::Run;
use crate::storage::Version;
use crate::storage::version::Prefix;
use crate::{Error, Result};

impl Files {
    pub(super) fn admit(
        &mut self,
        found: Found,
        is_second_try: bool,
        reading: &Reading,
        run: &Run,
    ) -> Result<()> {
        let namesakes = self.namesakes(&found.path);
        let finding = match self.identify(&found, &namesakes, reading, run) {
            Ok(Finding::New) => self.moved_here(&found, reading, run),
            Ok(finding) => finding,
            Err(fault) => return self.unless_unfinished(Err(fault), found.version, reading),
        };
        // The file that it replaces may have been rotated, and must then be read to its end first.
        let is_replaced = |id: &&u64| {
            let entry = &self.ledger.entries[*id];
            entry.is_missing() && entry.path == found.path
        };
        let replaced = namesakes.iter().find(is_replaced).copied();
        let in_question = match finding {
            Finding::Changed(id) => Some(id),
            Finding::New | Finding::Unsure => replaced,
            Finding::Same(_) | Finding::Copy { .. } => None,
        };
        if let Some(id) = in_question
            && (!is_second_try || self.find_a_copy(id, reading, run)?)
        {
            self.agenda.admit_later(found);
            return Ok(());
        }
        if !matches!(finding, Finding::Unsure) && self.place_of(&found) == Place::Beside {
            self.note_admitted(&found);
        }
        match finding {
            Finding::Unsure => {}
            Finding::New => {
                // Had it been counted, this would be a change.
                if let Some(id) = replaced.filter(|id| self.was_overwritten(*id)) {
                    self.give_up(id);
                }
                self.enter(found);
            }
            Finding::Same(id) => {
                self.move_to(id, found.clone(), self.place_of(&found), reading, run)?
            }
            Finding::Copy { of, content } => self.enter_copy(found, of, content),
            Finding::Changed(id) => self.handle_change(id, found, reading, run)?,
        }
        Ok(())
    }

    fn place_of(&self, found: &Found) -> Place {
        if self.neighbours.listed.contains(&found.path) { Place::Listed } else { Place::Beside }
    }

    fn was_overwritten(&self, id: u64) -> bool {
        self.ledger.entries[&id].place == Place::Missing { was_cleared: false }
    }

    /// The entries that a file at `path` may be a copy of, the latest first.
    fn namesakes(&mut self, path: &str) -> Vec<u64> {
        let by_name = self.by_name.get_or_insert_with(|| {
            let mut by_name = HashMap::<String, Vec<u64>>::default();
            for (id, entry) in &self.ledger.entries {
                entry
                    .names()
                    .for_each(|name| by_name.entry(name.to_owned()).or_default().push(*id));
                if entry.is_missing() {
                    by_name.entry(in_any_folder(&entry.path)).or_default().push(*id);
                }
            }
            by_name
        });
        let named = earlier_names(path).into_iter().filter_map(|name| by_name.get(&name));
        let known = named.flatten().filter(|id| self.ledger.entries.contains_key(id));
        let mut ids = Vec::from_iter(known.copied());
        ids.sort_unstable_by(|a, b| b.cmp(a));
        ids.dedup();
        ids
    }

    /// A file that has just gone may have been archived in another folder. Many files have one name
    /// and the same rows, so it must have kept its time too.
    fn moved_here(&self, found: &Found, reading: &Reading, run: &Run) -> Finding {
        let second_of =
            |version: &Version| Some(version.modified?.duration_since(UNIX_EPOCH).ok()?.as_secs());
        let may_be_it = |id: &u64| {
            let entry = self.ledger.entries.get(id).filter(|entry| entry.is_missing());
            entry.is_some_and(|entry| second_of(&entry.version) == second_of(&found.version))
        };
        let named = self.by_name.as_ref().and_then(|all| all.get(&in_any_folder(&found.path)));
        let ids = Vec::from_iter(named.into_iter().flatten().copied().filter(may_be_it));
        let is_in_a_partition = !partitions_of(&found.path).is_empty();
        match self.identify(found, &ids, reading, run) {
            Ok(same @ Finding::Same(_)) if !is_in_a_partition => same,
            _ => Finding::New,
        }
    }

    /// Has [`namesakes`](Self::namesakes) know the names that an entry has now.
    fn index(&mut self, id: u64) {
        self.events += 1;
        if let Some(by_name) = &mut self.by_name {
            let names = self.ledger.entries[&id].names();
            names.for_each(|name| by_name.entry(name.to_owned()).or_default().push(id));
        }
    }

    fn identify(
        &self,
        found: &Found,
        ids: &[u64],
        reading: &Reading,
        run: &Run,
    ) -> Result<Finding> {
        if ids.is_empty() {
            return Ok(Finding::New);
        }
        let Some(content) = Content::open(&found.path, reading)? else {
            return Ok(Finding::Unsure);
        };
        let entries = ids.iter().map(|id| (*id, &self.ledger.entries[id]));
        Stranger::new(&content, reading, run)?.identify(entries)
    }

    fn enter(&mut self, found: Found) {
        let id = self
            .ledger
            .add(Entry { place: self.place_of(&found), ..Entry::new(&found.path, found.version) });
        self.index(id);
        self.agenda.read_first(id, found.version);
    }

    fn enter_copy(&mut self, found: Found, original: u64, content: Prefix) {
        let id = self.ledger.add(Entry {
            is_drained: true,
            progress: Progress { consumed: content, ..Progress::default() },
            opening: self.ledger.entries.get(&original).and_then(|entry| entry.opening),
            copy_of: Some(original),
            place: self.place_of(&found),
            ..Entry::new(&found.path, found.version)
        });
        self.index(id);
    }

    /// Has an entry go on in another file. Its old one, if that is still there, is a copy from now
    /// on.
    fn move_to(
        &mut self,
        id: u64,
        found: Found,
        place: Place,
        reading: &Reading,
        run: &Run,
    ) -> Result<()> {
        self.take_open(id);
        self.missing_since.remove(&id);
        let entry = self.entry(id);
        let old = Found { path: entry.path.clone(), version: entry.version };
        let is_old_listed = entry.place == Place::Listed;
        entry.path = found.path;
        entry.version = found.version;
        entry.place = place;
        entry.is_verified = false;
        self.index(id);
        self.agenda.read_first(id, found.version);
        if is_old_listed && let Some(content) = Content::open(&old.path, reading)? {
            self.enter_copy(old, id, content.whole(reading, run)?);
        }
        Ok(())
    }

    /// Has an entry that is missing go on in a copy of its file, if there is one: `copytruncate`
    /// and `gzip` make those, under a name that may not be followed.
    fn find_a_copy(&mut self, id: u64, reading: &Reading, run: &Run) -> Result<bool> {
        let entry = self.ledger.entries[&id].clone();
        if !entry.is_missing() || entry.copy_of.is_some() {
            return Ok(false);
        }
        let mut was_rotated = false;
        for copy in self.copies.remove(&id).unwrap_or_default() {
            let Some(known) = self.ledger.entries.get(&copy).filter(|it| it.is_present()) else {
                continue;
            };
            let found = Found { path: known.path.clone(), version: known.version };
            if matches!(self.identify(&found, &[id], reading, run), Ok(Finding::Same(_))) {
                self.ledger.entries.remove(&copy);
                self.move_to(id, found, Place::Listed, reading, run)?;
                return Ok(true);
            }
            // More was read between the copy and the truncation.
            was_rotated |= is_rotated_from(&found.path, &entry.path);
        }
        if was_rotated {
            self.entry(id).place = Place::Missing { was_cleared: true };
            return Ok(true);
        }
        for found in self.neighbours.namesakes(&entry, reading) {
            if matches!(self.identify(&found, &[id], reading, run), Ok(Finding::Same(_))) {
                self.move_to(id, found, Place::Beside, reading, run)?;
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn handle_change(&mut self, id: u64, found: Found, reading: &Reading, run: &Run) -> Result<()> {
        let entry = self.entry(id);
        match reading.if_changed {
            IfChanged::Error => return Err(changed(&found.path, entry, reading)),
            IfChanged::New => {
                if entry.is_missing() {
                    entry.place = Place::Missing { was_cleared: true };
                }
                self.enter(found);
            }
            IfChanged::Skip => {
                let Some(content) = Content::open(&found.path, reading)? else { return Ok(()) };
                entry.progress = past_as_many_lines(entry, &content, reading, run)?;
                entry.opening = None;
                entry.is_drained = false;
                self.move_to(id, found, Place::Listed, reading, run)?;
            }
        }
        reading.changed.add(1);
        Ok(())
    }

    /// No newcomer has turned out to be the file of this entry.
    pub(super) fn retire(&mut self, id: u64, reading: &Reading, run: &Run) -> Result<()> {
        let is_missing = self.ledger.entries.get(&id).is_some_and(Entry::is_missing);
        if !is_missing || self.find_a_copy(id, reading, run)? && !self.entry(id).is_missing() {
            return Ok(());
        }
        let since = *self.missing_since.entry(id).or_insert_with(Instant::now);
        let is_open = self.open.iter().any(|(open, _)| *open == id);
        let entry = &self.ledger.entries[&id];
        let is_emptied = reading.storage.stat(&entry.path).is_ok_and(|it| it.version.length == 0);
        let is_undecided = self.was_overwritten(id) && entry.has_rows() && entry.copy_of.is_none();
        // Its writer may go on, or may be in the middle of writing it anew.
        let may_come_back = match reading.once {
            true => is_emptied && entry.remainder.is_some(),
            false => (is_open || entry.remainder.is_some()) && since.elapsed() < GRACE,
        };
        if is_undecided || may_come_back {
            return Ok(());
        }
        if !entry.is_drained && entry.has_rows() && reading.if_changed == IfChanged::Error {
            let hint = format!(
                "put it back, or go on without the rest with {}",
                call(&entry.path, reading, "skip")
            );
            let cause = "it was removed before all its rows were read";
            return Err(Error::file(&entry.path, cause).with_hint(hint));
        }
        let remainder = entry.remainder.as_ref().map(|it| Tail::of_remainder(it, entry, reading));
        match remainder.transpose()?.flatten() {
            Some(tail) => {
                self.take_open(id);
                self.turn = Some(Turn { id, tail, verifies: false });
                self.agenda.retire(id);
            }
            None => self.give_up(id),
        }
        Ok(())
    }

    pub(super) fn give_up(&mut self, id: u64) {
        self.take_open(id);
        self.missing_since.remove(&id);
        self.ledger.mark_as_gone(id);
        self.events += 1;
    }
}

/// How far `content` is read once as many lines are passed as were consumed of `entry`.
fn past_as_many_lines(
    entry: &Entry,
    content: &Content,
    reading: &Reading,
    run: &Run,
) -> Result<Progress> {
    let Progress { resume_at, is_unended, last_rejected, .. } = entry.progress;
    let has_lines = matches!(content.kind(reading, run)?, Kind::Growing(_, it) if it.is_text());
    let mut progress = Progress { last_rejected, ..Progress::default() };
    if !has_lines || resume_at.offset == 0 {
        progress.resume_at.rows = entry.rows.map_or(resume_at.rows, |rows| rows as usize);
        return Ok(progress);
    }
    let wanted = resume_at.lines + usize::from(is_unended);
    let mut read = Prefix::default();
    let mut lines = 0;
    content.read_through(reading, run, |piece| {
        for line in piece.split_inclusive(|byte| *byte == b'\n') {
            if lines < wanted {
                read.extend(line);
                if line.ends_with(b"\n") {
                    lines += 1;
                    progress.consumed = read;
                }
            }
        }
        lines < wanted
    })?;
    // The last of those lines may still have no end.
    progress.is_unended = read != progress.consumed;
    progress.consumed = read;
    progress.resume_at = Position { offset: read.length, lines, rows: resume_at.rows };
    Ok(progress)
}

/// The reader's call with an `if_changed` option.
fn call(path: &str, reading: &Reading, choice: &str) -> String {
    let format = reading.reader.or(format_by_name(path)).unwrap_or(registry::DEFAULT);
    format!("{}(…, if_changed => '{choice}')", format.functions[0].name())
}

fn changed(path: &str, entry: &Entry, reading: &Reading) -> Error {
    let earlier = if entry.path == path { "it".to_owned() } else { entry.path.clone() };
    let cause = format!("it has changed within the rows that were already counted of {earlier}");
    let hint = format!(
        "put those back as they were, or to count it all again start a new checkpoint; {} keeps them \
         as they were counted and reads only the lines after, and {} takes it for another file",
        call(path, reading, "skip"),
        call(path, reading, "new")
    );
    Error::file(path, cause).with_hint(hint)
}
