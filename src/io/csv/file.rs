//! Cuts a file into chunks that workers read and index in parallel.
//!
//! A chunk has the records that end within its range of bytes. Where the first of those starts
//! depends on every quote before it, so a worker guesses from the bytes nearby and indexes from
//! there. Before it uses a single row, it hears from the chunk before where the record really
//! starts, and starts over if it guessed wrong. That wait is short: indexing is the first thing
//! that each worker does, and it tells the next before it converts anything.

use std::ops::Range;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::time::{Duration, Instant};

use super::chunk::{Chunk, Depth};
use super::dialect::Dialect;
use super::text::{Fault, PADDING, Text, count_lines};
use crate::io::{Part, StoredFile};
use crate::{Error, Result};

/// How far before its range a chunk looks for the start of its first record, as a share of its
/// size.
const LOOK_BACK_SHARE: u64 = 64;

/// How far the same search goes at the start of a part, where a wrong guess costs far more.
const PART_LOOK_BACK: u64 = 1 << 16;

pub(super) struct CsvFile {
    pub file: Arc<StoredFile>,
    pub path: String,
    pub length: u64,
    pub data_start: u64,
    pub dialect: Dialect,
}

/// What a chunk tells the next.
#[derive(Clone, Copy)]
struct Boundary {
    /// Where the first record that no chunk has yet starts.
    start: u64,
    /// That record is not looked at again before this offset, which doubles while it goes on, or a
    /// record of many chunks would take quadratic time.
    patience: u64,
}

/// The right to read one chunk. Dropping it unread fails the chunks after it, so none waits for
/// ever.
pub(super) struct Ticket {
    range: Range<u64>,
    /// The whole of what is being read.
    part: Part,
    previous: Receiver<Boundary>,
    next: SyncSender<Boundary>,
}

/// To sleep and be woken takes about as long as to index a chunk, so a worker first stays awake.
fn hear_from(previous: &Receiver<Boundary>) -> Result<Boundary> {
    const AWAKE: Duration = Duration::from_micros(500);
    let started = Instant::now();
    while started.elapsed() < AWAKE {
        match previous.try_recv() {
            Ok(boundary) => return Ok(boundary),
            Err(_) => std::thread::yield_now(),
        }
    }
    previous.recv().map_err(|_| Error::cancelled())
}

/// Bytes `range` of a file of `length` bytes, as a text with room around it.
pub(super) fn read_text(
    file: &StoredFile,
    path: &str,
    range: Range<u64>,
    length: u64,
) -> Result<Text> {
    let wanted = (range.end - range.start) as usize;
    let bytes = file
        .read_vec_at(wanted + 1 + PADDING, range.start)
        .map_err(|error| Error::file(path, error))?;
    if bytes.len() < wanted {
        return Err(Error::file(path, "the file shrank while it was being read"));
    }
    Ok(Text::new(bytes, 0, wanted, range.end == length))
}

impl CsvFile {
    /// In about so many parts. Each but the first starts at a guess.
    pub fn parts(&self, count: u64) -> Result<Vec<Part>> {
        let mut parts = Part::evenly(self.data_start..self.length, count);
        for next in 1..parts.len() {
            let end = parts[next - 1].range.end;
            let origin = end.saturating_sub(PART_LOOK_BACK).max(parts[next - 1].range.start);
            let text = read_text(&self.file, &self.path, origin..end, self.length)?;
            let start = origin + last_record_start(text.bytes(), self.dialect) as u64;
            (parts[next - 1].next_start, parts[next].range.start) = (Some(start), start);
        }
        Ok(parts)
    }

    pub fn tickets(
        &self,
        part: Option<&Part>,
        chunk_bytes: usize,
    ) -> impl ExactSizeIterator<Item = Ticket> + Send + use<> {
        let whole = Part { range: self.data_start..self.length, next_start: None };
        let part = part.cloned().unwrap_or(whole);
        let (start, length, step) = (part.range.start, part.range.end, chunk_bytes as u64);
        let (first, mut previous) = sync_channel(1);
        let _ = first.send(Boundary { start, patience: 0 });
        (0..length.saturating_sub(start).div_ceil(step) as usize).map(move |number| {
            let (next, receiver) = sync_channel(1);
            let from = start + number as u64 * step;
            Ticket {
                range: from..length.min(from + step),
                part: part.clone(),
                previous: std::mem::replace(&mut previous, receiver),
                next,
            }
        })
    }

    /// The chunk, if any record ends in it, and the offset in the file of its text's buffer.
    pub fn read(
        &self,
        Ticket { range, part, previous, next }: Ticket,
        depth: Depth,
    ) -> Result<Option<(Chunk, u64)>> {
        let (mut origin, mut text) = self.read_around(range.clone())?;
        let guessed = Chunk::parse_quickly(text.clone(), self.dialect, depth);
        let boundary = hear_from(&previous)?;
        if range.end < boundary.patience.min(part.range.end) {
            let _ = next.send(boundary);
            return Ok(None);
        }
        let chunk = match guessed {
            Some(chunk)
                if origin + text.range.start as u64 == boundary.start
                    && text.range.len() <= self.dialect.max_record_bytes =>
            {
                chunk
            }
            _ => {
                if boundary.start < origin {
                    (origin, text) = (
                        boundary.start,
                        read_text(&self.file, &self.path, boundary.start..range.end, self.length)?,
                    );
                }
                Chunk::parse(text.from((boundary.start - origin) as usize), self.dialect)
                    .map_err(|fault| self.error(origin, fault))?
            }
        };
        let start = origin + chunk.end as u64;
        if range.end == part.range.end && part.next_start.is_some_and(|guess| guess != start) {
            return Err(Error::file(&self.path, "it was split in the middle of a record"));
        }
        let patience = if chunk.rows() == 0 {
            // The line end that the last text is given lies past the file.
            range.end
                + range.end.saturating_sub(start).min(self.dialect.max_record_bytes as u64 / 2)
        } else {
            0
        };
        let _ = next.send(Boundary { start, patience });
        Ok(Some((chunk, origin)))
    }

    /// The text from the likely start of the first record that ends in `range`, and the offset of
    /// its buffer.
    pub fn read_around(&self, range: Range<u64>) -> Result<(u64, Text)> {
        let origin = range
            .start
            .saturating_sub((range.end - range.start).div_ceil(LOOK_BACK_SHARE).max(1024))
            .max(self.data_start);
        let text = read_text(&self.file, &self.path, origin..range.end, self.length)?;
        let start =
            last_record_start(&text.buffer[..(range.start - origin) as usize], self.dialect);
        Ok((origin, text.from(start)))
    }

    /// `origin` is the offset of the buffer that `fault` points into.
    fn error(&self, origin: u64, fault: Fault) -> Error {
        let line = self.line_at(origin + fault.offset as u64);
        fault.at_line(&self.path, line)
    }

    /// The number of the line that has the byte at offset `end`. It reads the file up to there.
    pub fn line_at(&self, end: u64) -> usize {
        const STEP: u64 = 1 << 20;
        let mut lines = 0;
        for start in (0..end).step_by(STEP as usize) {
            // With the byte after, so that a CRLF across two steps counts once.
            let wanted = (end - start).min(STEP) as usize;
            let bytes = self.file.read_vec_at(wanted + 1, start).unwrap_or_default();
            let is_split = bytes.get(wanted - 1..) == Some(b"\r\n");
            lines += count_lines(&bytes[..wanted.min(bytes.len())]) - usize::from(is_split);
        }
        lines + 1
    }
}

/// A guess at where the last record in `bytes` starts, from the first quote whose neighbours show
/// whether it opens or closes.
fn last_record_start(bytes: &[u8], Dialect { delimiter, quote, .. }: Dialect) -> usize {
    let is_separator = |byte: u8| byte == delimiter || byte == b'\n' || byte == b'\r';
    let is_text = |byte: u8| !is_separator(byte) && byte != quote;
    let telling = memchr::memchr_iter(quote, bytes).enumerate().find_map(|(quotes_before, at)| {
        let (before, after) = (*bytes.get(at.checked_sub(1)?)?, *bytes.get(at + 1)?);
        let closes = is_text(before) && is_separator(after);
        (closes || is_separator(before) && is_text(after))
            .then_some(closes == (quotes_before % 2 == 0))
    });
    let (mut is_inside, mut start) = (telling.unwrap_or(false), 0);
    for at in memchr::memchr2_iter(quote, b'\n', bytes) {
        is_inside ^= bytes[at] == quote;
        if bytes[at] == b'\n' && !is_inside {
            start = at + 1;
        }
    }
    start
}
