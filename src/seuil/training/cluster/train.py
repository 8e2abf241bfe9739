"""The stages of training, on rows that no process holds: count, split by hash, sample, fit, and then as usual."""

from dataclasses import replace

import numpy as np

from seuil import progress
from seuil.errors import SeuilError, WarningLog
from seuil.execution.tables import Cluster, Tables, tables_on_cluster
from seuil.features.encoder import Encoder
from seuil.features.tolerant_cells import CellReader
from seuil.inputs.label_counts import LabelCounts
from seuil.inputs.options import listed
from seuil.io.documents import names_documents
from seuil.io.frames import Data
from seuil.io.selection import CHOSEN, Selection
from seuil.messages import say
from seuil.pipeline.column_means import ColumnMeans
from seuil.pipeline.fitted_model import FittedModel
from seuil.pipeline.known_rows import label_hashes
from seuil.pipeline.target import Target
from seuil.training.assembly import assemble_model
from seuil.training.cluster.census import Census
from seuil.training.cluster.sample import Sample
from seuil.training.cluster.shards import ShardReader
from seuil.training.cluster.zones import LEARNT, SEALED, VALIDATION, Zones, choose_split
from seuil.training.column_plan import ColumnPlan, find_roles
from seuil.training.cross_fit import Learnt, as_cross_fit, encoded_examples, model_request
from seuil.training.extras import Extras
from seuil.training.labelled_rows import LabelledRows
from seuil.training.monotone import signs_by_position
from seuil.training.options import TrainOptions
from seuil.training.train import train_model
from seuil.training.training_data import Source, Survey, TrainingData, plan_source
from seuil.training.unsealed import settle

SAMPLE_ROWS = (10_000, 100_000)  # the fewest and the most of each zone
_SAMPLE_BYTES = 50_000_000
_ONE_PROCESS = 2.5  # samples: so few rows are trained on in one process


def train_on_cluster(
    data: Data | None, options: TrainOptions, like: FittedModel | None, cluster: Cluster
) -> FittedModel:
    """Train a model on files that the workers read. Few rows are trained on in this process, with a note."""
    options.check()
    _check_offered(options)
    if data is None:
        raise SeuilError("cluster_needs_files")
    reading = options.reading if like is None else like.reading_like(options.reading)
    with tables_on_cluster(data, reading, None, cluster) as tables:
        if names_documents(tables.head) or tables.head.has(CHOSEN):
            raise SeuilError("cluster_needs_files")
        warnings = WarningLog()
        with progress.stage(say("stage_labels")):
            census, target, plan = _census(tables, options, like, warnings)
        size = int(np.clip(_SAMPLE_BYTES / census.row_bytes, *SAMPLE_ROWS))
        if census.rows > _ONE_PROCESS * size:
            return _train(tables, census, target, plan, size, options, like, warnings)
    model = train_model(data, options, like)
    return replace(model, validation=model.validation.with_warnings(say("cluster_not_needed", rows=census.rows)))


def _check_offered(options: TrainOptions) -> None:
    model, split, extras = options.model, options.split, options.extras
    given = {
        "time": split.time,
        "ordered": split.ordered or None,
        "validation": split.validation,
        "classes": extras.classes,
        "unlabelled": extras.unlabelled,
        "corrections": extras.corrections,
        "documents": options.columns.documents,
        "embeddings": model.encoder_name,
        "hidden": model.hidden,
    }
    for name, value in given.items():
        if value is not None:
            raise SeuilError("cluster_lacks_option", option=name)
    if model.algorithm not in ("auto", "linear", "trees"):
        raise SeuilError("cluster_lacks_algorithm", name=model.algorithm)
    if model.algorithm == "linear" and listed(model.monotone):
        raise SeuilError("cluster_monotone_needs_trees")


def _census(
    tables: Tables, options: TrainOptions, like: FittedModel | None, warnings: WarningLog
) -> tuple[Census, Target, ColumnPlan]:
    """The first row cannot tell whether cells list labels, nor what separates them. If they do, count again."""
    first, _ = plan_source(Source(tables.head, None, options.labels.target), options, like, WarningLog())
    first = replace(first, separator=options.labels.label_separator)
    census = Census.of(tables, first)
    target, plan = plan_source(Source(census.drawn, None, options.labels.target), options, like, warnings)
    return census if target == first else Census.of(tables, target), target, plan


def _train(
    tables: Tables,
    census: Census,
    target: Target,
    plan: ColumnPlan,
    size: int,
    options: TrainOptions,
    like: FittedModel | None,
    warnings: WarningLog,
) -> FittedModel:
    from seuil.training.cluster.fit import ClusterFit  # late, since it loads Dask

    assert census.labels is not None
    labels = tables.respelt(census.labels, [] if like is None else list(map(str, like.space.classes)), warnings)
    zones, means = _zones(census, labels, target, plan, size, options, like, warnings)
    zoned = tables.map_labelled(target, zones.read)
    with progress.stage(say("stage_sampling")):
        sampled = Sample.of(zoned, zones.split, means, census.starts)
    sample = sampled.state
    assert sample is not None, "the census found rows"
    table, split = sample.table_and_split(tables.source, bool(options.decisions.objective.promises))

    rows, _ = LabelledRows.read(table, target, warnings, zones.spellings, to_learn=True)
    data = TrainingData(rows, plan, None, None, None, Selection.of(table), ())
    own_warnings = WarningLog()
    unsealed = settle(data, Survey(data), split, [], options, like, own_warnings)
    warnings.extend(warning for warning in own_warnings if not warning.code.startswith("stray_in"))  # a pass counts all
    features, space, weights = unsealed.features, unsealed.space, unsealed.learnt.weights
    reader = ShardReader(features, space, target, 1.0 if weights is None else float(weights.mean()))
    with progress.stage(say("stage_encoding")):
        counted = zoned.map(reader.read).reduce(reader.count)
        assert counted.state is not None, "the sample has rows to learn from"
        monotone = signs_by_position(plan.monotone, features, space)
        extras = Extras(None, [], None, None, False)
        learnt = Learnt(unsealed.learnt, space, features, unsealed.cells, split, None, monotone, extras)
        encoder = Encoder.fit(features, unsealed.cells, space.outputs, counts=counted.state)
        examples, dates = encoded_examples(learnt, encoder, warnings)
    warnings.extend(tables.restated(counted.warnings))

    count, seed = counted.state.rows, options.decisions.seed
    shards, share = zoned.map(reader.unchecked().read), sample.zone_rows[VALIDATION] / count
    fit = ClusterFit(shards, count, share, census.row_bytes, examples, split.folds[0], seed, warnings)
    found = fit.search(options.model.algorithm, model_request(options.model, warnings))
    fitted = as_cross_fit(learnt, examples, dates, found)
    warnings.append(say("cluster_trained", sample=len(split.learnt), rows=count))
    model = assemble_model(data, unsealed, learnt, fitted, sample.known_rows(means), options, like, warnings)
    return _with_all_rows(model, sample)


def _zones(
    census: Census,
    labels: LabelCounts,
    target: Target,
    plan: ColumnPlan,
    size: int,
    options: TrainOptions,
    like: FittedModel | None,
    warnings: WarningLog,
) -> tuple[Zones, ColumnMeans]:
    """The split, which is an older model's if it has one; and the columns whose means will tell the file."""
    drawn, _ = LabelledRows.read(census.drawn, target, WarningLog(), list(labels.truth), to_learn=True)
    share, seed = options.split.sealed_share, options.decisions.seed
    split = choose_split(drawn.table, find_roles(drawn.table, plan), target, census.rows, share, seed)
    reader = CellReader(drawn.table)
    if like is not None:
        old = like.known_rows.hash_split
        if old is not None and old.fits(reader) and like.target.groups == target.groups:
            split = replace(old, rows=split.rows, sealed_share=share)
        else:
            warnings.add("cluster_new_split")
    if split.by_line and split.unit is None and share:
        warnings.add("cluster_split_by_line")
    if split.unit is not None and split.unit.role != "text" and not (target.groups or target.id) and share:
        warnings.add("cluster_split_by_column", name=split.unit.name)
    promised = bool(options.decisions.objective.promises)
    return Zones.of(split, target, labels, size, promised), ColumnMeans.of(
        reader, split.content, label_hashes(drawn.labels)
    )


def _with_all_rows(model: FittedModel, sample: Sample) -> FittedModel:
    """A model that tells the sizes of all the rows, in place of the sample's."""
    assert model.validation.training is not None
    assert sample.unsealed_labels is not None
    training, sizes = model.validation.training.copy(), sample.zone_rows.tolist()
    counts = sample.unsealed_labels.amounts(model.space)[0].astype(np.int64).tolist()
    training["class_counts"] = dict(zip(map(str, model.space.classes), counts, strict=True))
    training["split"] = {**training["split"], "learnt": sizes[LEARNT] + sizes[VALIDATION], "sealed": sizes[SEALED]}
    return replace(model, validation=replace(model.validation, training=training), data_digest=f"{sample.digest:016x}")
