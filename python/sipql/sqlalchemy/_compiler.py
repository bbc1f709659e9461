"""Writes SQLAlchemy's statements, definitions and types in the engine's SQL, which is DuckDB's."""

# SQLAlchemy's compilers have no types.
# mypy: allow-untyped-calls, no-warn-return-any
# ruff: noqa: ANN401

from typing import Any

from sqlalchemy import Column, Sequence, Table, types, util
from sqlalchemy.dialects.postgresql.base import RESERVED_WORDS
from sqlalchemy.sql import compiler

_MORE_RESERVED_WORDS = {
    *("anti", "asof", "at", "by", "columns", "describe", "exclude", "glob", "lambda", "map"),
    *("pivot", "positional", "qualify", "sample", "semi", "show", "struct", "summarize"),
    *("tablesample", "top", "try_cast", "unnest", "unpack", "unpivot", "lateral", "interval"),
}

_BITS_OF_A_REAL = 24


class Preparer(compiler.IdentifierPreparer):
    reserved_words = RESERVED_WORDS | _MORE_RESERVED_WORDS


def _text_literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


class StatementCompiler(compiler.SQLCompiler):
    def visit_sequence(self, sequence: Sequence, **kw: Any) -> str:
        return f"nextval({_text_literal(self.preparer.format_sequence(sequence))})"

    def visit_now_func(self, function: Any, **kw: Any) -> str:
        return "now()"

    def visit_char_length_func(self, function: Any, **kw: Any) -> str:
        return f"length{self.function_argspec(function, **kw)}"

    def visit_aggregate_strings_func(self, fn: Any, **kw: Any) -> str:
        return f"string_agg{self.function_argspec(fn, **kw)}"

    def limit_clause(self, select: Any, **kw: Any) -> str:
        clauses = {"LIMIT": select._limit_clause, "OFFSET": select._offset_clause}
        given = {word: clause for word, clause in clauses.items() if clause is not None}
        return "".join(f"\n {word} {self.process(clause, **kw)}" for word, clause in given.items())

    def for_update_clause(self, select: Any, **kw: Any) -> str:
        # A transaction whose rows another has changed fails at its own first change.
        return ""

    def visit_empty_set_expr(self, element_types: Any, **kw: Any) -> str:
        return f"SELECT {', '.join('NULL' for _ in element_types or [None])} WHERE false"

    def visit_ilike_op_binary(self, binary: Any, operator: Any, **kw: Any) -> str:
        return self._ilike(binary, "ILIKE", **kw)

    def visit_not_ilike_op_binary(self, binary: Any, operator: Any, **kw: Any) -> str:
        return self._ilike(binary, "NOT ILIKE", **kw)

    def visit_regexp_match_op_binary(self, binary: Any, operator: Any, **kw: Any) -> str:
        arguments = [self.process(binary.left, **kw), self.process(binary.right, **kw)]
        if flags := binary.modifiers["flags"]:
            arguments.append(_text_literal(flags))
        return f"regexp_matches({', '.join(arguments)})"

    def visit_not_regexp_match_op_binary(self, binary: Any, operator: Any, **kw: Any) -> str:
        return f"NOT {self.visit_regexp_match_op_binary(binary, operator, **kw)}"

    def visit_getitem_binary(self, binary: Any, operator: Any, **kw: Any) -> str:
        return f"{self.process(binary.left, **kw)}[{self.process(binary.right, **kw)}]"

    def update_from_clause(
        self, update_stmt: Any, from_table: Any, extra_froms: Any, from_hints: Any, **kw: Any
    ) -> str:
        return f"FROM {self._tables(extra_froms, **kw)}"

    def delete_extra_from_clause(
        self, delete_stmt: Any, from_table: Any, extra_froms: Any, from_hints: Any, **kw: Any
    ) -> str:
        return f"USING {self._tables(extra_froms, **kw)}"

    def _tables(self, tables: Any, **kw: Any) -> str:
        return ", ".join(self.process(table, **{**kw, "asfrom": True}) for table in tables)

    def _ilike(self, binary: Any, keywords: str, **kw: Any) -> str:
        test = f"{self.process(binary.left, **kw)} {keywords} {self.process(binary.right, **kw)}"
        escape = binary.modifiers.get("escape")
        return test if escape is None else f"{test} ESCAPE {_text_literal(escape)}"


class DDLCompiler(compiler.DDLCompiler):
    """The engine has no SERIAL, so a key that counts up gets a sequence, made with its table."""

    def visit_create_table(self, create: Any, **kw: Any) -> str:
        statement = super().visit_create_table(create, **kw)
        sequence = self._sequence_of(create.element)
        if sequence is None:
            return statement
        return f"CREATE SEQUENCE IF NOT EXISTS {sequence};{statement}"

    def visit_drop_table(self, drop: Any, **kw: Any) -> str:
        statement = super().visit_drop_table(drop, **kw)
        sequence = self._sequence_of(drop.element)
        return (
            statement if sequence is None else f"{statement};\nDROP SEQUENCE IF EXISTS {sequence}"
        )

    def get_column_default_string(self, column: Column[Any]) -> str | None:
        table = column.table
        if column is table.autoincrement_column and (sequence := self._sequence_of(table)):
            return self._next_value(sequence)
        return super().get_column_default_string(column)

    def visit_foreign_key_constraint(self, constraint: Any, **kw: Any) -> Any:
        util.warn(f"sipql has no foreign keys, so those of `{constraint.table.name}` are left out")
        return None

    def visit_computed_column(self, generated: Any, **kw: Any) -> str:
        value = self.sql_compiler.process(
            generated.sqltext, include_table=False, literal_binds=True
        )
        return f"GENERATED ALWAYS AS ({value})"

    def _next_value(self, sequence: str) -> str:
        return f"nextval({_text_literal(sequence)})"

    def _sequence_of(self, table: Table) -> str | None:
        """The name of the sequence for its key, unless that gets its values in another way."""
        key = getattr(table, "autoincrement_column", None)
        if key is None or key.default is not None:
            return None
        name = self.preparer.quote(f"{table.name}_{key.name}_seq")
        if schema := self.preparer.schema_for_object(table):
            name = f"{self.preparer.quote_schema(schema)}.{name}"
        # A table that was reflected has the default that was written here.
        default = super().get_column_default_string(key)
        return name if default in (None, self._next_value(name)) else None


class TypeCompiler(compiler.GenericTypeCompiler):
    def visit_FLOAT(self, type_: types.Float[Any], **kw: Any) -> str:
        # The engine's own FLOAT has four bytes, and Python's has eight.
        is_narrow = type_.precision is not None and type_.precision <= _BITS_OF_A_REAL
        return "FLOAT" if is_narrow else "DOUBLE"

    def visit_TIMESTAMP(self, type_: types.DateTime, **kw: Any) -> str:
        return "TIMESTAMP WITH TIME ZONE" if type_.timezone else "TIMESTAMP"

    def visit_DATETIME(self, type_: types.DateTime, **kw: Any) -> str:
        return self.visit_TIMESTAMP(type_, **kw)

    def visit_ARRAY(self, type_: types.ARRAY[Any], **kw: Any) -> str:
        return self.process(type_.item_type, **kw) + "[]" * (type_.dimensions or 1)

    def visit_CLOB(self, type_: Any, **kw: Any) -> str:
        return "VARCHAR"

    def visit_JSON(self, type_: Any, **kw: Any) -> str:
        return "JSON"

    def visit_INTERVAL(self, type_: Any, **kw: Any) -> str:
        return "INTERVAL"

    def visit_HUGEINT(self, type_: Any, **kw: Any) -> str:
        return "HUGEINT"

    def visit_UBIGINT(self, type_: Any, **kw: Any) -> str:
        return "UBIGINT"
