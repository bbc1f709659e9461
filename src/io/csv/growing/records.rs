//! The rows of one followed file.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::new_null_array;

use super::GrowingCsv;
use super::column::{Custom, OwnColumn, Tools, first_value};
use super::layout::{FileLayout, text_of};
use super::totals::TotalFinder;
use crate::data::{Batch, Field, Type, same_name};
use crate::io::csv::infer::{Cell, Schema, Shared};
use crate::io::csv::rows::{Leniency, Shape};
use crate::io::csv::scan::{
    Chunk, Converter, Event, Fault, Misfit, Tokenizer, line_in, start_of_last_lines,
};
use crate::io::csv::source::{without_bad_rows, without_misfits};
use crate::io::growing::{Earlier, FileColumn, Records, Request, Rows, Stretch, as_in_table};
use crate::{Error, Result};

pub(super) struct CsvRecords {
    csv: Arc<GrowingCsv>,
    layout: FileLayout,
    /// All but any at the end that have no name, and have had no value.
    columns: Vec<OwnColumn>,
    totals: TotalFinder,
    /// What its first rows showed while the query was planned, until those of all files are in.
    sample: Option<Schema>,
}

impl CsvRecords {
    pub fn new(csv: Arc<GrowingCsv>, layout: FileLayout) -> Self {
        let totals = TotalFinder::new(&layout.shape, &csv.options);
        Self { csv, layout, columns: Vec::new(), totals, sample: None }
    }

    /// The rows of the table in `text`.
    fn chunk_of(&mut self, text: &Stretch, earlier: &dyn Fn() -> Result<Earlier>) -> Result<Chunk> {
        let options = &self.csv.options;
        let bytes = match options.skip_last {
            0 => text.bytes,
            lines => &text.bytes[..start_of_last_lines(text.whole_lines(), lines)],
        };
        let padded = text_of(bytes, text.is_last);
        let failed = |fault: Fault| fault.in_text(text.path, &padded, text.lines_before);
        let chunk = Chunk::parse(padded.clone(), &self.layout.shape).map_err(failed)?;
        let totals = self.totals.find(&chunk, text, options, earlier)?;
        let chunk = chunk.without(&totals, Event::Total);
        match chunk.first_row_not_in_utf8() {
            Some(_) if options.leniency.skips_bad_rows => Ok(chunk.without_rows_not_in_utf8()),
            Some(row) => Err(failed(Fault::not_utf8(chunk.offset_of(row)))),
            None => Ok(chunk),
        }
    }

    /// What a batch query would make of `chunk` alone, and the rows that have a say in it.
    fn guess(&self, chunk: Chunk, path: &str) -> Result<(Schema, Chunk)> {
        let GrowingCsv { options, environment, .. } = &*self.csv;
        let guess = |chunk: &Chunk| {
            let samples = std::slice::from_ref(chunk);
            Schema::guess(path, self.layout.names.clone(), samples, options, true)
                .map_err(|error| error.within(path))
        };
        let schema = guess(&chunk)?;
        if !options.leniency.skips_bad_rows {
            return Ok((schema, chunk));
        }
        let chunk = without_misfits(chunk, &schema, options, environment);
        Ok((guess(&chunk)?, chunk))
    }

    fn add_columns_of(&mut self, schema: &Schema) {
        let new = self.columns.len()..schema.fields.len();
        self.columns.extend(new.map(|position| OwnColumn::new(schema, position)));
    }

    fn column(&self, wanted: &Field) -> Option<&OwnColumn> {
        self.columns.iter().find(|own| same_name(&own.name, &wanted.name))
    }

    fn tools<'a>(csv: &'a GrowingCsv, converter: &'a Converter<'a>) -> Tools<'a> {
        Tools { converter, options: &csv.options, environment: &csv.environment }
    }

    /// The columns that decide whether `ignore_errors` skips a row: those that are declared, and
    /// once it is certain that they cannot widen, those that are wanted.
    fn checked(&self, request: &Request) -> Vec<(&OwnColumn, Field)> {
        let declared = self.columns.iter().filter(|own| own.declared.is_some());
        let declared = declared.map(|own| (own, own.shown(&self.csv.options).field));
        let wanted = request.wanted.iter().filter(|_| request.is_learnt);
        let wanted = wanted.filter_map(|wanted| Some((self.column(wanted)?, wanted.clone())));
        declared.chain(wanted).collect()
    }

    /// The first row of `chunk` that does not fit one of the `checked` columns, and what is wrong.
    fn first_misfit(
        &self,
        chunk: &Chunk,
        checked: &[(&OwnColumn, Field)],
    ) -> Option<(usize, Fault)> {
        let converter = Converter::new(chunk);
        let misfit = |(own, field): &(&OwnColumn, Field)| {
            let Misfit(row) =
                own.values(chunk, &field.ty, Self::tools(&self.csv, &converter)).err()?;
            Some((row, own.misfit(chunk, row, field, &self.csv.options)))
        };
        checked.iter().filter_map(misfit).min_by_key(|(row, _)| *row)
    }

    /// A row that `ignore_errors` is going to skip must not keep a column from widening for
    /// another.
    fn without_words(&self, chunk: Chunk, request: &Request) -> Chunk {
        let typed = request.wanted.iter().filter(|it| !matches!(it.ty, Type::Varchar | Type::Null));
        let cells = typed.filter_map(|wanted| Some(chunk.column(self.column(wanted)?.position)));
        let cells = Vec::from_iter(cells);
        let has_a_word = |&row: &usize| {
            cells.iter().map(|cells| cells.content(row).trim_ascii()).any(|content| {
                let is_word = matches!(Cell::of(&String::from_utf8_lossy(content)), Cell::Word);
                is_word && !chunk.shape.dialect.is_null_text(content)
            })
        };
        let rows = Vec::from_iter((0..chunk.rows()).filter(has_a_word));
        chunk.without(&rows, Event::BadRow)
    }

    /// How many bytes are done with. Footnotes and totals at the end are not.
    fn length_of(chunk: &Chunk) -> usize {
        if !chunk.tally.has(Event::Footnote) && !chunk.tally.has(Event::Total) {
            return chunk.end;
        }
        chunk.rows().checked_sub(1).map_or(0, |last| span_of(chunk, last).end)
    }
}

/// Where a row is in the text of its chunk.
fn span_of(chunk: &Chunk, row: usize) -> Range<usize> {
    let start = chunk.offset_of(row);
    let mut tokenizer = Tokenizer::new(&chunk.text, &chunk.shape.dialect);
    tokenizer.offset = start;
    _ = tokenizer.read(&mut Vec::new());
    start..tokenizer.offset
}

impl Records for CsvRecords {
    fn learn(&mut self, text: &Stretch, request: Option<&Request>) -> Result<bool> {
        let csv = self.csv.clone();
        let none_earlier = || Ok(Earlier { text: Vec::new(), is_all: true });
        let chunk = self.chunk_of(text, request.map_or(&none_earlier, |it| it.earlier))?;
        let has_rows = chunk.rows() > 0 || chunk.tally.has(Event::BadRow);
        let (mut schema, mut chunk) = self.guess(chunk, text.path)?;
        self.add_columns_of(&schema);
        let mut known = csv.known.lock();
        if has_rows {
            known.layout.get_or_insert_with(|| self.layout.clone());
        }
        let Some(request) = request else {
            for own in &self.columns {
                known.evidence.entry(own.key()).or_default().merge(schema.evidence(own.position));
            }
            self.sample = Some(schema);
            return Ok(has_rows);
        };
        if csv.options.leniency.skips_bad_rows {
            (schema, chunk) = self.guess(self.without_words(chunk, request), text.path)?;
        }
        // Another delimiter goes with other marks in numbers.
        let separator = |layout: &FileLayout| layout.shape.dialect.separator.clone();
        let is_a_stranger =
            known.layout.as_ref().is_some_and(|it| separator(it) != separator(&self.layout));
        let converter = Converter::new(&chunk);
        for own in self.columns.iter_mut().take(schema.fields.len()) {
            let mut custom = known.customs.get(&own.key()).copied().filter(|_| !is_a_stranger);
            own.learn(&schema, &mut custom, Self::tools(&csv, &converter));
            known.customs.extend(custom.filter(|_| !is_a_stranger).map(|it| (own.key(), it)));
        }
        Ok(has_rows)
    }

    fn columns(&mut self) -> Vec<FileColumn> {
        if let Some(sample) = self.sample.take() {
            let mut known = self.csv.known.lock();
            let schema = sample.sharing(|position, _| Shared {
                evidence: known.evidence.get(&self.columns[position].key()).cloned().map(Arc::new),
                is_text: false,
            });
            for own in &mut self.columns {
                let Some(custom) = own.settle(&schema) else { continue };
                let first = known.customs.entry(own.key()).or_insert(custom);
                if first.contradicts(custom) {
                    *first = Custom::EachItsOwn;
                }
            }
        }
        self.columns.iter().map(|own| own.shown(&self.csv.options)).collect()
    }

    fn decode(&mut self, text: &Stretch, request: &Request) -> Result<Rows> {
        let mut chunk = self.chunk_of(text, request.earlier)?;
        let GrowingCsv { options, environment, passes, .. } = &*self.csv;
        if options.leniency.skips_bad_rows {
            let checked = self.checked(request);
            chunk = without_bad_rows(chunk, |part| Some(self.first_misfit(part, &checked)?.0));
        }
        let mut unnamed = self.columns.len()..chunk.shape.width;
        if !request.is_learnt && unnamed.any(|position| first_value(&chunk, position).is_some()) {
            return Err(Error::file(text.path, "a column that has no name has its first value"));
        }
        let converter = Converter::new(&chunk);
        let column = |wanted: &Field| {
            let Some(own) = self.column(wanted).filter(|_| chunk.rows() > 0) else {
                return Ok(new_null_array(&wanted.ty.storage(), chunk.rows()));
            };
            match own.values(&chunk, &wanted.ty, Self::tools(&self.csv, &converter)) {
                Ok((values, ty)) => as_in_table(&values, &ty, wanted, text.path, environment),
                Err(Misfit(row)) => {
                    let fault = own.misfit(&chunk, row, wanted, options);
                    Err(fault.in_text(text.path, &chunk.text, text.lines_before))
                }
            }
        };
        let arrays = request.wanted.iter().map(column).collect::<Result<_>>()?;

        // The text of a last line has a line end that the file may lack.
        let length = Self::length_of(&chunk).min(text.bytes.len());
        let end = if text.is_last { text.bytes.len() } else { chunk.end };
        if length > 0 || text.is_last {
            let line = |offset| line_in(&chunk.text, text.lines_before, offset) as u64;
            passes.add(0, &chunk.tally, line);
        }
        self.totals.pass(chunk.tally.has(Event::Total));
        let spans = || (0..chunk.rows()).map(|row| span_of(&chunk, row)).collect();
        Ok(Rows {
            batch: Batch::new(arrays, chunk.rows()),
            length,
            trailer: end - length,
            spans: request.is_traced.then(spans),
        })
    }

    fn why_skipped(&self, line: &Stretch, request: &Request) -> String {
        let leniency = Leniency { skips_bad_rows: false, ..self.layout.shape.leniency };
        let strict = Arc::new(Shape { leniency, ..Shape::clone(&self.layout.shape) });
        let no_row = "it is a title, a header, a total or a note, and no row of the table";
        let ended = [line.bytes, b"\n"].concat();
        match Chunk::parse(text_of(&ended, true), &strict) {
            Err(fault) => fault.cause,
            Ok(chunk) if !chunk.is_utf8() => Fault::not_utf8(0).cause,
            Ok(chunk) => {
                let request = Request { is_learnt: true, ..*request };
                let misfit = self.first_misfit(&chunk, &self.checked(&request));
                let is_skipped_for_it = self.layout.shape.leniency.skips_bad_rows;
                misfit.filter(|_| is_skipped_for_it).map_or(no_row.to_owned(), |(_, it)| it.cause)
            }
        }
    }
}
