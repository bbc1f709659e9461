//! Functions of text.

use super::Scalars;
use crate::data::Type::{Boolean, Varchar};

pub(super) fn register(functions: &mut Scalars) {
    functions
        .add("starts_with", "Whether the text begins with the prefix.")
        .aliases(&["prefix", "^@"])
        .form([Varchar, Varchar], Boolean, |call| {
            call.map2(|text: &str, prefix: &str| text.starts_with(prefix))
        });
}
