"""No option loses a value by being repeated."""

from pathlib import Path

import polars as pl
import pytest
import typer
from samples import binary_scores
from typer.main import get_command

import seuil
from seuil.cli import app

COMMANDS = get_command(app).commands
OPTIONS = [
    pytest.param(command, option, id=f"{name} {option.opts[0]}")
    for name, command in COMMANDS.items()
    for option in command.params
    if option.param_type_name == "option"
]


def parsed(command, option, *arguments):
    """An option's value, on a command line that has all else that is required."""
    required = [other for other in command.params if other.required and other is not option]
    words = [word for other in required for word in [*other.opts[: other.param_type_name == "option"], "x"]]
    return command.make_context(command.name, [*words, *arguments]).params[option.name]


@pytest.mark.parametrize(("command", "option"), OPTIONS)
def test_every_option_keeps_both_values_or_refuses_them(command, option, capsys):
    flag = option.opts[0]
    if option.multiple or flag == "--by":
        assert list(parsed(command, option, flag, "1", flag, "2")) == ["1", "2"]
        return
    once, other = ([flag], option.secondary_opts) if option.is_flag else ([flag, "1"], [f"{flag}=2"])
    assert parsed(command, option, *once, *once) == parsed(command, option, *once)
    if other:
        with pytest.raises(typer.Exit) as stop:
            parsed(command, option, *once, *other, *once)
        said = capsys.readouterr().err
        assert (stop.value.exit_code, flag in said, "Keep one" in said) == (2, True, True)


def test_values_are_compared_as_what_they_mean_and_not_taken_for_flags():
    command = COMMANDS["evaluate"]
    beta, positive = (next(option for option in command.params if option.name == n) for n in ("beta", "positive"))
    assert parsed(command, beta, "--beta", "2", "--beta", "2.0") == 2
    assert parsed(command, positive, "--positive", "--positive") == "--positive"


@pytest.fixture
def tune(cli):
    truth, scores = binary_scores(200)
    pl.DataFrame({"y": truth.astype(int), "p": scores}).write_csv("s.csv")
    return lambda *options, code=0: cli(
        "tune", "s.csv", "--target", "y", "--score", "p", "--out", "m.seuil", "--json", *options, code=code
    )


@pytest.mark.parametrize(
    ("flag", "apart", "together"),
    [
        ("--costs", ["fp=1,5", "fn=5;fp=1,5"], "fp=1.5,fn=5"),
        ("--gains", ["tp=9", "fp=-1"], "tp=9,fp=-1"),
        ("--prevalence", ["0=0.9", "1=0.1"], "0=0.9,1=0.1"),
    ],
)
def test_pairs_add_up(tune, flag, apart, together):
    assert tune(flag, apart[0], flag, apart[1]) == tune(flag, together)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--costs fp=1,fn=5 --costs fp=2", '"fp" two values, "1" and "2"'),
        ("--costs fp=1,fp=2", "each name once"),
        ("--costs fp=1,FP=2", "each name once"),
        ("--prevalence 1=0.1,1=0.2", "each name once"),
        ("--costs fp=1 --costs fn=5.csv", "takes one value"),
        ("--seed 1 --lang fr --seed 2", "--seed attend une seule valeur"),
    ],
)
def test_what_cannot_add_up_is_refused(tune, options, words):
    Path("fn=5.csv").touch()
    assert words in tune(*options.split(), code=2).stderr


def test_a_column_has_one_type(cli, tune):
    types = ("--type", "p=text", "--type", "P=number")
    assert "two values" in cli("train", "s.csv", "--target", "y", "--out", "m.seuil", *types, code=2).stderr


def test_no_compared_model_takes_the_place_of_another(cli, tune):
    models = ("--score", "p", "--score", "y", "--predicted", "y")
    assert '"y" names a model in more than one' in cli("compare", "s.csv", "--target", "y", *models, code=2).stderr


@pytest.mark.parametrize("command", ["evaluate", "test"])
def test_by_gives_the_slices_of_each_column_as_it_would_alone(cli, command):
    truth, scores = binary_scores(200)
    columns = {"zone": ["a", "b"] * 100, "tier": ["a", "a", "c", ""] * 50}
    pl.DataFrame({"y": truth.astype(int), "p": scores} | columns).write_csv("s.csv")
    seuil.tune({"y": [0, 1] * 50, "p": [0.2, 0.8] * 50}, "y", score="p").save("m.seuil")
    start = ["m.seuil", "s.csv"] if command == "test" else ["s.csv", "--target", "y", "--score", "p"]

    def slices(*columns):
        found = cli(command, *start, "--json", *(f"--by={name}" for name in columns))["slices"]
        return {name: part["confusion"] for name, part in found.items()}

    alone = {f"{name}={value}": part for name in ("zone", "tier") for value, part in slices(name).items()}
    assert slices("zone", "tier") == alone
    assert set(alone) == {"zone=a", "zone=b", "tier=a", "tier=c", "tier="}
