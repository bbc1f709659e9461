"""The type objects and the constructors that PEP 249 asks for."""

from datetime import date, datetime, time


class TypeGroup:
    """Equal to the type code of each of its types, which is a name such as `DECIMAL(9,2)`."""

    def __init__(self, *names: str) -> None:
        self._names = frozenset(names)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, str):
            return other is self
        is_list = other.endswith("]")
        return not is_list and other.partition("(")[0] in self._names

    def __hash__(self) -> int:
        return hash(self._names)


_INTEGERS = ("TINYINT", "SMALLINT", "INTEGER", "BIGINT")
_UNSIGNED = tuple(f"U{name}" for name in _INTEGERS)

STRING = TypeGroup("VARCHAR", "JSON", "ENUM")
BINARY = TypeGroup("BLOB")
NUMBER = TypeGroup(*_INTEGERS, *_UNSIGNED, "HUGEINT", "FLOAT", "DOUBLE", "DECIMAL")
DATETIME = TypeGroup(
    "DATE",
    "TIME",
    "TIME_NS",
    "TIMESTAMP",
    "TIMESTAMP_NS",
    "TIMESTAMP WITH TIME ZONE",
    "TIMESTAMPTZ_NS",
)
ROWID = TypeGroup()

Binary = bytes
Date = date
Time = time
Timestamp = datetime


def DateFromTicks(ticks: float) -> date:
    return date.fromtimestamp(ticks)


def TimeFromTicks(ticks: float) -> time:
    return datetime.fromtimestamp(ticks).time()


def TimestampFromTicks(ticks: float) -> datetime:
    return datetime.fromtimestamp(ticks)
