"""Calls the functions that sipql shares with DuckDB in both, and reports where they differ.

Usage: python grammar-tests/compare_functions.py SIPQL [NAME ...]
       python grammar-tests/compare_functions.py SIPQL --lacking > docs/lacking.md

Each of DuckDB's signatures is called with ordinary arguments, and then with one argument at a time
made NULL, empty or extreme. Results are compared as text, and any two errors are alike.
"""

import json
import math
import subprocess
import sys
import textwrap
from collections.abc import Iterator

import duckdb

# The first value of each type is the ordinary one.
VALUES = {
    "BOOLEAN": ["true", "false"],
    "INTEGER": ["2", "0", "-1", "2147483647", "-2147483648"],
    "BIGINT": ["2", "0", "-1", "9223372036854775807", "-9223372036854775808"],
    "DOUBLE": ["0.5", "0", "-1.5", "1e308", "'inf'", "'nan'"],
    "VARCHAR": ["'ab c'", "''", "'Éß 漢🙂'", "'year'"],
    "BLOB": ["'ab'", "''", r"'\xFF\x00'"],
    "DATE": ["'2024-02-29'", "'0001-01-01'", "'9999-12-31'"],
    "TIME": ["'10:20:30.5'", "'00:00:00'", "'23:59:59.999999'"],
    "TIMESTAMP": ["'2024-02-29 10:20:30.5'", "'1969-12-31 23:59:59.9'", "'9999-12-31 23:59:59'"],
    "INTERVAL": ["'1 month 2 days 3 hours'", "'0 seconds'", "'-100 years'"],
    "JSON": ["""'{"a":[1,2]}'""", "'[]'", "'null'"],
    "INTEGER[]": ["[3, 1, 2]", "[]", "[NULL, 1]"],
    "DOUBLE[]": ["[3, 1, 2]", "[]", "[NULL, 1, 2]"],
    "BOOLEAN[]": ["[true, false, true]", "[]", "[NULL]"],
    "VARCHAR[]": ["['a', 'b']", "[]", "[NULL, '']"],
}
STAND_INS = {"ANY": "INTEGER", "T": "INTEGER", "ANY[]": "INTEGER[]", "T[]": "INTEGER[]"}
# A count among their arguments is the size of their result, so the extremes would fill the memory.
SIZED = {"bar", "generate_series", "list_resize", "lpad", "range", "repeat", "rpad", "array_resize"}
LARGEST_SIZE = 10
KINDS = ["scalar", "aggregate", "macro", "table", "table_macro"]
DIFFERENT_EACH_TIME = ["VOLATILE", "CONSISTENT_WITHIN_QUERY"]
ERROR = "an error"


def run_sipql(sipql: str, script: str) -> Iterator[dict[str, str]]:
    command = [sipql, "--keep-going", "--format", "jsonl", "--file", "-"]
    done = subprocess.run(command, input=script, capture_output=True, text=True, check=False)
    if done.returncode > 1 or done.returncode < 0 or "panicked" in done.stderr:
        sys.exit(f"sipql crashed:\n{done.stderr[-2000:]}")
    return (json.loads(line) for line in done.stdout.split("\n") if line.endswith("}"))


def names_in_sipql(sipql: str) -> set[str]:
    rows = run_sipql(sipql, "SELECT DISTINCT function_name FROM duckdb_functions()")
    return {row["function_name"] for row in rows}


def arguments_of(name: str, type_name: str) -> list[str]:
    values = VALUES[type_name]
    if name in SIZED and type_name in ("INTEGER", "BIGINT", "DOUBLE"):
        values = [value for value in values if abs(float(value.strip("'"))) <= LARGEST_SIZE]
    if name in SIZED and type_name == "TIMESTAMP":
        values = values[:1]
    return [f"CAST({value} AS {type_name})" for value in [*values, "NULL"]]


def calls_of(name: str, parameters: list[str]) -> Iterator[str]:
    types = [STAND_INS.get(parameter, parameter) for parameter in parameters]
    if not all(type_name in VALUES for type_name in types):
        return
    choices = [arguments_of(name, type_name) for type_name in types]
    ordinary = [values[0] for values in choices]
    for position, values in enumerate(choices):
        for value in values:
            arguments = [*ordinary[:position], value, *ordinary[position + 1 :]]
            yield f'"{name}"({", ".join(arguments)})'


def connect() -> duckdb.DuckDBPyConnection:
    connection = duckdb.connect(config={"autoinstall_known_extensions": False})
    connection.execute("SET TimeZone = 'UTC'")
    return connection


def answer_of_duckdb(connection: duckdb.DuckDBPyConnection, call: str) -> str | None:
    try:
        answer: str | None = connection.sql(f"SELECT CAST({call} AS VARCHAR)").fetchall()[0][0]
    except (duckdb.Error, UnicodeDecodeError):  # Its message may cut a character in two.
        return ERROR
    return answer


def are_alike(ours: str | None, theirs: str | None) -> bool:
    if ours == theirs or ours is None or theirs is None:
        return ours == theirs
    try:
        # Two libraries of mathematics may differ in the last digit.
        numbers = (float(ours), float(theirs))
    except ValueError:
        return False
    return all(map(math.isnan, numbers)) or math.isclose(*numbers, rel_tol=1e-13)


def compare(connection: duckdb.DuckDBPyConnection, sipql: str, names: set[str]) -> int:
    signatures = connection.execute(
        """SELECT DISTINCT function_name, parameter_types FROM duckdb_functions()
           WHERE function_type IN ('scalar', 'aggregate') AND stability NOT IN ? ORDER BY ALL""",
        [DIFFERENT_EACH_TIME],
    ).fetchall()
    shared = [(name, parameters) for name, parameters in signatures if name in names]
    calls = sorted({call for name, parameters in shared for call in calls_of(name, parameters)})
    script = "".join(
        f"SELECT '{number}' AS number, CAST({call} AS VARCHAR) AS answer;\n"
        for number, call in enumerate(calls)
    )
    answers = {int(row["number"]): row["answer"] for row in run_sipql(sipql, script)}
    differences = 0
    for number, call in enumerate(calls):
        ours = answers.get(number, ERROR)
        theirs = answer_of_duckdb(connection, call)
        if theirs == ERROR and answer_of_duckdb(connection, "1") == ERROR:
            connection = connect()  # An internal error has ended the old one.
        if not are_alike(ours, theirs):
            differences += 1
            print(f"{call}\tsipql: {ours!r:.80}\tDuckDB: {theirs!r:.80}")
    print(f"{len(calls)} calls, {differences} differences from DuckDB {duckdb.__version__}")
    return differences


def print_lacking(connection: duckdb.DuckDBPyConnection, names: set[str]) -> None:
    print("# What DuckDB has and sipql lacks\n")
    print(f"These functions of DuckDB {duckdb.__version__} are not in sipql's catalog.")
    print("`grammar-tests/compare_functions.py` writes this page.")
    print("[The SQL page](sql.md#not-supported) lists the syntax and the types.")
    for kind in KINDS:
        rows = connection.execute(
            """SELECT DISTINCT function_name FROM duckdb_functions()
               WHERE function_type = ? AND regexp_full_match(function_name, '[a-z][a-z0-9_]*')
                 AND function_name NOT LIKE '%collate_%' ORDER BY ALL""",
            [kind],
        ).fetchall()
        lacking = ", ".join(f"`{name}`" for (name,) in rows if name not in names)
        print(f"\n## Of the kind `{kind}`\n\n{textwrap.fill(lacking, width=100)}")


def main() -> None:
    sipql, *wanted = sys.argv[1:]
    names = names_in_sipql(sipql)
    connection = connect()
    if wanted == ["--lacking"]:
        print_lacking(connection, names)
    elif compare(connection, sipql, set(wanted) or names) > 0:
        sys.exit(1)


if __name__ == "__main__":
    main()
