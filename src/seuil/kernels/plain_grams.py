"""The n-grams of `grams`, in plain Python: for a few texts, this is over before Numba has loaded."""

from collections import Counter
from collections.abc import Iterator
from functools import cache, lru_cache
from itertools import pairwise

import numpy as np

from seuil.arrays import Array, Floats, Ints, Singles

# Word grams hash into the lower half of the slots, and character grams into the upper half.
SLOTS = 1 << 22
# The kinds of character. `kinds` gives each code point's, and its last entry stands for all those beyond it.
SPACE, LETTER, SYMBOL, ACCENT = 0, 1, 2, 3
MIX, SEED, BLANK = 0x9E3779B97F4A7C15, 0x243F6A8885A308D3, 32
IDEOGRAPHS = 0x3040  # symbols before these are punctuation

_BITS = (1 << 64) - 1


def weigh_texts(
    characters: Array, bounds: Ints, kinds: Array, columns: Array, idf: Singles, words: int
) -> tuple[Ints, Array, Singles]:
    """Sublinear TF-IDF rows, as CSR arrays. The features of a text are in the order in which it first has them."""
    starts, indices, values = [0], [np.empty(0, np.int32)], [np.empty(0, np.float32)]
    for text in _texts(characters, bounds, kinds):
        repeats = Counter(columns[list(_slots(text))].tolist())
        repeats.pop(0, None)
        features = np.array(list(repeats), np.int32) - 1
        weights = idf[features] * (1 + np.log(np.array(list(repeats.values()), np.float64)).astype(np.float32))
        for half in (features < words, features >= words):
            if half.any():
                weights[half] *= 1 / np.sqrt(np.square(weights[half]).cumsum()[-1])  # summed in order, as a loop does
        starts.append(starts[-1] + len(features))
        indices.append(features)
        values.append(weights)
    return np.array(starts, np.int64), np.concatenate(indices), np.concatenate(values)


def known_shares(
    characters: Array, bounds: Ints, kinds: Array, columns: Array, idf: Singles, highest_idf: float
) -> Floats:
    """The share of each text's words that have a column less rare than `highest_idf`; NaN if it has no word."""
    own = kinds.take(characters, mode="clip")
    is_ideograph = (own == SYMBOL) & (characters >= IDEOGRAPHS)
    # Each ideograph is a word, so it gets a blank on both sides. All else that is no letter becomes one.
    spaced = np.zeros((len(characters), 3), np.uint32)
    spaced[:, 1] = np.where((own == LETTER) | is_ideograph, characters, BLANK)
    spaced[is_ideograph, ::2], spaced[own == ACCENT, 1] = BLANK, 0
    joined = spaced[spaced > 0].tobytes().decode("utf-32-le", "surrogatepass")
    cuts = np.append(0, (1 + 2 * is_ideograph - (own == ACCENT)).cumsum())[bounds].tolist()

    @cache
    def is_known(word: str) -> bool:
        column = int(columns[_slot(_hash(SEED, word))])
        return column > 0 and float(idf[column - 1]) < highest_idf

    by_text = (list(filter(None, joined[start:end].split(" "))) for start, end in pairwise(cuts))
    return np.array([sum(map(is_known, words)) / len(words) if words else np.nan for words in by_text], np.float64)


def _texts(characters: Array, bounds: Ints, kinds: Array) -> Iterator[list[tuple[str, int]]]:
    """Each text's characters with their kinds: without accents, and with a blank at the end."""
    pairs = list(zip(map(chr, characters.tolist()), kinds.take(characters, mode="clip").tolist(), strict=True))
    for start, end in pairwise(bounds.tolist()):
        yield [*(pair for pair in pairs[start:end] if pair[1] != ACCENT), (" ", SPACE)]


def _slots(text: list[tuple[str, int]]) -> Iterator[int]:
    """A text's grams, in the order in which they end."""
    word = run = ""
    previous = None  # the hash of the word before
    for character, kind in text:
        if kind == LETTER:
            word += character
        else:
            for ended in filter(None, (word, character if kind == SYMBOL else "")):
                yield _slot(_hash(SEED, ended))
                if previous is not None:
                    yield _slot(_hash(previous, " " + ended))
                previous = _hash(SEED, ended)
            word = ""
        if kind != SPACE or run:
            run = (run[-4:] or " ") + (" " if kind == SPACE else character)
            yield from _character_slots(run)
            run = "" if kind == SPACE else run


@lru_cache(20_000)
def _character_slots(run: str) -> list[int]:
    """Those of the last two characters of a run, of its last three, and so on."""
    return [SLOTS // 2 + _slot(_hash(SEED ^ _BITS, run[-size:])) for size in range(2, len(run) + 1)]


def _hash(state: int, text: str) -> int:
    for character in text:
        state = (state ^ ord(character)) * MIX & _BITS
        state ^= state >> 32
    return state


def _slot(state: int) -> int:
    return (state * MIX & _BITS) >> 43
