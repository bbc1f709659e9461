"""Times a large workbook, and Parquet and CSV on S3, beside DuckDB and Polars.

The bucket is MinIO's, behind a relay that adds 20 ms to each request. As in `race.py`, each answer
comes from a new process and must be DuckDB's, and a peer is timed only once it is loaded.

Usage: benches/sources [workbook] [s3]
"""

import csv
import io
import itertools
import os
import re
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import delay
import shop
from suite import Table, agree, read_queries

HERE = Path(__file__).resolve().parent
DATA = HERE.parent / "target/bench-data/1"
ENGINES = ["duckdb", "polars", "sipql"]
RUNS = 3
DELAY_SECONDS = 0.02
WORKBOOK_ROWS = 300_000
QUERIES = ["top_ten", "few_groups", "distinct_buyers", "margin_by_aisle"]
TABLES = ["sales", "products", "customers"]
KEYS = {"AWS_ACCESS_KEY_ID": "dummykey", "AWS_SECRET_ACCESS_KEY": "dummysecret"}


def answer_as_peer(engine: str, sql: str, tables: dict[str, str]) -> None:
    """Prints the seconds, and then the rows."""
    rows: Iterable[Iterable[object]]
    if engine == "duckdb":
        import duckdb

        connection = duckdb.connect()
        connection.execute("LOAD httpfs; LOAD excel; SET enable_progress_bar = false")
        if host := os.environ.get("AWS_ENDPOINT_URL", "").removeprefix("http://"):
            secret = "CREATE SECRET (TYPE s3, KEY_ID '{}', SECRET '{}', ENDPOINT '{}', {})"
            connection.execute(secret.format(*KEYS.values(), host, "USE_SSL 0, URL_STYLE 'path'"))
        definitions = [f"{name} AS NOT MATERIALIZED (FROM '{url}')" for name, url in tables.items()]
        start = time.perf_counter()
        rows = connection.execute(f"WITH {', '.join(definitions)} {sql}").fetchall()
    else:
        import polars

        start = time.perf_counter()
        context = polars.SQLContext()
        for name, url in tables.items():
            if url.endswith(".xlsx"):
                context.register(name, polars.read_excel(url))
            elif url.endswith(".csv"):
                context.register(name, polars.scan_csv(url, try_parse_dates=True))
            else:
                context.register(name, polars.scan_parquet(url))
        rows = context.execute(sql).collect(engine="streaming").rows()
    print(time.perf_counter() - start)
    csv.writer(sys.stdout).writerows(rows)


def ask(engine: str, sql: str, tables: dict[str, str]) -> tuple[float, Table]:
    named = [f"{name}={url}" for name, url in tables.items() if re.search(rf"\b{name}\b", sql)]
    if engine == "sipql":
        command = [os.environ["SIPQL"], "-c", sql, *(f"--table={table}" for table in named)]
    else:
        command = [sys.executable, "-B", __file__, "--peer", engine, sql, *named]
    start = time.perf_counter()
    output = subprocess.run(command, stdout=subprocess.PIPE, check=True, text=True).stdout
    seconds = time.perf_counter() - start
    first, *rows = csv.reader(io.StringIO(output))
    return (seconds if engine == "sipql" else float(first[0])), rows


def race(title: str, queries: dict[str, str], tables: dict[str, str]) -> None:
    print(title.ljust(22), *(name.rjust(10) for name in [*ENGINES, "ratio"]))
    ratios = []
    for name, sql in queries.items():
        times: dict[str, list[float]] = {engine: [] for engine in ENGINES}
        expected = None
        for engine in ENGINES * RUNS:
            seconds, rows = ask(engine, sql, tables)
            expected = expected or rows
            if not agree(rows, expected):
                sys.exit(f"{engine} does not give DuckDB's answer to {name}")
            times[engine].append(seconds)
        *peers, ours = medians = [statistics.median(times[engine]) for engine in ENGINES]
        ratios.append(ours / min(peers))
        print(name.ljust(22), *(f"{it:10.3f}" for it in medians), f"{ratios[-1]:10.2f}", flush=True)
    print(f"geometric mean {statistics.geometric_mean(ratios):.2f}, worst {max(ratios):.2f}\n")


def ensure_workbook() -> Path:
    import pyarrow.parquet
    import xlsxwriter

    path = DATA / "sales.xlsx"
    if not path.exists():
        sales = pyarrow.parquet.read_table(DATA / "sales.parquet").slice(0, WORKBOOK_ROWS)
        rows = itertools.chain([sales.column_names], (row.values() for row in sales.to_pylist()))
        with xlsxwriter.Workbook(path, {"default_date_format": "yyyy-mm-dd"}) as book:
            sheet = book.add_worksheet()
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return path


@contextmanager
def bucket_of_the_shop() -> Iterator[None]:
    """Serves the tables in `s3://shop`, and tells the environment where."""
    import boto3

    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    os.environ.update(KEYS, AWS_REGION="us-east-1", AWS_ALLOW_HTTP="true")
    os.environ["MINIO_ROOT_USER"], os.environ["MINIO_ROOT_PASSWORD"] = KEYS.values()
    os.environ.update(MINIO_UPDATE="off", MINIO_BROWSER="off", MINIO_CALLHOME_ENABLE="off")
    with tempfile.TemporaryDirectory() as folder:
        command = ["minio", "server", folder, "--quiet", "--address", f"127.0.0.1:{port}"]
        server = subprocess.Popen(command)
        try:
            time.sleep(3)
            client = boto3.client("s3", endpoint_url=f"http://127.0.0.1:{port}")
            client.create_bucket(Bucket="shop")
            for table, extension in itertools.product(TABLES, ["csv", "parquet"]):
                client.upload_file(DATA / f"{table}.{extension}", "shop", f"{table}.{extension}")
            os.environ["AWS_ENDPOINT_URL"] = f"http://127.0.0.1:{delay.start(port, DELAY_SECONDS)}"
            yield
        finally:
            server.terminate()
            server.wait()


def main(suites: list[str]) -> None:
    import duckdb_extensions

    for extension in ["excel", "httpfs"]:
        duckdb_extensions.import_extension(extension)
    shop.ensure(DATA, 1)
    every_query = read_queries(HERE / "queries/shop.sql")
    queries = {query.name: query.sql for query in every_query if query.name in QUERIES}
    if "workbook" in suites:
        of_one_table = {name: queries[name] for name in ["few_groups"]}
        race("workbook", of_one_table, {"sales": str(ensure_workbook())})
    if "s3" in suites:
        with bucket_of_the_shop():
            for extension in ["parquet", "csv"]:
                tables = {table: f"s3://shop/{table}.{extension}" for table in TABLES}
                race(f"{extension} on S3", queries, tables)


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["--peer", engine, sql, *named]:
            answer_as_peer(engine, sql, dict(table.split("=", 1) for table in named))
        case suites:
            main(suites or ["workbook", "s3"])
