//! Keeps `docs/functions.md` the same as the registries.

use std::{env, fs};

use super::listing::{Entry, entries};

const INTRODUCTION: &str = "\
# Functions

This page is generated: `UPDATE_DOCS=1 cargo test --lib reference` rewrites it.

Names ignore case, and `x.f(y)` is `f(x, y)`. `T`, `K` and `V` stand for any type.
`FROM functions()` gives the tables below as rows.

A lambda is also written `lambda x: e`. One more parameter, as in `(x, i) -> e`, is the element's
position, from 1. `[e FOR x IN list IF test]` gives `e` for each element that passes; `IF` is optional.
";

fn section(title: &str, kind: &str) -> String {
    let mut entries: Vec<_> = entries().filter(|entry| entry.kind == kind).collect();
    entries.sort_by_key(|entry| (entry.name.starts_with(char::is_alphabetic), entry.name));
    let rows: String = entries.iter().map(row).collect();
    format!("\n## {title}\n\n| forms | result |\n| --- | --- |\n{rows}")
}

fn row(entry: &Entry) -> String {
    let forms: Vec<String> = entry.forms.iter().map(|form| format!("`{form}`")).collect();
    let result = match entry.aliases {
        [] => entry.doc.to_owned(),
        aliases => format!("{} Also `{}`.", entry.doc, aliases.join("`, `")),
    };
    let [forms, result] = [forms.join("<br>"), result].map(|cell| cell.replace('|', "\\|"));
    format!("| {forms} | {result} |\n")
}

#[test]
fn the_reference_is_current() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/functions.md");
    let sections = [
        section("Special forms", "special"),
        section("Scalar functions and operators", "scalar"),
        section("Aggregates", "aggregate"),
        section("Window functions", "window"),
        section("Table functions", "table"),
    ];
    let page = INTRODUCTION.to_owned() + &sections.concat();
    if env::var_os("UPDATE_DOCS").is_some() {
        fs::write(path, &page).unwrap();
    }
    let is_current = fs::read_to_string(path).unwrap().lines().eq(page.lines());
    assert!(is_current, "docs/functions.md is stale: run this test with UPDATE_DOCS=1");
}
