//! Workbooks: xlsx, xlsm, xlsb, xls and ods are read, and xlsx is written.
//!
//! People lay a sheet out as they do the CSV that they would save from it, with titles, totals and
//! stray words. So a sheet of a `book` is turned into that `text`, each of its `cell`s in a
//! spelling with one meaning, and the CSV reader finds the table in it. The `options` choose the
//! sheet and its range. `package` first checks what a zip expands to, and a large one is read in
//! `slices`. `ods` finds the merged cells of that kind, and `writer` writes a book.

mod book;
mod cell;
mod ods;
mod options;
mod package;
mod slices;
mod text;
mod writer;

use std::sync::Arc;

use self::book::Book;
use self::options::Options;
use super::format::{Content, FileFormat, Open, ReadFunction, Typing, Write};
use super::listed::Listing;
use super::{FileSource, ReadContext, csv};
use crate::Result;
use crate::data::Type;
use crate::plan::Setting;
use crate::storage::Input;

const ZIP_MAGIC: &[u8] = b"PK\x03\x04";

/// That of Microsoft's compound files: an xls, or an xlsx with a password.
const COMPOUND_MAGIC: &[u8] = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1";

pub(super) static FORMAT: FileFormat = FileFormat {
    name: "xlsx",
    title: "a workbook",
    functions: &[
        ReadFunction {
            form: "read_xlsx(path, option => value, ...)",
            aliases: &[],
            doc: "A sheet of a workbook, with options such as `sheet`, `range`, `header` and \
                  `all_varchar`.",
            implied: None,
        },
        ReadFunction {
            form: "xlsx_sheets(path)",
            aliases: &[],
            doc: "The sheets of a workbook: the `name` of each, and whether it `is_visible`.",
            implied: Some((options::LISTS, "sheets")),
        },
    ],
    // The others are known by their content alone, since many an `.xls` is really text.
    extensions: &[&["xlsx"]],
    typing: Typing::GuessedInOrder,
    // Any other zip has been unpacked by now.
    content: Content::Binary {
        has_magic: |head| head.starts_with(ZIP_MAGIC) || head.starts_with(COMPOUND_MAGIC),
    },
    open: Open::EachFile(open),
    reconcile: None,
    recall: None,
    follow: None,
    write: Some(Write { options: writer::OPTIONS, exporter: writer::exporter }),
};

fn open(input: Input, given: &[Setting], context: ReadContext) -> Result<Arc<dyn FileSource>> {
    let options = Options::new(given)?;
    let input = input.spooled(context.temp_dir, context.run)?;
    let mut book = Book::open(&input, context)?;
    if options.lists_sheets {
        return Ok(Listing::of(&book.sheets())
            .text("name", |sheet| Some(sheet.name.clone()))
            .column("is_visible", Type::Boolean, |sheet| Some(sheet.is_visible))
            .finish());
    }
    let (sheet, note) = book.choose(options.sheet.as_deref())?;
    let converted = book.text_of(&sheet, &options, context)?;
    let for_csv = options.for_csv(converted.header_rows, book.is_verbatim);
    let text = input.holding(converted.text, converted.memory)?;
    let name = FORMAT.functions[0].name();
    let text = csv::Converted { text, format: &FORMAT, note, with_codes: converted.with_codes };
    csv::open_converted(text, &for_csv, context).map_err(|error| {
        let hint = error.hint().map(|hint| hint.replace("read_csv", name));
        error.with_hint(hint)
    })
}
