"""Times a sipql database beside DuckDB's own file: loading, scans, changes and small commits.

Each step is a new process. sipql is timed from its start to its exit, and DuckDB from opening its
file to closing it. After each change, both must give the same totals.
"""

import csv
import io
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import duckdb
from suite import Query, Table, agree

ENGINES = ["duckdb", "sipql"]
TABLES = ["sales", "products", "customers"]
SMALL_COMMITS = 2_000
TOTALS = "SELECT count(*), sum(sale_id), sum(price), sum(units), max(remark) FROM sales"


@dataclass
class Step:
    name: str
    script: str
    # What is asked afterwards, if the script itself gives no rows.
    check: str | None = None


def run(engine: str, database: Path, script: str) -> tuple[float, Table]:
    """The seconds that the script takes, and the rows of its last statement."""
    command = [sys.executable, "-B", __file__, str(database)]
    if engine == "sipql":
        command = [os.environ["SIPQL"], "--database", str(database)]
    start = time.perf_counter()
    done = subprocess.run(command, input=script, capture_output=True, check=True, text=True)
    seconds = time.perf_counter() - start
    first, *rows = list(csv.reader(io.StringIO(done.stdout))) or [[]]
    return (seconds if engine == "sipql" else float(first[0])), rows


def steps(files: Path, queries: list[Query]) -> list[Step]:
    def load(suffix: str) -> str:
        paths = {name: str(files / f"{name}.{suffix}").replace("'", "''") for name in TABLES}
        return ";".join(f"CREATE TABLE {name} AS FROM '{path}'" for name, path in paths.items())

    inserts = (f"INSERT INTO log VALUES ({n}, 'entry {n}')" for n in range(SMALL_COMMITS))
    updates = (
        f"UPDATE sales SET units = 0 WHERE sale_id = {n * 1499}" for n in range(SMALL_COMMITS)
    )
    return [
        Step("load_csv", load("csv"), TOTALS),
        Step("load_parquet", load("parquet"), TOTALS),
        *(Step(query.name, query.sql) for query in queries),
        Step("update_1%", "UPDATE sales SET price = price + 1 WHERE buyer % 100 = 0", TOTALS),
        Step("delete_1%", "DELETE FROM sales WHERE buyer % 100 = 1", TOTALS),
        Step("scan_after", TOTALS),
        Step(
            "small_inserts",
            ";".join(["CREATE TABLE log(id INTEGER PRIMARY KEY, note VARCHAR)", *inserts]),
            "SELECT count(*), sum(id) FROM log",
        ),
        Step("small_updates", ";".join(updates), TOTALS),
    ]


def run_suite(files: Path, queries: list[Query], runs: int) -> bool:
    """Prints a table of median seconds. Tells whether the two always agreed."""
    all_steps = steps(files, queries)
    times: dict[tuple[str, str], list[float]] = {}
    wrong = set()
    for _ in range(runs):
        # Beside the data, since the folder for temporary files may be in memory.
        with tempfile.TemporaryDirectory(dir=files.parent) as scratch:
            for step in all_steps:
                answers = []
                for engine in ENGINES:
                    home = Path(scratch) / engine
                    if step.name.startswith("load"):
                        shutil.rmtree(home, ignore_errors=True)
                        home.mkdir()
                    seconds, rows = run(engine, home / "shop", step.script)
                    times.setdefault((step.name, engine), []).append(seconds)
                    answers.append(
                        run(engine, home / "shop", step.check)[1] if step.check else rows
                    )
                if not agree(*answers):
                    wrong.add(step.name)

    print("database".ljust(22), *(title.rjust(10) for title in [*ENGINES, "ratio"]))
    ratios = {}
    for step in all_steps:
        theirs, ours = (statistics.median(times[step.name, engine]) for engine in ENGINES)
        ratios[step.name] = ours / theirs
        verdict = "WRONG" if step.name in wrong else f"{ours / theirs:.2f}"
        print(step.name.ljust(22), f"{theirs:10.3f} {ours:10.3f}", verdict.rjust(10))
    of_queries = [ratios[query.name] for query in queries]
    mean = statistics.geometric_mean(of_queries)
    print(f"the queries: geometric mean {mean:.2f}, worst {max(of_queries):.2f}\n")
    return not wrong


def answer_as_duckdb(database: str, script: str) -> None:
    """Prints the seconds, and then the rows."""
    duckdb.connect().close()
    start = time.perf_counter()
    with duckdb.connect(database) as connection:
        rows = connection.execute("SET enable_progress_bar = false;" + script).fetchall()
    csv.writer(sys.stdout).writerows([[time.perf_counter() - start], *rows])


if __name__ == "__main__":
    answer_as_duckdb(sys.argv[1], sys.stdin.read())
