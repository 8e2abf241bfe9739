"""Texts to hashed n-grams: of one and two words, and of two to five characters within a word."""

import numpy as np

from seuil.arrays import Array, Floats, Ints, Singles
from seuil.kernels import plain_grams
from seuil.kernels.jit import Twin, kernel
from seuil.kernels.plain_grams import ACCENT, LETTER, SLOTS, SPACE, SYMBOL

# The most that one character completes: a word, a pair of words, and four character grams.
GRAMS_PER_CHARACTER = 6

_HALF = np.uint32(SLOTS // 2)
_MIX, _SEED, _BLANK = np.uint64(plain_grams.MIX), np.uint64(plain_grams.SEED), np.uint64(plain_grams.BLANK)
_IDEOGRAPHS = np.uint64(plain_grams.IDEOGRAPHS)


def _plain_microseconds(characters: Array, bounds: Ints, *_: object) -> float:
    return 2_000 + 4 * len(characters) + 40 * len(bounds)


@kernel(inner=True)
def _step(state: np.uint64, symbol: np.uint64) -> np.uint64:
    """A hash's state after one more symbol."""
    mixed = (state ^ symbol) * _MIX
    return mixed ^ (mixed >> np.uint64(32))


@kernel(inner=True)
def _slot(state: np.uint64) -> np.uint32:
    """The slot of a hash, within one half of the slots."""
    return np.uint32((state * _MIX) >> np.uint64(43))


@kernel(inner=True)
def _grams(text: Array, kinds: Array, slots: Array, places: Array) -> int:
    """Write a text's slots, and return their number. `places`, unless empty, gets where each gram ends."""
    count = run_length = 0
    # Hash states: of this word, of it after the previous word, of that one, and of the last one to four characters.
    word = pair = previous = one = two = three = four = _SEED
    in_word = has_previous = False
    for at in range(len(text) + 1):
        character = np.uint64(text[at]) if at < len(text) else _BLANK
        kind = kinds[min(character, np.uint64(len(kinds) - 1))]
        if kind == ACCENT:
            continue
        first = count
        # A word ends before anything but a letter; a symbol is a word by itself.
        # The first turn ends the word before this character, and the second takes the character in.
        for turn in range(2):
            if turn == 1 and kind != SPACE:
                if not in_word:
                    word, pair, in_word = _SEED, _step(previous, _BLANK), True
                word, pair = _step(word, character), _step(pair, character)
            if in_word and kind != LETTER:
                slots[count], slots[count + 1] = _slot(word), _slot(pair)
                count += 2 if has_previous else 1
                previous, in_word, has_previous = word, False, True
        # Character grams run between blanks, and include the blank on each side.
        if kind != SPACE or run_length:
            if not run_length:
                one, run_length = _step(~_SEED, _BLANK), 1
            symbol = _BLANK if kind == SPACE else character
            five, four, three, two = _step(four, symbol), _step(three, symbol), _step(two, symbol), _step(one, symbol)
            one = _step(~_SEED, symbol)
            slots[count], slots[count + 1] = _slot(two) + _HALF, _slot(three) + _HALF
            slots[count + 2], slots[count + 3] = _slot(four) + _HALF, _slot(five) + _HALF
            count += run_length  # all four are written, and only those that fit in the run count
            run_length = 0 if kind == SPACE else min(run_length + 1, 4)
        for gram in range(first, min(count, len(places))):
            places[gram] = at
    return count


@kernel(inner=True)
def _room(bounds: Ints) -> Array:
    """A buffer large enough for the slots of the longest text; `bounds` says where the texts start and end."""
    longest = 0
    for row in range(len(bounds) - 1):
        longest = max(longest, bounds[row + 1] - bounds[row])
    return np.empty(GRAMS_PER_CHARACTER * longest + 16, np.uint32)


@kernel()
def count_texts(characters: Array, bounds: Ints, kinds: Array, first_row: int, seen: Array) -> None:
    """Add to `seen[slot, 0]` the texts that have each slot; `seen[slot, 1]` holds the last one that did."""
    slots = _room(bounds)
    for row in range(len(bounds) - 1):
        text_number = np.uint32(first_row + row + 1)
        for i in range(_grams(characters[bounds[row] : bounds[row + 1]], kinds, slots, slots[:0])):
            seen[slots[i], 0] += seen[slots[i], 1] != text_number
            seen[slots[i], 1] = text_number


@kernel(twin=Twin(plain_grams.weigh_texts, _plain_microseconds))
def weigh_texts(
    characters: Array, bounds: Ints, kinds: Array, columns: Array, idf: Singles, words: int
) -> tuple[Ints, Array, Singles]:
    """Sublinear TF-IDF rows, as CSR arrays. The first `words` columns and the others each have unit length.

    `columns` maps a slot to its column plus one, or to 0 if it has none.
    """
    slots = _room(bounds)
    starts = np.empty(len(bounds), np.int64)
    indices = np.empty(GRAMS_PER_CHARACTER * len(characters) + 2 * len(bounds), np.int32)
    values = np.empty(len(indices), np.float32)
    repeats = np.empty(len(idf) + 1, np.int32)
    for k in range(len(repeats)):
        repeats[k] = 0
    starts[0] = end = 0
    for row in range(len(bounds) - 1):
        found = _grams(characters[bounds[row] : bounds[row + 1]], kinds, slots, slots[:0])
        for i in range(found):
            slots[i] = columns[slots[i]]
        # Each column is written, and stays only if it is new in this text. Grams without a column never look new.
        repeats[0] = 1
        for i in range(found):
            indices[np.uint64(end)] = slots[i] - 1
            end += repeats[slots[i]] == 0
            repeats[slots[i]] += 1
        row_columns, weights = indices[starts[row] : end], values[starts[row] : end]
        word_squares = character_squares = np.float32(0)
        for i in range(len(row_columns)):
            column = np.uint32(row_columns[i])
            times, repeats[column + 1] = repeats[column + 1], 0
            weight = idf[column] if times == 1 else idf[column] * (np.float32(1) + np.float32(np.log(times)))
            weights[i] = weight
            word_squares += weight * weight * np.float32(column < words)
            character_squares += weight * weight * np.float32(column >= words)
        scales = (np.float32(1) / np.sqrt(character_squares), np.float32(1) / np.sqrt(word_squares))
        for i in range(len(row_columns)):
            weights[i] *= scales[1] if row_columns[i] < words else scales[0]
        starts[row + 1] = end
    return starts, indices[:end], values[:end]


def piece_amounts(
    characters: Array, bounds: Ints, firsts: Ints, kinds: Array, columns: Array, amounts: tuple[Array, Array, Floats]
) -> Floats:
    """Share out each text's `amounts`, the arrays of a CSR matrix by feature, among its pieces.

    `bounds` cuts the characters into pieces, and `firsts` the pieces into texts. A gram's amount goes in equal parts to
    its occurrences, and a pair of words gives half to each.
    """
    size = int(amounts[1].max(initial=-1)) + 3  # a column counts from 1; the last is for all beyond
    totals, (by_column, occurrences) = np.zeros(len(bounds) - 1), np.zeros((2, size))
    slots, places = np.empty((2, GRAMS_PER_CHARACTER * int(np.diff(bounds[firsts]).max(initial=0)) + 16), np.uint32)
    scratch = by_column, occurrences, slots, places
    _share_out(characters, bounds, firsts, kinds, columns, amounts, scratch, totals)
    return totals


@kernel()
def _share_out(
    characters: Array,
    bounds: Ints,
    firsts: Ints,
    kinds: Array,
    columns: Array,
    amounts: tuple[Array, Array, Floats],
    scratch: tuple[Floats, Floats, Array, Array],
    totals: Floats,
) -> None:
    (starts, features, values), (by_column, occurrences, slots, places) = amounts, scratch
    size = len(by_column)
    for row in range(len(firsts) - 1):
        own = bounds[firsts[row] : firsts[row + 1] + 1]
        count = _grams(characters[own[0] : own[-1]], kinds, slots, places)
        for at in range(starts[row], starts[row + 1]):
            by_column[features[at] + 1] = values[at]
        for at in range(count):
            occurrences[min(int(np.int64(columns[slots[at]])), size - 1)] += 1
        piece, word_grams, previous_word, last_word = 0, 0, 0, 0
        for at in range(count):
            while piece < len(own) - 2 and own[0] + places[at] >= own[piece + 1]:
                piece += 1
            while piece > 0 and own[0] + places[at] < own[piece]:
                piece -= 1
            # After the first word, word grams alternate: a word, then its pair with the word before.
            is_word = slots[at] < _HALF
            is_pair = is_word and word_grams > 0 and word_grams % 2 == 0
            if is_word and not is_pair:
                previous_word, last_word = last_word, piece
            word_grams += is_word
            column = columns[slots[at]]
            if column > 0 and column < size:
                half = by_column[column] / occurrences[column] / 2
                totals[firsts[row] + piece] += half
                totals[firsts[row] + (previous_word if is_pair else piece)] += half
        for at in range(count):
            occurrences[min(int(np.int64(columns[slots[at]])), size - 1)] = 0
        for at in range(starts[row], starts[row + 1]):
            by_column[features[at] + 1] = 0


@kernel(twin=Twin(plain_grams.known_shares, lambda characters, *_: 2_000 + 0.25 * len(characters)))
def known_shares(
    characters: Array, bounds: Ints, kinds: Array, columns: Array, idf: Singles, highest_idf: float
) -> Array:
    """The share of each text's words that have a column less rare than `highest_idf`; NaN if it has no word."""
    shares = np.empty(len(bounds) - 1)
    for row in range(len(shares)):
        words = known = 0
        word, in_word = _SEED, False
        for at in range(bounds[row], bounds[row + 1] + 1):
            character = np.uint64(characters[at]) if at < bounds[row + 1] else _BLANK
            kind = kinds[min(character, np.uint64(len(kinds) - 1))]
            if kind == ACCENT:
                continue
            for turn in range(2):
                if turn == 1 and (kind == LETTER or (kind == SYMBOL and character >= _IDEOGRAPHS)):
                    word, in_word = _step(word if in_word else _SEED, character), True
                if in_word and kind != LETTER:
                    column, in_word = columns[_slot(word)], False
                    words += 1
                    known += column > 0 and idf[column - 1] < highest_idf
        shares[row] = known / words if words else np.nan
    return shares
