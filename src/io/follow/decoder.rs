//! Turns the bytes of one file or pipe into rows as they come, and knows how far it has got.

use std::sync::Arc;

use encoding_rs::Encoding;

use super::reading::Reading;
use super::text::Decoded;
use crate::data::Batch;
use crate::io::cutter::PIECE_BYTES;
use crate::io::growing::{GrowingFormat, Records, Stretch};
use crate::storage::decoding::{Decoding, MARK_BYTES};
use crate::{Error, Result};

/// Where reading goes on: so many rows after the record that starts at an offset.
#[derive(Clone, Copy, Default)]
pub(super) struct Position {
    pub offset: u64,
    pub lines: usize,
    pub rows: usize,
}

/// Rows that are decoded, and are given a few at a time.
#[derive(Default)]
pub(super) struct Ready {
    rows: Option<Batch>,
    /// How many of the next rows an earlier run has given.
    pub skip: usize,
    /// How many rows have been given or skipped.
    pub passed: usize,
}

impl Ready {
    pub fn put(&mut self, batch: Batch) {
        let skipped = self.skip.min(batch.rows);
        self.skip -= skipped;
        self.passed += skipped;
        self.rows = (skipped < batch.rows).then(|| batch.slice(skipped, batch.rows - skipped));
    }

    pub fn take(&mut self, most: usize) -> Option<Batch> {
        let all = self.rows.take()?;
        let count = most.min(all.rows);
        self.passed += count;
        self.rows = (count < all.rows).then(|| all.slice(count, all.rows - count));
        Some(all.slice(0, count))
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_none()
    }
}

pub(super) struct Decoder {
    format: Arc<dyn GrowingFormat>,
    /// The one that was given, and then that of this file.
    encoding: Option<&'static Encoding>,
    /// `None` until the start of the file has been understood.
    records: Option<Box<dyn Records>>,
    /// The start of a record whose end has not come yet.
    pending: Vec<u8>,
    /// Where `pending` starts, and where the rows that are ready did. Their `rows` are those that
    /// came before them.
    next: Position,
    current: Position,
    pub ready: Ready,
}

impl Decoder {
    pub fn new(reading: &Reading) -> Self {
        Self {
            format: reading.format.clone(),
            encoding: reading.encoding.filter(|_| reading.format.is_text()),
            records: None,
            pending: Vec::new(),
            next: Position::default(),
            current: Position::default(),
            ready: Ready::default(),
        }
    }

    /// Goes on at `position` of a file that starts with `head`.
    pub fn resume(&mut self, position: Position, head: &[u8], path: &str) -> Result<()> {
        self.ready.skip = position.rows;
        if position.offset > 0 {
            let head = Stretch { bytes: head, path, lines_before: 0, is_last: false };
            self.begin(&head)?.ok_or_else(|| Error::file(path, "its start has changed"))?;
            self.next = Position { rows: 0, ..position };
        }
        Ok(())
    }

    /// How many bytes of `head` come before the first record, unless it takes more to tell.
    fn begin(&mut self, head: &Stretch) -> Result<Option<usize>> {
        if head.bytes.len() < MARK_BYTES && head.whole_lines().is_empty() && !head.is_last {
            return Ok(None);
        }
        let decoding = Decoding::of(head.bytes, self.encoding);
        let text = Decoded::new(head, decoding)?;
        let Some((length, records)) = self.format.clone().begin(&text.stretch())? else {
            return Ok(None);
        };
        self.encoding = Some(decoding.encoding);
        self.records = Some(records);
        Ok(Some(text.stored_length(length)))
    }

    pub fn position(&self) -> Position {
        let from = match &self.records {
            Some(records) if records.needs_its_past() => Position::default(),
            _ if self.ready.is_empty() => self.next,
            _ => self.current,
        };
        Position { rows: self.ready.passed + self.ready.skip - from.rows, ..from }
    }

    /// How many bytes to read next. A long record doubles it, so that it is looked at few times.
    pub fn appetite(&self) -> usize {
        self.pending.len().max(PIECE_BYTES)
    }

    pub fn has_a_remainder(&self) -> bool {
        !self.pending.is_empty()
    }

    /// Takes the next `bytes` of the file. The rows so far must all have been taken.
    pub fn feed(
        &mut self,
        bytes: &[u8],
        is_last: bool,
        path: &str,
        columns: &[usize],
    ) -> Result<()> {
        self.pending.extend_from_slice(bytes);
        if self.records.is_none() {
            let pending = std::mem::take(&mut self.pending);
            let begun = self.begin(&Stretch { bytes: &pending, path, lines_before: 0, is_last });
            self.pending = pending;
            self.consume(begun?.unwrap_or(0));
        }
        if let Some(records) = self.records.as_mut().filter(|_| !self.pending.is_empty()) {
            let stored =
                Stretch { bytes: &self.pending, path, lines_before: self.next.lines, is_last };
            let text = Decoded::new(&stored, Decoding::of(&[], self.encoding))?;
            let (batch, length) = records.decode(&text.stretch(), columns)?;
            let length = text.stored_length(length);
            self.current = self.next;
            self.next.rows += batch.rows;
            self.consume(length);
            self.ready.put(batch);
        }
        let line = self.next.lines + 1;
        let limit = self.format.longest_record();
        match self.pending.len() {
            length if length > limit => {
                Err(Error::file(path, format!("line {line}: the record runs past {limit} bytes")))
            }
            1.. if is_last => Err(Error::file(path, "it ends in the middle of a record")),
            _ => Ok(()),
        }
    }

    fn consume(&mut self, length: usize) {
        let length = length.min(self.pending.len());
        self.next.lines += memchr::memchr_iter(b'\n', &self.pending[..length]).count();
        self.next.offset += length as u64;
        self.pending.drain(..length);
    }
}
