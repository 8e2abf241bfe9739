"""What a result is about. Reports and the terminal tell it; the JSON and model files do not hold it."""

import os
from pathlib import PurePath
from typing import TypedDict


class Subject(TypedDict, total=False):
    """Names for the reader, and how to speak of the rows and of what is at stake."""

    model: str | None
    data: str | None
    scores: list[str]  # the columns that hold another model's answers
    target: list[str]
    documents: bool  # whether each row is a document
    recalibrates: bool  # whether the model calibrates another's scores, which moves what 0.5 stands for
    gains: bool  # whether the user stated gains, and not costs


def file_name(source: object) -> str | None:
    """The last part of a path, since a report may be passed on; None for a frame or standard input."""
    if not isinstance(source, str | os.PathLike) or source == "-":
        return None
    return PurePath(source).name or None
