"""Times sipql and its peers on the same queries and files, and checks that they agree.

Every answer comes from a new process, which detects the files' types for itself. sipql is timed
from its start to its exit, and a peer only once it is loaded. A ratio is sipql's median time over
that of the fastest peer whose answer is DuckDB's.
"""

import argparse
import csv
import io
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import database
import limited
import shop
import view_reads
import visits
from peers import PEERS
from suite import Query, Table, agree, read_queries

HERE = Path(__file__).resolve().parent
FORMATS = ["csv", "arrow", "parquet"]
SHAPES = "shapes"
VISITS = "visits"
DATABASE = "database"
VIEWS = "views"
SUITES = [*FORMATS, SHAPES, VISITS, DATABASE, VIEWS]
PATIENCE_SECONDS = 120


def ask(engine: str, sql: str, named: list[str], scratch: str) -> tuple[float, Table] | None:
    """The seconds and the rows, or None if the engine gave no answer."""
    if engine == "sipql":
        command = [os.environ["SIPQL"], "-c", sql, *(f"--table={table}" for table in named)]
    else:
        command = [sys.executable, "-B", str(HERE / "peers.py"), engine, sql, *named]
    start = time.perf_counter()
    try:
        output = subprocess.run(
            command, capture_output=True, check=True, cwd=scratch, timeout=PATIENCE_SECONDS
        ).stdout
    except subprocess.SubprocessError:
        return None
    seconds = time.perf_counter() - start
    first, *rows = list(csv.reader(io.StringIO(output.decode()))) or [[]]
    return (seconds if engine == "sipql" else float(first[0])), rows


def race(query: Query, engines: list[str], tables: dict[str, Path], runs: int) -> dict[str, float]:
    """The median seconds of each engine that always gave DuckDB's answer. They take turns."""
    times: dict[str, list[float]] = {engine: [] for engine in engines}
    expected = None
    for engine in engines * runs:
        if engine not in times:
            continue
        with tempfile.TemporaryDirectory() as scratch:
            timed = ask(engine, query.sql, query.bindings(tables), scratch)
            answer = ask("duckdb", query.check, [], scratch) if timed and query.check else timed
        if expected is None:
            expected = answer[1] if answer else sys.exit(f"DuckDB cannot answer {query.name}")
        if timed and answer and agree(answer[1], expected):
            times[engine].append(timed[0])
        else:
            del times[engine]
    return {engine: statistics.median(seconds) for engine, seconds in times.items()}


def run_suite(
    title: str, queries: list[Query], peers: list[str], tables: dict[str, Path], runs: int
) -> bool:
    """Prints a table of seconds. Tells whether sipql was always right."""

    def print_row(name: str, cells: list[str]) -> None:
        print(name.ljust(22), *(cell.rjust(10) for cell in cells), flush=True)

    engines, ratios = [*peers, "sipql"], []
    print_row(title, [*engines, "ratio"])
    for query in queries:
        seconds = race(query, engines, tables, runs)
        cells = [f"{seconds[engine]:.3f}" if engine in seconds else "-" for engine in engines]
        if ours := seconds.pop("sipql", None):
            ratios.append(ours / min(seconds.values()))
        print_row(query.name, [*cells, f"{ratios[-1]:.2f}" if ours else "WRONG"])
    if ratios:
        mean = statistics.geometric_mean(ratios)
        print(f"geometric mean {mean:.2f}, worst {max(ratios):.2f}\n")
    return len(ratios) == len(queries)


def main() -> int:
    parser = argparse.ArgumentParser(prog="benches/run", description=__doc__)
    parser.add_argument("suites", nargs="*", help=f"any of {', '.join(SUITES)}")
    parser.add_argument("--runs", type=int, default=3, help="for each engine and query")
    parser.add_argument("--scale", type=float, default=1, help="1 is three million sales")
    parser.add_argument("--only", nargs="+", metavar="NAME", help="just these queries")
    parser.add_argument("--queries", type=Path, help="a file of your own queries")
    parser.add_argument("--tables", type=Path, help="a folder of your own files, named as tables")
    parser.add_argument("--memory-limit", metavar="SIZE", help="measure spilling instead")
    options = parser.parse_args()
    suites = options.suites or (FORMATS if options.tables else SUITES)
    if unknown := set(suites) - set(SUITES):
        parser.error(f"no suite is called {min(unknown)}")

    folder = (options.tables or HERE.parent / f"target/bench-data/{options.scale:g}").resolve()
    if not options.tables and suites != [VISITS]:
        shop.ensure(folder, options.scale)
    is_right = True
    for suite in suites:
        own = HERE / "queries" / (f"{suite}.sql" if suite in [SHAPES, VISITS] else "shop.sql")
        queries = read_queries(options.queries or own)
        queries = [query for query in queries if query.name in (options.only or [query.name])]
        if suite == DATABASE:
            is_right &= database.run_suite(folder, queries, options.runs)
            continue
        if suite == VIEWS:
            view_reads.run_suite(folder, queries, options.runs)
            continue
        if suite == VISITS:
            files = visits.ensure(folder.with_name(f"visits-{options.scale:g}"), options.scale)
            for writer, file in files.items():
                title = f"{suite}, by {writer}"
                is_right &= run_suite(title, queries, list(PEERS), {VISITS: file}, options.runs)
            continue
        tables = {path.stem: path for path in folder.glob(f"*.{suite}")}
        if suite == SHAPES:
            tables = {path.stem: path for path in folder.glob("*.csv")}
            tables["packed"], tables["events"] = folder / "packed.csv.gz", folder / "events.jsonl"
            tables["small"] = folder / "small" / "*.csv"
        peers = ["duckdb"] if suite == SHAPES else list(PEERS)
        if options.memory_limit:
            is_right &= limited.run_suite(suite, queries, tables, options.memory_limit)
        else:
            is_right &= run_suite(suite, queries, peers, tables, options.runs)
    return 0 if is_right else 1


if __name__ == "__main__":
    sys.exit(main())
