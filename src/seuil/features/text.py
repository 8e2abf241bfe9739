"""Free text as TF-IDF of word and character n-grams, in any script, accents and case aside."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from itertools import chain
from typing import Any, Self

import numpy as np
import scipy

from seuil.arrays import Array, Floats, Ints, Matrix, Singles
from seuil.features.column_encoder import ColumnEncoder
from seuil.features.columns import Values
from seuil.features.embeddings import SentenceEncoder
from seuil.kernels import grams
from seuil.kernels.plain_grams import ACCENT, LETTER, SLOTS, SPACE, SYMBOL
from seuil.kernels.threads import spread, thread_count
from seuil.persistence.schema import stored

_BLOCK_CHARACTERS = 1 << 17
_FEW_TEXTS = 2_000
_WORD_CHARACTERS = 40
_PUNCTUATION = r"^\W+(?=\w)|(?<=\w)[^\w\u0300-\u1dff]+$"  # around a word
_PIECES = r"(?:[\u3040-\u9fff]|[^\s\u3040-\u9fff]+)\s*"  # words, or single ideographs


@stored("text_encoder")
@dataclass(frozen=True)
class TextEncoder(ColumnEncoder):
    """The hashed n-grams that have a feature, in increasing order, and the inverse document frequency of each."""

    role = "text"

    slots: np.ndarray[tuple[Any, ...], np.dtype[np.int32]]
    idf: Singles
    sentences: SentenceEncoder | None = None  # its vectors follow the n-grams

    def __post_init__(self) -> None:
        if self.slots.ndim != 1 or self.slots.shape != self.idf.shape:
            raise ValueError("each n-gram needs one weight")
        if len(self.slots) and (self.slots[0] < 0 or self.slots[-1] >= SLOTS or (np.diff(self.slots) <= 0).any()):
            raise ValueError("n-grams are out of order")

    @classmethod
    def fit(cls, texts: Sequence[str], most: int) -> Self:
        """The encoder of some texts, with at `most` so many n-grams."""
        return cls.of_counts(gram_frequencies(texts), len(texts), most)

    @classmethod
    def of_counts(cls, frequency: Array, texts: int, most: int) -> Self:
        """Keep the commonest n-grams. One that a single text has is kept only when texts are few."""
        slots = np.flatnonzero(frequency >= (1 if texts < _FEW_TEXTS else 2))
        if len(slots) > most:
            slots = np.sort(slots[np.argsort(~frequency[slots], kind="stable")[:most]])
        idf = 1 + np.log((1 + texts) / (1.0 + frequency[slots]))
        return cls(slots.astype(np.int32), idf.astype(np.float32))

    @property
    def width(self) -> int:
        """How many features it gives."""
        return len(self.slots) + (self.sentences.width if self.sentences else 0)

    def transform(self, cells: Values) -> Matrix:
        """A sparse row for each text."""
        texts = _as_list(cells)
        counted = self._weighed(texts)
        return (
            scipy.sparse.hstack([counted, scipy.sparse.csr_array(self.sentences.transform(texts))], "csr")
            if self.sentences
            else counted
        )

    def _weighed(self, texts: Sequence[str]) -> Matrix:
        spans, wave = _spans(texts), 8 * thread_count()
        starts, indices, values = np.zeros(len(texts) + 1, np.int64), np.empty(0, np.int32), np.empty(0, np.float32)
        # The arrays grow in place, a wave of blocks at a time, so that the matrix never exists twice.
        for first in range(0, len(spans), wave):
            parts = spread(lambda span: self.rows(texts[span]), spans[first : first + wave])
            for array in (indices, values):
                array.resize(len(array) + sum(len(part[1]) for part in parts), refcheck=False)
            for span, (ends, columns, weights) in zip(spans[first:], parts, strict=False):
                at = starts[span.start]
                starts[span.start : span.stop + 1] = at + ends
                indices[at : at + len(columns)], values[at : at + len(columns)] = columns, weights
        pointers = starts.astype(np.int32) if len(values) < 2**31 else starts
        return scipy.sparse.csr_array((values, indices, pointers), shape=(len(texts), len(self.slots)))

    def rows(self, texts: Sequence[str]) -> tuple[Ints, Array, Singles]:
        """A few texts' rows, as the three arrays of a CSR matrix."""
        return grams.weigh_texts(*_characters(texts), _kinds(), self._columns, self.idf, self.word_grams)

    def measure(self, cells: Values, leave_one_out: bool = False) -> Floats:
        """The share of each text's words that are known; NaN if it has no word."""
        texts = _as_list(cells)
        # The words of the highest idf are those that a single text has: without it, they would be unknown.
        highest_idf = float(self.idf.max(initial=0)) if leave_one_out else np.inf

        def shares(span: slice) -> Floats:
            return grams.known_shares(*_characters(texts[span]), _kinds(), self._columns, self.idf, highest_idf)

        return np.concatenate([np.empty(0), *spread(shares, _spans(texts))])

    def split_among_words(self, cells: Values, amounts: Matrix) -> tuple[Ints, Array, Floats]:
        """For each word of each text: its row, the word, and the `amounts` of its n-grams.

        A word that a text repeats is listed once. The amounts of a sentence vector go to no word.
        """
        by_text = list(map(re.compile(_PIECES).findall, _as_list(cells)))
        pieces, firsts = list(chain.from_iterable(by_text)), np.cumsum([0, *map(len, by_text)])
        csr = amounts.indptr, amounts.indices, amounts.data
        totals = grams.piece_amounts(*_characters(pieces), firsts, _kinds(), self._columns, csr)
        numbers: dict[str, int] = {}
        of_piece = {piece: numbers.setdefault(_word_of(piece), len(numbers)) for piece in dict.fromkeys(pieces)}
        codes = np.fromiter(map(of_piece.__getitem__, pieces), np.int64, len(pieces))
        rows, count = np.repeat(np.arange(len(by_text)), np.diff(firsts)), max(1, len(numbers))
        keys, which = np.unique(rows * count + codes, return_inverse=True)
        return keys // count, np.array(list(numbers), object)[keys % count], np.bincount(which, totals).astype(float)

    @cached_property
    def _columns(self) -> Array:
        """For each slot, its feature plus one, or 0 if it has none."""
        columns = np.zeros(SLOTS, np.uint32)
        columns[self.slots] = np.arange(1, len(self.slots) + 1)
        return columns

    @cached_property
    def word_grams(self) -> int:
        """How many features are grams of words, which come before those of characters."""
        return int(self.slots.searchsorted(SLOTS // 2))


def gram_frequencies(texts: Sequence[str]) -> Array:
    """For each slot, how many of the texts have its n-gram."""
    spans = _spans(texts)
    threads = min(thread_count(), len(spans), 4)

    def count(thread: int) -> Array:
        seen = np.zeros((SLOTS, 2), np.uint32)
        for span in spans[thread::threads]:
            grams.count_texts(*_characters(texts[span]), _kinds(), span.start, seen)
        return seen[:, 0]

    frequency = np.zeros(SLOTS, np.uint32)
    for counted in spread(count, range(threads)):
        frequency += counted
    return frequency


def normalise(text: str) -> str:
    """Lower case, with accents split from their letters for the kernel to skip."""
    if text.isascii():
        return text.lower()
    return unicodedata.normalize("NFKD", text).casefold().replace("œ", "oe").replace("æ", "ae").replace("’", "'")


@lru_cache(50_000)
def _word_of(piece: str) -> str:
    return re.sub(_PUNCTUATION, "", piece.strip().lower())[:_WORD_CHARACTERS]


def _as_list(cells: Values) -> list[str]:
    return cells if isinstance(cells, list) else list(cells.to_list())


def _characters(texts: Sequence[str]) -> tuple[Array, Ints]:
    normalised = texts if all(map(str.isascii, texts)) else list(map(normalise, texts))
    bounds = np.zeros(len(normalised) + 1, np.int64)
    np.cumsum(np.fromiter(map(len, normalised), np.int64, len(normalised)), out=bounds[1:])
    joined = "".join(normalised).lower() if normalised is texts else "".join(normalised)
    return np.frombuffer(joined.encode("utf-32-le", "surrogatepass"), np.uint32), bounds


def _spans(texts: Sequence[str]) -> list[slice]:
    """Consecutive texts, in blocks of about equal length."""
    block = (np.fromiter(map(len, texts), np.int64, len(texts)) + 1).cumsum() // _BLOCK_CHARACTERS
    starts = np.flatnonzero(np.diff(block, prepend=-1)).tolist()
    return [slice(start, stop) for start, stop in zip(starts, [*starts[1:], len(texts)], strict=False)]


@cache
def _kinds() -> Array:
    """What each character is to the tokeniser. The last entry stands for all those beyond, mostly ideographs."""
    kinds = np.full(0x20001, SYMBOL, np.uint8)
    by_category = {"L": LETTER, "N": LETTER, "M": LETTER, "Z": SPACE, "C": SPACE}
    # Ideographs, kana and emoji are left as symbols: each is a word, since no space tells where words end.
    for start, stop in ((0, 0x3040), (0xA000, 0xAC00), (0xFB00, 0x12000), (0x1E000, 0x1F000)):
        kinds[start:stop] = [by_category.get(unicodedata.category(chr(c))[0], SYMBOL) for c in range(start, stop)]
    # Latin, Greek and Cyrillic accents; Hebrew and Arabic vowel points; soft hyphen, joiners and variation selectors.
    for first, last in (
        (0x300, 0x36F),
        (0x591, 0x5BD),
        (0x64B, 0x65F),
        (0xAD, 0xAD),
        (0x200C, 0x200D),
        (0xFE00, 0xFE0F),
    ):
        kinds[first : last + 1] = ACCENT
    return kinds
