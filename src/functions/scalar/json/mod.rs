//! Functions of JSON. Wherever they take a document, text will do.
//!
//! `query` reads the value at a path and `edit` changes it. `build` makes and merges documents,
//! `reshape` tidies and compares them, `structure` describes their types, and `walk` lists their
//! values for `json_each` and `json_tree`.

mod build;
mod edit;
mod query;
mod reshape;
mod structure;
mod walk;

use super::Scalars;

pub(super) fn register(functions: &mut Scalars) {
    query::register(functions);
    build::register(functions);
    edit::register(functions);
    reshape::register(functions);
    structure::register(functions);
    walk::register(functions);
}
