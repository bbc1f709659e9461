"""A whole result as a table of pandas, Polars or pyarrow, each imported when it is asked for."""

# pyarrow has no types.
# mypy: no-warn-return-any

from __future__ import annotations

from collections.abc import Callable
from importlib import import_module
from typing import TYPE_CHECKING, Any, TypeAlias

from sipql._error import NotSupportedError

if TYPE_CHECKING:
    import pandas
    import polars
    import pyarrow

    from sipql._sipql import Result

Fields: TypeAlias = list[tuple[str, str]]
"""The name and the SQL type of each column."""

_DIGITS_OF_A_FLOAT = 15
"""A decimal of so many digits comes back from a float as it was."""


def converter_to(library: str) -> Callable[[Result, Fields], object]:
    """It fails at once if a package is missing."""
    match library:
        case "pandas":
            _require("df", "pandas", "pyarrow")
            return _to_pandas
        case "polars":
            _require("pl", "polars")
            return _to_polars
        case _:
            _require("arrow", "pyarrow")
            return _to_arrow


def _require(method: str, *packages: str) -> None:
    for package in packages:
        try:
            import_module(package)
        except ImportError as error:
            advice = f"{method}() needs {package}: pip install {' '.join(packages)}"
            raise ImportError(advice, name=package) from error


def _to_arrow(rows: Result, fields: Fields) -> pyarrow.Table:
    import pyarrow

    return pyarrow.table(rows)


def _to_polars(rows: Result, fields: Fields) -> polars.DataFrame:
    import polars

    try:
        frame = polars.DataFrame(rows)
    except polars.exceptions.ComputeError as error:
        if not any("INTERVAL" in sql_type for _, sql_type in fields):
            raise
        message = "Polars has no type for an INTERVAL that has months or is inside another value"
        hint = "give it a number, such as epoch(span)"
        raise NotSupportedError(
            f"{message}\nhint: {hint}", "unsupported", message, hint=hint
        ) from error
    for place, (column, (_, sql_type)) in enumerate(zip(frame.get_columns(), fields, strict=True)):
        # One that is still a decimal has a value beyond 64 bits.
        if sql_type == "HUGEINT" and column.dtype.is_decimal():
            frame.replace_column(place, column.to_physical())
    return frame


def _to_pandas(rows: Result, fields: Fields) -> pandas.DataFrame:
    import pandas

    table = _to_arrow(rows, fields)
    columns = zip(table.columns, fields, strict=True)
    series = [_series(column, sql_type) for column, (_, sql_type) in columns]
    return pandas.DataFrame(dict(zip(table.column_names, series, strict=True)), copy=False)


def _series(column: pyarrow.ChunkedArray, sql_type: str) -> pandas.Series[Any]:
    import pandas
    import pyarrow

    data_type = column.type
    if pyarrow.types.is_decimal(data_type):
        return _decimals(column, is_integer=sql_type == "HUGEINT")
    if pyarrow.types.is_nested(data_type):
        # NumPy's arrays would turn the integers beside a NULL into floats.
        return pandas.Series(column.to_pylist(), dtype=object)
    # NumPy's integers and booleans have no NULL, and its floats would round a large integer.
    if column.null_count and pyarrow.types.is_integer(data_type):
        prefix = "Int" if pyarrow.types.is_signed_integer(data_type) else "UInt"
        nullable = pandas.api.types.pandas_dtype(f"{prefix}{data_type.bit_width}")
        return column.to_pandas(types_mapper=lambda _: nullable)
    if column.null_count and pyarrow.types.is_boolean(data_type):
        return column.to_pandas(types_mapper=lambda _: pandas.BooleanDtype())
    # pyarrow shares the numbers of a lone chunk, and they could then not be assigned to.
    return column.to_pandas(date_as_object=False).copy()


def _decimals(column: pyarrow.ChunkedArray, *, is_integer: bool) -> pandas.Series[Any]:
    """Floats if those keep every digit, and otherwise Python's own exact numbers."""
    import pandas
    import pyarrow.compute

    if is_integer:
        integers = [None if value is None else int(value) for value in column.to_pylist()]
        return pandas.Series(integers, dtype=object)
    extremes = pyarrow.compute.min_max(column).as_py().values()
    digits = [len(value.as_tuple().digits) for value in extremes if value is not None]
    if max(digits, default=0) > _DIGITS_OF_A_FLOAT:
        return column.to_pandas()
    # By way of text, since the direct cast does not always give the nearest float.
    return column.cast(pyarrow.large_string()).cast(pyarrow.float64()).to_pandas().copy()
