"""Makes the files of an imaginary chain of shops. The same size always gives the same files."""

import shutil
from collections.abc import Callable
from pathlib import Path

import duckdb
import pyarrow

SALES = 3_000_000
SMALL_FILES = 5_000
WIDE_COLUMNS = 500

PRELUDE = """
CREATE MACRO pick(i, salt, n) AS (hash(hash(i) // 3 + salt) % n)::BIGINT;
CREATE MACRO one_of(i, salt, options) AS options[1 + pick(i, salt, len(options))];
CREATE MACRO word(i, salt) AS one_of(i, salt, ['late', 'parcel', 'gift', 'wrapped', 'left', 'door',
    'call', 'first', 'fragile', 'neighbour', 'weekend', 'invoice', 'blue', 'spare', 'urgent']);
"""


def definitions(sales: int) -> dict[str, str]:
    """The query for each table that is kept in every format."""
    customers, products = max(sales // 20, 1), max(sales // 100, 1)

    def dimension(name: str, rows: int, kinds: int) -> str:
        return f"""SELECT i AS {name}_id, '{name} ' || i AS {name}_name,
            'kind ' || pick(i, 30, {kinds}) AS {name}_kind FROM range({rows}) t(i)"""

    return {
        "sales": f"""SELECT i AS sale_id, i // 3 AS basket, pick(i // 3, 1, {customers}) AS buyer,
            pick(i, 2, {products}) AS item, pick(i // 3, 3, 400) AS shop,
            pick(i // 3, 4, 5000) AS clerk, pick(i, 5, 200) AS offer, pick(i, 6, 30) AS carrier,
            DATE '2021-01-01' + pick(i // 3, 7, 1460)::INTEGER AS sold_on,
            1 + pick(i, 8, 12) AS units, (50 + pick(i, 9, 90000)) / 100 AS price,
            one_of(i, 10, ['card', 'cash', 'voucher', 'transfer']) AS paid_by,
            concat_ws(' ', word(i, 11), word(i, 12), word(i, 13), word(i, 14)) AS remark
            FROM range({sales}) t(i)""",
        "customers": f"""SELECT i AS customer_id, 'customer ' || i AS customer_name,
            pick(i, 20, 40) AS home, one_of(i, 21, ['new', 'regular', 'staff', 'trade']) AS segment
            FROM range({customers}) t(i) ORDER BY hash(i)""",
        "products": f"""SELECT i AS product_id, word(i, 22) || ' ' || i AS product_name,
            'aisle ' || pick(i, 23, 60) AS aisle, pick(i, 24, 40000) / 100 AS unit_cost
            FROM range({products}) t(i) ORDER BY hash(i)""",
        "shops": dimension("shop", 400, 4),
        "clerks": dimension("clerk", 5000, 3),
        "offers": dimension("offer", 200, 5),
        "carriers": dimension("carrier", 30, 2),
        "regions": dimension("region", 40, 5),
    }


def write_formats(connection: duckdb.DuckDBPyConnection, name: str, folder: Path) -> None:
    for suffix in (".csv", ".parquet"):
        connection.execute(f"COPY {name} TO ?", [str(folder / f"{name}{suffix}")])
    batches = connection.table(name).to_arrow_reader(1 << 16)
    with pyarrow.ipc.new_file(str(folder / f"{name}.arrow"), batches.schema) as file:
        for batch in batches:
            file.write(batch)


def write_shapes(copy: Callable[[str, str, str], object], sales: int) -> None:
    """Files that are awkward in some way, as CSV or JSON alone."""
    columns = ", ".join(f"pick(i, {n}, 10000) / 10 AS c{n}" for n in range(WIDE_COLUMNS))
    copy(f"SELECT {columns} FROM range({sales // 50}) t(i)", "wide.csv", "")
    remark = """'She said, "' || remark || '".' || chr(10) || paid_by"""
    copy(f"SELECT * REPLACE ({remark} AS remark) FROM sales", "quoted.csv", "FORCE_QUOTE *")
    copy("FROM sales", "packed.csv.gz", "")
    copy("FROM sales", "events.jsonl", "")
    # Half the rows have one key, and a quarter have ten more.
    key = "CASE WHEN units <= 6 THEN 0 WHEN units <= 9 THEN buyer % 10 ELSE buyer END"
    copy(f"SELECT {key} AS buyer, price FROM sales", "skewed.csv", "")


def write_small_files(whole: Path, folder: Path, rows_each: int) -> None:
    folder.mkdir()
    with whole.open() as lines:
        header = next(lines)
        for number in range(SMALL_FILES):
            rows = [next(lines) for _ in range(rows_each)]
            (folder / f"{number:04}.csv").write_text(header + "".join(rows))


def ensure(folder: Path, scale: float) -> None:
    """Makes the files, unless `folder` is already there."""
    if folder.exists():
        return
    draft, sales = folder.with_name(folder.name + ".unfinished"), int(SALES * scale)
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir(parents=True)
    connection = duckdb.connect()
    connection.execute("SET enable_progress_bar = false;" + PRELUDE)
    for name, query in definitions(sales).items():
        connection.execute(f"CREATE TABLE {name} AS {query}")
        write_formats(connection, name, draft)

    def copy(query: str, name: str, options: str) -> object:
        listed = f"({options})" if options else ""
        return connection.execute(f"COPY ({query}) TO ? {listed}", [str(draft / name)])

    write_shapes(copy, sales)
    write_small_files(draft / "sales.csv", draft / "small", sales // 3 // SMALL_FILES)
    draft.rename(folder)
