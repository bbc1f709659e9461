"""Finds the caller's variable that a query names as a table."""

import sys
from types import FrameType

from sipql._lazy import is_lazy


class Scope:
    """The variables of the nearest caller outside this package."""

    def __init__(self) -> None:
        frame: FrameType | None = sys._getframe()
        while frame is not None and frame.f_globals.get("__package__") == __package__:
            frame = frame.f_back
        self._frame = frame

    def table_named(self, name: str) -> object | None:
        """The variable of just this name, if it holds a table. A local one hides a global one."""
        if self._frame is None:
            return None
        for variables in self._frame.f_locals, self._frame.f_globals:
            if name in variables:
                value: object = variables[name]
                return value if _is_table(value) else None
        return None


def _is_table(value: object) -> bool:
    # Asked of the type, so a class is no table, and no `__getattr__` is run.
    interfaces = ("__arrow_c_stream__", "__arrow_c_array__")
    return is_lazy(value) or any(hasattr(type(value), name) for name in interfaces)
