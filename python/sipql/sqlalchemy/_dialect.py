"""Connections and transactions, and what SQLAlchemy may assume of the engine."""

# SQLAlchemy's own signatures have `Any`.
# ruff: noqa: ANN401

from collections.abc import Callable
from typing import Any

from sqlalchemy import exc, pool, types, util
from sqlalchemy.engine import URL
from sqlalchemy.engine.default import DefaultExecutionContext

import sipql
from sipql.sqlalchemy._compiler import DDLCompiler, Preparer, StatementCompiler, TypeCompiler
from sipql.sqlalchemy._reflection import ReflectingDialect
from sipql.sqlalchemy._types import INTERVAL

_URL_OPTIONS: dict[str, Callable[[str], object]] = {
    "read_only": util.asbool,
    "threads": int,
    "memory_limit": str,
    "temp_dir": str,
}


class _ExecutionContext(DefaultExecutionContext):
    def pre_exec(self) -> None:
        # An INSERT of many rows runs in pages, and would otherwise count only the last.
        if self.isinsert:
            self.execution_options = self.execution_options.union({"preserve_rowcount": True})

    def fire_sequence(self, seq: Any, type_: Any) -> Any:
        call = self.dialect.statement_compiler(self.dialect, seq.next_value())
        return self._execute_scalar(f"SELECT {call}", type_)


class SipqlDialect(ReflectingDialect):
    name = "sipql"
    driver = "sipql"
    default_paramstyle = "qmark"

    statement_compiler = StatementCompiler
    ddl_compiler = DDLCompiler
    type_compiler_cls = TypeCompiler
    preparer = Preparer
    execution_ctx_cls = _ExecutionContext
    colspecs = {types.Interval: INTERVAL}

    supports_statement_cache = True
    supports_native_boolean = True
    supports_native_decimal = True
    supports_native_uuid = True
    supports_comments = True
    supports_sequences = True
    supports_default_values = True
    supports_default_metavalue = True
    supports_empty_insert = False
    supports_multivalues_insert = True
    supports_identity_columns = False
    div_is_floordiv = False

    insert_returning = True
    update_returning = True
    delete_returning = True
    postfetch_lastrowid = False
    # One INSERT of many rows is far quicker than a statement for each.
    use_insertmanyvalues = True
    use_insertmanyvalues_wo_returning = True

    def __init__(
        self,
        json_serializer: Callable[[Any], str] | None = None,
        json_deserializer: Callable[[str], Any] | None = None,
        **options: Any,
    ) -> None:
        super().__init__(**options)
        self._json_serializer = json_serializer
        self._json_deserializer = json_deserializer

    @classmethod
    def import_dbapi(cls) -> Any:
        return sipql

    @classmethod
    def get_pool_class(cls, url: URL) -> type[pool.Pool]:
        # Each connection to a database in memory would have tables of its own.
        is_in_memory = url.database in (None, "", ":memory:")
        return pool.SingletonThreadPool if is_in_memory else pool.QueuePool

    def create_connect_args(self, url: URL) -> tuple[list[str], dict[str, object]]:
        if url.host or url.port or url.username or url.password:
            raise exc.ArgumentError(
                "a sipql URL has no host: write sipql://, sipql:///relative/path.sipql "
                "or sipql:////absolute/path.sipql"
            )
        options: dict[str, object] = {"autocommit": False}
        for name, values in url.normalized_query.items():
            if name not in _URL_OPTIONS:
                known = ", ".join(_URL_OPTIONS)
                raise exc.ArgumentError(f"a sipql URL has no option `{name}`, only {known}")
            options[name] = _URL_OPTIONS[name](values[-1])
        return [url.database or ":memory:"], options

    def is_disconnect(self, e: Exception, connection: Any, cursor: Any) -> bool:
        return isinstance(e, sipql.InterfaceError) and "connection is closed" in e.message

    def get_isolation_level_values(self, dbapi_conn: Any) -> Any:
        return ["SERIALIZABLE", "AUTOCOMMIT"]

    def get_isolation_level(self, dbapi_connection: Any) -> Any:
        return "AUTOCOMMIT" if dbapi_connection.autocommit else "SERIALIZABLE"

    def set_isolation_level(self, dbapi_connection: Any, level: str) -> None:
        dbapi_connection.autocommit = level == "AUTOCOMMIT"

    def detect_autocommit_setting(self, dbapi_conn: Any) -> bool:
        return bool(dbapi_conn.autocommit)

    def do_ping(self, dbapi_connection: Any) -> bool:
        # The usual SELECT would leave a transaction open, with a snapshot that grows old.
        dbapi_connection.cursor().close()
        return True

    def _get_server_version_info(self, connection: Any) -> tuple[int, ...]:
        return tuple(int(part) for part in sipql.__version__.split(".") if part.isdigit())
