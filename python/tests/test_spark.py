"""`sipql.spark` on real executor processes. The engine's own tests cover the cutting in depth."""

import doctest
import os
import signal
import sys
import threading
import time
from pathlib import Path

import pyarrow
import pytest
from pyspark.sql import SparkSession

import sipql
import sipql.spark

REVENUE = "SELECT shop, sum(price / 7 + shop) AS total FROM sales GROUP BY shop"
QUERIES = [
    "SELECT city, count(*), max(note) FROM sales JOIN shops USING (shop) GROUP BY ALL ORDER BY ALL",
    "SELECT a.id, b.id FROM sales a JOIN sales b ON a.id = b.id + 1 ORDER BY a.price, 1 LIMIT 9",
    f"WITH r AS ({REVENUE}) SELECT shop FROM r WHERE total = (SELECT max(total) FROM r)",
    "SELECT id, rank() OVER (PARTITION BY shop ORDER BY price) FROM sales ORDER BY price, id",
    "SELECT id, note FROM sales",
]


@pytest.fixture(scope="module")
def spark():
    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
    spark = (
        SparkSession.builder.master("local-cluster[2,1,1024]")
        .config("spark.driver.host", "127.0.0.1")
        .config("spark.driver.bindAddress", "127.0.0.1")
        .config("spark.ui.enabled", "false")
        .config("spark.ui.showConsoleProgress", "false")
        .getOrCreate()
    )
    yield spark
    spark.stop()


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """Every note has a line end in it, and one price far down is the only fraction."""
    folder, session = tmp_path_factory.mktemp("shop"), sipql.Session()
    session.sql(
        """COPY (SELECT range AS id, range * 7919 % 500 AS shop,
                   if(range = 21234, '0.5', (range % 90 + 1)::VARCHAR) AS price,
                   'note' || chr(10) || range || ',1,1,x' AS note FROM range(40000)) TO $sales;
           SET split_size = '400KB'; SET broadcast_threshold = '50KB'""",
        {"sales": folder / "sales.csv"},
    )
    session.register("sales", folder / "sales.csv")
    cities = [f"city {number % 7}" for number in range(450)]
    session.register("shops", pyarrow.table({"shop": range(450), "city": cities}))
    return session


@pytest.mark.parametrize("query", QUERIES)
def test_answers_are_those_of_one_machine(spark, shop, query):
    result = sipql.spark.sql(spark, query, session=shop)
    assert "4 tasks" in result.explain()
    assert pyarrow.table(result) == pyarrow.table(shop.sql(query))


def test_a_task_whose_process_is_killed_midway_is_run_again(spark, shop, monkeypatch, tmp_path):
    def dying(program, share, received):
        from pyspark import TaskContext

        from sipql.spark import _run_task

        task = TaskContext.get()
        for sent in _run_task(program, share, received):
            yield sent
            if task.attemptNumber() == 0 and task.partitionId() == 1:
                (tmp_path / str(task.stageId())).touch()
                os.kill(os.getpid(), signal.SIGKILL)

    monkeypatch.setattr(sipql.spark, "_run_task", dying)
    query = "SELECT count(*), sum(a.shop) FROM sales a JOIN sales b USING (id)"
    assert sipql.spark.sql(spark, query, session=shop).fetchall() == shop.sql(query).fetchall()
    assert len(list(tmp_path.iterdir())) >= 3


def test_a_folder_appears_only_on_success(spark, shop, tmp_path):
    copy = "COPY (SELECT id, 1 // (id - $bad) FROM sales) TO $out (FORMAT parquet)"
    out = tmp_path / "out"
    with pytest.raises(sipql.Error, match="division by zero") as caught:
        sipql.spark.sql(spark, copy, {"bad": 39000, "out": out}, session=shop)
    assert (caught.value.kind, caught.value.line) == ("value", 1)
    assert not list(tmp_path.iterdir())
    sipql.spark.sql(spark, copy, {"bad": -1, "out": out}, session=shop)
    assert sorted(os.listdir(out)) == [f"part-0000{number}.parquet" for number in range(4)]
    ids = sipql.sql("SELECT id FROM $out", {"out": out}).fetchall()
    assert ids == [(number,) for number in range(40000)]


def test_an_executor_of_another_version_says_so(spark, monkeypatch):
    def newer(program, share, received):
        from sipql.spark import _run_task

        return _run_task(program.replace(b"sipql ", b"sipql 9", 1), share, received)

    monkeypatch.setattr(sipql.spark, "_run_task", newer)
    with pytest.raises(sipql.Error, match="the driver has sipql 9.* but an executor has sipql"):
        sipql.spark.sql(spark, "SELECT 1").fetchall()


def test_what_cannot_be_distributed_is_refused_at_once(spark, tmp_path):
    with pytest.raises(sipql.Error, match="a continuous query on a cluster is not supported"):
        sipql.spark.sql(spark, "FROM follow($path)", {"path": tmp_path})


def test_a_wrong_or_stopped_session_is_named(spark, monkeypatch):
    with pytest.raises(TypeError, match="a classic SparkSession, not pyspark.*SparkContext"):
        sipql.spark.sql(spark.sparkContext, "SELECT 1")
    earlier = sipql.spark.sql(spark, "SELECT 1")
    monkeypatch.setattr(spark.sparkContext, "_jsc", None)
    for run in [earlier.fetchall, lambda: sipql.spark.sql(spark, "SELECT 1")]:
        with pytest.raises(Exception, match="the SparkSession is stopped"):
            run()


def test_ctrl_c_cancels_the_job(spark):
    tracker = spark.sparkContext.statusTracker()

    def interrupt():
        while not tracker.getActiveJobsIds():
            time.sleep(0.05)
        os.kill(os.getpid(), signal.SIGINT)

    endless = sipql.spark.sql(spark, "SELECT sum(range) FROM range(1000000000000000)")
    threading.Thread(target=interrupt).start()
    with pytest.raises(KeyboardInterrupt):
        endless.fetchall()
    # Both executors are taken until the job is gone.
    assert sipql.spark.sql(spark, "SELECT 6 * 7").fetchall() == [(42,)]


def test_the_manual(spark, monkeypatch):
    monkeypatch.chdir(Path(__file__).parents[2])
    outcome = doctest.testfile("docs/spark.md", module_relative=False, encoding="utf-8")
    assert outcome.attempted > 0 and outcome.failed == 0
