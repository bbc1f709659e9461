//! Functions of JSON. Wherever they take a document, text will do.

mod build;
mod query;

use super::Scalars;

pub(super) fn register(functions: &mut Scalars) {
    query::register(functions);
    build::register(functions);
}
