//! The files of a materialised view as pieces, each with a fingerprint of its bytes and of the way
//! that they are read.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use parking_lot::Mutex;

use super::ledger::{FileRecord, Ledger, PartRecord, TrackedFile};
use super::opened::{OpenFiles, Unsure};
use super::summaries::Summary;
use super::{Member, Supply, few_of};
use crate::Result;
use crate::data::Fingerprint;
use crate::io::{FileSource, Part, ReadContext, Reader, Settled, Survey, UsedColumns, registry};
use crate::pipeline::{Pipeline, Run};
use crate::plan::{RowChoice, ScanRequest, Setting, TablePiece, TableSource};
use crate::storage::anchored::as_written;
use crate::storage::{Companion, Listed, list_versions};

/// One statement's work on the ledger of a view.
#[derive(Default)]
pub(crate) struct Tracker(Mutex<Records>);

#[derive(Default)]
struct Records {
    earlier: Ledger,
    /// Those that the statement has found to hold, or made.
    current: Ledger,
    /// Those of the current whose files it has read.
    read: HashSet<Fingerprint>,
    has_changed: bool,
    /// The files that it has found it must not cut.
    whole: HashSet<Fingerprint>,
}

/// What a call of a reader has, if it is a view's.
#[derive(Clone)]
pub(crate) struct Tracking {
    pub tracker: Arc<Tracker>,
    /// Of all that the call says but its paths.
    call: Fingerprint,
    /// The files as they were before any was opened, by path.
    pub listing: Arc<HashMap<String, Listed>>,
    /// Set once the view has been brought up to date, and has no more use for the files.
    pub final_notes: Option<Vec<String>>,
}

impl Tracking {
    pub fn new(
        tracker: &Arc<Tracker>,
        paths: &[String],
        reader: Option<Reader>,
        options: &[Setting],
        context: ReadContext,
    ) -> Result<Self> {
        let watched = registry::paths_to_watch(context.storage, paths, reader);
        let listed = list_versions(context.storage, &watched, context.run)?;
        let reader = reader.map(|format| format.name);
        let encoding = context.encoding.map(|encoding| encoding.name());
        let time_zone = context.environment.time_zone.name();
        let is_among_others = listed.len() > 1;
        let call = Fingerprint::of(&(reader, options, encoding, time_zone, is_among_others))?;
        let listing = HashMap::from_iter(listed.into_iter().map(|file| (file.path.clone(), file)));
        Ok(Self { tracker: tracker.clone(), call, listing: listing.into(), final_notes: None })
    }

    /// That of the file at `path` in the ledger.
    pub(super) fn key_of(&self, path: &str) -> Fingerprint {
        self.call.and(Fingerprint::of_bytes(path.as_bytes()))
    }
}

impl Tracker {
    pub fn new(earlier: Ledger) -> Self {
        Self(Records { earlier, ..Records::default() }.into())
    }

    /// Has each file that was read in parts be read whole from now on. Tells whether there is any.
    pub fn stop_cutting(&self) -> bool {
        let Records { current, read, whole, .. } = &mut *self.0.lock();
        let is_cut = |key: &_, record: &mut FileRecord| read.contains(key) && record.is_cut();
        let before = whole.len();
        whole.extend(current.files.extract_if(is_cut).map(|(key, _)| key));
        whole.len() > before
    }

    /// How many files it has [stopped](Self::stop_cutting) cutting.
    pub fn uncut_files(&self) -> usize {
        self.0.lock().whole.len()
    }

    /// The summary under `key`, if it `holds`.
    pub(super) fn summary(
        &self,
        key: Fingerprint,
        holds: impl Fn(&Summary) -> bool,
    ) -> Option<Summary> {
        let Records { earlier, current, .. } = &mut *self.0.lock();
        current.summaries.extend(earlier.summaries.remove_entry(&key).filter(|(_, it)| holds(it)));
        current.summaries.get(&key).filter(|summary| holds(summary)).cloned()
    }

    pub(super) fn keep_summary(&self, key: Fingerprint, summary: Summary) {
        let mut records = self.0.lock();
        records.current.summaries.insert(key, summary);
        records.has_changed = true;
    }

    /// The ledger for the next statement, and whether it is news.
    pub fn take_ledger(&self) -> (Ledger, bool) {
        let Records { earlier, current, has_changed, .. } = std::mem::take(&mut *self.0.lock());
        (current, has_changed || !earlier.files.is_empty() || !earlier.summaries.is_empty())
    }
}

impl FileRecord {
    fn is_cut(&self) -> bool {
        self.parts[0].part.is_some()
    }
}

/// Only the rows of `part`, if there is one.
fn confined(source: &Arc<dyn FileSource>, part: &Option<Part>) -> Result<Arc<dyn FileSource>> {
    match source.as_splittable().filter(|_| part.is_some()) {
        Some(whole) => whole.confined(&whole.saved_types()?, part.clone()),
        None => Ok(source.clone()),
    }
}

/// A call of a reader, with what its view knows of its files.
pub(crate) struct TrackedFiles<'a> {
    files: &'a OpenFiles,
    tracking: &'a Tracking,
    run: &'a Run,
}

impl OpenFiles {
    pub fn tracked<'a>(&'a self, run: &'a Run) -> Option<TrackedFiles<'a>> {
        Some(TrackedFiles { files: self, tracking: self.tracking.as_ref()?, run })
    }

    /// Ends its view's use of the files, which has read all that it needs of them.
    pub fn retire(&mut self, run: &Run) -> Result<()> {
        let notes = self.tracked(run).map(|files| files.confirm()).transpose()?;
        self.tracking.iter_mut().for_each(|tracking| tracking.final_notes.clone_from(&notes));
        Ok(())
    }

    /// Whether it is tracked, and its files may have changed since they were listed.
    pub fn may_be_outdated(&self, run: &Run) -> Result<bool> {
        let Some(Tracking { listing, .. }) = &self.tracking else { return Ok(false) };
        let members = self.members();
        let mut companions = members.iter().filter_map(|member| member.source.companion());
        if companions.any(|companion| companion.may_have_changed(&self.storage)) {
            return Ok(true);
        }
        let watched = registry::paths_to_watch(&self.storage, &self.paths, self.reader);
        let now = list_versions(&self.storage, &watched, run)?;
        let is_same = |file: &Listed| {
            listing
                .get(&file.path)
                .is_some_and(|it| it.is_trustworthy && it.version == file.version)
        };
        Ok(now.len() < listing.len() || !now.iter().all(is_same))
    }
}

impl TrackedFiles<'_> {
    fn file(&self, path: &str) -> Option<TrackedFile<'_>> {
        let listed = self.tracking.listing.get(path)?;
        Some(TrackedFile { storage: &self.files.storage, listed, run: self.run })
    }

    /// Whether its reader makes one table of all the files, as that of a change log does.
    fn is_one_piece(&self) -> bool {
        let listing = &self.tracking.listing;
        let is_one_file = listing.len() == 1 && listing.contains_key(&self.files.paths[0]);
        self.files.as_set().is_none() && !is_one_file
    }

    /// The parts of the file at `path`. One that was not listed has an id that is never seen again,
    /// and so has one that claims to be empty, as the system's own files do whatever they hold.
    fn parts_of(&self, path: &str, source: Option<&dyn FileSource>) -> Result<Vec<PartRecord>> {
        let Some(file) = self.file(path).filter(|file| file.listed.version.length > 0) else {
            return Ok(vec![PartRecord::new(None, None)]);
        };
        let key = self.tracking.key_of(path);
        let mut records = self.tracking.tracker.0.lock();
        let current = records.current.files.get(&key);
        if let Some(record) = current.filter(|record| record.version == file.listed.version) {
            return Ok(record.parts.clone());
        }
        let may_cut = !records.whole.contains(&key);
        let record = match records.current.files.remove(&key).or(records.earlier.files.remove(&key))
        {
            Some(old) if file.is_surely(&old) => old,
            old => {
                drop(records);
                let mut record = file.record(old, source.filter(|_| may_cut))?;
                record.stays_whole |= !may_cut;
                records = self.tracking.tracker.0.lock();
                records.has_changed = true;
                record
            }
        };
        Ok(records.current.files.entry(key).or_insert(record).parts.clone())
    }

    /// The pieces that may have rows for `request`, in order.
    pub fn pieces(&self, request: &ScanRequest) -> Result<Vec<TablePiece>> {
        let members = self.files.members();
        if let Some(pieces) = self.files.source.clone().into_pieces(&request.columns) {
            return Ok(pieces);
        }
        if self.is_one_piece() {
            return Ok(vec![self.whole(&members[0], request)?]);
        }
        let set = self.files.as_set().cloned().map(Arc::new);
        set.iter().try_for_each(|set| set.refuse_renamed(request))?;
        let scanned = set.as_ref().map_or(vec![0], |set| set.scanned_by(request));
        let of_member = |number: usize| {
            let Member { path, source, .. } = &members[number];
            let reading = members[number].way_of_reading(&request.columns)?;
            let parts = self.parts_of(path, Some(&**source))?;
            let estimated_rows = (&**source as &dyn TableSource).estimated_rows();
            let estimated_rows = estimated_rows / parts.len() as f64;
            let piece = |PartRecord { id, part, .. }| {
                let name = as_written(path);
                let label = match &part {
                    Some(Part { range, .. }) => format!("{name} from byte {}", range.start),
                    None => name.to_owned(),
                };
                let set = set.clone();
                let source = source.clone();
                let scan = move |request: ScanRequest| match (confined(&source, &part), &set) {
                    (Ok(source), Some(set)) => {
                        set.clone().scan_member(number, source, &request, RowChoice::All, 0)
                    }
                    (Ok(source), None) => source.scan(request),
                    (Err(error), _) => Pipeline::new(move |_| Err(error.clone())),
                };
                TablePiece {
                    fingerprint: id.and(reading),
                    label: Some(label),
                    estimated_rows,
                    scan: Arc::new(scan),
                    mark_as_read: self.marker([path]),
                }
            };
            Ok(Vec::from_iter(parts.into_iter().map(piece)))
        };
        Ok(self.run.map_in_parallel(scanned, of_member)?.concat())
    }

    fn whole(&self, table: &Member, request: &ScanRequest) -> Result<TablePiece> {
        let mut listed = Vec::from_iter(self.tracking.listing.values());
        listed.retain(|file| file.version.length > 0);
        listed.sort_by_key(|file| &file.path);
        let mut fingerprint = table.way_of_reading(&request.columns)?;
        fingerprint = fingerprint.and(Fingerprint::of(&self.files.paths)?);
        for Listed { path, version, .. } in listed {
            // The order of a log's files may depend on their times.
            let time = Fingerprint::of(&version.modified)?;
            fingerprint = fingerprint.and(self.parts_of(path, None)?[0].id).and(time);
        }
        let source = table.source.clone();
        Ok(TablePiece {
            fingerprint,
            label: Some(as_written(&table.path).to_owned()),
            estimated_rows: (&*source as &dyn TableSource).estimated_rows(),
            scan: Arc::new(move |request| source.clone().scan(request)),
            mark_as_read: self.marker(self.tracking.listing.keys()),
        })
    }

    /// What notes that the files at `paths` are read, and so must be [confirmed](Self::confirm).
    fn marker<'p>(
        &self,
        paths: impl IntoIterator<Item = &'p String>,
    ) -> Arc<dyn Fn() + Send + Sync> {
        let keys = Vec::from_iter(paths.into_iter().map(|path| self.tracking.key_of(path)));
        let tracker = self.tracking.tracker.clone();
        Arc::new(move || tracker.0.lock().read.extend(&keys))
    }

    /// As [`GuessedTypes::settle`](crate::io::GuessedTypes::settle), reading only the parts that
    /// have not been surveyed.
    pub(super) fn settle(&self, file: &Unsure) -> Result<Settled> {
        let path = &self.files.members()[file.member].path;
        let guessed = file.guessed();
        // What is known of a file's own bytes says nothing of the rows beside it.
        if file.source.companion().is_some() {
            return guessed.settle(&file.used, self.run);
        }
        let columns = guessed.surveyed_columns(&file.used);
        let survey = |record: PartRecord| {
            if let Some((_, known)) = record.surveys.iter().find(|(of, _)| *of == columns) {
                return Ok(known.clone());
            }
            self.marker([path])();
            let source = confined(&file.source, &record.part)?;
            let survey = source.as_guessed().unwrap_or(guessed).survey(&file.used, self.run)?;
            self.keep_survey(path, record.id, (columns.clone(), survey.clone()));
            Ok(survey)
        };
        let parts = self.parts_of(path, Some(&*file.source))?;
        match parts.into_iter().map(survey).collect::<Result<Vec<_>>>() {
            Ok(surveys) => guessed.settled_by(&file.used, &surveys),
            Err(_) if self.tracking.tracker.stop_cutting() => self.settle(file),
            Err(error) => Err(error),
        }
    }

    fn keep_survey(&self, path: &str, id: Fingerprint, survey: (Vec<usize>, Survey)) {
        let Records { current, has_changed, .. } = &mut *self.tracking.tracker.0.lock();
        let parts = current
            .files
            .get_mut(&self.tracking.key_of(path))
            .into_iter()
            .flat_map(|it| &mut it.parts);
        for part in parts.filter(|part| part.id == id) {
            part.surveys.push(survey.clone());
            *has_changed = true;
        }
    }

    /// Whether a file that was read in parts has notes, whose counts would be those of one part.
    pub fn has_remarks_on_a_part(&self) -> bool {
        let records = self.tracking.tracker.0.lock();
        self.files.members().iter().any(|member| {
            let key = self.tracking.key_of(&member.path);
            records.read.contains(&key)
                && records.current.files.get(&key).is_some_and(FileRecord::is_cut)
                && !member.source.notes(&UsedColumns::of([])).is_empty()
        })
    }

    /// Forgets whatever has changed while it was read. Gives the notes that a scan of all the files
    /// would have given.
    fn confirm(&self) -> Result<Vec<String>> {
        let members = self.files.members();
        let sources = HashMap::from_iter(members.iter().map(|it| (&it.path, &it.source)));
        let Records { current, read, has_changed, .. } = &mut *self.tracking.tracker.0.lock();
        let mut earlier_notes = HashMap::default();
        let mut were_read = Vec::new();
        for path in self.tracking.listing.keys() {
            let key = self.tracking.key_of(path);
            if read.contains(&key) {
                were_read.extend(current.files.remove(&key).map(|record| (path, record)));
            } else if let Some(record) = current.files.get(&key) {
                earlier_notes.insert(path, record.notes.clone());
            }
        }
        *has_changed |= !were_read.is_empty();
        let confirm = |(path, mut record): (&String, FileRecord)| {
            let notes = sources.get(path).map(|source| source.notes(&UsedColumns::of([])));
            record.notes = notes.unwrap_or_default();
            let confirmed = self.file(path).map_or(Ok(None), |file| file.confirmed(record))?;
            Ok(confirmed.map(|record| (self.tracking.key_of(path), record)))
        };
        current.files.extend(self.run.map_in_parallel(were_read, confirm)?.into_iter().flatten());
        let used = self.files.used();
        let notes_of = |member: &Member| {
            let own = member.source.notes(&member.own_columns(&used));
            let Some(earlier) = earlier_notes.get(&member.path) else { return own };
            // Those on its rows are of its head alone, since it has not been read.
            let of_head = member.source.notes(&UsedColumns::of([]));
            let on_columns = own.into_iter().filter(|note| !of_head.contains(note));
            earlier.iter().cloned().chain(on_columns).collect()
        };
        Ok(few_of(members.iter().flat_map(notes_of).collect()))
    }
}

impl Member {
    /// Of all that decides, besides its bytes, what it gives for these `columns` of its set.
    fn way_of_reading(&self, columns: &[usize]) -> Result<Fingerprint> {
        let source = &self.source;
        let of_column = |&column: &usize| {
            let supply = &self.supplies[column];
            let Supply::Column(own) = *supply else { return (supply, None) };
            let field = &source.fields()[own];
            (supply, Some((field, source.is_untyped(own), source.way_of_reading(own))))
        };
        let companion = source.companion().map(Companion::fingerprint).transpose()?;
        let columns = Vec::from_iter(columns.iter().map(of_column));
        Fingerprint::of(&(source.fields().len(), companion, columns))
    }
}
