"""Times sipql on a local Spark cluster beside Spark SQL on the same, and checks its answers.

Each answer must be the one that sipql gives on one machine. Spark SQL has its schemas beforehand,
as many shuffle partitions as suit the cluster, and a first run of one query to warm its compiler;
sipql detects the types for each query.
"""

import argparse
import os
import signal
import statistics
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from pyspark import Accumulator, TaskContext
from pyspark.sql import SparkSession
from suite import Table, agree, read_queries

import sipql
import sipql.spark

Fetch = Callable[[str], Iterable[Iterable[object]]]
Sent = tuple[int, bytes]
RunTask = Callable[[bytes, bytes, Iterable[Sent]], Iterator[Sent]]


def local_cluster() -> SparkSession:
    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
    spark = (
        SparkSession.builder.master("local-cluster[2,1,1024]")
        .config("spark.driver.host", "127.0.0.1")
        .config("spark.driver.bindAddress", "127.0.0.1")
        .config("spark.ui.enabled", "false")
        .config("spark.ui.showConsoleProgress", "false")
        .config("spark.sql.shuffle.partitions", "8")
        .getOrCreate()
    )
    spark.sparkContext.setLogLevel("OFF")
    return spark


def dying(program: bytes, share: bytes, received: Iterable[Sent]) -> Iterator[Sent]:
    """The first task of each stage kills its own process, once, after it has sent a block."""
    task = TaskContext.get()
    for sent in sipql.spark._run_task(program, share, received):
        yield sent
        if task and task.attemptNumber() == task.partitionId() == 0:
            os.kill(os.getpid(), signal.SIGKILL)


def counting(sent_bytes: Accumulator[int]) -> RunTask:
    def run_task(program: bytes, share: bytes, received: Iterable[Sent]) -> Iterator[Sent]:
        for sent in sipql.spark._run_task(program, share, received):
            sent_bytes.add(len(sent[1]))
            yield sent

    return run_task


def timed(fetch: Fetch, sql: str) -> tuple[float, Table]:
    start = time.perf_counter()
    rows = fetch(sql)
    return time.perf_counter() - start, [[str(cell) for cell in row] for row in rows]


def main() -> int:
    parser = argparse.ArgumentParser(prog="benches/spark", description=__doc__)
    parser.add_argument("queries", type=Path, help="a file of queries, each after `-- name: NAME`")
    parser.add_argument("tables", type=Path, help="a folder of CSV files, named as tables")
    parser.add_argument("--only", nargs="+", metavar="NAME", help="just these queries")
    parser.add_argument("--kill", action="store_true", help="kill tasks, and leave Spark SQL out")
    parser.add_argument("--traffic", metavar="SQL", help="after these SETs, count the bytes sent")
    options = parser.parse_args()
    queries = read_queries(options.queries)
    queries = [query for query in queries if query.name in (options.only or [query.name])]

    spark = local_cluster()
    engines: dict[str, Fetch] = {"sipql": lambda sql: sipql.spark.sql(spark, sql).fetchall()}
    for path in options.tables.resolve().glob("*.csv"):
        sipql.register(path.stem, path)
        if not (options.kill or options.traffic):
            table = spark.read.csv(str(path), header=True, inferSchema=True, escape='"')
            table.createOrReplaceTempView(path.stem)
            engines["Spark SQL"] = lambda sql: [tuple(row) for row in spark.sql(sql).collect()]
    sent_bytes = spark.sparkContext.accumulator(0)
    if options.traffic:
        sipql.sql(options.traffic)
    if options.kill or options.traffic:
        vars(sipql.spark)["_run_task"] = dying if options.kill else counting(sent_bytes)
    for fetch in engines.values():
        fetch(queries[0].sql)

    print("".ljust(12), *(name.rjust(10) for name in engines))
    all_seconds, is_right = [], True
    for query in queries:
        _, expected = timed(lambda sql: sipql.sql(sql).fetchall(), query.sql)
        sent_bytes.value = 0
        runs = [timed(fetch, query.sql) for fetch in engines.values()]
        all_seconds.append([seconds for seconds, _ in runs])
        is_right &= agree(runs[0][1], expected)
        cells = (f"{took:.2f}" if agree(rows, expected) else f"({took:.2f})" for took, rows in runs)
        traffic = f"{sent_bytes.value / 1e6:10.2f} MB" if options.traffic else ""
        print(query.name.ljust(12), *(cell.rjust(10) for cell in cells), traffic, flush=True)
    print("all".ljust(12), *(f"{sum(own):10.2f}" for own in zip(*all_seconds, strict=True)))
    if len(engines) > 1:
        ratios = [ours / theirs for ours, theirs in all_seconds]
        print(f"geometric mean {statistics.geometric_mean(ratios):.2f}, worst {max(ratios):.2f}")
    print("A time in brackets is that of another answer than one machine gives.")
    return 0 if is_right else 1


if __name__ == "__main__":
    sys.exit(main())
