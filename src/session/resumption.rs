//! Finds the checkpoint that a statement would go on from, and notes what it must have in common
//! with it.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeSet;
use std::fmt::Arguments;
use std::path::{Component, Path, PathBuf};

use super::settings::Settings;
use super::state::State;
use crate::functions::calendar::Tz;
use crate::plan::SavedFeed;
use crate::redaction::redacted;
use crate::sql::objects::Stored;
use crate::storage::version::checksum;
use crate::stream::{Checkpoint, Identity, Keeper, Shelf};
use crate::{Result, Statement};

pub(super) struct Resumption {
    /// `None` if no checkpoint is kept, and then the rest is left empty.
    shelf: Option<Shelf>,
    statement: String,
    context: RefCell<BTreeSet<String>>,
    /// The path of its COPY, which the binder tells before it opens any table.
    target: OnceCell<String>,
    /// It is read only once the statement is found to follow a table.
    found: OnceCell<Result<Found>>,
}

struct Found {
    place: PathBuf,
    feeds: Vec<SavedFeed>,
    format_1_now: Option<i64>,
    /// Until the query has taken it.
    checkpoint: RefCell<Option<Checkpoint>>,
}

impl Resumption {
    pub fn new(statement: &Statement, settings: &Settings) -> Self {
        let shelf = settings.checkpoint.clone().map(Shelf);
        Self {
            statement: shelf.as_ref().map(|_| statement.normalised()).unwrap_or_default(),
            shelf,
            context: RefCell::default(),
            target: OnceCell::new(),
            found: OnceCell::new(),
        }
    }

    pub fn aim_at(&self, path: &str) {
        let parts = Path::new(path).components().filter(|part| *part != Component::CurDir);
        _ = self.target.set(PathBuf::from_iter(parts).to_string_lossy().into_owned());
    }

    fn found(&self) -> Result<Option<&Found>> {
        let Some(shelf) = &self.shelf else { return Ok(None) };
        let find = || {
            let place = shelf.place_of(&self.statement, self.target.get().map(String::as_str));
            let checkpoint = Checkpoint::read(shelf, &place)?;
            Ok(Found {
                place,
                feeds: checkpoint.iter().flat_map(|saved| saved.feeds.clone()).collect(),
                format_1_now: checkpoint.as_ref().and_then(Checkpoint::format_1_now),
                checkpoint: checkpoint.into(),
            })
        };
        self.found.get_or_init(find).as_ref().map(Some).map_err(Clone::clone)
    }

    /// Where its checkpoint is kept.
    pub fn place(&self) -> Result<Option<&Path>> {
        Ok(self.found()?.map(|found| &*found.place))
    }

    /// The feeds of its checkpoint. A view has none of its own, but must be defined even when the
    /// files that it follows have been cleared out: so it goes by those of any query.
    pub fn feeds(&self) -> Result<Vec<SavedFeed>> {
        match &self.shelf {
            Some(shelf) if self.statement.starts_with("create ") => {
                Ok(shelf.all()?.into_iter().flat_map(|saved| saved.feeds).collect())
            }
            _ => Ok(self.found()?.map(|found| found.feeds.clone()).unwrap_or_default()),
        }
    }

    /// See [`Checkpoint::format_1_now`].
    pub fn format_1_now(&self) -> Option<i64> {
        self.found.get()?.as_ref().ok()?.format_1_now
    }

    /// For a plan with this `meaning`, which runs in `time_zone`.
    pub fn identity(&self, meaning: u32, time_zone: Tz) -> Identity {
        let mut context = Vec::from_iter(self.context.borrow().iter().cloned());
        context.push(format!("time zone {time_zone}"));
        let target = self.target.get().cloned();
        let of_text = checksum(format!("{} {context:?}", self.statement).as_bytes());
        Identity {
            statement: self.statement.clone(),
            context,
            target,
            meanings: vec![of_text, meaning],
        }
    }

    /// Takes the sole right to its checkpoint, if one is kept.
    pub fn claim(&self, identity: Identity, state: &State) -> Result<Option<Keeper>> {
        let Some((shelf, found)) = self.shelf.clone().zip(self.found()?) else { return Ok(None) };
        let mut claimed = state.claimed_checkpoints.lock();
        let keeper =
            Keeper::claim(shelf, &found.place, found.checkpoint.take(), identity, &claimed)?;
        if !claimed.contains(&found.place) {
            claimed.push(found.place.clone());
        }
        Ok(Some(keeper))
    }

    /// Notes what a name in the statement stands for.
    pub fn rests_on(&self, fact: Arguments) {
        if self.shelf.is_some() {
            self.context.borrow_mut().insert(redacted(&fact.to_string()).into_owned());
        }
    }

    pub fn rests_on_stored(&self, stored: &Stored) {
        if self.shelf.is_some()
            && let Ok(definition) = Statement::only(&stored.sql)
        {
            self.rests_on(format_args!("{}", definition.normalised()));
        }
    }
}
