"""A list of classes as users give it: names, each with any description and examples."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeAlias

import polars as pl

from seuil.errors import SeuilError, WarningLog
from seuil.inputs.plain_text import as_displayed, without_accents
from seuil.inputs.spelling import spelling_key
from seuil.io.reader import read_table
from seuil.io.sources import opened, text_blocks
from seuil.io.table import ReadOptions, as_text

# A file; names; a dict from each name to a description, to examples or to a dict of both; or a frame.
ClassesLike: TypeAlias = str | os.PathLike[str] | Iterable[Any] | Mapping[Any, Any]

# The headings of each field, without case, accents, spaces, numbers or a plural.
_HEADINGS = {
    "name": """name class classname label labelname category categoryname type topic intent tag
        nom nomdeclasse classe etiquette categorie sujet theme rubrique""",
    "description": "description definition",
    "examples": "example exemple",
}
_FIELDS = {heading: field for field, headings in _HEADINGS.items() for heading in headings.split()}
_AFTER_NAME = re.compile(r"\t|\s*:\s+|;")
# Bullets, numbering and Markdown's marks; and the quotes and comma of a list that was copied from a program.
_DECORATION = re.compile(r"""^(?:[-*•]|#+|\d+[.)]|\d+ -)\s+|\*\*|^"(?=[^"]*",?$)|(?<=\w)",?$|,$""")


@dataclass(frozen=True)
class ListedClass:
    """One class of the list."""

    name: str
    description: str = ""
    examples: tuple[str, ...] = ()


def read_classes(given: ClassesLike, warnings: WarningLog) -> list[ListedClass]:
    """The classes in the order given. Entries whose names differ only in case, accents or punctuation are joined."""
    source = str(given) if isinstance(given, str | os.PathLike) else "classes"
    joined: dict[str, ListedClass] = {}
    for entry in _entries(given, source, warnings):
        if not entry.name:
            if entry.description or entry.examples:
                raise SeuilError("class_without_name", source=source, text=entry.description or entry.examples[0])
            continue
        earlier = joined.setdefault(class_key(entry.name), ListedClass(entry.name))
        if earlier.name != entry.name:
            warnings.add("listed_classes_joined", source=source, one=earlier.name, other=entry.name)
        description = "\n".join(dict.fromkeys(filter(None, [*earlier.description.split("\n"), entry.description])))
        examples = tuple(dict.fromkeys(earlier.examples + entry.examples))
        joined[class_key(entry.name)] = replace(earlier, description=description, examples=examples)
    if not joined or (len(joined) == 1 and "," in next(iter(joined))):  # a single class may add to the labels
        raise SeuilError("too_few_listed_classes", source=source, count=len(joined))
    return list(joined.values())


def class_key(name: object) -> str:
    """What two spellings of a class's name share, such as `Carte perdue` and `carte_perdue`."""
    return spelling_key(re.sub(r"(?<=[^\W\d])\s*/\s*", " ", str(name)))


def _entries(given: Any, source: str, warnings: WarningLog) -> Iterable[ListedClass]:
    if isinstance(given, pl.DataFrame) or hasattr(given, "columns"):
        return _of_table(given, warnings)
    if not isinstance(given, str | os.PathLike):
        return _of_objects(given, source)
    path = Path(given)
    if not path.exists():
        raise SeuilError("missing_class_list", source=source)
    if path.suffix.lower() not in ("", ".txt", ".md", ".json"):
        return _of_table(path, warnings)
    with opened(path) as file:
        text = "".join(text_blocks(file, source))
    if path.suffix.lower() != ".json":
        return _of_lines(text.splitlines(), source, warnings)
    try:
        return _of_objects(json.loads(text), source)
    except json.JSONDecodeError as error:
        raise SeuilError("bad_class_json", source=source, line=error.lineno, why=error.msg) from None


def _of_lines(lines: list[str], source: str, warnings: WarningLog) -> list[ListedClass]:
    """A class a line. A tab, a colon or a semicolon starts its description, unless names would then repeat."""
    lines = [_DECORATION.sub("", line.strip()) for line in lines if line.strip()]
    if lines and _field(_AFTER_NAME.split(lines[0])[0]) == "name":
        del lines[0]
    split = [ListedClass(*map(str.strip, _AFTER_NAME.split(line, maxsplit=1))) for line in dict.fromkeys(lines)]  # type: ignore[arg-type]
    names_repeat = len({entry.name for entry in split}) < len(split)
    if not names_repeat or any("\t" in line or ";" in line for line in lines):
        return split
    warnings.add("whole_lines_are_names", source=source, example=lines[0])
    return list(map(ListedClass, lines))


def _of_objects(given: Any, source: str) -> Iterator[ListedClass]:
    if isinstance(given, Mapping):
        for name, about in given.items():
            if not isinstance(about, Mapping):
                about = {"examples" if isinstance(about, list | tuple) else "description": about}
            yield _of_fields([("name", name), *about.items()], source)
    elif isinstance(given, Iterable) and not isinstance(given, str):
        for item in given:
            yield _of_fields(item.items() if isinstance(item, Mapping) else [("name", item)], source)
    else:
        raise SeuilError("bad_class_list", source=source, found=str(given))


def _of_table(data: Any, warnings: WarningLog) -> Iterator[ListedClass]:
    """A row for each class, or for each example. One column of names needs no heading."""
    table = read_table(data, warnings)
    headings = table.frame.columns
    fields = list(map(_field, headings))
    if len(headings) == 1 and fields != ["name"] and not table.in_memory:
        rows = (re.split("[,;\t]", cell) for cell in as_text(table[headings[0]]).drop_nulls())
        if any(len(cells) > 1 and all(map(_field, cells)) for cells in rows):  # the headings, under other lines
            raise SeuilError("class_headings", source=table.source, names=headings)
        table = read_table(data, warnings, ReadOptions(no_header=True))
        warnings.add("first_row_is_a_class", source=table.source, name=headings[0])
    if "name" not in fields and fields[0] is None and (len(fields) == 1 or any(fields)):
        fields[0] = "name"
    if fields.count("name") != 1:
        raise SeuilError("class_headings", source=table.source, names=headings)
    if unused := [heading for heading, field in zip(headings, fields, strict=True) if field is None]:
        warnings.add("class_columns_unused", source=table.source, names=unused)
    columns = [cells if cells.dtype.is_nested() else as_text(cells) for cells in table.frame]
    for row in zip(*(cells.to_list() for cells in columns), strict=True):
        yield _of_fields([(field, cell) for field, cell in zip(fields, row, strict=True) if field], table.source)


def _of_fields(fields: Iterable[tuple[Any, Any]], source: str) -> ListedClass:
    texts: dict[str, list[str]] = {field: [] for field in _HEADINGS}
    for key, value in fields:
        field, is_list = _field(str(key)), isinstance(value, list | tuple)
        if field is None or isinstance(value, Mapping) or (is_list and field == "name"):
            raise SeuilError("bad_class_list", source=source, found=f"{key}: {value}")
        texts[field] += [str(item).strip() for item in (value if is_list else [value]) if item is not None]
    name, description, examples = (list(filter(None, own)) for own in texts.values())
    return ListedClass(name[0] if name else "", " ".join(description), tuple(examples))


def _field(heading: str) -> str | None:
    key = re.sub(r"[\W\d_]", "", without_accents(as_displayed(heading)))
    return _FIELDS.get(key) or _FIELDS.get(key.removesuffix("s"))
