"""What `Classifier.export` and the command `export` do."""

from dataclasses import dataclass
from pathlib import Path

from seuil.arrays import ColumnNames
from seuil.errors import SeuilError, WarningLog, check_choice
from seuil.export.exporting import SqlOptions, export_model
from seuil.inputs.options import listed
from seuil.io.atomic import replacing, reserve_destination
from seuil.io.frames import Data
from seuil.io.reader import read_table
from seuil.io.table import ReadOptions
from seuil.messages import LANGUAGES, Message, say
from seuil.pipeline.fitted_model import FittedModel


@dataclass(frozen=True)
class Exported:
    """What to tell the user once an export is written."""

    accounts: list[Message]
    warnings: list[Message]


def write_export(
    model: FittedModel,
    path: Path,
    reading: ReadOptions,
    *,
    dialect: str | None = None,
    table: str | None = None,
    keep: ColumnNames | None = None,
    check: Data | None = None,
    lang: str = "en",
) -> Exported:
    """The file's extension says which runtime it is for. Nothing is written unless the checks pass."""
    check_choice("lang", lang, LANGUAGES)
    of_sql = {
        name: value for name, value in {"dialect": dialect, "table": table, "keep": keep}.items() if value is not None
    }
    if path.suffix.lower() not in (".onnx", ".sql"):
        raise SeuilError("unknown_format", path=path, formats=(".onnx", ".sql"))
    if path.suffix.lower() == ".onnx" and of_sql:
        raise SeuilError("option_of_sql", option=next(iter(of_sql)))
    reserve_destination(path)
    sql = None
    if path.suffix.lower() == ".sql":
        sql = SqlOptions(
            dialect or SqlOptions.dialect, SqlOptions.table if table is None else table, list(map(str, listed(keep)))
        )
    warnings = WarningLog()
    data = None if check is None else read_table(check, warnings, reading)
    export = export_model(model, sql, data, lang, warnings)
    with replacing(path) as file:
        file.write(export.content)

    by_spelling: dict[str, list[str]] = {}
    for own in export.inputs:
        by_spelling.setdefault(own.expects.code, []).append(own.name)
    accounts = [say("export_saved", path=path, kilobytes=-(-len(export.content) // 1_000))]
    for rows, checked in ((say("edge_rows"), export.on_edges), (data and data.source, export.on_data)):
        if checked is not None:
            accounts.append(say("export_checked", engine=export.engine, source=rows, **vars(checked)))
    accounts += [say("export_input", name=names, expects=say(code)) for code, names in by_spelling.items()]
    return Exported([*accounts, say("export_leaves_out")], warnings)
