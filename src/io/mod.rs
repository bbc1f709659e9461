//! Files in and out: a folder per format.

pub(crate) mod arrow;
mod csv;
mod json;
mod markdown;
pub(crate) mod output;
mod positioned;
mod rows;
pub mod text;
