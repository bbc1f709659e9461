//! The files that one statement has opened. They stay open while it is planned again, so that what
//! was learnt of their types is kept.

use std::cell::{Ref, RefCell};
use std::sync::Arc;

use super::hints;
use super::state::State;
use crate::Result;
use crate::io::follow::Following;
use crate::io::{self, FileSource, OpenFiles, ReadContext};
use crate::pipeline::Run;
use crate::plan::{Reader, Setting};
use crate::stages::Driver;
use crate::storage::disk::would_read;

/// One mention of files, such as `read_csv('a.csv', skip => 1)`.
#[derive(Clone, Copy)]
pub(super) struct FileCall<'a> {
    pub paths: &'a [String],
    /// With none, the content decides the format.
    pub reader: Option<Reader>,
    pub options: &'a [Setting],
}

/// Which of the columns whose types are guessed to make sure of.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Columns {
    Used,
    All,
}

#[derive(Default)]
pub(super) struct StatementFiles(RefCell<Vec<OpenFiles>>);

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
        let FileCall { paths, reader, options } = call;
        let is_same = |file: &&OpenFiles| {
            file.storage == *context.storage
                && file.paths == paths
                && file.reader == reader
                && file.options == options
        };
        if let Some(known) = self.list().iter().find(is_same) {
            return Ok(known.source.clone());
        }
        let input = |path: &str| state.input(context.storage, path);
        let (is_followed, rest) = io::follow::is_asked_for(options)?;
        let source = if is_followed {
            let number = self.list().iter().filter(|file| file.source.growing().is_some()).count();
            let following = Following { number, ..following };
            io::follow::open(paths, reader, &rest, context, following, input)
        } else if reader == Some(Reader::Debezium) {
            io::debezium::open(paths, &rest, context, input)
        } else {
            io::open(paths, reader, &rest, context, input)
        };
        let source = source.map_err(|error| hints::completed(error, paths, options))?;
        self.0.borrow_mut().push(OpenFiles {
            encoding: context.encoding,
            cuts: Arc::default(),
            storage: context.storage.clone(),
            paths: paths.to_vec(),
            reader,
            options: options.to_vec(),
            source: source.clone(),
        });
        Ok(source)
    }

    /// Has the next mention of `path` open it anew.
    pub fn close(&self, path: &String) {
        self.0.borrow_mut().retain(|file| !file.paths.contains(path));
    }

    /// Whether `path` is among them, or would be if it existed.
    pub fn include(&self, path: &str) -> bool {
        self.list().iter().any(|file| would_read(&file.paths, path))
    }

    pub fn any(&self, test: impl Fn(&dyn FileSource) -> bool) -> bool {
        self.list().iter().any(|file| test(&*file.source))
    }

    /// Learns the true types of `columns` by reading the files through, on the cluster if there is a
    /// `driver`. Returns whether any changed, in which case the statement must be planned again.
    pub fn settle(&self, columns: Columns, driver: Option<&Driver>, run: &Run) -> Result<bool> {
        let all = columns == Columns::All;
        let mut has_changed = false;
        for file in self.0.borrow_mut().iter_mut() {
            let settled = match driver {
                Some(driver) => driver.settle(file, all, run)?,
                None => file.source.settle(all, run)?,
            };
            if let Some(settled) = settled {
                file.source = settled;
                has_changed = true;
            }
        }
        Ok(has_changed)
    }
}
