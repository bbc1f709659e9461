"""A result as a data frame, a few rows at a time, and printed."""

from datetime import date, timedelta
from decimal import Decimal
from uuid import UUID

import pandas
import polars
import pytest

import sipql
from sipql import Session

BIG = 2**63 - 1
SUMS = "SELECT sum(n) AS total FROM (VALUES {}) t(k, n) GROUP BY k ORDER BY k"


def test_an_integer_sum_is_a_number(session: Session) -> None:
    result = session.sql(SUMS.format(f"(1, {BIG - 1}), (1, 1)"))
    assert result.df()["total"].dtype == "int64" and result.df()["total"].tolist() == [BIG]
    assert result.pl()["total"].dtype == polars.Int64 and result.pl().rows() == [(BIG,)]


def test_a_null_rounds_no_integer(session: Session) -> None:
    totals = session.sql(SUMS.format(f"(1, {BIG}), (2, NULL)")).df()["total"]
    assert totals.dtype == "Int64" and totals.tolist() == [BIG, pandas.NA]
    assert session.sql(f"SELECT [{BIG}, NULL] AS l").df()["l"][0] == [BIG, None]


def test_a_sum_beyond_64_bits_is_exact(session: Session) -> None:
    result = session.sql(SUMS.format(f"(1, {BIG}), (1, 2), (2, NULL)"))
    totals = result.df()["total"].tolist()
    assert totals == [BIG + 2, None] and type(totals[0]) is int
    assert result.pl()["total"].dtype == polars.Int128
    assert result.pl().rows() == [(BIG + 2,), (None,)]


def test_a_decimal_is_a_float_only_if_that_keeps_its_digits(session: Session) -> None:
    frame = session.sql("SELECT 0.3::DECIMAL(38, 10) AS a, 1234567890123456.7 AS b").df()
    assert frame["a"].dtype == "float64" and frame["a"][0] == 0.3
    assert frame["b"][0] == Decimal("1234567890123456.7")


def test_lists_of_text_load(session: Session) -> None:
    result = session.sql("SELECT ['a', NULL] AS l, {'tags': ['b']} AS s")
    expected = {"l": [["a", None]], "s": [{"tags": ["b"]}]}
    assert result.df().to_dict("list") == expected
    assert result.pl().to_dict(as_series=False) == result.arrow().to_pydict() == expected


def test_pyarrow_can_compute_with_the_text_of_a_table(session: Session) -> None:
    table = session.sql("SELECT unnest(['b', 'a']) AS s").arrow()
    assert table.sort_by("s")["s"].to_pylist() == ["a", "b"]


def test_other_types_in_pandas(session: Session) -> None:
    given = [date(2024, 1, 2), timedelta(days=1, seconds=2), UUID(int=1), "a", True]
    frame = session.sql(
        "SELECT ?, ?, ?, ?, ? UNION ALL SELECT NULL, NULL, NULL, NULL, NULL", given
    ).df()
    assert frame.iloc[0].tolist() == [pandas.Timestamp(given[0]), *given[1:]]
    assert frame.iloc[1].isna().all() and frame.dtypes.iloc[4] == "boolean"


def test_an_interval_is_a_duration_in_polars(session: Session) -> None:
    assert session.sql("SELECT INTERVAL 36 HOURS").pl().rows() == [(timedelta(hours=36),)]
    with pytest.raises(sipql.Error, match="months"):
        session.sql("SELECT INTERVAL 1 MONTH").pl()


def test_a_frame_has_unique_names_and_can_be_changed(session: Session) -> None:
    frame = session.sql("SELECT range AS a, 2.5::DOUBLE AS a FROM range(2)").df()
    frame.iloc[0, 0] = 7
    assert list(frame.columns) == ["a", "a_1"] and frame.values.tolist() == [[7, 2.5], [1, 2.5]]
    assert session.sql("SELECT 1 AS a, 2 AS a, 3 AS a_1").pl().columns == ["a", "a_2", "a_1"]


def test_no_rows_and_no_result(session: Session) -> None:
    empty = session.sql("SELECT sum(range) AS n FROM range(0) GROUP BY range")
    assert empty.df()["n"].dtype == "int64" and empty.pl().shape == empty.arrow().shape == (0, 1)
    nothing = session.sql("CREATE TABLE t (a INT)")
    assert nothing.df().shape == nothing.pl().shape == nothing.arrow().shape == (0, 0)


@pytest.mark.parametrize("method", ["df", "pl", "arrow"])
def test_a_late_failure_is_our_own_error(session: Session, method: str) -> None:
    result = session.sql("SELECT if(range < 900000, '1', 'x')::INT FROM range(1000000)")
    with pytest.raises(sipql.DataError):
        getattr(result, method)()


def test_fetchone_goes_on_and_fetchall_starts_afresh(session: Session) -> None:
    result = session.sql("FROM range(3)")
    assert (result.fetchone(), result.fetchmany(5), result.fetchone()) == ((0,), [(1,), (2,)], None)
    assert len(result.fetchall()) == 3


def test_show_prints(session: Session, capsys: pytest.CaptureFixture) -> None:
    result = session.sql("FROM range(30)")
    result.show()
    assert capsys.readouterr().out == f"{result!r}\n"
    result.show(max_rows=30)
    assert capsys.readouterr().out.endswith("\n30 rows\n")
