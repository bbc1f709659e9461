//! The type of some JSON values that a query has taken out of their records, by the rules that give
//! a key of a file its type.

use arrow::array::StringViewArray;

use super::chunk::Splitter;
use super::inference::USUAL_INFERENCE;
use super::layout::Layout;
use super::shape::{Outline, Shape};
use crate::Result;
use crate::data::Type;
use crate::io::cutter::{LONGEST_POSSIBLE_RECORD, Piece, Place};

#[derive(Default)]
pub(crate) struct JsonScalars(Shape);

impl JsonScalars {
    pub fn observe(&mut self, values: &StringViewArray) -> Result<()> {
        let lines: String = values.iter().flatten().flat_map(|json| [json, "\n"]).collect();
        let splitter = Splitter {
            path: String::new(),
            layout: Layout::Series,
            rule: Layout::Series.rule(LONGEST_POSSIBLE_RECORD),
            ignores_errors: false,
        };
        let chunk = splitter.split(Piece { bytes: lines.into_bytes(), place: Place::default() })?;
        for row in 0..chunk.rows() {
            self.0.observe_record(chunk.record(row), &USUAL_INFERENCE);
        }
        Ok(())
    }

    /// JSON if there is an array or an object among them, or if no one type holds them all.
    pub fn ty(&self) -> Type {
        match self.0.outline() {
            Outline::Nothing => Type::Null,
            Outline::Flat(ty) => ty,
            Outline::Array(_) | Outline::Object(_) | Outline::TooManyKeys => Type::Json,
        }
    }
}
