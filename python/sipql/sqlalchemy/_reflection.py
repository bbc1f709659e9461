"""Answers SQLAlchemy's inspector from `duckdb_tables()` and its kin.

Names ignore case. A schema is one of the database in use, or else is written `database.schema`.
"""

# SQLAlchemy's own signatures have `Any`.
# ruff: noqa: ANN401

import re
from typing import Any, NamedTuple

from sqlalchemy import Connection, exc
from sqlalchemy.engine import interfaces
from sqlalchemy.engine.default import DefaultDialect

from sipql.sqlalchemy._types import type_named

_TEMPORARY = "temp.main"

_IS_IN_SCHEMA = """(
    lower(database_name || '.' || schema_name) = lower($schema)
    OR database_name = current_database()
        AND lower(schema_name) = lower(coalesce($schema, current_schema()))
)"""

_RELATIONS = """(
    SELECT database_name, schema_name, table_name, comment, NULL AS sql FROM duckdb_tables()
    UNION ALL
    SELECT database_name, schema_name, view_name, comment, sql FROM duckdb_views()
)"""


class _Relation(NamedTuple):
    database: str
    schema: str
    name: str
    comment: str | None
    view_sql: str | None


def _names(connection: Connection, kind: str, schema: str | None) -> list[str]:
    """`kind` is `table`, `view` or `sequence`."""
    query = f"SELECT {kind}_name FROM duckdb_{kind}s() WHERE {_IS_IN_SCHEMA} ORDER BY 1"
    return list(connection.exec_driver_sql(query, {"schema": schema}).scalars())


def _find(connection: Connection, name: str, schema: str | None) -> _Relation | None:
    """With no `schema`, a temporary table hides another of its name, as it does in a query."""
    query = f"""
        FROM {_RELATIONS}
        WHERE lower(table_name) = lower($name)
            AND ({_IS_IN_SCHEMA} OR $schema IS NULL AND database_name = 'temp')
        ORDER BY database_name <> 'temp'
    """
    row = connection.exec_driver_sql(query, {"name": name, "schema": schema}).first()
    return None if row is None else _Relation(*row)


def _relation(connection: Connection, name: str, schema: str | None) -> _Relation:
    relation = _find(connection, name, schema)
    if relation is None:
        raise exc.NoSuchTableError(name if schema is None else f"{schema}.{name}")
    return relation


def _rows_about(connection: Connection, function: str, name: str, schema: str | None) -> list[Any]:
    """The rows that the catalog's `function` has for one table or view."""
    relation = _relation(connection, name, schema)
    query = f"FROM {function}() WHERE database_name = ? AND schema_name = ? AND table_name = ?"
    return list(
        connection.exec_driver_sql(query, (relation.database, relation.schema, relation.name))
    )


def _constraints(connection: Connection, kind: str, name: str, schema: str | None) -> list[Any]:
    rows = _rows_about(connection, "duckdb_constraints", name, schema)
    return [row for row in rows if row.constraint_type == kind]


class ReflectingDialect(DefaultDialect):
    def _get_default_schema_name(self, connection: Connection) -> str:
        return str(connection.exec_driver_sql("SELECT current_schema()").scalar_one())

    def get_schema_names(self, connection: Connection, **kw: Any) -> list[str]:
        query = """
            SELECT if(database_name = current_database(), '', database_name || '.') || schema_name
            FROM duckdb_schemas()
            WHERE database_name = current_database() OR database_name NOT IN ('temp', 'memory')
            ORDER BY 1
        """
        return list(connection.exec_driver_sql(query).scalars())

    def get_table_names(
        self, connection: Connection, schema: str | None = None, **kw: Any
    ) -> list[str]:
        return _names(connection, "table", schema)

    def get_temp_table_names(
        self, connection: Connection, schema: str | None = None, **kw: Any
    ) -> list[str]:
        return _names(connection, "table", _TEMPORARY)

    def get_view_names(
        self, connection: Connection, schema: str | None = None, **kw: Any
    ) -> list[str]:
        return _names(connection, "view", schema)

    def get_temp_view_names(
        self, connection: Connection, schema: str | None = None, **kw: Any
    ) -> list[str]:
        return _names(connection, "view", _TEMPORARY)

    def get_sequence_names(
        self, connection: Connection, schema: str | None = None, **kw: Any
    ) -> list[str]:
        return _names(connection, "sequence", schema)

    def has_table(
        self, connection: Connection, table_name: str, schema: str | None = None, **kw: Any
    ) -> bool:
        return _find(connection, table_name, schema) is not None

    def has_sequence(
        self, connection: Connection, sequence_name: str, schema: str | None = None, **kw: Any
    ) -> bool:
        return sequence_name.lower() in map(str.lower, _names(connection, "sequence", schema))

    def get_view_definition(
        self, connection: Connection, view_name: str, schema: str | None = None, **kw: Any
    ) -> str:
        sql = _relation(connection, view_name, schema).view_sql
        if sql is None:
            raise exc.NoSuchTableError(view_name)
        return sql

    def get_table_comment(
        self, connection: Connection, table_name: str, schema: str | None = None, **kw: Any
    ) -> interfaces.ReflectedTableComment:
        return {"text": _relation(connection, table_name, schema).comment}

    def get_columns(
        self, connection: Connection, table_name: str, schema: str | None = None, **kw: Any
    ) -> list[interfaces.ReflectedColumn]:
        rows = _rows_about(connection, "duckdb_columns", table_name, schema)
        return [
            {
                "name": row.column_name,
                "type": type_named(row.data_type),
                "nullable": row.is_nullable,
                "default": row.column_default,
                "autoincrement": (row.column_default or "").startswith("nextval("),
                "comment": row.comment,
            }
            for row in sorted(rows, key=lambda row: row.column_index)
        ]

    def get_pk_constraint(
        self, connection: Connection, table_name: str, schema: str | None = None, **kw: Any
    ) -> interfaces.ReflectedPrimaryKeyConstraint:
        for key in _constraints(connection, "PRIMARY KEY", table_name, schema):
            return {"name": key.constraint_name, "constrained_columns": key.constraint_column_names}
        return {"name": None, "constrained_columns": []}

    def get_foreign_keys(
        self, connection: Connection, table_name: str, schema: str | None = None, **kw: Any
    ) -> list[interfaces.ReflectedForeignKeyConstraint]:
        """The engine has none, but a table that is not there is still an error."""
        _relation(connection, table_name, schema)
        return []

    def get_unique_constraints(
        self, connection: Connection, table_name: str, schema: str | None = None, **kw: Any
    ) -> list[interfaces.ReflectedUniqueConstraint]:
        return [
            {"name": key.constraint_name, "column_names": key.constraint_column_names}
            for key in _constraints(connection, "UNIQUE", table_name, schema)
        ]

    def get_check_constraints(
        self, connection: Connection, table_name: str, schema: str | None = None, **kw: Any
    ) -> list[interfaces.ReflectedCheckConstraint]:
        # A NOT NULL is listed as a check too, without the keyword.
        return [
            {"name": check.constraint_name, "sqltext": written[1]}
            for check in _constraints(connection, "CHECK", table_name, schema)
            if (written := re.fullmatch(r"CHECK\((.*)\)", check.constraint_text, re.DOTALL))
        ]

    def get_indexes(
        self, connection: Connection, table_name: str, schema: str | None = None, **kw: Any
    ) -> list[interfaces.ReflectedIndex]:
        rows = _rows_about(connection, "duckdb_indexes", table_name, schema)
        return [_index(row) for row in rows]


def _index(row: Any) -> interfaces.ReflectedIndex:
    parts = _parts_of_index(row.sql)
    names = [None if part.startswith("(") else _unquoted(part) for part in parts]
    index: interfaces.ReflectedIndex = {
        "name": row.index_name,
        "column_names": names,
        "unique": row.is_unique,
    }
    if None in names:
        index["expressions"] = [name or part for name, part in zip(names, parts, strict=True)]
    return index


def _parts_of_index(definition: str) -> list[str]:
    """Those of `CREATE INDEX i ON t(a, (b + 1))`, where each expression is in parentheses."""
    parts = [""]
    depth = 0
    for token in re.findall(r"""'[^']*'|"[^"]*"|.""", definition, re.DOTALL):
        depth -= token == ")"
        if token == "," and depth == 1:
            parts.append("")
        elif depth > 0:
            parts[-1] += token
        depth += token == "("
    return [part.strip() for part in parts]


def _unquoted(identifier: str) -> str:
    return identifier[1:-1].replace('""', '"') if identifier.startswith('"') else identifier
