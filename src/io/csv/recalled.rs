//! A CSV file that is known from a summary, and is opened only if its rows are wanted.
//!
//! To find a file's layout and guess its types costs as much as to scan a megabyte of it. A view
//! over many files would pay that for each at every read, only to learn what it knew before.

use std::any::Any;
use std::sync::{Arc, OnceLock};

use datafusion_common::stats::Precision;
use serde::{Deserialize, Serialize};

use super::infer::{SavedSchema, Schema};
use super::options::Options;
use super::source::CsvSource;
use crate::data::wire::{pack, unpack};
use crate::data::{Batch, Field};
use crate::io::format::Reopen;
use crate::io::{
    Certainty, FileSource, GuessedTypes, InferredColumns, Part, Settled, Splittable, Survey,
    UsedColumns,
};
use crate::pipeline::{Pipeline, Run};
use crate::plan::{ScanRequest, Setting, TableSource, Unsettled};
use crate::{Error, Result};

/// What opening a file has found.
#[derive(Serialize, Deserialize)]
struct Summary {
    schema: SavedSchema,
    estimated_rows: usize,
    notes: Vec<String>,
}

#[derive(Clone)]
pub(super) struct RecalledCsv {
    pub schema: Arc<Schema>,
    file: Arc<File>,
}

struct File {
    estimated_rows: usize,
    /// Those on its layout and its head.
    notes: Vec<String>,
    reopen: Reopen,
    opened: OnceLock<Result<CsvSource>>,
}

pub(super) fn summary_of(source: &CsvSource) -> Result<Vec<u8>> {
    pack(&Summary {
        schema: source.schema.saved_whole(),
        estimated_rows: (source as &dyn TableSource).estimated_rows() as usize,
        notes: source.notes(&UsedColumns::of([])),
    })
}

pub(super) fn recall(
    summary: &[u8],
    options: &[Setting],
    reopen: Reopen,
) -> Result<Arc<dyn FileSource>> {
    let Summary { schema, estimated_rows, notes } = unpack(summary)?;
    let schema = Schema::recalled(schema, &Options::new(options)?);
    let file = File { estimated_rows, notes, reopen, opened: OnceLock::new() };
    Ok(Arc::new(RecalledCsv { schema: schema.into(), file: file.into() }))
}

impl RecalledCsv {
    pub fn with_schema(&self, schema: Schema) -> Arc<dyn FileSource> {
        Arc::new(Self { schema: schema.into(), file: self.file.clone() })
    }

    /// The file itself, read as this one is.
    fn opened(&self) -> Result<CsvSource> {
        let open = || {
            let source: Arc<dyn Any> = (self.file.reopen)()?;
            let source = source.downcast_ref::<CsvSource>().cloned();
            source.ok_or_else(|| Error::internal("a file that was CSV is so no longer"))
        };
        let mut source = self.file.opened.get_or_init(open).clone()?;
        source.schema = self.schema.clone();
        Ok(source)
    }
}

impl FileSource for RecalledCsv {
    fn notes(&self, used: &UsedColumns) -> Vec<String> {
        match self.file.opened.get().and_then(|_| self.opened().ok()) {
            Some(source) => source.notes(used),
            None => [self.file.notes.clone(), self.schema.notes(used)].concat(),
        }
    }

    fn decisions(&self) -> Vec<(&'static str, String)> {
        self.opened().map(|source| source.decisions()).unwrap_or_default()
    }

    fn way_of_reading(&self, column: usize) -> Vec<u8> {
        self.schema.way_of_reading(column)
    }

    fn as_guessed(&self) -> Option<&dyn GuessedTypes> {
        Some(self)
    }

    fn as_inferred(&self) -> Option<&dyn InferredColumns> {
        Some(self)
    }

    fn as_splittable(&self) -> Option<&dyn Splittable> {
        Some(self)
    }
}

impl GuessedTypes for RecalledCsv {
    fn guesses_names(&self) -> bool {
        self.schema.guesses_names()
    }

    fn certainty(&self, used: &UsedColumns) -> Certainty {
        self.schema.certainty(used)
    }

    fn surveyed_columns(&self, used: &UsedColumns) -> Vec<usize> {
        self.schema.guessed_columns(used)
    }

    fn survey(&self, used: &UsedColumns, run: &Run) -> Result<Survey> {
        self.opened()?.survey(used, run)
    }

    fn settled_by(&self, used: &UsedColumns, surveys: &[Survey]) -> Result<Settled> {
        let settled = self.schema.settled(used, surveys)?;
        let has_changed = !self.schema.reads_as(&settled);
        Ok(Settled { source: self.with_schema(settled), has_changed })
    }
}

impl Splittable for RecalledCsv {
    fn parts_from(&self, start: Option<u64>, bytes: u64) -> Result<Vec<Part>> {
        self.opened()?.parts_from(start, bytes)
    }

    fn saved_types(&self) -> Result<Vec<u8>> {
        self.schema.save()
    }

    fn confined(&self, types: &[u8], part: Option<Part>) -> Result<Arc<dyn FileSource>> {
        self.opened()?.confined(types, part)
    }
}

impl InferredColumns for RecalledCsv {
    fn is_untyped(&self, column: usize) -> bool {
        self.schema.is_untyped(column)
    }

    fn has_strays(&self, column: usize) -> bool {
        self.schema.evidence(column).has_strays()
    }

    fn with_text(&self, columns: &[usize]) -> Arc<dyn FileSource> {
        self.with_schema(self.schema.with_text(columns))
    }
}

impl TableSource for RecalledCsv {
    fn fields(&self) -> &[Field] {
        &self.schema.fields
    }

    fn row_count(&self) -> Precision<usize> {
        Precision::Inexact(self.file.estimated_rows)
    }

    fn unsettled(&self, column: usize) -> Option<Arc<Unsettled>> {
        self.schema.unsettled(column)
    }

    fn scan(self: Arc<Self>, request: ScanRequest) -> Pipeline<Batch> {
        Pipeline::new(move |run| Arc::new(self.opened()?).scan(request.clone()).open(run))
    }
}
