"""Runs a query on a Spark cluster. It needs `pip install 'sipql[spark]'`, and Java 17.

The engine cuts the plan into stages and does all the work on rows. Here a stage becomes an RDD with
a partition for each task, so that Spark schedules, shuffles and retries them.
"""

import os
import tempfile
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from typing import TypeAlias

from pyspark import RDD
from pyspark.sql import SparkSession

import sipql
from sipql import _sipql

__all__ = ["sql"]

_Sent: TypeAlias = tuple[int, bytes]
"""The number of the task that a block is for, and the block."""

_SECONDS_TO_NOTICE_CANCEL = 0.05


def sql(
    spark: SparkSession,
    query: str,
    params: Mapping[str, object] | None = None,
    *,
    session: sipql.Session | None = None,
) -> sipql.Result:
    """As `sipql.sql`, with the work done by the executors of `spark`. COPY writes a folder.

    Tables, views and settings are those of `session`, or else of the default session.
    """
    scheduler = _Scheduler(spark)
    own = sipql._default_session if session is None else session
    return _sipql.on_cluster(own, scheduler, scheduler.context.defaultParallelism).sql(
        query, params
    )


def _run_task(program: bytes, share: bytes, received: Iterable[_Sent]) -> Iterator[_Sent]:
    """Executors of any version find this by name, and only then see that the versions differ."""
    folders = os.environ.get("SPARK_LOCAL_DIRS", "").split(",")
    task = _sipql.Task(program, share, folders[0] or tempfile.gettempdir())
    for _, block in received:
        task.receive(block)
    return task


class _Scheduler:
    """The engine calls it, on a thread of its own."""

    def __init__(self, spark: SparkSession) -> None:
        try:
            self.context = spark.sparkContext
        except Exception as error:
            given = f"{type(spark).__module__}.{type(spark).__name__}"
            raise TypeError(f"sipql.spark needs a classic SparkSession, not {given}") from error
        self.check_running()
        self.pool = self.context.getLocalProperty("spark.scheduler.pool")

    def check_running(self) -> None:
        # PySpark has no public way to ask.
        if self.context._jsc is None:
            raise RuntimeError("the SparkSession is stopped")

    def stage(self, program: bytes, shares: list[bytes], inputs: list[RDD[_Sent]]) -> RDD[_Sent]:
        self.check_running()
        if not inputs:
            own = self.context.parallelize(shares, len(shares))
            return own.flatMap(lambda share: _run_task(program, share, ()))
        # Spark unites RDDs that are partitioned alike partition by partition.
        return self.context.union(inputs).mapPartitionsWithIndex(
            lambda number, received: _run_task(program, shares[number], received)
        )

    def shuffle(self, sent: RDD[_Sent], receivers: int) -> RDD[_Sent]:
        return sent.partitionBy(receivers, int)

    def collect(
        self, sent: RDD[_Sent], tasks: list[int], is_cancelled: Callable[[], bool]
    ) -> list[bytes]:
        tag = f"sipql-{uuid.uuid4()}"

        def run() -> list[bytes]:
            self.context.addJobTag(tag)
            self.context.setJobDescription("sipql")
            if self.pool is not None:
                self.context.setLocalProperty("spark.scheduler.pool", self.pool)
            return self.context.runJob(sent, lambda own: (block for _, block in own), tasks)

        with ThreadPoolExecutor(1) as thread:
            job = thread.submit(run)
            while not wait([job], _SECONDS_TO_NOTICE_CANCEL).done:
                if is_cancelled():
                    self.context.cancelJobsWithTag(tag)
            return job.result()
