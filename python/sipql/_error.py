"""The package's exceptions, and a way for Ctrl-C to get past the consumer of an Arrow stream."""

import re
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


class Warning(Exception):
    """PEP 249 asks for it. The engine's notes are given as `UserWarning`."""

    __module__ = "sipql"


class InterfaceError(Error):
    """A connection or a cursor was used after it was closed."""

    __module__ = "sipql"


class DatabaseError(Error):
    """Any failure of the engine."""

    __module__ = "sipql"


class DataError(DatabaseError):
    """A value is wrong, or a Python function failed on it."""

    __module__ = "sipql"


class OperationalError(DatabaseError):
    """A file, a limit, a timeout, a policy or a transaction stopped the statement."""

    __module__ = "sipql"


class IntegrityError(DatabaseError):
    """A row would break a key, a NOT NULL or a CHECK."""

    __module__ = "sipql"


class InternalError(DatabaseError):
    """A fault in the engine."""

    __module__ = "sipql"


class ProgrammingError(DatabaseError):
    """The SQL has a wrong syntax, name or type, or the wrong parameters."""

    __module__ = "sipql"


class NotSupportedError(DatabaseError):
    """The engine does not have the feature."""

    __module__ = "sipql"


_CLASS_OF_KIND: dict[str, type[DatabaseError]] = {
    "syntax": ProgrammingError,
    "name": ProgrammingError,
    "type": ProgrammingError,
    "unsupported": NotSupportedError,
    "value": DataError,
    "closure": DataError,
    "internal": InternalError,
}

# The engine gives these the kind `value`, so only their words tell them apart.
_BROKEN_CONSTRAINT = re.compile(
    r"two rows of `.*` would have the key"
    r"|the column `.*` of `.*` cannot be NULL"
    r"|a row of `.*` would break"
)


def error_of(
    text: str, kind: str, message: str, line: int | None, column: int | None, hint: str | None
) -> DatabaseError:
    """An error of the engine, as the class that PEP 249 has for it."""
    breaks_constraint = kind == "value" and _BROKEN_CONSTRAINT.match(message)
    exception = IntegrityError if breaks_constraint else _CLASS_OF_KIND.get(kind, OperationalError)
    return exception(text, kind, message, line, column, hint)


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
