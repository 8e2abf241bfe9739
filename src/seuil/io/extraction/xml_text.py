"""The running text of a word processor's XML."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from xml.etree import ElementTree


@dataclass(frozen=True)
class XmlText:
    """What a format's elements, named without their namespace, mean for its text."""

    breaks: frozenset[str]  # those that separate words
    skipped: frozenset[str]  # those whose content is no part of the text
    holders: frozenset[str]  # those within which characters are text
    # The controls of forms, which keep their value in attributes: each with the function that gives it.
    controls: Mapping[str, Callable[[ElementTree.Element], str]] = field(default_factory=dict)

    def of(self, markup: bytes) -> str:
        """The text of one XML file."""
        parser = ElementTree.XMLParser(target=_Collector(self))
        parser.feed(markup)
        return str(parser.close())


def local_name(name: str) -> str:
    """The name of an element or an attribute, without its namespace."""
    return name.rpartition("}")[2]


def attribute(element: ElementTree.Element | None, name: str) -> str:
    """An attribute's value, whatever its namespace; empty if it or its element is absent."""
    attributes = {} if element is None else element.attrib
    return next((value for own, value in attributes.items() if local_name(own) == name), "")


class _Collector:
    """Takes the parser's events. No tree is built but that of a control, so depth costs nothing."""

    def __init__(self, rules: XmlText) -> None:
        self._rules = rules
        self._pieces: list[str] = []
        self._open_skipped = 0
        self._open_holders = 0
        self._open_in_control: list[ElementTree.Element] = []

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        if self._open_in_control:
            self._open_in_control.append(ElementTree.SubElement(self._open_in_control[-1], tag, attributes))
        elif local_name(tag) in self._rules.controls and not self._open_skipped:
            self._open_in_control.append(ElementTree.Element(tag, attributes))
        self._cross(tag, 1)

    def end(self, tag: str) -> None:
        self._cross(tag, -1)
        if self._open_in_control:
            element = self._open_in_control.pop()
            if not self._open_in_control and (value := self._rules.controls[local_name(tag)](element)):
                self._pieces.append(f" {value} ")

    def data(self, characters: str) -> None:
        if self._open_holders and not self._open_skipped:
            self._pieces.append(characters)

    def close(self) -> str:
        return "".join(self._pieces)

    def _cross(self, tag: str, step: int) -> None:
        name = local_name(tag)
        if name in self._rules.skipped or tag in self._rules.skipped:
            self._open_skipped += step
        if name in self._rules.holders:
            self._open_holders += step
        if name in self._rules.breaks and not self._open_skipped:
            self._pieces.append(" ")
