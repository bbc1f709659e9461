//! The records of a piece that count, whether its input is read once or followed.

use super::chunk::{Chunk, Splitter};
use super::convert::Converter;
use super::options::Options;
use super::schema::Schema;
use super::shape::Shape;
use super::tape::Kind;
use crate::Result;
use crate::functions::Environment;
use crate::io::cutter::Piece;

/// Under `ignore_errors`, a record that is no object is left out if types are given for its keys.
pub(super) fn split(splitter: &Splitter, options: &Options, piece: Piece) -> Result<Chunk> {
    let mut chunk = splitter.split(piece)?;
    if options.ignores_errors && options.has_records.unwrap_or(options.declares_keys()) {
        let has_no_keys =
            |&row: &usize| !matches!(chunk.record(row).kind(), Kind::Object | Kind::Null);
        chunk.skip(&Vec::from_iter((0..chunk.rows()).filter(has_no_keys)));
    }
    Ok(chunk)
}

/// Leaves out each record that does not fit a given type, whether or not a query uses that key.
pub(super) fn skip_misfits(
    chunk: &mut Chunk,
    schema: &Schema,
    options: &Options,
    environment: &Environment,
) {
    chunk
        .skip(&Converter { chunk, environment, inference: &options.inference }.misfit_rows(schema));
}

pub(super) fn observe(shape: &mut Shape, chunk: &Chunk, options: &Options) {
    (0..chunk.rows()).for_each(|row| shape.observe_record(chunk.record(row), &options.inference));
}
