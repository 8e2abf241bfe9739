"""LIBSVM's format, known only so that it is refused by name: it names no column, and is too sparse for a table."""

import re

_NUMBER = r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?"
_PAIR = rf"(?:\d+|qid):{_NUMBER}"
_LINE = re.compile(rf"(?:{_NUMBER}(?:,{_NUMBER})*|{_PAIR})(?:[ \t]+{_PAIR})*")
_CLOCK_TIME = re.compile(r"[012]\d:[0-5]\d")


def looks_like_libsvm(start: str) -> bool:
    """Whether a text's first lines are labels followed by pairs such as `3:0.5`, and those are not times of day."""
    lines = start[: 1 << 16].splitlines()
    if len(start) > 1 << 16:
        lines[-1] = lines[-1].rpartition(" ")[0]  # it is cut short
    lines = [line for line in (line.partition("#")[0].strip() for line in lines[:50]) if line]
    if not all(map(_LINE.fullmatch, lines)):
        return False
    pairs = [word for line in lines for word in line.split()[1:]]
    return not all(map(_CLOCK_TIME.fullmatch, pairs))
