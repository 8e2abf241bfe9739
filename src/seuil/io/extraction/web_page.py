"""HTML: the text that a browser shows, and the pictures that it shows with it."""

import base64
import binascii
import re
from collections.abc import Iterator
from contextlib import suppress
from html.parser import HTMLParser
from urllib.parse import unquote

from seuil.io.extraction.charsets import declared_text
from seuil.io.extraction.parts import Part, Picture

_INLINE_TAGS = ("a", "b", "i", "u", "em", "strong", "span", "font", "sup", "sub", "small", "mark", "abbr")
_DECLARATION = re.compile(rb"""<(?:meta\s[^<>]*?charset|\?xml\s[^<>]*?encoding)\s*=\s*["']?\s*([\w.:-]+)""", re.I)
_DECLARATION_BYTES = 65_536  # how far from the start it is looked for
_PIXELS = re.compile(r"(?:^|[;\s])width:\s*(\d{1,5})(?:\.\d+)?(?:px|\s*(?:;|$))")
_WIDEST_LOGO = 300  # pixels, as shown


class WebPage(HTMLParser):
    """A page's visible text, with a space at each tag that separates words; and its pictures."""

    def __init__(self, html: str) -> None:
        super().__init__()
        self._pieces: list[str] = []
        self._hidden = False
        self.shown_small: dict[str, bool] = {}  # by the address of each picture
        self.feed(html)
        self.close()

    @property
    def text(self) -> str:
        """The words that the page shows."""
        return "".join(self._pieces)

    def own_pictures(self) -> Iterator[Picture]:
        """The pictures whose bytes are written in the page, but for those shown as small as a logo."""
        for number, (address, is_small) in enumerate(self.shown_small.items(), start=1):
            if address.startswith("data:image/") and not is_small:
                with suppress(binascii.Error, ValueError):  # a browser would show nothing either
                    yield Picture(f"image{number}", base64.b64decode(address.partition(",")[2]))

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._hidden = tag in ("script", "style")
        if tag not in _INLINE_TAGS:
            self._pieces.append(" ")
        if tag == "img":
            values = dict(attrs)
            width = _PIXELS.search(f"width:{values.get('width')};{values.get('style')}")
            self.shown_small[unquote(values.get("src") or "")] = width is not None and int(width[1]) <= _WIDEST_LOGO

    def handle_endtag(self, tag: str) -> None:
        self._hidden = False
        if tag not in _INLINE_TAGS:
            self._pieces.append(" ")

    def handle_data(self, data: str) -> None:
        if not self._hidden:
            self._pieces.append(data)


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
    page = WebPage(html_source(content))
    yield page.text
    yield from page.own_pictures()
