//! The options that restrict a column without giving its type: `auto_type_candidates` and
//! `force_not_null`.

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::compute::kernels::cmp::distinct;

use crate::data::{Field, Type, array_of, same_name};
use crate::functions::Environment;
use crate::functions::cast::{OnFailure, cast};
use crate::io::csv::scan::Misfit;
use crate::plan::{Setting, SettingValue};
use crate::{Error, Result};

#[derive(Clone, Debug, Default)]
pub(in crate::io::csv) struct Restrictions {
    /// The types that a column may be inferred as, besides text. `None` allows all.
    candidates: Option<Vec<Type>>,
    /// The columns in which no field is NULL.
    not_null: Vec<String>,
}

fn can_be_a_candidate(ty: &Type) -> bool {
    use Type::{Boolean, Date, Time, Timestamp, TimestampTz, Varchar};
    ty.is_numeric() || matches!(ty, Boolean | Date | Time | Timestamp | TimestampTz | Varchar)
}

fn candidates_in(option: &Setting, fields: &[Field]) -> Result<Vec<Type>> {
    if fields.is_empty() || fields.iter().any(|field| !field.name.is_empty()) {
        return Err(option.must_be("a list of types, such as ['BIGINT', 'DATE']"));
    }
    if let Some(field) = fields.iter().find(|field| !can_be_a_candidate(&field.ty)) {
        let wanted = format!("numbers, dates, times, BOOLEAN or VARCHAR, and not {}", field.ty);
        return Err(option.must_be(&wanted));
    }
    Ok(fields.iter().map(|field| field.ty.clone()).collect())
}

/// How well `candidate` suits values that were inferred as `inferred`. The least is the best.
///
/// The evidence has no range of values, so among integers the widest is the safest.
fn rank(candidate: &Type, inferred: &Type) -> Option<u8> {
    Some(match (inferred, candidate) {
        _ if candidate == inferred => 0,
        (Type::BigInt, Type::HugeInt) => 1,
        (Type::BigInt, Type::Integer) => 2,
        (Type::BigInt, Type::SmallInt) => 3,
        (Type::BigInt, _) if candidate.is_integer() => 4,
        (Type::BigInt | Type::Double, Type::Double) => 5,
        (Type::BigInt | Type::Double, Type::Decimal { .. }) => 6,
        (Type::BigInt | Type::Double, Type::Float) => 7,
        (Type::Date, Type::Timestamp) => 1,
        (Type::Date | Type::Timestamp, Type::TimestampTz) => 2,
        _ => return None,
    })
}

impl Restrictions {
    /// Takes `option` if it is one of these.
    pub fn take(&mut self, option: &Setting) -> Result<bool> {
        match (option.name.as_str(), &option.value) {
            ("auto_type_candidates", SettingValue::Types(fields)) => {
                self.candidates = Some(candidates_in(option, fields)?)
            }
            ("force_not_null", _) => self.not_null = option.texts()?,
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// The name of one that is given, if any is.
    pub fn given_option(&self) -> Option<&'static str> {
        let candidates = self.candidates.is_some().then_some("auto_type_candidates");
        candidates.or((!self.not_null.is_empty()).then_some("force_not_null"))
    }

    pub fn allows_only_text(&self) -> bool {
        self.candidates.as_ref().is_some_and(|all| all.iter().all(|ty| *ty == Type::Varchar))
    }

    /// The type for values that were inferred as `inferred`, or `None` if they must stay text.
    pub(super) fn candidate_for(&self, inferred: Type) -> Option<Type> {
        let Some(candidates) = &self.candidates else { return Some(inferred) };
        // TIMESTAMP stands for TIMESTAMP_NS too, which keeps the last digits.
        if candidates.contains(&inferred.nearest()) {
            return Some(inferred);
        }
        let ranked = candidates.iter().filter_map(|ty| Some((rank(ty, &inferred)?, ty)));
        ranked.min_by_key(|(rank, _)| *rank).map(|(_, ty)| ty.clone())
    }

    pub(super) fn forbids_null(&self, column: &str) -> bool {
        self.not_null.iter().any(|name| same_name(name, column))
    }

    /// Fails if `force_not_null` has a name that is none of `columns`.
    pub(super) fn check_names(&self, columns: &[String]) -> Result<()> {
        let is_known = |name: &str| columns.iter().any(|column| same_name(column, name));
        let Some(name) = self.not_null.iter().find(|name| !is_known(name)) else { return Ok(()) };
        Err(Error::name(format!("`force_not_null` names `{name}`, but there is no such column"))
            .suggesting(name, columns.iter().map(String::as_str)))
    }
}

/// `values` of type `inferred` as values of its `candidate`. One that this would change is a
/// misfit, but for the digits that a FLOAT is known to lose.
pub(super) fn as_candidate(
    values: &ArrayRef,
    inferred: &Type,
    candidate: &Type,
    environment: &Environment,
) -> Result<ArrayRef, Misfit> {
    let try_cast = |values: &ArrayRef, from: &Type, to: &Type| {
        cast(values, from, to, OnFailure::Null, environment).map_err(|_| Misfit(0))
    };
    let converted = try_cast(values, inferred, candidate)?;
    let changed_row = if *candidate == Type::Float {
        (0..values.len()).find(|&row| converted.is_null(row) && values.is_valid(row))
    } else {
        let restored = try_cast(&converted, candidate, inferred)?;
        let is_changed = distinct(values, &restored).map_err(|_| Misfit(0))?;
        is_changed.values().set_indices().next()
    };
    changed_row.map_or(Ok(converted), |row| Err(Misfit(row)))
}

/// `values` with the empty text for each NULL. In any other type than text, a NULL is a misfit.
pub(super) fn without_nulls(values: ArrayRef, ty: &Type) -> Result<ArrayRef, Misfit> {
    let Some(first_null) = (0..values.len()).find(|&row| values.is_null(row)) else {
        return Ok(values);
    };
    if *ty != Type::Varchar {
        return Err(Misfit(first_null));
    }
    Ok(array_of(values.as_string_view().iter().map(|text| Some(text.unwrap_or_default()))))
}
