//! Files in and out: a folder per format.

pub(crate) mod arrow;
mod positioned;
