//! The options of COPY for CSV and TSV.

use super::writer::Style;
use crate::data::Field;
use crate::io::copy::{Charset, Exporter, Given, Layout, Syntax, TextOptions, positions};
use crate::plan::Setting;
use crate::{Error, Result};

pub(super) const OPTIONS: &[&[&str]] = &[
    &["bom"],
    &["decimal_separator"],
    &["encoding"],
    &["new_line"],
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
    let wants_mark = given.read("bom", Setting::boolean)?;
    // Only a spreadsheet needs the mark.
    let is_for_a_spreadsheet = wants_mark == Some(true);
    let syntax = Syntax::Csv(style(given, delimiter, is_for_a_spreadsheet, layout.fields)?);
    let mut options = TextOptions::new(syntax, layout, given)?;
    options.charset = Charset::new(given, wants_mark)?;
    Ok(Box::new(options))
}

fn style(
    given: &mut Given,
    delimiter: char,
    is_for_a_spreadsheet: bool,
    fields: &[Field],
) -> Result<Style> {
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
        escapes_formulas: given.flag("escape_formulas", is_for_a_spreadsheet)?,
        line_end: given.read("new_line", line_end)?.unwrap_or(usual.line_end),
        has_decimal_comma: given.read("decimal_separator", is_a_comma)?.unwrap_or(false),
    };
    style.always_quoted.sort_unstable();
    let Style { delimiter, quote, escape, null, .. } = &style;
    if delimiter.bytes().any(|byte| [*quote, *escape].contains(&Some(byte))) {
        return Err(Error::value("the delimiter must differ from the quote and the escape"));
    }
    if style.has_decimal_comma && quote.is_none() && delimiter.contains(',') {
        return Err(Error::value("a decimal comma needs quotes, or another delimiter"));
    }
    let breaks_a_field = |byte| matches!(byte, b'\n' | b'\r') || Some(byte) == *quote;
    if null.contains(delimiter) || null.bytes().any(breaks_a_field) {
        return Err(Error::value(
            "the text for NULL cannot hold the delimiter, the quote or a line end",
        ));
    }
    Ok(style)
}

/// DuckDB takes the characters, or their escapes.
fn line_end(option: &Setting) -> Result<&'static str> {
    match option.text()? {
        "\n" | "\\n" => Ok("\n"),
        "\r\n" | "\\r\\n" => Ok("\r\n"),
        "\r" | "\\r" => Ok("\r"),
        _ => Err(option.must_be(r"'\n', '\r\n' or '\r'")),
    }
}

fn is_a_comma(option: &Setting) -> Result<bool> {
    match option.text()? {
        separator @ ("," | ".") => Ok(separator == ","),
        _ => Err(option.must_be("',' or '.'")),
    }
}

/// `None` for the empty text.
fn character(option: &Setting) -> Result<Option<u8>> {
    match option.text()?.as_bytes() {
        [] => Ok(None),
        &[byte] if !matches!(byte, b'\n' | b'\r') => Ok(Some(byte)),
        _ => Err(option.must_be("one ASCII character that is no line end")),
    }
}
