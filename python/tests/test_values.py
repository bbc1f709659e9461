"""Python values, as parameters and in rows."""

from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from pathlib import Path
from uuid import UUID
from zoneinfo import ZoneInfo

import duckdb
import numpy
import pandas
import pytest

import sipql
from sipql import Session

KEPT = [
    *(None, True, 0, -(2**63), 2**64, 10**38 - 1, 1 - 10**38, 0.1, float("inf"), float("nan")),
    *("", "'; DROP TABLE t; --\0é", b"\0\xff", UUID(int=2**127 + 5)),
    *(Decimal("1.50"), Decimal("-0.001"), Decimal("0"), Decimal("1." + "23" * 30)),
    *(date.min, date.max, time.max, datetime.min, datetime.max, datetime(1969, 12, 31, 1, 2, 3, 4)),
    *(timedelta(microseconds=-1), timedelta.max, timedelta.min),
    datetime(2024, 1, 1, tzinfo=timezone.utc),
    *([], [1, None], [[1], []], [UUID(int=1)], [2**70], [timedelta(1)]),
    *({"a": 1, "b": {"c": ["x"]}}, {}, {1: "a", 2: None}, {date.min: 2**70}),
]
LOOP: list = []
LOOP.append(LOOP)


def echo(session: Session, value: object) -> object:
    return session.sql("SELECT $v", {"v": value}).fetchall()[0][0]


@pytest.mark.parametrize("value", KEPT, ids=ascii)
def test_a_value_comes_back_as_it_went(session: Session, value: object) -> None:
    assert repr(echo(session, value)) == repr(value)


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ((1, 2), [1, 2]),
        (Path("a/b"), "a/b"),
        (bytearray(b"a"), b"a"),
        (-(10**60), -(10**60)),
        (Decimal("1E+3"), 1000),
        (numpy.int32(3), 3),
        (numpy.array([1.5]), [1.5]),
        (pandas.NaT, None),
        (
            datetime(2024, 10, 27, 2, 30, fold=1, tzinfo=ZoneInfo("Europe/Oslo")),
            datetime(2024, 10, 27, 1, 30, tzinfo=timezone.utc),
        ),
    ],
)
def test_a_value_comes_back_equal(session: Session, value: object, expected: object) -> None:
    assert echo(session, value) == expected


def test_nanoseconds_are_kept(session: Session) -> None:
    moment = pandas.Timestamp("2024-01-01 00:00:00.000000001")
    result = session.sql("SELECT $v AS v", {"v": moment})
    assert pandas.DataFrame.from_arrow(result)["v"][0] == moment
    with pytest.raises(sipql.Error, match="fraction of a microsecond"):
        result.fetchall()


@pytest.mark.parametrize(
    "value",
    [object(), LOOP, [1, date.min], 10**76, Decimal("1E-999999"), "\ud800", {None: 1}]
    + [time(tzinfo=timezone.utc)],
    ids=type,
)
def test_a_bad_parameter_is_named(session: Session, value: object) -> None:
    with pytest.raises(sipql.Error, match=r"the parameter `\$v`"):
        echo(session, value)


@pytest.mark.parametrize(
    "expression",
    [
        *("1::TINYINT", "255::UTINYINT", "18446744073709551615::UBIGINT", "0.1::FLOAT"),
        *("sum(1)", "1::DECIMAL(38, 0)", "'[1]'::JSON", "INTERVAL 36 HOUR", "(1, 'a')"),
        *("MAP {'a': [1]}", "MAP {[1]: 2}", "[{'a': NULL::INT}, NULL]"),
    ],
)
def test_rows_are_as_duckdb_gives_them(session: Session, expression: str) -> None:
    query = f"SELECT {expression}"
    assert repr(session.sql(query).fetchall()) == repr(duckdb.sql(query).fetchall())


def test_a_moment_has_the_zone_of_the_session(session: Session) -> None:
    script = "SET TimeZone = 'Asia/Tokyo'; SELECT TIMESTAMPTZ '2024-01-01 00:00:00+00'"
    [(moment,)] = session.sql(script).fetchall()
    assert (moment.hour, moment.tzinfo) == (9, ZoneInfo("Asia/Tokyo"))


@pytest.mark.parametrize(
    "expression",
    [
        *("DATE '9999-12-31' + 1", "DATE '0001-01-01' - 1", "TIMESTAMP '12000-01-01 00:00:00'"),
        *("TIME '24:00:00'", "[INTERVAL 1 MONTH]", "to_days(2000000000)"),
    ],
)
def test_what_python_cannot_hold_is_an_error(session: Session, expression: str) -> None:
    with pytest.raises(sipql.Error, match="column `v`: Python cannot hold"):
        session.sql(f"SELECT {expression} AS v").fetchall()
