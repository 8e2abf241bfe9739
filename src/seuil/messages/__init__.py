"""Everything seuil says to users: a code, its values, and a template in each language's catalog.

Templates are `str.format` strings, with these additions:

- `{name!q}` quotes a user's text, or a list of them, and disarms control characters;
- `{metric!m}` names a figure, or a list of them, as the glossary does;
- `{n:row|rows}` gives a count with its noun;
- numbers follow the language's conventions;
- an option between backticks is spelt for the command line or for Python, whichever the reader uses.
"""

import numbers
import re
import string
import tomllib
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

LANGUAGES = ("en", "fr")
AVERAGES = ("macro", "weighted", "micro", "samples", "ovo")
_COUNTING = (
    *("stray_in", "clamped", "documents_unreadable", "new_classes", "learnt_rows_scored"),
    *("unlabelled_rows", "unreadable_rows", "weightless_rows"),
)
_LISTED = 8
_QUOTED = 80
_OPTION = re.compile(r"`--([a-z-]+) ?([^`]*)`")
_DIRECTION_MARKS = frozenset("\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069")


@dataclass(frozen=True)
class Message:
    """Something to say, not yet put in a language."""

    code: str
    values: Mapping[str, Any] = field(default_factory=dict)

    def text(self, lang: str = "en", *, command_line: bool = False) -> str:
        """The sentence, with options spelt as flags or as Python keywords."""
        template = _OPTION.sub(_as_flag if command_line else _as_keyword, catalog(lang)[self.code])
        template = template if command_line else template.replace("--{", "{")
        return fill(template, self.values, lang, command_line=command_line)

    def __str__(self) -> str:
        return self.text()


def say(code: str, /, **values: Any) -> Message:
    """The message of that code, with the values that its template names."""
    return Message(code, values)


def merged(warnings: Iterable[Message]) -> list[Message]:
    """The warnings of several batches, each once; those that count rows or cells are added up."""
    found: dict[str, Message] = {}
    for warning in warnings:
        counted, place = warning.code.startswith(_COUNTING), warning.values.get("place")
        column = place.values.get("whole", place).values.get("column") if isinstance(place, Message) else None
        key = f"{warning.code} {column}" if counted else repr(warning)
        if counted and key in found:
            sums = {n: found[key].values[n] + warning.values[n] for n in ("count", "review") if n in warning.values}
            found[key] = Message(warning.code, {**found[key].values, **sums})
        found.setdefault(key, warning)
    return list(found.values())


@cache
def catalog(lang: str) -> dict[str, str]:
    """The templates of a language, by code."""
    return tomllib.loads(Path(__file__).with_name(f"{lang}.toml").read_text(encoding="utf-8"))


@cache
def terms(lang: str) -> dict[str, dict[str, Any]]:
    """The glossary of a language, by key."""
    return tomllib.loads(Path(__file__).with_name(f"glossary.{lang}.toml").read_text(encoding="utf-8"))


def fill(template: str, values: Mapping[str, Any], lang: str, *, command_line: bool = False) -> str:
    """A template with its values."""
    return _Writer(lang, command_line).vformat(template, (), values)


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
    return "".join(
        c.encode("unicode_escape").decode() if unicodedata.category(c) in ("Cc", "Cs") or c in _DIRECTION_MARKS else c
        for c in str(text)
    )


def number(value: float, spec: str = "", lang: str = "en") -> str:
    """A number as readers of the language write it."""
    written = format(value, spec or ("," if isinstance(value, numbers.Integral) else ",.6g")).replace("inf", "∞")
    if lang == "fr":
        return written.replace(",", "\u202f").replace(".", ",").replace("%", "\u202f%")
    return written


def _as_flag(option: re.Match[str]) -> str:
    return option[0].strip("`")


def _as_keyword(option: re.Match[str]) -> str:
    name, value = option[1].replace("-", "_"), option[2].strip("'")
    if not value:
        return name
    name = name.replace("from", "from_")
    return f"{name}={value}" if re.fullmatch(r"[\d.]+|\{.*!q\}", value) else f'{name}="{value}"'


class _Writer(string.Formatter):
    def __init__(self, lang: str, command_line: bool) -> None:
        self.lang, self.command_line = lang, command_line

    def convert_field(self, value: Any, conversion: str | None) -> Any:
        if conversion is None:
            return value
        if isinstance(value, list | tuple):
            return [self.convert_field(item, conversion) for item in value]
        if conversion == "m":
            return figure_name(value, self.lang)
        text = str(value)
        return catalog(self.lang)["quoted"].format(text=text[:_QUOTED] + "…" * (len(text) > _QUOTED))

    def format_field(self, value: Any, format_spec: str) -> str:
        if isinstance(value, Message):
            return value.text(self.lang, command_line=self.command_line)
        if isinstance(value, list | tuple):
            commas_taken = self.lang == "fr" and all(isinstance(item, numbers.Real) for item in value)
            listed = (" ; " if commas_taken else ", ").join(
                self.format_field(item, format_spec) for item in value[:_LISTED]
            )
            rest = len(value) - _LISTED
            return say("and_more", listed=listed, count=rest).text(self.lang) if rest > 0 else listed
        if "|" in format_spec:
            singular = value == 1 or (self.lang == "fr" and value < 2)
            return f"{number(value, lang=self.lang)} {format_spec.split('|')[0 if singular else 1]}"
        if isinstance(value, numbers.Real) and not isinstance(value, bool):
            return number(value, format_spec, self.lang)  # type: ignore[arg-type]
        return printable(value)
