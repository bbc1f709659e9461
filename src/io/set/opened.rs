//! Files as one statement has opened them: which columns its plan reads, and how sure it is of
//! them.

use std::any::Any;
use std::borrow::Cow;
use std::sync::Arc;

use encoding_rs::Encoding;
use foldhash::HashMap;
use parking_lot::Mutex;

use super::{FileSet, Member, Supply, Tracking};
use crate::Result;
use crate::io::{
    Certainty, FileSource, GuessedTypes, Part, Reader, Settled, UsedColumns, registry,
};
use crate::pipeline::Run;
use crate::plan::{Drained, ScanRequest, Setting, TableSource};
use crate::storage::{Storage, Version};

/// One call of a reader. Every mention with the same options shares it.
#[derive(Clone)]
pub(crate) struct OpenFiles {
    pub storage: Storage,
    pub paths: Vec<String>,
    pub reader: Option<Reader>,
    pub options: Vec<Setting>,
    pub encoding: Option<&'static Encoding>,
    /// The source that plans scan.
    pub source: Arc<dyn FileSource>,
    /// The same table, with whatever has since been found to agree with it.
    pub(super) checked: Arc<dyn FileSource>,
    scans: Vec<PlannedScan>,
    pub(super) cuts: Cuts,
    /// Set if a materialised view has the call.
    pub tracking: Option<Tracking>,
}

#[derive(Clone)]
struct PlannedScan {
    columns: Vec<usize>,
    /// The numbers of the files that its filters do not rule out, in order.
    members: Vec<usize>,
    /// A scan that has reached its end has checked every row, so no other pass need.
    drained: Drained,
}

/// The parts that a cluster reads, by path. They outlast a change of types.
pub(super) type Cuts = Arc<Mutex<HashMap<String, Cut>>>;

/// A file as it was when it was first cut.
#[derive(Clone)]
pub(super) struct Cut {
    pub version: Version,
    /// `None` is the whole file.
    pub parts: Vec<Option<Part>>,
    pub has_guessed_starts: bool,
}

/// Which of the columns whose types are guessed to make sure of.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Needed {
    Scanned,
    All,
}

/// A file, by its number, of whose `used` columns a later row might tell more.
pub(super) struct Unsure {
    pub member: usize,
    pub source: Arc<dyn FileSource>,
    pub used: UsedColumns,
    certainty: Certainty,
}

impl Unsure {
    pub fn guessed(&self) -> &dyn GuessedTypes {
        self.source.as_guessed().unwrap_or_else(|| unreachable!("any other source is sure"))
    }
}

impl OpenFiles {
    pub fn new(
        storage: &Storage,
        paths: &[String],
        reader: Option<Reader>,
        options: &[Setting],
        encoding: Option<&'static Encoding>,
        source: Arc<dyn FileSource>,
    ) -> Self {
        Self {
            storage: storage.clone(),
            paths: paths.to_vec(),
            reader,
            options: options.to_vec(),
            encoding,
            checked: source.clone(),
            source,
            scans: Vec::new(),
            cuts: Cuts::default(),
            tracking: None,
        }
    }

    pub fn is_source_of(&self, scanned: &Arc<dyn TableSource>) -> bool {
        std::ptr::addr_eq(Arc::as_ptr(&self.source), Arc::as_ptr(scanned))
    }

    pub(super) fn as_set(&self) -> Option<&FileSet> {
        (&*self.checked as &dyn Any).downcast_ref()
    }

    /// The paths whose files change whenever the table does.
    pub fn watched_paths(&self) -> Vec<String> {
        let mut paths = registry::paths_to_watch(&self.storage, &self.paths, self.reader);
        let members = self.members();
        paths.extend(members.iter().filter_map(|it| Some(it.source.companion()?.path.clone())));
        paths
    }

    pub fn has_member(&self, path: &str) -> bool {
        let is_in_set = |set: &FileSet| set.members.iter().any(|member| member.path == path);
        self.paths.iter().any(|own| own == path) || self.as_set().is_some_and(is_in_set)
    }

    /// A single file is the one member.
    pub(super) fn members(&self) -> Cow<'_, [Member]> {
        let Some(set) = self.as_set() else {
            let supplies = (0..self.checked.fields().len()).map(Supply::Column).collect();
            let path = self.paths[0].clone();
            return vec![Member { path, source: self.checked.clone(), supplies }].into();
        };
        set.members.as_slice().into()
    }

    /// Notes that the plan scans these `columns`. A set also needs the `request`, for its filters.
    pub fn add_scan(
        &mut self,
        columns: Vec<usize>,
        request: impl FnOnce() -> Result<ScanRequest>,
        drained: Drained,
    ) -> Result<()> {
        let members = match self.as_set() {
            Some(set) => set.scanned_by(&request()?),
            None => vec![0],
        };
        self.scans.push(PlannedScan { columns, members, drained });
        Ok(())
    }

    /// Takes in the columns that a followed table has gained or widened.
    pub fn catch_up(&mut self) {
        if let Some(source) = self.source.drifted() {
            self.checked = source.clone();
            self.source = source;
        }
    }

    /// The files that some scan of the plan reads.
    pub fn scanned_files(&self) -> Vec<Arc<dyn FileSource>> {
        let is_scanned =
            |number: &usize| self.scans.iter().any(|it| it.members.binary_search(number).is_ok());
        let members = self.members();
        (0..members.len()).filter(is_scanned).map(|number| members[number].source.clone()).collect()
    }

    pub fn forget_scans(&mut self) {
        self.scans.clear();
    }

    /// The columns that are scanned, or all if there is no scan.
    pub(super) fn used(&self) -> UsedColumns {
        let scanned = self.scans.iter().flat_map(|scan| scan.columns.iter().copied());
        if self.scans.is_empty() { UsedColumns::All } else { UsedColumns::of(scanned) }
    }

    /// Set once its view is up to date, and has no more use for the files.
    fn final_notes(&self) -> Option<&Vec<String>> {
        self.tracking.as_ref()?.final_notes.as_ref()
    }

    pub fn notes(&self) -> Vec<String> {
        self.final_notes().cloned().unwrap_or_else(|| self.checked.notes(&self.used()))
    }

    pub fn guesses_names(&self) -> bool {
        self.is_partly_listed() || self.members().iter().any(|it| it.source.guesses_names())
    }

    /// How sure the types are of all that the plan has yet to scan.
    pub fn certainty(&self) -> Certainty {
        let of_each = self.unsure(Needed::Scanned).into_iter().map(|file| file.certainty);
        of_each.max().unwrap_or(Certainty::Sure)
    }

    pub(super) fn unsure(&self, needed: Needed) -> Vec<Unsure> {
        if self.final_notes().is_some() {
            return Vec::new();
        }
        let unfinished = Vec::from_iter(self.scans.iter().filter(|scan| !scan.drained.is_set()));
        let used_of = |number: usize| {
            if needed == Needed::All {
                return Some(UsedColumns::All);
            }
            let reading = unfinished.iter().filter(|it| it.members.binary_search(&number).is_ok());
            reading.clone().next()?;
            Some(UsedColumns::of(reading.flat_map(|scan| scan.columns.iter().copied())))
        };
        let unsure = |(number, member): (usize, &Member)| {
            let guessed = member.source.as_guessed()?;
            let used = member.own_columns(&used_of(number)?);
            let certainty = Some(guessed.certainty(&used)).filter(|it| *it != Certainty::Sure)?;
            Some(Unsure { member: number, source: member.source.clone(), used, certainty })
        };
        self.members().iter().enumerate().filter_map(unsure).collect()
    }

    /// Reads the files through for the true types of the `needed` columns. Returns whether the
    /// guess was wrong, in which case there is a new `source`.
    pub fn settle(&mut self, needed: Needed, run: &Run) -> Result<bool> {
        let tracked = self.tracked(run);
        let settle = |file: Unsure| {
            let settled = match &tracked {
                Some(tracked) => tracked.settle(&file)?,
                None => file.guessed().settle(&file.used, run)?,
            };
            Ok((file.member, settled))
        };
        let settled = self.unsure(needed).into_iter().map(settle).collect::<Result<_>>()?;
        self.take_in(settled)
    }

    /// Puts each of `settled` in the place of the member with its number.
    pub(super) fn take_in(&mut self, mut settled: Vec<(usize, Settled)>) -> Result<bool> {
        let has_changed = settled.iter().any(|(_, file)| file.has_changed);
        if let Some(mut set) = self.as_set().filter(|_| !settled.is_empty()).cloned() {
            settled.into_iter().for_each(|(member, file)| set.members[member].source = file.source);
            if has_changed {
                let files = set.members.into_iter().map(|member| (member.path, member.source));
                set = FileSet::new(files.collect(), set.options, set.environment, set.is_tracked)?;
            }
            self.checked = Arc::new(set);
        } else if let Some((_, only)) = settled.pop() {
            self.checked = only.source;
        }
        if has_changed {
            self.source = self.checked.clone();
            self.forget_scans();
        }
        Ok(has_changed)
    }
}
