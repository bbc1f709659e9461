//! The functions that are macros.

pub(super) struct BuiltInMacro {
    /// Its name and its parameters.
    pub form: &'static str,
    pub doc: &'static str,
    /// What follows AS in its definition.
    pub body: &'static str,
}

impl BuiltInMacro {
    pub fn name(&self) -> &'static str {
        self.form.split_once('(').map_or(self.form, |(name, _)| name)
    }

    pub fn gives_a_table(&self) -> bool {
        self.body.starts_with("TABLE ")
    }
}

pub(super) const BUILT_IN_MACROS: &[BuiltInMacro] = &[
    BuiltInMacro {
        form: "generate_subscripts(list, dimension)",
        doc: "A row for each position in the list. The dimension is 1.",
        body: "unnest(generate_series(1, array_length(list, dimension)))",
    },
    BuiltInMacro {
        form: "regexp_split_to_table(text, pattern)",
        doc: "A row for each piece between the matches.",
        body: "unnest(string_split_regex(text, pattern))",
    },
    BuiltInMacro {
        form: "json_group_array(element)",
        doc: "The rows of a group as JSON. It takes no `DISTINCT`, `ORDER BY` or `FILTER`.",
        body: "to_json(list(element))",
    },
    BuiltInMacro {
        form: "json_group_object(k, v)",
        doc: "As `json_group_array`, but gives an object.",
        body: "('{' || string_agg((json_object(k::VARCHAR, v)::VARCHAR)[2:-2], ',') || '}')::JSON",
    },
    BuiltInMacro {
        form: "json_group_structure(element)",
        doc: "The `json_structure` that fits all the rows of a group.",
        body: "json_extract(json_structure(json_group_array(element)), 0)",
    },
    BuiltInMacro {
        form: "switch(k, cases, otherwise := NULL)",
        doc: "The value that the map of cases has under the key, if it has the key.",
        body: "CASE WHEN map_contains(cases, k) THEN cases[k] ELSE otherwise END",
    },
    BuiltInMacro {
        form: "assert_true(test, message := NULL)",
        doc: "NULL if the test holds. Otherwise it fails the statement.",
        body: "CASE WHEN test THEN NULL \
               ELSE error(coalesce('Assertion: ' || message, 'Assertion failed')) END",
    },
    BuiltInMacro {
        form: "map_contains_entry(entries, k, v)",
        doc: "Whether the map has this value under this key.",
        body: "contains(map_entries(entries), {'key': k, 'value': v})",
    },
    BuiltInMacro {
        form: "array_to_string_comma_default(list, sep := ',')",
        doc: "As `array_to_string`, with commas by default.",
        body: "array_to_string(list, sep)",
    },
    BuiltInMacro {
        form: "nanosecond(moment)",
        doc: "The nanoseconds of the minute.",
        body: "microsecond(moment) * 1000 + CASE WHEN suffix(typeof(moment), '_NS') \
               THEN (epoch_ns(moment) % 1000 + 1000) % 1000 ELSE 0 END",
    },
    BuiltInMacro {
        form: "hive_partition_component(k, v)",
        doc: "The name of the folder of a partition, such as `year=2024`.",
        body: "url_encode(coalesce(k::VARCHAR, 'NULL')) || '=' \
               || url_encode(coalesce(v::VARCHAR, '__HIVE_DEFAULT_PARTITION__'))",
    },
    BuiltInMacro {
        form: "pg_typeof(expression)",
        doc: "The name of the value's type, in lower case.",
        body: "lower(typeof(expression))",
    },
    BuiltInMacro {
        form: "json_each(document, path := '$')",
        doc: "A row for each value directly within the JSON.",
        body: "TABLE SELECT unnest(json_children(document, path), max_depth := 2)",
    },
    BuiltInMacro {
        form: "json_tree(document, path := '$')",
        doc: "A row for each value at any depth of the JSON.",
        body: "TABLE SELECT unnest(json_descendants(document, path), max_depth := 2)",
    },
    BuiltInMacro {
        form: "read_json_objects(path)",
        doc: "The records of a JSON file, each as one value.",
        body: "TABLE FROM read_json(path, records => false, columns => {'json': 'JSON'})",
    },
    BuiltInMacro {
        form: "read_ndjson_objects(path)",
        doc: "As `read_json_objects`.",
        body: "TABLE FROM read_json_objects(path)",
    },
    BuiltInMacro {
        form: "read_json_objects_auto(path)",
        doc: "As `read_json_objects`.",
        body: "TABLE FROM read_json_objects(path)",
    },
    BuiltInMacro {
        form: "duckdb_functions()",
        doc: "`functions()` under DuckDB's names, with a row for each alias too.",
        body: "TABLE SELECT DISTINCT function_name, nullif(name, function_name) AS alias_of,
                   kind AS function_type, description, true AS internal
               FROM functions(), unnest(list_prepend(name, string_split(aliases, ', '))) function_name",
    },
    BuiltInMacro {
        form: "pragma_show(relation)",
        doc: "What DESCRIBE gives for the table with this name.",
        body: "TABLE FROM (DESCRIBE FROM query_table(relation))",
    },
    BuiltInMacro {
        form: "pragma_table_info(relation)",
        doc: "A row for each column of the table with this name, as SQLite gives it.",
        body: "TABLE SELECT (row_number() OVER () - 1)::INTEGER AS cid, column_name AS name,
                   column_type AS type, \"null\" = 'NO' AS \"notnull\", \"default\" AS dflt_value,
                   key IS NOT DISTINCT FROM 'PRI' AS pk
               FROM pragma_show(relation)",
    },
    BuiltInMacro {
        form: "pragma_database_list()",
        doc: "A row for each database.",
        body: "TABLE SELECT row_number() OVER () AS seq, database_name AS name
               FROM duckdb_databases() WHERE NOT internal",
    },
    BuiltInMacro {
        form: "pragma_version()",
        doc: "The version of sipql.",
        body: "TABLE SELECT version() AS library_version",
    },
];
