//! Cuts text, as it is read in order, into pieces of whole records that can be parsed in parallel.
//!
//! The format says where a record ends. Memory grows with the longest record, not with the input.

use std::io::Read;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::{Error, Result};

/// A piece and its index should fit in a core's second-level cache together.
pub(super) const PIECE_BYTES: usize = 1 << 18;

/// The longest record, unless an option raises it.
pub(super) const RECORD_BYTES: usize = 64 << 20;

/// Offsets within a piece have 32 bits.
pub(super) const LONGEST_POSSIBLE_RECORD: usize = 1 << 30;

/// How a format is cut.
#[derive(Clone, Copy)]
pub(super) struct Rule {
    /// The end of the last record that is surely whole. The text starts where a piece does.
    pub last_end: fn(text: &[u8], is_first: bool) -> Option<usize>,
    pub longest_record: usize,
    /// The option that raises `longest_record`.
    pub option: &'static str,
}

impl Rule {
    pub fn too_long(&self, path: &str, line: usize) -> Error {
        let Self { longest_record, option, .. } = self;
        Error::file(path, format!("line {line}: the record runs past {longest_record} bytes"))
            .with_hint(format!("if it is really so long, raise `{option}`"))
    }
}

/// Where a piece stands in its input.
#[derive(Clone, Copy, Default)]
pub(super) struct Place {
    /// How many pieces come before it.
    pub number: usize,
    pub lines_before: usize,
    pub bytes_before: u64,
    pub is_last: bool,
}

impl Place {
    /// The line that `text`, the start of the piece, ends in.
    pub fn line_after(&self, text: &[u8]) -> usize {
        self.lines_before + memchr::memchr_iter(b'\n', text).count() + 1
    }
}

pub(super) struct Piece {
    pub bytes: Vec<u8>,
    pub place: Place,
}

/// Gives at least one piece, though it may be empty.
pub(super) struct Cutter {
    /// `None` once it has ended or failed.
    reader: Option<Box<dyn Read + Send>>,
    path: String,
    rule: Rule,
    piece_bytes: usize,
    /// The start of a record whose end has not come yet.
    pending: Vec<u8>,
    next: Place,
}

/// The size of a piece that makes one batch.
pub(super) fn piece_bytes(bytes_per_row: f64, batch_rows: usize) -> usize {
    ((bytes_per_row * batch_rows as f64) as usize).min(PIECE_BYTES)
}

impl Cutter {
    pub fn new(reader: Box<dyn Read + Send>, path: &str, rule: Rule, piece_bytes: usize) -> Self {
        Self {
            reader: Some(reader),
            path: path.to_owned(),
            rule,
            piece_bytes: piece_bytes.max(1),
            pending: Vec::new(),
            next: Place::default(),
        }
    }

    /// The same cutter, whose reader starts at the piece with this place.
    pub fn starting_at(self, next: Place) -> Self {
        Self { next, ..self }
    }

    fn cut(&mut self, mut reader: Box<dyn Read + Send>) -> Result<Piece> {
        let mut bytes = std::mem::take(&mut self.pending);
        let place = self.next;
        // The parser measures each record exactly; this only keeps an endless one out of memory.
        let most = self.rule.longest_record + PIECE_BYTES;
        let end = loop {
            let kept = bytes.len();
            if kept >= most {
                let blank = kept - bytes.trim_ascii_start().len();
                return Err(self.rule.too_long(&self.path, place.line_after(&bytes[..blank])));
            }
            // As much again as is pending, so that a long record is searched only a few times.
            let wanted = self.piece_bytes.max(kept).min(most - kept);
            bytes.reserve_exact(wanted);
            let read = reader.by_ref().take(wanted as u64).read_to_end(&mut bytes);
            let read = read.map_err(|cause| {
                Error::file(&self.path, format!("line {}: {cause}", place.line_after(&bytes)))
            })?;
            if read < wanted {
                return Ok(Piece { bytes, place: Place { is_last: true, ..place } });
            }
            if let Some(end) = (self.rule.last_end)(&bytes, place.number == 0) {
                break end;
            }
        };
        self.pending = bytes.split_off(end);
        self.next = Place {
            number: place.number + 1,
            lines_before: place.line_after(&bytes) - 1,
            bytes_before: place.bytes_before + bytes.len() as u64,
            is_last: false,
        };
        self.reader = Some(reader);
        Ok(Piece { bytes, place })
    }
}

impl Iterator for Cutter {
    type Item = Result<Piece>;

    fn next(&mut self) -> Option<Self::Item> {
        self.reader.take().map(|reader| self.cut(reader))
    }
}

/// How many records `ignore_errors` passed over. An input that is read twice counts once.
#[derive(Default)]
pub(super) struct Skipped(Arc<AtomicUsize>);

impl Skipped {
    /// A function that adds to the count of one pass over the input.
    pub fn counter(&self) -> impl Fn(usize) + Send + Sync + use<> {
        let most = self.0.clone();
        let this_pass = AtomicUsize::new(0);
        move |more| {
            most.fetch_max(this_pass.fetch_add(more, Ordering::Relaxed) + more, Ordering::Relaxed);
        }
    }

    /// `what` was skipped, in the singular.
    pub fn note(&self, what: &str) -> Option<String> {
        let count = self.0.load(Ordering::Relaxed);
        let plural = if count == 1 { "" } else { "s" };
        (count > 0).then(|| format!("skipped {count} {what}{plural}, as ignore_errors asks"))
    }
}
