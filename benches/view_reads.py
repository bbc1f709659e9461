"""Times the read of a materialised view beside its query, after each kind of change.

Both are new processes, and must give the same rows. The sales are in one file, in twenty, and in
ten thousand.
"""

import csv
import io
import os
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from suite import Query, Table, agree

LAYOUTS = [1, 20, 10_000]
QUERIES = ["top_ten", "few_groups", "distinct_buyers", "margin_by_aisle"]
OTHER_TABLES = ["products", "customers"]

# A file that has only just been written costs a checksum.
SETTLING_SECONDS = 2.5


def run(*arguments: str) -> tuple[float, Table]:
    start = time.perf_counter()
    command = [os.environ["SIPQL"], *arguments]
    done = subprocess.run(command, capture_output=True, check=True, text=True)
    return time.perf_counter() - start, sorted(csv.reader(io.StringIO(done.stdout)))


class Landing:
    """The sales in so many files, but for the last 1%."""

    def __init__(self, sales: Path, folder: Path, count: int) -> None:
        self.header, *lines = sales.read_bytes().splitlines(keepends=True)
        self.late = lines[-len(lines) // 100 :]
        self.size = (len(lines) - len(self.late)) // count
        self.folder = folder
        self.files = [folder / f"{number:05}.csv" for number in range(count)]
        folder.mkdir()
        for number, path in enumerate(self.files):
            self.write(path, lines[number * self.size : (number + 1) * self.size])

    def write(self, path: Path, lines: list[bytes]) -> None:
        path.write_bytes(self.header + b"".join(lines))

    def append(self) -> None:
        with self.files[-1].open("ab") as last:
            last.writelines(self.late)

    def replace(self) -> None:
        self.write(self.files[5], self.files[5].read_bytes().splitlines(keepends=True)[100:])

    def add(self) -> None:
        self.write(self.folder / "new.csv", self.late[: self.size])

    def changes(self) -> dict[str, Callable[[], None]]:
        if len(self.files) > 100:
            return {"one new file": self.add}
        appended = {"1% appended": self.append}
        return appended if len(self.files) == 1 else {**appended, "one replaced": self.replace}


def ratios_for(files: Path, count: int, queries: list[Query]) -> dict[str, list[float]]:
    """For each event, each query's ratio. It fails if a view and its query ever disagree."""
    # Beside the data, since the folder for temporary files may be in memory.
    scratch = Path(tempfile.mkdtemp(dir=files.parent))
    try:
        landing = Landing(files / "sales.csv", scratch / "landing", count)
        paths = {name: files / f"{name}.csv" for name in OTHER_TABLES}
        paths["sales"] = landing.folder / "*.csv"
        tables = [f"--table={name}={path}" for name, path in paths.items()]
        database = [str(scratch / "work.sipql"), *tables, "-c"]
        ratios: dict[str, list[float]] = {}
        events = {"first build": lambda: None, "no change": lambda: None, **landing.changes()}
        for event, change in events.items():
            change()
            time.sleep(SETTLING_SECONDS)
            for query in queries:
                name = query.name
                create = f"CREATE MATERIALIZED VIEW {name} AS {query.sql};"
                script = f"{create if event == 'first build' else ''} FROM {name}"
                plain_seconds, expected = run(*tables, "-c", query.sql)
                seconds, found = run(*database, script)
                if not agree(found, expected):
                    raise SystemExit(f"{query.name} is wrong after: {event}")
                ratios.setdefault(event, []).append(seconds / plain_seconds)
        return ratios
    finally:
        shutil.rmtree(scratch)


def run_suite(files: Path, all_queries: list[Query], runs: int) -> None:
    """Prints the median ratio of each query, and their geometric mean."""
    queries = [query for query in all_queries if query.name in QUERIES]
    print("views".ljust(28), *(name.rjust(16) for name in [*(it.name for it in queries), "mean"]))
    for count in LAYOUTS:
        each_run = [ratios_for(files, count, queries) for _ in range(runs)]
        for event in each_run[0]:
            by_query = zip(*(ratios[event] for ratios in each_run), strict=True)
            medians = [statistics.median(ratios) for ratios in by_query]
            figures = [*medians, statistics.geometric_mean(medians)]
            print(f"{count:>6}: {event}".ljust(28), *(f"{ratio:16.3f}" for ratio in figures))
    print()
