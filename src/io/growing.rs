//! What following asks of a format.
//!
//! A format reads each file by its own header or keys, and says which columns that file has.
//! Putting those together by name is left to `follow`, which then asks for some of them in the
//! table's types.

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use arrow::array::ArrayRef;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::cutter::RECORD_BYTES;
use super::source::NestedField;
use crate::data::{Batch, Field, Type};
use crate::functions::Environment;
use crate::functions::cast::{widen, widens};
use crate::plan::{Setting, Unsettled};
use crate::{Error, Result};

/// How a format's files are read while they grow.
pub(super) struct Follow {
    /// Whether a text that starts with these bytes, and whose name says nothing, is in this format.
    pub recognises: fn(&[u8]) -> bool,
    /// Whether one that starts so can be read before its end, with these options.
    pub can_grow: fn(&[u8], &[Setting]) -> bool,
    pub start: fn(&[Setting], Environment, Option<SavedFormat>) -> Result<Growing>,
}

/// What a checkpoint has of a format: its [facts](GrowingFormat::facts), and the table's columns.
#[derive(Clone, Copy)]
pub(super) struct SavedFormat<'a> {
    pub facts: &'a Value,
    pub fields: &'a [Field],
}

pub(super) type Growing = Arc<dyn GrowingFormat>;

/// A format, with what the files of one table have taught it so far.
pub(super) trait GrowingFormat: Any + Send + Sync {
    /// Whether its bytes are text, which it is given in UTF-8 and with no byte order mark.
    fn is_text(&self) -> bool {
        true
    }

    /// What it has been taught, for a checkpoint.
    fn facts(&self) -> Value {
        Value::Null
    }

    /// Starts on the file that starts with `head`. `None` if it takes more bytes to tell how.
    fn begin(self: Arc<Self>, head: &Stretch) -> Result<Option<Beginning>>;

    fn longest_record(&self) -> usize {
        RECORD_BYTES
    }

    fn notes(&self) -> Vec<String> {
        Vec::new()
    }
}

pub(super) struct Beginning {
    /// How many bytes come before the first record.
    pub length: usize,
    pub records: Box<dyn Records>,
}

impl Beginning {
    pub fn after(length: usize, records: impl Records + 'static) -> Option<Self> {
        Some(Self { length, records: Box::new(records) })
    }
}

/// The reader of one file.
pub(super) trait Records: Send {
    /// Works out the file's columns from the records of `text`, and tells whether there are any. It
    /// is called for the first records, and again for any that fail to decode.
    ///
    /// There is no `request` while the query is still being planned, when any type may change.
    fn learn(&mut self, text: &Stretch, request: Option<&Request>) -> Result<bool>;

    /// The columns as they have been learnt.
    fn columns(&mut self) -> Vec<FileColumn>;

    /// The names that this very file has, by which one that was renamed is noticed.
    fn names(&mut self) -> Vec<NestedField> {
        names_of(&self.columns())
    }

    /// The whole records that `text` starts with.
    fn decode(&mut self, text: &Stretch, request: &Request) -> Result<Rows>;

    /// Why [`decode`](Self::decode) left out this line.
    fn why_skipped(&self, _line: &Stretch, _request: &Request) -> String {
        "it cannot be read".to_owned()
    }

    /// Whether a record can be read only after all those before it.
    fn needs_its_past(&self) -> bool {
        false
    }
}

pub(super) struct FileColumn {
    /// Its type is NULL until it has had a value.
    pub field: Field,
    pub unsettled: Option<Arc<Unsettled>>,
    /// Whether the user gave the type.
    pub is_declared: bool,
}

impl FileColumn {
    pub fn new(field: Field) -> Self {
        Self { field, unsettled: None, is_declared: false }
    }
}

/// The `columns` of a file that has them in every row, and the fields of the structs in them.
pub(super) fn names_of(columns: &[FileColumn]) -> Vec<NestedField> {
    let fields = columns.iter().map(|column| column.field.clone());
    NestedField::all_in(&Type::Struct(fields.collect()), "")
}

/// What is asked of a file.
#[derive(Clone, Copy)]
pub(super) struct Request<'a> {
    /// By name, and in the table's types. One that the file lacks is NULL.
    pub wanted: &'a [Field],
    /// Whether the text has been learnt from, so that a value which does not fit now never will.
    pub is_learnt: bool,
    /// Whether [`Rows::spans`] is needed.
    pub is_traced: bool,
    /// Reads the file's records before the text, as far as it is willing to.
    pub earlier: &'a dyn Fn() -> Result<Earlier>,
}

#[derive(Default)]
pub(super) struct Earlier {
    pub text: Vec<u8>,
    pub is_all: bool,
}

pub(super) struct Rows {
    pub batch: Batch,
    /// How many bytes are done with.
    pub length: usize,
    /// How many bytes after those are a trailer, such as footnotes. A longer copy of the file has
    /// more rows in its place.
    pub trailer: usize,
    /// Where each row is in the text, if that was asked for and it is text.
    pub spans: Option<Vec<Range<usize>>>,
}

impl Rows {
    pub fn new(batch: Batch, length: usize) -> Self {
        Self { batch, length, trailer: 0, spans: None }
    }
}

/// The `values` that a file has as its `own` type, in that of the table's `column`.
pub(super) fn as_in_table(
    values: &ArrayRef,
    own: &Type,
    column: &Field,
    path: &str,
    environment: &Environment,
) -> Result<ArrayRef> {
    let Field { name, ty } = column;
    let has_values = values.logical_null_count() < values.len();
    if has_values && !widens(own, ty) && *ty != Type::Varchar {
        let cause = format!("column `{name}` is {own}, but {ty} in the rows before it");
        let hint = "write the file again with that type, or remove it to go on without its rows";
        return Err(Error::file(path, cause).with_hint(hint.to_owned()));
    }
    widen(values, own, ty, environment)
        .map_err(|error| Error::file(path, format!("column `{name}`: {}", error.message())))
}

/// Some bytes of a file.
#[derive(Clone, Copy)]
pub(super) struct Stretch<'a> {
    pub bytes: &'a [u8],
    pub path: &'a str,
    pub lines_before: usize,
    /// Whether the file is taken to end here, so that a last line needs no line end.
    pub is_last: bool,
}

impl<'a> Stretch<'a> {
    pub fn whole_lines(&self) -> &'a [u8] {
        let end = || memchr::memrchr(b'\n', self.bytes).map_or(0, |at| at + 1);
        if self.is_last { self.bytes } else { &self.bytes[..end()] }
    }

    /// What follows its first `length` bytes.
    pub fn after(&self, length: usize) -> Self {
        let (passed, bytes) = self.bytes.split_at(length.min(self.bytes.len()));
        let lines_before = self.lines_before + memchr::memchr_iter(b'\n', passed).count();
        Self { bytes, lines_before, ..*self }
    }
}

/// How often a reader has done something that the user should hear of.
#[derive(Default)]
pub(super) struct Count(AtomicUsize);

impl Count {
    pub fn add(&self, more: usize) {
        self.0.fetch_add(more, Ordering::Relaxed);
    }

    pub fn note(&self, text: impl FnOnce(usize) -> String) -> Option<String> {
        Some(self.0.load(Ordering::Relaxed)).filter(|count| *count > 0).map(text)
    }
}

/// One of the `facts` that were saved.
pub(super) fn fact<T: DeserializeOwned>(facts: &Value, name: &str) -> Result<T> {
    T::deserialize(&facts[name]).map_err(|cause| {
        Error::file("the checkpoint", format!("it is damaged at `{name}`: {cause}"))
    })
}

/// What an `error` about one line says, without its file and its line.
pub(super) fn reason_of(error: &Error) -> String {
    let message = error.message();
    let after_line = message.split_once("line ").and_then(|(_, rest)| rest.split_once(": "));
    after_line.map_or(message, |(_, reason)| reason).to_owned()
}
