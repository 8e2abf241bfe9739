"""What the command line needs of a model, beyond its public methods."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from seuil.api.classifier import Classifier
from seuil.api.keywords import read_options
from seuil.api.results import Evaluation

if TYPE_CHECKING:
    from seuil.api.export import Exported


def validation_of(model: Classifier, data: str | None, with_origin: bool) -> Evaluation:
    """A new model's figures, which name its data and, if asked, its options."""
    result = model._with_origin() if with_origin else model.validation
    return result._about(model._subject(data))


def reads_documents(model: Classifier) -> bool:
    """Whether each of its rows is a document."""
    return model._subject()["documents"]


def exported(model: Classifier, out: Path, lang: str, **keywords: Any) -> "Exported":
    """`Classifier.export`, which also gives an account of its checks."""
    from seuil.api.export import write_export

    own = {name: keywords.pop(name) for name in ("check", "dialect", "table", "keep") if name in keywords}
    reading = read_options(model.export, keywords, model._fitted)  # type: ignore[arg-type]
    return write_export(model._fitted, out, reading, lang=lang, **own)
