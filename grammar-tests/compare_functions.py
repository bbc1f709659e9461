"""Calls the functions that sipql shares with DuckDB in both, and reports where they differ.

Usage: python grammar-tests/compare_functions.py SIPQL [NAME ...]
       python grammar-tests/compare_functions.py SIPQL --lacking > docs/lacking.md

It covers scalar, aggregate and window functions, and macros. Results are compared as text, and any
two errors are alike. The exit status is 1 if a difference is not in `known_differences.py`, or if
no call of some function gives a value in both engines.
"""

import json
import math
import re
import subprocess
import sys
import textwrap
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import duckdb
from function_calls import Call, argument_lists, more_signatures
from known_differences import ERROR, Difference, known_kind

KINDS = ["scalar", "aggregate", "macro", "table", "table_macro"]
# They read the clock, chance, the session or the query's text, or always fail.
# The grammar tests cover them.
NOT_COMPARED = {
    *["ago", "current_date", "current_localtime", "current_localtimestamp", "get_current_time"],
    *["get_current_timestamp", "now", "today", "transaction_timestamp"],
    *["gen_random_uuid", "random", "setseed", "uuid", "uuidv4", "uuidv7"],
    *["current_setting", "currval", "getvariable", "nextval", "setval", "version", "error"],
    *["current_role", "current_user", "session_user", "user", "alias"],
}
# One script of them all takes several times as long.
CALLS_PER_SCRIPT = 1_000
FRACTION = re.compile(r"(-?\d+\.\d+(?:e[-+]?\d+)?|-?nan)")


def run_sipql(sipql: str, script: str) -> Iterator[dict[str, Any]]:
    command = [sipql, "--keep-going", "--format", "jsonl", "--file", "-"]
    done = subprocess.run(command, input=script, capture_output=True, text=True, check=False)
    if done.returncode > 1 or done.returncode < 0 or "panicked" in done.stderr:
        sys.exit(f"sipql crashed:\n{done.stderr[-2000:]}")
    return (json.loads(line) for line in done.stdout.split("\n") if line.endswith("}"))


def names_in_sipql(sipql: str) -> set[str]:
    rows = run_sipql(sipql, "SELECT DISTINCT function_name FROM duckdb_functions()")
    return {row["function_name"] for row in rows}


def connect() -> duckdb.DuckDBPyConnection:
    connection = duckdb.connect(config={"autoinstall_known_extensions": False})
    connection.execute("SET TimeZone = 'UTC'")
    return connection


@dataclass
class Signature:
    name: str
    parameters: list[str]
    is_window: bool
    is_alias: bool


def signatures(connection: duckdb.DuckDBPyConnection) -> Iterator[Signature]:
    rows = connection.execute(
        """SELECT DISTINCT function_name, parameter_types, varargs, function_type,
               alias_of IS NOT NULL
           FROM duckdb_functions()
           WHERE function_type IN ('scalar', 'aggregate', 'window', 'macro')"""
    ).fetchall()
    for name, parameters, repeated, kind, is_alias in rows:
        # A macro's parameters have no types, but `list_sum` and its many kin all take a list.
        if kind == "macro" and name.startswith(("list_", "array_")) and len(parameters) == 1:
            parameters = ["T[]"]
        forms = [parameters, *more_signatures(name)]
        if repeated:
            forms.append([*parameters, repeated, repeated])
        yield from (Signature(name, form, kind == "window", is_alias) for form in forms)


def calls_of(connection: duckdb.DuckDBPyConnection, names: set[str]) -> dict[str, set[Call]]:
    calls: dict[str, set[Call]] = {}
    for signature in signatures(connection):
        name = signature.name
        if name not in names or name in NOT_COMPARED:
            continue
        lists = list(argument_lists(name, signature.parameters))
        # The main name gets the edge values.
        chosen = lists[:1] if signature.is_alias else lists
        own = calls.setdefault(name, set())
        own.update(Call(name, it, lists[0], signature.is_window) for it in chosen)
    return calls


def query_of(call: Call) -> str:
    """Some macros give several rows, or none, so they are gathered into one."""
    rows = "string_agg(coalesce(CAST(answer AS VARCHAR), 'NULL'), '; ')"
    return f"SELECT coalesce({rows}, 'no rows') AS answer FROM ({call.query()})"


def answers_of_sipql(sipql: str, calls: list[Call]) -> Iterator[str]:
    for start in range(0, len(calls), CALLS_PER_SCRIPT):
        some = calls[start : start + CALLS_PER_SCRIPT]
        script = "".join(
            f"SELECT {number} AS number, answer FROM ({query_of(call)});\n"
            for number, call in enumerate(some)
        )
        answers = {row["number"]: row["answer"] for row in run_sipql(sipql, script)}
        yield from (answers.get(number, ERROR) for number in range(len(some)))


def answers_of_duckdb(calls: list[Call]) -> Iterator[str]:
    connection = connect()
    for call in calls:
        try:
            yield connection.execute(query_of(call)).fetchall()[0][0]
        except (duckdb.InternalException, duckdb.FatalException):
            connection = connect()  # Such an error ends the database.
            yield ERROR
        except (duckdb.Error, UnicodeDecodeError):  # Its message may cut a character in two.
            yield ERROR


def are_close(ours: str, theirs: str) -> bool:
    """Two libraries of mathematics may differ in the last digit, and in the sign of a NaN."""
    numbers = (float(ours), float(theirs))
    return all(map(math.isnan, numbers)) or math.isclose(*numbers, rel_tol=1e-13)


def are_alike(ours: str, theirs: str) -> bool:
    # The fractions are at the odd positions, and the text between them is at the even ones.
    our_parts = FRACTION.split(ours)
    their_parts = FRACTION.split(theirs)
    if our_parts[::2] != their_parts[::2]:
        return False
    return all(map(are_close, our_parts[1::2], their_parts[1::2]))


def compare(sipql: str, names: set[str]) -> bool:
    """Prints what it finds, and gives whether all of that is known."""
    calls_by_name = calls_of(connect(), names)
    calls = sorted(call for some in calls_by_name.values() for call in some)
    of_sipql = dict(zip(calls, answers_of_sipql(sipql, calls), strict=True))
    of_duckdb = dict(zip(calls, answers_of_duckdb(calls), strict=True))
    uncovered = set(calls_by_name)
    known: Counter[str] = Counter()
    unknown = 0
    for call in calls:
        ours = of_sipql[call]
        theirs = of_duckdb[call]
        if ERROR not in (ours, theirs):
            uncovered.discard(call.name)
        if are_alike(ours, theirs):
            continue
        ordinary = call.as_ordinary()
        is_wrong_anyway = of_sipql[ordinary] == of_duckdb[ordinary] == ERROR
        if kind := known_kind(Difference(call, ours, theirs, is_wrong_anyway)):
            known[kind] += 1
        else:
            unknown += 1
            print(f"{call}\tsipql: {ours!r:.80}\tDuckDB: {theirs!r:.80}")
    for name in sorted(uncovered):
        print(f"no call of {name} gives a value in both")
    for kind, count in known.most_common():
        print(f"{count:5} known: {kind}")
    print(
        f"{len(calls)} calls of {len(calls_by_name)} functions,"
        f" {unknown} unknown differences from DuckDB {duckdb.__version__}"
    )
    return bool(calls) and unknown == 0 and not uncovered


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
    if wanted == ["--lacking"]:
        print_lacking(connect(), names)
    elif not compare(sipql, set(wanted) or names):
        sys.exit(1)


if __name__ == "__main__":
    main()
