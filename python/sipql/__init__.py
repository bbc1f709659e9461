"""A SQL engine for the files people already have.

>>> import sipql
>>> sipql.sql("SELECT $n + 1", {"n": 20}).fetchall()
[(21,)]

`sql`, `explain` and `register` are those of a default `Session`.
"""

from sipql._error import Error
from sipql._sipql import Batch, BatchIterator, Result, Session, __version__

__all__ = [
    "Batch",
    "BatchIterator",
    "Error",
    "Result",
    "Session",
    "__version__",
    "explain",
    "register",
    "sql",
]

_default_session = Session()
sql = _default_session.sql
explain = _default_session.explain
register = _default_session.register
