//! What every reader offers besides its rows.

use std::any::Any;
use std::path::Path;
use std::sync::Arc;

use super::Disk;
use crate::Result;
use crate::functions::Environment;
use crate::pipeline::Run;
use crate::plan::TableSource;

/// What a reader may need while it opens a file.
#[derive(Clone, Copy)]
pub(crate) struct ReadContext<'a> {
    pub environment: Environment,
    pub disk: &'a Disk,
    pub temp_dir: &'a Path,
    pub run: &'a Run,
}

/// A table read from files. The defaults are for a format that states its own types; a text format
/// guesses them, and learns which columns matter from the scans that are compiled.
pub(crate) trait FileSource: TableSource + Any {
    /// Whether a later row might bring a column, or a field of a struct, that is not known yet.
    fn guesses_names(&self) -> bool {
        false
    }

    /// Whether a scan uses a column whose type a later row might change.
    fn uses_a_guess(&self) -> bool {
        false
    }

    /// Whether a scan uses a column whose samples gave no guess worth trying.
    fn uses_a_doubtful_column(&self) -> bool {
        false
    }

    /// Reads all the input to learn the true types of the guessed columns: those that scans use, or
    /// `all`. Gives a new source if the guess was wrong. Either way those columns are then sure.
    fn settle(&self, _all: bool, _run: &Run) -> Result<Option<Arc<dyn FileSource>>> {
        Ok(None)
    }

    /// Whether the column has shown no value, so that its type says nothing beside another file's.
    fn is_untyped(&self, _column: usize) -> bool {
        false
    }

    /// The same table with `columns` as text in its original spelling, if the format has one.
    fn with_text(&self, _columns: &[usize]) -> Option<Arc<dyn FileSource>> {
        None
    }

    /// A line for each thing that the reader did and the user may not expect. Each names the file,
    /// and the option that settles it. It is asked after the scans have run.
    fn notes(&self) -> Vec<String> {
        Vec::new()
    }

    /// What was decided about the layout, for `sniff`: the name of an option and its value.
    fn decisions(&self) -> Vec<(&'static str, String)> {
        Vec::new()
    }
}
