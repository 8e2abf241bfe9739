"""Which columns a model learns from, and as what."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import polars as pl

from seuil.arrays import ColumnNames
from seuil.errors import SeuilError, check_choice
from seuil.features.columns import ROLES, Column, Flaw, Role
from seuil.features.roles import infer_column
from seuil.inputs.options import listed
from seuil.io.annotations import bookkeeping_columns
from seuil.io.documents import Documents
from seuil.io.selection import OWN_COLUMNS
from seuil.io.table import Table
from seuil.training.monotone import Directions, named_directions

ColumnRoles = Mapping[str, Role] | str | Sequence[str]  # as {"zip": "category"} or as "zip=category"


@dataclass(frozen=True)
class ColumnPlan:
    """What the options say of the columns, before any cell is looked at."""

    candidates: list[str]
    roles: dict[str, Role]
    wanted: set[str]  # named in an option, so kept even if they look like identifiers
    set_aside: dict[str, str]  # with the reason
    time: str | None = None  # the time column, unless the options keep the model from learning from it
    monotone: dict[str, str] = field(default_factory=dict)  # `up` or `down`, by column

    @property
    def paths(self) -> list[str]:
        """The column that holds the paths of documents, if there is one."""
        return [name for name, why in self.set_aside.items() if why == "documents"]

    @property
    def bookkeeping(self) -> list[str]:
        """The columns that are left out as the records of the program that wrote the table."""
        return [name for name, why in self.set_aside.items() if why == "bookkeeping"]


def plan_columns(
    table: Table,
    reserved: Mapping[str, str],
    ignore: ColumnNames | None,
    use: ColumnNames | None,
    types: ColumnRoles | None,
    documents: Documents | None = None,
    monotone: Directions | None = None,
) -> ColumnPlan:
    """Apply the options to a table's columns. `reserved` gives the columns that have another job, such as `target`."""
    ignored, used = ([own for name in listed(names) for own in table.find_with_fields(name)] for names in (ignore, use))
    pairs = types.items() if isinstance(types, Mapping) else (str(item).rpartition("=")[::2] for item in listed(types))
    roles: dict[str, Any] = {}
    for name, role in pairs:
        check_choice("type", role, ROLES)
        for column in table.find_with_fields(name):
            earlier = roles.setdefault(column, role)
            if earlier != role:
                raise SeuilError("name_repeated", option="type", name=name, one=earlier, other=role)
    if documents:
        if used:  # the documents' text is used in place of their paths
            used = [*(name for name in used if name != documents.paths), documents.text]
        reserved = {**reserved, documents.paths: "documents"}
        roles[documents.text] = "text"
    for name in used:
        if name in ignored or name in reserved:
            raise SeuilError("column_has_two_jobs", name=name, job=reserved.get(name, "ignore"))
    unused = [name for name in table.frame.columns if used and name not in used]
    directions = _directions(
        table, monotone, dict.fromkeys(unused, "use") | dict.fromkeys(ignored, "ignore") | dict(reserved)
    )
    wanted = {*used, *roles, *directions}
    aside = {name: "bookkeeping" for name in bookkeeping_columns(table) if name not in wanted}
    aside |= {table.find(name): "selection" for name in OWN_COLUMNS if table.has(name)}
    aside |= dict.fromkeys([*unused, *ignored], "ignored") | dict(reserved)
    # An enum, such as a nominal attribute of ARFF, is declared a category, even if its values look like numbers.
    roles = {name: "category" for name, kind in table.frame.schema.items() if kind == pl.Enum} | roles
    candidates = [name for name in table.frame.columns if name not in aside]
    if not candidates:
        raise SeuilError("no_features", source=table.source)
    time = next((name for name, job in reserved.items() if job == "time" and name not in ignored), None)
    return ColumnPlan(candidates, roles, wanted, aside, None if used else time, directions)


def _directions(table: Table, monotone: Directions | None, left_out: Mapping[str, str]) -> dict[str, str]:
    """The direction of each monotone column. `left_out` gives the option that keeps a column from being a feature."""
    directions: dict[str, str] = {}
    for name, direction in named_directions(monotone):
        for column in table.find_with_fields(name):
            if column in left_out:
                raise SeuilError("monotone_left_out", name=column, option=left_out[column])
            if (earlier := directions.setdefault(column, direction)) != direction:
                raise SeuilError("name_repeated", option="monotone", name=name, one=earlier, other=direction)
    return directions


def find_roles(table: Table, plan: ColumnPlan) -> list[tuple[Column, Flaw | None]]:
    """Each candidate's role and flaw. When only identifiers are left, they are what there is to learn from."""
    found = [infer_column(table, name, plan.roles.get(name)) for name in plan.candidates]
    alone = all(flaw is not None for _, flaw in found)
    roles: list[tuple[Column, Flaw | None]] = []
    for column, flaw in found:
        if flaw == "identifier" and (alone or column.name in plan.wanted):
            # Codes that are all distinct can only be learnt from by their characters.
            roles.append((replace(column, role="text") if column.role == "category" else column, None))
        else:
            roles.append((column, flaw))
    return roles
