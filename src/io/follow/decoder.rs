//! Turns the bytes of one file or pipe into rows as they come, and knows how far it has got.

use encoding_rs::Encoding;
use serde::{Deserialize, Serialize};

use super::intake::Intake;
use super::reading::Reading;
use super::text::Decoded;
use super::trace::{self, Trace};
use crate::data::Batch;
use crate::io::Reader;
use crate::io::cutter::PIECE_BYTES;
use crate::io::growing::{Beginning, Earlier, Growing, Records, Request, Rows, Stretch};
use crate::plan::Reject;
use crate::storage::decoding::{Decoding, MARK_BYTES};
use crate::storage::version::Prefix;
use crate::{Error, Result};

/// So much of a file is read again, if it takes that to tell a total from a row.
const MOST_EARLIER_BYTES: u64 = 16 << 20;

/// How far a file has been read.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Progress {
    /// Up to the end of the last record that was decoded.
    pub consumed: Prefix,
    /// Whether that record was taken without a line end.
    pub is_unended: bool,
    pub resume_at: Position,
    /// The last line that was written to the rejects file.
    pub last_rejected: usize,
}

/// So many rows after the record that starts at an offset.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Position {
    pub offset: u64,
    pub lines: usize,
    pub rows: usize,
}

/// Gives up to so many of the first bytes of the file.
pub(super) type Head<'a> = &'a dyn Fn(u64) -> Result<Vec<u8>>;

pub(super) struct Decoder {
    format: Reader,
    growing: Growing,
    /// The one that was given, and then that of this file.
    encoding: Option<&'static Encoding>,
    /// `None` until the start of the file has been understood.
    records: Option<Box<dyn Records>>,
    /// Where the first record starts.
    pub first_record: Position,
    /// Whether the table has been told of the file's columns.
    is_admitted: bool,
    /// The bytes from `next` on.
    pending: Vec<u8>,
    /// Whether those are the last, and whether they have been looked at.
    is_last: bool,
    has_news: bool,
    /// Where `pending` starts, and where the rows that are ready did. The `rows` of each are how
    /// many this decoder has passed before it.
    next: Position,
    current: Position,
    ready: Option<Batch>,
    /// How many of the next rows an earlier run has given.
    skip: usize,
    progress: Progress,
}

impl Decoder {
    pub fn new(format: Reader, growing: Growing, reading: &Reading) -> Self {
        Self {
            encoding: reading.encoding.filter(|_| growing.is_text()),
            format,
            growing,
            records: None,
            first_record: Position::default(),
            is_admitted: false,
            pending: Vec::new(),
            is_last: false,
            has_news: false,
            next: Position::default(),
            current: Position::default(),
            ready: None,
            skip: 0,
            progress: Progress::default(),
        }
    }

    /// Goes on where `progress` says, in a file that starts with `head`.
    pub fn resume(&mut self, progress: Progress, head: &Stretch) -> Result<()> {
        self.progress = progress;
        self.skip = progress.resume_at.rows;
        if progress.resume_at.offset > 0 {
            let beginning = self.begin(head)?;
            let beginning = beginning.ok_or_else(|| Error::file(head.path, "it has no start"))?;
            self.records = Some(beginning.records);
            self.next = Position { rows: 0, ..progress.resume_at };
        }
        Ok(())
    }

    /// Its length is that of the stored bytes.
    fn begin(&mut self, head: &Stretch) -> Result<Option<Beginning>> {
        if head.bytes.len() < MARK_BYTES && head.whole_lines().is_empty() && !head.is_last {
            return Ok(None);
        }
        let decoding = match self.growing.is_text() {
            true => Decoding::of(head.bytes, self.encoding),
            false => Decoding::none(),
        };
        let text = Decoded::new(head, decoding)?;
        let Some(Beginning { length, records }) = self.growing.clone().begin(&text.stretch())?
        else {
            return Ok(None);
        };
        let length = text.stored_length(length);
        self.encoding = Some(decoding.encoding);
        let lines = head.after(length).lines_before;
        self.first_record = Position { offset: length as u64, lines, rows: 0 };
        Ok(Some(Beginning { length, records }))
    }

    /// The reader of a file that starts with `head`, once it has learnt from the records there, and
    /// whether there are any.
    pub fn probe(
        &mut self,
        head: &Stretch,
        request: Option<&Request>,
    ) -> Result<Option<(Beginning, bool)>> {
        let Some(mut beginning) = self.begin(head)? else { return Ok(None) };
        let rest = head.after(beginning.length);
        let text = Decoded::new(&rest, self.decoding())?;
        let has_rows = beginning.records.learn(&text.stretch(), request)?;
        Ok(Some((beginning, has_rows)))
    }

    fn decoding(&self) -> Decoding {
        Decoding::of(&[], self.encoding)
    }

    pub fn is_text(&self) -> bool {
        self.growing.is_text()
    }

    pub fn progress(&self) -> Progress {
        let from = match &self.records {
            Some(records) if records.needs_its_past() => Position::default(),
            _ if self.ready.is_none() => self.next,
            _ => self.current,
        };
        let unread = self.ready.as_ref().map_or(0, |rows| rows.rows);
        let rows = self.next.rows - unread + self.skip - from.rows;
        Progress { resume_at: Position { rows, ..from }, ..self.progress }
    }

    /// Where the next bytes that it is given must start.
    pub fn offset(&self) -> u64 {
        self.next.offset + self.pending.len() as u64
    }

    /// How many bytes to read next. A long record doubles it, so that it is looked at few times.
    pub fn appetite(&self) -> usize {
        self.pending.len().max(PIECE_BYTES)
    }

    /// The bytes that might be a record, were the file to end after them.
    pub fn remainder(&self) -> &[u8] {
        if self.is_last { &[] } else { &self.pending }
    }

    /// Forgets the bytes that it has not consumed, which may since have changed.
    pub fn rewind(&mut self) {
        self.pending.clear();
    }

    /// Takes the next `bytes` of the file. It must have no rows to give.
    pub fn push(&mut self, bytes: &[u8], is_last: bool) {
        self.pending.extend_from_slice(bytes);
        self.is_last = is_last;
        self.has_news = true;
    }

    /// Up to `most` rows. `None` if it needs more bytes, or if the table has drifted.
    pub fn take(
        &mut self,
        most: usize,
        path: &str,
        intake: &mut Intake,
        head: Head,
    ) -> Result<Option<Batch>> {
        if self.ready.is_none() && self.has_news {
            self.decode(path, intake, head)?;
        }
        Ok(take_from(&mut self.ready, most))
    }

    pub fn has_rows_ready(&self) -> bool {
        self.ready.is_some()
    }

    pub fn is_idle(&self) -> bool {
        self.ready.is_none() && !self.has_news
    }

    fn decode(&mut self, path: &str, intake: &mut Intake, head: Head) -> Result<()> {
        let pending = std::mem::take(&mut self.pending);
        let start = self.next.offset;
        let left = self.decode_from(&pending, path, intake, head);
        self.pending = pending;
        self.pending.drain(..(self.next.offset - start) as usize);
        let left = left?;
        self.has_news = intake.has_drifted();
        let line = self.next.lines + 1;
        let limit = self.growing.longest_record();
        match left {
            _ if self.has_news => Ok(()),
            length if length > limit => {
                Err(Error::file(path, format!("line {line}: the record runs past {limit} bytes")))
            }
            1.. if self.is_last => Err(Error::file(path, "it ends in the middle of a record")),
            _ => Ok(()),
        }
    }

    /// Gives how many of the `bytes` are not understood yet.
    fn decode_from(
        &mut self,
        bytes: &[u8],
        path: &str,
        intake: &mut Intake,
        head: Head,
    ) -> Result<usize> {
        let mut stored =
            Stretch { bytes, path, lines_before: self.next.lines, is_last: self.is_last };
        let wanted = intake.wanted_of(path);
        let nothing_earlier = || Ok(Earlier { text: Vec::new(), is_all: true });
        let is_traced = intake.is_traced();
        let mut request =
            Request { wanted: &wanted, is_learnt: false, is_traced, earlier: &nothing_earlier };
        if self.records.is_none() {
            // What seems to be a header may be a title, until there is a row below it.
            let probed = self.probe(&stored, Some(&request))?;
            let Some((beginning, _)) = probed.filter(|(_, has_rows)| *has_rows || stored.is_last)
            else {
                let is_blank = self.is_text() && stored.is_last;
                return Ok(if is_blank { 0 } else { bytes.len() });
            };
            self.records = Some(beginning.records);
            stored = self.consume(stored, beginning.length);
            request.is_learnt = true;
        } else if self.progress.is_unended && self.next.offset == self.progress.consumed.length {
            let line_end = bytes.iter().position(|byte| *byte == b'\n').map_or(0, |at| at + 1);
            stored = self.consume(stored, line_end.min("\r\n".len()));
        }

        let decoding = self.decoding();
        let first = self.first_record.offset;
        let end = self.next.offset;
        let earlier = || {
            let mut text = head(end.min(MOST_EARLIER_BYTES))?;
            let is_all = text.len() as u64 == end || first == end;
            text.drain(..text.len().min(first as usize));
            let stored = Stretch { bytes: &text, path, lines_before: 0, is_last: false };
            let text = Decoded::new(&stored, decoding)?.stretch().bytes.to_vec();
            Ok(Earlier { text, is_all })
        };
        request.earlier = &earlier;
        let text = Decoded::new(&stored, decoding)?;
        let Some(rows) = self.rows_of(&text.stretch(), request, intake)? else { return Ok(0) };
        let understood = text.stored_length(rows.length + rows.trailer);
        let length = text.stored_length(rows.length);
        let batch = self.traced(rows, &text.stretch(), &request, intake)?;
        let skipped = self.skip.min(batch.rows);
        self.skip -= skipped;
        self.current = self.next;
        self.next.rows += batch.rows;
        self.ready = (skipped < batch.rows).then(|| batch.slice(skipped, batch.rows - skipped));
        self.consume(stored, length);
        Ok(stored.bytes.len().saturating_sub(understood))
    }

    /// `None` if the table has drifted. A value that does not fit is what shows that it may have.
    fn rows_of(
        &mut self,
        text: &Stretch,
        request: Request,
        intake: &mut Intake,
    ) -> Result<Option<Rows>> {
        let Some(records) = &mut self.records else { return Ok(None) };
        if self.is_admitted
            && let Ok(rows) = records.decode(text, &request)
        {
            return Ok(Some(rows));
        }
        if !request.is_learnt {
            records.learn(text, Some(&request))?;
        }
        intake.admit(text.path, self.format, records.columns(), records.names())?;
        self.is_admitted = true;
        if intake.has_drifted() {
            return Ok(None);
        }
        records.decode(text, &Request { is_learnt: true, ..request }).map(Some)
    }

    /// The table's rows for `rows` of `text`. Whatever was skipped among them goes to the rejects.
    fn traced(
        &mut self,
        rows: Rows,
        text: &Stretch,
        request: &Request,
        intake: &mut Intake,
    ) -> Result<Batch> {
        let mut batch = intake.completed(rows.batch, text.path)?;
        let rejects = intake.reading.rejects.as_ref().filter(|_| request.is_traced);
        let Some((rejects, records)) = rejects.zip(self.records.as_ref()) else { return Ok(batch) };
        let Some(spans) = rows.spans else {
            batch.columns.extend(trace::numbered(self.next.rows..self.next.rows + batch.rows));
            return Ok(batch);
        };
        let end = if text.is_last { text.bytes.len() } else { rows.length };
        let trace = Trace::new(&Stretch { bytes: &text.bytes[..end], ..*text }, &spans);
        let known_lines = self.progress.last_rejected;
        for line in trace.skipped.iter().filter(|line| line.lines_before >= known_lines) {
            self.progress.last_rejected = line.lines_before + 1;
            rejects.add(Reject {
                file: text.path.to_owned(),
                line: Some(line.lines_before as i64 + 1),
                reason: records.why_skipped(line, request),
                record: Some(trace::text_of(line.bytes)),
            });
        }
        batch.columns.extend(trace.columns());
        Ok(batch)
    }

    /// Moves past the first `length` bytes of `stored`, and gives the rest.
    fn consume<'a>(&mut self, stored: Stretch<'a>, length: usize) -> Stretch<'a> {
        let bytes = &stored.bytes[..length.min(stored.bytes.len())];
        // An earlier run may have decoded more than it gave.
        let known = self.progress.consumed.length.saturating_sub(self.next.offset) as usize;
        if let Some(new @ [.., last]) = bytes.get(known..) {
            self.progress.consumed.extend(new);
            self.progress.is_unended = self.is_text() && !matches!(last, b'\n' | b'\r');
        }
        let rest = stored.after(length);
        self.next.lines = rest.lines_before;
        self.next.offset += bytes.len() as u64;
        rest
    }
}

/// Up to `most` of the rows that are `ready`.
pub(super) fn take_from(ready: &mut Option<Batch>, most: usize) -> Option<Batch> {
    let all = ready.take()?;
    let count = most.min(all.rows);
    *ready = (count < all.rows).then(|| all.slice(count, all.rows - count));
    Some(all.slice(0, count))
}
