"""The SQLAlchemy dialect `sipql://`, which SQLAlchemy finds by the package's entry point.

`_dialect` connects and handles transactions, `_compiler` writes SQL, and `_reflection` reads the
catalog, with `_types` for its columns.
"""

from sipql.sqlalchemy._dialect import SipqlDialect

__all__ = ["SipqlDialect"]
