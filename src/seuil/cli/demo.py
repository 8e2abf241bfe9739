"""`demo`: the whole job, on the Wisconsin breast cancer data that scikit-learn ships."""

import shlex
from pathlib import Path

import typer

from seuil.cli.application import app
from seuil.cli.options import LANG, option, takes
from seuil.cli.session import Output
from seuil.errors import write_error
from seuil.messages import number, say

_NEW_ROWS = 5


@takes(option("out", "DIR", "Where to put its files; seuil-demo by default.", Path), LANG)
def demo(output: Output, out: Path = Path("seuil-demo")) -> None:
    """Train, test and predict on real data, showing each command."""
    import polars as pl
    from sklearn.datasets import load_breast_cancer

    from seuil.io.atomic import replacing

    try:
        out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise write_error(out, error) from None
    source = load_breast_cancer()
    frame = pl.DataFrame(source.data, [name.replace(" ", "_") for name in source.feature_names], orient="row")
    names = ("biopsies.csv", "new.csv", "biopsies.seuil", "decisions.csv", "report.html")
    data, new, model, decisions, report = (out / name for name in names)
    with replacing(data) as file:
        file.write(frame.with_columns(diagnosis=source.target_names[source.target])[:-_NEW_ROWS].write_csv().encode())
    with replacing(new) as file:
        file.write(frame[-_NEW_ROWS:].write_csv().encode())
    output.tell(say("demo_intro", path=data))
    for command in (
        ["train", data, "--target", "diagnosis", "--positive", "malignant", "--costs", "fp=1,fn=10", "--out", model],
        ["test", model, data, "--report", report],
        ["predict", model, new, "--out", decisions],
    ):
        arguments = list(map(str, command))
        if output.lang != "en":
            arguments += ["--lang", output.lang]
        typer.secho(f"\n$ seuil {shlex.join(arguments)}", bold=True)
        if code := app(arguments, prog_name="seuil", standalone_mode=False):
            raise typer.Exit(code)
    for decision, chance in pl.read_csv(decisions, columns=["decision", "p_malignant"]).iter_rows():
        typer.echo(f"  {decision:<10} p_malignant = {number(chance, '.4f', output.lang)}")
    output.tell(say("demo_end", path=report))
