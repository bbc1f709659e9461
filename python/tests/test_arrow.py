"""Results into pyarrow, Polars, pandas and DuckDB, and their tables into a session."""

from collections.abc import Callable, Iterator
from pathlib import Path

import duckdb
import pandas
import polars
import pyarrow
import pyarrow.dataset
import pytest

import sipql
from sipql import Session

CONSUMERS = {
    "pyarrow": lambda result: pyarrow.table(result).column("v").to_pylist(),
    "polars": lambda result: polars.DataFrame(result)["v"].to_list(),
    "pandas": lambda result: pandas.DataFrame.from_arrow(result)["v"].tolist(),
    "duckdb": lambda result: duckdb.from_arrow(result).to_arrow_table().column("v").to_pylist(),
}
consumers = pytest.mark.parametrize("consume", CONSUMERS.values(), ids=CONSUMERS)

EXPRESSIONS = [
    *("true", "1::TINYINT", "1::UINTEGER", "1::UBIGINT", "1::HUGEINT", "1.5::FLOAT", "1.5::DOUBLE"),
    *("1.25", "'text of more than twelve bytes'", "'ab'::BLOB", "'[1]'::JSON", "NULL"),
    *("DATE '2024-01-02'", "TIME '01:02:03'", "TIMESTAMP '2024-01-02 03:04:05.678'"),
    *("TIMESTAMPTZ '2024-01-02 03:04:05+01'", "['a', 'b']", "{'a': 1, 'b': 'x'}"),
    *("['a'::BLOB, NULL]", "[{'a': 'x'}, NULL]", "[1.5, NULL]"),
]
MAP, UUID, INTERVAL = "MAP {'a': 1}", f"'{'12' * 16}'::UUID", "INTERVAL 3 DAY"


@consumers
@pytest.mark.parametrize("expression", EXPRESSIONS)
def test_consumers_agree_with_fetchall(
    session: Session, consume: Callable, expression: str
) -> None:
    result = session.sql(f"SELECT {expression} AS v")
    [taken], [(expected,)] = consume(result), result.fetchall()
    assert (list(taken) if isinstance(expected, list) else taken) == expected


@pytest.mark.parametrize("expression", [MAP, UUID, INTERVAL, f"[{MAP}]", "MAP {'a': ['b']}"])
def test_types_that_each_consumer_spells_its_own_way(session: Session, expression: str) -> None:
    result = session.sql(f"SELECT {expression} AS v")
    assert duckdb.from_arrow(result).fetchall() == result.fetchall()
    for source in pyarrow.table(result), result:
        session.register("back", source)
        assert session.sql("FROM back").fetchall() == result.fetchall()
    assert len(pandas.DataFrame.from_arrow(result)) == 1
    # Polars has no type for an interval that may have months.
    assert expression == INTERVAL or len(polars.DataFrame(result)) == 1


@consumers
def test_a_slice_of_a_batch_is_taken_right(session: Session, consume: Callable) -> None:
    query = "SELECT {'n': range, 't': range::TEXT, 'odd': range % 2 = 1} AS v FROM range(50)"
    session.sql(f"CREATE TABLE t AS {query}")
    expected = [{"n": n, "t": str(n), "odd": n % 2 == 1} for n in (11, 12)]
    assert consume(session.sql("FROM t LIMIT 2 OFFSET 11")) == expected


@consumers
def test_an_error_midway_is_an_error(session: Session, consume: Callable) -> None:
    result = session.sql("SELECT if(range < 300000, '1', 'oops')::INT AS v FROM range(400000)")
    assert next(iter(result)).num_rows > 0
    with pytest.raises(Exception, match="oops"):
        consume(result)


def test_a_failed_stream_stays_failed(session: Session) -> None:
    result = session.sql("SELECT (range || 'x')::INT FROM range(3)")
    reader = pyarrow.RecordBatchReader.from_stream(result)
    for _ in range(2):
        with pytest.raises(pyarrow.ArrowInvalid, match="0x"):
            reader.read_next_batch()


def test_a_guessed_type_widens(session: Session, tmp_path: Path) -> None:
    (file := tmp_path / "t.csv").write_text("v\n" + "1\n" * 1700000 + "x\n" + "1\n" * 1000000)
    with pytest.warns(UserWarning, match="unsettled"):
        table = pyarrow.table(session.sql("FROM $file", {"file": file}))
    assert (table.num_rows, table["v"][1700000].as_py()) == (2700001, "x")


def test_a_consumer_pulls_on_its_own_threads(session: Session, tmp_path: Path) -> None:
    (file := tmp_path / "t.csv").write_text("Cups sold\n\nname,n\n" + "tea,1\n" * 1000)
    reader = pyarrow.RecordBatchReader.from_stream(session.sql("FROM $file", {"file": file}))
    with pytest.warns(UserWarning, match="of title"):
        assert pyarrow.dataset.Scanner.from_batches(reader).to_table().to_pylist()[999]["n"] == 1


def test_a_batch_has_both_interfaces(session: Session) -> None:
    [batch] = session.sql("SELECT 1 AS v")
    assert pyarrow.record_batch(batch).to_pylist() == [{"v": 1}]
    assert pyarrow.RecordBatchReader.from_stream(batch).read_all().to_pylist() == [{"v": 1}]
    assert polars.DataFrame(batch).rows() == [(1,)]


def test_numbers_go_in_and_out_with_no_copy(session: Session) -> None:
    def address(table: pyarrow.Table) -> int:
        return table["v"].chunk(0).buffers()[1].address

    session.register("t", table := pyarrow.table({"v": range(1000)}))
    assert address(pyarrow.table(session.sql("FROM t"))) == address(table)


DATA = {"n": [0, 1, None], "t": ["x", "a", None], "l": [[0], [1, 2], None], "none": [None] * 3}
SOURCES = {
    "table": lambda: pyarrow.table(DATA).slice(1),
    "batch": lambda: pyarrow.record_batch(DATA).slice(1),
    "structs": lambda: pyarrow.record_batch(DATA).to_struct_array().slice(1),
    "reader": lambda: pyarrow.table(DATA).slice(1).to_reader(1),
    "polars": lambda: polars.DataFrame(DATA).slice(1),
    "pandas": lambda: pandas.DataFrame(DATA)[1:],
    "duckdb": lambda: duckdb.from_arrow(pyarrow.table(DATA).slice(1)),
}


@pytest.mark.parametrize("make", SOURCES.values(), ids=SOURCES)
def test_a_source_can_be_queried_twice(session: Session, make: Callable) -> None:
    session.register("t", make())
    result = session.sql("FROM t")
    assert result.fetchall() == result.fetchall() == [(1, "a", [1, 2], None), (None,) * 4]


def test_a_lone_array_is_a_column(session: Session) -> None:
    session.register("a", pyarrow.array([1, None]))
    session.register("b", polars.Series("kind", ["cat"], polars.Categorical))
    assert session.sql("SELECT sum(value), min(kind) FROM a, b").fetchall() == [(1, "cat")]


def test_a_union_gives_its_member(session: Session) -> None:
    members = [pyarrow.array([1, 2]), pyarrow.array(["a", "b"])]
    session.register("t", pyarrow.UnionArray.from_sparse(pyarrow.array([0, 1], "int8"), members))
    assert session.sql("FROM t").fetchall() == [(1,), ("b",)]


def test_a_source_that_fails_leaves_no_table(session: Session) -> None:
    def batches() -> Iterator[pyarrow.RecordBatch]:
        yield pyarrow.record_batch(DATA)
        raise OSError("the disk broke")

    reader = pyarrow.RecordBatchReader.from_batches(pyarrow.table(DATA).schema, batches())
    with pytest.raises(sipql.Error, match="the disk broke"):
        session.register("t", reader)
    with pytest.raises(sipql.Error):
        session.sql("FROM t")


@pytest.mark.parametrize("source", [[1], "no such file.csv", pyarrow.array([{"a": 1}, None])])
def test_a_bad_source_is_refused(session: Session, source: object) -> None:
    with pytest.raises(sipql.Error):
        session.register("t", source)


def test_the_unnamed_index_of_a_frame_is_no_column(session: Session) -> None:
    frame = pandas.DataFrame({"k": [1, 2, 1, 1], "day": ["a", "b", "a", "a"]})
    session.register("filtered", frame[frame.k == 1])
    assert session.sql("SELECT DISTINCT * FROM filtered").fetchall() == [(1, "a")]
    session.register("named", frame.set_index("day"))
    assert session.sql("FROM named").columns == ["k", "day"]
