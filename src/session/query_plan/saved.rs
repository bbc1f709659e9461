//! The form in which users keep a plan. Every later release must load what this one saves.

use std::collections::BTreeMap;
use std::fmt::Display;

use arrow::datatypes::{Schema, SchemaRef};
use arrow::ipc::convert::IpcSchemaEncoder;
use arrow::ipc::writer::DictionaryTracker;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};

use super::{PlannedTable, QueryPlan};
use crate::data::interchange::import_fields;
use crate::functions::calendar::zone_named;
use crate::pipeline::catching_panics;
use crate::redaction::{masked, redacted};
use crate::{Error, Result};

const FORMAT_VERSION: u64 = 1;

#[derive(Deserialize)]
struct Version {
    sipql_plan: u64,
}

/// Each schema is Arrow's own flatbuffer, in base 64, since not every type has a name that parses.
#[derive(Serialize, Deserialize)]
struct SavedPlan {
    sipql_plan: u64,
    sql: String,
    time_zone: String,
    views: BTreeMap<String, String>,
    macros: BTreeMap<String, String>,
    schema: String,
    parameters: String,
    tables: Vec<SavedTable>,
    continuous: bool,
    explain: Vec<String>,
}

#[derive(Serialize, Deserialize)]
struct SavedTable {
    name: String,
    schema: String,
    columns: Vec<String>,
}

impl QueryPlan {
    /// The plan as JSON with a format version, which this release and every later one can
    /// [`load`](Self::load). It has no parameter's value, unless that shaped the plan,
    /// and no signature of a URL.
    pub fn save(&self) -> String {
        let table = |table: &PlannedTable| SavedTable {
            name: table.name.clone(),
            schema: encode(&table.schema()),
            columns: table.columns.clone(),
        };
        let public = |sql: &String| redacted(&masked(sql)).into_owned();
        let all_public = |definitions: &BTreeMap<String, String>| {
            definitions.iter().map(|(name, sql)| (name.clone(), public(sql))).collect()
        };
        let saved = SavedPlan {
            sipql_plan: FORMAT_VERSION,
            sql: public(&self.sql),
            time_zone: self.time_zone.name().to_owned(),
            views: all_public(&self.views),
            macros: all_public(&self.macros),
            schema: encode(&self.schema),
            parameters: encode(&self.parameters),
            tables: self.tables.iter().map(table).collect(),
            continuous: self.is_continuous,
            explain: self.lines.iter().map(public).collect(),
        };
        serde_json::to_string_pretty(&saved).unwrap_or_else(|_| unreachable!("its keys are text"))
    }

    /// Reads what [`save`](Self::save) gave. It opens no file, and needs no session.
    ///
    /// What it tells of itself is taken on trust, but what it does is its SQL: run a stranger's plan
    /// under a [`Policy`](crate::Policy).
    pub fn load(saved: &str) -> Result<Self> {
        let Version { sipql_plan: version } = serde_json::from_str(saved).map_err(damaged)?;
        if version != FORMAT_VERSION {
            return Err(Error::unsupported(format!("version {version} of the format of plans"))
                .with_hint("load it with a later release of sipql".to_owned()));
        }
        let saved: SavedPlan = serde_json::from_str(saved).map_err(damaged)?;
        let table = |SavedTable { name, schema, columns }| {
            Ok(PlannedTable { name, fields: import_fields(&*decode(&schema)?)?.into(), columns })
        };
        Ok(Self {
            sql: saved.sql,
            time_zone: zone_named(&saved.time_zone).ok_or_else(|| damaged("unknown time zone"))?,
            views: saved.views,
            macros: saved.macros,
            schema: decode(&saved.schema)?,
            parameters: decode(&saved.parameters)?,
            tables: saved.tables.into_iter().map(table).collect::<Result<_>>()?,
            is_continuous: saved.continuous,
            lines: saved.explain,
            structure: None,
        })
    }
}

fn damaged(cause: impl Display) -> Error {
    Error::value(format!("this is no saved plan, or a damaged one: {cause}"))
}

fn encode(schema: &Schema) -> String {
    let mut dictionaries = DictionaryTracker::new(false);
    let mut encoder = IpcSchemaEncoder::new().with_dictionary_tracker(&mut dictionaries);
    BASE64_STANDARD.encode(encoder.schema_to_fb(schema).finished_data())
}

fn decode(text: &str) -> Result<SchemaRef> {
    let bytes = BASE64_STANDARD.decode(text).map_err(damaged)?;
    let schema = catching_panics(|| {
        let schema = arrow::ipc::root_as_schema(&bytes).map_err(Error::internal)?;
        Ok(arrow::ipc::convert::try_fb_to_schema(schema)?)
    });
    schema.map(SchemaRef::new).map_err(|_| damaged("a schema cannot be read"))
}
