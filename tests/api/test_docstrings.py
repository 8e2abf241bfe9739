"""What `help()` and an editor show of each public name."""

import doctest
import inspect
import pydoc
import re
from importlib import import_module
from typing import Any, get_args

import pytest
from surface.listing import MEMBERS, MODULES

import seuil

TOP_LEVEL = {
    f"{module}.{name}": value
    for module in MODULES
    for name in import_module(module).__all__
    if callable(value := getattr(import_module(module), name))
}


def callables():
    """Each public function, constructor and method, with the docstring that speaks of its parameters."""
    for path, value in TOP_LEVEL.items():
        if inspect.isfunction(value):
            yield pytest.param(value, value.__doc__, id=path)
        for member in MEMBERS.get(value.__name__, "").split():
            found = getattr(value, member, None)
            if inspect.isfunction(found) or inspect.ismethod(found):
                yield pytest.param(found, (value if member == "__init__" else found).__doc__, id=f"{path}.{member}")


def described_parameters(docstring):
    section = re.search(r"^Parameters\n-+\n(.*?)(?=^\w+\n-+$|\Z)", inspect.cleandoc(docstring), re.M | re.S)
    return [name.strip("*") for name in re.findall(r"^(\S+)\n {4}\S", section[1], re.M)] if section else []


@pytest.mark.parametrize(("function", "docstring"), list(callables()))
def test_each_parameter_has_a_type_and_a_line_in_the_order_of_the_signature(function, docstring):
    parameters = [
        parameter for parameter in inspect.signature(function).parameters.values() if parameter.name != "self"
    ]
    assert docstring
    assert described_parameters(docstring) == [parameter.name for parameter in parameters]
    for parameter in parameters:
        assert parameter.annotation not in (Any, parameter.empty), parameter.name
        assert Any not in get_args(parameter.annotation), parameter.name


@pytest.mark.parametrize("path", TOP_LEVEL)
def test_the_examples_run(path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    value, runner = TOP_LEVEL[path], doctest.DocTestRunner(verbose=False)
    members = MEMBERS.get(value.__name__, "").split()
    for documented in (value, *(getattr(value, member, None) for member in members)):
        runner.run(doctest.DocTestParser().get_doctest(inspect.getdoc(documented) or "", {}, path, None, 0))
    assert runner.failures == 0
    if inspect.isfunction(value) or "__init__" in members:
        assert runner.tries, "what users call has an example"


def test_help_describes_a_rule():
    shown = pydoc.render_doc(seuil.Rule, renderer=pydoc.plaintext)
    assert all(word in shown for word in ("class Rule", "apply(", "review(", "threshold"))


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda model: model.predict({}, expalin=True), r"predict\(\) .* 'expalin'. Did you mean \"explain\""),
        (lambda model: model.test({}, seperator=";"), r"test\(\) .* 'seperator'. Did you mean \"separator\""),
        (lambda model: seuil.compare_models({}, [model, model], cost=""), r"'cost'. Did you mean \"costs\""),
        (lambda model: seuil.train({}, "y", postive=1), r"train\(\) .* 'postive'. Did you mean \"positive\""),
        (lambda model: seuil.tune({}, "y", _given={}), r"tune\(\) .* '_given'"),
    ],
)
def test_a_misspelt_keyword_is_named(loan_model, call, words):
    with pytest.raises(TypeError, match=words):
        call(loan_model)
