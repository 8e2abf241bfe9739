"""The files of a sentence encoder: those of a folder, or of one revision of a model on the Hugging Face hub."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from seuil import progress
from seuil.errors import SeuilError, needing
from seuil.messages import say
from seuil.persistence.overwrite_guard import note_input

MOVED = "SEUIL_EMBEDDINGS"  # the variable that says where a model's encoder now is
TOKENIZER = "tokenizer.json"
_ANNOUNCED_BYTES = 1_000_000
_REFUSALS, _NOT_FOUND = (401, 403, 429), 404


@dataclass(frozen=True)
class EncoderFiles:
    """`source` is a folder or a name on the hub. Without a `revision`, the hub's files are the latest in the cache."""

    source: str
    revision: str | None = None

    @classmethod
    def latest(cls, name: str) -> Self:
        """A folder, or a model of the hub pinned to its current revision."""
        if Path(name).is_dir():
            return cls(str(Path(name).resolve()))
        if Path(name).is_absolute() or name.startswith(".") or Path(name).exists():
            raise SeuilError("no_encoder_folder", name=name, variable=MOVED)
        path = _download(name, "config.json", None) or _download(name, TOKENIZER, None)
        if path is None:
            raise SeuilError("encoder_unknown", name=name, variable=MOVED)
        return cls(name, path.parent.name)  # the hub's cache keeps each revision in a folder of that name

    def find(self, name: str) -> Path | None:
        """A file, or None if the encoder has no such file. Not being able to tell is an error."""
        if ".." in Path(name).parts or Path(name).is_absolute():  # a stranger's files give some of these names
            raise SeuilError("encoder_lacks_file", name=self.source, file=name, variable=MOVED)
        if Path(self.source).is_dir() or Path(self.source).is_absolute():
            path = Path(self.source, name)
            note_input(path)
            return path if path.is_file() else None
        with needing("embeddings"):
            from huggingface_hub import try_to_load_from_cache
        cached = try_to_load_from_cache(self.source, name, revision=self.revision)
        if isinstance(cached, str):
            note_input(Path(cached))
            return Path(cached)
        is_known_absent = cached is not None and self.revision is not None
        return None if is_known_absent else _download(self.source, name, self.revision)

    def path(self, name: str) -> Path:
        """A file that the encoder must have."""
        if (path := self.find(name)) is None:
            raise SeuilError("encoder_lacks_file", name=self.source, file=name, variable=MOVED)
        return path

    def settings(self, name: str) -> Any:
        """What a JSON file holds; an empty dict if there is no such file."""
        path = self.find(name)
        try:
            return json.loads(path.read_bytes()) if path else {}
        except ValueError as error:
            raise SeuilError("bad_encoder", name=self.source, why=f"{name}: {error}") from None

    def digest(self, names: Iterable[str]) -> str:
        """The SHA-256 of those of some files."""
        digests = []
        for name in names:
            with self.path(name).open("rb") as file:
                digests.append(hashlib.file_digest(file, "sha256").digest())
        return hashlib.sha256(b"".join(digests)).hexdigest()


def _download(model: str, name: str, revision: str | None) -> Path | None:
    """A file of the hub, or None if the hub says that the model has none. A large one is announced first."""
    with needing("embeddings"):
        import huggingface_hub as hub
    with _explaining_failures(model):
        try:
            if revision is not None or not name.endswith(".json"):
                _announce(model, name, revision)
            return Path(hub.hf_hub_download(model, name, revision=revision))
        except (hub.errors.HfHubHTTPError, hub.errors.LocalEntryNotFoundError) as error:
            cause = _first_cause(error)
            wrong_model = hub.errors.RepositoryNotFoundError, hub.errors.RevisionNotFoundError
            if _status(cause) != _NOT_FOUND or isinstance(cause, wrong_model):
                raise
    if revision is not None:  # noted as the hub's own client does, which it cannot for a mirror's bare 404
        folder = Path(hub.constants.HF_HUB_CACHE, "models--" + model.replace("/", "--"), ".no_exist", revision)
        with suppress(OSError):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).touch()
    return None


def _announce(model: str, name: str, revision: str | None) -> None:
    import huggingface_hub as hub

    size = hub.get_hf_file_metadata(hub.hf_hub_url(model, name, revision=revision)).size or 0
    if size >= _ANNOUNCED_BYTES:
        megabytes, folder = round(size / 1e6), hub.constants.HF_HUB_CACHE
        progress.notice(say("downloading", file=name, name=model, megabytes=megabytes, folder=folder))


def _first_cause(error: Exception) -> BaseException:
    """The hub's client reports most failures as a file that is not in its cache."""
    from huggingface_hub.errors import LocalEntryNotFoundError

    return error.__cause__ if isinstance(error, LocalEntryNotFoundError) and error.__cause__ else error


def _status(error: BaseException) -> int | None:
    return getattr(getattr(error, "response", None), "status_code", None)


@contextmanager
def _explaining_failures(model: str) -> Iterator[None]:
    """Tell a wrong name from a refusal, and both from a download that failed."""
    from huggingface_hub import errors

    try:
        yield
    except errors.HFValidationError:
        raise SeuilError("no_encoder", name=model, variable=MOVED) from None
    except Exception as error:  # those of the hub's HTTP library share no other base class with its own
        cause = _first_cause(error)
        if isinstance(cause, errors.RevisionNotFoundError):
            raise SeuilError("encoder_revision_gone", name=model, variable=MOVED) from None
        if isinstance(cause, errors.RepositoryNotFoundError) and not isinstance(cause, errors.GatedRepoError):
            raise SeuilError("encoder_unknown", name=model, variable=MOVED) from None
        if (status := _status(cause)) in _REFUSALS:
            raise SeuilError("download_refused", name=model, status=str(status), variable=MOVED) from None
        why = str(cause).strip().partition("\n")[0] or type(cause).__name__
        raise SeuilError("download_failed", name=model, why=why.rstrip("."), variable=MOVED) from None
