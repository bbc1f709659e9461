//! JSON.

pub(super) mod writer;
