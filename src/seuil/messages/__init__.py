"""Everything seuil says to users: a code, its values, and a template in each language's catalog.

Templates are `str.format` strings, with these additions:

- `{name!q}` quotes a user's text, or a list of them, and disarms control characters;
- `{metric!m}` names a figure, or a list of them, as the glossary does;
- `{promise!p}` and `{task!k}` put in words a promise and a keyword, which are typed in English;
- `{why!e}` translates the commonest errors of the system;
- `{n:row|rows}` gives a count with its noun;
- numbers follow the language's conventions;
- an option between backticks is spelt for the command line or for Python, whichever the reader uses.

Where each row is a document, a template whose code ends in `_of_documents` takes the place of the plain one.
"""

import math
import numbers
import re
import string
import tomllib
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

LANGUAGES = ("en", "fr")
AVERAGES = ("macro", "weighted", "micro", "samples", "ovo")
# How the codes start of the warnings that count rows or cells.
_COUNTING_PREFIXES = (
    "stray_in",
    "clamped",
    "documents_partly_read",
    "documents_unreadable",
    "new_classes",
    "learnt_rows_scored",
    "picked_rows_left_out",
    "random_rows_skipped",
    "unlabelled_rows",
    "unreadable_rows",
    "weightless_rows",
)
_MAX_LISTED_ITEMS = 8
_MAX_QUOTED_CHARACTERS = 80
_OPTION = re.compile(r"`--([a-z-]+) ?([^`]*)`")
_DIRECTION_MARKS = frozenset("\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069")


@dataclass(frozen=True)
class Message:
    """Something to say, not yet put in a language."""

    code: str
    values: Mapping[str, Any] = field(default_factory=dict)

    def text(self, lang: str = "en", *, command_line: bool = False, documents: bool = False) -> str:
        """The sentence, with options spelt as flags or as Python keywords. It may speak of `documents` for rows."""
        variant = f"{self.code}_of_documents"
        code = variant if documents and variant in catalog(lang) else self.code
        template = _OPTION.sub(_as_flag if command_line else _as_keyword, template_of(code, lang))
        if not command_line:
            template = template.replace("--{", "{")  # an option whose name is one of the values
        return _Formatter(lang, command_line, documents).vformat(template, (), self.values)

    def __str__(self) -> str:
        return self.text()


def say(code: str, /, **values: Any) -> Message:
    """The message of that code, with the values that its template names."""
    return Message(code, values)


def merged(warnings: Iterable[Message]) -> list[Message]:
    """The warnings of several batches, each once; those that count rows or cells are added up."""
    by_key: dict[str, Message] = {}
    for warning in warnings:
        is_count = warning.code.startswith(_COUNTING_PREFIXES)
        key = f"{warning.code} {_column_of(warning)}" if is_count else repr(warning)
        if key not in by_key:
            by_key[key] = warning
        elif is_count:
            by_key[key] = _with_counts_added(by_key[key], warning)
    return list(by_key.values())


def _column_of(warning: Message) -> Any:
    """The name of the column that a warning points to, if it points to one or to one of its rows."""
    place = warning.values.get("place")
    if not isinstance(place, Message):
        return None
    whole = place.values.get("whole", place)
    return whole.values.get("column")


def _with_counts_added(first: Message, later: Message) -> Message:
    """The first of two warnings of one code, with the counts of both."""
    values = dict(first.values)
    for name in ("count", "review"):
        if name in later.values:
            values[name] = first.values[name] + later.values[name]
    return Message(first.code, values)


@cache
def catalog(lang: str) -> dict[str, str]:
    """The templates of a language, by code."""
    return tomllib.loads(_topics(lang))  # as one document, so that a code which stands in two topics is an error


@cache
def template_of(code: str, lang: str) -> str:
    """One template. Only its own line is parsed, since a small job says little."""
    line = re.search(rf'^{re.escape(code)} = "[^"].*"$', _topics(lang), re.MULTILINE)
    return str((tomllib.loads(line[0]) if line else catalog(lang))[code])


@cache
def _topics(lang: str) -> str:
    topics = sorted(Path(__file__).with_name(lang).glob("*.toml"))
    return "\n".join(topic.read_text(encoding="utf-8") for topic in topics)


@cache
def terms(lang: str) -> dict[str, dict[str, Any]]:
    """The glossary of a language, by key."""
    return tomllib.loads(Path(__file__).with_name(f"glossary.{lang}.toml").read_text(encoding="utf-8"))


def fill(template: str, values: Mapping[str, Any], lang: str) -> str:
    """A template with its fields filled in, as readers of the language write them."""
    return _Formatter(lang, False, False).vformat(template, (), values)


def split_figure(name: str) -> tuple[str, str | None]:
    """`f1_macro` as its metric and its average."""
    metric, _, average = name.rpartition("_")
    return (metric, average) if metric and average in AVERAGES else (name, None)


def figure_name(name: str, lang: str) -> str:
    """A figure's name in words."""
    metric, average = split_figure(name)
    words = terms(lang)[metric]["name"] if metric in terms(lang) else metric
    return f"{words} ({say(f'average_{average}').text(lang)})" if average else str(words)


def printable(text: object) -> str:
    """A user's text with its control characters spelt out, so that a terminal does not act on them."""
    if str(text).isprintable():
        return str(text)
    characters = []
    for character in str(text):
        # Cc is the category of control characters, and Cs that of lone surrogates.
        if unicodedata.category(character) in ("Cc", "Cs") or character in _DIRECTION_MARKS:
            character = character.encode("unicode_escape").decode()
        characters.append(character)
    return "".join(characters)


def number(value: float, spec: str = "", lang: str = "en") -> str:
    """A number as readers of the language write it. Beside Python's own, there are two formats.

    A `figure`, or with its sign a `+figure`, has three decimals, unless it is large or tiny. A `threshold` has four
    digits, and more where it is close to 1.
    """
    if spec in ("figure", "+figure"):
        size = abs(value)
        digits = ",.0f" if size >= 1e4 else ",.1f" if size >= 100 else ".3g" if 0 < size < 0.01 else ",.3f"
        spec = spec.replace("figure", digits)
    elif spec == "threshold":
        nines = int(-math.log10(1 - value)) if 0 < value < 1 else 0
        spec = f".{max(4, nines + 2)}g"
    elif not spec:
        spec = "," if isinstance(value, numbers.Integral) else ",.6g"
    written = format(value, spec).replace("inf", "∞")
    if lang == "fr":
        return written.replace(",", "\u202f").replace(".", ",").replace("%", "\u202f%")
    return written


def _as_flag(option: re.Match[str]) -> str:
    return option[0].strip("`")


def _as_keyword(option: re.Match[str]) -> str:
    """An option of a template as Python spells it: `--scale logit` is `scale="logit"`."""
    name = option[1].replace("-", "_")
    value = option[2].strip("'")
    if not value:
        return name
    name = name.replace("from", "from_")
    is_number_or_quoted = re.fullmatch(r"[\d.]+|\{.*!q\}", value)
    return f"{name}={value}" if is_number_or_quoted else f'{name}="{value}"'


class _Formatter(string.Formatter):
    """`str.format` with more conversions, counts with their nouns, and a language's numbers."""

    def __init__(self, lang: str, command_line: bool, documents: bool) -> None:
        self.lang = lang
        self.command_line = command_line
        self.documents = documents

    def convert_field(self, value: Any, conversion: str | None) -> Any:
        if conversion is None:
            return value
        if isinstance(value, list | tuple):
            return [self.convert_field(item, conversion) for item in value]
        if conversion == "m":
            return figure_name(value, self.lang)
        if conversion == "k":
            return template_of(f"keyword_{value.replace('-', '_')}", self.lang)
        if conversion == "e":
            code = "system_" + re.sub(r"\W+", "_", str(value).lower())
            return value if isinstance(value, Message) else catalog(self.lang).get(code, value)
        if conversion == "p":
            metric, sign, level = re.split("([<>])=", str(value))
            return (
                f"{figure_name(metric, self.lang)} {'≥' if sign == '>' else '≤'} {number(float(level), '', self.lang)}"
            )
        text = str(value)
        if len(text) > _MAX_QUOTED_CHARACTERS:
            text = text[:_MAX_QUOTED_CHARACTERS] + "…"
        return template_of("quoted", self.lang).format(text=text)

    def format_field(self, value: Any, format_spec: str) -> str:
        if isinstance(value, Message):
            return value.text(self.lang, command_line=self.command_line, documents=self.documents)
        if isinstance(value, list | tuple):
            return self._format_list(value, format_spec)
        if "|" in format_spec:
            return self._format_count(value, format_spec)
        if isinstance(value, numbers.Real) and not isinstance(value, bool):
            return number(value, format_spec, self.lang)  # type: ignore[arg-type]
        return printable(value)

    def _format_list(self, items: Sequence[Any], format_spec: str) -> str:
        """The first items of a list, and how many more it has."""
        has_decimal_commas = self.lang == "fr" and all(isinstance(item, numbers.Real) for item in items)
        separator = " ; " if has_decimal_commas else ", "
        listed = separator.join(self.format_field(item, format_spec) for item in items[:_MAX_LISTED_ITEMS])
        unlisted = len(items) - _MAX_LISTED_ITEMS
        return say("and_more", listed=listed, count=unlisted).text(self.lang) if unlisted > 0 else listed

    def _format_count(self, count: float, nouns: str) -> str:
        """A count with the right form of its noun, from `row|rows`. In French, any count below 2 is singular."""
        singular, _, plural = nouns.partition("|")
        is_singular = count == 1 or (self.lang == "fr" and count < 2)
        return f"{number(count, lang=self.lang)} {singular if is_singular else plural}"
