//! Functions of text and blobs. Lengths and positions count Unicode code points.

mod build;
mod concat;
mod display;
mod edit;
mod encoding;
mod format;
mod haystack;
mod like;
mod paths;
mod prepared;
mod re2;
mod regexp;
mod search;
mod similarity;
mod slice;
#[cfg(test)]
mod tests;
mod wildcard;

use super::Scalars;

pub(super) fn register(functions: &mut Scalars) {
    concat::register(functions);
    display::register(functions);
    edit::register(functions);
    encoding::register(functions);
    format::register(functions);
    like::register(functions);
    paths::register(functions);
    regexp::register(functions);
    search::register(functions);
    similarity::register(functions);
    slice::register(functions);
}
