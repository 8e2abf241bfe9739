"""What the reader of a format finds in a document."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, TypeAlias

if TYPE_CHECKING:
    from PIL.Image import Image


@dataclass(frozen=True)
class Gap:
    """Something that could not be read. `why` is the code of a message."""

    why: str
    page: int | None = None
    within: tuple[str, ...] = ()  # the names of the attachments that lead to it, from the outermost


@dataclass(frozen=True)
class Scan:
    """A page or a picture whose words only character recognition can give."""

    digest: str  # of the file that holds it
    page: int | None = None
    within: tuple[str, ...] = ()
    load: "Callable[[], Image] | None" = field(default=None, compare=False)  # None once it has been stored

    @property
    def key(self) -> str:
        """The same for every copy of this page, whatever it is attached to."""
        return f"{self.digest} {self.page}"


@dataclass(frozen=True)
class Attachment:
    """A file inside another, which is read as a document of its own."""

    name: str
    content: bytes
    media_type: str = ""


@dataclass(frozen=True)
class Picture:
    """A picture set among a document's text. It may be a logo, an illustration or a pasted scan."""

    name: str
    content: bytes
    in_mail: bool = False
    is_shown_small: bool = False  # as a logo is; false too if the size is not known


Piece: TypeAlias = str | Gap | Scan  # what is left once attachments have been opened and pictures judged
Part: TypeAlias = Piece | Attachment | Picture
