"""Small pieces of SQL as SQLGlot's nodes, and what differs between engines beyond what SQLGlot translates."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import sqlglot
from sqlglot import exp
from sqlglot.dialects.dialect import Dialects
from sqlglot.tokenizer_core import TokenType

from seuil.errors import check_choice
from seuil.export.sql_terms import Sql

_BRANCHES = 8  # of each CASE of a search
_CHAIN = 60  # terms between two brackets, since engines limit an expression's depth


@dataclass(frozen=True)
class Dialect:
    """The templates are in the engine's own SQL, with `x` for a cell."""

    name: str
    tested: bool = False
    most_size: int = 250_000  # of a query, in comparisons and products: it then takes about a minute to prepare
    most_columns: int = 1_000  # of one SELECT
    number: str = "CAST(x AS DOUBLE)"
    seconds: str = "DATE_DIFF('second', TIMESTAMP '1970-01-01', CAST(x AS TIMESTAMP))"
    fence: bool = False  # whether it would copy a step's expressions into the next, unless the step has an OFFSET
    byte_order: str | None = None  # how to compare texts by their bytes, if it can

    def filled(self, template: str, cell: Sql) -> Sql:
        """One of the templates, for a cell."""
        parsed = sqlglot.parse_one(template, read=self.name if self.tested else "duckdb")
        return parsed.transform(lambda node: cell.copy() if isinstance(node, exp.Column) else node)


# Engines would take 24/10/23 for a day of the year 24, and each treats an offset in its own way.
_IS_ISO = (
    "{0} LIKE '____-__-__%' AND (NOT ({0} LIKE '%+%' OR {0} LIKE '%:%-%') OR {0} LIKE '%+00' OR {0} LIKE '%+00:00')"
)
_IF_ISO = f"CASE WHEN {_IS_ISO.format('CAST(x AS TEXT)')} THEN {{}} END"
_TESTED = {
    "duckdb": Dialect(
        "duckdb", True, most_columns=100_000, seconds=_IF_ISO.format("EPOCH(TRY_CAST(x AS TIMESTAMP))"), byte_order="x"
    ),
    "postgres": Dialect(
        "postgres",
        True,
        most_columns=1_664,
        number="CAST(x AS DOUBLE PRECISION)",
        seconds=_IF_ISO.format("CAST(EXTRACT(EPOCH FROM CAST(CAST(x AS TEXT) AS TIMESTAMP)) AS DOUBLE PRECISION)"),
        fence=True,
        byte_order='x COLLATE "C"',
    ),
    # SQLite casts "6 764" to 6. A comparison makes a text a number only if all of it is one.
    "sqlite": Dialect(
        "sqlite",
        True,
        most_size=60_000,
        most_columns=2_000,
        number="CASE WHEN CAST(x AS REAL) = x OR TYPEOF(x) = 'integer' THEN CAST(x AS REAL) END",
        # It would take 31 April for 1 May, so a day must come back as it was written.
        seconds=_IF_ISO.format(
            "CASE WHEN DATE(JULIANDAY(SUBSTR(x, 1, 10))) = SUBSTR(x, 1, 10) "
            "THEN ROUND((JULIANDAY(x) - 2440587.5) * 86400000) / 1000 END"
        ),
        fence=True,
        byte_order="x",
    ),
}
_NOT_SQL = ("dax", "prql", "solr", "tableau")
DIALECTS = (*_TESTED, *sorted({own.value for own in Dialects} - {"", *_TESTED, *_NOT_SQL}))


def find_dialect(name: str) -> Dialect:
    """By SQLGlot's name for it."""
    name = str(name).lower().replace("postgresql", "postgres")
    check_choice("dialect", name, DIALECTS)
    return _TESTED.get(name) or Dialect(name)


def number(value: float) -> Sql:
    """With an exponent, without which DuckDB would take it for a decimal, and others 1 / 2 for 0."""
    text = repr(float(value) + 0.0).removesuffix(".0")
    return exp.Literal(this=text if "e" in text else f"{text}e0", is_string=False)


def text(value: str) -> Sql:
    """A text that may hold anything."""
    return exp.Literal(this=value, is_string=True)


def double(value: Sql) -> Sql:
    """PostgreSQL takes every literal for a decimal, and works slowly on those."""
    return exp.Cast(this=value, to=exp.DataType(this=exp.DataType.Type.DOUBLE))


def bracketed(value: Sql) -> Sql:
    """Safe to use as an operand."""
    return exp.Paren(this=value) if isinstance(value, exp.Binary | exp.Not | exp.In) else value


def binary(kind: Any, left: Sql, right: Sql) -> Sql:
    """Two operands and an operator."""
    settings = {"typed": True} if kind is exp.Div else {}  # they are doubles already
    keeps_order = kind in (exp.Add, exp.Sub) and isinstance(left, exp.Add | exp.Sub | exp.Mul | exp.Div)
    binds_closer = kind in (exp.Add, exp.Sub) and isinstance(right, exp.Mul | exp.Div)
    return kind(
        this=left if keeps_order else bracketed(left),
        expression=right if binds_closer else bracketed(right),
        **settings,
    )


def chained(kind: Any, values: Sequence[Sql]) -> Sql:
    """Many operands of one operator."""
    if len(values) > _CHAIN:
        parts = [exp.Paren(this=chained(kind, values[k : k + _CHAIN])) for k in range(0, len(values), _CHAIN)]
        return chained(kind, parts)
    total = values[0] if len(values) == 1 else bracketed(values[0])
    for value in values[1:]:
        total = kind(this=total, expression=value if isinstance(value, exp.Mul) else bracketed(value))
    return total


def call(name: str, *values: Sql) -> Sql:
    """A function that has this name in every engine."""
    return exp.Anonymous(this=name, expressions=list(values))


def case(branches: Sequence[tuple[Sql, Sql]], otherwise: Sql | None = None) -> Sql:
    """The value of the first condition that holds."""
    if not branches:
        return otherwise
    return exp.Case(ifs=[exp.If(this=condition, true=value) for condition, value in branches], default=otherwise)


def searched(is_before: Callable[[int], Sql], value: Callable[[int], Sql], count: int, start: int = 0) -> Sql:
    """One of some values in order, found by a few comparisons. `is_before(k)` says that it comes before the k-th."""
    if count == 1:
        return value(start)
    parts = count if count <= 2 * _BRANCHES else _BRANCHES
    bounds = [start + count * k // parts for k in range(parts + 1)]
    values = [searched(is_before, value, end - first, first) for first, end in pairwise(bounds)]
    return case([(is_before(end), own) for end, own in zip(bounds[1:-1], values, strict=False)], values[-1])


def is_null(value: Sql) -> Sql:
    """Whether a value is missing."""
    return exp.Is(this=bracketed(value), expression=exp.Null())


def in_lines(query: str, dialect: str) -> str:
    """A query with a line for each column, and for each branch of a CASE that has several."""
    tokens, breaks = sqlglot.tokenize(query, dialect), dict[int, int]()  # by token: the indentation of its line
    brackets, selects, cases = 0, [0], list[list[int]]()
    for position, token in enumerate(tokens):
        kind = token.token_type
        brackets += (kind == TokenType.L_PAREN) - (kind == TokenType.R_PAREN)
        if kind == TokenType.SELECT:
            selects = [brackets]
            breaks |= {position: brackets, position + 1: brackets + 1}
        elif kind == TokenType.COMMA and [brackets] == selects:
            breaks[position + 1] = brackets + 1
        elif kind == TokenType.FROM and [brackets] == selects:
            breaks[position], selects = brackets, []
        elif kind == TokenType.CASE:
            cases.append([])
        elif kind in (TokenType.WHEN, TokenType.ELSE):
            cases[-1].append(position)
        elif kind == TokenType.END and len(branches := cases.pop()) > 2:
            breaks |= dict.fromkeys(branches, 3 + len(cases)) | {position: 2 + len(cases)}
    starts = [(0, 0), *((tokens[position].start, depth) for position, depth in sorted(breaks.items())), (len(query), 0)]
    return "\n".join("  " * depth + query[start:end].rstrip() for (start, depth), (end, _) in pairwise(starts))
