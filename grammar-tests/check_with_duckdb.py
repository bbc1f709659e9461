"""Runs the sqllogictest files on DuckDB, and reports each record on which it disagrees.

Usage: python grammar-tests/check_with_duckdb.py [PART_OF_A_PATH ...]

Rows and column letters must be the same. Where an error is expected, any error will do.
"""

import os
import re
import sys
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import unified_diff
from itertools import takewhile
from pathlib import Path

import duckdb

FOLDER = Path(__file__).resolve().parent
LABEL = "duckdb"
RESULTS_MARK = "----"
ESCAPES = {"\t": r"\t", "\n": r"\n", "\r": r"\r"}


@dataclass
class Record:
    """A statement or a query, and what it is expected to give."""

    line: int
    header: list[str]
    sql: str
    expected: list[str]


def read_records(path: Path) -> Iterator[Record]:
    """The records of a file that apply to DuckDB."""
    lines = enumerate(path.read_text(encoding="utf-8").split("\n"), start=1)
    applies = True
    for number, line in lines:
        match header := line.split():
            case ["onlyif", label]:
                applies &= label == LABEL
            case ["skipif", label]:
                applies &= label != LABEL
            case ["include", name]:
                yield from read_records(path.parent / name)
            case ["statement" | "query", *_]:
                body = list(takewhile(bool, (text for _, text in lines)))
                sql = list(takewhile(lambda text: text != RESULTS_MARK, body))
                if applies:
                    yield Record(number, header, "\n".join(sql), body[len(sql) + 1 :])
                applies = True


def column_letter(type_name: str) -> str:
    if re.fullmatch(r"U?(TINYINT|SMALLINT|INTEGER|BIGINT|HUGEINT)", type_name):
        return "I"
    return "R" if re.fullmatch(r"FLOAT|DOUBLE|DECIMAL\(\d+,\d+\)", type_name) else "T"


def spell(value: str | None) -> str:
    if value is None:
        return "NULL"
    return "".join(map(printable, value)) or "(empty)"


def printable(character: str) -> str:
    if unicodedata.category(character) != "Cc":
        return character
    return ESCAPES.get(character, f"\\u{{{ord(character):x}}}")


def run(connection: duckdb.DuckDBPyConnection, sql: str) -> tuple[str, list[list[str]]]:
    """The column letters and the rows of a statement."""
    result = connection.sql(sql)
    if result is None:
        return "", []
    letters = "".join(column_letter(str(column_type)) for column_type in result.types)
    as_text = ", ".join(f"#{index + 1}::VARCHAR" for index in range(len(letters)))
    return letters, [list(map(spell, row)) for row in result.project(as_text).fetchall()]


def disagreement(connection: duckdb.DuckDBPyConnection, record: Record) -> str | None:
    """How DuckDB's outcome differs from the expected one, if it does."""
    expects_error = record.header[1:2] == ["error"]
    try:
        letters, rows = run(connection, record.sql)
    except duckdb.Error as error:
        return None if expects_error else f"DuckDB fails: {str(error).splitlines()[0]}"
    if expects_error:
        return f"DuckDB does not fail, and gives {rows[:5]}"
    if record.header[0] == "statement":
        return None
    if "rowsort" in record.header:
        rows.sort()
    expected = ["".join(record.header[1:2]), *record.expected]
    found = [letters, *map("\t".join, rows)]
    return "\n".join(unified_diff(expected, found, "expected", "DuckDB", lineterm="")) or None


def check(path: Path) -> int:
    """Prints the disagreements in one file, and counts them."""
    count = 0
    with duckdb.connect() as connection:
        connection.execute("SET TimeZone = 'UTC'")
        for record in read_records(path):
            if report := disagreement(connection, record):
                print(f"{path}:{record.line}\n{record.sql}\n{report}\n")
                count += 1
    return count


def main() -> int:
    os.chdir(FOLDER.parent)
    parts = sys.argv[1:] or [""]
    paths = sorted(Path(FOLDER.name).rglob("*.slt"))
    paths = [path for path in paths if any(part in str(path) for part in parts)]
    count = sum(map(check, paths))
    print(f"{len(paths)} files, {count} disagreements with DuckDB {duckdb.__version__}")
    return 1 if count or not paths else 0


if __name__ == "__main__":
    sys.exit(main())
