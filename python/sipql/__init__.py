"""A SQL engine for the files people already have.

>>> import sipql
>>> sipql.sql("SELECT $n + 1", {"n": 20}).fetchall()
[(21,)]
>>> sipql.connect().execute("SELECT ? * 2", [21]).fetchone()
(42,)

`sql`, `explain`, `plan`, `register` and `create_function` are those of a default `Session`. The
package is also a DB-API module, as PEP 249 defines one.
"""

from sipql import tree
from sipql._connection import Connection, connect
from sipql._cursor import Cursor
from sipql._dbapi_types import (
    BINARY,
    DATETIME,
    NUMBER,
    ROWID,
    STRING,
    Binary,
    Date,
    DateFromTicks,
    Time,
    TimeFromTicks,
    Timestamp,
    TimestampFromTicks,
)
from sipql._error import (
    DatabaseError,
    DataError,
    Error,
    IntegrityError,
    InterfaceError,
    InternalError,
    NotSupportedError,
    OperationalError,
    ProgrammingError,
)
from sipql._error import Warning as Warning  # Not in `__all__`, where it would hide the built-in.
from sipql._sipql import Batch, BatchIterator, Policy, QueryPlan, Result, Session, __version__

__all__ = [
    "BINARY",
    "DATETIME",
    "NUMBER",
    "ROWID",
    "STRING",
    "Batch",
    "BatchIterator",
    "Binary",
    "Connection",
    "Cursor",
    "DataError",
    "DatabaseError",
    "Date",
    "DateFromTicks",
    "Error",
    "IntegrityError",
    "InterfaceError",
    "InternalError",
    "NotSupportedError",
    "OperationalError",
    "Policy",
    "ProgrammingError",
    "QueryPlan",
    "Result",
    "Session",
    "Time",
    "TimeFromTicks",
    "Timestamp",
    "TimestampFromTicks",
    "__version__",
    "apilevel",
    "connect",
    "create_function",
    "explain",
    "paramstyle",
    "plan",
    "register",
    "sql",
    "threadsafety",
    "tree",
]

apilevel = "2.0"
paramstyle = "qmark"
threadsafety = 1
"""Threads that share a connection share its transaction and its last result too."""

_default_session = Session()
sql = _default_session.sql
explain = _default_session.explain
plan = _default_session.plan
register = _default_session.register
create_function = _default_session.create_function
