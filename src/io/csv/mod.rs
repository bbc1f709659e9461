//! CSV and TSV.

pub(super) mod writer;
