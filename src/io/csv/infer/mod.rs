//! Works out the type of each column from its values.
//!
//! Each `cell` is a `number`, a `moment` or something else. The `evidence` of a column sums up its
//! cells, and the `verdict` on that is a `reading` that fits them all, or a `doubt` that leaves the
//! column unsettled. The `schema` has those of a whole file, with the types that were `declared`
//! and under the user's `restrictions`.

mod cell;
mod declared;
mod doubt;
mod evidence;
mod moment;
mod number;
mod reading;
mod restrictions;
mod schema;
mod verdict;

pub(super) use cell::{Cell, inside_formula, is_among, is_measure, is_missing_mark};
pub(super) use evidence::Evidence;
pub(in crate::io) use moment::{format_of, is_date_out_of_order};
pub(super) use number::{DecimalMark, Figure};
pub(in crate::io) use reading::formatted;
pub(super) use reading::{Reading, Spellings, Value};
pub(super) use restrictions::Restrictions;
pub(super) use schema::{SavedSchema, Schema, Shared, misfit_at};

use crate::data::Type;

/// The type of a column of these values, each of which a CAST can read.
pub(in crate::io) fn type_of_texts<'a>(texts: impl Iterator<Item = &'a str> + Clone) -> Type {
    let spellings = Spellings::default();
    let fits = |reading: &Reading| {
        texts.clone().all(|text| reading.value(text, &spellings).is_some())
            && texts.clone().next().is_some()
    };
    [Reading::Integer, Reading::Date, Reading::Timestamp, Reading::Boolean]
        .into_iter()
        .find(fits)
        .map_or(Type::Varchar, |reading| reading.ty(&spellings))
}
