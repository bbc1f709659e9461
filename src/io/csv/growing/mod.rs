//! CSV that is followed.
//!
//! Each file has a `layout` of its own, for which that of the first stands in while a file is too
//! short to tell. Its `records` are cut up a piece at a time, less any `totals`. Each `column` is
//! read as it was in the files before, until its values call for more.

mod column;
mod layout;
mod records;
mod totals;

use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::Mutex;
use serde_json::{Value, json};

use self::column::Custom;
use self::layout::FileLayout;
use self::records::CsvRecords;
use super::infer::{Evidence, Reading};
use super::options::Options;
use super::scan::Passes;
use crate::functions::Environment;
use crate::io::growing::{Beginning, GrowingFormat, SavedFormat, Stretch, fact};
use crate::plan::Setting;
use crate::{Error, Result};

/// What a checkpoint has in the place of a reading, for [`Custom::EachItsOwn`].
const NO_CUSTOM: &str = "None";

pub(super) struct GrowingCsv {
    options: Options,
    environment: Environment,
    known: Mutex<Known>,
    passes: Passes,
}

/// What the files so far have shown. Columns go by their names, in lower case.
#[derive(Default)]
struct Known {
    /// That of the first file with rows.
    layout: Option<FileLayout>,
    customs: HashMap<String, Custom>,
    /// While the query is planned, the evidence of the first rows of all files.
    evidence: HashMap<String, Evidence>,
}

impl GrowingCsv {
    pub fn new(
        options: &[Setting],
        environment: Environment,
        saved: Option<SavedFormat>,
    ) -> Result<Self> {
        let options = Options { is_in_a_set: true, ..Options::new(options)? };
        let rejects = options.rejects_table.as_ref().map(|_| "store_rejects");
        if let Some(name) = rejects.or(options.restrictions.given_option()) {
            return Err(Error::unsupported(format!("`{name}` for a followed file")));
        }
        let known = match saved.filter(|saved| !saved.facts.is_null()) {
            Some(saved) => Known::restored(saved, &options)?,
            None => Known::default(),
        };
        Ok(Self { options, environment, known: Mutex::new(known), passes: Passes::of_one() })
    }
}

impl Known {
    fn restored(saved: SavedFormat, options: &Options) -> Result<Self> {
        let SavedFormat { facts, fields } = saved;
        let readings: Vec<String> = fact(facts, "readings")?;
        // Format 1 has a reading for each of the table's columns.
        let names = match fact::<Option<Vec<String>>>(facts, "names")? {
            Some(names) => names,
            None => fields.iter().map(|field| field.name.to_ascii_lowercase()).collect(),
        };
        let custom = |name: &String| Reading::named(name).map_or(Custom::EachItsOwn, Custom::Read);
        Ok(Self {
            layout: Some(FileLayout::restored(saved, options)?),
            customs: names.into_iter().zip(readings.iter().map(custom)).collect(),
            evidence: HashMap::default(),
        })
    }
}

impl GrowingFormat for GrowingCsv {
    fn facts(&self) -> Value {
        let known = self.known.lock();
        let Some(layout) = &known.layout else { return Value::Null };
        let reading = |custom: &Custom| match custom {
            Custom::Read(reading) => format!("{reading:?}"),
            Custom::EachItsOwn => NO_CUSTOM.to_owned(),
        };
        let mut facts = layout.facts();
        facts["names"] = json!(Vec::from_iter(known.customs.keys()));
        facts["readings"] = known.customs.values().map(reading).collect();
        facts
    }

    fn begin(self: Arc<Self>, head: &Stretch) -> Result<Option<Beginning>> {
        let first = self.known.lock().layout.clone();
        let layout = match FileLayout::of(head, first.as_ref(), &self.options)? {
            Some(layout) => layout,
            None => return Ok(None),
        };
        Ok(Beginning::after(layout.preamble.len(), CsvRecords::new(self, layout)))
    }

    fn longest_record(&self) -> usize {
        self.options.max_record_bytes
    }

    fn notes(&self) -> Vec<String> {
        let first = self.known.lock().layout.clone();
        let of_layout = first.into_iter().flat_map(|layout| layout.notes);
        of_layout.chain(self.passes.notes(None, |line| line as usize)).collect()
    }
}
