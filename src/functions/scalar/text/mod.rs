//! Functions of text and blobs. Lengths and positions count Unicode code points.
//!
//! `slice` measures and cuts text, `edit` rewrites it, and `concat` joins it. `search` finds plain
//! text, `like` matches the patterns of `wildcard`, and `regexp` matches the regular expressions
//! that `re2` compiles to a `searcher`, with a `simple_groups` or `long_search` for when it may
//! have to be stopped. `format` fills templates, `display` draws sizes and bars, `encoding`
//! converts to and from bytes, `paths` splits file paths, and `similarity` (with `short_text`)
//! compares two texts.
//!
//! The kernels make their results with `build`, compile each pattern once with `prepared`, and
//! search a whole column at a time with `haystack`.

mod build;
mod concat;
mod display;
mod edit;
mod encoding;
mod format;
mod haystack;
mod like;
mod long_search;
mod paths;
mod prepared;
mod re2;
mod regexp;
mod search;
mod searcher;
mod short_text;
mod similarity;
mod simple_groups;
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
