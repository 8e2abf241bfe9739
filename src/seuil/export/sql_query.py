"""A program as one SELECT. Importing this needs the extra `[export]`."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from sqlglot import exp

from seuil.arrays import Array, Floats
from seuil.errors import SeuilError
from seuil.export import sql_syntax as sql
from seuil.export.blocks import CONSTANT, Block
from seuil.export.decision_blocks import Program
from seuil.export.inputs import UNSEEN, Input
from seuil.export.ordering import in_order
from seuil.export.sql_syntax import Dialect
from seuil.export.sql_terms import Layout, Sql, Term, quoted
from seuil.export.sql_trees import TreeWriter
from seuil.io.statuses import DECIDED, STATUSES, UNREADABLE
from seuil.models.tabular.forest import Forest

Terms = list[Term]
_BINARY = {
    **{"add": exp.Add, "subtract": exp.Sub, "multiply": exp.Mul, "divide": exp.Div},
    **{"less": exp.LT, "at_most": exp.LTE, "equal": exp.EQ, "and": exp.And, "or": exp.Or},
}
_FUNCTIONS = {"floor": "FLOOR", "log": "LN", "exp": "EXP", "tanh": "TANH", "abs": "ABS"}
_LISTED_SPELLINGS = 400  # of a category; more are searched
_MOST_ARGUMENTS = 100  # of a function, in SQLite
_READABLE_SIZE = 20_000  # a larger query is not laid out in lines
_SPLITTER = 2.0**29 + 1  # Veltkamp's: it leaves the 24 bits of single precision


def sql_query(program: Program, dialect: Dialect, table: Sequence[str], kept: Sequence[str]) -> str:
    """From the table of that name, after any schema's. The `kept` columns come first, as they are."""
    outputs = _Writer(dialect).outputs(program, kept)
    layout = Layout(list(outputs.values()))
    if layout.size > dialect.most_size:
        raise SeuilError("too_large_for_sql", dialect=dialect.name, size=layout.size, most=dialect.most_size)
    if layout.width > dialect.most_columns:
        raise SeuilError("too_wide_for_sql", dialect=dialect.name, size=layout.width, most=dialect.most_columns)
    source = exp.Table(
        **dict(zip(("this", "db", "catalog"), map(quoted, table[::-1]), strict=False)),
        alias=exp.TableAlias(this=quoted("cells")),
    )
    steps, stem = [], "step" if not table[-1].casefold().startswith("step") else "stage"
    for number, step in enumerate(layout.steps, start=1):
        select = exp.Select(expressions=layout.columns(step)).from_(source, copy=False)
        if dialect.fence:
            select.set("offset", exp.Offset(expression=exp.Literal.number(0)))
        steps.append((quoted(f"{stem} {number}"), select))
        source = exp.Table(this=quoted(f"{stem} {number}"))
    columns = [exp.Alias(this=layout.written(term), alias=quoted(name)) for name, term in outputs.items()]
    query = exp.Select(expressions=columns).from_(source, copy=False)
    for name, select in steps:
        query = query.with_(exp.TableAlias(this=name), select, copy=False)
    text = query.sql(dialect.name, copy=False)
    return sql.in_lines(text, dialect.name) if layout.size <= _READABLE_SIZE else text


def _constant(value: float) -> Term:
    return Term(lambda: sql.number(value), size=0, is_short=True, value=value)


def _cell(name: str) -> Sql:
    """With its table's name, without which SQLite takes an unknown column for a text."""
    return exp.Column(this=quoted(name), table=quoted("cells"))


class _Writer:
    """Each block becomes a term for each of its columns."""

    def __init__(self, dialect: Dialect) -> None:
        self._dialect = dialect
        self._categories: dict[Term, tuple[Term, Input]] = {}  # for a term of codes: its text, and its input
        self._nullable: dict[tuple[Term, Term], Term] = {}

    def outputs(self, program: Program, kept: Sequence[str]) -> dict[str, Term]:
        """By the names that the query gives them."""
        terms: dict[Block, Terms] = {}
        for block in in_order(program.outputs):
            terms[block] = self._block(block, [terms[own] for own in block.operands])
        probabilities, decision, (status,) = (terms[block] for block in program.outputs)

        def if_status(kind: Any, code: int, value: Term) -> Term:
            return Term(
                lambda own, shown: sql.case([(sql.binary(kind, own, sql.number(code)), shown)]), (status, value)
            )

        words = [_word(code, own) for code, own in zip(decision, program.words, strict=True)]
        outputs = {name: Term(partial(_cell, name), name=name) for name in kept}
        outputs["decision"] = if_status(exp.EQ, DECIDED, Term(lambda *own: sql.chained(exp.DPipe, own), tuple(words)))
        outputs["status"] = _word(status, STATUSES)
        return outputs | {
            f"p_{name}": if_status(exp.LT, UNREADABLE, own)
            for name, own in zip(program.classes, probabilities, strict=True)
        }

    def _block(self, block: Block, operands: list[Terms]) -> Terms:
        operation = block.operation
        if operation == CONSTANT:
            return list(map(_constant, block.settings["values"].tolist()))
        if (whole := getattr(self, f"_{operation}_block", None)) is not None:
            terms: Terms = whole(*operands, **block.settings)
            return terms
        columns = zip(*(own * (block.width // len(own)) for own in operands), strict=True)
        return [self._each(operation, own) for own in columns]

    def _each(self, operation: str, operands: tuple[Term, ...]) -> Term:
        values = [own.value for own in operands]
        if operation == "multiply" and 0 in values:
            return _constant(0.0)
        if operation in ("add", "subtract", "multiply", "divide"):
            neutral = float(operation in ("multiply", "divide"))
            if values[1] == neutral or (values[0] == neutral and operation in ("add", "multiply")):
                return operands[values[1] != neutral]
        if operation in _BINARY:
            return Term(partial(sql.binary, _BINARY[operation]), operands)
        if operation in _FUNCTIONS:
            return Term(partial(sql.call, _FUNCTIONS[operation]), operands)
        writers: dict[str, Callable[..., Sql]] = {
            "greater_of": self._greatest,
            "lesser_of": partial(sql.call, "MIN" if self._dialect.name == "sqlite" else "LEAST"),
            "not": lambda flag: exp.Not(this=sql.bracketed(flag)),
            "choose": lambda flag, if_so, if_not: sql.case([(flag, if_so)], if_not),
        }
        return Term(writers[operation], operands)

    def _greatest(self, *values: Sql) -> Sql:
        if len(values) > _MOST_ARGUMENTS:
            return self._greatest(
                self._greatest(*values[: len(values) // 2]), self._greatest(*values[len(values) // 2 :])
            )
        return sql.call("MAX" if self._dialect.name == "sqlite" else "GREATEST", *values)

    def _numbers_block(self, inputs: list[Input], finite: bool) -> Terms:
        def read(name: str) -> Sql:
            """NaN compares as greater than infinity, in the engines that have it."""
            value = self._dialect.filled(self._dialect.number, _cell(name))
            if not finite and self._dialect.name not in ("duckdb", "postgres"):
                return value
            bound = sql.number(1e308) if finite else sql.double(sql.text("NaN"))
            return sql.case([(sql.binary(exp.LT, sql.call("ABS", value), bound), value)])

        return [Term(partial(read, own.name), name=own.name) for own in inputs]

    def _date_block(self, input: Input) -> Terms:
        return [
            Term(lambda: self._dialect.filled(self._dialect.seconds, _cell(input.name)), name=f"seconds: {input.name}")
        ]

    def _malformed_block(self, raw: Terms, inputs: list[Input]) -> Terms:
        def is_malformed(own: Input) -> Sql:
            read = self._dialect.filled(
                self._dialect.seconds if own.kind == "date" else self._dialect.number, _cell(own.name)
            )
            is_filled = sql.binary(exp.NEQ, self._text(own.name), sql.text(""))
            return sql.case([(sql.is_null(read), is_filled)], exp.false())

        return [Term(lambda: sql.chained(exp.Or, list(map(is_malformed, inputs))), name="misspelt")]

    def _text(self, name: str) -> Sql:
        return self._dialect.filled("COALESCE(TRIM(CAST(x AS TEXT)), '')", _cell(name))

    def _categories_block(self, inputs: list[Input]) -> Terms:
        terms = []
        for own in inputs:
            cell = Term(partial(self._text, own.name), name=own.name)
            terms.append(self._by_spelling(cell, own, np.arange(1.0 + max(own.codes.values()))))
            self._categories[terms[-1]] = cell, own
        return terms

    def _by_spelling(self, cell: Term, own: Input, values: Floats) -> Term:
        """The value of a category's code, straight from its text."""
        pairs = [(spelling, values[code]) for spelling, code in own.codes.items() if values[code] != values[UNSEEN]]

        def listed(text: Sql) -> Sql:
            by_value: dict[float, list[Sql]] = {}
            for spelling, value in pairs:
                by_value.setdefault(value, []).append(sql.text(spelling))
            branches = [(exp.In(this=text, expressions=texts), sql.number(value)) for value, texts in by_value.items()]
            return sql.double(sql.case(branches, sql.number(values[UNSEEN])))

        def searched(text: Sql) -> Sql:
            ordered, compared = sorted(pairs), self._dialect.filled(str(self._dialect.byte_order), text)
            found = sql.searched(
                lambda k: exp.LT(this=compared, expression=sql.text(ordered[k][0])),
                lambda k: sql.case(
                    [(exp.EQ(this=text, expression=sql.text(ordered[k][0])), sql.number(ordered[k][1]))]
                ),
                len(ordered),
            )
            return sql.double(sql.call("COALESCE", found, sql.number(values[UNSEEN])))

        is_long = len(pairs) > _LISTED_SPELLINGS and self._dialect.byte_order is not None
        return Term(searched if is_long else listed, (cell,), len(pairs), repeats=True)

    def _missing_block(self, raw: Terms) -> Terms:
        return [Term(sql.is_null, (own,), is_short=True) for own in raw]

    def _value_block(self, raw: Terms) -> Terms:
        return raw

    def _single_block(self, values: Terms) -> Terms:
        def rounded(value: Sql) -> Sql:
            scaled = sql.binary(exp.Mul, value, sql.number(_SPLITTER))
            return sql.binary(exp.Sub, scaled, sql.binary(exp.Sub, scaled, value))

        return [Term(rounded, (own,), repeats=True) for own in values]

    def _named_block(self, values: Terms, names: list[str]) -> Terms:
        return [Term(lambda value: value, (own,), 0, name=name) for own, name in zip(values, names, strict=True)]

    def _take_block(self, values: Terms, positions: Array) -> Terms:
        return [values[k] for k in positions.tolist()]

    def _join_block(self, *blocks: Terms) -> Terms:
        return [term for block in blocks for term in block]

    def _product_block(self, values: Terms, weights: Floats) -> Terms:
        def total(factors: list[float], *own: Sql) -> Sql:
            pairs = zip(factors, own, strict=True)
            return sql.chained(exp.Add, [v if w == 1 else sql.binary(exp.Mul, sql.number(w), v) for w, v in pairs])

        terms = []
        for column in weights.T:
            used = np.flatnonzero(column).tolist()
            operands = tuple(values[k] for k in used)
            terms.append(Term(partial(total, column[used].tolist()), operands, len(used)) if used else _constant(0.0))
        return terms

    def _sum_block(self, values: Terms) -> Terms:
        return self._product_block(values, np.ones((len(values), 1)))

    def _any_block(self, flags: Terms) -> Terms:
        return [Term(lambda *own: sql.chained(exp.Or, own), tuple(flags), len(flags))]

    def _largest_block(self, values: Terms) -> Terms:
        return [Term(self._greatest, tuple(values), len(values))] if len(values) > 1 else values

    def _argmax_block(self, values: Terms) -> Terms:
        def first(largest: Sql, *own: Sql) -> Sql:
            branches = [(sql.binary(exp.GTE, value, largest), sql.number(k)) for k, value in enumerate(own[:-1])]
            return sql.case(branches, sql.number(len(own) - 1))

        return [Term(first, (*self._largest_block(values), *values), len(values), repeats=True)]

    def _look_up_block(self, codes: Terms, tables: list[Floats]) -> Terms:
        terms = []
        for code, table in zip(codes, tables, strict=True):
            for values in table.T:
                if code in self._categories:
                    terms.append(self._by_spelling(*self._categories[code], values))
                else:
                    changes = np.flatnonzero(np.diff(values)) + 1
                    terms.append(_steps(code, changes, values[np.append(0, changes)]))
        return terms

    def _rank_block(self, values: Terms, knots: list[Floats]) -> Terms:
        return [_steps(value, own, np.arange(len(own) + 1)) for value, own in zip(values, knots, strict=True)]

    def _interpolate_block(self, values: Terms, knots: list[Floats], tables: list[Floats]) -> Terms:
        def written(x: Floats, y: Floats, value: Sql) -> Sql:
            def piece(rank: int) -> Sql:
                start = sql.number(y[max(rank - 1, 0)])
                if rank in (0, len(x)):
                    return start
                slope = sql.number((y[rank] - y[rank - 1]) / (x[rank] - x[rank - 1]))
                return sql.binary(
                    exp.Add, start, sql.binary(exp.Mul, slope, sql.binary(exp.Sub, value, sql.number(x[rank - 1])))
                )

            return sql.searched(lambda k: sql.binary(exp.LT, value, sql.number(x[k - 1])), piece, len(x) + 1)

        columns = [(value, x, y) for value, x, table in zip(values, knots, tables, strict=True) for y in table.T]
        return [
            Term(partial(written, x, y), (value,), 2 * len(x), repeats=True) if len(x) > 1 else _constant(float(y[0]))
            for value, x, y in columns
        ]

    def _forest_block(self, values: Terms, missing: Terms, forest: Forest) -> Terms:
        def or_null(value: Sql, flag: Sql) -> Sql:
            return sql.case([(flag, exp.Null())], value)

        pairs = zip(values, missing, strict=True)
        inputs = tuple(self._nullable.setdefault(pair, Term(or_null, pair)) for pair in pairs)
        writer = TreeWriter(forest)

        def total(trees: list[int], *own: Sql) -> Sql:
            return sql.chained(exp.Add, [writer.written(tree, own) for tree in trees] or [sql.number(0)])

        by_output = [np.flatnonzero(forest.tree_outputs == k).tolist() for k in range(forest.shape[1])]
        return [Term(partial(total, trees), inputs, sum(map(writer.size, trees)), repeats=True) for trees in by_output]


def _steps(value: Term, knots: Array, values: Array) -> Term:
    """The first of the values under the first knot, the second from there to the next, and so on."""

    def written(own: Sql) -> Sql:
        is_before = partial(_is_under, own, knots)
        return sql.double(sql.searched(is_before, lambda k: sql.number(values[k]), len(values)))

    return Term(written, (value,), len(values), repeats=True) if len(knots) else _constant(float(values[0]))


def _is_under(value: Sql, knots: Array, rank: int) -> Sql:
    return sql.binary(exp.LT, value, sql.number(knots[rank - 1]))


def _word(code: Term, words: Sequence[str]) -> Term:
    def written(own: Sql) -> Sql:
        return sql.searched(lambda k: sql.binary(exp.LT, own, sql.number(k)), lambda k: sql.text(words[k]), len(words))

    return Term(written, (code,), len(words), repeats=True)
