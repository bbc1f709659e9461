//! CSV that is followed: its layout and its types are fixed by the first file, and each later file
//! is matched to them by its header, if it has one.

use std::sync::Arc;

use arrow::array::new_null_array;
use encoding_rs::UTF_8;
use serde_json::{Value, json};

use super::chunk::Chunk;
use super::convert::{Converter, Misfit};
use super::dialect::Dialect;
use super::encoding::to_text;
use super::footnotes::RowShape;
use super::options::Options;
use super::reading::Reading;
use super::schema::Schema;
use super::sniff::{Layout, sniff};
use super::source::without_misfits;
use super::tally::Passes;
use super::text::{Fault, PADDING, Text, line_in};
use crate::data::{Batch, Field};
use crate::functions::Environment;
use crate::io::growing::{Count, Format, Records, Stretch, fact};
use crate::io::lines::{check_followable, mark_length};
use crate::io::open::format_extension;
use crate::plan::Setting;
use crate::{Error, Result};

pub(in crate::io) struct GrowingCsv {
    options: Options,
    dialect: Dialect,
    /// All that the first file has before its first row, and the names there.
    preamble: String,
    header: Option<Vec<String>>,
    schema: Schema,
    is_typed: bool,
    environment: Environment,
    first_notes: Vec<String>,
    passes: Passes,
    decoded: Count,
    /// Later files that lack the header, and that have columns of their own.
    headless: Count,
    wider: Count,
}

fn options_of(given: &[Setting]) -> Result<Options> {
    let mut options = Options::new(given)?;
    if options.skip_last > 0 {
        return Err(Error::unsupported("`skip_last` for a file that is followed"));
    }
    check_followable(options.encoding)?;
    // A file that goes on has no end for them to be at.
    options.leniency.skips_footnotes = false;
    Ok(options)
}

/// The layout of the whole lines that `head` has, if there are any, and their text.
fn layout_of(head: &Stretch, options: &Options) -> Result<Option<(Layout, Text)>> {
    let (lines, is_tsv) = (head.whole_lines(), format_extension(head.path) == "tsv");
    let text = |is_last| Text::new(lines.to_vec(), 0, lines.len(), is_last);
    let (open, failed) =
        (text(head.is_last), |fault: Fault, text: &Text| fault.in_text(head.path, text, 0));
    if lines.trim_ascii().is_empty() {
        return Ok(None);
    }
    let layout = sniff(&open, options, is_tsv).map_err(|fault| failed(fault, &open))?;
    // Too few lines may yet be a header alone.
    Ok(layout
        .or_else(|| sniff(&text(true), options, is_tsv).ok().flatten())
        .map(|layout| (layout, open)))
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

impl GrowingCsv {
    pub fn detect(
        sample: &Stretch,
        options: &[Setting],
        environment: Environment,
    ) -> Result<Option<Self>> {
        let options = options_of(options)?;
        let Some((Layout { dialect, header, notes, data_start, .. }, text)) =
            layout_of(sample, &options)?
        else {
            return Ok(None);
        };
        let data_start = data_start.min(text.range.end);
        let rows = Chunk::parse(text.from(data_start), dialect)
            .map_err(|fault| fault.in_text(sample.path, &text, 0))?;
        let has_rows = rows.rows() > 0;
        let guess = Schema::guess(header.clone(), &[rows], &options, true)
            .map_err(|error| error.within(sample.path))?;
        Ok(Some(Self {
            is_typed: has_rows || (0..dialect.width).all(|column| guess.is_declared(column)),
            preamble: String::from_utf8_lossy(
                &text.buffer[mark_length(sample).unwrap_or(0).min(data_start)..data_start],
            )
            .into_owned(),
            first_notes: [
                notes,
                guess.notes(),
                Vec::from_iter(empty_columns(&guess).filter(|_| has_rows)),
            ]
            .concat(),
            schema: Schema::fixed(&guess.fields, &guess.readings(), &options)?,
            options,
            dialect,
            header,
            environment,
            passes: Passes::of_one(),
            decoded: Count::default(),
            headless: Count::default(),
            wider: Count::default(),
        }))
    }

    pub fn restore(
        facts: &Value,
        fields: Vec<Field>,
        options: &[Setting],
        environment: Environment,
    ) -> Result<Self> {
        let mut options = options_of(options)?;
        options.leniency.skips_empty_rows = fact(facts, "skips_empty_rows")?;
        let named =
            |name: String| Reading::ALL.into_iter().find(|reading| format!("{reading:?}") == name);
        let readings = fact::<Vec<String>>(facts, "readings")?
            .into_iter()
            .map(|name| named(name).unwrap_or(Reading::Text));
        let dialect = Dialect {
            delimiter: fact(facts, "delimiter")?,
            quote: fact(facts, "quote")?,
            escape: fact(facts, "escape")?,
            comment: options.comment,
            trims_spaces: fact(facts, "trims_spaces")?,
            width: fields.len(),
            spare_fields: fact(facts, "spare_fields")?,
            row_shape: RowShape::of(&[]),
            leniency: options.leniency,
            max_record_bytes: options.max_record_bytes,
        };
        Ok(Self {
            schema: Schema::fixed(&fields, &Vec::from_iter(readings), &options)?,
            options,
            dialect,
            preamble: fact(facts, "preamble")?,
            header: fact(facts, "header")?,
            is_typed: true,
            environment,
            first_notes: Vec::new(),
            passes: Passes::of_one(),
            decoded: Count::default(),
            headless: Count::default(),
            wider: Count::default(),
        })
    }

    /// For a file whose header has other `names`, or has them in another order.
    fn matched(self: Arc<Self>, names: &[String], dialect: Dialect) -> Option<CsvRecords> {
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
        self.wider.add(usize::from((1..names.len()).contains(&shared)));
        (shared > 0).then_some(CsvRecords { csv: self, dialect, schema, places })
    }

    fn as_the_first(self: Arc<Self>) -> CsvRecords {
        let places: Vec<_> = (0..self.dialect.width).map(Some).collect();
        CsvRecords {
            dialect: self.dialect,
            schema: self.schema.rearranged(places.iter().copied()),
            places,
            csv: self,
        }
    }
}

impl Format for GrowingCsv {
    fn fields(&self) -> &[Field] {
        &self.schema.fields
    }

    fn is_typed(&self) -> bool {
        self.is_typed
    }

    fn facts(&self) -> Value {
        let Dialect { delimiter, quote, escape, trims_spaces, spare_fields, leniency, .. } =
            self.dialect;
        let readings: Vec<String> =
            self.schema.readings().iter().map(|reading| format!("{reading:?}")).collect();
        json!({
            "delimiter": delimiter, "quote": quote, "escape": escape, "trims_spaces": trims_spaces,
            "spare_fields": spare_fields, "skips_empty_rows": leniency.skips_empty_rows,
            "preamble": self.preamble, "header": self.header, "readings": readings,
        })
    }

    fn begin(self: Arc<Self>, head: &Stretch) -> Result<Option<(usize, Box<dyn Records>)>> {
        let Some(mark) = mark_length(head) else { return Ok(None) };
        let (text, preamble) = (&head.bytes[mark..], self.preamble.as_bytes());
        if text.starts_with(preamble) {
            return Ok(Some((mark + preamble.len(), Box::new(self.as_the_first()))));
        } else if preamble.starts_with(text) {
            return Ok(head
                .is_last
                .then(|| (head.bytes.len(), Box::new(self.as_the_first()) as _)));
        }
        let options = Options { delimiter: Some(self.dialect.delimiter), ..self.options.clone() };
        let Some((layout, _)) = layout_of(head, &options)? else {
            return Ok(head
                .is_last
                .then(|| (head.bytes.len(), Box::new(self.as_the_first()) as _)));
        };
        // It may also have a delimiter of its own.
        let on_its_own = layout_of(head, &self.options).ok().flatten().map(|(layout, _)| layout);
        for Layout { header, dialect, data_start, .. } in [&layout].into_iter().chain(&on_its_own) {
            if let Some(records) =
                header.as_ref().and_then(|names| self.clone().matched(names, *dialect))
            {
                return Ok(Some((*data_start, Box::new(records))));
            }
        }
        // Whoever writes on after a truncation does not write the header again.
        self.headless.add(usize::from(self.header.is_some()));
        let start =
            if self.header.is_none() && options.skip.is_some() { layout.data_start } else { mark };
        Ok(Some((start, Box::new(self.as_the_first()))))
    }

    fn longest_record(&self) -> usize {
        self.options.max_record_bytes
    }

    fn notes(&self) -> Vec<String> {
        let decoded = self.decoded.note(|_| {
            "text that is not UTF-8 is decoded as Windows-1252; encoding => 'NAME' picks \
             another"
                .to_owned()
        });
        self.first_notes
            .iter()
            .cloned()
            .chain(self.passes.notes(|line| line as usize))
            .chain(decoded)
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
    dialect: Dialect,
    /// Of this file's own columns, and where among them each of the table's is.
    schema: Schema,
    places: Vec<Option<usize>>,
}

impl Records for CsvRecords {
    fn decode(&mut self, stretch: &Stretch, columns: &[usize]) -> Result<(Batch, usize)> {
        let GrowingCsv { options, environment, passes, decoded, .. } = &*self.csv;
        let mut bytes = Vec::with_capacity(stretch.bytes.len() + 1 + PADDING);
        bytes.extend_from_slice(stretch.bytes);
        let text = Text::new(bytes, 0, stretch.bytes.len(), stretch.is_last);
        let failed = |fault: Fault| fault.in_text(stretch.path, &text, stretch.lines_before);
        let mut chunk = Chunk::parse(text.clone(), self.dialect).map_err(failed)?;
        match options.encoding {
            Some(other) if other != UTF_8 && !chunk.is_ascii() => {
                chunk = chunk.copied(0..chunk.rows(), |field, out| {
                    out.extend(other.decode_without_bom_handling(field).0.bytes())
                })
            }
            None if !chunk.is_utf8() => {
                decoded.add(1);
                chunk =
                    chunk.copied(0..chunk.rows(), |field, out| out.extend(to_text(field).bytes()))
            }
            _ => {}
        }
        let chunk = without_misfits(chunk, &self.schema, options, environment);
        passes.add(0, &chunk.tally, |offset| line_in(&text, stretch.lines_before, offset) as u64);
        let converter = Converter::new(&chunk, &options.null_texts);
        let column = |&column: &usize| match self.places[column].filter(|_| chunk.rows() > 0) {
            Some(place) => (self.schema.convert(&converter, place, None, environment))
                .map_err(|Misfit(row)| failed(self.schema.misfit(&chunk, place, row))),
            None => Ok(new_null_array(&self.csv.schema.fields[column].ty.storage(), chunk.rows())),
        };
        Ok((
            Batch::new(columns.iter().map(column).collect::<Result<_>>()?, chunk.rows()),
            chunk.end,
        ))
    }
}
