"""HTML: the text that a browser shows, and the pictures that it shows with it."""

import base64
import binascii
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from html.parser import HTMLParser
from urllib.parse import unquote

from seuil.io.extraction.charsets import declared_text
from seuil.io.extraction.lengths import LOGO_SIDE, is_small, screen_pixels
from seuil.io.extraction.parts import Part, Picture

_INLINE_TAGS = ("a", "b", "i", "u", "em", "strong", "span", "font", "sup", "sub", "small", "mark", "abbr")
_DECLARATION = re.compile(rb"""<(?:meta\s[^<>]*?charset|\?xml\s[^<>]*?encoding)\s*=\s*["']?\s*([\w.:-]+)""", re.I)
_DECLARATION_BYTES = 65_536  # how far from the start it is looked for
_WORDLESS_INPUTS = ("hidden", "password", "submit", "reset", "button", "image", "file", "color", "range")


@dataclass(frozen=True)
class ShownSize:
    """The width and height, in pixels, that a page gives a picture; None for one that it leaves open."""

    width: float | None
    height: float | None

    @property
    def is_small(self) -> bool:
        """Whether it is that of a logo."""
        return is_small(self.height if self.width is None else self.width)

    @property
    def is_large(self) -> bool:
        """Whether it is known to be more than that of a logo or a banner."""
        sides = [side for side in (self.width, self.height) if side is not None]
        return bool(sides) and min(sides) > LOGO_SIDE


class WebPage(HTMLParser):
    """A page's visible text, with a space at each tag that separates words; and its pictures."""

    def __init__(self, html: str, opens_frames: bool = False) -> None:
        super().__init__()
        self._opens_frames = opens_frames  # the first release did not
        self._pieces: list[str] = []
        self._hidden = False
        self._in_attributes: list[str] = []
        self.sizes: dict[str, ShownSize] = {}  # by the address of each picture
        self.feed(html)
        self.close()

    @property
    def text(self) -> str:
        """The words between the page's tags."""
        return "".join(self._pieces)

    @property
    def whole_text(self) -> str:
        """All the words that the page shows: also the values of its forms, and the pages written in its frames."""
        return " ".join([self.text, *self._in_attributes])

    def own_pictures(self) -> Iterator[Picture]:
        """The pictures whose bytes are written in the page."""
        for number, (address, size) in enumerate(self.sizes.items(), start=1):
            if address.startswith("data:image/"):
                with suppress(binascii.Error, ValueError):  # a browser would show nothing either
                    content = base64.b64decode(address.partition(",")[2])
                    yield Picture(f"image{number}", content, is_shown_small=size.is_small)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._hidden = tag in ("script", "style")
        if tag not in _INLINE_TAGS:
            self._pieces.append(" ")
        values = {name: value or "" for name, value in attrs}
        if tag == "img":
            self.sizes[unquote(values.get("src", ""))] = ShownSize(_side(values, "width"), _side(values, "height"))
        elif tag == "input":
            self._in_attributes.append(_entered(values))
        elif tag == "iframe" and "srcdoc" in values and self._opens_frames:
            framed = WebPage(values["srcdoc"], opens_frames=True)
            self._in_attributes.append(framed.whole_text)
            self.sizes |= framed.sizes

    def handle_endtag(self, tag: str) -> None:
        self._hidden = False
        if tag not in _INLINE_TAGS:
            self._pieces.append(" ")

    def handle_data(self, data: str) -> None:
        if not self._hidden:
            self._pieces.append(data)


class _XmlValues(HTMLParser):
    """All the values of an XML file, well formed or not: between its tags, and in their attributes."""

    def __init__(self) -> None:
        super().__init__()
        self.values: list[str] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.values += [value for name, value in attrs if value and not name.startswith(("xmlns", "xsi:", "xml:"))]

    def set_cdata_mode(self, *_: object, **__: object) -> None:
        """No element of XML holds raw text, as a page's `script` or `title` does."""

    def handle_data(self, data: str) -> None:
        self.values.append(data)

    def unknown_decl(self, data: str) -> None:
        self.values.append(data.removeprefix("CDATA["))


def _side(attributes: dict[str, str], name: str) -> float | None:
    """The `width` or the `height` of a tag, whose style prevails."""
    styled = re.search(rf"(?:^|[;\s]){name}\s*:([^;!]*)", attributes.get("style", ""), re.I)
    return screen_pixels(styled[1] if styled else attributes.get(name, ""))


def _entered(attributes: dict[str, str]) -> str:
    """What an `input` holds; for a ticked box, what it stands for."""
    kind = attributes.get("type", "").lower()
    if kind in _WORDLESS_INPUTS or (kind in ("checkbox", "radio") and "checked" not in attributes):
        return ""
    return attributes.get("value", "")


def html_source(content: bytes, label: str | None = None) -> str:
    """A page's markup, in the charset of the `label` that came with it, or else in the one that it declares."""
    declaration = _DECLARATION.search(content[:_DECLARATION_BYTES])
    if label is None and declaration:
        label = declaration[1].decode()
        if label.lower().startswith(("utf-16", "unicode")):  # it cannot be, since it was just read as ASCII
            label = "utf-8"
    return declared_text(content, label)


def read_html(content: bytes) -> Iterator[Part]:
    """A page's text and its own pictures. Nothing that it links to is fetched."""
    page = WebPage(html_source(content), opens_frames=True)
    yield page.whole_text
    yield from page.own_pictures()


def read_xml(content: bytes) -> Iterator[Part]:
    """The values of an XML file, without the names of its elements and attributes."""
    parser = _XmlValues()
    parser.feed(html_source(content))
    parser.close()
    yield " ".join(parser.values)
