//! Functions of JSON. Wherever they take a document, text will do.

mod build;
mod edit;
mod query;
mod structure;
mod walk;

use super::Scalars;

pub(super) fn register(functions: &mut Scalars) {
    query::register(functions);
    build::register(functions);
    edit::register(functions);
    structure::register(functions);
    walk::register(functions);
}
