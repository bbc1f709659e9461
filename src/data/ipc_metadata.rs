//! Parses the metadata of Arrow's IPC format, with types nested deeper than Arrow's readers allow.
//!
//! Arrow takes that limit in a type of `flatbuffers`, and moves to a new major version of that crate
//! in minor releases of its own. A dependency of ours on it would then break every build without
//! our lock file, so its types are inferred and never named.

use std::fmt::Display;

use arrow::ipc::{Footer, Message, root_as_footer_with_opts, root_as_message_with_opts};

pub(crate) fn parse_message(bytes: &[u8], max_depth: usize) -> Result<Message<'_>, impl Display> {
    let mut options = default_options_of(root_as_message_with_opts);
    options.max_depth = max_depth;
    root_as_message_with_opts(&options, bytes)
}

pub(crate) fn parse_footer(bytes: &[u8], max_depth: usize) -> Result<Footer<'_>, impl Display> {
    let mut options = default_options_of(root_as_footer_with_opts);
    options.max_depth = max_depth;
    root_as_footer_with_opts(&options, bytes)
}

fn default_options_of<'a, Options: Default + 'a, Parsed>(
    _parse: impl Fn(&'a Options, &'a [u8]) -> Parsed,
) -> Options {
    Options::default()
}
