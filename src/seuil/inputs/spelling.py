"""Labels that differ only in spelling: merged where that is safe, and otherwise named in a warning."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache

from seuil.errors import WarningLog
from seuil.inputs.plain_text import INVISIBLE, TRUTHS, as_displayed, without_accents
from seuil.messages import Message, say

SPELLING_WARNINGS = ("labels_merged", "labels_alike", "label_typo", "more_spellings")

_MOST_WARNINGS = 10  # of one kind; the others are counted
_SHORT_WORD = 6  # letters, up to which an accent often makes another word: "sale" and "salé"
_TYPO_RARITY = 5  # how many times as common a label is as a slip in typing it
_TYPO_CHARACTERS = 100
_CONTROLS = re.compile(r"[\x00-\x08\x0e-\x1b\x7f]")  # but for those that are spaces
_WHOLE_NUMBER = re.compile(r"(\+|-|)(0*)([0-9]+?)([.,]0{1,2}|\.0{4,}|)")  # "1.000" may be a thousand
# Spreadsheets write true and false in their user's language.
_BOOLEANS = (("true", "false"), ("vrai", "faux"), ("wahr", "falsch"), ("verdadero", "falso"))
_BOOLEAN_OF = {word: english for pair in _BOOLEANS for word, english in zip(pair, _BOOLEANS[0], strict=True)}


def spellings(
    columns: Sequence[Mapping[str, int]], known: Iterable[str], source: str, warnings: WarningLog
) -> dict[str, str]:
    """The spelling that replaces each label that is another one written differently: a known one, or the commonest.

    `columns` count the rows of each label, in each column of labels. A `known` label is never replaced.
    """
    known_labels = dict.fromkeys(known)
    counts = [Counter(column) for column in columns]
    spelling: dict[str, str] = {}
    for key in (str.casefold, as_displayed, spelling_key):
        uses = _total(counts)
        preference = _preference(uses, known_labels)
        for group in _groups([*known_labels, *uses], key):
            group.sort(key=preference)
            if key is spelling_key and _may_differ(group, known_labels, counts):
                continue
            for label in group[1:]:
                if label not in known_labels:
                    spelling[label] = group[0]
                    for column in counts:
                        if label in column:
                            column[group[0]] += column.pop(label)
    merged: dict[str, list[str]] = {}
    for label in spelling:
        while spelling[label] in spelling:
            spelling[label] = spelling[spelling[label]]
        merged.setdefault(spelling[label], []).append(label)
    _warn("labels_merged", merged, source, warnings)
    _warn_of_spellings(_total(counts), known_labels, source, warnings)
    return spelling


def _warn_of_spellings(uses: Mapping[str, int], known: Iterable[str], source: str, warnings: WarningLog) -> None:
    """Name the labels that stay apart although they may be one: by their letters, or as a rare slip in a common one."""
    known_labels = dict.fromkeys(known)
    labels = sorted({*known_labels, *uses}, key=_preference(uses, known_labels))
    keys = {label: spelling_key(label) for label in labels}
    # Among other labels, `N` and `1` are a letter and a number.
    shortest_answer = 1 if all(key in TRUTHS for key in keys.values()) else 2
    answers = {label: TRUTHS[key] for label, key in keys.items() if key in TRUTHS and len(key) >= shortest_answer}
    groups = _groups(labels, lambda label: str(answers[label]) if label in answers else _loose_key(label))
    alike = {first: others for first, *others in groups if any(label in uses for label in others)}
    _warn("labels_alike", alike, source, warnings)
    named = {label for others in alike.values() for label in others}
    unnamed = {label: key for label, key in keys.items() if label not in named}
    _warn("label_typo", _typos(unnamed, uses, known_labels), source, warnings)


def same_labels(names: Sequence[str], labels: Iterable[str]) -> dict[str, str]:
    """For each of some names, such as those of score columns, the one label that it spells, if there is one."""
    found: dict[str, str] = {}
    free = list(labels)
    for key in (str, str.casefold, as_displayed, spelling_key):
        by_key = _by_key(free, key)
        for spelt, own in _by_key([name for name in names if name not in found], key).items():
            if len(own) == len(by_key.get(spelt, ())) == 1:
                found[own[0]] = by_key[spelt][0]
        taken = set(found.values())
        free = [label for label in free if label not in taken]
    return found


def twins(names: Iterable[str]) -> list[str]:
    """Those of some classes that differ from another only in spelling."""
    return [name for group in _groups(names, spelling_key) for name in group]


def alike_classes(classes: Iterable[object]) -> list[Message]:
    """A warning if some classes differ only in spelling. Those of arrays are a program's, and are never merged."""
    alike = twins(name for name in classes if isinstance(name, str))
    return [say("classes_alike", names=alike)] if alike else []


@lru_cache(maxsize=1 << 15)
def spelling_key(label: str) -> str:
    """What is left of a label without its case, accents, spacing and final stop, or a whole number's extra zeros.

    Signs stay, since they make `A+`, `C#` and `<=50K` what they are; and so does whatever stands between digits.
    """
    text = as_displayed(_CONTROLS.sub("", label)) or as_displayed(label)  # a database's bits are `\0` and `\1` alone
    number = _WHOLE_NUMBER.fullmatch(text)
    if number:
        return number[1].strip("+") + number[3]
    bare = re.sub(r"""^(["'])(.+)\1$""", r"\2", without_accents(text))
    bare = re.sub(r"(?<=\w)\s*[.,;:]$", "", bare)
    bare = re.sub(r"(?<=[^\W\d])(?: - |[-.])(?=[^\W\d])", " ", bare)  # before a digit, a hyphen may be a minus
    bare = re.sub(r"(?<=[^\W_])_+(?=[^\W_])", " ", bare)
    bare = re.sub(r"(?<!\d) | (?!\d)", "", bare)
    return _BOOLEAN_OF.get(bare, bare)


def _loose_key(label: str) -> str:
    """A spelling key without what seldom makes another class: a plural, an "and", last zeros, inner punctuation."""
    text = as_displayed(label).removeprefix("__label__")
    if re.fullmatch(r"-?\d+[.,]\d{1,2}", text):
        text = text.replace(",", ".").rstrip("0")
    text = re.sub(r"(?<=[^\W\d_]{3})s(?![^\W_])", "", re.sub(r"[ _](?:and|et)[ _]", "&", text))
    punctuation = r"""(?<=[^\W\d])[-/&,.:'](?=\w)|(?<=\d)[-/](?=[^\W\d])|[()\[\]"]|^[#.](?=[^\W\d])|\b[?!.]+$"""
    return re.sub(punctuation, "", spelling_key(text))


def _may_differ(group: list[str], known: Mapping[str, None], columns: Sequence[Mapping[str, int]]) -> bool:
    """Whether labels of one spelling key could be different classes all the same."""
    if sum(label in known for label in group) > 1:
        return True
    shown = [as_displayed(label) for label in group]
    numbers = [number for number in map(_WHOLE_NUMBER.fullmatch, shown) if number]
    if numbers:
        return len({number[2] for number in numbers} - {""}) > 1  # 01 and 001 are codes of two levels
    letters = ["".join(filter(str.isalpha, text)) for text in shown]
    accented = {text for text in letters if without_accents(text) != text}
    if not accented or len(set(letters)) == 1:
        return False
    if len(letters[0]) <= 2 or (len(accented) > 1 and len(letters[0]) <= _SHORT_WORD):  # "où", or "pêche" and "péché"
        return True
    if len(letters[0]) > _SHORT_WORD or group[0] in known:
        return False
    rows = [sorted(column.get(label, 0) for label in group) for column in columns]
    return any(3 * second > most for *_, second, most in rows)  # both are in common use, side by side


def _preference(uses: Mapping[str, int], known: Mapping[str, None]) -> Callable[[str], tuple[object, ...]]:
    """A key that sorts spellings from the best: known, with no hidden character, like the other labels, and common."""
    rank = {label: position for position, label in enumerate(known)}
    styles: Counter[object] = Counter()
    for label, rows in uses.items():
        styles[_style(label)] += rows

    def preference(label: str) -> tuple[object, ...]:
        is_odd = not label.isascii() and unicodedata.normalize("NFKC", INVISIBLE.sub("", label)) != label
        return (
            rank.get(label, len(rank)),
            is_odd,
            -styles[_style(label)],
            str(_style(label)),
            -uses.get(label, 0),
            label.endswith("."),
            label,
        )

    return preference


def _style(label: str) -> object:
    """How a whole number or a boolean is written, so that 0 and 1.0 are not picked together, nor FALSE and VRAI."""
    number = _WHOLE_NUMBER.fullmatch(label)
    if number:
        return bool(number[2]), number[4]
    return next((language for language, pair in enumerate(_BOOLEANS) if label.casefold() in pair), "word")


def _typos(keys: Mapping[str, str], uses: Mapping[str, int], known: Mapping[str, None]) -> dict[str, list[str]]:
    """For each common label, the rare ones that are one slip away from it. `keys` has the commonest first."""
    most = max(uses.values(), default=0)
    if not any(label not in known and (known or _TYPO_RARITY * rows <= most) for label, rows in uses.items()):
        return {}
    commonest: dict[str, str] = {}  # the commonest label that has each variant
    typos: dict[str, list[str]] = {}
    for label, key in keys.items():
        variants = _one_letter_less(label, key)
        if label not in known:
            for near in (commonest[variant] for variant in variants if variant in commonest):
                if near in known or _TYPO_RARITY * uses[label] <= uses[near]:
                    typos.setdefault(near, []).append(label)
                    break
        for variant in variants:
            commonest.setdefault(variant, label)
    return typos


def _one_letter_less(label: str, key: str) -> list[str]:
    """A label's key, whole and without each letter in turn.

    Two labels share one of these when a letter is added, dropped, changed or swapped. The letters of short words
    stay, since `type A` is no slip for `type B`.
    """
    variants = [key]
    if len(label) <= _TYPO_CHARACTERS:
        end = 0
        for word in re.findall(r"[^\W\d_]{4,}", without_accents(as_displayed(label))):
            start = key.find(word, end)
            if start >= 0:
                end = start + len(word)
                variants += [key[:at] + key[at + 1 :] for at in range(start, end)]
    return variants


def _total(columns: Sequence[Counter[str]]) -> Counter[str]:
    total: Counter[str] = Counter()
    for column in columns:
        total.update(column)
    return total


def _by_key(labels: Iterable[str], key: Callable[[str], str]) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for label in dict.fromkeys(labels):
        found.setdefault(key(label), []).append(label)
    return found


def _groups(labels: Iterable[str], key: Callable[[str], str]) -> list[list[str]]:
    """The labels that share their key with another."""
    return [group for group in _by_key(labels, key).values() if len(group) > 1]


def _warn(code: str, others_of: Mapping[str, list[str]], source: str, warnings: WarningLog) -> None:
    """A warning for each of the first labels that have other spellings, and one for the rest."""
    labels = sorted(others_of)
    for label in labels[:_MOST_WARNINGS]:
        warnings.add(code, source=source, others=sorted(map(_shown, others_of[label])), kept=_shown(label))
    rest = labels[_MOST_WARNINGS:]
    if rest:
        warnings.add("more_spellings", source=source, count=len(rest), names=list(map(_shown, rest)))


def _shown(label: str) -> str:
    """A label with its invisible characters and odd spaces spelt out, so that a message shows how two differ."""
    hidden = {c for c in label if INVISIBLE.match(c) or (c.isspace() and not c.isascii())}
    return "".join(f"<U+{ord(character):04X}>" if character in hidden else character for character in label)
