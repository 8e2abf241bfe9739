"""What a model may learn from beside its labels: a sentence encoder, descriptions of the classes, unlabelled rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from seuil.errors import SeuilError, WarningLog
from seuil.evaluation.details import ExtrasSummary
from seuil.features.columns import Column
from seuil.features.embeddings import SentenceEncoder
from seuil.features.encoded_rows import EncodedRows
from seuil.features.encoder import Encoder
from seuil.features.pretrained.choice import AUTO, choose_encoder
from seuil.io.class_lists import ListedClass
from seuil.messages import Message, say
from seuil.models.examples import ClassTexts, Examples
from seuil.pipeline.fitted_model import FittedModel
from seuil.pipeline.scorers import Cells, ModelScorer
from seuil.training.labelled_rows import LabelledRows
from seuil.training.options import TrainOptions
from seuil.training.unlabelled import Unlabelled


@dataclass(frozen=True)
class Extras:
    """The sentence encoder's name, the listed classes and the unlabelled rows. Any of them may be absent."""

    embeddings: str | None
    listed: Sequence[ListedClass]
    class_texts: ClassTexts | None
    unlabelled: Unlabelled | None
    uses_unlabelled: bool  # false where they are too few, or where the labelled rows are too many for them to help

    def fit_encoder(self, columns: Sequence[Column], cells: Cells, outputs: int, warnings: WarningLog) -> Encoder:
        """The encoder of the labelled rows' cells. The n-grams of the other texts get features too."""
        texts = {column.name: own for column, own in zip(columns, cells, strict=True) if column.role == "text"}
        if not texts and (self.embeddings or self.class_texts):
            raise SeuilError("embeddings_need_text" if self.embeddings else "classes_need_text")
        others = {}
        if self.unlabelled is not None and self.uses_unlabelled:
            others = {name: Column(name, "text").read(self.unlabelled.table).to_list() for name in texts}
        descriptions, sentences = [] if self.class_texts is None else self.class_texts.texts, None
        if self.embeddings:
            every = [text for name, own in texts.items() for text in (*own, *others.get(name, ())) if text]
            name = choose_encoder(every, descriptions) if self.embeddings == AUTO else self.embeddings
            sentences = SentenceEncoder.fetch(name, every + descriptions, warnings)
        return Encoder.fit(columns, cells, outputs, sentences, others, descriptions)

    def added_to(self, examples: Examples, warnings: WarningLog) -> Examples:
        """The examples, with the descriptions and the unlabelled rows beside them."""
        encoder, unlabelled = examples.inputs.encoder, None
        if self.unlabelled is not None and self.uses_unlabelled:
            unlabelled = EncodedRows(encoder, encoder.read(self.unlabelled.table, warnings))
        return replace(examples, class_texts=self.class_texts, unlabelled=unlabelled)

    def summary(self, scorer: ModelScorer) -> ExtrasSummary:
        """What the model had beside its labels, as a result tells it."""
        summary: ExtrasSummary = {}
        encoder = scorer.encoder
        if sentences := next(filter(None, map(encoder.sentences, range(len(encoder.parts)))), None):
            assert sentences.recipe is not None
            recipe = sentences.recipe
            summary["encoder"] = {"name": sentences.source, "revision": recipe.revision, "int8": recipe.int8}
            summary["encoder"]["tells_new_kinds"] = scorer.novelty is not None
        if self.listed:
            summary["listed_classes"] = {
                "names": len(self.listed),
                "descriptions": sum(bool(entry.description) for entry in self.listed),
                "examples": sum(len(entry.examples) for entry in self.listed),
            }
        if (rows := self.unlabelled) is not None:
            tried = len(rows.table) if self.uses_unlabelled else 0
            summary["unlabelled"] = {"given": rows.given, "labelled": rows.labelled, "tried": tried}
        return summary


def extras_not_given_again(old: FittedModel, options: TrainOptions) -> list[Message]:
    """Warnings of what an older model learnt from and does not hold, and a model made like it so goes without."""
    had = old.validation.training["model"].get("extras", {}) if old.validation.training else {}
    warnings = []
    if had.get("unlabelled", {}).get("tried") and options.extras.unlabelled is None:
        warnings.append(say("unlabelled_not_kept"))
    if had.get("listed_classes", {}).get("examples") and options.extras.classes is old.options.get("classes"):
        warnings.append(say("examples_not_kept"))
    return warnings


def empty_labels(rows: LabelledRows, options: TrainOptions, told: WarningLog) -> list[Message]:
    """For a user who works with few labels: what became of the rows whose cell of labels is empty."""
    if options.extras.classes is None and options.extras.unlabelled is None:
        return []
    if rows.truth.ndim == 2:
        empty = 1 - float(rows.truth.any(axis=1).mean())
        return [say("empty_is_not_unlabelled", share=empty)] if empty > 0.5 else []
    were_left_out = any(warning.code == "unlabelled_rows" for warning in told)
    return [say("pass_as_unlabelled")] if were_left_out and options.extras.unlabelled is None else []
