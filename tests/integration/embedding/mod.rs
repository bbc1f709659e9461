//! What a service author uses: plans, parameters, functions of one's own, and policies.

mod extensions;
mod parameters;
mod plans;
mod policy;
mod rules;
mod streams;
mod trees;

use sipql::{Format, Query, Result, Writer};

fn csv(query: Result<Query>) -> Result<String> {
    let mut batches = query?.run();
    let mut writer = Writer::new(Vec::new(), Format::Csv, batches.schema()?).unwrap();
    batches.try_for_each(|batch| batch.map(|batch| writer.write(&batch).unwrap()))?;
    Ok(String::from_utf8(writer.finish().unwrap()).unwrap())
}

/// The rows without their header, or the message.
fn outcome(query: Result<Query>) -> String {
    csv(query).map_or_else(
        |error| error.message().to_owned(),
        |csv| csv.split_once('\n').unwrap().1.trim_end().to_owned(),
    )
}
