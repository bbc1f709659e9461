"""Times sipql under a memory limit, beside itself with none and DuckDB with the same."""

import csv
import io
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from suite import Query, Table, agree

PEERS = Path(__file__).resolve().parent / "peers.py"

# A process starts with its parent's peak, so a small one has to start and measure it.
MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
status = subprocess.run(sys.argv[1:], stderr=subprocess.DEVNULL).returncode
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
unit = 1 if sys.platform == "darwin" else 1024
print(time.perf_counter() - start, peak * unit, file=sys.stderr)
sys.exit(status)
"""


@dataclass
class Outcome:
    seconds: float
    megabytes: float
    rows: Table

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s {self.megabytes:5.0f} MB"


def measure(command: list[str], scratch: str) -> Outcome | None:
    done = subprocess.run(
        [sys.executable, "-c", MEASURE, *command], capture_output=True, cwd=scratch
    )
    if done.returncode:
        return None
    seconds, peak = map(float, done.stderr.split())
    return Outcome(seconds, peak / 1e6, list(csv.reader(io.StringIO(done.stdout.decode()))))


def sipql(query: Query, named: list[str], limit: str | None) -> Outcome | None:
    options = [f"--table={table}" for table in named] + [f"--memory-limit={limit}"] * bool(limit)
    with tempfile.TemporaryDirectory() as scratch:
        outcome = measure([os.environ["SIPQL"], "-c", query.sql, *options], scratch)
        if outcome and query.check:
            written = measure([os.environ["SIPQL"], "-c", query.check], scratch)
            outcome.rows = written.rows if written else []
    return outcome


def duckdb(query: Query, named: list[str], limit: str) -> Outcome | None:
    with tempfile.TemporaryDirectory() as scratch:
        peer = [sys.executable, "-B", str(PEERS), "duckdb", query.sql, *named]
        outcome = measure(["env", f"DUCKDB_MEMORY_LIMIT={limit}", *peer], scratch)
    if outcome:
        outcome.seconds = float(outcome.rows[0][0])
    return outcome


def run_suite(title: str, queries: list[Query], tables: dict[str, Path], limit: str) -> bool:
    """Prints seconds and peak resident memory. Tells whether the limit changed no answer."""

    def print_row(name: str, *cells: object) -> None:
        print(name.ljust(22), *(str(cell or "failed").rjust(18) for cell in cells), flush=True)

    print_row(title, f"duckdb {limit}", "sipql", f"sipql {limit}", "slowdown")
    is_right = True
    for query in queries:
        named = query.bindings(tables)
        free, bound = sipql(query, named, None), sipql(query, named, limit)
        verdict = None
        if free and bound:
            is_same = agree(bound.rows, free.rows)
            verdict = f"{bound.seconds / free.seconds:.2f}" if is_same else "WRONG"
        is_right &= verdict not in (None, "WRONG")
        print_row(query.name, duckdb(query, named, limit), free, bound, verdict)
    return is_right
