"""The cursor of PEP 249."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

from sipql._error import InterfaceError, ProgrammingError
from sipql._reader import Row, RowReader

if TYPE_CHECKING:
    import pandas
    import polars
    import pyarrow

    from sipql._connection import Connection
    from sipql._sipql import Result, _Parameters

_DECIMAL = re.compile(r"DECIMAL\((\d+),(\d+)\)")


class ColumnDescription(NamedTuple):
    name: str
    type_code: str
    """The name of its SQL type."""
    display_size: None = None
    internal_size: None = None
    precision: int | None = None
    scale: int | None = None
    null_ok: None = None


def _described(name: str, sql_type: str) -> ColumnDescription:
    if decimal := _DECIMAL.fullmatch(sql_type):
        return ColumnDescription(name, sql_type, precision=int(decimal[1]), scale=int(decimal[2]))
    return ColumnDescription(name, sql_type)


class Cursor:
    """Runs statements on a connection, and reads the rows of the last as they are fetched."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.arraysize = 1
        """How many rows `fetchmany` gives by default."""
        self.description: list[ColumnDescription] | None = None
        """The columns of the last statement, or None if it has no result."""
        self.rowcount = -1
        """How many rows the last statement added, updated or deleted, or else -1."""
        self.lastrowid: None = None
        """Rows have no ids. RETURNING gives the keys of new ones."""
        self._result: Result | None = None
        self._reader: RowReader | None = None
        self._is_closed = False

    def execute(self, query: str, parameters: _Parameters | None = None) -> Cursor:
        """`parameters` is a sequence for each `?`, or a mapping for each `$name`."""
        self._check_open()
        self._forget()
        result = self.connection.sql(query, parameters)
        reader = RowReader(result)
        self._result = result
        self._reader = reader
        self.description = [_described(*field) for field in reader.fields] or None
        self.rowcount = result.rowcount
        return self

    def executemany(self, query: str, parameter_sets: Iterable[_Parameters]) -> Cursor:
        """Runs `query` for each set of parameters, all in one transaction, and keeps no rows."""
        self._check_open()
        self._forget()
        counts = []
        with self.connection._atomically():
            for parameters in parameter_sets:
                result = self.connection.sql(query, parameters)
                result._check_ends()
                # A query does nothing until it is read.
                for _ in result:
                    pass
                counts.append(result.rowcount)
        self.rowcount = -1 if -1 in counts else sum(counts)
        return self

    def fetchone(self) -> Row | None:
        return self._rows().fetchone()

    def fetchmany(self, size: int | None = None) -> list[Row]:
        return self._rows().fetchmany(self.arraysize if size is None else size)

    def fetchall(self) -> list[Row]:
        return self._finite_rows().fetchmany(sys.maxsize)

    def df(self) -> pandas.DataFrame:
        """The rows that are left, as a pandas DataFrame."""
        return self._finite_rows().rest().df()

    def pl(self) -> polars.DataFrame:
        """The rows that are left, as a Polars DataFrame."""
        return self._finite_rows().rest().pl()

    def arrow(self) -> pyarrow.Table:
        """The rows that are left, as a pyarrow Table."""
        return self._finite_rows().rest().arrow()

    # DuckDB's other names for them.
    fetchdf = df
    fetch_df = df
    fetch_arrow_table = arrow

    def close(self) -> None:
        """Stops its query."""
        self._is_closed = True
        if (reader := self._reader) is not None:
            reader.close()
        self._result = None
        self._reader = None

    def setinputsizes(self, sizes: object) -> None:
        """Has no effect, as PEP 249 allows."""

    def setoutputsize(self, size: int, column: int | None = None) -> None:
        """Has no effect, as PEP 249 allows."""

    def __iter__(self) -> Cursor:
        return self

    def __next__(self) -> Row:
        if (row := self.fetchone()) is None:
            raise StopIteration
        return row

    def __enter__(self) -> Cursor:
        self._check_open()
        return self

    def __exit__(self, *_exception: object) -> None:
        self.close()

    def _check_open(self) -> None:
        self.connection._check_open()
        if self._is_closed:
            raise InterfaceError("the cursor is closed", "value")

    def _forget(self) -> None:
        self._result = None
        self._reader = None
        self.description = None
        self.rowcount = -1

    def _rows(self) -> RowReader:
        self._check_open()
        if self._reader is None:
            raise ProgrammingError("there are no rows to fetch: execute a query first", "value")
        return self._reader

    def _finite_rows(self) -> RowReader:
        if self._result is not None:
            self._result._check_ends()
        return self._rows()
