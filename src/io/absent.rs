//! The option `allow_empty`, with which a path or a pattern may lead to no file.

use std::sync::Arc;

use super::listed::Listing;
use super::{FileSource, ReadContext};
use crate::data::Type;
use crate::plan::STDIN;
use crate::storage::existing_files;
use crate::{Error, Result};

/// Those of `paths` that lead to a file.
pub(super) fn paths_with_files(paths: &[String], context: ReadContext) -> Result<Vec<String>> {
    if context.tracking.is_some() {
        // Its columns would change with the first file.
        return Err(Error::unsupported("`allow_empty` in a materialised view"));
    }
    let mut present = Vec::new();
    for path in paths {
        let files = || existing_files(context.storage, std::slice::from_ref(path), context.run);
        if path == STDIN || !files()?.is_empty() {
            present.push(path.clone());
        }
    }
    Ok(present)
}

/// A table needs a column, and this is the one that DuckDB gives it.
pub(super) fn table_of_no_files() -> Arc<dyn FileSource> {
    Listing::<bool>::of(&[]).column("empty", Type::Boolean, |row| Some(*row)).finish()
}
