"""The package's exception, and a way for Ctrl-C to get past the consumer of an Arrow stream."""

import sys
from typing import NoReturn


class Error(Exception):
    """A failure. `str` gives the message, then the SQL line with a caret, then the hint."""

    __module__ = "sipql"

    kind: str
    """What sort of thing went wrong, such as `syntax`, `name`, `type`, `value` or `file`."""
    message: str
    """What went wrong, without the place or the hint."""
    line: int | None
    """Where in the SQL it went wrong, if that is known. Lines and columns count from 1."""
    column: int | None
    hint: str | None
    """What to try next, if there is a suggestion."""

    # Unpickling passes the text alone, and then restores the attributes.
    def __init__(
        self,
        text: str,
        kind: str = "internal",
        message: str | None = None,
        line: int | None = None,
        column: int | None = None,
        hint: str | None = None,
    ) -> None:
        super().__init__(text)
        self.kind = kind
        self.message = text if message is None else message
        self.line = line
        self.column = column
        self.hint = hint


def raise_in_caller(error: BaseException) -> None:
    """Has `error` raised in the Python code that is waiting for a consumer to read a stream.

    The stream can fail only with text, of which the consumer makes an exception of its own. A
    signal sent again would be handled too late, once that had passed `except KeyboardInterrupt`.
    But what a trace function raises takes the place of that exception, and ends the tracing.
    """
    caller = sys._getframe().f_back
    # A debugger keeps its place, and its user sees the consumer's exception.
    if caller is None or sys.gettrace() is not None:
        return

    def interrupt(*_: object) -> NoReturn:
        raise error

    caller.f_trace = interrupt
    sys.settrace(lambda *_: None)
