"""Laziness, scripts, settings, errors, warnings and the display."""

import os
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pyarrow
import pytest

import sipql
from sipql import Session

ENDLESS = "FROM range(1000000000000000)"


def test_each_use_runs_afresh(session: Session, tmp_path: Path) -> None:
    file = tmp_path / "t.csv"
    file.write_text("a\n1\n")
    session.register("t", file)
    result = session.sql("FROM t")
    assert result.fetchall() == [(1,)]
    file.write_text("a\n1\n2\n")
    assert result.fetchall() == [(1,), (2,)]
    assert result.columns == ["a"]


def test_checking_and_explaining_run_nothing(session: Session) -> None:
    assert "aggregate" in session.sql(f"SELECT sum(range % 7) {ENDLESS}").explain()


def test_a_statement_takes_effect_once(session: Session) -> None:
    result = session.sql("CREATE TABLE t (a INT); INSERT INTO t VALUES (1)")
    assert (result.fetchall(), list(result), repr(result)) == ([], [], "no result")
    assert pyarrow.table(result).shape == (0, 0)
    counted = session.sql("INSERT INTO t VALUES (2); SELECT count(*) FROM t")
    assert counted.fetchall() == counted.fetchall() == [(2,)]


def test_a_missing_parameter_stops_the_whole_script(session: Session) -> None:
    with pytest.raises(sipql.Error, match=r"`\$n` has no value"):
        session.sql("CREATE TABLE t (a INT); SELECT $n")
    with pytest.raises(sipql.Error):
        session.sql("FROM t")


def test_batches_add_up(session: Session) -> None:
    batches = list(session.sql("FROM range(200000)"))
    assert len(batches) > 1 and sum(batch.num_rows for batch in batches) == 200000
    assert [row for batch in batches for row in batch.fetchall()] == [(n,) for n in range(200000)]


def test_a_pipe_is_not_used_up_by_the_check(session: Session, tmp_path: Path) -> None:
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_text, args=["a\n1\n2\n"], daemon=True).start()
    result = session.sql("FROM read_csv($pipe)", {"pipe": pipe})
    assert result.fetchall() == [(1,), (2,)]
    with pytest.raises(sipql.Error):
        result.fetchall()


def test_threads_share_a_session(session: Session) -> None:
    def count(n: int) -> int:
        return session.sql("SELECT count(*) FROM range($n)", {"n": n}).fetchall()[0][0]

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(count, range(64))) == list(range(64))


def test_the_memory_limit_holds() -> None:
    with pytest.raises(sipql.Error) as caught:
        Session(memory_limit="1MB").sql("CREATE TABLE t AS FROM range(10000000)")
    assert caught.value.kind == "memory"


@pytest.mark.parametrize("setting", [{"threads": 0}, {"memory_limit": -1}, {"memory_limit": "x"}])
def test_a_bad_setting_is_named(setting: dict) -> None:
    with pytest.raises(sipql.Error, match=next(iter(setting))):
        Session(**setting)


def test_an_error_has_fields_and_pickles(session: Session) -> None:
    with pytest.raises(sipql.Error) as caught:
        session.sql("SELECT 1;\nSELECT totl FROM (SELECT 1 AS total)")
    for error in caught.value, pickle.loads(pickle.dumps(caught.value)):
        assert (error.kind, error.message) == ("name", "no column named `totl`")
        assert (error.line, error.column, error.hint) == (2, 8, "did you mean `total`?")
        assert "^^^^" in str(error)


def test_an_empty_script_is_an_error(session: Session) -> None:
    with pytest.raises(sipql.Error, match="no statement"):
        session.sql(" -- nothing")


def test_notes_are_warnings(session: Session, tmp_path: Path) -> None:
    (file := tmp_path / "t.csv").write_text("Cups sold\n\nname,n\ntea,1\n")
    session.register("t", file)
    result = session.sql("FROM t")
    for use in sipql.Result.fetchall, list, pyarrow.table:
        with pytest.warns(UserWarning, match="of title") as caught:
            use(result)
        assert [warning.filename for warning in caught] == [__file__]
    with pytest.warns(UserWarning, match="of title"):
        session.sql("CREATE TABLE kept AS FROM t")
    with pytest.raises(sipql.Error, match="note: .* of title"):
        session.sql("SELECT cups FROM t")


def test_the_display_is_only_text(session: Session) -> None:
    result = session.sql('SELECT $cell AS "<b>\x07"', {"cell": "<script>\x1b[2J"})
    for shown in result, next(iter(result)):
        html = shown._repr_html_()
        assert "&lt;b&gt;" in html and "&lt;script&gt;" in html
        assert "<b>" not in html and "<script>" not in html
        assert r"<script>\u{1b}[2J" in repr(shown) and not {"\x1b", "\x07"} & set(repr(shown))


def test_the_display_has_the_first_rows(session: Session) -> None:
    assert repr(session.sql(ENDLESS)).endswith("the first 20 rows")
    assert session.sql(ENDLESS)._repr_html_().count("<td") == 20
    assert repr(session.sql("FROM range(20)")).endswith("\n20 rows")


def test_a_statement_can_be_planned_without_being_run(session: Session, tmp_path: Path) -> None:
    copy, params = "COPY (FROM range(3)) TO $out", {"out": tmp_path / "a.csv"}
    plan = session.explain(copy, params)
    assert "range" in plan and not params["out"].exists()
    first, rest = session.sql(copy, params).explain().split("\n", 1)
    assert "already run" in first and rest == plan and params["out"].exists()


def test_a_change_that_returns_rows_runs_once(session: Session) -> None:
    session.sql("CREATE SEQUENCE s; CREATE TABLE t(id INT DEFAULT nextval('s'))")
    result = session.sql("INSERT INTO t DEFAULT VALUES RETURNING id")
    assert session.sql("FROM t").fetchall() == [(1,)]
    assert result.fetchall() == result.fetchall() == [(1,)]
    assert result.columns == ["id"] and "1 row" in repr(result)
    assert pyarrow.table(result).to_pydict() == {"id": [1]}
    taken = session.sql("SELECT nextval('s')")
    assert taken.fetchall() == taken.fetchall() == [(2,)]


def test_a_database_is_there_next_time(tmp_path: Path) -> None:
    path = tmp_path / "work.sipql"
    with Session(path) as session:
        session.register("given", pyarrow.table({"n": [1, 2]}))
        session.sql("CREATE TABLE t AS FROM given; BEGIN; DELETE FROM t")
    reader = Session(database=str(path), read_only=True)
    assert reader.sql("SHOW TABLES").fetchall() == [("t",)]
    assert reader.sql("FROM t").fetchall() == [(1,), (2,)]
    with pytest.raises(sipql.Error, match="only for reading"):
        reader.sql("DELETE FROM t")
    with pytest.raises(sipql.Error, match="no sipql database"):
        Session(tmp_path)


def test_a_materialised_view_follows_its_file(tmp_path: Path) -> None:
    sales = tmp_path / "sales.csv"
    sales.write_text("total\n1\n2\n")
    with Session(tmp_path / "work.sipql") as session:
        session.sql(f"CREATE MATERIALIZED VIEW v AS SELECT max(total) FROM '{sales}'")
        assert session.sql("FROM v").fetchall() == [(2,)]
    sales.write_text("total\n1\n")
    with Session(tmp_path / "work.sipql") as session:
        assert session.sql("FROM v").fetchall() == [(1,)]
