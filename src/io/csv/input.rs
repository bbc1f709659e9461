//! A CSV file or pipe with its layout known, as chunks that have only the table's rows, in UTF-8.

use std::io::Read;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use super::infer::Schema;
use super::options::Options;
use super::rows::{Ledger, Totals};
use super::scan::{
    BrokenRecord, Chunk, CsvFile, CsvStream, Depth, Event, Fault, Passes, Text, count_lines,
    line_in, start_of_last_lines,
};
use super::sniff::{Layout, sniff};
use crate::data::Type;
use crate::data::wire::{pack, unpack};
use crate::io::Part;
use crate::io::cache::{Extent, Position};
use crate::io::format::format_extension;
use crate::pipeline::{Run, Source, source_of};
use crate::storage::{Input, checksum};
use crate::{Error, Result};

/// Types are first guessed from this much of a file. A file that is no longer is read whole.
const HEAD_BYTES: usize = 1 << 16;

/// A pipe cannot be read again, so its guess rests on much more.
const PIPE_HEAD_BYTES: usize = 4 << 20;

/// Fewer rows of nothing but text may yet prove to be a title or a header.
const LEAST_TEXT_ROWS: usize = 8;

/// The further samples of a file: how many, evenly spaced, and how long.
const WINDOWS: u64 = 8;
const WINDOW_BYTES: u64 = 1 << 14;

/// A chunk of the pass that adds up the rows.
const LEDGER_CHUNK_BYTES: usize = 1 << 18;

/// A place in the input is an offset in a file, whose lines are counted only for a message, and a
/// line in a stream.
pub(super) struct CsvInput {
    pub input: Input,
    pub options: Options,
    pub layout: Layout,
    /// `None` for a pipe, an archive or decoded text, which can be read only in order, or
    /// `skip_last`.
    file: Option<CsvFile>,
    passes: Passes,
    totals: Totals,
    /// The offsets of the totals in the text, once a row that may be one has been met.
    total_offsets: OnceLock<Result<Vec<u64>>>,
}

/// One reading of the input.
pub(super) struct Pass {
    /// From [`CsvInput::begin_pass`].
    pub number: usize,
    pub part: Option<Part>,
    pub chunk_bytes: usize,
    pub usage: Usage,
}

/// What a pass does with the rows.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Usage {
    Count,
    /// It reads only columns whose values are all ASCII.
    Figures,
    Text,
}

/// A chunk on its way to a scan.
pub(super) struct Piece<'a> {
    pub chunk: Chunk,
    input: &'a CsvInput,
    origin: Origin,
}

/// A chunk with the records that it lacks, and its place in the text.
pub(super) struct Audited {
    pub chunk: Chunk,
    pub broken: Vec<BrokenRecord>,
    pub bytes_before: u64,
    pub lines_before: usize,
}

/// Where a chunk is in its input.
#[derive(Clone, Copy)]
struct Origin {
    /// That of its buffer.
    offset: u64,
    /// In a stream, the lines before its text.
    lines: Option<usize>,
}

/// Whether the rows of `head` give every column a type that later rows can only fit or break, so
/// that stopping here changes no value.
fn settles_every_column(head: &Text, layout: &Layout, options: &Options) -> bool {
    let Ok(chunk) = Chunk::parse(head.from(layout.data_start), &layout.shape) else {
        return false;
    };
    let rows = chunk.rows();
    Schema::guess("", layout.names.clone(), &[chunk], options, false).is_ok_and(|schema| {
        let is_all_text = schema.fields.iter().all(|field| field.ty == Type::Varchar);
        !schema.doubts_any(0..schema.fields.len())
            && rows >= if is_all_text { LEAST_TEXT_ROWS } else { 1 }
    })
}

/// Reads more of the input until its layout can be told.
fn sniff_head(input: &Input, options: &Options) -> Result<(Text, Layout)> {
    let path = &input.path;
    let extension = format_extension(path);
    let mut wanted = if input.is_repeatable() { HEAD_BYTES } else { PIPE_HEAD_BYTES };
    let mut least = 1;
    loop {
        let arrived = input.wait_for(least..wanted)?;
        let bytes = input.peek(arrived)?;
        let end = start_of_last_lines(&bytes, options.skip_last);
        let is_last = bytes.len() < arrived;
        let head = Text::new(bytes, 0, end, is_last);
        match sniff(&head, options, &extension).map_err(|fault| fault.in_text(path, &head, 0))? {
            Some(layout) if arrived == wanted || is_last => return Ok((head, layout)),
            Some(mut layout) if settles_every_column(&head, &layout, options) => {
                layout.notes.push(format!(
                    "the pipe was slow, so its layout and types rest on its first {} lines; \
                     header and types set them",
                    count_lines(head.bytes())
                ));
                return Ok((head, layout));
            }
            _ if arrived < wanted => least = arrived + arrived / 8 + 1,
            _ if head.is_last || wanted > 2 * options.max_record_bytes => {
                let line = options.skip.unwrap_or(0) + 1;
                return Err(Fault::too_long(0, options.max_record_bytes).at_line(path, line));
            }
            _ => wanted *= 4,
        }
    }
}

impl CsvInput {
    /// Also gives the text of its head, for [`head`](Self::head).
    pub fn open(input: Input, options: Options) -> Result<(Self, Text)> {
        let (head, layout) = sniff_head(&input, &options)?;
        let file =
            input.as_file().filter(|_| options.skip_last == 0).map(|(file, range)| CsvFile {
                file: file.clone(),
                path: input.path.clone(),
                length: range.end,
                data_start: range.end.min(range.start + layout.data_start as u64),
                shape: layout.shape.clone(),
            });
        let mut opened = Self {
            input,
            options,
            layout,
            file,
            passes: Passes::default(),
            totals: Totals::Absent,
            total_offsets: OnceLock::new(),
        };
        if opened.options.skips_totals.is_none() && !opened.layout.shape.is_verbatim {
            opened.look_for_totals_in(&head)?;
        }
        Ok((opened, head))
    }

    /// Learns from the head how closely the rest must be searched. If the head is all, it is done.
    fn look_for_totals_in(&mut self, text: &Text) -> Result<()> {
        let head = self.head_piece(text)?;
        let suspects = Totals::Likely.suspects(&head.chunk);
        let mut ledger = Ledger::default();
        if !suspects.is_empty() {
            head.add_to(&mut ledger, &suspects);
        }
        let offsets = text.is_last.then(|| self.totals_in(&ledger)).transpose()?;
        self.totals = match &offsets {
            Some(offsets) if offsets.is_empty() => Totals::Absent,
            Some(_) => Totals::Likely,
            None => ledger.outlook(),
        };
        offsets.into_iter().for_each(|offsets| _ = self.total_offsets.set(Ok(offsets)));
        Ok(())
    }

    fn head_piece(&self, text: &Text) -> Result<Piece<'_>> {
        let chunk = Chunk::parse(text.from(self.layout.data_start), &self.layout.shape)
            .map_err(|fault| fault.in_text(&self.input.path, text, 0))?;
        let origin = match self.input.as_file().filter(|_| self.file.is_some()) {
            Some((_, range)) => Origin { offset: range.start, lines: None },
            None => Origin { offset: 0, lines: Some(self.layout.lines_before_data) },
        };
        Ok(Piece { chunk, input: self, origin })
    }

    /// The rows in the text of the head, as `tidy` leaves them.
    pub fn head(&self, text: &Text, run: &Run, tidy: impl Fn(Chunk) -> Chunk) -> Result<Chunk> {
        let piece = self.head_piece(text)?.without_totals(run)?.in_utf8()?.map(tidy);
        piece.count(self.passes.begin());
        Ok(piece.chunk)
    }

    /// Records from across a file. A window that is not plainly well-formed is left out, and so is
    /// any row that may be a total.
    pub fn windows(&self, head_end: u64) -> Vec<Chunk> {
        let Some(file) = &self.file else { return Vec::new() };
        let spacing = file.length.saturating_sub(head_end) / WINDOWS;
        let range_of = |number: u64| {
            let end = file.length - number * spacing;
            end - WINDOW_BYTES.min(spacing)..end
        };
        // Reading around a range starts a little before it.
        let with_margin = |range: Range<u64>| range.start.saturating_sub(WINDOW_BYTES)..range.end;
        (0..WINDOWS).for_each(|number| file.file.will_read(with_margin(range_of(number))));
        let window = |number: u64| {
            let (_, text) = file.read_around(range_of(number)).ok()?;
            let chunk = Chunk::parse_quickly(text, &file.shape, Depth::Fields)?;
            let suspects = self.suspects(&chunk);
            Some(chunk.without(&suspects, Event::Total))
        };
        (0..WINDOWS).rev().filter(|_| spacing > 0).filter_map(window).collect()
    }

    fn suspects(&self, chunk: &Chunk) -> Vec<usize> {
        match self.options.skips_totals {
            Some(true) => Totals::labelled(chunk),
            _ => self.totals.suspects(chunk),
        }
    }

    pub fn parts(&self, count: u64) -> Result<Vec<Part>> {
        self.file.as_ref().map_or(Ok(Vec::new()), |file| file.parts(file.data_start, count))
    }

    pub fn parts_from(&self, start: Option<u64>, bytes: u64) -> Result<Vec<Part>> {
        let Some(file) = &self.file else { return Ok(Vec::new()) };
        let start = start.unwrap_or(file.data_start).min(file.length);
        file.parts(start, (file.length - start).div_ceil(bytes))
    }

    /// Where the first record starts, as a [`Piece`] counts offsets.
    pub fn data_start(&self) -> u64 {
        self.file.as_ref().map_or(self.layout.data_start as u64, |file| file.data_start)
    }

    /// The rest of the file from a record at `offset`, if it can be read from anywhere.
    pub fn rest_from(&self, offset: u64) -> Option<Part> {
        self.file.as_ref().map(|file| Part { range: offset..file.length, next_start: None })
    }

    /// Starts a pass that has already met the rows with these [`Extent::remarks`].
    pub fn begin_pass(&self, remarks: &[Vec<u8>]) -> Result<usize> {
        let pass = self.passes.begin();
        for tally in remarks {
            self.passes.add(pass, &unpack(tally)?, |place| place as u64);
        }
        Ok(pass)
    }

    /// A `pass` over the input, or a `part` of it: a partition for each chunk, of what `work` makes
    /// of it. `work` gets `None` where no record ends. Rows are checked as their `usage` needs, and
    /// then `tidy` may leave some out.
    pub fn pieces<T: 'static>(
        self: &Arc<Self>,
        Pass { number: pass, part, chunk_bytes, usage }: Pass,
        run: &Run,
        tidy: impl Fn(Chunk) -> Chunk + Send + Sync + 'static,
        work: impl Fn(Option<&Piece>) -> Result<Option<T>> + Send + Sync + 'static,
    ) -> Result<Source<T>> {
        let this = self.clone();
        let own_run = run.clone();
        // Which rows are bad must not depend on the query.
        let needs_utf8 = usage == Usage::Text || self.options.leniency.skips_bad_rows;
        let needs_fields = usage != Usage::Count || needs_utf8 || self.totals == Totals::Likely;
        let depth = if needs_fields { Depth::Fields } else { Depth::Records };
        let finish = move |piece: Option<Piece>| {
            let Some(piece) = piece else { return work(None) };
            let piece = piece.without_totals(&own_run)?;
            let piece = if needs_utf8 { piece.in_utf8()? } else { piece }.map(&tidy);
            piece.count(pass);
            work(Some(&piece))
        };
        if let Some(file) = &self.file {
            self.input.will_read_from(part.as_ref().map_or(0, |part| part.range.start));
            return Ok(source_of(file.tickets(part.as_ref(), chunk_bytes), move |ticket| {
                let read = this.file.as_ref().map_or(Ok(None), |file| file.read(ticket, depth))?;
                Ok(finish(read.map(|read| this.file_piece(read)))?.map(Ok))
            }));
        }
        Ok(source_of(self.stream(chunk_bytes, run)?, move |read| {
            let (chunk, origin) = read?;
            Ok(finish(Some(Piece { chunk, input: &this, origin }))?.map(Ok))
        }))
    }

    fn file_piece(&self, (chunk, offset): (Chunk, u64)) -> Piece<'_> {
        Piece { chunk, input: self, origin: Origin { offset, lines: None } }
    }

    fn stream(
        &self,
        chunk_bytes: usize,
        run: &Run,
    ) -> Result<impl Iterator<Item = Result<(Chunk, Origin)>> + Send + use<>> {
        let Layout { shape, data_start, lines_before_data, .. } = &self.layout;
        let path = &self.input.path;
        let mut reader = self.input.reader(run)?;
        std::io::copy(&mut reader.by_ref().take(*data_start as u64), &mut std::io::sink())
            .map_err(|error| Error::file(path, error))?;
        let mut stream =
            CsvStream::new(reader, path, shape.clone(), chunk_bytes, *lines_before_data);
        stream.skip_last = self.options.skip_last;
        stream.may_pause = self.input.is_plain_pipe();
        let mut offset = *data_start as u64;
        Ok(stream.map(move |read| {
            let (chunk, lines) = read?;
            let origin = Origin { offset, lines: Some(lines) };
            offset += chunk.end as u64;
            Ok((chunk, origin))
        }))
    }

    /// Calls `visit` with each chunk of the whole input in turn. No row is left out but the totals
    /// and the broken ones. No note counts them.
    pub fn audit(&self, run: &Run, mut visit: impl FnMut(Audited) -> Result<()>) -> Result<()> {
        // The totals of a file are known by their offsets in it, and not in its text.
        let text_start = self.file.as_ref().and(self.input.as_file()).map_or(0, |(_, it)| it.start);
        for read in self.stream(LEDGER_CHUNK_BYTES, run)? {
            run.check()?;
            let (mut chunk, Origin { offset, lines }) = read?;
            let broken = std::mem::take(&mut chunk.broken);
            let origin = Origin { offset: text_start + offset, lines };
            let chunk = Piece { chunk, input: self, origin }.without_totals(run)?.chunk;
            let lines_before = lines.unwrap_or_default();
            visit(Audited { chunk, broken, bytes_before: offset, lines_before })?;
        }
        Ok(())
    }

    /// Adds up the whole input, in order.
    fn find_totals(&self, run: &Run) -> Result<Vec<u64>> {
        let mut ledger = Ledger::default();
        let mut add = |piece: Piece| {
            piece.add_to(&mut ledger, &self.totals.suspects(&piece.chunk));
            run.check()
        };
        if let Some(file) = &self.file {
            for ticket in file.tickets(None, LEDGER_CHUNK_BYTES) {
                let read = file.read(ticket, Depth::Fields)?;
                read.into_iter().try_for_each(|read| add(self.file_piece(read)))?;
            }
        } else {
            for read in self.stream(LEDGER_CHUNK_BYTES, run)? {
                let (chunk, origin) = read?;
                add(Piece { chunk, input: self, origin })?;
            }
        }
        self.totals_in(&ledger)
    }

    fn totals_in(&self, ledger: &Ledger) -> Result<Vec<u64>> {
        ledger.totals().map_err(|(offset, fault)| {
            let line = match &self.file {
                Some(file) => Ok(file.line_at(offset)),
                None => self.input.line_at(offset),
            };
            line.map_or_else(|error| error, |line| fault.at_line(&self.input.path, line))
        })
    }

    fn line_at(&self, place: u64) -> usize {
        self.file.as_ref().map_or(place as usize, |file| file.line_at(place))
    }

    /// If every part of a huge file counted its lines from the start, that would take quadratic time.
    fn line_for_a_note(&self, place: u64, part: Option<&Part>) -> String {
        const FURTHEST_COUNTED: u64 = 1 << 30;
        match part {
            Some(_) if place > FURTHEST_COUNTED => format!("? (at byte {place})"),
            _ => self.line_at(place).to_string(),
        }
    }

    pub fn notes(&self, part: Option<&Part>) -> Vec<String> {
        let line = |place| self.line_for_a_note(place, part);
        let of_rows = self.passes.notes(self.options.rejects_table.as_deref(), line);
        [self.layout.notes.clone(), of_rows].concat()
    }

    pub fn decisions(&self) -> Vec<(&'static str, String)> {
        [self.input.decisions("csv"), self.layout.decisions()].concat()
    }
}

impl Piece<'_> {
    fn place(&self, offset: usize) -> u64 {
        match self.origin.lines {
            Some(lines) => line_in(&self.chunk.text, lines, offset) as u64,
            None => self.origin.offset + offset as u64,
        }
    }

    /// Where the text that it leaves to the next piece starts, in a file.
    pub fn end(&self) -> u64 {
        self.origin.offset + self.chunk.end as u64
    }

    /// What the column cache is to know of it.
    pub fn extent(&self) -> Result<Extent> {
        let Chunk { text, end, tally, .. } = &self.chunk;
        let stands_alone = self.input.file.is_some()
            && !text.is_last
            && !tally.has(Event::Total)
            && !tally.has(Event::Footnote)
            && self.input.suspects(&self.chunk).is_empty();
        let tally = (!tally.is_empty()).then(|| tally.placed(|offset| self.place(offset) as usize));
        Ok(Extent {
            start: self.origin.offset + text.range.start as u64,
            end: Position { offset: self.end(), lines: 0 },
            rows: self.chunk.rows(),
            is_last: text.is_last,
            checksum: stands_alone.then(|| checksum(&text.buffer[text.range.start..*end])),
            remarks: tally.as_ref().map(pack).transpose()?.unwrap_or_default(),
        })
    }

    pub fn error(&self, fault: Fault) -> Error {
        let line = self.input.line_at(self.place(fault.offset));
        let input = &self.input.input;
        input.decoding.explain(fault.at_line(&input.path, line))
    }

    fn map(self, change: impl FnOnce(Chunk) -> Chunk) -> Self {
        Self { chunk: change(self.chunk), ..self }
    }

    fn count(&self, pass: usize) {
        self.input.passes.add(pass, &self.chunk.tally, |offset| self.place(offset));
    }

    fn in_utf8(self) -> Result<Self> {
        match self.chunk.first_row_not_in_utf8() {
            None => Ok(self),
            Some(_) if self.input.options.leniency.skips_bad_rows => {
                Ok(self.map(Chunk::without_rows_not_in_utf8))
            }
            Some(row) => Err(self.error(Fault::not_utf8(self.chunk.offset_of(row)))),
        }
    }

    fn add_to(&self, ledger: &mut Ledger, suspects: &[usize]) {
        ledger.add(&self.chunk, suspects, |offset| self.origin.offset + offset as u64);
    }

    /// The first row that may be a total has the whole input added up, once.
    fn without_totals(self, run: &Run) -> Result<Self> {
        let input = self.input;
        let mut rows = input.suspects(&self.chunk);
        if !rows.is_empty() && input.options.skips_totals.is_none() {
            let offsets = input.total_offsets.get_or_init(|| match input.input.is_repeatable() {
                true => input.find_totals(run),
                false => Ok(Vec::new()),
            });
            let offsets = offsets.as_ref().map_err(Error::clone)?;
            if offsets.is_empty()
                && !input.input.is_repeatable()
                && let Some(fault) = Ledger::unchecked(&self.chunk, &rows)
            {
                return Err(self.error(fault));
            }
            let offset = |row: usize| self.origin.offset + self.chunk.offset_of(row) as u64;
            rows.retain(|&row| offsets.binary_search(&offset(row)).is_ok());
        }
        Ok(self.map(|chunk| chunk.without(&rows, Event::Total)))
    }
}
