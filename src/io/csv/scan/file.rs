//! Cuts a file into chunks that workers read and index in parallel.
//!
//! A chunk has the records that end within its range of bytes. Where the first of those starts
//! depends on every quote before it, so a worker guesses from the bytes nearby and indexes from
//! there. Before it uses a single row, it hears from the chunk before where the record really
//! starts, and starts over if it guessed wrong. That wait is short: indexing is the first thing
//! that each worker does, and it tells the next before it converts anything. If the worker before
//! is held up, as by a page fault, the one that waits indexes that chunk too, and goes on.

use std::ops::Range;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use super::chunk::Chunk;
use super::field::Depth;
use super::text::{Fault, PADDING, Text, count_lines};
use crate::io::Part;
use crate::io::csv::dialect::Dialect;
use crate::io::csv::rows::Shape;
use crate::storage::StoredFile;
use crate::{Error, Result};

/// How far before its range a chunk looks for the start of its first record, as a share of its
/// size.
const LOOK_BACK_SHARE: u64 = 64;

/// How far the same search goes at the start of a part, where a wrong guess costs far more.
const PART_LOOK_BACK: u64 = 1 << 16;

pub(in crate::io::csv) struct CsvFile {
    pub file: Arc<StoredFile>,
    pub path: String,
    pub length: u64,
    pub data_start: u64,
    pub shape: Arc<Shape>,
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

/// The boundary between two chunks once it is known, or `None` once it never will be.
type Link = Arc<OnceLock<Option<Boundary>>>;

/// The right to read one chunk. Dropping it unread fails the chunks that wait for it, so none waits
/// for ever.
pub(in crate::io::csv) struct Ticket {
    range: Range<u64>,
    /// The whole of what is being read.
    part: Part,
    start: Link,
    end: Link,
    /// The range and start of the chunk before.
    previous: Option<(Range<u64>, Link)>,
}

impl Drop for Ticket {
    fn drop(&mut self) {
        _ = self.end.set(None);
    }
}

/// A range of the file, indexed from where its first record seems to start.
struct Guess {
    /// The offset in the file of the text's buffer.
    origin: u64,
    text: Text,
    chunk: Option<Chunk>,
}

impl Guess {
    fn take_if_right(&mut self, boundary: Boundary) -> Option<Chunk> {
        let is_right = self.origin + self.text.range.start as u64 == boundary.start;
        self.chunk.take_if(|_| is_right)
    }
}

/// Bytes `range` of a file of `length` bytes, as a text with room around it.
fn read_text(file: &StoredFile, path: &str, range: Range<u64>, length: u64) -> Result<Text> {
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
    /// From the record at `start` on, in about so many parts. Each but the first starts at a guess.
    pub fn parts(&self, start: u64, count: u64) -> Result<Vec<Part>> {
        let mut parts = Part::evenly(start..self.length, count);
        for next in 1..parts.len() {
            let end = parts[next - 1].range.end;
            let origin = end.saturating_sub(PART_LOOK_BACK).max(parts[next - 1].range.start);
            let text = read_text(&self.file, &self.path, origin..end, self.length)?;
            let start = origin + last_record_start(text.bytes(), &self.shape.dialect) as u64;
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
        let start = part.range.start;
        let length = part.range.end;
        let step = chunk_bytes as u64;
        let mut link = Link::new(Some(Boundary { start, patience: 0 }).into());
        let mut previous = None;
        (0..length.saturating_sub(start).div_ceil(step) as usize).map(move |number| {
            let from = start + number as u64 * step;
            let range = from..length.min(from + step);
            let start = std::mem::take(&mut link);
            let previous = previous.replace((range.clone(), start.clone()));
            Ticket { range, part: part.clone(), start, end: link.clone(), previous }
        })
    }

    /// The chunk, if any record ends in it, and the offset in the file of its text's buffer.
    pub fn read(&self, ticket: Ticket, depth: Depth) -> Result<Option<(Chunk, u64)>> {
        let Ticket { range, part, end, .. } = &ticket;
        let started = Instant::now();
        let mut guess = self.guess(range.clone(), depth)?;
        let boundary = self.start_of(&ticket, depth, started.elapsed())?;
        if range.end < boundary.patience.min(part.range.end) {
            _ = end.set(Some(boundary));
            return Ok(None);
        }
        let (chunk, origin) = match guess.take_if_right(boundary) {
            Some(chunk) => (chunk, guess.origin),
            None => self.parse_exactly(boundary.start..range.end, guess)?,
        };
        let start = origin + chunk.end as u64;
        if range.end == part.range.end && part.next_start.is_some_and(|guess| guess != start) {
            return Err(Error::file(&self.path, "it was split in the middle of a record"));
        }
        let patience = if chunk.rows() == 0 {
            // The line end that the last text is given lies past the file.
            range.end
                + range
                    .end
                    .saturating_sub(start)
                    .min(self.shape.dialect.max_record_bytes as u64 / 2)
        } else {
            0
        };
        _ = end.set(Some(Boundary { start, patience }));
        Ok(Some((chunk, origin)))
    }

    fn guess(&self, range: Range<u64>, depth: Depth) -> Result<Guess> {
        let (origin, text) = self.read_around(range)?;
        let chunk = Chunk::parse_quickly(text.clone(), &self.shape, depth)
            .filter(|_| text.range.len() <= self.shape.dialect.max_record_bytes);
        Ok(Guess { origin, text, chunk })
    }

    /// Waits awake for as long as a chunk took to index, since to sleep and be woken takes as long.
    fn start_of(&self, ticket: &Ticket, depth: Depth, to_index: Duration) -> Result<Boundary> {
        let started = Instant::now();
        while ticket.start.get().is_none() && started.elapsed() < to_index {
            std::thread::yield_now();
        }
        if ticket.start.get().is_none()
            && let Some(boundary) = self.overtake(ticket, depth)
        {
            _ = ticket.start.set(Some(boundary));
        }
        ticket.start.wait().ok_or_else(Error::cancelled)
    }

    /// What the chunk before will tell, if it is an ordinary one. All else is left to its worker.
    fn overtake(&self, ticket: &Ticket, depth: Depth) -> Option<Boundary> {
        let (range, start) = ticket.previous.as_ref()?;
        let start = start.get()?.filter(|start| start.patience == 0)?;
        let mut guess = self.guess(range.clone(), depth).ok()?;
        let chunk = guess.take_if_right(start).filter(|chunk| chunk.rows() > 0)?;
        Some(Boundary { start: guess.origin + chunk.end as u64, patience: 0 })
    }

    /// The records of a range that starts at one, and the offset of their buffer.
    fn parse_exactly(&self, range: Range<u64>, guess: Guess) -> Result<(Chunk, u64)> {
        let (origin, text) = if range.start < guess.origin {
            (range.start, read_text(&self.file, &self.path, range.clone(), self.length)?)
        } else {
            (guess.origin, guess.text)
        };
        let chunk = Chunk::parse(text.from((range.start - origin) as usize), &self.shape);
        Ok((chunk.map_err(|fault| self.error(origin, fault))?, origin))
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
            last_record_start(&text.buffer[..(range.start - origin) as usize], &self.shape.dialect);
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
fn last_record_start(bytes: &[u8], dialect: &Dialect) -> usize {
    let delimiter = dialect.separator.byte().unwrap_or(b' ');
    let quote = dialect.quote;
    let is_separator = |byte: u8| byte == delimiter || byte == b'\n' || byte == b'\r';
    let is_text = |byte: u8| !is_separator(byte) && byte != quote;
    let telling = memchr::memchr_iter(quote, bytes).enumerate().find_map(|(quotes_before, at)| {
        let before = *bytes.get(at.checked_sub(1)?)?;
        let after = *bytes.get(at + 1)?;
        let closes = is_text(before) && is_separator(after);
        (closes || is_separator(before) && is_text(after))
            .then_some(closes == (quotes_before % 2 == 0))
    });
    let mut is_inside = telling.unwrap_or(false);
    let mut start = 0;
    for at in memchr::memchr2_iter(quote, b'\n', bytes) {
        is_inside ^= bytes[at] == quote;
        if bytes[at] == b'\n' && !is_inside {
            start = at + 1;
        }
    }
    start
}
