//! The files that one statement has opened. They stay open while it is planned again, so that what
//! was learnt of their types is kept.

use std::cell::{Ref, RefCell};
use std::sync::Arc;

use super::hints;
use super::state::State;
use crate::Result;
use crate::exec::{Compiler, WatchedScans};
use crate::functions::Environment;
use crate::io::follow::Following;
use crate::io::{self, Certainty, FileSource, OpenFiles, ReadContext, Reader, Tracker, Tracking};
use crate::plan::{Plan, Scan, ScanRequest, Setting};
use crate::storage::disk::would_read;

/// One mention of files, such as `read_csv('a.csv', skip => 1)`.
#[derive(Clone, Copy)]
pub(super) struct FileCall<'a> {
    pub paths: &'a [String],
    /// With none, the content decides the format.
    pub reader: Option<Reader>,
    pub options: &'a [Setting],
    /// That of the materialised view that has the mention, which shares its files with no other.
    pub tracker: Option<&'a Arc<Tracker>>,
}

#[derive(Default)]
pub(super) struct StatementFiles(RefCell<Vec<OpenFiles>>);

fn tracker_of(files: &OpenFiles) -> Option<*const Tracker> {
    files.tracking.as_ref().map(|tracking| Arc::as_ptr(&tracking.tracker))
}

fn request_of(scan: &Scan, environment: Environment) -> Result<ScanRequest> {
    let compiled = Compiler::new(environment, 1).scan_request(scan, &Default::default());
    compiled.map(|(request, _)| request)
}

impl StatementFiles {
    pub fn list(&self) -> Ref<'_, Vec<OpenFiles>> {
        self.0.borrow()
    }

    /// The table of `call`, which is opened at its first mention. `following` is for a file that is
    /// followed, and is given its number among those here.
    pub fn open(
        &self,
        call: FileCall,
        context: ReadContext,
        following: Following,
        state: &State,
    ) -> Result<Arc<dyn FileSource>> {
        let FileCall { paths, reader, options, tracker } = call;
        let (is_followed, rest) = io::follow::is_asked_for(options)?;
        let tracker = tracker.filter(|_| !is_followed);
        let is_same = |file: &&OpenFiles| {
            file.storage == *context.storage
                && file.paths == paths
                && file.reader == reader
                && file.options == options
                && tracker_of(file) == tracker.map(Arc::as_ptr)
        };
        if let Some(known) = self.list().iter().find(is_same) {
            return Ok(known.source.clone());
        }
        let input = |path: &str| state.input(context.storage, path);
        // First, so that no reader sees a file older than its version.
        let tracking =
            tracker.map(|tracker| Tracking::new(tracker, paths, reader, options, context));
        let tracking = tracking.transpose()?;
        let source = if is_followed {
            let number = self.list().iter().filter(|file| file.source.growing().is_some()).count();
            let following = Following { number, ..following };
            io::follow::open(paths, reader, &rest, context, following, input)
        } else {
            io::open(
                paths,
                reader,
                &rest,
                ReadContext { tracking: tracking.as_ref(), ..context },
                input,
            )
        };
        let source = source.map_err(|error| hints::completed(error, paths, options))?;
        let ReadContext { storage, encoding, .. } = context;
        let mut opened = OpenFiles::new(storage, paths, reader, options, encoding, source.clone());
        opened.tracking = tracking;
        self.0.borrow_mut().push(opened);
        Ok(source)
    }

    /// Has the next mention of `path` open it anew.
    pub fn close(&self, path: &String) {
        self.0.borrow_mut().retain(|file| !file.paths.contains(path));
    }

    pub fn close_those_of(&self, tracker: &Arc<Tracker>) {
        self.0.borrow_mut().retain(|file| tracker_of(file) != Some(Arc::as_ptr(tracker)));
    }

    /// Calls `visit` with each that is of the view with this `tracker`.
    pub fn each_of<T>(
        &self,
        tracker: &Arc<Tracker>,
        visit: impl FnMut(&mut OpenFiles) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut all = self.0.borrow_mut();
        all.iter_mut()
            .filter(|it| tracker_of(it) == Some(Arc::as_ptr(tracker)))
            .map(visit)
            .collect()
    }

    /// Has the next plan see each table as it is by now.
    pub fn refresh(&self) {
        let mut all = self.0.borrow_mut();
        all.retain(|file| file.source.growing().is_some());
        all.iter_mut().for_each(OpenFiles::catch_up);
    }

    /// Whether `path` is among them, or would be if it existed.
    pub fn include(&self, path: &str) -> bool {
        self.list().iter().any(|file| would_read(&file.paths, path))
    }

    /// See [`OpenFiles::list_partitions`]. Returns whether any table has gained files.
    pub fn list_partitions(&self, plan: Option<&Plan>, context: ReadContext) -> Result<bool> {
        let mut has_grown = false;
        for files in self.0.borrow_mut().iter_mut().filter(|files| files.is_partly_listed()) {
            let requests_of = |plan: &Plan| {
                let scans = plan.nodes().filter_map(|node| match node {
                    Plan::Scan(scan) if files.is_source_of(&scan.source) => Some(scan),
                    _ => None,
                });
                scans.map(|scan| request_of(scan, context.environment)).collect::<Result<Vec<_>>>()
            };
            let requests = plan.map(requests_of).transpose()?;
            has_grown |= files.list_partitions(requests.as_deref(), context)?;
        }
        Ok(has_grown)
    }

    /// Notes which columns `plan` reads of each file. Gives its scans, for `exec` to watch.
    pub fn add_scans_of(&self, plan: &Plan, environment: Environment) -> Result<WatchedScans> {
        let mut watched = WatchedScans::default();
        let mut all = self.0.borrow_mut();
        for node in plan.nodes() {
            let Plan::Scan(scan) = node else { continue };
            let Some(files) = all.iter_mut().find(|files| files.is_source_of(&scan.source)) else {
                continue;
            };
            let columns = scan.columns.iter().map(|(_, position)| *position).collect();
            let request = || request_of(scan, environment);
            files.add_scan(columns, request, watched.add(scan))?;
        }
        Ok(watched)
    }

    pub fn forget_scans(&self) {
        self.0.borrow_mut().iter_mut().for_each(OpenFiles::forget_scans);
    }

    /// Whether a later row of some file might bring a column.
    pub fn guess_names(&self) -> bool {
        self.list().iter().any(OpenFiles::guesses_names)
    }

    /// How sure the types are of all that the plan has yet to scan.
    pub fn certainty(&self) -> Certainty {
        self.list().iter().map(OpenFiles::certainty).max().unwrap_or(Certainty::Sure)
    }

    /// Has each learn its true types by `settle`. Returns whether any changed.
    pub fn settle_each(&self, settle: impl Fn(&mut OpenFiles) -> Result<bool>) -> Result<bool> {
        let mut has_changed = false;
        for files in self.0.borrow_mut().iter_mut() {
            has_changed |= settle(files)?;
        }
        Ok(has_changed)
    }
}
