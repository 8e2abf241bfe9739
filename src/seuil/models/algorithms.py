"""The kinds of model. A new kind is one file with a `search_space` function, and one line in this table."""

from collections.abc import Callable
from typing import Any

from seuil.errors import SeuilError
from seuil.models import linear, mlp, trees
from seuil.models.examples import Examples
from seuil.models.interface import ModelRequest, SearchSpace
from seuil.models.text_learning.candidates import extra_spaces, lacks_rows_of_a_class, svm_spaces

AUTO = "auto"

# By the name that `--algorithm` takes, simplest first. A kind that does not suit the examples gives None to `auto`.
ALGORITHMS: dict[str, Callable[[Examples, ModelRequest], SearchSpace[Any] | None]] = {
    "linear": linear.search_space,
    "mlp": mlp.search_space,
    "trees": trees.search_space,
}


def search_spaces(examples: Examples, algorithm: str, request: ModelRequest) -> dict[str, SearchSpace[Any]]:
    """What to try, by algorithm: the one that is named, or for `auto` all those that suit the examples.

    Descriptions of the classes and unlabelled rows bring candidates of their own, whatever the algorithm.
    """
    names = [algorithm] if request.by_name else list(ALGORITHMS)
    if lacks_rows_of_a_class(examples):  # the others could only learn that it never occurs
        if request.by_name or request.hidden:
            raise SeuilError("listed_class_needs_auto")
        names = []
    spaces: dict[str, SearchSpace[Any] | None] = {} if request.by_name else {**svm_spaces(examples)}
    spaces |= {name: ALGORITHMS[name](examples, request) for name in names}
    return {name: space for name, space in spaces.items() if space is not None} | extra_spaces(examples)
