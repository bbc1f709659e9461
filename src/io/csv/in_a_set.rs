//! What the CSV files of a set tell each other about their columns.

use std::any::Any;
use std::sync::Arc;

use foldhash::HashMap;

use super::infer::{Evidence, Schema, Shared};
use super::recalled::RecalledCsv;
use super::source::CsvSource;
use crate::Result;
use crate::io::FileSource;

/// A CSV file, whether or not it is open.
enum Member<'a> {
    Opened(&'a CsvSource),
    Recalled(&'a RecalledCsv),
}

impl<'a> Member<'a> {
    fn of(source: &'a dyn FileSource) -> Option<Self> {
        let source: &dyn Any = source;
        source.downcast_ref().map(Self::Opened).or(source.downcast_ref().map(Self::Recalled))
    }

    fn schema(&self) -> &'a Schema {
        match self {
            Self::Opened(source) => &source.schema,
            Self::Recalled(source) => &source.schema,
        }
    }

    fn with_schema(&self, schema: Schema) -> Arc<dyn FileSource> {
        match self {
            Self::Opened(source) => source.with_schema(schema),
            Self::Recalled(source) => source.with_schema(schema),
        }
    }
}

/// Has the CSV files among `sources` read each column as one file with all their rows would. So one
/// file settles day against month for the others. Only those with the same delimiter have a say.
pub(super) fn share_evidence(
    sources: &mut dyn Iterator<Item = &mut Arc<dyn FileSource>>,
) -> Result<()> {
    let files = Vec::from_iter(sources.filter(|source| Member::of(&***source).is_some()));
    if files.len() < 2 {
        return Ok(());
    }
    let key = |schema: &Schema, column: usize| {
        (schema.delimiter(), schema.fields[column].name.to_ascii_lowercase())
    };
    let mut pooled = HashMap::<_, Evidence>::default();
    for schema in files.iter().filter_map(|file| Member::of(&***file)).map(|file| file.schema()) {
        for column in 0..schema.fields.len() {
            pooled.entry(key(schema, column)).or_default().merge(schema.evidence(column));
        }
    }
    let pooled = HashMap::from_iter(pooled.into_iter().map(|(key, all)| (key, Arc::new(all))));
    for source in files {
        let Some(file) = Member::of(&**source) else { continue };
        let schema = file.schema();
        let shared = |column, _: &Shared| Shared {
            evidence: pooled.get(&key(schema, column)).cloned(),
            is_text: false,
        };
        *source = file.with_schema(schema.sharing(shared));
    }
    Ok(())
}
