"""Python functions in SQL."""

import itertools
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import date, datetime, timedelta, timezone
from datetime import time as clock_time
from decimal import Decimal
from uuid import UUID

import duckdb
import polars
import pyarrow
import pyarrow.compute
import pytest

import sipql
from sipql import Session

BOTH_WAYS = pytest.mark.parametrize("way", ["native", "arrow"])
SOME_NULLS = "FROM (VALUES (1, 10), (NULL, 20), (3, NULL), (4, 40)) t(a, b)"


@BOTH_WAYS
@pytest.mark.parametrize(
    ("sql_type", "value"),
    [
        ("BOOLEAN", True),
        ("TINYINT", -3),
        ("INTEGER", 7),
        ("BIGINT", 2**63 - 1),
        ("HUGEINT", 10**30),
        ("DOUBLE", 0.1),
        ("DECIMAL(9, 2)", Decimal("1.50")),
        ("VARCHAR", "a text that is longer than twelve bytes"),
        ("JSON", '{"a":1}'),
        ("BLOB", b"\0\xff"),
        ("DATE", date(2024, 2, 29)),
        ("TIME", clock_time(1, 2, 3)),
        ("TIMESTAMPTZ", datetime(2024, 1, 2, 3, tzinfo=timezone.utc)),
        ("INTERVAL", timedelta(days=1, seconds=2)),
        ("UUID", UUID(int=5)),
        ("VARCHAR[]", ["a", None]),
        ("STRUCT(a INTEGER, b VARCHAR[])", {"a": 1, "b": ["x"]}),
        ("MAP(INTEGER, VARCHAR)", {1: "a"}),
    ],
)
def test_each_type_goes_in_and_out(session: Session, way: str, sql_type: str, value) -> None:
    session.create_function("same", lambda given: given, [sql_type], sql_type, type=way)
    query = (
        f"SELECT same(v), typeof(same(v)) = typeof(v) FROM (VALUES ($1::{sql_type}), (NULL)) t(v)"
    )
    zoned = session.with_time_zone("Europe/Oslo")
    assert zoned.sql(query, [value]).fetchall() == [(value, True), (None, True)]


def test_arrays_suit_the_functions_of_pyarrow(session: Session) -> None:
    session.create_function(
        "shout", pyarrow.compute.utf8_upper, ["VARCHAR"], "VARCHAR", type="arrow"
    )
    session.create_function("half", lambda n: n.to_numpy() / 2, ["BIGINT"], "DOUBLE", type="arrow")
    assert session.sql("SELECT shout('a' || range), half(range) FROM range(2)").fetchall() == [
        ("A0", 0.0),
        ("A1", 0.5),
    ]


@BOTH_WAYS
def test_a_null_argument_gives_null_unless_it_is_asked_for(session: Session, way: str) -> None:
    def first(a, b):
        return pyarrow.compute.coalesce(a, b) if way == "arrow" else b if a is None else a

    session.create_function("f", first, ["INT", "INT"], "INT", type=way)
    assert session.sql(f"SELECT f(a, b) {SOME_NULLS}").fetchall() == [(1,), (None,), (None,), (4,)]
    session.create_function("f", first, ["INT", "INT"], "INT", type=way, null_handling="special")
    assert session.sql(f"SELECT f(a, b) {SOME_NULLS}").fetchall() == [(1,), (20,), (3,), (4,)]


def test_side_effects_happen_for_each_row(session: Session) -> None:
    session.create_function("tick", itertools.count().__next__, [], "BIGINT", side_effects=True)
    assert session.sql("SELECT tick() FROM range(3)").fetchall() == [(0,), (1,), (2,)]


@BOTH_WAYS
@pytest.mark.parametrize("use", ["fetchall", "df"])
def test_an_exception_comes_back_as_the_cause(session: Session, way: str, use: str) -> None:
    raised = KeyError("lost")

    def fail(_):
        raise raised

    session.create_function("fail", fail, ["BIGINT"], "BIGINT", type=way)
    with pytest.raises(sipql.Error, match="the function `fail`: KeyError: 'lost'") as caught:
        getattr(session.sql("SELECT fail(range) FROM range(3)"), use)()
    assert caught.value.__cause__ is raised and raised.__traceback__ is not None


@BOTH_WAYS
@pytest.mark.parametrize("wrong", [1.5, Decimal("1.5"), "x", 2**70, object()])
def test_a_result_of_the_wrong_type_is_an_error(session: Session, way: str, wrong) -> None:
    result = [wrong] if way == "arrow" else wrong
    session.create_function("f", lambda _: result, ["BIGINT"], "BIGINT", type=way)
    with pytest.raises(sipql.Error, match="the function `f`"):
        session.sql("SELECT f(range) FROM range(1)").fetchall()


def test_an_array_of_the_wrong_length_is_an_error(session: Session) -> None:
    session.create_function("f", lambda a: a[:1], ["INT"], "INT", type="arrow")
    session.create_function("g", lambda a: [0] * 9, ["INT"], "INT", type="arrow")
    for call in "f(a)", "f(b - 1)", "g(a)":
        with pytest.raises(sipql.Error, match="values for 3 rows"):
            session.sql(f"SELECT {call} {SOME_NULLS}").fetchall()


@pytest.mark.parametrize(
    ("changed", "message"),
    [
        ({"name": "abs"}, "already a function"),
        ({"function": 1}, "cannot be called"),
        ({"return_type": "BIGGINT"}, "(?i)biggint"),
        ({"type": "pandas"}, "'native' or 'arrow'"),
    ],
)
def test_a_bad_definition_is_refused(session: Session, changed: dict, message: str) -> None:
    good = {"name": "f", "function": abs, "parameters": ["INT"], "return_type": "INT"}
    with pytest.raises(sipql.Error, match=message):
        session.create_function(**good | changed)


def test_no_consumer_holds_the_gil_against_the_workers() -> None:
    session = Session(threads=4)
    session.create_function("twice", lambda n: 2 * n, ["BIGINT"], "BIGINT")
    doubled = session.sql("SELECT twice(range) AS n FROM range(200000)")
    consumers = [
        lambda: sum(n for (n,) in doubled.fetchall()),
        lambda: polars.DataFrame(doubled)["n"].sum(),
        lambda: pyarrow.compute.sum(pyarrow.table(doubled)["n"]).as_py(),
        lambda: duckdb.connect().from_arrow(doubled).sum("n").fetchall()[0][0],
    ]
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(lambda consume: consume(), consumers)) == {199999 * 200000}


def test_a_function_can_run_a_query(session: Session) -> None:
    def total(n: int) -> int:
        return session.sql("SELECT sum(range) FROM range(?)", [n]).fetchone()[0]

    session.create_function("total", total, ["BIGINT"], "BIGINT")
    session.sql("CREATE TABLE t AS SELECT total(range) FROM range(3, 5)")
    assert session.sql("FROM t").fetchall() == [(3,), (6,)]


def test_a_timeout_stops_a_function_within_its_batch(session: Session) -> None:
    calls = []

    def slow(n: int) -> int:
        calls.append(n)
        time.sleep(0.05)
        return n

    session.create_function("slow", slow, ["BIGINT"], "BIGINT")
    with pytest.raises(sipql.Error) as caught:
        session.with_timeout(0.5).sql("SELECT slow(range) FROM range(500)").fetchall()
    assert caught.value.kind == "timeout" and len(calls) < 500
