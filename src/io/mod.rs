//! Files in and out: a folder per format.

pub(crate) mod arrow;
mod csv;
mod json;
mod markdown;
mod open;
pub(crate) mod output;
mod pipe;
mod positioned;
mod rows;
pub mod text;

pub(crate) use open::{Input, Opened, unreadable};
pub(crate) use pipe::Pipe;
