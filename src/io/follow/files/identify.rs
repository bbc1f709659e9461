//! Which file is this? For one that has an identity which the ledger does not know.
//!
//! It is an old one only if its name says that it may be, and its content that it is.

use super::content::{Comparison, Content};
use super::ledger::{Entry, GRACE, Opening, Place, is_finished};
use super::lineage::{earlier_names, is_rotated_from, unpacked_name};
use crate::Result;
use crate::io::cutter::PIECE_BYTES;
use crate::io::follow::reading::Reading;
use crate::pipeline::Run;
use crate::storage::Version;
use crate::storage::version::Prefix;

pub(super) enum Finding {
    New,
    /// It has all that was consumed of this entry, and takes the place of its file.
    Same(u64),
    /// It has nothing that the file of an entry, which is still there, has not.
    Copy {
        of: u64,
        content: Prefix,
    },
    /// It stands for the file of this entry, and lacks rows that were counted.
    Changed(u64),
    /// It is still being written, and may yet turn out to be any of those.
    Unsure,
}

pub(super) struct Stranger<'a> {
    content: &'a Content,
    version: Version,
    head: Vec<u8>,
    reading: &'a Reading,
    run: &'a Run,
}

/// What the first lines of a file say.
#[derive(Clone, Copy, PartialEq)]
enum Likeness {
    Alike,
    Unlike,
    TooShort,
    Unknown,
}

impl<'a> Stranger<'a> {
    pub fn new(content: &'a Content, reading: &'a Reading, run: &'a Run) -> Result<Self> {
        let head = content.head(PIECE_BYTES as u64, reading, run)?;
        Ok(Self { content, version: content.version()?, head, reading, run })
    }

    /// `namesakes` are the entries whose names it may have been given.
    pub fn identify<'e>(
        &self,
        namesakes: impl Iterator<Item = (u64, &'e Entry)>,
    ) -> Result<Finding> {
        let mut finding = Finding::New;
        for (id, entry) in namesakes {
            let one = match entry.is_present() {
                true => self.beside(id, entry)?,
                false => self.in_place_of(id, entry)?,
            };
            match one {
                Finding::Same(_) | Finding::Copy { .. } => return Ok(one),
                Finding::Unsure => finding = one,
                Finding::Changed(_) if matches!(finding, Finding::New) => finding = one,
                Finding::Changed(_) | Finding::New => {}
            }
        }
        Ok(finding)
    }

    fn is_finished(&self) -> bool {
        self.content.is_packed || is_finished(&self.version, false, self.reading)
    }

    fn likeness(&self, entry: &Entry) -> Likeness {
        let Some(opening) = entry.opening else { return Likeness::Unknown };
        let is_short = self.head.len() < PIECE_BYTES;
        match Opening::of(&self.head, opening.lines, is_short && self.is_finished()) {
            Some(own) if own == opening => Likeness::Alike,
            None if !is_short => Likeness::Unknown,
            None if !self.is_finished() => Likeness::TooShort,
            _ => Likeness::Unlike,
        }
    }

    /// The file of `entry` is still there.
    fn beside(&self, id: u64, entry: &Entry) -> Result<Finding> {
        let Self { content, reading, run, .. } = *self;
        let path = &content.path;
        // `app.log.1` and `app.log.2` are two parts of a log, however alike.
        let is_named_after = |original: &String| {
            earlier_names(path).iter().any(|name| name == unpacked_name(original))
        };
        let is_related = is_named_after(&entry.path) || is_named_after(&entry.first_path);
        let likeness = self.likeness(entry);
        if !entry.has_rows() || !is_related || likeness == Likeness::Unlike {
            return Ok(Finding::New);
        }
        let Some(original) = Content::open(&entry.path, reading)? else {
            return Ok(Finding::Unsure);
        };
        if likeness == Likeness::TooShort {
            return Ok(Finding::Unsure);
        }
        let whole = content.whole(reading, run)?;
        if matches!(original.compare(whole, reading, run)?, Comparison::Starts { .. }) {
            return Ok(Finding::Copy { of: entry.copy_of.unwrap_or(id), content: whole });
        }
        let is_longer = matches!(entry.compare(content, reading, run)?, Comparison::Starts { .. });
        // An editor keeps the old version as `a.csv~`.
        let was_backed_up = entry.first_path == *path && !is_rotated_from(&entry.path, path);
        Ok(match entry.copy_of {
            None if is_longer => Finding::Same(id),
            None if was_backed_up && likeness == Likeness::Alike => Finding::Changed(id),
            _ => Finding::New,
        })
    }

    /// The file of `entry` is missing or gone.
    fn in_place_of(&self, id: u64, entry: &Entry) -> Result<Finding> {
        let Self { content, reading, run, .. } = *self;
        if !entry.has_rows() {
            return self.in_place_of_unread(id, entry);
        }
        let has_its_path = entry.path == content.path;
        let replaces_it = has_its_path && entry.place == Place::Missing { was_cleared: false };
        let likeness = self.likeness(entry);
        let comparison = match likeness {
            Likeness::Unlike => Comparison::Differs,
            Likeness::TooShort => Comparison::Shorter,
            Likeness::Alike | Likeness::Unknown => entry.compare(content, reading, run)?,
        };
        let is_a_version =
            replaces_it || likeness == Likeness::Alike && (has_its_path || entry.is_missing());
        let is_a_change = is_a_version && entry.copy_of.is_none();
        let may_be_growing = likeness == Likeness::TooShort
            || !content.is_packed && self.version.quiet_for() < GRACE;
        Ok(match comparison {
            // Nobody knows where the rows of a copy end, so it cannot be read on.
            Comparison::Starts { next: Some(_) } if entry.copy_of.is_some() => Finding::New,
            Comparison::Starts { .. } => Finding::Same(id),
            // A job that is run again and again can afford to fail once, and one that runs on
            // cannot.
            Comparison::Shorter if may_be_growing && !(is_a_change && reading.once) => {
                Finding::Unsure
            }
            _ if is_a_change => Finding::Changed(id),
            _ => Finding::New,
        })
    }

    /// Nothing was counted of `entry`, but its unfinished first row must not count twice.
    fn in_place_of_unread(&self, id: u64, entry: &Entry) -> Result<Finding> {
        let Some(remainder) = &entry.remainder else { return Ok(Finding::New) };
        let mut seen = entry.progress.consumed;
        seen.extend(&remainder.rest());
        Ok(match self.content.compare(seen, self.reading, self.run)? {
            Comparison::Starts { .. } => Finding::Same(id),
            _ => Finding::New,
        })
    }
}
