"""The size at which a document shows a picture."""

import re

LOGO_SIDE = 300  # pixels, or 8 cm: a logo or a signature is shown no wider
_PIXELS_OF_UNIT = {"": 1.0, "px": 1.0, "pt": 96 / 72, "in": 96.0, "cm": 96 / 2.54, "mm": 96 / 25.4, "emu": 1 / 9525}
_LENGTH = re.compile(r"\s*(\d{0,12}\.?\d{1,12})\s*([a-z]*)\s*")


def screen_pixels(length: str) -> float | None:
    """A length such as `4cm` or `120` in pixels; None for one that depends on the window, such as `100%`."""
    found = _LENGTH.fullmatch(length.lower())
    if found is None or found[2] not in _PIXELS_OF_UNIT:
        return None
    return float(found[1]) * _PIXELS_OF_UNIT[found[2]]


def is_small(*lengths: float | None) -> bool:
    """Whether each of these lengths is known, and is no more than a logo's."""
    return bool(lengths) and all(length is not None and length <= LOGO_SIDE for length in lengths)
