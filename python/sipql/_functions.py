"""Calls a function that takes and gives pyarrow arrays."""

from collections.abc import Callable
from typing import Any

import pyarrow

from sipql._sipql import Batch


def call_on_arrays(function: Callable[..., Any], arguments: Batch, wanted: Batch) -> object:
    """Its values for `arguments`, as one array with the type of the only column of `wanted`."""
    values = function(*pyarrow.record_batch(arguments).columns)
    data_type = pyarrow.record_batch(wanted).schema.field(0).type
    if isinstance(values, pyarrow.ChunkedArray):
        values = values.combine_chunks()
    elif isinstance(values, list | tuple) and not pyarrow.types.is_integer(data_type):
        values = pyarrow.array(values, data_type)
    elif not isinstance(values, pyarrow.Array):
        values = pyarrow.array(values)
    # Unlike `pyarrow.array` with a type, this refuses to cut the fraction off a number.
    return values.cast(data_type)
