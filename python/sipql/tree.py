"""The parts of a `QueryPlan`: its tree of nodes and expressions, its tables and its lineage.

The tree is the plan after the optimiser, so a later release may give another for the same query.
Each kind of node is a class, for `match` or `isinstance`. A type is the name that SQL has for it.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple


class Field(NamedTuple):
    """A column of a result or a table, or a parameter."""

    name: str
    type: str


class PlannedTable(NamedTuple):
    """A table or a file that a plan names."""

    name: str
    schema: list[Field]
    columns: list[str]
    """Those whose values the query reads. `count(*)` reads none."""


class SourceColumn(NamedTuple):
    table: str
    column: str


class Lineage(NamedTuple):
    """What one column of a result is computed from, without what only decides its rows."""

    column: str
    sources: list[SourceColumn]


class Column(NamedTuple):
    """A column within a plan. Several may have one name, and each has an `id` of its own."""

    id: int
    name: str
    type: str


@dataclass(frozen=True, eq=False, repr=False)
class Expr:
    """A typed expression, whose operands already have the types that it takes."""

    kind: str
    """`column`, `literal`, `parameter`, `call`, `aggregate`, `window`, `compare`, `cast`,
    `try_cast`, `and`, `or`, `not`, `is_null`, `case`, `coalesce`, `in_list`, `try`, `lambda`,
    `let`, `variable` or `dynamic_filter`."""
    name: str | None
    """That of its column, parameter, function or operator."""
    type: str
    operands: tuple[Expr, ...]
    text: str
    """Much as SQL would spell it."""
    column: Column | None = None
    """That of a `column`."""
    value: Any = None
    """That of a `literal`, or its text if Python cannot hold it."""
    is_distinct: bool = False
    """Whether an `aggregate` takes each value once."""

    def descendants(self) -> Iterator[Expr]:
        """This expression and all within it, each before its operands."""
        unvisited = [self]
        while unvisited:
            expr = unvisited.pop()
            yield expr
            unvisited += reversed(expr.operands)

    def __str__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        return f"<Expr {self.text}>"


class Computed(NamedTuple):
    """A column, and what computes it from the columns of the node's input."""

    column: Column
    expr: Expr


class SortKey(NamedTuple):
    expr: Expr
    is_descending: bool
    has_nulls_first: bool


@dataclass(frozen=True, eq=False, repr=False)
class Node:
    """One step of a plan, which gives rows."""

    inputs: tuple[Node, ...]
    columns: tuple[Column, ...]
    """Those that it can give."""
    exprs: tuple[Expr, ...]
    """All the expressions of this node alone."""
    estimated_rows: float
    """The optimiser's guess, from the sizes and samples of the tables."""
    text: str
    """As EXPLAIN has it."""

    def descendants(self) -> Iterator[Node]:
        """This node and all below it, each before its inputs."""
        unvisited = [self]
        while unvisited:
            node = unvisited.pop()
            yield node
            unvisited += reversed(node.inputs)

    def __str__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.text}>"


@dataclass(frozen=True, eq=False, repr=False)
class Scan(Node):
    """Reads the rows of a table or a file that meet the conditions."""

    table: str
    conditions: tuple[Expr, ...]


@dataclass(frozen=True, eq=False, repr=False)
class Map(Node):
    """SELECT: computes a row from each row."""

    computed: tuple[Computed, ...]


@dataclass(frozen=True, eq=False, repr=False)
class Filter(Node):
    """WHERE: keeps the rows that meet every condition."""

    conditions: tuple[Expr, ...]


@dataclass(frozen=True, eq=False, repr=False)
class FlatMap(Node):
    """UNNEST: repeats each row for every element of its longest list."""

    lists: tuple[Computed, ...]
    is_outer: bool
    """Whether a row with no elements is kept."""


@dataclass(frozen=True, eq=False, repr=False)
class Aggregate(Node):
    """GROUP BY and DISTINCT. With no keys, it gives one row."""

    keys: tuple[Computed, ...]
    aggregates: tuple[Computed, ...]


@dataclass(frozen=True, eq=False, repr=False)
class Join(Node):
    """Pairs the rows of its two inputs. A subquery is a join too."""

    join_kind: Literal["inner", "left", "full", "semi", "anti", "mark", "single"]
    """A RIGHT join is a `left` one with its inputs swapped."""
    conditions: tuple[Expr, ...]


@dataclass(frozen=True, eq=False, repr=False)
class Values(Node):
    """Gives rows that are written in the query."""

    rows: tuple[tuple[Expr, ...], ...]


@dataclass(frozen=True, eq=False, repr=False)
class Window(Node):
    """Gives every row, with a column for each window function."""

    functions: tuple[Computed, ...]
    partition_by: tuple[Expr, ...]
    order_by: tuple[SortKey, ...]


@dataclass(frozen=True, eq=False, repr=False)
class TimeWindow(Node):
    """Puts the rows of a continuous query into windows of time."""

    time: Expr


@dataclass(frozen=True, eq=False, repr=False)
class Sort(Node):
    """ORDER BY."""

    keys: tuple[SortKey, ...]
    limit: int | None
    """Set if only so many of the first rows are kept."""


@dataclass(frozen=True, eq=False, repr=False)
class Limit(Node):
    """LIMIT and OFFSET. Either is None if it is a parameter, and `count` if there is no limit."""

    offset: int | None
    count: int | None


@dataclass(frozen=True, eq=False, repr=False)
class Union(Node):
    """UNION ALL of its inputs."""


@dataclass(frozen=True, eq=False, repr=False)
class Recursive(Node):
    """WITH RECURSIVE: gives the rows of its first input, and then of each round of its second."""

    name: str


@dataclass(frozen=True, eq=False, repr=False)
class Cache(Node):
    """Gives the rows of its second input, and computes its first just once for that."""

    name: str


@dataclass(frozen=True, eq=False, repr=False)
class Cached(Node):
    """Reads what the `Cache` or the `Recursive` of this name holds."""

    name: str
