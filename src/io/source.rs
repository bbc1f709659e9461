//! What every reader offers besides its rows.

use std::any::Any;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use encoding_rs::Encoding;
use serde::{Deserialize, Serialize};

use super::Asked;
use crate::Result;
use crate::data::{Field, Type};
use crate::functions::Environment;
use crate::pipeline::Run;
use crate::plan::TableSource;
use crate::storage::Storage;

/// What a reader may need while it opens a file.
#[derive(Clone, Copy)]
pub(crate) struct ReadContext<'a> {
    pub environment: Environment,
    pub storage: &'a Storage,
    pub temp_dir: &'a Path,
    pub run: &'a Run,
    /// That of a text with no byte order mark and no `encoding` option, if it is not UTF-8.
    pub encoding: Option<&'static Encoding>,
}

/// Some of a file: bytes of CSV, row groups of Parquet, or batches of Arrow.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Part {
    /// For CSV, it starts with a record, and has those that end within it.
    pub range: Range<u64>,
    /// Where the next part takes its first record to start. It is an error if that is wrong.
    pub next_start: Option<u64>,
}

impl Part {
    /// `range` in `count` parts, or fewer if it is shorter.
    pub fn evenly(range: Range<u64>, count: u64) -> Vec<Self> {
        let length = range.end - range.start;
        let count = count.min(length);
        let edge = |part: u64| {
            range.start + (u128::from(length) * u128::from(part) / u128::from(count)) as u64
        };
        (0..count)
            .map(|part| Self { range: edge(part)..edge(part + 1), next_start: None })
            .collect()
    }

    /// Its numbers among `count`, which are all if there is no `part`.
    pub fn numbers(part: &Option<Self>, count: usize) -> Range<usize> {
        part.as_ref().map_or(0..count, |part| part.range.start as usize..part.range.end as usize)
    }
}

/// What a pass over a file, or over a part, has learnt.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Survey {
    /// Of the types, in a form of the reader's own.
    pub findings: Vec<u8>,
    /// Where the first record starts that does not end in the part.
    pub next_start: Option<u64>,
}

/// A field of a struct, at any depth of a column.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct NestedField {
    /// The names of the fields around it, each after a dot.
    pub parent: String,
    pub name: String,
    /// It is false for a key that only some objects have.
    pub is_always_there: bool,
}

impl NestedField {
    pub fn all_in(ty: &Type, parent: &str) -> Vec<Self> {
        let with_inner = |Field { name, ty }: &Field| {
            let own = Self { parent: parent.into(), name: name.clone(), is_always_there: true };
            [own].into_iter().chain(Self::all_in(ty, &format!("{parent}.{name}")))
        };
        match ty {
            Type::List(element) => Self::all_in(element, parent),
            Type::Struct(fields) => fields.iter().flat_map(with_inner).collect(),
            _ => Vec::new(),
        }
    }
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
    fn settle(&self, all: bool, run: &Run) -> Result<Option<Arc<dyn FileSource>>> {
        if !self.is_unsure(all) {
            return Ok(None);
        }
        let asked = if all { Asked::AllColumns } else { Asked::UsedColumns };
        self.settled_by(all, &[self.survey(asked, run)?])
    }

    /// Whether there is anything for `settle` to learn.
    fn is_unsure(&self, _all: bool) -> bool {
        false
    }

    /// The reading half of `settle`, which another process can do.
    fn survey(&self, _asked: Asked, _run: &Run) -> Result<Survey> {
        Ok(Survey::default())
    }

    /// The other half, given the `surveys` of all the input.
    fn settled_by(&self, _all: bool, _surveys: &[Survey]) -> Result<Option<Arc<dyn FileSource>>> {
        Ok(None)
    }

    /// The file in up to `count` parts, or none if it can only be read whole.
    fn parts(&self, _count: u64) -> Result<Vec<Part>> {
        Ok(Vec::new())
    }

    /// How it reads its columns, as far as that has been learnt since it was opened.
    fn saved_types(&self) -> Result<Vec<u8>> {
        Ok(Vec::new())
    }

    /// Has a source that was just opened read with the `types` that another saved, and only a
    /// `part`.
    fn confine(&mut self, _types: &[u8], _part: Option<Part>) -> Result<()> {
        Ok(())
    }

    /// Whether the column has shown no value, so that its type says nothing beside another file's.
    fn is_untyped(&self, _column: usize) -> bool {
        false
    }

    /// Whether its own values of an unsettled column include those that make it so.
    fn has_strays(&self, _column: usize) -> bool {
        false
    }

    /// Whether its rows have the column, or `None` if only some do, as with the keys of JSON.
    fn has_column(&self, _column: usize) -> Option<bool> {
        Some(true)
    }

    /// The fields of the structs in a column, as this file has them.
    fn nested_fields(&self, column: usize) -> Vec<NestedField> {
        NestedField::all_in(&self.fields()[column].ty, "")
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
