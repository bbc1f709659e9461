//! The plain path: takes a text a record at a time, and asks the table's shape what each one is.
//!
//! A blank row is no record, unless records have only one field. Whatever may be the start of the
//! footnotes is left to the next chunk, until the input ends or a row of data comes.

use std::sync::Arc;

use super::chunk::{BrokenRecord, Chunk, TIDY_QUOTE, TidyCopy};
use super::field::RawField;
use super::tally::{Event, Tally};
use super::text::{Fault, Text};
use super::tokenizer::Tokenizer;
use crate::io::csv::rows::{Record, Shape, closes_a_table, opens_a_note};

/// Bounds the memory of a chunk: the fields that short rows lack take no room in the text, but five
/// bytes each in the chunk.
const MOST_MISSING_FIELDS: usize = if cfg!(test) { 1 << 20 } else { 1 << 27 };

/// Where the rows so far end, and their tally up to there.
#[derive(Clone, Copy)]
struct Progress {
    end: usize,
    tally: Tally<usize>,
}

/// The rows of the table in `text`.
pub(super) fn parse(text: Text, shape: &Arc<Shape>) -> Result<Chunk, Fault> {
    let mut tokenizer = Tokenizer::new(&text, &shape.dialect);
    let mut fields = Vec::new();
    let mut copy = TidyCopy::of(&text);
    let mut tally = Tally::default();
    let mut broken = Vec::new();
    let mut missing_fields = 0;
    // Set while only blank rows, or footnotes, have come since the last row of data.
    let mut gap: Option<Progress> = None;
    loop {
        let before = tokenizer.clone();
        let offset = before.offset;
        let read = tokenizer.read(&mut fields);
        match read {
            Ok(false) => break,
            Ok(true) if fields.is_empty() => continue,
            Ok(true) if shape.width > 1 && is_blank(&tokenizer, &fields, shape) => {
                gap = Some(Progress { end: offset, tally });
                tally.count(Event::EmptyRow, offset, usize::from(fields.len() > 1));
                continue;
            }
            _ => {}
        }
        let mut verdict = read.map(drop);
        let needs_a_closer_look =
            verdict.is_err() || gap.is_some() || !is_ordinary(&tokenizer, &fields, offset, shape);
        if needs_a_closer_look {
            // `None` for an empty row that is kept.
            let record = Record::next(&mut before.clone()).filter(|next| next.start == offset).map(
                |mut record| {
                    record.follows_a_gap = gap.is_some();
                    record
                },
            );
            if let Some(record) = &record
                && shape.repeats_the_top(record)
            {
                tally.count(Event::RepeatedHeader, offset, 1);
                tokenizer.offset = record.end;
                gap = None;
                continue;
            }
            if let Some(notes) = shape.notes_to_the_end(before, gap.is_some()) {
                // An empty row right above the notes only sets them apart, and is not counted.
                tally = gap.get_or_insert(Progress { end: offset, tally }).tally;
                tally.count(Event::Footnote, offset, notes);
                tokenizer.offset = text.range.end;
                break;
            }
            if let Some(record) = &record {
                verdict = verdict.and_then(|()| shape.admit(record, &text));
            }
        }
        gap = None;
        match verdict {
            Ok(()) => {
                missing_fields += shape.width.saturating_sub(fields.len());
                if missing_fields > MOST_MISSING_FIELDS {
                    return Err(too_sparse(offset, shape.width));
                }
                tally.count(Event::ShortRow, offset, usize::from(fields.len() < shape.named_width));
                copy.push(offset, shape.width, |column, out| {
                    if let Some(field) = fields.get(column) {
                        append(&tokenizer, field, out);
                    }
                });
            }
            Err(fault) if !shape.leniency.skips_bad_rows => return Err(fault),
            Err(fault) => {
                // A broken quote costs its own line, not those up to the next quote.
                let is_past_the_row =
                    tokenizer.offset != offset || tokenizer.pass_line(fault.offset);
                if !is_past_the_row {
                    break;
                }
                tally.count(Event::BadRow, offset, 1);
                broken.push(BrokenRecord { range: offset..tokenizer.offset, fault });
            }
        }
    }
    let held_back = gap.filter(|_| !text.is_last && shape.leniency.skips_footnotes);
    let Progress { end, tally } = held_back.unwrap_or(Progress { end: tokenizer.offset, tally });
    let mut chunk = copy.finish(text, shape.clone(), end, tally);
    chunk.broken = broken;
    Ok(chunk)
}

/// Whether the record is a line of spaces or of dashes, or an empty row that is to be skipped.
fn is_blank(tokenizer: &Tokenizer, fields: &[RawField], shape: &Shape) -> bool {
    let is_bare = |field: &RawField| !field.is_quoted && field.range.is_empty();
    let is_a_rule = |line: &[u8]| line.len() > 2 && line.iter().all(|byte| b"-=_+".contains(byte));
    match fields {
        [only] => tokenizer.is_blank(only) || is_a_rule(tokenizer.written(only)),
        _ if !shape.leniency.skips_empty_rows => false,
        _ => fields.iter().all(|field| is_bare(field) || is_a_rule(tokenizer.written(field))),
    }
}

/// Whether the record at `offset` is so plainly a row of the table that it needs no closer look.
fn is_ordinary(tokenizer: &Tokenizer, fields: &[RawField], offset: usize, shape: &Shape) -> bool {
    let is_filled = |field: &RawField| !field.range.is_empty();
    let is_spaced = |field: &RawField| tokenizer.written(field).starts_with(b" ");
    let ends_empty = !is_filled(&fields[shape.named_width.min(fields.len()) - 1]);
    let may_be_a_note = (ends_empty || fields.get(1).is_some_and(is_spaced))
        && opens_a_note(tokenizer.written(&fields[0]));
    let has_the_width = (shape.named_width..=shape.width + shape.spare_fields)
        .contains(&fields.len())
        && !fields.iter().skip(shape.width).any(is_filled);
    has_the_width
        && !may_be_a_note
        && (shape.width > 1 || !closes_a_table(tokenizer.written(&fields[0])))
        && shape.screen.passes(&tokenizer.bytes[offset..])
}

/// Appends a field to a [`TidyCopy`]. Quotes there say that a value is literal, so they are also
/// put around one that had escapes, lest it be read as `\N`, or that starts with a quote itself.
fn append(tokenizer: &Tokenizer, field: &RawField, out: &mut Vec<u8>) {
    let start = out.len();
    out.extend(field.is_quoted.then_some(TIDY_QUOTE));
    tokenizer.append_value(field, out);
    let was_escaped = out.len() - start != field.range.len();
    if field.is_quoted {
        out.push(TIDY_QUOTE);
    } else if was_escaped || out.get(start) == Some(&TIDY_QUOTE) {
        out.insert(start, TIDY_QUOTE);
        out.push(TIDY_QUOTE);
    }
}

fn too_sparse(offset: usize, width: usize) -> Fault {
    let cause = format!(
        "the table has {width} columns, and the short rows around here lack more than \
         {MOST_MISSING_FIELDS} fields, the most that are filled at a time"
    );
    Fault::new(offset, &cause).with_hint(
        "read_csv(…, skip => 1) passes over a first line that is no part of the table, and \
         read_csv(…, null_padding => false, ignore_errors => true) skips short rows",
    )
}
