"""Character recognition, by RapidOCR with the models that come in its wheel."""

import threading
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from PIL import ImageDraw, ImageOps, ImageStat
from PIL.Image import Image

from seuil.errors import needing
from seuil.io.extraction.pictures import PARAGRAPH_LETTERS, ink_share, is_paper, is_written_paper, without_margins
from seuil.io.extraction.writing import shows_letters

_DETECTION_SIDE = 1280  # pixels in which lines are found; they are then read at the page's own resolution
_SURE = 0.8  # the confidence of a line that is read well. Upside down, lines get about 0.6
_NOISE = 0.5
_UPRIGHT_SHARE = 0.9  # of the length of a page's lines: when this much is read well, no other way up is tried
_LEGIBLE_SHARE = 0.7
_LEAST_CHARACTERS = 4  # on a page. The engine takes a blurred paragraph for one sign, such as 三, and is sure of it
_SMUDGE_WIDTH = 7  # pixels at a glance: a blurred line is wider, and a rule or a signature is thinner
_SMUDGED_SHARE = 0.5  # of a page's ink
_BORDER = 16  # pixels, since text that touches the edge is missed
_LOCK = threading.Lock()


@dataclass(frozen=True)
class Recognition:
    """A page's words, and whether they are all that it shows."""

    text: str
    is_legible: bool


@dataclass(frozen=True)
class _Lines:
    """The lines found on a page that is held one way up."""

    text: str = ""
    found: bool = False
    sure_share: float = 0.0  # of their length
    run_down: bool = False
    rest: Image | None = None  # the page, blank where they are


def check_installed() -> None:
    """Say how to install the extra if it is missing."""
    with needing("ocr"):
        import onnxruntime  # noqa: F401
        from rapidocr import RapidOCR  # noqa: F401


def recognise_page(whole: Image) -> Recognition:
    """Read a page, whichever way up it was scanned. It is safe in threads, and takes one core."""
    page = without_margins(whole)
    lines = _lines(page)
    if lines.run_down:
        page = page.rotate(90, expand=True)
        lines = max(_lines(page), lines, key=lambda own: round(own.sure_share, 1))
    if lines.found and (lines.sure_share < _UPRIGHT_SHARE or lines.run_down):
        lines = max(_lines(page.rotate(180)), lines, key=lambda own: round(own.sure_share, 1))
    if lines.rest is not None and lines.sure_share >= _LEGIBLE_SHARE:
        return Recognition(lines.text, not _leaves_writing(page, lines.rest))
    # A photograph or a blank sheet has no words to miss, though a texture may pass for a line.
    return Recognition(lines.text, not (is_written_paper(whole) or shows_letters(whole, PARAGRAPH_LETTERS)))


def _leaves_writing(page: Image, rest: Image) -> bool:
    """Whether the lines that were read, such as a stamp's, leave a paragraph unread, be it sharp or blurred."""
    if is_paper(rest) and ink_share(rest, _SMUDGE_WIDTH) > _SMUDGED_SHARE * ink_share(page):
        return True
    return shows_letters(rest, PARAGRAPH_LETTERS)


def _lines(page: Image) -> _Lines:
    with _LOCK:
        engine = _engine()
    framed = ImageOps.expand(page, _BORDER, "white")
    result = engine(framed)
    if len("".join(getattr(result, "txts", None) or ())) < _LEAST_CHARACTERS:
        return _Lines()
    widths, heights = np.ptp(result.boxes, axis=1).T
    lengths, scores = np.maximum(widths, heights), np.array(result.scores)
    text = " ".join(line for line, score in zip(result.txts, scores, strict=True) if score >= _NOISE)
    sure_share = float(lengths[scores >= _SURE].sum() / lengths.sum())
    ground = tuple(ImageStat.Stat(page).median)  # white on grey paper would make edges that pass for ink
    for box in result.boxes:
        ImageDraw.Draw(framed).polygon(box.ravel().tolist(), ground)
    return _Lines(text, True, sure_share, bool(heights.sum() > 1.5 * widths.sum()), ImageOps.crop(framed, _BORDER))


@cache
def _engine() -> Any:
    import rapidocr

    models = Path(rapidocr.__file__).with_name("models")
    return rapidocr.RapidOCR(
        params={
            # Given by path, the models are never downloaded.
            "Det.model_path": str(models / "PP-OCRv6_det_small.onnx"),
            "Rec.model_path": str(models / "PP-OCRv6_rec_small.onnx"),
            "Det.limit_type": "max",
            "Det.limit_side_len": _DETECTION_SIDE,
            "Rec.rec_batch_num": 1,  # a batch is padded to its longest line
            "Global.use_cls": False,  # it turns long upright lines over, so whole pages are turned instead
            "Global.max_side_len": 2500,
            "Global.text_score": 0.0,
            "Global.log_level": "critical",
            "EngineConfig.onnxruntime.intra_op_num_threads": 1,
            "EngineConfig.onnxruntime.inter_op_num_threads": 1,
        }
    )
