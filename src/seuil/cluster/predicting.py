"""`predict` on a cluster: a file for each of the input's, and on a rerun only those that are missing or outdated."""

import hashlib
import os
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any

import polars as pl

from seuil import progress
from seuil.classifier.answers import beside
from seuil.classifier.drift import Census
from seuil.classifier.intake import documents_in
from seuil.classifier.predicting import Prediction
from seuil.cluster.connection import connected
from seuil.cluster.folding import Sums, fold
from seuil.cluster.parts import Parts
from seuil.errors import SeuilError
from seuil.io.reader import Part
from seuil.io.sources import is_table, named_files
from seuil.io.table import ReadOptions, Table
from seuil.io.writer import FORMATS, write_table
from seuil.messages import Message, merged, say
from seuil.persistence import model_file

# Its files are empty, and their names are digests of what was done: readers of a folder of parts pass over them.
_LEDGER = "_seuil"


def predict_parts(
    run: Prediction, data: Any, options: ReadOptions, out: Path, prefix: str | None, verbatim: bool, cluster: Any
) -> tuple[Message, list[Message]]:
    """Write the parts under a folder. Give an account of what was done, and the warnings."""
    parts, model = Parts.find(data, options), run.model
    out = out.absolute()
    root = Path(data).absolute() if Path(data).is_dir() else _common_folder(parts.files)
    outputs = {part.path: _output(out / part.path.relative_to(root)) for part in parts.files}
    inputs = {part.path.resolve() for part in parts.files}
    inside = Path(data).is_dir() and out.resolve().is_relative_to(root.resolve())
    if inside or any(path.resolve() in inputs for path in outputs.values()):
        raise SeuilError("out_among_inputs", path=out)
    if len(set(outputs.values())) < len(outputs):
        raise SeuilError("outputs_collide", path=out)
    recipe = hashlib.sha256(model_file.to_bytes([model, options, run.explain, run.lang, prefix, verbatim])).hexdigest()
    head = replace(parts.head, warnings=[])
    _, answers = next(replace(run, notes=[], census=Census()).answered([(head, documents_in(model, head))]))
    job = _Job(
        run, replace(parts, files=[]), beside(head, answers, prefix).head(0), out / _LEDGER, recipe, prefix, verbatim
    )
    try:
        for folder in {job.ledger, *(path.parent for path in outputs.values())}:
            folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise SeuilError("cannot_write", path=out, why=error.strerror) from None
    missing = [(part, outputs[part.path]) for part in parts.files if not job.is_done(part, outputs[part.path])]
    total: Sums = {"rows": 0, "review": 0, "warnings": [], "census": {}}
    if missing:
        with connected(cluster), progress.stage(say("stage_predicting")):
            total = fold(job.write, missing)
    _tidy(written := set(outputs.values()))
    warnings = merged([*parts.blank.warnings, *total["warnings"]]) + Census(total["census"]).warnings(model)
    if strays := [str(file.relative_to(out)) for file in named_files(out) if is_table(file) and file not in written]:
        warnings.append(say("stray_outputs", path=out, names=strays))
    done = {
        "parts": len(missing),
        "kept": len(outputs) - len(missing),
        "rows": total["rows"],
        "review": total["review"],
    }
    return say("parts_saved", path=out, **done), warnings


@dataclass(frozen=True)
class _Job:
    run: Prediction
    parts: Parts
    columns: pl.DataFrame  # with no rows, for an empty part
    ledger: Path
    recipe: str
    prefix: str | None
    verbatim: bool

    def write(self, piece: tuple[Part, Path], _turn: int) -> Sums:
        """One part. Columns that its folders name stay in the folders' names."""
        (part, path), run = piece, replace(self.run, notes=[], census=Census())
        before = _identity(part.path)
        batches = run.answered((table, documents_in(run.model, table)) for table in self.parts.batches(part))
        first = next(batches, None)
        frames = (
            (beside(table, answers, self.prefix) for table, answers in chain([first], batches))
            if first
            else [self.columns]
        )
        like: Table = first[0] if first else self.parts.head
        write_table((frame.drop(dict(part.keys), strict=False) for frame in frames), path, like, verbatim=self.verbatim)
        self.mark(before, path).touch()
        return {"rows": run.rows, "review": run.review, "warnings": run.notes, "census": run.census.counts}

    def mark(self, source: str, path: Path) -> Path:
        """The file whose presence says that this very output came from this very input and recipe."""
        return self.ledger / hashlib.sha256(f"{self.recipe} {source} {_identity(path)}".encode()).hexdigest()[:32]

    def is_done(self, part: Part, path: Path) -> bool:
        """Whether an earlier run wrote it."""
        return path.is_file() and self.mark(_identity(part.path), path).exists()


def _identity(path: Path) -> str:
    about = path.stat()
    return ascii((str(path.resolve()), about.st_size, about.st_mtime_ns))


def _common_folder(files: list[Part]) -> Path:
    """Above any folder that names a column."""
    return Path(os.path.commonpath([part.path.parents[len(part.keys)] for part in files]))


def _output(path: Path) -> Path:
    """In the input's format, uncompressed, where seuil writes that format."""
    path = path.with_suffix("") if path.suffix.lower() == ".gz" else path
    added = "" if path.suffix.lower() in FORMATS else ".parquet" if path.suffix.lower() == ".pq" else ".csv"
    return path.with_name(path.name + added)


def _tidy(outputs: set[Path]) -> None:
    """Remove what a killed worker left half written."""
    names = {(path.parent, path.name[:100]) for path in outputs}
    for folder in {path.parent for path in outputs}:
        for leftover in folder.glob(".*.????????.tmp"):
            if (folder, leftover.name[1 : -len(".01234567.tmp")]) in names:
                leftover.unlink(missing_ok=True)
