//! The options of COPY for CSV and TSV.

use super::writer::Style;
use crate::data::Field;
use crate::io::copy::{Exporter, Given, Layout, Syntax, TextOptions, positions};
use crate::plan::Setting;
use crate::{Error, Result};

pub(super) const OPTIONS: &[&[&str]] = &[
    &["delimiter", "delim", "sep", "separator"],
    &["escape"],
    &["escape_formulas"],
    &["force_quote"],
    &["header"],
    &["null", "nullstr"],
    &["quote"],
];

pub(super) fn exporter(layout: Layout, given: &mut Given) -> Result<Box<dyn Exporter>> {
    let delimiter = if layout.name == "tsv" { '\t' } else { ',' };
    let syntax = Syntax::Csv(style(given, delimiter, layout.fields)?);
    Ok(Box::new(TextOptions::new(syntax, layout, given)?))
}

fn style(given: &mut Given, delimiter: char, fields: &[Field]) -> Result<Style> {
    let usual = Style::delimited_by(delimiter);
    let delimiter = |option: &Setting| match option.text()? {
        "\\t" => Ok("\t".to_owned()),
        text if text.is_empty() || text.contains(['\n', '\r']) => {
            Err(option.must_be("one or more characters, with no line end"))
        }
        text => Ok(text.to_owned()),
    };
    let quoted = |option: &Setting| match option.text() {
        Ok("*") => Ok((0..fields.len()).collect()),
        _ => positions(option, fields),
    };
    let mut style = Style {
        delimiter: given.read("delimiter", delimiter)?.unwrap_or(usual.delimiter),
        quote: given.read("quote", character)?.unwrap_or(usual.quote),
        escape: given.read("escape", character)?.flatten(),
        null: given.read("null", Setting::text)?.unwrap_or_default().to_owned(),
        has_header: given.flag("header", true)?,
        always_quoted: given.read("force_quote", quoted)?.unwrap_or_default(),
        escapes_formulas: given.flag("escape_formulas", false)?,
    };
    style.always_quoted.sort_unstable();
    let Style { delimiter, quote, escape, null, .. } = &style;
    if delimiter.bytes().any(|byte| [*quote, *escape].contains(&Some(byte))) {
        return Err(Error::value("the delimiter must differ from the quote and the escape"));
    }
    let breaks_a_field = |byte| matches!(byte, b'\n' | b'\r') || Some(byte) == *quote;
    if null.contains(delimiter) || null.bytes().any(breaks_a_field) {
        return Err(Error::value(
            "the text for NULL cannot hold the delimiter, the quote or a line end",
        ));
    }
    Ok(style)
}

/// `None` for the empty text.
fn character(option: &Setting) -> Result<Option<u8>> {
    match option.text()?.as_bytes() {
        [] => Ok(None),
        &[byte] if !matches!(byte, b'\n' | b'\r') => Ok(Some(byte)),
        _ => Err(option.must_be("one ASCII character that is no line end")),
    }
}
