"""Pretrained sentence vectors, through ONNX Runtime. A model file names its encoder and does not hold it."""

import hashlib
import json
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np

from seuil import progress
from seuil.arrays import Array, Singles
from seuil.errors import SeuilError, needing
from seuil.kernels.threads import spread
from seuil.messages import say
from seuil.persistence.overwrite_guard import note_input
from seuil.persistence.schema import stored

Pooling = Literal["mean", "cls", "max", "last"]
_POOLINGS: dict[str, Pooling] = {"cls": "cls", "max": "max", "last": "last", "mean": "mean"}
_LENGTH = 2.0  # of a centred vector, where each block of n-grams has 1
_BATCH_TOKENS = 1_024
_CENTRED_ON = 400
_MOVED = "SEUIL_EMBEDDINGS"


@stored("sentence_encoder")
@dataclass(frozen=True)
class SentenceEncoder:
    """Where an encoder is, the digest of its files, how it pools, and how its vectors are centred and scaled."""

    source: str
    digest: str
    pooling: Pooling
    tokens: int
    prompt: str
    centre: Singles
    factor: float = 1.0

    @classmethod
    def fit(cls, name: str, texts: Sequence[str]) -> Self:
        """From a folder, or a model's name on the Hugging Face hub."""
        source = str(Path(name).resolve()) if Path(name).is_dir() else name
        digest = _digest(source)
        plain = cls(source, digest, *_conventions(source), np.zeros(0, np.float32))
        sample = plain.vectors(texts[:: max(1, len(texts) // _CENTRED_ON)])
        centre = sample.mean(axis=0)
        length = float(np.square(sample - centre).sum(axis=1).mean()) ** 0.5
        return replace(plain, centre=centre, factor=_LENGTH / (length or 1.0))

    @property
    def width(self) -> int:
        """How many features it gives."""
        return len(self.centre)

    def transform(self, texts: Sequence[str]) -> Singles:
        """A dense row for each text; that of an empty one is 0."""
        if not texts:
            return np.zeros((0, self.width), np.float32)
        filled = np.array([[bool(text)] for text in texts], np.float32)
        return np.asarray((self.vectors(texts) - self.centre) * (filled * np.float32(self.factor)))

    def vectors(self, texts: Sequence[str]) -> Singles:
        """Unit vectors. Only texts of one length share a batch: with no padding, a text's neighbours change nothing."""
        session, tokenizer = _runtime(os.environ.get(_MOVED) or self.source, self.digest, self.tokens)
        ids = [list(tokenizer.encode(self.prompt + text[: 40 * self.tokens]).ids) or [0] for text in texts]
        by_length: dict[int, list[int]] = {}
        for row, tokens in enumerate(ids):
            by_length.setdefault(len(tokens), []).append(row)
        steps = {length: max(1, _BATCH_TOKENS // length) for length in by_length}
        batches = [rows[at : at + steps[n]] for n, rows in by_length.items() for at in range(0, len(rows), steps[n])]
        wanted = [given.name for given in session.get_inputs()]

        def encode(rows: list[int]) -> Array:
            tokens = np.array([ids[row] for row in rows], np.int64)
            given = {
                "input_ids": tokens,
                "attention_mask": np.ones_like(tokens),
                "token_type_ids": np.zeros_like(tokens),
            }
            given["position_ids"] = np.ones_like(tokens).cumsum(axis=1) - 1
            pooled = _pool(session.run(None, {name: given[name] for name in wanted})[0], self.pooling)
            advance()
            return pooled

        with progress.stage(say("stage_embedding"), len(batches)) as advance:
            found = np.vstack(spread(encode, batches))[np.argsort(np.concatenate(batches))]
        return np.asarray(found / np.maximum(np.linalg.norm(found, axis=1, keepdims=True), 1e-12), np.float32)


def _pool(states: Array, pooling: Pooling) -> Array:
    if states.ndim == 2:  # the graph pools by itself
        return states
    if pooling in ("cls", "last"):
        return states[:, 0 if pooling == "cls" else -1]
    return np.asarray(states.mean(axis=1) if pooling == "mean" else states.max(axis=1))


def _conventions(source: str) -> tuple[Pooling, int, str]:
    """Pooling, length limit and prompt. A converted copy lacks them, and names the original that has them."""
    model, home = _settings(source, "config.json"), source
    if not _settings(source, "1_Pooling/config.json") and not Path(source).is_dir():
        home = str(model.get("_name_or_path") or source)
    modes = _settings(home, "1_Pooling/config.json")
    named = str(
        modes.get("pooling_mode") or [key.removeprefix("pooling_mode_") for key, on in modes.items() if on is True]
    )
    pooling: Pooling = next((kind for word, kind in _POOLINGS.items() if word in named), "mean")
    limits = (
        model.get("max_position_embeddings", 512),
        _settings(source, "tokenizer_config.json").get("model_max_length", 512),
    )
    prompts = _settings(home, "config_sentence_transformers.json")
    prompt = (prompts.get("prompts") or {}).get(prompts.get("default_prompt_name"), "")
    return pooling, int(_settings(home, "sentence_bert_config.json").get("max_seq_length") or min(limits)), prompt


def _settings(source: str, name: str) -> dict[str, Any]:
    path = _file(source, name)
    return dict(json.loads(path.read_bytes())) if path else {}


def _file(source: str, name: str) -> Path | None:
    if Path(source).is_dir() or Path(source).is_absolute():
        path = Path(source, name)
        note_input(path)
        return path if path.is_file() else None
    with needing("embeddings"):
        from huggingface_hub import errors, hf_hub_download, try_to_load_from_cache
    try:
        cached = try_to_load_from_cache(source, name)
        return Path(cached if isinstance(cached, str) else hf_hub_download(source, name))
    except (errors.EntryNotFoundError, errors.HFValidationError, OSError):
        return None


def _parts(source: str) -> tuple[Path, Path]:
    graph, tokenizer = _file(source, "onnx/model.onnx") or _file(source, "model.onnx"), _file(source, "tokenizer.json")
    if graph is None or tokenizer is None:
        raise SeuilError("no_encoder", name=source, variable=_MOVED)
    for path in (tokenizer, *graph.parent.glob(f"{graph.name}*")):  # a large graph has its weights beside it
        note_input(path)
    return graph, tokenizer


def _digest(source: str) -> str:
    digests = []
    for path in _parts(source):
        with path.open("rb") as file:
            digests.append(hashlib.file_digest(file, "sha256").digest())
    return hashlib.sha256(b"".join(digests)).hexdigest()


@cache
def _runtime(source: str, digest: str, tokens: int) -> tuple[Any, Any]:
    with needing("embeddings"):
        import onnxruntime
        from tokenizers import Tokenizer, Truncation
    if _digest(source) != digest:
        raise SeuilError("encoder_changed", name=source, variable=_MOVED)
    graph, vocabulary = _parts(source)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # our own threads have the cores, and no pool is left to break in a fork
    try:
        tokenizer = Tokenizer.from_file(str(vocabulary))
        tokenizer.padding, tokenizer.truncation = None, Truncation(max_length=tokens)
        return onnxruntime.InferenceSession(str(graph), options, ["CPUExecutionProvider"]), tokenizer.compile()
    except Exception as error:  # neither library has a narrower base class
        raise SeuilError("bad_encoder", name=source, why=str(error).partition("\n")[0]) from None
