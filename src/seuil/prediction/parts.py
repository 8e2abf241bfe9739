"""`predict` on a cluster: a file for each of the input's, and on a rerun only those that are missing or outdated."""

import hashlib
import os
from dataclasses import astuple, dataclass
from itertools import chain
from pathlib import Path

import polars as pl

from seuil import progress
from seuil.errors import SeuilError, WarningLog, needing, write_error
from seuil.execution.batches import OnDask, Position
from seuil.execution.tables import Cluster, PartReader
from seuil.io.reader import Part
from seuil.io.sources import is_table, named_files
from seuil.io.writer import FORMATS, write_table
from seuil.messages import Message, say
from seuil.persistence import model_file
from seuil.persistence.overwrite_guard import check_output
from seuil.pipeline.fitted_model import FittedModel
from seuil.pipeline.new_rows import documents_in
from seuil.prediction.run import PredictionRun, PredictionTotals, PredictOptions

# Its files are empty, and their names are digests of what was done: readers of a folder of parts pass over them.
_LEDGER = "_seuil"


def predict_parts(
    model: FittedModel, data: str | Path, options: PredictOptions, out: Path | None, verbatim: bool, cluster: Cluster
) -> tuple[Message, list[Message]]:
    """Write the parts under the folder `out`. Give an account of what was done, and the warnings."""
    with needing("cluster"):
        from seuil.execution.dask_cluster import connected
    if out is None or (out.suffix.lower() in (".csv", ".tsv", ".xlsx", ".jsonl") and not out.is_dir()):
        raise SeuilError("cluster_needs_folder")
    if options.top is not None:
        raise SeuilError("options_clash", one="top", other="cluster")
    out, warnings = out.absolute(), WarningLog()
    files, reader = PartReader.find(data, options.reading, warnings)
    outputs = _outputs(Path(data), files, out)

    first_row = [(reader.head, documents_in(model, reader.head))]
    _, answers = next(PredictionRun(model, options).answer(first_row, WarningLog()))
    settings = hashlib.sha256(model_file.to_bytes([model, astuple(options), verbatim])).hexdigest()
    writer = _PartWriter(model, options, reader, verbatim, answers.head(0), out / _LEDGER, settings)
    try:
        for folder in {writer.ledger, *(path.parent for path in outputs.values())}:
            folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise write_error(out, error) from None

    missing = [(part, outputs[part.path]) for part in files if not writer.is_done(part, outputs[part.path])]
    totals = PredictionTotals(notes=tuple(warnings))
    written = set(outputs.values())
    try:
        if missing:
            with connected(cluster), progress.stage(say("stage_predicting")):
                totals += OnDask.of(missing).reduce(writer.write).state or PredictionTotals()
    finally:
        _remove_leftovers(written)
    told = totals.warnings(model)
    if strays := [str(file.relative_to(out)) for file in named_files(out) if is_table(file) and file not in written]:
        told.append(say("stray_outputs", path=out, names=strays))
    unchanged = len(outputs) - len(missing)
    return say(
        "parts_saved", path=out, parts=len(missing), kept=unchanged, rows=totals.rows, review=totals.review
    ), told


@dataclass(frozen=True)
class _PartWriter:
    """Writes the answers of any one part, and notes in the ledger that it did."""

    model: FittedModel
    options: PredictOptions
    reader: PartReader
    verbatim: bool
    no_rows: pl.DataFrame  # the output's columns, for an empty part
    ledger: Path
    settings: str  # a digest of the model and the options

    def write(self, job: tuple[Part, Path], _: Position) -> PredictionTotals:
        """Write one part. Columns that its folders name stay in the folders' names."""
        part, path = job
        source = _identity(part.path)
        run, warnings = PredictionRun(self.model, self.options), WarningLog()
        tables = self.reader.batches(part, warnings)
        batches = run.answer(((table, documents_in(self.model, table)) for table in tables), warnings)
        first = next(batches, (self.reader.head, self.no_rows))
        frames = (frame.drop(dict(part.keys), strict=False) for _, frame in chain([first], batches))
        write_table(frames, path, first[0], verbatim=self.verbatim)
        try:
            self._mark(source, path).touch()
        except OSError as error:
            raise write_error(self.ledger, error) from None
        return run.totals

    def is_done(self, part: Part, path: Path) -> bool:
        """Whether an earlier run wrote this output from this part."""
        return path.is_file() and self._mark(_identity(part.path), path).exists()

    def _mark(self, source: str, path: Path) -> Path:
        """The file whose presence says that this very output came from this very input, model and options."""
        return self.ledger / hashlib.sha256(f"{self.settings} {source} {_identity(path)}".encode()).hexdigest()[:32]


def _outputs(data: Path, files: list[Part], out: Path) -> dict[Path, Path]:
    """The output of each input file. None may replace an input, or another output."""
    root = data.absolute() if data.is_dir() else _common_folder(files)
    outputs = {part.path: _output(out / part.path.relative_to(root)) for part in files}
    inputs = {part.path.resolve() for part in files}
    inside = data.is_dir() and out.resolve().is_relative_to(root.resolve())
    if inside or any(path.resolve() in inputs for path in outputs.values()):
        raise SeuilError("out_among_inputs", path=out)
    for path in outputs.values():
        check_output(path)
    if len(set(outputs.values())) < len(outputs):
        raise SeuilError("outputs_collide", path=out)
    return outputs


def _identity(path: Path) -> str:
    about = path.stat()
    return ascii((str(path.resolve()), about.st_size, about.st_mtime_ns))


def _common_folder(files: list[Part]) -> Path:
    """The folder that holds all the files, above any folder that names a column."""
    return Path(os.path.commonpath([part.path.parents[len(part.keys)] for part in files]))


def _output(path: Path) -> Path:
    """An output's name: in the input's format, uncompressed, where seuil writes that format, and else as CSV."""
    if path.suffix.lower() == ".gz":
        path = path.with_suffix("")
    if path.suffix.lower() in FORMATS:
        return path
    return path.with_name(path.name + (".parquet" if path.suffix.lower() == ".pq" else ".csv"))


def _remove_leftovers(outputs: set[Path]) -> None:
    """Remove what a worker that was killed or stopped left half written."""
    names = {(path.parent, path.name[:100]) for path in outputs}
    for folder in {path.parent for path in outputs}:
        for leftover in folder.glob(".*.????????.tmp"):
            if (folder, leftover.name[1 : -len(".01234567.tmp")]) in names:
                leftover.unlink(missing_ok=True)
