//! A CSV file or pipe with its layout known, as chunks of UTF-8 rows.

use std::io::Read;
use std::sync::Arc;

use encoding_rs::{Encoding, UTF_8, WINDOWS_1252};

use super::chunk::{Chunk, Depth};
use super::encoding::{self, Witness};
use super::file::CsvFile;
use super::last_row::{LastRow, start_of_last_lines};
use super::options::Options;
use super::schema::Schema;
use super::sniff::{Layout, sniff};
use super::stream::CsvStream;
use super::tally::Passes;
use super::text::{Fault, Text, count_lines, line_in};
use crate::data::Type;
use crate::io::open::format_extension;
use crate::io::{Input, Part};
use crate::pipeline::{Run, Source, source_of};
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

/// A place in the input is an offset in a file, whose lines are counted only for a message, and a
/// line in a stream.
pub(super) struct CsvInput {
    pub input: Input,
    pub options: Options,
    pub layout: Layout,
    /// `None` for a pipe, an archive or UTF-16, which can be read only in order, or `skip_last`.
    file: Option<CsvFile>,
    /// If set, a pass reads only this much of the `file`.
    pub part: Option<Part>,
    /// What the user or the first bytes said.
    encoding: Option<&'static Encoding>,
    witness: Witness,
    passes: Passes,
    last_row: LastRow,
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
    /// The offset in the file of the chunk's buffer, or the lines of the stream before its text.
    origin: u64,
}

/// Whether the rows of `head` give every column a type that later rows can only fit or break, so
/// that stopping here changes no value.
fn settles_every_column(head: &Text, layout: &Layout, options: &Options) -> bool {
    let Ok(chunk) = Chunk::parse(head.from(layout.data_start), layout.dialect) else {
        return false;
    };
    let rows = chunk.rows();
    Schema::guess(layout.header.clone(), &[chunk], options, false).is_ok_and(|schema| {
        let is_all_text = schema.fields.iter().all(|field| field.ty == Type::Varchar);
        !schema.has_a_doubtful_column() && rows >= if is_all_text { LEAST_TEXT_ROWS } else { 1 }
    })
}

/// Reads more of the input until its layout can be told.
fn sniff_head(input: &Input, options: &Options) -> Result<(Text, Layout)> {
    let (path, is_tsv) = (&input.path, format_extension(&input.path) == "tsv");
    let mut wanted = if input.is_repeatable() { HEAD_BYTES } else { PIPE_HEAD_BYTES };
    let mut least = 1;
    loop {
        let arrived = input.wait_for(least..wanted)?;
        let bytes = input.peek(arrived)?;
        let (end, is_last) =
            (start_of_last_lines(&bytes, options.skip_last), bytes.len() < arrived);
        let head = Text::new(bytes, 0, end, is_last);
        match sniff(&head, options, is_tsv).map_err(|fault| fault.in_text(path, &head, 0))? {
            Some(layout) if arrived == wanted => return Ok((head, layout)),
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
        let start = input.peek(input.wait_for(1..encoding::TELLING_BYTES)?)?;
        let encoding = encoding::evident(&start, options.encoding);
        let input = encoding
            .filter(|&encoding| encoding != UTF_8)
            .map_or(input.clone(), |other| input.decoded(other));
        let (head, layout) = sniff_head(&input, &options)?;
        let file =
            input.as_file().filter(|_| options.skip_last == 0).map(|(file, length)| CsvFile {
                file: file.clone(),
                path: input.path.clone(),
                length,
                data_start: length.min(layout.data_start as u64),
                dialect: layout.dialect,
            });
        let witness = Witness::new(head.bytes(), encoding.is_some());
        let (passes, last_row) = Default::default();
        let opened =
            Self { input, options, layout, file, part: None, encoding, witness, passes, last_row };
        let top = &head.buffer[..opened.layout.data_start];
        if !top.is_ascii() {
            opened.is_legacy(top, str::from_utf8(top).is_ok(), |offset| {
                opened.place(&head, 0, offset)
            })?;
        }
        Ok((opened, head))
    }

    /// The rows in the text of the head, as `tidy` leaves them.
    pub fn head(&self, text: &Text, tidy: impl Fn(Chunk) -> Chunk) -> Result<Chunk> {
        let chunk = Chunk::parse(text.from(self.layout.data_start), self.layout.dialect)
            .map_err(|fault| fault.in_text(&self.input.path, text, 0))?;
        let origin = if self.file.is_some() { 0 } else { self.layout.lines_before_data as u64 };
        let piece = Piece { chunk, input: self, origin }.decoded()?.map(tidy);
        piece.count(self.passes.begin());
        Ok(piece.chunk)
    }

    /// Records from across a file. A window that is not plainly well-formed is left out.
    pub fn windows(&self, head_end: u64) -> Vec<Chunk> {
        let Some(file) = &self.file else { return Vec::new() };
        let spacing = file.length.saturating_sub(head_end) / WINDOWS;
        let window = |number: u64| {
            let end = file.length - number * spacing;
            let (_, text) = file.read_around(end - WINDOW_BYTES.min(spacing)..end).ok()?;
            Chunk::parse_quickly(text, file.dialect, Depth::Fields)
        };
        (0..WINDOWS).rev().filter(|_| spacing > 0).filter_map(window).collect()
    }

    /// How many partitions [`pieces`](Self::pieces) gives, if that is known.
    pub fn piece_count(&self, chunk_bytes: usize) -> Option<usize> {
        self.file.as_ref().map(|file| file.tickets(self.part.as_ref(), chunk_bytes).len())
    }

    pub fn parts(&self, count: u64) -> Result<Vec<Part>> {
        self.file.as_ref().map_or(Ok(Vec::new()), |file| file.parts(count))
    }

    /// One pass over the input: a partition for each chunk, of what `work` makes of it. `work` gets
    /// `None` where no record ends. Rows are decoded as their `usage` needs, and then `tidy`
    /// may leave some out.
    pub fn pieces<T: 'static>(
        self: &Arc<Self>,
        chunk_bytes: usize,
        usage: Usage,
        run: &Run,
        tidy: impl Fn(Chunk) -> Chunk + Send + Sync + 'static,
        work: impl Fn(Option<&Piece>) -> Result<Option<T>> + Send + Sync + 'static,
    ) -> Result<Source<T>> {
        let (this, pass) = (self.clone(), self.passes.begin());
        // Which rows are bad must not depend on the query.
        let decodes = usage == Usage::Text || self.options.leniency.skips_bad_rows;
        let depth = if usage == Usage::Count && !decodes { Depth::Records } else { Depth::Fields };
        let finish = move |input: &Self, read: Option<(Chunk, u64)>| {
            let Some((chunk, origin)) = read else { return work(None) };
            let piece = Piece { chunk, input, origin };
            let piece = if decodes { piece.decoded()? } else { piece }.map(&tidy);
            piece.count(pass);
            work(Some(&piece))
        };
        if let Some(file) = &self.file {
            return Ok(source_of(file.tickets(self.part.as_ref(), chunk_bytes), move |ticket| {
                let read = this.file.as_ref().map_or(Ok(None), |file| file.read(ticket, depth))?;
                Ok(finish(&this, read)?.map(Ok))
            }));
        }
        let (mut reader, path, layout) = (self.input.reader(run)?, &self.input.path, &self.layout);
        std::io::copy(&mut reader.by_ref().take(layout.data_start as u64), &mut std::io::sink())
            .map_err(|error| Error::file(path, error))?;
        let mut stream =
            CsvStream::new(reader, path, layout.dialect, chunk_bytes, layout.lines_before_data);
        (stream.skip_last, stream.may_pause) = (self.options.skip_last, self.input.is_plain_pipe());
        Ok(source_of(stream, move |read| {
            let (chunk, lines_before) = read?;
            Ok(finish(&this, Some((chunk, lines_before as u64)))?.map(Ok))
        }))
    }

    fn place(&self, text: &Text, origin: u64, offset: usize) -> u64 {
        match self.file {
            Some(_) => origin + offset as u64,
            None => line_in(text, origin as usize, offset) as u64,
        }
    }

    fn line_at(&self, place: u64) -> usize {
        self.file.as_ref().map_or(place as usize, |file| file.line_at(place))
    }

    /// If every part of a huge file counted its lines from the start, that would take quadratic time.
    fn line_for_a_note(&self, place: u64) -> String {
        const FURTHEST_COUNTED: u64 = 1 << 30;
        match self.part {
            Some(_) if place > FURTHEST_COUNTED => format!("? (at byte {place})"),
            _ => self.line_at(place).to_string(),
        }
    }

    fn is_legacy(&self, bytes: &[u8], is_utf8: bool, place: impl Fn(usize) -> u64) -> Result<bool> {
        let verdict = self.witness.is_legacy(bytes, is_utf8, place);
        verdict.map_err(|(place, fault)| fault.at_line(&self.input.path, self.line_at(place)))
    }

    pub fn notes(&self) -> Vec<String> {
        let decoded = self.witness.first_legacy_place().map(|place| {
            format!(
                "decoded as Windows-1252, since line {} is not UTF-8; encoding => 'NAME' picks \
                 another",
                self.line_for_a_note(place)
            )
        });
        let rows = self.passes.notes(|place| self.line_for_a_note(place));
        let last_row = self.last_row.note(|place| self.line_at(place));
        decoded.into_iter().chain(self.layout.notes.clone()).chain(rows).chain(last_row).collect()
    }

    pub fn decisions(&self) -> Vec<(&'static str, String)> {
        let legacy = self.witness.first_legacy_place().map(|_| WINDOWS_1252);
        let mut decisions = vec![
            ("format", "csv".to_owned()),
            ("compression", self.input.codec().map_or("none", |codec| codec.name()).to_owned()),
            ("encoding", self.encoding.or(legacy).unwrap_or(UTF_8).name().to_ascii_lowercase()),
        ];
        decisions.extend(self.layout.decisions());
        decisions
    }
}

impl Piece<'_> {
    fn place(&self, offset: usize) -> u64 {
        self.input.place(&self.chunk.text, self.origin, offset)
    }

    /// Where the text that it leaves to the next piece starts, in a file.
    pub fn end(&self) -> u64 {
        self.origin + self.chunk.end as u64
    }

    pub fn error(&self, fault: Fault) -> Error {
        let line = self.input.line_at(self.place(fault.offset));
        fault.at_line(&self.input.input.path, line)
    }

    fn map(self, change: impl FnOnce(Chunk) -> Chunk) -> Self {
        Self { chunk: change(self.chunk), ..self }
    }

    fn count(&self, pass: usize) {
        self.input.passes.add(pass, &self.chunk.tally, |offset| self.place(offset));
        self.input.last_row.observe(&self.chunk, self.origin, |offset| self.place(offset));
    }

    /// The same rows in UTF-8.
    fn decoded(self) -> Result<Self> {
        let (chunk, input, rows) = (&self.chunk, self.input, 0..self.chunk.rows());
        if chunk.is_ascii() || input.witness.expects_utf8 && chunk.is_utf8() {
            return Ok(self);
        }
        let mut strays =
            rows.clone().filter(|&row| str::from_utf8(chunk.bytes_of(row..row + 1)).is_err());
        if input.witness.expects_utf8 && input.options.leniency.skips_bad_rows {
            let strays: Vec<usize> = strays.collect();
            return Ok(self.map(|chunk| chunk.without(&strays)));
        }
        let first = if chunk.is_utf8() { 0 } else { strays.next().unwrap_or(0) };
        if !input.is_legacy(chunk.bytes_of(rows.clone()), chunk.is_utf8(), |_| {
            self.place(chunk.offset_of(first))
        })? {
            return Ok(self);
        }
        Ok(self.map(|chunk| chunk.copied(rows, encoding::append_decoded)))
    }
}
