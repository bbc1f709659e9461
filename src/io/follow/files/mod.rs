//! The files that some paths stand for, as they come, grow, are rotated, are delivered again and
//! go.
//!
//! The `ledger` has what was consumed of each, and `format_1` makes one of an older checkpoint.
//! Each `look` at the files makes an `agenda`. A file that the ledger knows by its identity gets a
//! turn, in which a `tail` reads its `content` on, or reads it `whole`. Any other is `admitted`
//! once `identify` has told whether it is new, by its `lineage` of names and its checksum. One that
//! is missing is sought among its `neighbours`, where a `rotation` may have left unseen ones too.

mod admitted;
mod agenda;
mod content;
mod format_1;
mod identify;
mod ledger;
mod lineage;
mod look;
mod neighbours;
mod rotation;
mod tail;
mod whole;

use std::time::{Duration, Instant};

use foldhash::HashMap;
use serde_json::Value;

use self::agenda::{Agenda, Task};
use self::content::Comparison;
pub(super) use self::content::Content;
pub(super) use self::ledger::is_finished;
pub(crate) use self::ledger::{ConsumedFile, consumed_files};
use self::ledger::{Entry, GRACE, Ledger, Place};
use self::neighbours::{Found, Neighbours};
use self::tail::{Check, Step, Tail};
pub(super) use self::whole::WholeFile;
use super::intake::Intake;
use super::reading::Reading;
use crate::data::Batch;
use crate::io::growing::fact;
use crate::pipeline::Run;
use crate::plan::Origin;
use crate::storage::Version;
use crate::storage::version::Identity;
use crate::{Error, ErrorKind, Result};

/// So many of the files that grew last stay open, and are looked at more often than the others.
const MOST_KEPT_OPEN: usize = 64;

/// A file that could not be read is left alone until it has been still for so long.
const RETRY_AFTER: Duration = Duration::from_millis(250);

#[derive(Default)]
pub(super) struct Files {
    ledger: Ledger,
    agenda: Agenda,
    /// The file that is being read.
    turn: Option<Turn>,
    /// The tails that are kept open, the least recently used first.
    open: Vec<(u64, Tail)>,
    looks: look::Pace,
    neighbours: Neighbours,
    /// The entries by their [names](Entry::names), once a newcomer needs that.
    by_name: Option<HashMap<String, Vec<u64>>>,
    /// The entries that are copies of each, as of the last look.
    copies: HashMap<u64, Vec<u64>>,
    /// The files that were not all there when they were last tried.
    postponed: HashMap<Identity, Version>,
    /// When each entry was first found missing by this process.
    missing_since: HashMap<u64, Instant>,
    last_origin: Origin,
    pub events: usize,
}

struct Turn {
    id: u64,
    tail: Tail,
    /// Whether the entry is verified once the turn is over.
    verifies: bool,
}

impl Files {
    pub fn restored(facts: &Value, reading: &Reading, run: &Run) -> Result<Self> {
        let ledger = match fact(facts, "ledger")? {
            Some(ledger) => ledger,
            None => format_1::ledger_of(fact(facts, "files")?, reading, run)?,
        };
        Ok(Self { ledger, ..Self::default() })
    }

    pub fn facts(&self) -> Result<Value> {
        serde_json::to_value(&self.ledger).map_err(Error::internal)
    }

    /// Whether all that the last look showed has been given.
    pub fn is_drained(&self) -> bool {
        self.looks.has_seen_all() && self.is_idle()
    }

    pub fn is_idle(&self) -> bool {
        self.turn.is_none() && self.agenda.is_empty()
    }

    pub fn origin(&self) -> Origin {
        let is_another = self.turn.as_ref().is_some_and(|turn| turn.id != self.last_origin.file);
        let has_backlog = is_another || self.agenda.may_have_rows();
        Origin { has_backlog, ..self.last_origin.clone() }
    }

    /// Drops the rows that were decoded for another plan. They are read again.
    pub fn forget_decoded_rows(&mut self) {
        if let Some(Turn { id, .. }) = self.turn.take_if(|turn| turn.tail.has_decoded_rows()) {
            let version = self.entry(id).version;
            self.agenda.read_first(id, version);
        }
    }

    fn entry(&mut self, id: u64) -> &mut Entry {
        self.ledger.entries.get_mut(&id).unwrap_or_else(|| unreachable!("each task has an entry"))
    }

    /// Up to `most` rows, of one file alone if it `is_by_file`.
    pub fn take(
        &mut self,
        mut most: usize,
        is_by_file: bool,
        intake: &mut Intake,
        run: &Run,
    ) -> Result<Vec<Batch>> {
        let reading = intake.reading.clone();
        let mut batches = Vec::new();
        while most > 0 && !intake.has_drifted() {
            run.check()?;
            if let Some(turn) = self.turn.take() {
                let batch = self.go_on(turn, most, intake, run)?;
                most -= batch.as_ref().map_or(0, |batch| batch.rows);
                batches.extend(batch);
                continue;
            }
            if is_by_file && !batches.is_empty() {
                break;
            }
            let Some(task) = self.agenda.next() else { break };
            match task {
                Task::Read { id, version } => self.start_turn(id, version, &reading, run)?,
                Task::Admit { found, is_second_try } => {
                    self.admit(found, is_second_try, &reading, run)?
                }
                Task::Retire(id) => self.retire(id, &reading, run)?,
            }
            if self.agenda.is_empty() {
                self.ledger.trim();
            }
        }
        Ok(batches)
    }

    /// Passes on the fault of an `outcome`, unless the file of this `version` may not be all there.
    fn unless_unfinished(
        &mut self,
        outcome: Result<()>,
        version: Version,
        reading: &Reading,
    ) -> Result<()> {
        let may_be_unfinished = version.quiet_for() < GRACE && !reading.takes_the_end();
        match outcome {
            Err(fault) if fault.kind() == ErrorKind::File && may_be_unfinished => {
                self.postponed.insert(version.identity, version);
                Ok(())
            }
            outcome => outcome,
        }
    }

    fn start_turn(
        &mut self,
        id: u64,
        version: Version,
        reading: &Reading,
        run: &Run,
    ) -> Result<()> {
        // This is asked first, since the file may change while it is checked.
        let is_trustworthy = version.is_trustworthy();
        let Some(mut tail) = self.take_open(id) else {
            let outcome = self.open_anew(id, version, is_trustworthy, reading, run);
            return self.unless_unfinished(outcome, version, reading);
        };
        match tail.check(self.entry(id), reading, run)? {
            Check::Changed => self.displace(id, version, reading),
            check => self.begin(id, tail, version, is_trustworthy && check == Check::Sure, reading),
        }
        Ok(())
    }

    fn take_open(&mut self, id: u64) -> Option<Tail> {
        let place = self.open.iter().position(|(open, _)| *open == id)?;
        Some(self.open.remove(place).1)
    }

    fn open_anew(
        &mut self,
        id: u64,
        version: Version,
        is_trustworthy: bool,
        reading: &Reading,
        run: &Run,
    ) -> Result<()> {
        let entry = self.entry(id);
        let content = Content::open(&entry.path, reading)?;
        let is_it =
            |content: &Content| content.version().is_ok_and(|it| it.identity == version.identity);
        let Some(content) = content.filter(is_it) else {
            self.look_again();
            return Ok(());
        };
        let is_done = match entry.compare(&content, reading, run)? {
            Comparison::Starts { next: None } => entry.is_drained,
            Comparison::Starts { .. } if entry.copy_of.is_none() => false,
            _ => {
                self.displace(id, version, reading);
                return Ok(());
            }
        };
        if is_done {
            let has_news = entry.version != version || is_trustworthy;
            entry.version = version;
            entry.is_verified = is_trustworthy;
            entry.remainder = None;
            self.events += usize::from(has_news);
        } else if let Some(tail) = Tail::open(content, entry, reading, run)? {
            self.begin(id, tail, version, is_trustworthy, reading);
        } else {
            self.postponed.insert(version.identity, version);
        }
        Ok(())
    }

    fn begin(
        &mut self,
        id: u64,
        mut tail: Tail,
        version: Version,
        verifies: bool,
        reading: &Reading,
    ) {
        let entry = self.entry(id);
        tail.aim_at(&version, entry.is_finished(&version, reading));
        entry.version = version;
        entry.is_drained = false;
        entry.is_verified = false;
        // It is read again, and may have grown into a whole line.
        entry.remainder = None;
        self.turn = Some(Turn { id, tail, verifies });
    }

    /// The file of an entry has been written over, so it is another file now.
    fn displace(&mut self, id: u64, version: Version, reading: &Reading) {
        self.events += 1;
        let entry = self.entry(id);
        let found = Found { path: entry.path.clone(), version };
        let was_listed = entry.place == Place::Listed;
        let modified = entry.version.modified;
        entry.version.identity = Identity::default();
        if !entry.is_missing() {
            entry.place = Place::Missing { was_cleared: version.length == 0 };
            self.agenda.retire(id);
        }
        if was_listed && version.length > 0 {
            self.agenda.admit(found.clone());
        }
        if was_listed && self.neighbours.has_parts_of(&found.path, reading) {
            self.note_rotation(found.path, modified);
            self.admit_rotated_parts(reading);
        }
    }

    /// The next rows of a `turn`, which stays the current one unless it is over.
    fn go_on(
        &mut self,
        mut turn: Turn,
        most: usize,
        intake: &mut Intake,
        run: &Run,
    ) -> Result<Option<Batch>> {
        let reading = intake.reading.clone();
        let id = turn.id;
        let entry = self.entry(id);
        let step = turn.tail.take(most, &entry.path, intake, run)?;
        let progress = turn.tail.progress();
        entry.remainder.take_if(|_| progress.resume_at.offset > entry.progress.resume_at.offset);
        entry.progress = progress;
        let version = entry.version;
        match step {
            Step::Rows(batch) => {
                entry.rows = entry.rows.map(|rows| rows + batch.rows as u64);
                let path = entry.path.as_str().into();
                self.last_origin = Origin { file: id, path, ..Origin::default() };
                self.turn = Some(turn);
                return Ok(Some(batch));
            }
            Step::Drifted => self.turn = Some(turn),
            Step::Disturbed => self.look_again(),
            Step::Unreadable(fault) => self.unless_unfinished(Err(fault), version, &reading)?,
            Step::Done => {
                entry.is_drained = true;
                entry.is_verified = turn.verifies;
                turn.tail.describe(entry, &reading, run)?;
                self.events += 1;
                if turn.tail.can_go_on() && !reading.once {
                    self.open.push((id, turn.tail));
                    self.open.drain(..self.open.len().saturating_sub(MOST_KEPT_OPEN));
                }
            }
        }
        Ok(None)
    }
}
