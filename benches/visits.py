"""Makes the page views of an imaginary web site, as Parquet. The same size gives the same file.

The table is shaped like those that analytics products export: about a hundred columns, most of
them narrow integers, with a few long and skewed texts and many that are mostly empty. The rows are
in the order of their site and day.
"""

from pathlib import Path

import duckdb
import pyarrow.parquet
from shop import PRELUDE

VISITS = 3_000_000
FLAGS = 30
SETTINGS = 20
TIMINGS = 16
TAGS = 14
ROWS_PER_GROUP = 250_000

SKEWED = """
-- One of n numbers, of which the low ones are far more common.
CREATE MACRO skewed(i, salt, n) AS
    (pow(n, pick(i, salt, 1000000) / 1000000) - 1)::BIGINT;
CREATE MACRO phrase(n) AS concat_ws(' ', word(n, 1), word(n, 2), word(n, 3), 'no.', n);
CREATE MACRO address(n) AS
    'https://' || one_of(n, 4, ['www.', '', 'm.']) || word(n, 5) || '-' || n % 700 || '.example/'
    || word(n, 6) || '/' || word(n, 7) || '/item-' || n
    || CASE WHEN n % 3 = 0 THEN '?session=' || md5(n::TEXT) ELSE '' END;
"""


def definition(visits: int) -> str:
    flags = [f"(pick(i, {100 + n}, {2 + n}) = 0)::SMALLINT AS flag_{n}" for n in range(FLAGS)]
    settings = [
        f"skewed(i // 4, {200 + n}, {10 + 10 * n})::SMALLINT AS setting_{n}"
        for n in range(SETTINGS)
    ]
    timings = [f"skewed(i, {300 + n}, 30000)::INTEGER AS timing_{n}" for n in range(TIMINGS)]
    tags = [
        f"if(pick(i, {400 + n}, 50) = 0, word(i, {n}) || '_' || skewed(i, 7, 300), '') AS tag_{n}"
        for n in range(TAGS)
    ]
    day = f"(i * 8 * 30 // {visits} % 30)::INTEGER"
    return f"""SELECT (hash(i) >> 1)::BIGINT AS view_id,
        (hash(i // 4 % {max(visits // 6, 1)}) >> 1)::BIGINT AS user_id,
        (i * 8 // {visits})::INTEGER AS site,
        DATE '2024-07-01' + {day} AS viewed_on,
        viewed_on + to_seconds(pick(i, 1, 86400)) AS viewed_at,
        pick(i // 4, 2, 2000000000)::INTEGER AS client_ip,
        skewed(i // 4, 3, 4000)::INTEGER AS region,
        one_of(i // 4, 4, [360, 390, 768, 1280, 1366, 1440, 1920, 2560])::SMALLINT AS screen_width,
        if(pick(i, 5, 7) = 0, 1 + skewed(i, 6, 40), 0)::TINYINT AS search_engine,
        if(pick(i, 7, 100) = 0, 1 + skewed(i, 8, 20), 0)::TINYINT AS campaign,
        address(skewed(i, 9, {visits})) AS url,
        if(pick(i, 10, 5) = 0, '', address(skewed(i // 2, 11, {visits}))) AS referrer,
        phrase(skewed(i, 9, {visits}) // 2) || ' | the shop that has it all' AS title,
        if(search_engine > 0, phrase(skewed(i, 12, {visits})), '') AS search_phrase,
        if(pick(i // 4, 13, 15) = 0, 'model ' || skewed(i // 4, 14, 150), '') AS phone,
        one_of(i // 4, 15, ['en', 'de', 'fr', 'es', 'pl', 'ja']) AS spoken,
        {", ".join([*flags, *settings, *timings, *tags])}
        FROM range({visits}) t(i)"""


def ensure(folder: Path, scale: float) -> dict[str, Path]:
    """The file as each of two common writers saves it, by the writer's name."""
    files = {writer: folder / f"{writer}.parquet" for writer in ("duckdb", "pyarrow")}
    if all(file.exists() for file in files.values()):
        return files
    folder.mkdir(parents=True, exist_ok=True)
    draft = folder / "draft"
    connection = duckdb.connect()
    connection.execute("SET enable_progress_bar = false;" + PRELUDE + SKEWED)
    query = definition(int(VISITS * scale))
    connection.execute(f"COPY ({query}) TO ? (FORMAT parquet)", [str(draft)])
    draft.rename(files["duckdb"])

    written = pyarrow.parquet.ParquetFile(files["duckdb"])
    with pyarrow.parquet.ParquetWriter(draft, written.schema_arrow) as writer:
        for batch in written.iter_batches(ROWS_PER_GROUP):
            writer.write_batch(batch)
    draft.rename(files["pyarrow"])
    return files
