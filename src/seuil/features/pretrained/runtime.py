"""A loaded sentence encoder: from texts to unit vectors. Importing this needs `[embeddings]`."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import lru_cache

import numpy as np
import onnxruntime

from seuil import progress
from seuil.arrays import Array, Singles
from seuil.errors import SeuilError, WarningLog
from seuil.features.pretrained.conventions import NORMALIZE, Conventions
from seuil.features.pretrained.files import MOVED, TOKENIZER, EncoderFiles
from seuil.features.pretrained.pieces import Splitter
from seuil.features.pretrained.pooling import DenseLayer, pooled, unit_length
from seuil.features.pretrained.recipe import EncoderSettings, Recipe
from seuil.features.pretrained.transformer import GRAPHS, SAFETENSORS, Transformer, companion_files, weights_file
from seuil.features.pretrained.vector_cache import VectorCache
from seuil.kernels.threads import blocks, spread
from seuil.messages import say
from seuil.version import __version__

_BATCH_TOKENS = 512
_TEXTS_AT_ONCE = 4_000
_WORTH_A_BAR = 50_000  # characters
_TRIED_TEXTS, _TRIED_CHARACTERS = 48, 400
_LEAST_AGREEMENT = 0.98  # the cosine of 8-bit vectors with exact ones, both taken from their mean


def find_encoder(name: str, warnings: WarningLog) -> EncoderSettings:
    """Fetch an encoder, from a folder or by its name on the hub, and read how it is to be run."""
    files = EncoderFiles.latest(name)
    with _reporting_damage(files.source):
        if files.find(TOKENIZER) is None:
            raise SeuilError("no_encoder", name=files.source, variable=MOVED)
        weights = weights_file(files)
        own = Conventions.of(files, weights != SAFETENSORS, warnings)
        borrows_layers = own.home != files and bool(own.modules)
        recipe = Recipe(
            files.revision,
            weights,
            tuple(companion_files(files, weights)),
            own.modules,
            own.pools_prompt,
            own.lower_case,
            original=(own.home.source, own.home.revision) if borrows_layers else None,
        )
    return EncoderSettings(files.source, _digest(files, recipe), own.pooling, own.tokens, own.prompt, recipe)


def in_int8_if_faithful(settings: EncoderSettings, texts: Sequence[str]) -> EncoderSettings:
    """The settings with 8-bit products, if those barely change what tells some of these texts apart."""
    assert settings.recipe is not None
    tried = list(dict.fromkeys(text[:_TRIED_CHARACTERS] for text in texts[:: 1 + len(texts) // _TRIED_TEXTS]))
    quick = replace(settings, recipe=replace(settings.recipe, int8=True))
    exact, rounded = (loaded(own, None).vectors(tried) for own in (settings, quick))
    exact, rounded = exact - exact.mean(axis=0), rounded - rounded.mean(axis=0)
    agrees = (exact * rounded).sum() > _LEAST_AGREEMENT * np.linalg.norm(exact) * np.linalg.norm(rounded)
    return quick if agrees else settings


class Runtime:
    """An encoder's files, checked against their digest and loaded. Threads may share it."""

    def __init__(self, settings: EncoderSettings, files: EncoderFiles) -> None:
        self._settings, self._source, recipe = settings, files.source, settings.recipe
        if _digest(files, recipe) != settings.digest:
            raise SeuilError("encoder_changed", name=files.source, variable=MOVED)
        with _reporting_damage(files.source):
            lower_case = recipe is not None and recipe.lower_case
            self._splitter = Splitter(files.path(TOKENIZER), settings.tokens, settings.prompt, lower_case)
            self._transformer = Transformer(files, _weights(files, recipe), recipe is not None and recipe.int8)
            self._modules = [
                unit_length if module == NORMALIZE else DenseLayer.read(_home(files, recipe), module)
                for module in (recipe.modules if recipe else ())
            ]
        self._cache = VectorCache(f"{__version__} {onnxruntime.__version__} {replace(settings, source='')}")

    def vectors(self, texts: Sequence[str]) -> Singles:
        """A unit vector for each of one or more texts. It does not depend on the other texts."""
        return self._cache.vectors(texts, self.encode)

    def encode(self, texts: Sequence[str]) -> Singles:
        """The same vectors as `vectors` gives, worked out anew."""
        is_long = sum(map(len, texts)) >= _WORTH_A_BAR
        parts, spans = [], blocks(len(texts), _TEXTS_AT_ONCE)
        with progress.stage(say("stage_embedding"), len(texts)) if is_long else nullcontext(lambda: None) as advance:
            for span in spans:
                split = self._splitter.start if self._settings.recipe is None else self._splitter.pieces
                by_text = list(map(split, texts[span]))
                ends = np.cumsum(list(map(len, by_text)))
                vectors = self._of_pieces([piece for own in by_text for piece in own], set(ends - 1), advance)
                parts.append(unit_length(np.add.reduceat(vectors, [0, *ends[:-1]])))
        return np.vstack(parts).astype(np.float32)

    def _of_pieces(self, pieces: list[list[int]], last_of_texts: set[int], advance: progress.Advance) -> Array:
        """Only pieces of one length share a batch: with no padding, a piece's neighbours change nothing."""
        by_length: dict[int, list[int]] = {}
        for number, piece in enumerate(pieces):
            by_length.setdefault(len(piece), []).append(number)
        batches = [own[span] for n, own in by_length.items() for span in blocks(len(own), _BATCH_TOKENS // n)]

        def encode(batch: list[int]) -> Array:
            vectors = self._of_tokens(np.array([pieces[number] for number in batch], np.int64))
            for _ in last_of_texts.intersection(batch):
                advance()
            return vectors

        with _reporting_damage(self._source):
            return np.vstack(spread(encode, batches))[np.argsort(np.concatenate(batches))]

    def _of_tokens(self, tokens: Array) -> Array:
        recipe = self._settings.recipe
        if recipe is not None and self._transformer.is_whole:
            return unit_length(self._transformer.states(tokens, whole=True))
        skips_prompt = recipe is not None and not recipe.pools_prompt and bool(self._settings.prompt)
        skipped = self._splitter.leading if skips_prompt else 0
        vectors = pooled(self._transformer.states(tokens), self._settings.pooling, skipped)
        for module in self._modules:
            vectors = module(vectors)
        return unit_length(vectors)


@lru_cache(4)
def loaded(settings: EncoderSettings, moved_to: str | None) -> Runtime:
    """An encoder, ready to run: from its own source, or from where it has moved."""
    revision = settings.recipe.revision if settings.recipe else None
    return Runtime(settings, EncoderFiles(moved_to) if moved_to else EncoderFiles(settings.source, revision))


def _weights(files: EncoderFiles, recipe: Recipe | None) -> str:
    """The file to run. A graph may be in either of its two usual places."""
    if recipe is not None and (recipe.weights == SAFETENSORS or recipe.companions or files.find(recipe.weights)):
        return recipe.weights
    if graph := next(filter(files.find, GRAPHS), None):
        return graph
    raise SeuilError("no_encoder", name=files.source, variable=MOVED)


def _home(files: EncoderFiles, recipe: Recipe | None) -> EncoderFiles:
    """Where the dense layers are."""
    return EncoderFiles(*recipe.original) if recipe and recipe.original else files


def _digest(files: EncoderFiles, recipe: Recipe | None) -> str:
    """The digest of every file that a vector depends on."""
    digest = files.digest([_weights(files, recipe), TOKENIZER, *(recipe.companions if recipe else ())])
    folders = [module for module in (recipe.modules if recipe else ()) if module != NORMALIZE]
    layers = [name for folder in folders for name in DenseLayer.file_names(folder)]
    return digest + _home(files, recipe).digest(layers) if layers else digest


@contextmanager
def _reporting_damage(source: str) -> Iterator[None]:
    try:
        yield
    except (SeuilError, MemoryError):
        raise
    except Exception as error:  # tokenizers, safetensors and ONNX Runtime have no narrower base class
        raise SeuilError("bad_encoder", name=source, why=str(error).partition("\n")[0]) from None
