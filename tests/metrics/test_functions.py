import doctest
import inspect
import pickle
import re
import typing

import pytest

from seuil import SeuilWarning, metrics
from seuil.arrays import Average
from seuil.messages import AVERAGES
from seuil.metrics.catalog import CATALOG
from seuil.metrics.figures import figures_of
from seuil.metrics.functions import MetricAliases, MetricFunction

KEYWORDS = {*inspect.signature(MetricFunction.__call__).parameters, *MetricAliases.__annotations__} - {"aliases"}
every_function = pytest.mark.parametrize("name", metrics.__all__)


def test_every_metric_that_needs_neither_costs_nor_review_is_a_real_name():
    expected = sorted(name for name, metric in CATALOG.items() if metric.needs not in ("costs", "review"))
    assert metrics.__all__ == expected
    assert [vars(metrics)[name].__name__ for name in expected] == expected
    assert "__getattr__" not in vars(metrics)


@every_function
def test_a_function_is_pickled_by_its_public_name(name):
    function = getattr(metrics, name)
    assert (function.__module__, function.__qualname__) == ("seuil.metrics", name)
    assert pickle.loads(pickle.dumps(function)) is function


@every_function
def test_the_example_in_a_docstring_gives_the_value_that_it_shows(name):
    example = doctest.DocTestParser().get_doctest(getattr(metrics, name).__doc__, {}, name, None, 0)
    assert example.examples[-1].want
    assert doctest.DocTestRunner(verbose=False).run(example).failed == 0


@every_function
def test_a_docstring_gives_the_formula_and_describes_each_parameter(name):
    function = getattr(metrics, name)
    assert function.__doc__.startswith(CATALOG[name].formula.__doc__)
    section = function.__doc__.split("Parameters\n----------\n")[1].split("\n\n")[0]
    described = re.findall(r"^(\S+)\n    \S", section, re.MULTILINE)
    assert described == ["**aliases" if own == "aliases" else own for own in inspect.signature(function).parameters]


@every_function
def test_a_docstring_offers_the_averages_that_the_metric_has(name):
    figures = [figure for task in CATALOG[name].tasks for figure in figures_of(task).values()]
    existing = {figure.average for figure in figures if figure.metric.name == name} - {None}
    assert {average for average in AVERAGES if f'"{average}"' in getattr(metrics, name).__doc__} == existing


@pytest.mark.parametrize(
    ("wrong", "right"),
    [("averge", "average"), ("weight", "weights"), ("sample_weights", "sample_weight"), ("predict", "predicted")],
)
def test_a_misspelt_keyword_is_named_with_the_nearest_right_one(wrong, right):
    with pytest.raises(TypeError, match=rf"f1\(\).* no argument '{wrong}'\. Did you mean \W?{right}\W?\?"):
        metrics.f1([0, 1], [0, 1], **{wrong: None})


@pytest.mark.parametrize("keyword", sorted(KEYWORDS - {"self", "truth", "predicted"}))
def test_every_keyword_can_be_suggested(keyword):
    with pytest.raises(TypeError, match=rf"Did you mean \W?{keyword}\W?\?"):
        metrics.roc_auc([0, 1], [0.2, 0.7], **{f"{keyword}_": None})


def test_a_keyword_that_resembles_none_gets_the_choices():
    with pytest.raises(TypeError, match=r"no argument 'zzz'\. The choices are \W?scores"):
        metrics.roc_auc([0, 1], [0.2, 0.7], zzz=1)


def test_a_call_without_answers_says_which_kind_is_missing():
    with pytest.raises(TypeError, match="was given no scores"):
        metrics.roc_auc([0, 1])


def test_a_warning_points_at_the_callers_line():
    with pytest.warns(SeuilWarning) as caught:
        metrics.precision([0, 1], [0, 0])
    assert caught[0].filename == __file__


def test_the_average_type_lists_every_average():
    assert typing.get_args(Average) == AVERAGES
