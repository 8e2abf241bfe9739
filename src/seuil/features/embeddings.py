"""Pretrained sentence vectors as features. A model file names its encoder and does not hold it."""

import os
import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from seuil.arrays import Singles
from seuil.errors import WarningLog, needing
from seuil.features.pretrained.files import MOVED
from seuil.features.pretrained.recipe import EncoderSettings, Recipe
from seuil.io.user_cache import is_switched_off
from seuil.persistence.schema import stored

_LENGTH = 2.0  # of a centred vector, where each block of n-grams has 1
_CENTRED_ON = 2_000
_FEW_TEXTS = 10
_loading = threading.Lock()  # so that threads which start together load an encoder once


@stored("sentence_encoder")
@dataclass(frozen=True)
class SentenceEncoder:
    """Where an encoder is, the digest of its files, how it is run, and how its vectors are centred and scaled."""

    source: str
    digest: str
    pooling: str
    tokens: int
    prompt: str
    centre: Singles
    factor: float = 1.0
    recipe: Recipe | None = None  # the models of format 1 have none

    @classmethod
    def fetch(cls, name: str, texts: Sequence[str], warnings: WarningLog) -> Self:
        """From a folder, or a model's name on the Hugging Face hub. The texts show whether 8-bit products will do."""
        with needing("embeddings"):
            from seuil.features.pretrained.runtime import find_encoder, in_int8_if_faithful
        own = find_encoder(name, warnings)
        if not is_switched_off("SEUIL_INT8"):
            own = in_int8_if_faithful(own, texts)
        return cls(
            own.source, own.digest, own.pooling, own.tokens, own.prompt, np.zeros(0, np.float32), 1.0, own.recipe
        )

    def centred_on(self, *sources: Sequence[str]) -> Self:
        """The encoder whose features of some texts have a mean of 0 and a usual length.

        The texts are those of the first source, and of the next ones too while they are few.
        """
        texts: list[str] = []
        for source in sources:
            if len(texts) < _FEW_TEXTS:
                texts += filter(None, source[:: 1 + len(source) // _CENTRED_ON])
        sample = self.vectors(texts or [""])
        centre = sample.mean(axis=0)
        length = float(np.square(sample - centre).sum(axis=1).mean()) ** 0.5
        return replace(self, centre=centre, factor=_LENGTH / (length or 1.0))

    @property
    def width(self) -> int:
        """How many features it gives."""
        return len(self.centre)

    @cached_property
    def settings(self) -> EncoderSettings:
        """All that decides its vectors, before they are centred."""
        return EncoderSettings(self.source, self.digest, self.pooling, self.tokens, self.prompt, self.recipe)

    def transform(self, texts: Sequence[str]) -> Singles:
        """A dense row for each text; that of an empty one is 0."""
        if not texts:
            return np.zeros((0, self.width), np.float32)
        filled = np.array([[bool(text)] for text in texts], np.float32)
        return np.asarray((self.vectors(texts) - self.centre) * (filled * np.float32(self.factor)))

    def vectors(self, texts: Sequence[str]) -> Singles:
        """The encoder's own unit vectors. That of a long text is the mean of those of its pieces."""
        with needing("embeddings"):
            from seuil.features.pretrained.runtime import loaded
        with _loading:
            runtime = loaded(self.settings, os.environ.get(MOVED) or None)
        return runtime.vectors(texts)


def _renew_lock() -> None:
    """A forked process may have inherited the lock while another thread held it."""
    global _loading
    _loading = threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew_lock)
