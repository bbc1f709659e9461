"""The queries of a suite, and what makes two answers the same."""

import math
import re
from dataclasses import dataclass
from pathlib import Path

Table = list[list[str]]


@dataclass
class Query:
    name: str
    sql: str
    # For a COPY: what DuckDB is to ask of the file that it wrote.
    check: str | None

    def bindings(self, tables: dict[str, Path]) -> list[str]:
        """`NAME=PATH` for each of the tables that it names."""
        return [
            f"{name}={path}" for name, path in tables.items() if re.search(rf"\b{name}\b", self.sql)
        ]


def read_queries(path: Path) -> list[Query]:
    """Each query follows a line `-- name: NAME`."""
    queries = []
    for block in re.split(r"^-- name: ", path.read_text(), flags=re.MULTILINE)[1:]:
        name, _, text = block.partition("\n")
        sql, _, check = text.partition("-- check:")
        queries.append(Query(name.strip(), sql.strip().removesuffix(";"), check.strip() or None))
    return queries


def agree(ours: Table, theirs: Table) -> bool:
    """Sums of doubles differ in their last digits, with the order of their terms."""

    def is_close(a: str, b: str) -> bool:
        try:
            return a == b or math.isclose(float(a), float(b), rel_tol=1e-9)
        except ValueError:
            return False

    shapes = [[len(row) for row in table] for table in (ours, theirs)]
    cells = [[cell for row in table for cell in row] for table in (ours, theirs)]
    return shapes[0] == shapes[1] and all(map(is_close, *cells))
