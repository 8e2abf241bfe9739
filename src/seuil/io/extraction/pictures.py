"""Pictures: their pages, and whether one may hold a document's words or merely adorns it."""

import hashlib
import io
import re
import warnings
from collections.abc import Iterator
from functools import partial

import numpy as np
from PIL import Image, ImageOps
from scipy.ndimage import black_tophat, grey_opening, maximum_filter, uniform_filter

from seuil.arrays import Bools
from seuil.errors import SeuilError
from seuil.io.extraction.parts import Gap, Picture, Piece, Scan
from seuil.io.extraction.writing import shows_letters
from seuil.io.limits import PICTURE_PIXELS, SCANNED_PAGES

LONGEST_SIDE = 2400  # pixels to which a page is brought: A4 at 200 dpi
GLANCE_SIDE = 800  # pixels that are enough to see where ink is
PARAGRAPH_LETTERS = 70  # more than a logo has with its motto
_PHRASE_LETTERS = 30  # more than a name or a signature has
_FORMATS = ("JPEG", "PNG", "TIFF", "GIF", "BMP", "WEBP")
_LOGO_NAME = re.compile(r"logo|signature|banner|banni[eè]re|bandeau|icon|^outlook-", re.I)
_PASTED_NAME = re.compile(r"^(?:image|att)\d+\.", re.I)  # what mail programs call a picture of the body
_LOGO_PIXELS = 100_000  # such as 600 × 150, or 300 × 300
_PAGE_SIDE = 700  # the shorter side of a page scanned at about 90 dpi
_PAGE_PIXELS = 1_000_000  # a page scanned at about 100 dpi
_COVER_NOTE_CHARACTERS = 200  # so few words may well only introduce a picture
_INK_CONTRAST = 40  # of 255, against the lightest pixel nearby
_FAINT_CONTRAST = 20  # a pencil's, or a faded receipt's
_BLURRED_STROKE = 21  # pixels of a glance, across which a line that is out of focus fades
_LEAST_INK = 0.0002  # the share of a page that a few words cover; less is dust


def read_picture(content: bytes) -> Iterator[Piece]:
    """A scan for each page."""
    with _opened(content) as image:
        pages = getattr(image, "n_frames", 1) if image.format == "TIFF" else 1  # others' frames are an animation
    if pages > SCANNED_PAGES:
        yield Gap("document_too_many_scans")
        return
    digest = hashlib.sha256(content).hexdigest()
    for index in range(pages):
        yield Scan(digest, index + 1 if pages > 1 else None, load=partial(_page, content, index))


def is_attached_logo(name: str, content: bytes) -> bool:
    """Whether a picture that is attached to a mail is a logo or a signature. The sender meant any other to be seen."""
    size = _size(content)
    if size is None:
        return False
    if size[0] * size[1] <= _LOGO_PIXELS:
        return True
    is_from_body = _PASTED_NAME.search(name) and _has_shape_of_logo(size)  # as the signature of a forwarded mail is
    if not (is_from_body or _is_named_as_logo(name, size)):
        return False
    return not shows_letters(_page(content, 0), PARAGRAPH_LETTERS)


def holds_content(picture: Picture, characters: int) -> bool:
    """Whether a picture, among that many characters of text, may be a part of what the document says.

    It is if it shows a paragraph of writing. Less will do where it may be a page, which a logo's size, shape or name
    rules out.
    """
    size = _size(picture.content)
    if size is None or size[0] * size[1] <= _LOGO_PIXELS:
        return False
    if not characters or size[0] * size[1] > PICTURE_PIXELS:
        return True
    is_large = size[0] * size[1] > _PAGE_PIXELS
    if picture.is_shown_small and not is_large:  # a large one may be the thumbnail of a page
        return False
    is_like_logo = picture.is_shown_small or _has_shape_of_logo(size) or _is_named_as_logo(picture.name, size)
    is_sent_photograph = picture.in_mail and is_large
    is_introduced = characters < _COVER_NOTE_CHARACTERS
    image = _page(picture.content, 0)
    if is_like_logo or not (is_sent_photograph or is_introduced or _has_shape_of_page(size)):
        return shows_letters(image, PARAGRAPH_LETTERS)
    return is_sent_photograph or (is_large and is_written_paper(image)) or shows_letters(image, _PHRASE_LETTERS)


def is_written_paper(image: Image.Image) -> bool:
    """Whether a picture shows marks on paper, rather than a blank page or a photograph."""
    glance = ImageOps.contain(image, (GLANCE_SIDE, GLANCE_SIDE))
    return is_paper(glance) and has_marks(ink(glance, _FAINT_CONTRAST))


def ink_share(image: Image.Image, least_width: int = 1) -> float:
    """The share of a picture that its strokes cover, however faint; only those that are so wide at a glance."""
    strokes = ink(ImageOps.contain(image, (GLANCE_SIDE, GLANCE_SIDE)), _FAINT_CONTRAST)
    return float(grey_opening(strokes, least_width).mean())


def without_margins(page: Image.Image) -> Image.Image:
    """A page less the blank around its marks, however faint, since recognition takes time for every pixel."""
    glance = ImageOps.contain(page, (GLANCE_SIDE, GLANCE_SIDE))
    box = Image.fromarray(ink(glance, _FAINT_CONTRAST)).getbbox()
    if box is None:
        return page
    room = GLANCE_SIDE // 40  # more than the edges that `ink` leaves out
    grown = (np.array(box) + room * np.array([-1, -1, 1, 1])) * page.width / glance.width
    left, top, right, bottom = grown.clip(0, page.size * 2).astype(int).tolist()
    return page.crop((left, top, right, bottom))


def is_paper(image: Image.Image) -> bool:
    """Whether much of a picture is pale, as even a poorly lit sheet is."""
    _, saturation, brightness = (np.asarray(band) for band in image.convert("HSV").split())
    return bool(((saturation < 90) & (brightness > 100)).mean() >= 0.4)


def ink(image: Image.Image, contrast: int = _INK_CONTRAST) -> Bools:
    """The pixels of dark strokes, sharp or blurred. The edges are left out, where scanners leave shadows."""
    grey = np.asarray(image.convert("L"))
    strokes: Bools = maximum_filter(grey, 5) - grey > contrast
    strokes |= black_tophat(uniform_filter(grey, 3), _BLURRED_STROKE) > _FAINT_CONTRAST
    edge = max(1, min(image.size) // 50)
    strokes[:edge] = strokes[-edge:] = strokes[:, :edge] = strokes[:, -edge:] = False
    return strokes


def has_marks(strokes: Bools) -> bool:
    """Whether there is more ink than dust would leave."""
    return bool(strokes.mean() > _LEAST_INK)


def _has_shape_of_logo(size: tuple[int, int]) -> bool:
    """Small, a banner, or a square."""
    width, height = size
    is_banner = width >= 3 * height and height < _PAGE_SIDE
    return max(size) < _PAGE_SIDE or is_banner or (max(size) < 1.1 * min(size) and width < 2 * _PAGE_SIDE)


def _has_shape_of_page(size: tuple[int, int]) -> bool:
    """Upright, from US Letter to US Legal; or on its side, if too fine and too close to paper's shape for a chart."""
    width, height = size
    is_upright = width >= _PAGE_SIDE and 1.2 <= height / width <= 1.7
    return is_upright or (height >= 2 * _PAGE_SIDE and 1.28 <= width / height <= 1.43)


def _is_named_as_logo(name: str, size: tuple[int, int]) -> bool:
    """A scan may well be called `contract_signature.jpg`."""
    return bool(_LOGO_NAME.search(name)) and not _has_shape_of_page(size)


def _size(content: bytes) -> tuple[int, int] | None:
    """A picture's width and height; None for a drawing, or for what is no picture."""
    try:
        with _opened(content) as image:
            return image.size
    except SeuilError:
        return PICTURE_PIXELS, PICTURE_PIXELS
    except (OSError, SyntaxError, ValueError):
        return None


def _opened(content: bytes, index: int = 0) -> Image.Image:
    """One page of a picture, not yet decoded."""
    try:
        with warnings.catch_warnings(action="ignore"):  # Pillow's, of a size that is checked here
            image = Image.open(io.BytesIO(content), formats=_FORMATS)
            image.seek(index)
    except Image.DecompressionBombError:
        raise SeuilError("document_too_many_pixels") from None
    if image.width * image.height > PICTURE_PIXELS:
        raise SeuilError("document_too_many_pixels")
    return image


def _page(content: bytes, index: int) -> Image.Image:
    """One page as it is meant to be seen: upright, on white, and with square pixels, which a fax does not have."""
    with _opened(content, index) as opened:
        across, down = opened.info.get("dpi") or (1, 1)
        image = ImageOps.exif_transpose(opened)
    if image.mode.startswith("I"):  # 16 bits, which a conversion would clip
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    image = image.convert("RGB")
    stretch = float(across / down) if down and 1.5 < across / down < 2.5 else 1.0
    scale = min(1.0, LONGEST_SIDE / max(image.width, image.height * stretch))
    return image.resize((max(1, round(image.width * scale)), max(1, round(image.height * stretch * scale))))
