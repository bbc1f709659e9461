"""Scans a Polars LazyFrame or an Arrow dataset for just the columns and rows that a query needs.

The engine checks every filter again. So a filter may be left out, and is passed on only where the
library keeps each row that SQL would.
"""

from __future__ import annotations

import math
import operator
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import reduce
from typing import TYPE_CHECKING, Any, TypeAlias

if TYPE_CHECKING:
    import polars
    import pyarrow.dataset

Expression: TypeAlias = Any
"""One of Polars or of pyarrow, whose operators build a larger one. None stands for no condition."""

_COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    "=": operator.eq,
    "<>": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


@dataclass(frozen=True)
class Test:
    """`operator` is a comparison, `in`, `is null` or `is not null`."""

    column: str
    operator: str
    values: list[Any]


@dataclass(frozen=True)
class Junction:
    """`operator` is `and` or `or`."""

    operator: str
    parts: list[Test | Junction]


class Source(ABC):
    @abstractmethod
    def empty(self) -> object:
        """Arrow data with its columns, and no rows."""

    def scan(
        self, columns: list[str], filters: list[Test | Junction], limit: int | None
    ) -> Iterable[object]:
        """Pieces of Arrow data. `limit` is given only if there is no filter."""
        return self._read(columns, self._condition(Junction("and", filters)), limit)

    @abstractmethod
    def _read(
        self, columns: list[str], condition: Expression, limit: int | None
    ) -> Iterable[object]: ...

    @abstractmethod
    def _column(self, test: Test) -> Expression:
        """The library's expression for the column, or None if `test` differs there from SQL's."""

    @abstractmethod
    def _literal(self, test: Test, value: object) -> Expression: ...

    @abstractmethod
    def _is_in(self, column: Expression, test: Test) -> Expression: ...

    def _condition(self, part: Test | Junction) -> Expression:
        """The library's expression for `part` or for a weaker condition, or None."""
        if isinstance(part, Test):
            return self._test(part)
        conditions = [self._condition(own) for own in part.parts]
        known = [condition for condition in conditions if condition is not None]
        if not known or (part.operator == "or" and len(known) < len(conditions)):
            return None
        return reduce(operator.and_ if part.operator == "and" else operator.or_, known)

    def _test(self, test: Test) -> Expression:
        column = self._column(test)
        if column is None or any(_is_null_or_nan(value) for value in test.values):
            return None
        match test.operator:
            case "is null":
                return column.is_null()
            case "is not null":
                return ~column.is_null()
            case "in":
                return self._is_in(column, test)
            case comparison:
                return _COMPARISONS[comparison](column, self._literal(test, test.values[0]))


def _is_null_or_nan(value: object) -> bool:
    return value is None or (isinstance(value, float) and math.isnan(value))


def _suits_floats(test: Test) -> bool:
    """Whether NaN fails it in SQL too, where NaN is above every number, and 0.0 equals -0.0."""
    return test.operator not in (">", ">=", "<>", "in")


class LazyFrameSource(Source):
    def __init__(self, frame: polars.LazyFrame) -> None:
        self._polars = sys.modules["polars"]
        self._frame = frame
        self._schema = frame.collect_schema()

    def empty(self) -> object:
        return self._polars.DataFrame(schema=self._schema)

    def _read(
        self, columns: list[str], condition: Expression, limit: int | None
    ) -> Iterable[object]:
        frame = self._frame if condition is None else self._frame.filter(condition)
        # A frame with no columns may lose its height.
        names = columns or self._schema.names()[:1]
        frame = frame.select(self._polars.selectors.by_name(names))
        if limit is not None:
            frame = frame.head(limit)
        batches: Iterable[object] = frame.collect_batches()
        return batches

    def _column(self, test: Test) -> Expression:
        polars = self._polars
        dtype = self._schema.get(test.column)
        # Polars takes these names for patterns.
        if dtype is None or test.column == "*" or test.column.startswith("^"):
            return None
        is_naive_time = dtype == polars.Datetime("us", None) and dtype.time_zone is None
        is_plain = dtype.is_integer() or dtype in (polars.String, polars.Boolean, polars.Date)
        # Polars orders NaN as SQL does.
        is_float = dtype == polars.Float64 and test.operator != "in"
        return polars.col(test.column) if is_plain or is_naive_time or is_float else None

    def _literal(self, test: Test, value: object) -> Expression:
        return self._polars.lit(value, self._schema[test.column])

    def _is_in(self, column: Expression, test: Test) -> Expression:
        values = self._polars.Series(test.values, dtype=self._schema[test.column])
        return column.is_in(values.implode())


class DatasetSource(Source):
    def __init__(self, dataset: pyarrow.dataset.Dataset) -> None:
        self._arrow = sys.modules["pyarrow"]
        self._dataset = dataset
        self._types = {field.name: field.type for field in dataset.schema}

    def empty(self) -> object:
        return self._arrow.Table.from_batches([], self._dataset.schema)

    def _read(
        self, columns: list[str], condition: Expression, limit: int | None
    ) -> Iterable[object]:
        # It is read only as far as it is pulled, so the limit takes care of itself.
        batches: Iterable[object] = self._dataset.to_batches(columns=columns, filter=condition)
        return batches

    def _column(self, test: Test) -> Expression:
        arrow = self._arrow
        data_type = self._types.get(test.column)
        # pyarrow cannot filter rows that have views.
        if data_type is None or any("_view" in str(own) for own in self._types.values()):
            return None
        texts = (arrow.string(), arrow.large_string())
        others = (arrow.bool_(), arrow.date32(), arrow.timestamp("us"))
        is_plain = arrow.types.is_integer(data_type) or data_type in texts + others
        is_float = data_type == arrow.float64() and _suits_floats(test)
        return sys.modules["pyarrow.dataset"].field(test.column) if is_plain or is_float else None

    def _literal(self, test: Test, value: object) -> Expression:
        return self._arrow.scalar(value, self._types[test.column])

    def _is_in(self, column: Expression, test: Test) -> Expression:
        return column.isin(self._arrow.array(test.values, self._types[test.column]))


def _source_class(value: object) -> type[LazyFrameSource | DatasetSource] | None:
    # A library that has not been imported has no objects.
    if (polars := sys.modules.get("polars")) and isinstance(value, polars.LazyFrame):
        return LazyFrameSource
    if (datasets := sys.modules.get("pyarrow.dataset")) and isinstance(value, datasets.Dataset):
        return DatasetSource
    return None


def is_lazy(value: object) -> bool:
    return _source_class(value) is not None


def source_of(value: object) -> Source | None:
    source_class = _source_class(value)
    return None if source_class is None else source_class(value)
