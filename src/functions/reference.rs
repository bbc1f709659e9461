//! Keeps `docs/functions.md` the same as the registries.

use std::{env, fs};

use super::aggregate::AGGREGATES;
use super::scalar::SCALARS;
use super::window::WINDOWS;
use super::{Function, Registry};

const INTRODUCTION: &str = "\
# Functions

This page is generated: `UPDATE_DOCS=1 cargo test --lib reference` rewrites it.

Names ignore case, and `x.f(y)` is `f(x, y)`. `T`, `K` and `V` stand for any type.
`FROM functions()` gives the tables below as rows.

## Special forms

| form | result |
| --- | --- |
| `coalesce(a, ...)`, `ifnull(a, b)` | The first argument that is not NULL. Later ones are not computed. |
| `nullif(a, b)` | NULL if `a = b`, and otherwise `a`. |
| `if(test, a, b)` | `a` if the test holds, and otherwise `b`. |
| `try(a)` | `a`, or NULL where a bad value makes it fail. |
| `grouping(key, ...)` | A bit for each key that the row's grouping set leaves out. Also `grouping_id`. |
| `getvariable(name)` | The value from `SET VARIABLE`, or NULL. |
| `ARRAY(query)` | A list of the values in the query's one column. |
| `unnest(list)` | A row for each element. |
| `generate_subscripts(list, 1)` | A row for each position in the list. |
| `regexp_split_to_table(text, pattern)` | A row for each piece between the matches. |
| `json_each(json[, path])`, `json_tree(json[, path])` | In `FROM`, a row for each value directly within the JSON, or at any depth. |
| `json_group_array(value)`, `json_group_object(key, value)` | The rows of a group as JSON. They take no `DISTINCT`, `ORDER BY` or `FILTER`. |
| `alias(column)` | The column's name, as in `alias(COLUMNS(*))`. |
| `struct_update(s, name := value, ...)` | The struct with the named fields replaced or added. |
| `from_json(json, structure)` | The JSON as the type that a structure such as `'{\"a\": [\"INTEGER\"]}'` draws, with NULL where it does not fit. Also `json_transform`. |
| `list_transform(list, x -> e)` | `e` for each element. Also `array_transform`, `list_apply`, `array_apply`, `apply`. |
| `list_filter(list, x -> test)` | The elements that pass. Also `array_filter`, `filter`. |
| `list_reduce(list, (a, x) -> e[, start])` | The elements folded from the left. Also `array_reduce`, `reduce`. |
| `[e FOR x IN list IF test]` | `e` for each element that passes. `IF` is optional. |

A lambda is also written `lambda x: e`. One more parameter, as in `(x, i) -> e`, is the element's
position, from 1.
";

fn section<K>(title: &str, registry: &Registry<K>) -> String {
    let mut functions: Vec<_> = registry.functions().iter().collect();
    functions
        .sort_by_key(|function| (function.name.starts_with(char::is_alphabetic), function.name));
    let rows: String = functions.into_iter().map(row).collect();
    format!("\n## {title}\n\n| forms | result |\n| --- | --- |\n{rows}")
}

fn row<K>(function: &Function<K>) -> String {
    let forms: Vec<String> = function.forms().map(|form| format!("`{form}`")).collect();
    let result = match function.aliases {
        [] => function.doc.to_owned(),
        aliases => format!("{} Also `{}`.", function.doc, aliases.join("`, `")),
    };
    let [forms, result] = [forms.join("<br>"), result].map(|cell| cell.replace('|', "\\|"));
    format!("| {forms} | {result} |\n")
}

#[test]
fn the_reference_is_current() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/functions.md");
    let sections = [
        section("Scalar functions and operators", &SCALARS),
        section("Aggregates", &AGGREGATES),
        section("Window functions", &WINDOWS),
    ];
    let page = INTRODUCTION.to_owned() + &sections.concat();
    if env::var_os("UPDATE_DOCS").is_some() {
        fs::write(path, &page).unwrap();
    }
    let is_current = fs::read_to_string(path).unwrap().lines().eq(page.lines());
    assert!(is_current, "docs/functions.md is stale: run this test with UPDATE_DOCS=1");
}
