//! Markdown, which is only written.

pub(super) mod writer;
