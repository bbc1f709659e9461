//! How deeply a type may be nested in Arrow IPC: in files, streams, spills and checkpoints.
//!
//! Arrow's writers take any depth, and its readers do not. So a schema is checked before it is
//! written, or it could not be read back.

use arrow::datatypes::{DataType, Schema};

use super::interchange::children;
use crate::{Error, Result};

/// The most lists and structs around a value. A map counts twice, as a list of structs.
///
/// Arrow's readers follow 64 nested tables of metadata, of which the message, the schema, the
/// innermost field and its type take four.
const MAX_IPC_DEPTH: usize = 60;

pub(crate) fn too_deep_for_ipc() -> Error {
    Error::limit(format!(
        "a type can be nested at most {MAX_IPC_DEPTH} levels deep to be stored as Arrow"
    ))
}

/// Refuses a schema that Arrow's readers would refuse.
pub(crate) fn check_ipc_depth(schema: &Schema) -> Result<()> {
    let all_fit = schema.fields().iter().all(|field| fits(field.data_type(), MAX_IPC_DEPTH));
    if all_fit { Ok(()) } else { Err(too_deep_for_ipc()) }
}

/// Whether `data_type` has at most `levels` levels of nesting.
fn fits(data_type: &DataType, levels: usize) -> bool {
    match data_type {
        // The type of the keys lies one table deeper than that of the values.
        DataType::Dictionary(_, values) => levels > 0 && fits(values, levels),
        _ => children(data_type)
            .into_iter()
            .all(|child| levels > 0 && fits(child.data_type(), levels - 1)),
    }
}
