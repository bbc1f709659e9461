//! Everything that can be called by name, as people read of it: for `functions()`, the reference,
//! and the hints for a mistyped name.

use super::built_in_macros::BUILT_IN_MACROS;
use crate::functions::aggregate::AGGREGATES;
use crate::functions::scalar::SCALARS;
use crate::functions::window::WINDOWS;
use crate::functions::{Function, Registry};
use crate::io::registry;

/// A form that starts with the name, the other names, and what it gives.
type Described = (&'static str, &'static [&'static str], &'static str);

/// The binder makes these into other expressions or nodes, so they have no kernel.
#[rustfmt::skip]
const SPECIAL_FORMS: &[Described] = &[
    ("coalesce(a, ...)", &["ifnull"], "The first argument that is not NULL. Later ones are not computed."),
    ("nullif(a, b)", &[], "NULL if `a = b`, and otherwise `a`."),
    ("if(test, a, b)", &[], "`a` if the test holds, and otherwise `b`."),
    ("try(a)", &[], "`a`, or NULL where a bad value makes it fail."),
    ("date(a)", &[], "`a` cast to DATE."),
    ("grouping(key, ...)", &["grouping_id"], "A bit for each key that the row's grouping set leaves out."),
    ("getvariable(name)", &[], "The value from `SET VARIABLE`, or NULL."),
    ("current_setting(name)", &[], "The value of a setting."),
    ("setseed(number)", &[], "Makes `random()` in later statements repeat itself for this number from -1 to 1."),
    ("cast_to_type(a, b)", &[], "`a` cast to the type of `b`."),
    ("can_cast_implicitly(a, b)", &[], "Whether `a` takes the type of `b` with no CAST."),
    ("nextval(sequence)", &[], "The next number of the sequence with this name."),
    ("currval(sequence)", &[], "The number that `nextval` last gave this session."),
    ("setval(sequence, number[, is_taken])", &[], "Makes `nextval` go on after the number, or with `false`, from it."),
    ("current_user()", &["current_role", "session_user", "user"], "`sipql`, since there are no accounts."),
    ("current_database()", &["current_catalog"], "The name of the database in use."),
    ("current_schema()", &[], "The name of the schema in use."),
    ("array(query)", &[], "A list of the values in the query's one column."),
    ("unnest(list)", &[], "A row for each element."),
    ("alias(column)", &[], "The column's name, as in `alias(COLUMNS(*))`."),
    ("struct_update(s, name := value, ...)", &[], "The struct with the named fields replaced or added."),
    ("from_json(json, structure)", &["json_transform"], "The JSON as the type that a structure such as `'{\"a\": [\"INTEGER\"]}'` draws, with NULL where it does not fit."),
    ("from_json_strict(json, structure)", &["json_transform_strict"], "As `from_json`, but what does not fit is an error."),
    ("list_transform(list, x -> e)", &["array_transform", "list_apply", "array_apply", "apply"], "`e` for each element."),
    ("list_filter(list, x -> test)", &["array_filter", "filter"], "The elements that pass."),
    ("list_reduce(list, (a, x) -> e[, start])", &["array_reduce", "reduce"], "The elements folded from the left."),
];

#[rustfmt::skip]
const TABLE_FUNCTIONS: &[Described] = &[
    ("checkpoint_files(folder)", &[], "A row for each file that a checkpoint has consumed some of."),
    ("follow(path, option => value, ...)", &[], "The rows of a file or a pattern, and then those that are added to it."),
    ("tumble(rel, time, size[, lateness => interval, idle_timeout => interval])", &[], "Each row with the `window_start` and `window_end` of its window."),
    ("hop(rel, time, slide, size[, lateness => interval, idle_timeout => interval])", &[], "As `tumble`, once for each of the overlapping windows that the row is in."),
    ("session(rel, time, gap[, partition_by => [key, ...], lateness => interval, idle_timeout => interval])", &[], "As `tumble`, for runs of rows that are at most the gap apart."),
    ("watermark(rel, time[, lateness => interval, idle_timeout => interval])", &[], "The rows that are not late, so that a join bounded in time can forget the old ones."),
    ("glob(pattern)", &[], "A row with the path of each file that a pattern or a folder stands for."),
    ("sniff(path, option => value, ...)", &[], "Every decision that reading the file involves."),
    ("range([start,] stop[, step])", &[], "A row for each value before the stop."),
    ("generate_series([start,] stop[, step])", &[], "A row for each value up to the stop, and for that."),
    ("unnest(list, ...)", &[], "A row for each element."),
    ("query_table(name or names[, by_name])", &[], "The table with this name, or the UNION ALL of several."),
    ("query(sql)", &[], "The rows of the query that this constant text is."),
    ("duckdb_columns()", &[], "A row for each column of a table or a view."),
    ("duckdb_constraints()", &[], "A row for each constraint."),
    ("duckdb_databases()", &[], "A row for each database."),
    ("duckdb_extensions()", &[], "A row for each of DuckDB's extensions that is built in."),
    ("duckdb_indexes()", &[], "A row for each index."),
    ("duckdb_schemas()", &[], "A row for each schema."),
    ("duckdb_secrets()", &[], "A row for each secret, without its values. A client of the server sees none."),
    ("duckdb_sequences()", &[], "A row for each sequence."),
    ("duckdb_settings()", &[], "A row for each setting."),
    ("duckdb_tables()", &[], "A row for each table."),
    ("duckdb_types()", &[], "A row for each type that CREATE TYPE has made."),
    ("duckdb_variables()", &[], "A row for each variable."),
    ("duckdb_views()", &[], "A row for each view."),
    ("pg_timezone_names()", &[], "A row for each time zone, with its present offset."),
    ("histogram(table, column[, bin_count, technique])", &[], "A row for each bin, with a label, a count and a bar."),
    ("histogram_values(table, column[, bin_count, technique])", &[], "A row for each bin, with its upper bound or its value, and a count."),
    ("table_files(name)", &[], "A row for each Parquet file that has rows of a table in a database."),
    ("functions()", &[], "A row for each form of each function."),
];

pub(crate) struct Entry {
    pub name: &'static str,
    /// `scalar`, `aggregate`, `window`, `special` or `table`.
    pub kind: &'static str,
    pub forms: Vec<String>,
    pub aliases: &'static [&'static str],
    pub doc: &'static str,
}

pub(crate) fn entries() -> impl Iterator<Item = Entry> {
    registered("scalar", &SCALARS)
        .chain(registered("aggregate", &AGGREGATES))
        .chain(registered("window", &WINDOWS))
        .chain(described("special", SPECIAL_FORMS))
        .chain(macros())
        .chain(readers())
        .chain(described("table", TABLE_FUNCTIONS))
}

/// The names of the functions that stand in FROM, or of all the others.
pub(crate) fn names(of_tables: bool) -> impl Iterator<Item = &'static str> {
    let entries = entries().filter(move |entry| (entry.kind == "table") == of_tables);
    entries.flat_map(|entry| entry.aliases.iter().copied().chain([entry.name]))
}

fn registered<K>(kind: &'static str, registry: &Registry<K>) -> impl Iterator<Item = Entry> {
    let can_be_typed = |function: &&Function<K>| !function.name.contains(' ');
    registry.functions().iter().filter(can_be_typed).map(move |function| Entry {
        name: function.name,
        kind,
        forms: function.forms().collect(),
        aliases: function.aliases,
        doc: function.doc,
    })
}

fn described(kind: &'static str, all: &[Described]) -> impl Iterator<Item = Entry> {
    all.iter().map(move |&(form, aliases, doc)| {
        let name = form.split_once('(').map_or(form, |(name, _)| name);
        Entry { name, kind, forms: vec![form.to_owned()], aliases, doc }
    })
}

fn macros() -> impl Iterator<Item = Entry> {
    BUILT_IN_MACROS.iter().map(|it| Entry {
        name: it.name(),
        kind: if it.gives_a_table() { "table" } else { "special" },
        forms: vec![it.form.to_owned()],
        aliases: &[],
        doc: it.doc,
    })
}

fn readers() -> impl Iterator<Item = Entry> {
    registry::all().flat_map(|format| format.functions).map(|function| Entry {
        name: function.name(),
        kind: "table",
        forms: vec![function.form.to_owned()],
        aliases: function.aliases,
        doc: function.doc,
    })
}
