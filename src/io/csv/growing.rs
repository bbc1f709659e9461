//! CSV that is followed: its layout and its types are fixed by the first file, and each later file
//! is matched to them by its header, if it has one.

use std::sync::Arc;

use arrow::array::new_null_array;
use serde_json::{Value, json};

use super::dialect::{Dialect, Separator};
use super::infer::{Reading, Schema};
use super::options::Options;
use super::rows::{Ledger, Record, Shape, Totals};
use super::scan::{Chunk, Converter, Event, Fault, Misfit, PADDING, Passes, Text, line_in};
use super::sniff::{Layout, sniff};
use super::source::without_misfits;
use crate::data::{Batch, Field};
use crate::functions::Environment;
use crate::io::format::format_extension;
use crate::io::growing::{Count, GrowingFormat, Records, Stretch, fact};
use crate::plan::{Setting, Unsettled, UnsettledList};
use crate::{Error, Result};

pub(in crate::io) struct GrowingCsv {
    options: Options,
    shape: Arc<Shape>,
    /// All that the first file has before its first row, and the names there.
    preamble: String,
    header: Option<Vec<String>>,
    schema: Schema,
    unsettled: UnsettledList,
    is_typed: bool,
    /// Whether a row with the label of a total may be one.
    may_have_totals: bool,
    environment: Environment,
    first_notes: Vec<String>,
    passes: Passes,
    /// Later files that lack the header, and that have columns of their own.
    headless: Count,
    wider: Count,
}

fn options_of(given: &[Setting]) -> Result<Options> {
    let mut options = Options::new(given)?;
    if options.skip_last > 0 {
        return Err(Error::unsupported("`skip_last` for a file that is followed"));
    }
    // A file that goes on has no end for them to be at.
    options.leniency.skips_footnotes = false;
    Ok(options)
}

fn text_of(bytes: &[u8], is_last: bool) -> Text {
    let mut padded = Vec::with_capacity(bytes.len() + 1 + PADDING);
    padded.extend_from_slice(bytes);
    Text::new(padded, 0, bytes.len(), is_last)
}

/// The layout of the whole lines that `head` has, if there are any, and their text.
fn layout_of(head: &Stretch, options: &Options) -> Result<Option<(Layout, Text)>> {
    let lines = head.whole_lines();
    if lines.trim_ascii().is_empty() {
        return Ok(None);
    }
    let extension = format_extension(head.path);
    let open = text_of(lines, head.is_last);
    let layout =
        sniff(&open, options, &extension).map_err(|fault| fault.in_text(head.path, &open, 0))?;
    // Too few lines may yet be a header alone.
    let as_a_whole = || sniff(&text_of(lines, true), options, &extension).ok().flatten();
    Ok(layout.or_else(as_a_whole).map(|layout| (layout, open)))
}

/// A batch query would go on to learn their types.
fn empty_columns(guess: &Schema) -> Option<String> {
    let empty = guess.fields.iter().enumerate().filter(|(column, _)| guess.is_untyped(*column));
    let names = Vec::from_iter(empty.map(|(_, field)| format!("`{}`", field.name))).join(", ");
    (!names.is_empty()).then(|| {
        format!(
            "the first rows have no value for {names}, which will be text; `types` gives another \
             type"
        )
    })
}

/// The rows of `chunk` that are totals. Only those of a file's first chunk can be added up.
fn totals_of(chunk: &Chunk, is_first: bool, options: &Options) -> Result<Vec<usize>, Fault> {
    if options.skips_totals == Some(true) {
        return Ok(Totals::labelled(chunk));
    }
    let mut rows = if is_first { Totals::Likely } else { Totals::Unlikely }.suspects(chunk);
    if rows.is_empty() || !is_first {
        return Ledger::unchecked(chunk, &rows).map_or(Ok(Vec::new()), Err);
    }
    let offsets = Ledger::of(chunk, &rows).totals();
    let offsets = offsets.map_err(|(offset, fault)| Fault { offset: offset as usize, ..fault })?;
    rows.retain(|&row| offsets.contains(&(chunk.offset_of(row) as u64)));
    Ok(rows)
}

impl GrowingCsv {
    pub fn detect(
        sample: &Stretch,
        options: &[Setting],
        environment: Environment,
    ) -> Result<Option<Self>> {
        let options = options_of(options)?;
        let Some((layout, text)) = layout_of(sample, &options)? else { return Ok(None) };
        let Layout { shape, mut names, notes, data_start, .. } = layout;
        let failed = |fault: Fault| fault.in_text(sample.path, &text, 0);
        let data_start = data_start.min(text.range.end);
        let rows = Chunk::parse(text.from(data_start), &shape).map_err(failed)?;
        let suspects = Totals::Likely.suspects(&rows);
        let may_have_totals = options.skips_totals.unwrap_or_else(|| {
            let is_a_category = || Ledger::of(&rows, &suspects).outlook() == Totals::Absent;
            !shape.is_verbatim && (suspects.is_empty() || !is_a_category())
        });
        let totals =
            if may_have_totals { totals_of(&rows, true, &options) } else { Ok(Vec::new()) };
        let rows = rows.without(&totals.map_err(failed)?, Event::Total);
        let has_rows = rows.rows() > 0;
        let guess = Schema::guess(sample.path, names.clone(), &[rows], &options, true)
            .map_err(|error| error.within(sample.path))?;
        // A column with no name and no value so far cannot be added later.
        let width = guess.fields.len();
        let spare_fields = shape.spare_fields + shape.width - width;
        let shape = Arc::new(Shape { width, spare_fields, ..Shape::clone(&shape) });
        names.iter_mut().for_each(|names| names.truncate(width));
        let unsettled: Vec<_> = (0..width).map(|column| guess.unsettled(column)).collect();
        let of_columns = unsettled.iter().flatten().map(|unsettled| unsettled.advice());
        let of_columns = of_columns.chain(empty_columns(&guess).filter(|_| has_rows));
        Ok(Some(Self {
            is_typed: has_rows || (0..width).all(|column| guess.is_declared(column)),
            preamble: String::from_utf8_lossy(&text.buffer[..data_start]).into_owned(),
            first_notes: notes.into_iter().chain(of_columns).collect(),
            schema: Schema::fixed(&guess.fields, guess.readings(), shape.clone(), &options)?,
            unsettled,
            options,
            shape,
            header: names,
            may_have_totals,
            environment,
            passes: Passes::of_one(),
            headless: Count::default(),
            wider: Count::default(),
        }))
    }

    /// A fact that a checkpoint lacks has the value that reads on as that checkpoint's release did.
    pub fn restore(
        facts: &Value,
        fields: Vec<Field>,
        options: &[Setting],
        environment: Environment,
    ) -> Result<Self> {
        let mut options = options_of(options)?;
        options.leniency.skips_empty_rows = fact(facts, "skips_empty_rows")?;
        let is_set = |name: &str| fact::<Option<bool>>(facts, name).map(|fact| fact == Some(true));
        let names: Vec<String> = fact(facts, "readings")?;
        let readings = names.iter().map(|name| Reading::named(name).unwrap_or(Reading::Text));
        let separator = match fact(facts, "delimiter")? {
            None => fact(facts, "separator")?,
            Some(0) => Separator::None,
            Some(byte) => Separator::Byte(byte),
        };
        let dialect = Dialect {
            quote: fact(facts, "quote")?,
            escape: fact(facts, "escape")?,
            trims_spaces: fact(facts, "trims_spaces")?,
            has_backslash_escapes: is_set("has_backslash_escapes")?,
            is_backslash_n_null: is_set("is_backslash_n_null")?,
            is_quoted_empty_null: is_set("is_quoted_empty_null")?,
            ..options.dialect(separator)
        };
        let preamble: String = fact(facts, "preamble")?;
        let top: Vec<Record> = Record::all(&text_of(preamble.as_bytes(), true), &dialect).collect();
        let header_rows = fact::<Option<usize>>(facts, "header_rows")?.unwrap_or(0);
        let (title, header) = top.split_at(top.len().saturating_sub(header_rows));
        let bare = Shape::new(dialect, options.leniency, fields.len(), &[]);
        let shape = Arc::new(Shape {
            spare_fields: fact(facts, "spare_fields")?,
            named_width: fact::<Option<_>>(facts, "named_width")?.unwrap_or(fields.len()),
            kinds: fact::<Option<_>>(facts, "kinds")?.unwrap_or(bare.kinds.clone()),
            is_verbatim: is_set("is_verbatim")?,
            ..bare.below(title, header)
        });
        Ok(Self {
            schema: Schema::fixed(&fields, &Vec::from_iter(readings), shape.clone(), &options)?,
            unsettled: fact::<Option<_>>(facts, "unsettled")?.unwrap_or_default(),
            options,
            shape,
            preamble,
            header: fact(facts, "header")?,
            is_typed: true,
            may_have_totals: is_set("may_have_totals")?,
            environment,
            first_notes: Vec::new(),
            passes: Passes::of_one(),
            headless: Count::default(),
            wider: Count::default(),
        })
    }

    /// For a file whose header has other names, or has them in another order.
    fn matched(self: Arc<Self>, layout: &Layout) -> Option<CsvRecords> {
        let names = layout.names.as_ref()?;
        let own = self.header.as_ref()?;
        // Names that are repeated, or empty, are matched in their order.
        let mut is_taken = vec![false; names.len()];
        let take = |name: &String| {
            let is_it =
                |&place: &usize| !is_taken[place] && names[place].eq_ignore_ascii_case(name);
            let place = (0..names.len()).find(is_it)?;
            is_taken[place] = true;
            Some(place)
        };
        let places: Vec<_> = own.iter().map(take).collect();
        let origins =
            (0..names.len()).map(|place| places.iter().position(|own| *own == Some(place)));
        let schema = self.schema.rearranged(origins);
        let shared = places.iter().flatten().count();
        self.wider.add(usize::from((1..layout.shape.named_width).contains(&shared)));
        let shape = layout.shape.clone();
        let top_lines = layout.lines_before_data;
        (shared > 0).then_some(CsvRecords { csv: self, shape, top_lines, schema, places })
    }

    fn as_the_first(self: Arc<Self>) -> CsvRecords {
        let places: Vec<_> = (0..self.shape.width).map(Some).collect();
        CsvRecords {
            shape: self.shape.clone(),
            top_lines: self.preamble.lines().count(),
            schema: self.schema.rearranged(places.iter().copied()),
            places,
            csv: self,
        }
    }
}

impl GrowingFormat for GrowingCsv {
    fn fields(&self) -> &[Field] {
        &self.schema.fields
    }

    fn is_typed(&self) -> bool {
        self.is_typed
    }

    fn unsettled(&self, column: usize) -> Option<Arc<Unsettled>> {
        self.unsettled.get(column)?.clone()
    }

    fn facts(&self) -> Value {
        let Shape { dialect, leniency, .. } = &*self.shape;
        let readings: Vec<String> =
            self.schema.readings().iter().map(|reading| format!("{reading:?}")).collect();
        json!({
            "separator": dialect.separator,
            "quote": dialect.quote,
            "escape": dialect.escape,
            "trims_spaces": dialect.trims_spaces,
            "has_backslash_escapes": dialect.has_backslash_escapes,
            "is_backslash_n_null": dialect.is_backslash_n_null,
            "is_quoted_empty_null": dialect.is_quoted_empty_null,
            "named_width": self.shape.named_width,
            "spare_fields": self.shape.spare_fields,
            "kinds": self.shape.kinds,
            "header_rows": self.shape.header.len(),
            "is_verbatim": self.shape.is_verbatim,
            "skips_empty_rows": leniency.skips_empty_rows,
            "may_have_totals": self.may_have_totals,
            "preamble": self.preamble,
            "header": self.header,
            "readings": readings,
            "unsettled": self.unsettled,
        })
    }

    fn begin(self: Arc<Self>, head: &Stretch) -> Result<Option<(usize, Box<dyn Records>)>> {
        let preamble = self.preamble.as_bytes();
        let without_rows = |csv: Arc<Self>| {
            Ok(head.is_last.then(|| (head.bytes.len(), Box::new(csv.as_the_first()) as _)))
        };
        if head.bytes.starts_with(preamble) {
            return Ok(Some((preamble.len(), Box::new(self.as_the_first()))));
        } else if preamble.starts_with(head.bytes) {
            return without_rows(self);
        }
        let separator = Some(self.shape.dialect.separator.clone());
        let options = Options { separator, ..self.options.clone() };
        let Some((layout, _)) = layout_of(head, &options)? else { return without_rows(self) };
        // It may also have a delimiter of its own.
        let on_its_own = layout_of(head, &self.options).ok().flatten().map(|(layout, _)| layout);
        for layout in [&layout].into_iter().chain(&on_its_own) {
            if let Some(records) = self.clone().matched(layout) {
                return Ok(Some((layout.data_start, Box::new(records))));
            }
        }
        // Whoever writes on after a truncation does not write the header again.
        self.headless.add(usize::from(self.header.is_some()));
        let is_skipped = self.header.is_none() && options.skip.is_some();
        let start = if is_skipped { layout.data_start } else { 0 };
        Ok(Some((start, Box::new(self.as_the_first()))))
    }

    fn longest_record(&self) -> usize {
        self.options.max_record_bytes
    }

    fn notes(&self) -> Vec<String> {
        self.first_notes
            .iter()
            .cloned()
            .chain(self.passes.notes(|line| line as usize))
            .chain(self.headless.note(|_| {
                "a later file has none of the first one's names, so its first line is read as a \
                 row"
                .to_owned()
            }))
            .chain(self.wider.note(|_| {
                "a later file has columns that the first has not, and they are left out".to_owned()
            }))
            .collect()
    }
}

struct CsvRecords {
    csv: Arc<GrowingCsv>,
    shape: Arc<Shape>,
    /// The lines above its first row.
    top_lines: usize,
    /// Of this file's own columns, and where among them each of the table's is.
    schema: Schema,
    places: Vec<Option<usize>>,
}

impl Records for CsvRecords {
    fn decode(&mut self, stretch: &Stretch, columns: &[usize]) -> Result<(Batch, usize)> {
        let GrowingCsv { options, environment, passes, may_have_totals, .. } = &*self.csv;
        let text = text_of(stretch.bytes, stretch.is_last);
        let failed = |fault: Fault| fault.in_text(stretch.path, &text, stretch.lines_before);
        let mut chunk = Chunk::parse(text.clone(), &self.shape).map_err(failed)?;
        if *may_have_totals && !self.shape.is_verbatim {
            let is_first = stretch.lines_before <= self.top_lines;
            let totals = totals_of(&chunk, is_first, options).map_err(failed)?;
            chunk = chunk.without(&totals, Event::Total);
        }
        match chunk.first_row_not_in_utf8() {
            Some(_) if options.leniency.skips_bad_rows => chunk = chunk.without_rows_not_in_utf8(),
            Some(row) => return Err(failed(Fault::not_utf8(chunk.offset_of(row)))),
            None => {}
        }
        let chunk = without_misfits(chunk, &self.schema, options, environment);
        passes.add(0, &chunk.tally, |offset| line_in(&text, stretch.lines_before, offset) as u64);
        let converter = Converter::new(&chunk);
        let column = |&column: &usize| match self.places[column].filter(|_| chunk.rows() > 0) {
            Some(place) => (self.schema.convert(&converter, place, None, environment))
                .map_err(|Misfit(row)| failed(self.schema.misfit(&chunk, place, row))),
            None => Ok(new_null_array(&self.csv.schema.fields[column].ty.storage(), chunk.rows())),
        };
        let arrays = columns.iter().map(column).collect::<Result<_>>()?;
        Ok((Batch::new(arrays, chunk.rows()), chunk.end))
    }
}
