"""What a model keeps of its rows, so that `test` can tell them from the others."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np

from seuil.arrays import Hashes, Ints
from seuil.errors import SeuilError, WarningLog
from seuil.features.columns import Column
from seuil.features.fingerprints import distinctive, numbered, occurrences
from seuil.features.roles import infer_column
from seuil.features.tolerant_cells import CellReader
from seuil.io.table import Table, name_key
from seuil.pipeline.column_means import ColumnMeans
from seuil.pipeline.fitted_model import FittedModel
from seuil.pipeline.known_rows import KnownRows, column_hashes, label_hashes
from seuil.pipeline.match_keys import MatchKey, Part
from seuil.training.key_choice import KeyMaker, name_precision
from seuil.training.labelled_rows import LabelledRows
from seuil.training.split import Split

_MOST_TUNING_ROWS = 1_000_000
_MOST_IDENTIFIERS = 2  # of those that were not named


def known_training_rows(
    rows: LabelledRows, reader: CellReader, split: Split, features: Sequence[Column], left_out: Mapping[str, str]
) -> KnownRows:
    """Rows are known by their features and their time; where features tell few rows apart, by all that can help."""

    def left_out_as(*reasons: str) -> list[str]:
        return [name for name, why in left_out.items() if why in reasons]

    content = [*features, *(infer_column(rows.table, name)[0] for name in left_out_as("time"))]
    names = [infer_column(rows.table, name)[0] for name in left_out_as("identifier", "groups")]
    parts: dict[Part, Ints] = {"learnt": split.unsealed, "sealed": split.sealed}
    return _known_rows(rows, reader, parts, content, names, left_out_as("identifier"))


def known_tuning_rows(rows: LabelledRows, columns: Sequence[Column]) -> KnownRows:
    """For rows that all served to choose. Past a million, fingerprints would dwarf the model, and none is kept."""
    if len(rows) > _MOST_TUNING_ROWS:
        return KnownRows.none()
    return _known_rows(rows, CellReader(rows.table), {"tuned": np.arange(len(rows))}, columns, [], [])


def with_tuning_rows(old: FittedModel, rows: LabelledRows, fingerprints: Hashes) -> KnownRows:
    """What a trained model knows of its rows, with these in place of any that it was tuned on before."""
    known, reader = old.known_rows.without_tuned(), CellReader(rows.table)
    kept = known.keys
    detected = [key.columns[0].name for key in kept if key.kind in ("code", "numbering") and key.fits(rows.table)]
    names = {*detected, old.target.id, old.target.groups} - {column.name for column in old.pipeline.scorer.features}
    content = [column for column in known.columns if column.name not in names and rows.table.has(column.name)]
    means = ColumnMeans.of(reader, content, label_hashes(rows.labels))
    maker = KeyMaker(reader, fingerprints, {"tuned": np.arange(len(rows))})
    keys = _keys(maker, rows, content, list(dict.fromkeys(detected)), kept)
    return replace(known, tuned=np.unique(fingerprints), keys=(*kept, *keys), tuning_means=means)


def row_ids(rows: LabelledRows) -> Ints | None:
    """A code for each row's id, if a column of ids was named. A row with none has a negative code of its own."""
    if rows.target.id is None:
        return None
    reader, column = CellReader(rows.table), _name_column(rows.target.id)
    ids = reader.names(column, name_precision(reader, column))
    return np.where(ids == 0, -1 - np.arange(len(ids)), np.unique(ids, return_inverse=True)[1])


def warn_of_ids(rows: LabelledRows, warnings: WarningLog) -> None:
    """Warn of the named ids that are empty or repeated."""
    ids = row_ids(rows)
    if ids is None or rows.target.id is None:
        return
    place, empty, repeated = rows.table.place(rows.target.id), ids < 0, occurrences(ids) > 1
    if empty.any():
        warnings.add("empty_ids", place=place.at(int(empty.argmax())), count=int(empty.sum()))
    if repeated.any():
        warnings.add("repeated_ids", place=place.at(int(repeated.argmax())), count=int(repeated.sum()))


def check_model_columns(old: FittedModel, table: Table, given_up: Collection[str] = ()) -> None:
    """Refuse data that lack a column which an older model reads, unless the user has `given_up` that column."""
    spared = set(map(name_key, given_up))
    if absent := [name for name in old.inputs if not table.has(name) and name_key(name) not in spared]:
        raise SeuilError("lacks_model_columns", source=table.source, names=absent, present=table.names)


def _known_rows(
    rows: LabelledRows,
    reader: CellReader,
    parts: Mapping[Part, Ints],
    content: Sequence[Column],
    names: Sequence[Column],
    identifiers: Sequence[str],
) -> KnownRows:
    """Fingerprints are of the `content`, and of the columns of `names` too if the content tells few rows apart."""
    columns = list(content)
    cells = column_hashes(columns, reader)
    counted = not distinctive(cells) and not any(column.role == "text" for column in columns)
    if counted and rows.target.id is None:  # a named id tells rows apart by its own key, which ties no cell to it
        columns += names
        counted = not distinctive([*cells, *column_hashes(names, reader)])
    known = replace(KnownRows.none(), columns=tuple(columns), counted=counted, folded=counted)
    patterns = known.patterns(reader, rows.labels)
    # Of equal rows, those learnt are numbered first, so that in a file of any order the first ones are left out.
    order, prints, novelty = np.concatenate(list(parts.values())), patterns.copy(), 0.0
    if counted:
        prints[order] = numbered(patterns[order])
        novelty = float((occurrences(patterns[next(iter(parts.values()))]) == 1).mean())
    learnt, tuned, sealed = (np.unique(prints[parts.get(part, order[:0])]) for part in known.by_part)
    keys = _keys(KeyMaker(reader, prints, parts), rows, content, identifiers, [])
    means = ColumnMeans.of(reader, content, label_hashes(rows.labels))
    known = replace(known, learnt=learnt, tuned=tuned, sealed=sealed, novelty=novelty, keys=tuple(keys))
    return replace(known, tuning_means=means) if "tuned" in parts else replace(known, training_means=means)


def _keys(
    maker: KeyMaker,
    rows: LabelledRows,
    content: Sequence[Column],
    identifiers: Sequence[str],
    earlier: Sequence[MatchKey],
) -> list[MatchKey]:
    """The keys of the cells, of the named id or else the detected `identifiers`, and of the groups."""
    target, keys = rows.target, maker.cell_keys(content)
    for name in identifiers[:_MOST_IDENTIFIERS] if target.id is None else [target.id]:
        keys += maker.id_keys(_name_column(name), name == target.id, content)
    if target.groups is not None:
        column = _name_column(target.groups)
        # All the keys of one column of groups must spell them alike.
        alike = (
            key for key in earlier if key.kind == "group" and name_key(key.columns[0].name) == name_key(column.name)
        )
        precision = next((key.precision for key in alike), None) or name_precision(maker.reader, column)
        keys += maker.group_keys(column, precision)
    return keys


def _name_column(name: str) -> Column:
    """Ids and groups are read as text, which keeps every digit."""
    return Column(name, "category")
