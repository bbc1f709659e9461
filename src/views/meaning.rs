//! A fingerprint of what a stage computes, which is the same in every process.

use foldhash::HashMap;
use serde_json::Value;

use super::stages::Stage;
use crate::data::Fingerprint;
use crate::functions::Environment;
use crate::{Error, Result};

/// It says nothing of the rows that the stage reads.
pub(super) fn meaning_of(stage: &Stage, environment: &Environment) -> Result<Fingerprint> {
    let described = (&stage.plan, &stage.columns, &stage.upkeep, environment.time_zone.name());
    let mut tree = serde_json::to_value(described).map_err(|it| Error::internal(it.to_string()))?;
    renumber_columns(&mut tree, &mut HashMap::default());
    Ok(Fingerprint::of_bytes(tree.to_string().as_bytes()))
}

/// A column's id depends on how many columns the process has made before, so each is replaced by
/// the order in which it is first met.
fn renumber_columns(tree: &mut Value, numbers: &mut HashMap<Option<u64>, usize>) {
    match tree {
        Value::Object(fields) => match fields.get_mut("column_id") {
            Some(id) => {
                let next = numbers.len();
                *id = Value::from(*numbers.entry(id.as_u64()).or_insert(next));
            }
            None => fields.values_mut().for_each(|field| renumber_columns(field, numbers)),
        },
        Value::Array(items) => items.iter_mut().for_each(|it| renumber_columns(it, numbers)),
        _ => {}
    }
}
