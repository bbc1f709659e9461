"""The connection and the cursor of PEP 249."""

import subprocess
import sys
from datetime import date
from decimal import Decimal
from pathlib import Path

import pandas
import pytest

import sipql


@pytest.fixture
def con():
    connection = sipql.connect()
    connection.execute("CREATE TABLE t (id INT PRIMARY KEY, name VARCHAR NOT NULL CHECK (id > 0))")
    connection.executemany("INSERT INTO t VALUES (?, ?)", [(1, "a"), (2, "b"), (3, "c")])
    yield connection
    connection.close()


def count(con) -> int:
    return con.execute("SELECT count(*) FROM t").fetchone()[0]


def test_parameters_by_place_and_by_name(con) -> None:
    assert con.execute("SELECT ?, '?', ?", ("'; --", None)).fetchall() == [("'; --", "?", None)]
    assert con.execute("SELECT $2, $1, $2", [1, 2]).fetchall() == [(2, 1, 2)]
    assert con.execute("SELECT name FROM t WHERE id = $id", {"id": 2}).fetchall() == [("b",)]


@pytest.mark.parametrize("given", [[], [1], [1, 2, 3]])
def test_the_number_of_parameters_must_fit(con, given) -> None:
    with pytest.raises(sipql.ProgrammingError):
        con.execute("INSERT INTO t VALUES (? + 10, ?)", given)
    assert count(con) == 3


@pytest.mark.parametrize("given", ["a", b"a", 1, {1}])
def test_parameters_are_a_sequence_or_a_mapping(con, given) -> None:
    with pytest.raises(TypeError, match="sequence or a mapping"):
        con.execute("SELECT ?", given)


def test_fetches_go_on_from_each_other_across_batches(con) -> None:
    cursor = con.cursor().execute("FROM range(100000)")
    cursor.arraysize = 2
    rows = [cursor.fetchone(), *cursor.fetchmany(), next(cursor), *cursor.fetchmany(70000)]
    assert rows + cursor.fetchall() == [(n,) for n in range(100000)]
    assert (cursor.fetchone(), cursor.fetchmany(), cursor.fetchall()) == (None, [], [])


def test_rows_are_read_only_as_they_are_fetched(con) -> None:
    assert con.execute("FROM range(1000000000000000)").fetchmany(2) == [(0,), (1,)]


def test_a_frame_has_the_rows_that_are_left(con) -> None:
    for method in "df", "pl", "arrow":
        cursor = con.execute("SELECT range AS n FROM range(100000)")
        cursor.fetchmany(3)
        frame = getattr(cursor, method)()
        assert frame["n"].to_numpy().tolist() == list(range(3, 100000))
        assert cursor.fetchone() is None and len(getattr(cursor, method)()) == 0


def test_a_cursor_keeps_the_rows_that_it_started_with(con) -> None:
    cursor = con.execute("SELECT id FROM t")
    con.execute("DELETE FROM t")
    assert cursor.fetchall() == [(1,), (2,), (3,)]


def test_the_connection_fetches_from_its_last_statement(con) -> None:
    with pytest.raises(sipql.ProgrammingError, match="execute a query first"):
        con.cursor().fetchone()
    con.execute("SELECT id FROM t")
    assert (con.description[0][0], con.fetchone(), con.fetchall()) == ("id", (1,), [(2,), (3,)])


def test_description(con) -> None:
    query = "SELECT 1.5::DECIMAL(9, 2) AS d, 'a' AS s, now(), 'a'::BLOB, [1.5] WHERE false"
    number, text, moment, blob, items = con.execute(query).description
    assert number == ("d", "DECIMAL(9,2)", None, None, 9, 2, None)
    codes = [column[1] for column in (number, text, moment, blob)]
    assert codes == [sipql.NUMBER, sipql.STRING, sipql.DATETIME, sipql.BINARY]
    assert sipql.NUMBER not in (text[1], items[1])
    assert con.execute("DELETE FROM t").description is None


@pytest.mark.parametrize(
    ("statement", "expected"),
    [
        ("INSERT INTO t VALUES (4, 'd'), (5, 'e')", 2),
        ("INSERT OR IGNORE INTO t VALUES (1, 'd'), (5, 'e')", 1),
        ("INSERT OR REPLACE INTO t VALUES (1, 'd'), (5, 'e')", 2),
        ("UPDATE t SET name = 'x' FROM range(4) WHERE id > 1", 2),
        ("UPDATE t SET name = 'x' WHERE false", 0),
        ("DELETE FROM t WHERE id = 1 RETURNING id", 1),
        ("DELETE FROM t", 3),
        ("DELETE FROM t WHERE id = 1; TRUNCATE t", 2),
        ("CREATE TABLE u AS FROM t", 3),
        ("ALTER TABLE t ALTER name TYPE BLOB", -1),
        ("CREATE UNIQUE INDEX i ON t(name)", -1),
        ("CREATE VIEW v AS FROM t", -1),
        ("FROM t", -1),
    ],
)
def test_rowcount(con, statement: str, expected: int) -> None:
    assert con.execute(statement).rowcount == expected


def test_executemany_is_all_or_nothing(con) -> None:
    insert = "INSERT INTO t VALUES (?, ?)"
    with pytest.raises(sipql.IntegrityError):
        con.executemany(insert, [(4, "d"), (1, "again")])
    assert count(con) == 3 and not con.in_transaction
    assert con.executemany(insert, ((n, "x") for n in (4, 5))).rowcount == 2
    assert con.executemany(insert, []).rowcount == 0


@pytest.mark.parametrize(
    ("statement", "exception"),
    [
        ("SELEC 1", sipql.ProgrammingError),
        ("FROM missing", sipql.ProgrammingError),
        ("SELECT name::INT FROM t", sipql.DataError),
        ("INSERT INTO t VALUES (1, 'a')", sipql.IntegrityError),
        ("INSERT INTO t VALUES (9, NULL)", sipql.IntegrityError),
        ("INSERT INTO t VALUES (0, 'a')", sipql.IntegrityError),
        ("FROM 'missing.csv'", sipql.OperationalError),
        ("SAVEPOINT s", sipql.NotSupportedError),
    ],
)
def test_each_failure_has_its_class(con, statement: str, exception: type) -> None:
    with pytest.raises(sipql.DatabaseError) as caught:
        con.execute(statement)
    assert type(caught.value) is exception and isinstance(caught.value, sipql.Error)
    assert count(con) == 3


def test_a_transaction_by_hand(con) -> None:
    con.begin()
    con.execute("DELETE FROM t")
    con.rollback()
    con.execute("DELETE FROM t WHERE id = 1")
    con.rollback()
    assert count(con) == 2


def test_without_autocommit_only_a_commit_lasts(tmp_path: Path) -> None:
    path = tmp_path / "work.sipql"
    con = sipql.connect(path, autocommit=False)
    con.execute("CREATE TABLE t AS SELECT 1")
    con.commit()
    con.execute("INSERT INTO t VALUES (2)")
    con.rollback()
    con.executemany("INSERT INTO t VALUES (?)", [[3]])
    assert count(con) == 2
    con.close()
    assert count(sipql.connect(path, read_only=True)) == 1


def test_a_block_commits_unless_it_fails(tmp_path: Path) -> None:
    path = tmp_path / "work.sipql"
    with sipql.connect(path, autocommit=False) as con:
        con.execute("CREATE TABLE t AS SELECT 1")
    with pytest.raises(ZeroDivisionError), sipql.connect(path, autocommit=False) as con:
        con.execute("DELETE FROM t")
        raise ZeroDivisionError
    assert count(sipql.connect(path)) == 1


def test_what_is_closed_refuses_all_use(con) -> None:
    with con.execute("FROM t") as closed:
        pass
    with pytest.raises(sipql.InterfaceError, match="cursor is closed"):
        closed.fetchone()
    cursor = con.execute("FROM t")
    con.close()
    for use in con.cursor, con.commit, cursor.fetchall, lambda: con.sql("SELECT 1"):
        with pytest.raises(sipql.InterfaceError, match="connection is closed"):
            use()


def test_a_borrowed_session_keeps_its_tables_and_transaction(con) -> None:
    con.begin()
    con.execute("DELETE FROM t")
    with con.restricted(sipql.Policy.no_files()) as guest:
        assert count(guest) == 0
    con.rollback()
    assert count(con) == 3


def test_all_rows_of_a_continuous_query_are_refused(con, tmp_path: Path) -> None:
    (log := tmp_path / "log.csv").write_text("a\n1\n")
    cursor = con.execute("FROM follow(?)", [log])
    assert cursor.fetchone() == (1,)
    for use in cursor.fetchall, cursor.df:
        with pytest.raises(sipql.Error, match="may never end"):
            use()


@pytest.mark.filterwarnings("ignore:pandas only supports SQLAlchemy")
def test_pandas_reads_from_a_connection(con) -> None:
    frame = pandas.read_sql("SELECT sum(id) AS total FROM t WHERE id > ?", con, params=[1])
    assert frame["total"].dtype == "int64" and frame["total"].tolist() == [5]
    assert [len(part) for part in pandas.read_sql("FROM t", con, chunksize=2)] == [2, 1]


def test_the_constructors_make_parameters(con) -> None:
    given = [sipql.Date(2024, 1, 2), sipql.Binary(b"\0"), Decimal("1.50")]
    assert con.execute("SELECT ?, ?, ?", given).fetchone() == (date(2024, 1, 2), b"\0", 1.5)


def test_no_other_package_is_needed() -> None:
    program = """
import sys
sys.modules.update(dict.fromkeys(["numpy", "pandas", "polars", "pyarrow", "sqlalchemy"]))
import sipql
con = sipql.connect()
con.create_function("twice", lambda n: 2 * n, ["BIGINT"], "BIGINT")
print(con.execute("SELECT twice(?)", [2]).fetchall(), con.plan("SELECT 1 a").schema[0].name)
try:
    con.sql("SELECT 1").df()
except ImportError as error:
    print(error)
"""
    ended = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert ended.stdout == "[(4,)] a\ndf() needs pandas: pip install pandas pyarrow\n", ended.stderr
