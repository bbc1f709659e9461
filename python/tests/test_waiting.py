"""Continuous queries, the GIL and Ctrl-C."""

import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest

import sipql
from sipql import Session

COUNT = "SELECT count(*) AS n FROM follow($log)"

# The signal is sent by a Python thread, which could not run if the GIL were held.
INTERRUPTED = """
import os, signal, sys, threading, time
import pandas, polars, pyarrow, sipql

def engine_threads():
    names = [open(f"/proc/self/task/{id}/comm").read() for id in os.listdir("/proc/self/task")]
    return [name for name in names if name.startswith("sipql")]

signal.signal(signal.SIGINT, signal.default_int_handler)
slow = sipql.sql("SELECT sum(range % 7) FROM range(1000000000000000)")
sipql.create_function("nap", lambda n: time.sleep(0.01), ["BIGINT"], "BIGINT")
threading.Timer(0.5, os.kill, [os.getpid(), signal.SIGINT]).start()
try:
    ACTION
except KeyboardInterrupt:
    time.sleep(0.5)
    print(engine_threads(), sys.gettrace(), sipql.sql("SELECT 1").fetchall())
"""


@pytest.fixture
def log(tmp_path: Path) -> Path:
    (file := tmp_path / "log.csv").write_text("a\n1\n2\n")
    return file


def append(log: Path) -> None:
    with log.open("a") as file:
        file.write("3\n")


def test_iteration_gives_changes(session: Session, log: Path) -> None:
    changes = iter(session.sql(COUNT, {"log": log}))
    assert next(changes).fetchall() == [(1, 2)]
    append(log)
    assert next(changes).fetchall() == [(-1, 2), (1, 3)]
    threading.Timer(0.2, changes.close).start()
    assert list(changes) == []


def test_what_would_never_end_is_refused(session: Session, log: Path) -> None:
    result = session.sql(COUNT, {"log": log})
    for use in (
        result.fetchall,
        lambda: session.register("t", result),
        lambda: session.sql(f"{COUNT}; SELECT 1", {"log": log}),
    ):
        with pytest.raises(sipql.Error, match="may never end"):
            use()
    assert "continuous" in repr(result) and "continuous" in result._repr_html_()


def test_a_checkpoint_covers_only_what_was_delivered(log: Path, tmp_path: Path) -> None:
    session = Session(once=True, checkpoint=tmp_path / "state")
    result = session.sql("FROM follow($log)", {"log": log})
    assert "continuous" in repr(result)
    assert next(iter(result)).num_rows == 2
    assert result.fetchall() == [(1,), (2,)]
    append(log)
    assert result.fetchall() == [(3,)]


def test_rows_that_fetchall_did_not_return_come_again(tmp_path: Path) -> None:
    log = tmp_path / "long.csv"
    log.write_text("n\n" + "1\n" * 300_000 + "2\n")
    session = Session(once=True, checkpoint=tmp_path / "state")
    # Python has no such date, so the last row fails after the engine has given all the others.
    query = "SELECT DATE '2024-01-01' + (n::INTEGER - 1) * 5000000 FROM follow($log)"
    with pytest.raises(sipql.Error):
        session.sql(query, {"log": log}).fetchall()
    assert sum(batch.num_rows for batch in session.sql(query, {"log": log})) == 300_001


@pytest.mark.skipif(sys.platform != "linux", reason="it finds threads under /proc")
@pytest.mark.parametrize(
    "action",
    [
        "sipql.sql(\"FROM follow('empty.csv')\")",
        "sipql.sql('CREATE TABLE t AS SELECT sum(range % 7) FROM range(1000000000000000)')",
        "slow.fetchall()",
        "slow.df()",
        "sipql.connect().execute('SELECT sum(range % 7) FROM range(1000000000000000)')",
        "sipql.sql('FROM slow')",
        "sipql.sql('SELECT nap(range) FROM range(100000)').fetchall()",
        "repr(slow)",
        "sipql.register('t', slow)",
        "list(sipql.sql(\"FROM follow('log.csv')\"))",
        "pyarrow.table(slow)",
        "polars.DataFrame(slow)",
        "pandas.DataFrame.from_arrow(slow)",
    ],
)
def test_ctrl_c_stops_the_work(action: str, log: Path) -> None:
    log.with_name("empty.csv").touch()
    command = [sys.executable, "-c", INTERRUPTED.replace("ACTION", action)]
    ended = subprocess.run(command, cwd=log.parent, capture_output=True, text=True, timeout=120)
    assert (ended.stdout, ended.stderr) == ("[] None [(1,)]\n", "")


def test_a_closed_iterator_does_not_pass_for_a_whole_one(session):
    with iter(session.sql("FROM range(1000000000000)")) as batches:
        next(batches)
    with pytest.raises(sipql.Error) as caught:
        next(batches)
    assert caught.value.kind == "cancelled"
    with iter(session.sql("SELECT 1")) as batches:
        assert len(list(batches)) == 1
    assert list(batches) == []


def test_an_iterator_of_the_parent_fails_in_a_child(session):
    batches = iter(session.sql("FROM range(1000000000000)"))
    if (child := os.fork()) == 0:
        signal.alarm(60)
        try:
            next(batches)
        except sipql.Error as error:
            os._exit(int("belongs to the process" not in error.message))
        finally:
            os._exit(2)
    assert os.waitpid(child, 0)[1] == 0
    assert len(next(batches)) > 0


LEFT_RUNNING = """
import sys, threading, time, sipql

class SlowToFree:
    def __del__(self, sleep=time.sleep):
        sleep(0.2)

def nap(n):
    is_called.set()
    time.sleep(0.001)

is_called = threading.Event()
sys.modules["slow_to_free"] = SlowToFree()
sipql.create_function("nap", nap, ["BIGINT"], "BIGINT")

def work():
    try:
        sipql.sql("SELECT nap(range) FROM range(1000000000)").fetchall()
    except sipql.Error:
        pass

threading.Thread(target=work, daemon=True).start()
is_called.wait()
"""


def test_python_exits_while_the_engine_calls_it() -> None:
    command = [sys.executable, "-c", LEFT_RUNNING]
    ended = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert (ended.returncode, ended.stderr) == (0, "")
