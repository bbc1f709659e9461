//! Makes a chunk of a text: by the vector path if it can, and otherwise by the plain path.

use std::sync::Arc;

use super::chunk::Chunk;
use super::field::Depth;
use super::plain;
use super::text::{Fault, Text};
use crate::io::csv::rows::Shape;

impl Chunk {
    /// The complete records of `text`.
    pub fn parse(text: Text, shape: &Arc<Shape>) -> Result<Self, Fault> {
        let chunk = match Self::parse_quickly(text.clone(), shape, Depth::Fields) {
            Some(chunk) => chunk,
            None => plain::parse(text, shape)?,
        };
        let limit = shape.dialect.max_record_bytes;
        if chunk.text.range.len() > limit {
            let starts = (0..chunk.rows()).map(|row| chunk.offset_of(row));
            let bounds: Vec<usize> = starts.chain([chunk.end, chunk.text.range.end]).collect();
            if let Some(record) = bounds.windows(2).find(|record| record[1] - record[0] > limit) {
                return Err(Fault::too_long(record[0], limit));
            }
        }
        Ok(chunk)
    }
}
