//! Between timestamps and text in a given format.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, StringViewBuilder};

use super::{Scalars, TIMESTAMPS, with_text};
use crate::data::Type::{self, Timestamp, TimestampTz, Varchar};
use crate::data::room::Made;
use crate::data::{Foreign, NANOS_PER_MICRO, Vector};
use crate::error::quoted;
use crate::functions::calendar::{Format, instant_of};
use crate::functions::cast::OnFailure;
use crate::functions::coercion::Operand;
use crate::functions::{Call, Signature};
use crate::{Error, Result};

const MICRO: i128 = NANOS_PER_MICRO as i128;

const STRPTIME: &str = "(VARCHAR, format or list of formats) -> TIMESTAMP [WITH TIME ZONE]";

pub(super) fn register(functions: &mut Scalars) {
    let function =
        functions.add("strftime", "A date or timestamp as text, in a format like `%d/%m/%Y`.");
    for ty in TIMESTAMPS {
        function.form([ty.clone(), Varchar], Varchar, strftime).form(
            [Varchar, ty],
            Varchar,
            strftime,
        );
    }
    functions
        .add(
            "strptime",
            "The timestamp that text gives in a format, or in the first of a list that fits.",
        )
        .generic(STRPTIME, strptime_signature, |call| strptime(call, OnFailure::Error));
    functions.add("try_strptime", "As `strptime`, but NULL for text that does not fit.").generic(
        STRPTIME,
        strptime_signature,
        |call| strptime(call, OnFailure::Null),
    );
}

fn strftime(call: &Call) -> Result<ArrayRef> {
    // The format may come first or second.
    let value_index = if call.types[0] == Varchar { 1 } else { 0 };
    let zone = (call.types[value_index] == TimestampTz).then_some(call.environment.time_zone);
    with_text(call, 1 - value_index, |format, call| {
        let format = Format::new(format)?;
        let mut made = Made::default();
        let mut texts = StringViewBuilder::with_capacity(call.rows);
        let mut text = String::new();
        for row in 0..call.rows {
            let Some(timestamp) = call.args[value_index].get(row) else {
                texts.append_null();
                continue;
            };
            text.clear();
            format.write(timestamp, zone, &mut text);
            made.add(text.len())?;
            texts.append_value(&text);
        }
        Ok(Arc::new(texts.finish()))
    })
}

/// The formats decide the type of the result, so they must be constant.
fn strptime_signature(operands: &[Operand]) -> Result<Option<Signature>> {
    let [text, formats] = operands else { return Ok(None) };
    let is_text = |ty: &Type| matches!(ty, Varchar | Type::Null);
    if !is_text(&text.ty) || !is_text(formats.ty.element().unwrap_or(&formats.ty)) {
        return Ok(None);
    }
    let Some(constant) = &formats.constant else {
        return Err(Error::types("the format of `strptime` must be a constant"));
    };
    let formats_given = formats_in(constant)?;
    let has_zone = formats_given.iter().any(|(_, format)| format.has_zone());
    let mut returns = if has_zone { TimestampTz } else { Timestamp };
    if formats_given.iter().any(|(_, format)| format.has_nanos()) {
        returns = Foreign::in_nanos(&returns).map_or(returns, Type::Foreign);
    }
    Ok(Some(Signature::new([Varchar, formats.ty.clone()], returns)))
}

/// Each format, with its text, in the first row of a text or a list of texts. NULLs are left out.
fn formats_in(formats: &Vector) -> Result<Vec<(String, Format)>> {
    let texts = match formats.array.as_list_opt::<i32>() {
        Some(lists) if formats.array.is_valid(0) => lists.value(0),
        _ => formats.array.slice(0, 1),
    };
    let texts = texts.as_string_view_opt().into_iter().flatten().flatten();
    texts.map(|text| Ok((text.to_owned(), Format::new(text)?))).collect()
}

fn strptime(call: &Call, on_failure: OnFailure) -> Result<ArrayRef> {
    let formats = formats_in(&call.args[1])?;
    let has_zone = call.returns.nearest() == TimestampTz;
    let in_nanos = |text: &str| {
        let reading = formats.iter().find_map(|(_, format)| format.read_finely(text));
        let nanos = reading.and_then(|((local, offset), leftover)| {
            let micros = match has_zone {
                true => instant_of((local, offset), call.environment.time_zone)?,
                false => local,
            };
            Some(i128::from(micros) * MICRO + i128::from(leftover))
        });
        if nanos.is_some() || on_failure == OnFailure::Null {
            return Ok(nanos);
        }
        let tried: Vec<String> = formats.iter().map(|(text, _)| quoted(text)).collect();
        let message =
            format!("{} is not a timestamp in the format {}", quoted(text), tried.join(" or "));
        Err(Error::value(message).with_hint("`try_strptime` gives NULL for such text".to_owned()))
    };
    match call.returns {
        Type::Foreign(_) => call.map1(in_nanos),
        _ => call.map1(|text| Ok(in_nanos(text)?.map(|nanos| (nanos / MICRO) as i64))),
    }
}
