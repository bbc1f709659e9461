//! The options of `read_json`, under DuckDB's names.

use super::inference::{Inference, USUAL_INFERENCE};
use super::layout::Layout;
use super::shape::MapThreshold;
use crate::data::Field;
use crate::functions::calendar::Format;
use crate::io::cutter::{LONGEST_POSSIBLE_RECORD, RECORD_BYTES};
use crate::plan::{Setting, SettingValue};
use crate::{Error, Result};

const NAMES: &[&str] = &[
    "array",
    "case_insensitive_keys",
    "columns",
    "convert_strings_to_integers",
    "dateformat",
    "encoding",
    "field_appearance_threshold",
    "format",
    "ignore_errors",
    "map_inference_threshold",
    "maximum_depth",
    "maximum_object_size",
    "records",
    "timestampformat",
    "types",
];

pub(super) struct Options {
    /// `None` if it is to be told from the text.
    pub layout: Option<Layout>,
    /// Whether the keys of a record are the columns. `None` if they are when it can be.
    pub has_records: Option<bool>,
    /// The columns whose types are given.
    pub types: Vec<Field>,
    /// Whether `types` names every column, so that other keys are passed over.
    pub names_all: bool,
    pub ignores_errors: bool,
    pub longest_record: usize,
    pub inference: Inference,
}

impl Options {
    pub fn new(given: &[Setting]) -> Result<Self> {
        let mut options = Self {
            layout: None,
            has_records: None,
            types: Vec::new(),
            names_all: false,
            ignores_errors: false,
            longest_record: RECORD_BYTES,
            inference: USUAL_INFERENCE.clone(),
        };
        Setting::refuse_rivals(given)?;
        for option in given {
            let inference = &mut options.inference;
            match (option.name.as_str(), &option.value) {
                ("format", _) => options.layout = layout_named(option)?,
                ("records", SettingValue::Text(text)) if text == "auto" => {}
                ("records", _) => options.has_records = Some(option.boolean()?),
                ("ignore_errors", _) => options.ignores_errors = option.boolean()?,
                // Types always hold for the whole file.
                ("sample_size" | "maximum_sample_files", SettingValue::Integer(-1 | 1..)) => {}
                ("array", _) => {
                    let is_array = option.boolean()?;
                    options.layout = Some(if is_array { Layout::Array } else { Layout::Series })
                }
                ("auto_detect", _) => {
                    if !option.boolean()? && given.iter().all(|other| other.name != "columns") {
                        return Err(option.must_be("true, unless `columns` is given"));
                    }
                }
                ("geojson", _) if !option.boolean()? => {}
                ("geojson", _) => {
                    return Err(Error::unsupported("reading GeoJSON as GEOMETRY").at(option.span));
                }
                ("maximum_depth", SettingValue::Integer(-1)) => {}
                ("maximum_depth", _) => inference.maximum_depth = option.count(0..=usize::MAX)?,
                ("dateformat" | "date_format", _) => inference.date_format = format(option)?,
                ("timestampformat" | "timestamp_format", _) => {
                    inference.timestamp_format = format(option)?
                }
                ("convert_strings_to_integers", _) => {
                    inference.converts_strings_to_integers = option.boolean()?
                }
                ("case_insensitive_keys", _) => {
                    inference.ignores_case_of_keys = option.boolean()?
                }
                ("field_appearance_threshold", _) => {
                    inference.least_appearance = Some(share(option)?)
                }
                ("map_inference_threshold", _) => inference.map_threshold = map_threshold(option)?,
                ("maximum_object_size", _) => {
                    options.longest_record = option.count(1..=LONGEST_POSSIBLE_RECORD)?
                }
                (name, SettingValue::Types(fields)) => {
                    if fields.is_empty() || fields.iter().any(|field| field.name.is_empty()) {
                        return Err(option.must_be("given by name, as in {'id': 'BIGINT'}"));
                    }
                    if !options.types.is_empty() {
                        return Err(option.must_be("the only one of `columns` and `types`"));
                    }
                    options.types = fields.clone();
                    options.names_all = name == "columns";
                }
                _ => return Err(option.unknown("read_json", NAMES)),
            }
        }
        Ok(options)
    }

    /// The name of the option that gives types.
    pub fn types_option(&self) -> &'static str {
        if self.names_all { "columns" } else { "types" }
    }

    /// Goes after an option in a hint, if that does not work beside the types that are given.
    pub fn in_place_of_types(&self) -> String {
        match self.types.is_empty() {
            true => String::new(),
            false => format!(" in the place of your `{}`", self.types_option()),
        }
    }

    /// Whether types are given for keys, which only objects have.
    pub fn declares_keys(&self) -> bool {
        self.types.iter().any(|field| field.name != WHOLE_RECORD)
    }
}

fn layout_named(option: &Setting) -> Result<Option<Layout>> {
    match option.text()?.to_ascii_lowercase().as_str() {
        "auto" => Ok(None),
        "array" => Ok(Some(Layout::Array)),
        "newline_delimited" | "nd" | "unstructured" => Ok(Some(Layout::Series)),
        _ => Err(option.must_be("'auto', 'array', 'newline_delimited' or 'unstructured'")),
    }
}

fn map_threshold(option: &Setting) -> Result<MapThreshold> {
    if option.value == SettingValue::Integer(-1) {
        return Ok(MapThreshold::Never);
    }
    let keys = option.count(0..=usize::MAX);
    keys.map(MapThreshold::Keys).map_err(|_| option.must_be("a number of keys, or -1 for no maps"))
}

/// `None` for ISO 8601.
fn format(option: &Setting) -> Result<Option<Format>> {
    let text = option.text()?;
    if text.eq_ignore_ascii_case("iso") {
        return Ok(None);
    }
    Format::new(text).map(Some).map_err(|error| error.at(option.span))
}

fn share(option: &Setting) -> Result<f64> {
    let share = option.text()?.parse().ok().filter(|share| (0.0..=1.0).contains(share));
    share.ok_or_else(|| option.must_be("a number from 0 to 1"))
}

/// The one column of a table whose records are not taken apart.
pub(super) const WHOLE_RECORD: &str = "json";
