"""The classes of a problem, its task, and which class is the positive one."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from seuil.arrays import Label, Task
from seuil.errors import SeuilError, suggest
from seuil.inputs.labels import plain, sorted_labels
from seuil.persistence.schema import stored

# The only pairs whose positive class goes without saying, as (negative, positive).
_OBVIOUS_PAIRS = (
    ("0", "1"),
    ("-1", "1"),
    ("-1", "+1"),
    ("0.0", "1.0"),
    ("0,0", "1,0"),
    ("-1.0", "1.0"),
    ("false", "true"),
    ("faux", "vrai"),
    ("no", "yes"),
    ("non", "oui"),
)


@stored("label_space")
@dataclass(frozen=True)
class LabelSpace:
    """Classes in the order of score columns and of the confusion matrix."""

    task: Task
    classes: tuple[Label, ...]
    positive: int = 1  # the index of the class that a binary score speaks of

    def __post_init__(self) -> None:
        if not self.classes or self.positive not in (0, 1) or (self.task == "binary" and len(self.classes) != 2):
            raise ValueError("these classes do not fit the task")

    @property
    def size(self) -> int:
        """The number of classes."""
        return len(self.classes)

    @property
    def outputs(self) -> int:
        """How many scores a row has."""
        return 1 if self.task == "binary" else self.size

    @property
    def positive_class(self) -> Label | None:
        """The positive class of a binary task."""
        return self.classes[self.positive] if self.task == "binary" else None

    @property
    def negative_class(self) -> Label:
        """The negative class of a binary task."""
        return self.classes[1 - self.positive]

    def find(self, label: Any, option: str) -> int:
        """The index of a class that an option names."""
        index = index_of(label, self.classes)
        if index is None:
            raise SeuilError("unknown_class", option=option, value=label, hint=suggest(label, self.classes))
        return index


def index_of(label: Any, classes: Sequence[Label]) -> int | None:
    """Where a label stands among the classes. Options are typed as text, so `"1"` finds the class 1."""
    name = plain(label)
    if name in classes:
        return classes.index(name)
    texts = [str(other) for other in classes]
    return texts.index(str(name)) if str(name) in texts else None


def given_classes(classes: Any) -> list[Label]:
    """The `classes` option, checked."""
    if isinstance(classes, str) or not hasattr(classes, "__iter__"):
        raise SeuilError("bad_classes")
    if hasattr(classes, "to_pylist"):  # an Arrow array
        classes = classes.to_pylist()
    names = [plain(name) for name in classes]
    has_repeats = len(sorted_labels(names)) != len(names)
    if has_repeats or not names:
        raise SeuilError("bad_classes")
    return names


def with_implied(names: list[Label]) -> list[Label]:
    """The classes, with the other of its pair added to a lone 0, 1, yes or no."""
    if len(names) != 1:
        return names
    name = names[0]
    text = str(name).casefold()
    for negative, positive in _OBVIOUS_PAIRS:
        if text in (negative, positive):
            other = positive if text == negative else negative
            return sorted_labels([name, _written_like(name, other)])
    return names


def _written_like(name: Label, other: str) -> Label:
    """The other class of a pair, given in lower case, with the type and the case that `name` has."""
    if isinstance(name, bool):
        return not name
    if not isinstance(name, str):
        return int(other)
    if name.isupper():
        return other.upper()
    return other.title() if name.istitle() else other


def obvious_positive(classes: Sequence[Label]) -> int | None:
    """The index of the positive one of two classes, where their names say it."""
    pair = tuple([str(name).casefold() for name in classes])
    if pair in _OBVIOUS_PAIRS:
        return 1
    if pair[::-1] in _OBVIOUS_PAIRS:
        return 0
    return None
