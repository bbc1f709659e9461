//! The error for a change to a file, whose hint is the COPY that has the same effect.

use sqlparser::ast;

use super::target::sides;
use crate::Error;
use crate::data::sql_string;
use crate::sql::binder::statement::define::as_sql;
use crate::sql::parser::change::{Change, ChangeKind, Choice};
use crate::storage::{Storage, is_several, is_url};

pub(super) fn refusal_of_file(path: &str, change: &Change) -> Error {
    let written = &change.table;
    let is_named = written.to_string().trim_matches(['\'', '"']) != path;
    let what = if is_named {
        format!("`{written}` is the file {path}")
    } else {
        format!("{path} is a file")
    };
    let alias = change.alias.as_ref().map_or(String::new(), |alias| format!(" AS {alias}"));
    let table = format!("{written}{alias}");
    let query = match &change.kind {
        ChangeKind::Update(assignments, choice) => updated(&table, assignments, choice),
        ChangeKind::Delete(choice) => remaining(&table, choice),
        ChangeKind::Insert(_) | ChangeKind::Merge(_) => {
            let hint = format!("make a table of it first: CREATE TABLE copy AS FROM {written}");
            return Error::types(format!("{what}, and takes no rows")).with_hint(hint);
        }
    };
    let with = change.with.as_ref().map_or(String::new(), |with| format!("{with} "));
    let is_one_file = !is_url(path) && !is_several(&Storage::unrestricted(), path);
    let destination = sql_string(if is_one_file { path } else { "changed.parquet" });
    let hint = format!("write it anew: COPY ({with}{query}) TO {destination}");
    Error::types(format!("{what}, whose rows cannot be changed in place")).with_hint(hint)
}

/// The FROM and WHERE of a subquery over the other tables, if there are any.
fn matches(choice: &Choice) -> Option<String> {
    let others = Vec::from_iter(choice.others.iter().map(ToString::to_string)).join(", ");
    let condition = choice.condition.as_ref().map_or("true".to_owned(), as_sql);
    (!others.is_empty()).then(|| format!("FROM {others} WHERE {condition}"))
}

/// What is true of a row that is chosen, unless all are.
fn test(choice: &Choice) -> Option<String> {
    let has_a_match = matches(choice).map(|matches| format!("EXISTS ({matches})"));
    has_a_match.or_else(|| choice.condition.as_ref().map(as_sql))
}

fn remaining(table: &str, choice: &Choice) -> String {
    match test(choice) {
        Some(test) => format!("FROM {table} WHERE ({test}) IS NOT TRUE"),
        None => format!("FROM {table} LIMIT 0"),
    }
}

fn updated(table: &str, assignments: &[ast::Assignment], choice: &Choice) -> String {
    let replacement = |(column, value): (&ast::ObjectName, &ast::Expr)| {
        let value = match matches(choice) {
            Some(matches) => format!("(SELECT {} {matches} LIMIT 1)", as_sql(value)),
            None => as_sql(value),
        };
        match test(choice) {
            Some(test) => format!("CASE WHEN {test} THEN {value} ELSE {column} END AS {column}"),
            None => format!("{value} AS {column}"),
        }
    };
    let pairs = assignments.iter().map(sides).flat_map(|(names, values)| names.iter().zip(values));
    let replacements = Vec::from_iter(pairs.map(replacement)).join(", ");
    format!("SELECT * REPLACE ({replacements}) FROM {table}")
}
