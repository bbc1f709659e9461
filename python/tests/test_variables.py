"""The caller's frames and datasets as tables."""

import gc
import math
import weakref
from datetime import date, datetime
from pathlib import Path

import pandas
import polars
import pyarrow
import pyarrow.dataset
import pyarrow.parquet
import pytest
from polars.io.plugins import register_io_source

import sipql
from sipql import Policy, Session, _lazy

ROWS = {"n": [1, 2, 3], "s": ["a", None, "c"]}
KINDS = {
    "pandas": pandas.DataFrame,
    "polars": polars.DataFrame,
    "lazy": polars.LazyFrame,
    "table": pyarrow.table,
    "dataset": lambda rows: pyarrow.dataset.dataset(pyarrow.table(rows)),
}
shared = pyarrow.table({"n": [7]})


@pytest.mark.parametrize("kind", KINDS)
def test_a_variable_is_a_table(session: Session, kind: str) -> None:
    given = KINDS[kind](ROWS)
    assert session.sql("FROM given").fetchall() == [(1, "a"), (2, None), (3, "c")]
    assert session.sql("SELECT count(*) FROM given").fetchall() == [(3,)]
    assert session.sql("SELECT n FROM given LIMIT 1").fetchall() == [(1,)]
    joined = "SELECT count(*) FROM given JOIN given other USING (s)"
    assert sipql.connect().execute(joined).fetchone() == (2,)
    assert session.plan("FROM given").query(session).fetchall()[0] == (1, "a")
    assert "scan given" in sipql.explain("FROM given")
    session.register("kept", given)
    assert session.sql("SELECT sum(n) FROM kept").fetchall() == [(6,)]


def test_a_local_hides_a_global(session: Session) -> None:
    def with_a_local(shared: object) -> list:
        return session.sql("SELECT max(n) FROM shared").fetchall()

    assert session.sql("FROM shared").fetchall() == [(7,)]
    assert with_a_local(pandas.DataFrame(ROWS)) == [(3,)]
    for no_table in 1, "shared.csv", polars.DataFrame:
        with pytest.raises(sipql.Error, match="no table named `shared`"):
            with_a_local(no_table)


def test_a_real_table_wins(session: Session) -> None:
    assert session.sql("WITH shared AS (SELECT 1) FROM shared").fetchall() == [(1,)]
    session.sql("CREATE TABLE shared AS SELECT n + 1 FROM shared")
    assert session.sql("FROM shared").fetchall() == [(8,)]


def test_a_result_keeps_its_tables_and_the_session_does_not(session: Session) -> None:
    class Other:
        pass

    def query() -> tuple:
        frame = pandas.DataFrame(ROWS)  # noqa: F841
        other = Other()
        return session.sql("SELECT sum(n) FROM frame"), weakref.ref(other)

    result, other = query()
    gc.collect()
    assert other() is None and result.fetchall() == result.fetchall() == [(6,)]
    assert session.sql("SHOW TABLES").fetchall() == []
    with pytest.raises(sipql.Error, match="no table named `frame`"):
        session.sql("FROM frame")


def test_a_change_reads_a_variable_within_a_transaction(tmp_path: Path) -> None:
    with Session(tmp_path / "work.sipql") as session:
        session.sql("BEGIN; CREATE TABLE t AS FROM shared; INSERT INTO t FROM shared; COMMIT")
        assert session.sql("FROM t").fetchall() == [(7,), (7,)]


def test_a_materialised_view_takes_no_variable(session: Session) -> None:
    with pytest.raises(sipql.Error, match="no table named `shared`"):
        session.sql("CREATE MATERIALIZED VIEW v AS SELECT sum(n) FROM shared")


def test_a_result_is_a_table_too(session: Session) -> None:
    numbers = session.sql("FROM range(4)")  # noqa: F841
    assert session.sql("SELECT sum(range) FROM numbers").fetchall() == [(6,)]


def test_a_restricted_session_sees_no_variable(session: Session) -> None:
    session.sql("CREATE VIEW v AS FROM shared")
    plan = session.plan("FROM shared")
    guest = session.restricted(Policy.no_files()).with_timeout(60)
    for use in (
        lambda: guest.sql("FROM shared"),
        lambda: guest.sql("FROM v"),
        lambda: guest.sql("FROM query_table('shared')"),
        lambda: guest.explain("FROM shared"),
        lambda: guest.plan("FROM shared"),
        lambda: plan.query(guest),
        lambda: sipql.Connection(guest).execute("FROM shared"),
    ):
        with pytest.raises(sipql.Error, match="no table named `shared`"):
            use()


def test_a_frame_that_cannot_be_read_gives_its_cause(session: Session) -> None:
    mixed = pandas.DataFrame({"a": [1, "x"]})  # noqa: F841
    with pytest.raises(sipql.Error) as caught:
        session.sql("FROM mixed")
    assert isinstance(caught.value.__cause__, pyarrow.ArrowException)


def test_a_lazy_frame_is_asked_for_what_is_needed(session: Session) -> None:
    requests = []

    def produce(columns, predicate, *_):
        requests.append(set(columns))
        frame = polars.DataFrame({**ROWS, "unused": [0, 0, 0]}).filter(predicate).select(columns)
        requests.append(frame.height)
        yield frame

    schema = {"n": polars.Int64, "s": polars.String, "unused": polars.Int64}
    lazy = register_io_source(produce, schema=schema)  # noqa: F841
    result = session.sql("SELECT s FROM lazy WHERE n > 2")
    assert requests == []
    assert result.fetchall() == [("c",)] and requests == [{"n", "s"}, 1]


def test_a_dataset_skips_the_files_that_a_filter_rules_out(session: Session, tmp_path) -> None:
    pyarrow.parquet.write_to_dataset(pyarrow.table(ROWS), tmp_path, ["n"])
    files = pyarrow.dataset.dataset(tmp_path, partitioning="hive")  # noqa: F841
    next((tmp_path / "n=2").iterdir()).unlink()
    assert session.sql("SELECT s FROM files WHERE n IN (1, 3) ORDER BY s").fetchall() == [
        ("a",),
        ("c",),
    ]
    with pytest.raises(sipql.Error, match="the table `files`") as caught:
        session.sql("FROM files").fetchall()
    assert isinstance(caught.value.__cause__, FileNotFoundError)


AWKWARD = pyarrow.table(
    {
        "id": range(5),
        "i": pyarrow.array([1, None, -3, 127, 0], pyarrow.int8()),
        "u": pyarrow.array([1, None, 2**64 - 1, 2, 0], pyarrow.uint64()),
        "f": [math.nan, None, -0.0, 1.5, math.inf],
        "s": ["a", None, "B", "é", ""],
        "e": pyarrow.array(["z", None, "a", "m", "z"]).dictionary_encode(),
        "b": [True, None, False, True, False],
        "d": [date(2024, 1, 1), None, date(1, 1, 1), date(2025, 1, 1), date(1970, 1, 1)],
        "t": [datetime(2024, 1, 1, 1), None, *[datetime(2020, 1, 1)] * 3],
        "a.b": range(5),
    }
)


@pytest.mark.parametrize(
    "condition",
    [
        *("i > 0", "i <> 1", "i IN (1, 0, NULL)", "i IN (1, 0)", "i < 1000", "i IS NULL", "u > 2"),
        *("f > 1", "f <> 1.5", "f <= 0", "f = 0", "f IN (0, 1.5)", "f = 'NaN'", "f < 'NaN'"),
        *("s > 'B'", "s IN ('a', '')", "s IS NOT NULL", "e > 'b'", "b", "NOT b", '"a.b" = 2'),
        *("d >= '2024-01-01'", "d < 'infinity'", "t > '2021-01-01'"),
        *("i = 1 OR e = 'a'", "i = 1 OR (s = 'B' AND e = 'a')", "i > 0 AND length(s) = 1"),
    ],
)
def test_a_filter_that_is_passed_on_keeps_its_meaning(session: Session, condition: str) -> None:
    expected = session.sql(f"SELECT id FROM AWKWARD WHERE {condition}").fetchall()
    for lazy in polars.DataFrame(AWKWARD).lazy(), pyarrow.dataset.dataset(AWKWARD):
        assert _lazy.is_lazy(lazy)
        assert session.sql(f"SELECT id FROM lazy WHERE {condition}").fetchall() == expected


@pytest.mark.parametrize("kind", ["lazy", "dataset"])
def test_a_scan_of_many_batches_can_be_left_early(session: Session, kind: str) -> None:
    large = KINDS[kind]({"n": pyarrow.array(range(1_000_000))})  # noqa: F841
    assert session.sql("SELECT count(*), max(n) FROM large").fetchall() == [(1_000_000, 999_999)]
    for _ in range(10):
        assert session.sql("FROM large WHERE n % 2 = 1 LIMIT 1").fetchall() == [(1,)]
