//! CSV, TSV, and other tables in plain text.
//!
//! `sniff` works out the `dialect` and the layout from the first records, as far as the `options`
//! leave them open. `scan` cuts the text into chunks of fields, `rows` tells the table's rows from
//! notes and totals, and `infer` works out the types. `input` makes one pass over a file or a pipe
//! of all that, and `source` is the table that a query sees. `growing` is one that is followed,
//! and `recalled` one that a view has no need to open. Files `in_a_set` share their evidence.
//! `rejects` lists the rows that were skipped, and a `description` tells how a file is read.
//! `writer` writes CSV as the options of an `export` say, with the mark of `verbatim` where it
//! would be read otherwise.

pub(super) mod description;
mod dialect;
mod export;
mod growing;
mod in_a_set;
mod infer;
mod input;
mod options;
mod recalled;
pub(super) mod rejects;
mod rows;
mod scan;
mod sniff;
mod source;
pub(super) mod verbatim;
pub(super) mod writer;

pub(super) use infer::{format_of, formatted, is_date_out_of_order, type_of_texts};

use std::sync::Arc;

use self::growing::GrowingCsv;
use self::in_a_set::share_evidence;
use self::source::CsvSource;
use super::format::{FileFormat, Open, ReadFunction, Typing, Write};
use super::growing::Follow;

pub(super) static FORMAT: FileFormat = FileFormat {
    functions: &[ReadFunction {
        form: "read_csv(path, option => value, ...)",
        aliases: &["read_csv_auto"],
        doc: "CSV files, with options such as `delim`, `header`, `skip`, `types`, `nullstr` and \
              `ignore_errors`.",
        implied: None,
    }],
    extensions: &[&["csv"], &["tsv"]],
    typing: Typing::GuessedInOrder,
    reconcile: Some(share_evidence),
    recall: Some(recalled::recall),
    follow: Some(Follow {
        recognises: |_| false,
        can_grow: |_, _| true,
        start: |options, environment, saved| {
            Ok(Arc::new(GrowingCsv::new(options, environment, saved)?))
        },
    }),
    write: Some(Write { options: export::OPTIONS, exporter: export::exporter }),
    ..FileFormat::text(
        "csv",
        "CSV",
        Open::EachFile(|input, options, context| {
            Ok(Arc::new(CsvSource::open(input, options, context)?))
        }),
    )
};

#[cfg(feature = "workbooks")]
pub(super) use self::options::VERBATIM;

/// CSV that has been made of a file in another `format`.
#[cfg(feature = "workbooks")]
pub(super) struct Converted {
    pub text: crate::storage::Input,
    pub format: super::Reader,
    pub note: Option<String>,
    /// The columns in which the file had such a value as `1.10` as text.
    pub with_codes: Vec<usize>,
}

#[cfg(feature = "workbooks")]
pub(super) fn open_converted(
    Converted { text, format, note, with_codes }: Converted,
    options: &[crate::plan::Setting],
    context: super::ReadContext,
) -> crate::Result<Arc<dyn super::FileSource>> {
    let context = super::ReadContext { cache: None, ..context };
    let source = CsvSource::open_as(format, text, options, note, context)?;
    Ok(source.with_schema(source.schema.with_codes(&with_codes)))
}
