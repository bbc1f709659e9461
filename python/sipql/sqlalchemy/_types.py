"""SQLAlchemy's type for the name of one of the engine's."""

# SQLAlchemy's own signatures have `Any`.
# ruff: noqa: ANN401

import re
from datetime import timedelta
from typing import Any

from sqlalchemy import types
from sqlalchemy.sql.type_api import NativeForEmulated


class INTERVAL(NativeForEmulated, types.TypeEngine[timedelta]):
    """Without it, SQLAlchemy would store a `timedelta` as a moment after 1970."""

    __visit_name__ = "INTERVAL"

    @classmethod
    def adapt_emulated_to_native(cls, impl: Any, **options: Any) -> "INTERVAL":
        return cls()

    @property
    def python_type(self) -> type[timedelta]:
        return timedelta


class EngineType(types.UserDefinedType[Any]):
    """One that SQLAlchemy has no class for, such as a STRUCT. Its values pass unchanged."""

    cache_ok = True

    def __init__(self, name: str) -> None:
        self.name = name

    def get_col_spec(self, **options: Any) -> str:
        return self.name


class HUGEINT(types.Integer):
    __visit_name__ = "HUGEINT"


class UBIGINT(types.Integer):
    __visit_name__ = "UBIGINT"


# A narrow integer is taken for the smallest standard one that holds it.
_PLAIN_TYPES: dict[str, type[types.TypeEngine[Any]]] = {
    "BOOLEAN": types.BOOLEAN,
    "TINYINT": types.SMALLINT,
    "UTINYINT": types.SMALLINT,
    "SMALLINT": types.SMALLINT,
    "USMALLINT": types.INTEGER,
    "INTEGER": types.INTEGER,
    "UINTEGER": types.BIGINT,
    "BIGINT": types.BIGINT,
    "UBIGINT": UBIGINT,
    "HUGEINT": HUGEINT,
    "FLOAT": types.REAL,
    "DOUBLE": types.DOUBLE,
    "VARCHAR": types.VARCHAR,
    "BLOB": types.BLOB,
    "JSON": types.JSON,
    "UUID": types.UUID,
    "DATE": types.DATE,
    "TIME": types.TIME,
    "TIMESTAMP": types.TIMESTAMP,
    "TIMESTAMP_NS": types.TIMESTAMP,
    "INTERVAL": INTERVAL,
}


def type_named(name: str) -> types.TypeEngine[Any]:
    if name in _PLAIN_TYPES:
        return _PLAIN_TYPES[name]()
    if name == "TIMESTAMP WITH TIME ZONE":
        return types.TIMESTAMP(timezone=True)
    if decimal := re.fullmatch(r"DECIMAL\((\d+),(\d+)\)", name):
        return types.DECIMAL(int(decimal[1]), int(decimal[2]))
    if lists := re.fullmatch(r"(.*?)((?:\[\])+)", name, re.DOTALL):
        return types.ARRAY(type_named(lists[1]), dimensions=lists[2].count("["))
    return EngineType(name)
