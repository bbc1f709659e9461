//! `COPY … TO 'out.xlsx'`: one sheet, whose rows wait in a temporary file until the last has come.
//!
//! A value is a number or a date only if a spreadsheet holds it exactly as such. Any other is text,
//! and text is never a formula.

use std::io::{self, Seek, Write};
use std::path::PathBuf;

use arrow::array::{ArrayRef, AsArray};
use chrono::{NaiveDate, NaiveDateTime, NaiveTime};
use rust_xlsxwriter::utility::check_sheet_name;
use rust_xlsxwriter::{DocProperties, Format, Workbook, XlsxError};
use unicode_width::UnicodeWidthStr;

use super::options::cell_name;
use super::package::AUTHOR;
use crate::data::{Batch, Field, Type};
use crate::functions::Environment;
use crate::functions::cast::{OnFailure, cast};
use crate::io::copy::{Exporter, Given, Job, Layout};
use crate::io::encoding::Encoding;
use crate::plan::Setting;
use crate::storage::disk::scratch;
use crate::{Error, Result};

pub(super) const OPTIONS: &[&[&str]] = &[&["header"], &["sheet"]];

const MOST_COLUMNS: usize = 16_384;
const MOST_ROWS: u32 = 1_048_576;

/// A spreadsheet shows zeros in the place of any more.
const MOST_DIGITS: usize = 15;

const WIDEST_COLUMN: usize = 60;

/// Days count from here, but for those before March 1900: Excel takes that year for a leap year.
const DAY_ZERO: NaiveDate = NaiveDate::from_ymd_opt(1899, 12, 30).unwrap();
const DATES: std::ops::Range<f64> = 61.0..2_958_466.0;

const MICROS_PER_DAY: f64 = 86_400e6;

#[derive(Clone)]
struct SheetOptions {
    name: String,
    has_header: bool,
}

struct XlsxEncoding {
    options: SheetOptions,
    fields: Vec<Field>,
    environment: Environment,
    temp_dir: PathBuf,
}

enum Cell {
    Blank,
    Text(String),
    Boolean(bool),
    /// Also a date or a time, in days.
    Number(f64),
}

/// Some rows, by column, each with the width of its widest value.
struct Piece {
    rows: usize,
    columns: Vec<(Vec<Cell>, usize)>,
}

struct Sheet {
    book: Workbook,
    next_row: u32,
    widths: Vec<usize>,
}

pub(super) fn exporter(layout: Layout, given: &mut Given) -> Result<Box<dyn Exporter>> {
    layout.refuse_outer_compression()?;
    if layout.fields.len() > MOST_COLUMNS {
        return Err(Error::limit("a sheet can have at most 16,384 columns"));
    }
    let sheet_name = |option: &Setting| {
        let name = option.text()?;
        let rule = "1 to 31 characters, with none of []:*?/\\ and no ' at either end";
        check_sheet_name(name).map(|()| name.to_owned()).map_err(|_| option.must_be(rule))
    };
    let name = given.read("sheet", sheet_name)?.unwrap_or_else(|| "Sheet1".to_owned());
    Ok(Box::new(SheetOptions { name, has_header: given.flag("header", true)? }))
}

impl Exporter for SheetOptions {
    fn write(&self, job: Job) -> io::Result<()> {
        let encoding = XlsxEncoding {
            options: self.clone(),
            fields: job.export.fields.clone(),
            environment: job.export.environment,
            temp_dir: job.run.spilling().folder.to_path_buf(),
        };
        job.write(encoding, None)
    }
}

fn days_since_day_zero(moment: NaiveDateTime) -> Option<f64> {
    let micros = (moment - DAY_ZERO.and_time(NaiveTime::MIN)).num_microseconds()?;
    Some(micros as f64 / MICROS_PER_DAY)
}

/// The number for a value of `ty` that SQL spells as `text`, if there is one.
fn number_of(text: &str, ty: &Type) -> Option<f64> {
    let moment = match ty {
        Type::Date => text.parse::<NaiveDate>().ok()?.and_time(NaiveTime::MIN),
        Type::Time => return days_since_day_zero(DAY_ZERO.and_time(text.parse().ok()?)),
        // A sheet has no zones, so an instant is the time that it is in the session's.
        Type::Timestamp | Type::TimestampTz => {
            NaiveDateTime::parse_and_remainder(text, "%Y-%m-%d %H:%M:%S%.f").ok()?.0
        }
        _ if ty.is_numeric() => {
            let digits = text.replace(['-', '.'], "");
            let is_exact = ty.is_float() || digits.trim_matches('0').len() <= MOST_DIGITS;
            return text.parse().ok().filter(|number: &f64| is_exact && number.is_finite());
        }
        _ => return None,
    };
    days_since_day_zero(moment).filter(|days| DATES.contains(days))
}

fn format_of(ty: &Type) -> Format {
    let pattern = match ty {
        Type::Date => "yyyy-mm-dd",
        Type::Time => "hh:mm:ss",
        Type::Timestamp | Type::TimestampTz => "yyyy-mm-dd hh:mm:ss",
        // The general format shows a long one with an exponent.
        _ if ty.is_integer() => "0",
        _ => "General",
    };
    Format::new().set_num_format(pattern)
}

fn failed(cause: XlsxError) -> io::Error {
    match cause {
        XlsxError::IoError(cause) => cause,
        other => io::Error::other(other.to_string()),
    }
}

fn past_a_limit(message: String) -> io::Error {
    io::Error::other(
        Error::limit(message).with_hint("CSV and Parquet have no such limit".to_owned()),
    )
}

impl Encoding for XlsxEncoding {
    type Piece = Piece;
    type File = Sheet;

    fn encode(&self, batches: &[Batch]) -> Result<Piece> {
        let rows = Batch::concat_like(batches)?;
        let column = |ty: &Type, values: &ArrayRef| {
            let texts = cast(values, ty, &Type::Varchar, OnFailure::Error, &self.environment)?;
            let texts = texts.as_string_view();
            let cell = |text: &str| match number_of(text, ty) {
                Some(number) => Cell::Number(number),
                None if *ty == Type::Boolean => Cell::Boolean(text == "true"),
                None => Cell::Text(text.to_owned()),
            };
            let cells = texts.iter().map(|text| text.map_or(Cell::Blank, cell)).collect();
            Ok((cells, texts.iter().flatten().map(str::width).max().unwrap_or(0)))
        };
        let columns =
            self.fields.iter().zip(&rows.columns).map(|(it, values)| column(&it.ty, values));
        Ok(Piece { rows: rows.rows, columns: columns.collect::<Result<_>>()? })
    }

    fn begin(&self, _: &mut dyn Write) -> io::Result<Sheet> {
        let mut book = Workbook::new();
        book.set_tempdir(&self.temp_dir).map_err(failed)?;
        if self.options.has_header {
            book.set_properties(&DocProperties::new().set_author(AUTHOR));
        }
        let sheet = book.add_worksheet_with_constant_memory().map_err(failed)?;
        sheet.set_name(&self.options.name).map_err(failed)?;
        let mut widths = vec![0; self.fields.len()];
        if self.options.has_header {
            let bold = Format::new().set_bold();
            for (column, Field { name, .. }) in (0..).zip(&self.fields) {
                sheet.write_string_with_format(0, column, name, &bold).map_err(failed)?;
                widths[usize::from(column)] = name.width();
            }
            sheet.set_freeze_panes(1, 0).map_err(failed)?;
        }
        Ok(Sheet { book, next_row: self.options.has_header.into(), widths })
    }

    fn append(&self, file: &mut Sheet, piece: Piece, _: &mut dyn Write) -> io::Result<()> {
        if file.next_row as usize + piece.rows > MOST_ROWS as usize {
            return Err(past_a_limit("a sheet can have at most 1,048,576 rows".to_owned()));
        }
        let sheet = file.book.worksheet_from_index(0).map_err(failed)?;
        let formats = Vec::from_iter(self.fields.iter().map(|field| format_of(&field.ty)));
        for at in 0..piece.rows {
            let row = file.next_row;
            for (column, ((cells, _), format)) in (0..).zip(piece.columns.iter().zip(&formats)) {
                let written = match &cells[at] {
                    Cell::Blank => continue,
                    Cell::Text(text) => sheet.write_string(row, column, text),
                    Cell::Boolean(value) => sheet.write_boolean(row, column, *value),
                    Cell::Number(number) => {
                        sheet.write_number_with_format(row, column, *number, format)
                    }
                };
                written.map_err(|cause| match cause {
                    XlsxError::MaxStringLengthExceeded => past_a_limit(format!(
                        "a cell can have at most 32,767 characters, and {} would have more",
                        cell_name(row, column.into())
                    )),
                    other => failed(other),
                })?;
            }
            file.next_row += 1;
        }
        for (width, (_, widest)) in file.widths.iter_mut().zip(piece.columns) {
            *width = widest.max(*width);
        }
        Ok(())
    }

    fn end(&self, Sheet { mut book, widths, .. }: Sheet, out: &mut dyn Write) -> io::Result<()> {
        let sheet = book.worksheet_from_index(0).map_err(failed)?;
        for (column, width) in (0..).zip(widths) {
            sheet
                .set_column_width(column, (width.min(WIDEST_COLUMN) + 2) as f64)
                .map_err(failed)?;
        }
        // The library writes only to what can be sent to another thread.
        let mut whole = scratch::create(&self.temp_dir)?;
        book.save_to_writer(io::BufWriter::new(&mut whole)).map_err(failed)?;
        whole.rewind()?;
        io::copy(&mut whole, out).map(drop)
    }
}
