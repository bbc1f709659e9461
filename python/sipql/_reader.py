"""Hands out the rows of one run a few at a time, and holds only one batch."""

from typing import Any, TypeAlias

from sipql._sipql import Batch, Result

Row: TypeAlias = tuple[Any, ...]


class RowReader:
    """Starts a run of `result`. Dropping it stops that."""

    def __init__(self, result: Result) -> None:
        self._batches = iter(result)
        self.fields = self._batches._fields()
        """The name and the SQL type of each column."""
        # So an early failure is raised here, and not by the first fetch. The first batch of a
        # continuous query may be long in coming.
        self._batch: Batch | None = None if result.is_continuous else next(self._batches, None)
        self._position = 0

    def fetchone(self) -> Row | None:
        rows = self.fetchmany(1)
        return rows[0] if rows else None

    def fetchmany(self, size: int) -> list[Row]:
        if size < 0:
            raise ValueError(f"size must not be below zero, but is {size}")
        rows: list[Row] = []
        while len(rows) < size and (batch := self._batch_with_rows_left()) is not None:
            taken = batch._rows(self._position, size - len(rows))
            self._position += len(taken)
            rows += taken
        return rows

    def rest(self) -> Result:
        """A result that holds all the rows that are left."""
        batch = self._batch
        self._batch = None
        return self._batches._rest(batch, 0 if batch is None else len(batch) - self._position)

    def close(self) -> None:
        self._batch = None
        self._batches.close()

    def _batch_with_rows_left(self) -> Batch | None:
        if self._batch is None or self._position == len(self._batch):
            self._batch = next(self._batches, None)
            self._position = 0
        return self._batch
