//! What following asks of a format.
//!
//! The layout and the types are fixed when the query is planned, since its rows cannot be taken
//! back to widen one. A checkpoint keeps them.

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::cutter::RECORD_BYTES;
use crate::data::{Batch, Field};
use crate::functions::Environment;
use crate::plan::{Setting, Unsettled};
use crate::{Error, Result};

/// How a format's files are read while they grow.
pub(super) struct Follow {
    /// Whether a text that starts with these bytes, and whose name says nothing, is in this format.
    pub recognises: fn(&[u8]) -> bool,
    /// Whether one that starts so can be read before its end, with these options.
    pub can_grow: fn(&[u8], &[Setting]) -> bool,
    /// `None` if the sample is too short to tell the columns by.
    pub detect: fn(&Stretch, &[Setting], Environment) -> Result<Option<Growing>>,
    /// From the [facts](GrowingFormat::facts) and the fields that were saved.
    pub restore: fn(&Value, Vec<Field>, &[Setting], Environment) -> Result<Growing>,
}

pub(super) type Growing = Arc<dyn GrowingFormat>;

pub(super) trait GrowingFormat: Any + Send + Sync {
    fn fields(&self) -> &[Field];

    /// Whether the types rest on some rows, or were given.
    fn is_typed(&self) -> bool {
        true
    }

    /// Whether its bytes are text, which it is given in UTF-8 and with no byte order mark.
    fn is_text(&self) -> bool {
        true
    }

    /// Whether a column is unsettled, as far as the rows that its type rests on have shown.
    fn unsettled(&self, _column: usize) -> Option<Arc<Unsettled>> {
        None
    }

    /// All that it takes, besides the fields and the options, to make the format again.
    fn facts(&self) -> Value {
        Value::Null
    }

    /// How many bytes of `head`, the start of a file, come before its first record, and what reads
    /// its records. `None` if it takes more bytes to tell.
    fn begin(self: Arc<Self>, head: &Stretch) -> Result<Option<(usize, Box<dyn Records>)>>;

    fn longest_record(&self) -> usize {
        RECORD_BYTES
    }

    fn notes(&self) -> Vec<String> {
        Vec::new()
    }
}

pub(super) trait Records: Send {
    /// These `columns` of the whole records that `text` starts with, and how many bytes they take.
    fn decode(&mut self, text: &Stretch, columns: &[usize]) -> Result<(Batch, usize)>;

    /// Whether a record can be read only after all those before it.
    fn needs_its_past(&self) -> bool {
        false
    }
}

/// Some bytes of a file.
pub(super) struct Stretch<'a> {
    pub bytes: &'a [u8],
    pub path: &'a str,
    pub lines_before: usize,
    /// Whether the file is taken to end here, so that a last line needs no line end.
    pub is_last: bool,
}

impl Stretch<'_> {
    pub fn whole_lines(&self) -> &[u8] {
        let end = || memchr::memrchr(b'\n', self.bytes).map_or(0, |at| at + 1);
        if self.is_last { self.bytes } else { &self.bytes[..end()] }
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
