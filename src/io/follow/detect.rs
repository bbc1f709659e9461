//! Works out the format of a followed input from what it has so far, or from a checkpoint.

use std::sync::Arc;

use serde_json::Value;

use super::packing::Packing;
use super::text::Decoded;
use super::whole::WholeFiles;
use crate::data::Field;
use crate::io::arrow::{GrowingArrow, is_arrow};
use crate::io::csv::GrowingCsv;
use crate::io::debezium::ChangeLog;
use crate::io::growing::{Format, Stretch};
use crate::io::json::GrowingJson;
use crate::io::lines::GrowingLines;
use crate::io::open::format_extension;
use crate::io::{ReadContext, read};
use crate::plan::{Reader, Setting};
use crate::storage::Input;
use crate::storage::decoding::Decoding;
use crate::{Error, Result};

/// A checkpoint keeps these names.
const CSV: &str = "csv";
const JSON: &str = "json";
const LINES: &str = "lines";
const ARROW: &str = "arrow";
const DEBEZIUM: &str = "debezium";
pub(super) const WHOLE: &str = "whole";

pub(super) struct Detected {
    pub kind: &'static str,
    pub format: Arc<dyn Format>,
    /// The same format, if it is one.
    pub change_log: Option<Arc<ChangeLog>>,
}

fn kind_of(sample: &Stretch, reader: Option<Reader>) -> Option<&'static str> {
    let head = sample.bytes;
    let extension = format_extension(sample.path);
    let first = head[Decoding::of(head, None).mark_bytes..].trim_ascii_start().first();
    Some(match (reader, extension.as_str()) {
        (Some(Reader::Debezium), _) => DEBEZIUM,
        _ if Packing::of(head) != Packing::Plain => WHOLE,
        (Some(Reader::Lines), _) => LINES,
        (Some(Reader::Parquet), _) | (None, "parquet" | "parq") => first.map(|_| WHOLE)?,
        (Some(Reader::Arrow), _) | (None, "arrow" | "arrows" | "feather" | "ipc") => ARROW,
        (None, _) if is_arrow(head) => ARROW,
        (Some(Reader::Json), _) | (None, "json") if first == Some(&b'[') => WHOLE,
        (Some(Reader::Json | Reader::JsonLines), _) | (None, "json" | "jsonl" | "ndjson") => JSON,
        (Some(Reader::Csv), _) | (None, "csv" | "tsv") => CSV,
        (None, _) if *first? == b'{' => JSON,
        (None, _) => CSV,
    })
}

impl Detected {
    fn of(kind: &'static str, format: impl Format + 'static) -> Self {
        Self { kind, format: Arc::new(format), change_log: None }
    }

    fn of_log(log: ChangeLog) -> Self {
        let log = Arc::new(log);
        Self { kind: DEBEZIUM, format: log.clone(), change_log: Some(log) }
    }

    /// `None` if the `sample` of a file, or of a pipe, is too short to tell.
    pub fn from_sample(
        sample: &Stretch,
        is_a_pipe: bool,
        reader: Option<Reader>,
        options: &[Setting],
        context: ReadContext,
    ) -> Result<Option<Self>> {
        let environment = context.environment;
        let kind = kind_of(sample, reader);
        let decoding = match kind {
            Some(CSV | JSON | DEBEZIUM) => Decoding::of(sample.bytes, context.encoding),
            _ => Decoding::none(),
        };
        let decoded = Decoded::new(sample, decoding)?;
        let sample = &decoded.stretch();
        Ok(match kind {
            None => None,
            Some(CSV) => {
                GrowingCsv::detect(sample, options, environment)?.map(|own| Self::of(CSV, own))
            }
            Some(JSON) => {
                GrowingJson::detect(sample, options, environment)?.map(|own| Self::of(JSON, own))
            }
            Some(LINES) => Some(Self::of(LINES, GrowingLines::new(options)?)),
            Some(ARROW) => {
                options.first().map_or(Ok(()), |option| Err(option.unknown("read_arrow", &[])))?;
                GrowingArrow::detect(sample)?.map(|own| Self::of(ARROW, own))
            }
            Some(DEBEZIUM) => ChangeLog::detect(sample, options, environment)?.map(Self::of_log),
            Some(_) if is_a_pipe => Arc::new(WholeFiles(Vec::new())).begin(sample).map(|_| None)?,
            Some(_) => {
                let source =
                    read(Input::open(context.storage, sample.path)?, reader, options, context)?;
                let source = source.with_true_types(context.run)?;
                Some(Self::of(WHOLE, WholeFiles(source.fields().to_vec())))
            }
        })
    }

    pub fn restore(
        kind: &str,
        facts: &Value,
        fields: Vec<Field>,
        options: &[Setting],
        context: ReadContext,
    ) -> Result<Self> {
        let environment = context.environment;
        Ok(match kind {
            CSV => Self::of(CSV, GrowingCsv::restore(facts, fields, options, environment)?),
            JSON => Self::of(JSON, GrowingJson::restore(facts, fields, options, environment)?),
            LINES => Self::of(LINES, GrowingLines::new(options)?),
            ARROW => Self::of(ARROW, GrowingArrow(fields)),
            DEBEZIUM => Self::of_log(ChangeLog::restore(facts, fields, options, environment)?),
            WHOLE => Self::of(WHOLE, WholeFiles(fields)),
            other => {
                return Err(Error::file(
                    "the checkpoint",
                    format!("it has the unknown format `{other}`"),
                ));
            }
        })
    }
}
