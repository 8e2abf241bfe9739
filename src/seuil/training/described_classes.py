"""The classes that a user lists, matched with those of the labels and turned into texts that describe them."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from seuil.arrays import Label
from seuil.errors import SeuilError, WarningLog
from seuil.inputs.labels import Labels
from seuil.inputs.space import LabelSpace
from seuil.io.class_lists import ListedClass, class_key
from seuil.io.table import Table, as_text
from seuil.messages import Message, say
from seuil.models.examples import ClassTexts
from seuil.training.labelled_rows import LabelledRows

_BETWEEN_WORDS = re.compile(r"[_/|]+|(?<=[a-z])(?=[A-Z][a-z])")
_WORD = re.compile(r"[^\W\d_]{3}|[\u3040-\ud7af]")
_LOOKED_AT = 1_000
_WEIGHT_OF_A_NAME = 2.0  # and of a description, where an example has 1


def spelt_as_labels(listed: Sequence[ListedClass], labels: Sequence[Label], warnings: WarningLog) -> list[ListedClass]:
    """The listed classes under the labels' own spelling, then the labels that the list lacks."""
    by_key = {class_key(label): str(label) for label in labels}
    spelt = {entry.name: by_key.get(class_key(entry.name), entry.name) for entry in listed} | {
        n: n for n in map(str, labels)
    }
    own = [replace(entry, name=spelt[entry.name]) for entry in listed]
    names = {entry.name for entry in own}
    unlisted = [str(label) for label in labels if str(label) not in names]
    if labels and len(unlisted) == len(labels):
        raise SeuilError("classes_mismatch", listed=[entry.name for entry in own], found=unlisted)
    if unlisted:
        warnings.add("labels_not_listed", names=unlisted)
    return [*own, *map(ListedClass, unlisted)]


def with_listed_classes(rows: LabelledRows, listed: Sequence[ListedClass], warnings: WarningLog) -> LabelledRows:
    """The rows, with the listed classes that none of them has. In multilabel, the rows say that those never apply."""
    known = set(map(str, rows.labels.names))
    absent = [entry.name for entry in listed if entry.name not in known]
    if not absent:
        return rows
    if not isinstance(rows.labels, Labels):
        warnings.add("listed_labels_left_out", names=absent)
        return rows
    warnings.add("classes_without_rows", names=absent)
    return replace(rows, labels=replace(rows.labels, names=[*rows.labels.names, *absent]))


def forgotten_target(table: Table, names: Iterable[str], listed: Sequence[ListedClass], code: str) -> list[Message]:
    """A warning, of that code, if one of these columns has mostly the classes' names."""
    keys = {class_key(entry.name) for entry in listed}
    for name in filter(table.has, names):
        cells = as_text(table[name][:_LOOKED_AT]).drop_nulls().to_list()
        if 2 * sum(class_key(cell) in keys for cell in cells) > sum(map(bool, cells)):
            return [say(code, name=name)]
    return []


def describing_texts(entry: ListedClass) -> dict[str, float]:
    """A class's name as words, its description and its examples, each with its weight."""
    name = " ".join(_BETWEEN_WORDS.sub(" ", entry.name).split()) or entry.name
    return dict.fromkeys(entry.examples, 1.0) | dict.fromkeys(
        filter(None, (name, entry.description)), _WEIGHT_OF_A_NAME
    )


def vague_names(listed: Sequence[ListedClass]) -> list[Message]:
    """For a model that has nothing but the list: a warning of the classes that have only a code, or only a name."""
    bare = [entry.name for entry in listed if not entry.description and not entry.examples]
    if codes := [name for name in bare if not _WORD.search(name)]:
        return [say("names_are_codes", names=codes)]
    return [say("names_alone")] if len(bare) == len(listed) else []


def class_texts(listed: Sequence[ListedClass], space: LabelSpace) -> ClassTexts:
    """What describes each class of a space, all of which are listed."""
    by_name = {entry.name: entry for entry in listed}
    classes = space.classes[::-1] if space.task == "binary" and not space.positive else space.classes
    by_class = [describing_texts(by_name[str(name)]) for name in classes]
    weights = np.array([weight for own in by_class for weight in own.values()])
    starts = np.cumsum([0, *map(len, by_class)])
    return ClassTexts([text for own in by_class for text in own], csr_array((weights, np.arange(len(weights)), starts)))


def as_recorded(listed: Sequence[ListedClass]) -> dict[str, str]:
    """What a model keeps of the list, for one that is made like it. Examples may be documents, and so are left out."""
    return {entry.name: entry.description for entry in listed}
