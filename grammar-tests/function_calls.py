"""The calls that `compare_functions.py` makes.

Each signature is called with ordinary arguments, and then with one argument at a time made NULL,
empty or extreme.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace


def typed(type_name: str, *values: str) -> list[str]:
    return [f"CAST({value} AS {type_name})" for value in [*values, "NULL"]]


def signed(type_name: str, bits: int) -> list[str]:
    return typed(type_name, "2", "0", "-1", str(2 ** (bits - 1) - 1), str(-(2 ** (bits - 1))))


def unsigned(type_name: str, bits: int) -> list[str]:
    return typed(type_name, "2", "0", str(2**bits - 1))


MOMENTS = ["'2024-02-29 10:20:30.5'", "'1969-12-31 23:59:59.9'", "'9999-12-31 23:59:59'"]
FRACTIONS = ["0.5", "0", "-1.5", "'inf'", "'nan'"]
VECTORS = ["[3, 1, 2]", "[0, 0, 0]", "[NULL, 1, 2]"]
PAIR = "STRUCT(a INTEGER, b VARCHAR)"

# The arguments for each kind of parameter, of which the first is the ordinary one. A kind in upper
# case is a type as DuckDB's catalog names it.
ARGUMENTS = {
    "BOOLEAN": typed("BOOLEAN", "true", "false"),
    "TINYINT": signed("TINYINT", 8),
    "SMALLINT": signed("SMALLINT", 16),
    "INTEGER": signed("INTEGER", 32),
    "BIGINT": signed("BIGINT", 64),
    "HUGEINT": typed("HUGEINT", "2", "0", "-1", f"'{'9' * 38}'", f"'-{'9' * 38}'"),
    "UTINYINT": unsigned("UTINYINT", 8),
    "USMALLINT": unsigned("USMALLINT", 16),
    "UINTEGER": unsigned("UINTEGER", 32),
    "UBIGINT": unsigned("UBIGINT", 64),
    "FLOAT": typed("FLOAT", *FRACTIONS, "3e38"),
    "DOUBLE": typed("DOUBLE", *FRACTIONS, "1e308"),
    "DECIMAL": [
        *typed("DECIMAL(9,2)", "2.55", "0", "-9999999.99"),
        f"CAST('{'9' * 28}.5' AS DECIMAL(38,10))",
    ],
    "VARCHAR": typed("VARCHAR", "'ab c'", "''", "'Éß 漢🙂'", "'year'"),
    "BLOB": typed("BLOB", "'ab'", "''", r"'\xFF\x00'"),
    "UUID": typed(
        "UUID",
        "'018df465-4a2c-7def-8123-456789abcdef'",
        "'00000000-0000-0000-0000-000000000000'",
        "'ffffffff-ffff-ffff-ffff-ffffffffffff'",
    ),
    "DATE": typed("DATE", "'2024-02-29'", "'0001-01-01'", "'9999-12-31'"),
    "TIME": typed("TIME", "'10:20:30.5'", "'00:00:00'", "'23:59:59.999999'"),
    "TIMESTAMP": typed("TIMESTAMP", *MOMENTS),
    "TIMESTAMP WITH TIME ZONE": typed("TIMESTAMPTZ", *MOMENTS),
    "TIMESTAMP_S": typed("TIMESTAMP_S", *MOMENTS),
    "TIMESTAMP_MS": typed("TIMESTAMP_MS", *MOMENTS),
    "TIMESTAMP_NS": typed("TIMESTAMP_NS", "'2024-02-29 10:20:30.123456789'", MOMENTS[1]),
    "INTERVAL": typed("INTERVAL", "'1 month 2 days 3 hours'", "'0 seconds'", "'-100 years'"),
    "JSON": typed("JSON", """'{"a":[1,2]}'""", "'[]'", "'null'"),
    "INTEGER[]": typed("INTEGER[]", "[3, 1, 2]", "[]", "[NULL, 1]", "[2147483647, 2147483647]"),
    "BIGINT[]": typed("BIGINT[]", "[3, 1]", "[]", "[NULL, 1]", "[0, -1, 9223372036854775807]"),
    "FLOAT[]": typed("FLOAT[]", *VECTORS, "[]"),
    "DOUBLE[]": typed("DOUBLE[]", *VECTORS, "[]"),
    "FLOAT[3]": typed("FLOAT[3]", *VECTORS),
    "DOUBLE[3]": typed("DOUBLE[3]", *VECTORS),
    "BOOLEAN[]": typed("BOOLEAN[]", "[true, false, true]", "[]", "[NULL]"),
    "VARCHAR[]": typed("VARCHAR[]", "['a', 'b']", "[]", "[NULL, '']"),
    "T[][]": typed("INTEGER[][]", "[[1, 2], [3]]", "[]", "[[], NULL, [NULL]]"),
    "STRUCT": typed(PAIR, "{'a': 2, 'b': 'x'}", "{'a': NULL, 'b': NULL}"),
    "TUPLE": ["row(1, 2)", "row(NULL::INTEGER, 2)"],
    "TUPLE(K, V)[]": typed(f"{PAIR}[]", "[(2, 'x')]", "[]", "[NULL]", "[(2, 'x'), (2, NULL)]"),
    "MAP(K, V)": typed("MAP(INTEGER, INTEGER)", "MAP {2: 2, 0: NULL}", "MAP {}"),
    "UNION": typed("UNION(a INTEGER, b VARCHAR)", "union_value(a := 2)", "union_value(b := '')"),
    'STRUCT("year" BIGINT, "month" BIGINT, "day" BIGINT)': [
        "{'year': 2024, 'month': 2, 'day': 29}",
        "{'year': 2023, 'month': 2, 'day': 29}",
        "{'year': 2024, 'month': NULL, 'day': 29}",
    ],
    "LAMBDA": ["lambda x: x - 1", "lambda x, i: x > i", "lambda x: NULL::INTEGER"],
    "aggregate": typed("VARCHAR", "'sum'", "''", "'list'"),
    "cases": ["MAP {2: 1, 0: NULL}"],
    "digits": typed("VARCHAR", "'01100001'", "''", "'1'"),
    "dimension": typed("INTEGER", "1", "0", "2"),
    "enum": typed("ENUM('b', 'a', '')", "'a'", "''"),
    "field": typed("VARCHAR", "'a'", "''", "'B'"),
    "fold": ["lambda a, x: a - x", "lambda a, x, i: a + i", "lambda a, x: NULL::INTEGER"],
    "group": typed("INTEGER", "1", "0", "-1", "2147483647"),
    "json_path": typed("VARCHAR", "'$.a[0]'", "'$'", "''", "'$.a[#-1]'", "'$.*'", "'/a/1'"),
    "named": [f"b := {value}" for value in typed("INTEGER", "2")],
    "new_name": [f"c := {value}" for value in typed("INTEGER", "2")],
    "null_order": typed("VARCHAR", "'NULLS FIRST'", "'nulls last'", "''"),
    "order": typed("VARCHAR", "'DESC'", "'asc'", "''"),
    "other_struct": typed("STRUCT(c DATE)", "{'c': '2024-02-29'}", "{'c': NULL}"),
    "part": typed("VARCHAR", "'hour'", "'month'", "'week'", "'millennium'", "'microseconds'"),
    "parts": typed("VARCHAR[]", "['hour', 'minute']", "[]", "[NULL]"),
    "pattern": typed("VARCHAR", "'(a)(b)?'", "''", "'.'", "'('"),
    "regex_options": typed("VARCHAR", "'i'", "''", "'l'", "'g'"),
    "start": typed("BIGINT", "-97", "0"),
    "structure": typed("VARCHAR", """'{"a":["INTEGER"]}'""", "''", """'"VARCHAR"'"""),
    "template": typed("VARCHAR", "'%d of %s, {} of {}'", "''", "'%5d|{:>5}'"),
    "time_format": typed("VARCHAR", "'%Y-%m-%d %H'", "''", "'%a %b %j %U %f %z'"),
    "time_text": typed("VARCHAR", "'2024-02-29 10'", "''", "'9999-12-31 23'"),
    "zone": typed("VARCHAR", "'Asia/Kolkata'", "''", "'utc'"),
}

# The kinds that stand for the catalog's generic types.
STAND_INS = {
    **dict.fromkeys(["ANY", "T", "K", "V"], "INTEGER"),
    **dict.fromkeys(["ANY[]", "T[]", "K[]", "V[]"], "INTEGER[]"),
    "FLOAT[ANY]": "FLOAT[3]",
    "DOUBLE[ANY]": "DOUBLE[3]",
}

# More signatures, where the catalog's say too little: a macro has no types, ANY may have to be a
# struct, and VARCHAR may have to be a part of a date. Spaces part names, and also kinds.
MORE_SIGNATURES = {
    "array_append array_push_back array_push_front list_append": ["T[] T"],
    "array_prepend list_prepend": ["T T[]"],
    "array_to_string array_to_string_comma_default": ["VARCHAR[] VARCHAR", "T[] VARCHAR"],
    "array_slice list_slice": ["T[] BIGINT BIGINT", "T[] BIGINT BIGINT BIGINT", "VARCHAR T T"],
    "array_resize list_resize": ["T[] T", "T[] T T"],
    "array_zip list_zip": ["T[] VARCHAR[]", "T[] VARCHAR[] BOOLEAN"],
    "aggregate array_aggr array_aggregate list_aggr list_aggregate": ["T[] aggregate"],
    "array_reduce list_reduce reduce": ["T[] fold", "T[] fold T"],
    "array_sort list_sort array_grade_up list_grade_up grade_up": ["T[] order null_order"],
    "array_reverse_sort list_reverse_sort": ["T[] null_order"],
    "array_extract struct_extract": ["STRUCT field"],
    "array_to_json json_quote row_to_json to_json typeof pg_typeof hash": [
        *["STRUCT", "MAP(K,V)", "T[]", "DECIMAL", "DOUBLE", "VARCHAR", "TIMESTAMP", "INTERVAL"]
    ],
    "assert_true": ["BOOLEAN", "BOOLEAN VARCHAR"],
    "cardinality": ["MAP(K,V)"],
    "concat greatest least": ["VARCHAR VARCHAR", "DOUBLE DECIMAL", "T[] T[]"],
    "date_add": ["DATE INTERVAL", "TIMESTAMP INTERVAL", "DATE INTEGER"],
    "date_diff date_sub datediff datesub": ["part DATE DATE", "part TIMESTAMP TIMESTAMP"],
    "date_part datepart": ["parts TIMESTAMP", "part TIMESTAMP", "part INTERVAL", "part TIME"],
    "date_trunc datetrunc": ["part DATE", "part TIMESTAMP", "part INTERVAL"],
    "days_in_month": ["DATE", "TIMESTAMP"],
    "enum_code enum_first enum_last enum_range": ["enum"],
    "enum_range_boundary": ["enum enum"],
    "equi_width_bins": ["start BIGINT BIGINT BOOLEAN"],
    "fdiv wavg weighted_avg nullif": ["DOUBLE DOUBLE", "T T"],
    "format printf": ["template T VARCHAR"],
    "from_json from_json_strict json_transform json_transform_strict": ["JSON structure"],
    "from_binary from_hex unbin unhex": ["digits"],
    "generate_subscripts": ["T[] dimension"],
    "geomean geometric_mean": ["DOUBLE"],
    "if": ["BOOLEAN T T"],
    "json json_group_array json_group_structure": ["JSON", "VARCHAR"],
    "json_array_length json_exists json_extract json_extract_string json_keys json_type json_value"
    " json_remove": ["JSON json_path"],
    "json_insert json_replace json_set": ["JSON json_path JSON"],
    "json_group_object json_object": ["VARCHAR T"],
    "list_bool_and list_bool_or": ["BOOLEAN[]"],
    "map_concat": ["MAP(K,V) MAP(K,V)"],
    "map_contains_entry": ["MAP(K,V) K V"],
    "map_contains_value": ["MAP(K,V) V"],
    "md5_number_lower md5_number_upper": ["VARCHAR"],
    "pg_size_pretty": ["BIGINT"],
    "quantile quantile_disc": ["T DOUBLE"],
    "regexp_extract regexp_extract_all": [
        *["VARCHAR pattern group regex_options", "VARCHAR pattern VARCHAR[] regex_options"]
    ],
    "regexp_full_match regexp_matches string_split_regex": ["VARCHAR pattern regex_options"],
    "regexp_replace": ["VARCHAR pattern VARCHAR regex_options"],
    "regexp_split_to_table": ["VARCHAR pattern"],
    "split_part": ["VARCHAR VARCHAR BIGINT"],
    "strftime": ["DATE time_format", "TIMESTAMP time_format", "TIMESTAMP_NS time_format"],
    "strptime try_strptime": ["time_text time_format"],
    "struct_concat": ["STRUCT other_struct"],
    "struct_insert": ["STRUCT new_name"],
    "struct_keys": ["STRUCT"],
    "struct_pack union_value": ["named"],
    "struct_update": ["STRUCT named"],
    "switch": ["K cases", "K cases V"],
    "timezone": ["zone TIMESTAMP"],
    "union_extract": ["UNION field"],
}

# A count among their arguments is the size of their result, so the extremes would fill the memory.
SIZED = {
    *["array_resize", "bar", "equi_width_bins", "generate_series", "list_resize", "lpad", "range"],
    *["repeat", "reservoir_quantile", "rpad"],
}
SMALL_ARGUMENTS = {
    **{name: typed(name, "2", "0", "-1") for name in ["INTEGER", "BIGINT"]},
    "DOUBLE": typed("DOUBLE", "0.5", "0", "-1.5"),
    "TIMESTAMP": typed("TIMESTAMP", MOMENTS[0], "'2024-06-01'"),
    "TIMESTAMP WITH TIME ZONE": typed("TIMESTAMPTZ", MOMENTS[0], "'2024-06-01'"),
}


@dataclass(frozen=True, order=True)
class Call:
    name: str
    arguments: tuple[str, ...]
    # Those of the ordinary call of its signature.
    ordinary: tuple[str, ...]
    is_window: bool

    def __str__(self) -> str:
        return f'"{self.name}"({", ".join(self.arguments)})'

    def as_ordinary(self) -> "Call":
        return replace(self, arguments=self.ordinary)

    def query(self) -> str:
        """It has one column, `answer`."""
        if self.is_window:
            return f"SELECT {self} OVER (ORDER BY i) AS answer FROM range(3) t(i) ORDER BY i"
        return f"SELECT {self} AS answer"


def more_signatures(name: str) -> list[list[str]]:
    return [
        [kind.replace(",", ", ") for kind in signature.split()]
        for names, signatures in MORE_SIGNATURES.items()
        if name in names.split()
        for signature in signatures
    ]


def argument_lists(name: str, signature: list[str]) -> Iterator[tuple[str, ...]]:
    """The ordinary list is first. There are none if sipql lacks one of the types."""
    arguments = ARGUMENTS | SMALL_ARGUMENTS if name in SIZED else ARGUMENTS
    kinds = [STAND_INS.get(kind, kind) for kind in signature]
    if not all(kind in arguments for kind in kinds):
        return
    ordinary = tuple(arguments[kind][0] for kind in kinds)
    yield ordinary
    for position, kind in enumerate(kinds):
        for value in arguments[kind][1:]:
            yield (*ordinary[:position], value, *ordinary[position + 1 :])
