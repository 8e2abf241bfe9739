"""All that a model file holds: the pipeline, and what is needed to test it, watch it and make another like it."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

from seuil.arrays import Floats
from seuil.decisions.cost_matrix import CostMatrix, build_cost_matrix
from seuil.decisions.costs import Costs
from seuil.decisions.objective import Objective
from seuil.errors import SeuilError, WarningLog
from seuil.evaluation.evaluation_result import EvaluationResult
from seuil.inputs.space import LabelSpace
from seuil.io.documents import Documents
from seuil.io.numbers import strict_numbers
from seuil.io.table import ReadOptions, Table
from seuil.persistence.schema import stored
from seuil.pipeline.known_rows import KnownRows
from seuil.pipeline.pipeline import Outcome, Pipeline
from seuil.pipeline.reference import Reference
from seuil.pipeline.target import Target
from seuil.version import __version__


@stored("model")
@dataclass(frozen=True, repr=False, eq=False)
class FittedModel:
    """A pipeline, with what it was chosen for and what it knows of the data that made it."""

    pipeline: Pipeline
    objective: Objective
    target: Target
    reading: ReadOptions
    known_rows: KnownRows
    prevalence: Floats | None  # each class's share in use, if that was stated
    validation: EvaluationResult
    decision_counts: Floats  # in validation, to tell drift by
    documents: Documents | None = None
    options: dict[str, Any] = field(default_factory=dict)  # the keywords that made it
    version: str = __version__  # of the seuil that made it
    # The models of format 1 have none of these.
    reference: Reference | None = None  # nor has one that seuil did not train
    created: str | None = None
    data_digest: str | None = None  # nor has one that was tuned on a cluster

    def __post_init__(self) -> None:
        shape = len(self.pipeline.scorer.features), self.space.outputs
        if self.reference is not None and self.reference.mean_contributions.shape != shape:
            raise ValueError("the reference does not fit the model")

    @property
    def space(self) -> LabelSpace:
        """The task and its classes."""
        return self.pipeline.space

    @property
    def is_measured(self) -> bool:
        """Whether labelled rows have calibrated and validated it. One that was made from a list of classes is not."""
        return self.validation.sample != "none"

    @property
    def has_seen_rows(self) -> bool:
        """Whether it knows what rows are usually like. One that was made from a list of classes alone does not."""
        return bool(self.decision_counts.any())

    @property
    def row_costs(self) -> Costs | None:
        """The costs, if the rule needs each row's own to decide it."""
        return self.objective.costs if self.pipeline.rule.by_row else None

    @property
    def inputs(self) -> list[str]:
        """The columns that a prediction reads, once any documents have been opened."""
        of_costs = self.row_costs.columns if self.row_costs else []
        return list(dict.fromkeys([*self.pipeline.scorer.column_names, *of_costs]))

    @property
    def columns(self) -> list[str]:
        """The columns that a prediction needs: for a model of documents, their paths in place of their text."""
        if self.documents is None:
            return self.inputs
        return [self.documents.paths if name == self.documents.text else name for name in self.inputs]

    def reading_like(self, options: ReadOptions, others: Iterable[str] = ()) -> ReadOptions:
        """Some options, with what a reader must know: the model's columns and `others`, and if its texts are lines."""
        target = self.target
        names = [*self.inputs, *self.columns, *target.columns, target.weights, target.groups, target.id, *others]
        names += self.objective.costs.columns if self.objective.costs else []
        return replace(options, fasttext=target.fasttext, model_columns=tuple(name for name in names if name))

    def run(self, table: Table, warnings: WarningLog) -> Outcome:
        """Score and decide a table's rows."""
        cost_matrix = table_cost_matrix(self.row_costs, self.space, table)
        return self.pipeline.run(self.pipeline.scorer.read(table, self.space, warnings), cost_matrix)


def table_cost_matrix(costs: Costs | None, space: LabelSpace, table: Table) -> CostMatrix | None:
    """Stated costs for a table's rows, with the amounts that name a column read from it."""
    if costs is None:
        return None
    if costs.by_array:
        raise SeuilError("costs_need_column")
    return build_cost_matrix(costs, space, len(table), lambda name: strict_numbers(table, name))
