"""The connection of PEP 249, with the shortcuts that DuckDB's has."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from typing import TYPE_CHECKING, Any, Literal
from weakref import WeakSet

from sipql import _error
from sipql._cursor import ColumnDescription, Cursor
from sipql._reader import Row
from sipql._sipql import Policy, QueryPlan, Result, Session

if TYPE_CHECKING:
    import pandas
    import polars
    import pyarrow

    from sipql._sipql import _Parameters, _Path, _Table

# These start a transaction themselves, or cannot be part of one.
_OUTSIDE_TRANSACTIONS = re.compile(r"\s*(BEGIN|START|ATTACH|DETACH|CHECKPOINT)\b", re.IGNORECASE)


def connect(
    path: _Path | None = None,
    *,
    autocommit: bool = True,
    read_only: bool = False,
    threads: int | None = None,
    memory_limit: int | str | None = None,
    temp_dir: _Path | None = None,
) -> Connection:
    """A connection to the database at `path`, or to a new one in memory.

    Without `autocommit`, a statement starts a transaction that lasts until `commit` or `rollback`.
    """
    session = Session(
        None if path == ":memory:" else path,
        read_only=read_only,
        threads=threads,
        memory_limit=memory_limit,
        temp_dir=temp_dir,
    )
    connection = Connection(session, autocommit=autocommit)
    connection._owns_session = True
    return connection


class Connection:
    """A DB-API connection over `session`, which may be restricted, and stays open after it."""

    Warning = _error.Warning
    Error = _error.Error
    InterfaceError = _error.InterfaceError
    DatabaseError = _error.DatabaseError
    DataError = _error.DataError
    OperationalError = _error.OperationalError
    IntegrityError = _error.IntegrityError
    InternalError = _error.InternalError
    ProgrammingError = _error.ProgrammingError
    NotSupportedError = _error.NotSupportedError

    def __init__(self, session: Session, *, autocommit: bool = True) -> None:
        self.autocommit = autocommit
        self._session: Session | None = session
        self._owns_session = False
        self._has_begun = False
        """Whether the open transaction is its own, and not that of another user of the session."""
        self._cursors: WeakSet[Cursor] = WeakSet()
        self._last_cursor: Cursor | None = None

    @property
    def session(self) -> Session:
        """The session that runs its statements."""
        if self._session is None:
            raise _error.InterfaceError("the connection is closed", "value")
        return self._session

    @property
    def in_transaction(self) -> bool:
        return self.session.in_transaction

    def cursor(self) -> Cursor:
        self._check_open()
        cursor = Cursor(self)
        self._cursors.add(cursor)
        return cursor

    def begin(self) -> None:
        self.sql("BEGIN")

    def commit(self) -> None:
        """Commits its transaction, if it has one."""
        if self._is_in_own_transaction():
            self._run("COMMIT")

    def rollback(self) -> None:
        """Undoes its transaction, if it has one."""
        if self._is_in_own_transaction():
            self._run("ROLLBACK")

    def close(self) -> None:
        """Stops its queries, rolls back any transaction, and lets go of the database."""
        if self._session is None:
            return
        for cursor in list(self._cursors):
            cursor.close()
        if self._owns_session:
            self._session.close()
        else:
            self.rollback()
        self._session = None

    def __enter__(self) -> Connection:
        self._check_open()
        return self

    def __exit__(self, exception_type: object, *_exception: object) -> None:
        """Commits unless the block has failed, and closes."""
        try:
            if exception_type is None and self._session is not None:
                self.commit()
        finally:
            self.close()

    def execute(self, query: str, parameters: _Parameters | None = None) -> Cursor:
        """As `Cursor.execute`, on a new cursor. The connection's own fetches read from that."""
        self._last_cursor = self.cursor()
        return self._last_cursor.execute(query, parameters)

    def executemany(self, query: str, parameter_sets: Iterable[_Parameters]) -> Cursor:
        """As `Cursor.executemany`, on a new cursor."""
        self._last_cursor = self.cursor()
        return self._last_cursor.executemany(query, parameter_sets)

    @property
    def description(self) -> list[ColumnDescription] | None:
        return self._last().description

    @property
    def rowcount(self) -> int:
        return self._last().rowcount

    def fetchone(self) -> Row | None:
        return self._last().fetchone()

    def fetchmany(self, size: int | None = None) -> list[Row]:
        return self._last().fetchmany(size)

    def fetchall(self) -> list[Row]:
        return self._last().fetchall()

    def df(self) -> pandas.DataFrame:
        return self._last().df()

    def pl(self) -> polars.DataFrame:
        return self._last().pl()

    def arrow(self) -> pyarrow.Table:
        return self._last().arrow()

    def sql(self, query: str, params: _Parameters | None = None) -> Result:
        """As `Session.sql`."""
        needs_transaction = not self.autocommit and not _OUTSIDE_TRANSACTIONS.match(query)
        if needs_transaction and not self.in_transaction:
            self.begin()
        return self._run(query, params)

    def explain(self, query: str, params: _Parameters | None = None) -> str:
        """As `Session.explain`."""
        return self.session.explain(query, params)

    def plan(self, query: str, params: _Parameters | None = None) -> QueryPlan:
        """As `Session.plan`."""
        return self.session.plan(query, params)

    def register(self, name: str, source: _Path | _Table) -> None:
        """As `Session.register`."""
        self.session.register(name, source)

    def create_function(
        self,
        name: str,
        function: Callable[..., Any],
        parameters: Sequence[str],
        return_type: str,
        *,
        type: Literal["native", "arrow"] = "native",
        null_handling: Literal["default", "special"] = "default",
        side_effects: bool = False,
    ) -> None:
        """As `Session.create_function`."""
        self.session.create_function(
            name,
            function,
            parameters,
            return_type,
            type=type,
            null_handling=null_handling,
            side_effects=side_effects,
        )

    def restricted(self, policy: Policy) -> Connection:
        """A connection to the same tables, whose statements are held to `policy`."""
        return Connection(self.session.restricted(policy))

    def with_timeout(self, timeout: float | timedelta) -> Connection:
        """A connection to the same tables and transaction, whose statements have a timeout."""
        return Connection(self.session.with_timeout(timeout), autocommit=self.autocommit)

    def _check_open(self) -> None:
        _ = self.session

    def _is_in_own_transaction(self) -> bool:
        return self.in_transaction and (self._owns_session or self._has_begun)

    def _run(self, query: str, params: _Parameters | None = None) -> Result:
        session = self.session
        was_in_transaction = session.in_transaction
        try:
            return session.sql(query, params)
        finally:
            self._has_begun = session.in_transaction and (self._has_begun or not was_in_transaction)

    def _last(self) -> Cursor:
        return self._last_cursor or self.cursor()

    @contextmanager
    def _atomically(self) -> Iterator[None]:
        """Makes a transaction of the block, unless it will be part of one anyway."""
        if not self.autocommit or self.in_transaction:
            yield
            return
        self.begin()
        try:
            yield
        except BaseException:
            self.rollback()
            raise
        self.commit()
