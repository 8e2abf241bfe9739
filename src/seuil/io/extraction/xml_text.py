"""The running text of a word processor's XML."""

from dataclasses import dataclass
from xml.etree import ElementTree


@dataclass(frozen=True)
class XmlText:
    """What a format's elements, named without their namespace, mean for its text."""

    breaks: frozenset[str]  # those that separate words
    skipped: frozenset[str]  # those whose content is no part of the text
    holders: frozenset[str]  # those within which characters are text

    def of(self, markup: bytes) -> str:
        """The text of one XML file."""
        parser = ElementTree.XMLParser(target=_Collector(self))
        parser.feed(markup)
        return str(parser.close())


class _Collector:
    """Takes the parser's events. No tree is built, so depth costs nothing."""

    def __init__(self, rules: XmlText) -> None:
        self._rules = rules
        self._pieces: list[str] = []
        self._open_skipped = 0
        self._open_holders = 0

    def start(self, tag: str, _: dict[str, str]) -> None:
        self._cross(tag, 1)

    def end(self, tag: str) -> None:
        self._cross(tag, -1)

    def data(self, characters: str) -> None:
        if self._open_holders and not self._open_skipped:
            self._pieces.append(characters)

    def close(self) -> str:
        return "".join(self._pieces)

    def _cross(self, tag: str, step: int) -> None:
        name = tag.rpartition("}")[2]
        if name in self._rules.skipped or tag in self._rules.skipped:
            self._open_skipped += step
        if name in self._rules.holders:
            self._open_holders += step
        if name in self._rules.breaks and not self._open_skipped:
            self._pieces.append(" ")
