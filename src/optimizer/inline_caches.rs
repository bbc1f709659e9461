//! Puts a shared plan that is read only once in the place of its reader, where filters and limits
//! can reach it, and drops one that is never read.

use foldhash::HashMap;

use super::Context;
use crate::plan::{ColumnId, Plan};

pub(super) fn inline_caches(plan: Plan, _: &Context) -> Plan {
    let mut readers = HashMap::default();
    count_readers(&plan, &mut readers);
    inline(plan, &readers, &mut HashMap::default())
}

/// Readers inside a shared plan that nothing reads do not count.
fn count_readers(plan: &Plan, readers: &mut HashMap<ColumnId, usize>) {
    match plan {
        Plan::Cached { name, .. } => *readers.entry(name.id).or_default() += 1,
        Plan::Cache { name, shared, body } => {
            count_readers(body, readers);
            if readers.contains_key(&name.id) {
                count_readers(shared, readers);
            }
        }
        other => other.inputs().into_iter().for_each(|input| count_readers(input, readers)),
    }
}

/// `waiting` has each shared plan that has been taken out, until its one reader is reached.
fn inline(
    plan: Plan,
    readers: &HashMap<ColumnId, usize>,
    waiting: &mut HashMap<ColumnId, Plan>,
) -> Plan {
    match plan {
        Plan::Cache { name, shared, body }
            if readers.get(&name.id).is_none_or(|count| *count == 1) =>
        {
            waiting.insert(name.id, *shared);
            inline(*body, readers, waiting)
        }
        Plan::Cached { name, columns } => match waiting.remove(&name.id) {
            Some(shared) => inline(shared, readers, waiting).shown_as(columns),
            None => Plan::Cached { name, columns },
        },
        other => other.map_inputs(|input| inline(input, readers, waiting)),
    }
}
