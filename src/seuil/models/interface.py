"""What every kind of model provides: a predictor, a learner that fits it, and the settings to search among."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from operator import itemgetter
from typing import Any, Generic, Literal, NamedTuple, Protocol, Self, TypeVar, get_args, runtime_checkable

import numpy as np

from seuil.arrays import Floats, Ints
from seuil.errors import WarningLog
from seuil.features.encoded_rows import EncodedRows
from seuil.features.encoder import Encoder, WordAmounts
from seuil.models.examples import Examples, Fold

Effort = Literal["quick", "normal", "thorough"]
EFFORTS: tuple[Effort, ...] = get_args(Effort)


class Predictor(ABC):
    """A fitted model. Each kind is a frozen dataclass of arrays and plain values, marked `@stored`."""

    @property
    @abstractmethod
    def outputs(self) -> int:
        """How many logits a row gets: 1 in a binary task, else one for each class."""

    @abstractmethod
    def accepts(self, encoder: Encoder) -> bool:
        """Whether it can read the rows of an encoder. A model file in which it cannot is refused as damaged."""

    @abstractmethod
    def logits(self, rows: EncodedRows) -> Floats:
        """Rows × outputs. A row's logits do not depend on the other rows."""

    @property
    @abstractmethod
    def reference_logits(self) -> Floats:
        """The logits from which contributions are counted."""

    @abstractmethod
    def contributions(self, rows: EncodedRows, toward: Floats) -> Floats:
        """Rows × columns. A row's add up to `toward[row] · (logits[row] − reference_logits)`."""

    def contributions_by_output(self, rows: EncodedRows) -> Floats:
        """Rows × columns × outputs: the contributions to each logit."""
        return by_output(partial(self.contributions, rows), len(rows.cells[0]), self.outputs)

    def mean_contributions(self, rows: EncodedRows) -> Floats:
        """Columns × outputs: what to take from contributions so that they average 0 over these training rows."""
        sample = rows.take(evenly_spaced(len(rows.cells[0]), self.outputs))
        return np.asarray(self.contributions_by_output(sample).mean(axis=0))

    def word_contributions(self, rows: EncodedRows, toward: Floats) -> WordAmounts:
        """What each word adds to the contribution of an empty text. It lists none if it reads no text."""
        return WordAmounts.joined([])


def by_output(contributions: Callable[[Floats], Floats], rows: int, outputs: int) -> Floats:
    """The contributions toward each output in turn, along a last axis."""
    return np.stack([contributions(np.tile(one, (rows, 1))) for one in np.eye(outputs)], axis=2)


def evenly_spaced(rows: int, outputs: int) -> slice:
    """As many of the rows as give a fair mean of contributions, which cost more the more outputs there are."""
    return slice(None, None, 1 + rows // int(np.clip(6_000 // outputs, 200, 2_000)))


Fitted = TypeVar("Fitted", bound=Predictor)


class Fit(NamedTuple, Generic[Fitted]):
    """A predictor, and its training loss at each step."""

    predictor: Fitted
    losses: list[float]


class Learner(Protocol[Fitted]):
    """One way to fit a predictor: a frozen dataclass, whose fields are the settings that results show."""

    def fit(self, examples: Examples, rows: Ints, seed: int, start: Fitted | None = None) -> Fit[Fitted]:
        """Learn from some of the examples, and from no other. `start` is a similar fit, to begin from if that helps."""


class Stage(NamedTuple, Generic[Fitted]):
    """A fit at one point of its course."""

    held_out_loss: float  # the weighted mean
    fit: Callable[[], Fit[Fitted]]  # gives it as it was then, even after later stages


@runtime_checkable
class StagedLearner(Learner[Fitted], Protocol[Fitted]):
    """A learner that improves in stages, so that held-out rows can tell when to stop."""

    @property
    def patience(self) -> int:
        """How many stages to wait for a lower held-out loss."""

    @property
    def usual_stages(self) -> int:
        """A guess at how many stages it will need, for the progress bar."""

    def stages(self, examples: Examples, fold: Fold, seed: int) -> Iterator[Stage[Fitted]]:
        """Learn from the fold's training rows. Its held-out rows are only scored."""

    def stopped_after(self, stages: int) -> Self:
        """The learner whose `fit` ends after so many stages."""


Step = Callable[[Any], Any]  # from a learner to one with other settings


@dataclass(frozen=True)
class SearchSpace(Generic[Fitted]):
    """A first learner, and directions in which to step from the best so far, each until a step gains too little."""

    start: Learner[Fitted]
    directions: tuple[tuple[Step, ...], ...] = ()
    least_gain: float = 0.002  # as a share of the loss
    reach: float = 1.0  # the share of the loss that the steps may gain: they are not taken from farther behind
    members: int = 1  # how many fits, of different seeds, make the final predictor
    fold_members: int = 1  # how many stand for it in each fold
    combine: Callable[[Sequence[Fitted]], Fitted] = itemgetter(0)  # from the members to the final predictor
    # Learners that are taken as they are. Each may join a blend, beside the best that the directions lead to.
    companions: tuple[Learner[Fitted], ...] = ()
    # From the fits of folds that hold out every row to the final predictor. Without it, that is fitted anew.
    bag: Callable[[Sequence[Fitted], Examples], Fitted] | None = None
    work: float = 1.0  # how long a fit takes beside those of other kinds, for the progress bar


@dataclass(frozen=True)
class ModelRequest:
    """What the user asked of a kind of model."""

    by_name: bool  # false when it is only one of the candidates of `auto`
    hidden: tuple[int, ...] | None = None
    effort: Effort = "normal"
    warnings: WarningLog = field(default_factory=WarningLog)  # where a kind says why it stands aside


def scaling(setting: str, factor: float) -> Step:
    """A step that multiplies one of a learner's settings, and rounds it to three digits."""

    def step(learner: Any) -> Any:
        value = getattr(learner, setting)
        scaled = float(f"{value * factor:.3g}")
        return replace(learner, **{setting: type(value)(scaled)})

    return step
