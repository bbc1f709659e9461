//! Everything that can be called by name, as people read of it: for `functions()`, the reference,
//! and the hints for a mistyped name.

use crate::functions::Registry;
use crate::functions::aggregate::AGGREGATES;
use crate::functions::scalar::SCALARS;
use crate::functions::window::WINDOWS;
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
    ("nextval(sequence)", &[], "The next number of the sequence with this name."),
    ("currval(sequence)", &[], "The number that `nextval` last gave this session."),
    ("current_database()", &[], "The name of the database in use."),
    ("current_schema()", &[], "The name of the schema in use."),
    ("array(query)", &[], "A list of the values in the query's one column."),
    ("unnest(list)", &[], "A row for each element."),
    ("generate_subscripts(list, 1)", &[], "A row for each position in the list."),
    ("regexp_split_to_table(text, pattern)", &[], "A row for each piece between the matches."),
    ("json_group_array(value)", &[], "The rows of a group as JSON. It takes no `DISTINCT`, `ORDER BY` or `FILTER`."),
    ("json_group_object(key, value)", &[], "As `json_group_array`, but gives an object."),
    ("alias(column)", &[], "The column's name, as in `alias(COLUMNS(*))`."),
    ("struct_update(s, name := value, ...)", &[], "The struct with the named fields replaced or added."),
    ("from_json(json, structure)", &["json_transform"], "The JSON as the type that a structure such as `'{\"a\": [\"INTEGER\"]}'` draws, with NULL where it does not fit."),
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
    ("json_each(json[, path])", &[], "A row for each value directly within the JSON."),
    ("json_tree(json[, path])", &[], "A row for each value at any depth of the JSON."),
    ("query_table(name)", &[], "The table with this name."),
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
        .chain(readers())
        .chain(described("table", TABLE_FUNCTIONS))
}

/// The names of the functions that stand in FROM, or of all the others.
pub(crate) fn names(of_tables: bool) -> impl Iterator<Item = &'static str> {
    let entries = entries().filter(move |entry| (entry.kind == "table") == of_tables);
    entries.flat_map(|entry| entry.aliases.iter().copied().chain([entry.name]))
}

fn registered<K>(kind: &'static str, registry: &Registry<K>) -> impl Iterator<Item = Entry> {
    registry.functions().iter().map(move |function| Entry {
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

fn readers() -> impl Iterator<Item = Entry> {
    registry::all().flat_map(|format| format.functions).map(|function| Entry {
        name: function.name(),
        kind: "table",
        forms: vec![function.form.to_owned()],
        aliases: function.aliases,
        doc: function.doc,
    })
}
