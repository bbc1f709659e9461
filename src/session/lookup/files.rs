//! Opens the files that a statement or a table names.

use std::sync::Arc;

use super::{Lookup, stop_for};
use crate::io::follow::{ConsumedFile, consumed_files};
use crate::io::{FileSource, MANY_KEYS, Needed, OpenFiles, Reader, Typing, registry};
use crate::plan::{Setting, TableSource};
use crate::session::files::FileCall;
use crate::session::query_plan::PlannedTable;
use crate::sql::Files;
use crate::storage::{Storage, existing_files};
use crate::stream::Shelf;
use crate::{Error, ErrorKind, Result};

impl Lookup<'_> {
    fn open_files(
        &self,
        storage: &Storage,
        paths: &[String],
        reader: Option<Reader>,
        options: &[Setting],
    ) -> Result<Arc<dyn FileSource>> {
        if storage.is_restricted() {
            paths.iter().for_each(|path| self.context.discretion.borrow_mut().hide_anchor_of(path));
        }
        if let Some(closed) = self.closed()? {
            closed.check_paths(storage, paths, self.context)?;
        }
        let tracker = self.trackers.borrow().last().cloned();
        let call = FileCall { paths, reader, options, tracker: tracker.as_ref() };
        let source = self.context.open_files(storage, call)?;
        // A pipe that is followed is read once for all its mentions.
        if !storage.is_restricted() && source.growing().is_none() {
            let pipes = paths.iter().filter(|path| self.context.state.is_pipe(path));
            pipes.for_each(|path| self.mentions.borrow_mut().pipes.add(path));
        }
        Ok(source)
    }

    /// The program chose the path, so no policy applies. Text is read as a plan's types, if it has
    /// others than were guessed.
    pub(super) fn table_in_file(
        &self,
        path: String,
        planned: Option<&PlannedTable>,
    ) -> Result<Arc<dyn TableSource>> {
        let storage = &self.context.program_storage;
        let paths = [storage.path_of(&path)];
        if let Some(table) = self.context.state.dry_run_file(&paths[0]) {
            return Ok(table);
        }
        let source = self.open_files(storage, &paths, None, &[])?;
        let planned = planned.filter(|_| takes_types(&*source));
        match planned.and_then(|planned| planned.with_planned_types(&[], &*source, true)) {
            Some(options) => Ok(self.open_files(storage, &paths, None, &options)?),
            None => Ok(source),
        }
    }

    /// The statement chose the paths. A plan has the types of their first mention.
    fn table_at_paths(
        &self,
        paths: &[String],
        reader: Option<Reader>,
        options: &[Setting],
    ) -> Result<Arc<dyn TableSource>> {
        let source = self.open_files(&self.context.storage, paths, reader, options)?;
        let is_for_paths = |table: &&PlannedTable| paths.iter().any(|path| path == table.name());
        let is_first_mention = || {
            let files = self.context.files.list();
            let first = files.iter().find(|files| files.paths == paths);
            first.is_some_and(|first| Arc::ptr_eq(&first.source, &source))
        };
        let planned = self.planned_tables().iter().find(is_for_paths);
        let planned = planned.filter(|_| takes_types(&*source) && is_first_mention());
        match planned.and_then(|planned| planned.with_planned_types(options, &*source, false)) {
            Some(options) => Ok(self.open_files(&self.context.storage, paths, reader, &options)?),
            None => Ok(source),
        }
    }
}

fn takes_types(source: &dyn FileSource) -> bool {
    let is_text = |(name, value): &(&str, String)| {
        *name == "format" && registry::named(value).is_some_and(|it| it.typing != Typing::Stated)
    };
    source.decisions().iter().any(is_text)
}

impl Files for Lookup<'_> {
    fn open(
        &self,
        paths: &[String],
        reader: Option<Reader>,
        options: &[Setting],
    ) -> Result<Arc<dyn TableSource>> {
        let source: Arc<dyn TableSource> = match paths {
            [path] if let Some(table) = self.context.state.dry_run_file(path) => table,
            _ => self.table_at_paths(paths, reader, options)?,
        };
        paths.iter().for_each(|path| self.mention(path, &source));
        Ok(source)
    }

    fn sniff(&self, paths: &[String], options: &[Setting]) -> Result<Vec<[String; 2]>> {
        let source = self.open_files(&self.context.storage, paths, None, options)?;
        self.settle_types()?;
        paths.iter().for_each(|path| self.mention(path, &(source.clone() as _)));
        let files = self.context.files.list();
        let opened = files.iter().find(|files| Arc::ptr_eq(&files.source, &source));
        let notes = opened.map(OpenFiles::notes).unwrap_or_default();
        let layout = source.decisions().into_iter().map(|(name, value)| [name.to_owned(), value]);
        let columns = source
            .fields()
            .iter()
            .map(|field| [format!("column {}", field.name), field.ty.to_string()]);
        Ok(layout
            .chain(columns)
            .chain(notes.into_iter().map(|note| ["note".to_owned(), note]))
            .collect())
    }

    fn list(&self, patterns: &[String]) -> Result<Vec<String>> {
        existing_files(&self.context.storage, patterns, &self.context.run)
    }

    fn path_of(&self, written: &str) -> String {
        self.context.storage.path_of(written)
    }

    fn will_write(&self, path: &str) {
        self.context.resumption.aim_at(path);
    }

    fn consumed_under(&self, folder: &str) -> Result<Vec<(Option<String>, ConsumedFile)>> {
        if self.context.storage.is_restricted() {
            return Err(Error::new(ErrorKind::Denied, "checkpoints cannot be read here"));
        }
        let checkpoints = Shelf(folder.into()).all()?;
        if checkpoints.is_empty() {
            return Err(Error::file(folder, "it holds no checkpoint"));
        }
        let mut all = Vec::new();
        for checkpoint in &checkpoints {
            for feed in &checkpoint.feeds {
                let target = || checkpoint.target().map(str::to_owned);
                all.extend(consumed_files(feed)?.into_iter().map(|file| (target(), file)));
            }
        }
        Ok(all)
    }

    fn settle_types(&self) -> Result<()> {
        stop_for(self.context.settle(Needed::All)?)
    }

    fn places_with_many_keys(&self, source: &Arc<dyn TableSource>) -> Vec<String> {
        let files = self.context.files.list();
        let opened = files.iter().find(|files| files.is_source_of(source));
        let decisions = opened.into_iter().flat_map(|files| files.source.decisions());
        decisions.filter(|(name, _)| *name == MANY_KEYS).map(|(_, place)| place).collect()
    }
}
