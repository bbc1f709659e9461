//! A table that is read from files, and what each of its callers asks of it.
//!
//! A source never changes. What a pass over its file learns makes a new one.

use std::any::Any;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use encoding_rs::Encoding;
use serde::{Deserialize, Serialize};

use super::cache::CacheUse;
use super::{Reader, Tracking};
use crate::Result;
use crate::data::{Field, Type};
use crate::functions::Environment;
use crate::pipeline::Run;
use crate::plan::TableSource;
use crate::storage::{Companion, Storage};

/// What a reader may need while it opens a file.
#[derive(Clone, Copy)]
pub(crate) struct ReadContext<'a> {
    pub environment: Environment,
    pub storage: &'a Storage,
    pub temp_dir: &'a Path,
    pub run: &'a Run,
    /// That of a text with no byte order mark and no `encoding` option, if it is not UTF-8.
    pub encoding: Option<&'static Encoding>,
    pub cache: Option<&'a Arc<CacheUse>>,
    /// Set if the files are a materialised view's.
    pub tracking: Option<&'a Tracking>,
}

pub(crate) trait FileSource: TableSource + Any {
    /// A line for each thing that the reader did and the user may not expect. Each names the file,
    /// and the option that changes it. It is asked after the scans have run.
    fn notes(&self, _used: &UsedColumns) -> Vec<String> {
        Vec::new()
    }

    /// What was decided about the layout, for `sniff`: the name of an option and its value.
    fn decisions(&self) -> Vec<(&'static str, String)> {
        Vec::new()
    }

    /// What its format needs to give the same source again without opening the file. It is asked of
    /// a source that has only just been opened.
    fn summary(&self) -> Option<(Reader, Vec<u8>)> {
        None
    }

    /// Bytes that differ wherever it may make other values of the same text of a column, in one
    /// type.
    fn way_of_reading(&self, _column: usize) -> Vec<u8> {
        Vec::new()
    }

    /// Set if some of its rows may be in another file than its own.
    fn companion(&self) -> Option<&Companion> {
        None
    }

    /// The same followed table with the columns that it has by now, if those are others.
    fn drifted(&self) -> Option<Arc<dyn FileSource>> {
        None
    }

    /// For the session, if the file does not state all its types.
    fn as_guessed(&self) -> Option<&dyn GuessedTypes> {
        None
    }

    /// For a set of files, if the columns come from the values of a text.
    fn as_inferred(&self) -> Option<&dyn InferredColumns> {
        None
    }

    /// For a cluster, if it can be read in parts, or with types that another process has settled.
    fn as_splittable(&self) -> Option<&dyn Splittable> {
        None
    }
}

/// The columns of a source that a statement rests on.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) enum UsedColumns {
    /// Those too that the rest of the file may yet bring.
    All,
    /// In order.
    Only(Vec<usize>),
}

impl UsedColumns {
    pub fn of(columns: impl IntoIterator<Item = usize>) -> Self {
        Self::Only(Vec::from_iter(std::collections::BTreeSet::from_iter(columns)))
    }

    pub fn contains(&self, column: usize) -> bool {
        match self {
            Self::All => true,
            Self::Only(columns) => columns.binary_search(&column).is_ok(),
        }
    }
}

/// A source whose columns are guessed from samples. A scan fails at a value that the guess has no
/// room for, and a survey of the whole file then finds the true ones.
pub(crate) trait GuessedTypes {
    /// Whether a later row might bring a column, or a field of a struct, that is not known yet.
    fn guesses_names(&self) -> bool {
        false
    }

    fn certainty(&self, used: &UsedColumns) -> Certainty;

    /// Two surveys of the same bytes find the same if these are the same.
    fn surveyed_columns(&self, used: &UsedColumns) -> Vec<usize>;

    /// Reads all the input. Another process can do this.
    fn survey(&self, used: &UsedColumns, run: &Run) -> Result<Survey>;

    /// The source in which the `used` columns are sure, given the `surveys` of all the input.
    fn settled_by(&self, used: &UsedColumns, surveys: &[Survey]) -> Result<Settled>;

    /// Both steps, in this process.
    fn settle(&self, used: &UsedColumns, run: &Run) -> Result<Settled> {
        self.settled_by(used, &[self.survey(used, run)?])
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Certainty {
    Sure,
    /// A later row might change a type.
    Guessed,
    /// The samples gave no guess that is worth trying.
    Doubtful,
}

/// What a pass over a file, or over a part, has learnt.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Survey {
    /// Of the types, in a form of the reader's own.
    pub findings: Vec<u8>,
    /// Where the first record starts that does not end in the part.
    pub next_start: Option<u64>,
}

pub(crate) struct Settled {
    pub source: Arc<dyn FileSource>,
    /// Whether the guess was wrong, so that a plan that was made for it does not hold.
    pub has_changed: bool,
}

/// What it takes to match the columns of a text with those of other files.
pub(crate) trait InferredColumns {
    /// Whether the column has shown no value, so that its type says nothing beside another file's.
    fn is_untyped(&self, column: usize) -> bool;

    /// Whether its own values of an unsettled column include those that make it so.
    fn has_strays(&self, _column: usize) -> bool {
        false
    }

    /// Whether its rows have the column, or `None` if only some do, as with the keys of JSON.
    fn has_column(&self, _column: usize) -> Option<bool> {
        Some(true)
    }

    /// The fields of the structs in a column, as this file has them.
    fn nested_fields(&self, _column: usize) -> Vec<NestedField> {
        Vec::new()
    }

    /// The same table with `columns` as text, in their original spelling.
    fn with_text(&self, columns: &[usize]) -> Arc<dyn FileSource>;
}

/// The answers for any source, whether its columns are inferred or stated.
impl dyn FileSource {
    pub fn guesses_names(&self) -> bool {
        self.as_guessed().is_some_and(GuessedTypes::guesses_names)
    }

    pub fn is_untyped(&self, column: usize) -> bool {
        self.as_inferred().is_some_and(|columns| columns.is_untyped(column))
    }

    pub fn nested_fields(&self, column: usize) -> Vec<NestedField> {
        match self.as_inferred() {
            Some(columns) => columns.nested_fields(column),
            None => NestedField::all_in(&self.fields()[column].ty, ""),
        }
    }

    /// The source with the true types of all its columns, for which it may read all its input.
    pub fn with_true_types(self: Arc<Self>, run: &Run) -> Result<Arc<Self>> {
        let all = UsedColumns::All;
        match self.as_guessed().filter(|guessed| guessed.certainty(&all) != Certainty::Sure) {
            Some(guessed) => Ok(guessed.settle(&all, run)?.source),
            None => Ok(self),
        }
    }
}

/// A field of a struct, at any depth of a column.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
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

pub(crate) trait Splittable {
    /// The file in up to `count` parts, or none if it can only be read whole.
    fn parts(&self, _count: u64) -> Result<Vec<Part>> {
        Ok(Vec::new())
    }

    /// The text from the record at `start`, or from the first, in parts of about so many `bytes`.
    /// None if its parts are no ranges of bytes.
    fn parts_from(&self, _start: Option<u64>, _bytes: u64) -> Result<Vec<Part>> {
        Ok(Vec::new())
    }

    /// How it reads its columns, as far as that has been learnt since it was opened.
    fn saved_types(&self) -> Result<Vec<u8>> {
        Ok(Vec::new())
    }

    /// The same file with the `types` that another process saved, and only a `part` of it.
    fn confined(&self, types: &[u8], part: Option<Part>) -> Result<Arc<dyn FileSource>>;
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
