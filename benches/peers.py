"""Answers one query with one peer: `peers.py ENGINE SQL NAME=PATH...`.

It prints the seconds taken and then the rows, as CSV. The clock starts after the imports, and
before any file is opened. Each peer is used as its documentation suggests for files.
"""

import csv
import importlib
import os
import re
import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path

Tables = dict[str, Path]
Rows = Iterable[Iterable[object]]

QUERY_START = re.compile(r"^(COPY \(|)(WITH\s|)", re.IGNORECASE)


def ask_duckdb(sql: str, tables: Tables) -> Rows:
    import duckdb
    import pyarrow

    connection = duckdb.connect()
    connection.execute("SET enable_progress_bar = false")
    if limit := os.environ.get("DUCKDB_MEMORY_LIMIT"):
        connection.execute("SET memory_limit = ?", [limit])
    definitions = []
    for name, path in tables.items():
        if path.suffix == ".arrow":
            mapped = pyarrow.ipc.open_file(pyarrow.memory_map(str(path)))
            connection.register(name, mapped.read_all())
        else:
            # Unlike a view, this has each file sniffed only where the query names it.
            literal = str(path).replace("'", "''")
            definitions.append(f"{name} AS NOT MATERIALIZED (FROM '{literal}')")
    if definitions:
        opening, own_with, rest = QUERY_START.split(sql, maxsplit=1)[1:]
        sql = f"{opening}WITH {', '.join(definitions)}{', ' if own_with else ' '}{rest}"
    rows: Rows = connection.execute(sql).fetchall()
    return rows


def ask_datafusion(sql: str, tables: Tables) -> Rows:
    import datafusion

    context = datafusion.SessionContext()
    register = {
        ".csv": context.register_csv,
        ".arrow": context.register_arrow,
        ".parquet": context.register_parquet,
    }
    for name, path in tables.items():
        register[path.suffix](name, str(path))
    return [row.values() for row in context.sql(sql).to_pylist()]


def ask_polars(sql: str, tables: Tables) -> Rows:
    import polars

    context = polars.SQLContext()
    for name, path in tables.items():
        if path.suffix == ".csv":
            context.register(name, polars.scan_csv(path, try_parse_dates=True))
        else:
            scan = polars.scan_ipc if path.suffix == ".arrow" else polars.scan_parquet
            context.register(name, scan(path))
    rows: Rows = context.execute(sql).collect(engine="streaming").rows()
    return rows


PEERS: dict[str, Callable[[str, Tables], Rows]] = {
    "duckdb": ask_duckdb,
    "datafusion": ask_datafusion,
    "polars": ask_polars,
}


def main(engine: str, sql: str, *bindings: str) -> None:
    for module in (engine, "pyarrow.dataset"):
        importlib.import_module(module)
    tables = {name: Path(path) for name, _, path in (b.partition("=") for b in bindings)}
    start = time.perf_counter()
    rows = PEERS[engine](sql, tables)
    print(time.perf_counter() - start)
    csv.writer(sys.stdout).writerows(rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
