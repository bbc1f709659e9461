//! Hints for what people type by habit from other engines, and sipql writes another way.

pub(super) fn for_statement(first_word: &str) -> Option<String> {
    first_word.eq_ignore_ascii_case("show").then(|| CATALOG.to_owned())
}

const CATALOG: &str = "SHOW TABLES lists the tables, and DESCRIBE t the columns of one";

/// For a table function too.
pub(super) fn for_function(name: &str) -> Option<String> {
    let hint = match name {
        "to_date" | "str_to_date" | "parse_date" => "use strptime(text, '%d/%m/%Y')::DATE",
        "to_char" | "date_format" | "format_date" => "use strftime(time, '%Y-%m'), or format",
        "to_number" => "use CAST(text AS DOUBLE)",
        "btrim" => "use trim",
        "nvl" => "use coalesce",
        _ => return None,
    };
    Some(hint.to_owned())
}

pub(super) fn for_column(name: &str) -> Option<&'static str> {
    match name.to_ascii_lowercase().as_str() {
        "filename" => Some("only a file has one, and a followed one only with filename => true"),
        "rowid" => Some("number the rows with row_number() OVER ()"),
        _ => None,
    }
}

pub(super) fn for_schema(name: &str) -> Option<String> {
    name.eq_ignore_ascii_case("pg_catalog").then(|| CATALOG.to_owned())
}
