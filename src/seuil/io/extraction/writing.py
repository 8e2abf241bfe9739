"""How much writing a picture shows, told without character recognition."""

import math
from collections.abc import Iterator

import numpy as np
from PIL import Image
from scipy import ndimage

from seuil.arrays import Bools

_GLANCE_PIXELS = (200_000, 1_500_000)  # one size for large letters, and one for fine print
_CONTRAST = 30  # of 255, between a stroke and its ground
_WIDEST_STROKE = 9  # pixels, as are those below
_LETTER_GAP = 9
_SHORTEST_RULE = 45
_LINE_HEIGHTS = (4, 40)
_SHORTEST_WORD = 3  # letters
_PLAIN_GROUND = 0.1  # the most that strokes cover of the rows just above and below a line
_STROKES_OF_LETTER = 1.5  # that a level line crosses


def shows_letters(image: Image.Image, least: int) -> bool:
    """Whether about that many letters stand in lines on a plain ground: dark or pale, upright or on their side."""
    return any(_letters_in_level_lines(turned) >= least for own in _strokes(image) for turned in (own, own.T))


def _strokes(image: Image.Image) -> Iterator[Bools]:
    """A picture's thin marks, less the blank around them, at each size and in each shade that writing may have."""
    grey_image = image.convert("L")
    for scale in sorted({min(1.0, math.sqrt(pixels / math.prod(image.size))) for pixels in _GLANCE_PIXELS}):
        size = max(1, round(image.width * scale)), max(1, round(image.height * scale))
        grey = np.asarray(grey_image.resize(size))
        is_dark = np.median(grey) < 128
        for shades in (grey, 255 - grey) if is_dark else (grey,):
            strokes = ndimage.black_tophat(shades, _WIDEST_STROKE) > _CONTRAST
            for box in ndimage.find_objects(strokes.view(np.uint8)):
                yield _without_rules(np.pad(strokes[box], _LETTER_GAP))


def _without_rules(strokes: Bools) -> Bools:
    """Strokes less the long straight ones, which would join the cells of a table into one shape."""
    across, down = (ndimage.grey_opening(strokes, size) for size in ((1, _SHORTEST_RULE), (_SHORTEST_RULE, 1)))
    return np.asarray(strokes & ~across & ~down)


def _letters_in_level_lines(strokes: Bools) -> int:
    """Neighbouring strokes are joined. A line of writing is then a long, low and well-filled shape of many strokes."""
    shapes, _ = ndimage.label(ndimage.grey_closing(strokes, (1, _LETTER_GAP)))
    areas = np.bincount(shapes.ravel())
    stroke_starts = np.bincount(shapes[:, 1:][strokes[:, 1:] & ~strokes[:, :-1]], minlength=len(areas))
    letters = 0.0
    for label, (rows, columns) in enumerate(ndimage.find_objects(shapes), start=1):
        length, height = columns.stop - columns.start, rows.stop - rows.start
        thickness = areas[label] / length
        is_line = _LINE_HEIGHTS[0] <= thickness <= _LINE_HEIGHTS[1] and length >= 3 * thickness
        is_straight = height <= 2.2 * thickness + length / 12  # room for tall letters, and for a slant
        crossed = stroke_starts[label] / thickness
        if not (is_line and is_straight and crossed >= _SHORTEST_WORD * _STROKES_OF_LETTER):
            continue
        beside = [rows.start - 2, rows.start - 1, rows.stop, rows.stop + 1]  # within the padding
        if strokes[beside, columns].mean() <= _PLAIN_GROUND:
            letters += min(crossed / _STROKES_OF_LETTER, 2 * length / thickness)
    return round(letters)
