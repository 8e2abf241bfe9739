"""An option that takes one value and is given several. Click would keep the last, and say nothing."""

import copy
import os
from collections.abc import Sequence
from typing import Any

from typer.core import TyperCommand, TyperOption

from seuil.cli.session import Output, reporting_errors
from seuil.errors import SeuilError

_OF_PAIRS = ("costs", "gains", "prevalence")  # their `name=value` pairs may be spread over several uses
_OF_COLUMNS = ("by",)  # one column, or a list of them


class RepeatCheckedCommand(TyperCommand):
    """A command that loses no value of a repeated option. Options that are declared as lists are left alone."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Parse as usual, then settle each option that was given more than once."""
        rest = super().parse_args(ctx, list(args))
        with reporting_errors(Output(asked_lang=ctx.params.get("lang"))):
            for option, values in self._repeated(ctx, args):
                ctx.params[str(option.name)] = _one_value(option, values)
        return rest

    def _repeated(self, ctx: Any, args: list[str]) -> list[tuple[TyperOption, list[Any]]]:
        """The options of one value that were given several times, from a second parse that takes them for lists."""
        collector = copy.copy(self)
        collector.params = [copy.copy(parameter) for parameter in self.params]
        for parameter in collector.params:
            parameter.multiple = isinstance(parameter, TyperOption)
        given, _, _ = collector.make_parser(ctx).parse_args(list(args))
        return [
            (option, [option.process_value(ctx, value) for value in given[str(option.name)]])
            for option in self.params
            if isinstance(option, TyperOption) and not option.multiple and len(given.get(str(option.name), ())) > 1
        ]


def _one_value(option: TyperOption, values: Sequence[Any]) -> Any:
    """The value that an option's uses agree on, or their columns or pairs put together."""
    first, *others = dict.fromkeys(values)
    if not others:
        return first
    if option.name in _OF_COLUMNS:
        return [first, *others]
    name = option.opts[0].removeprefix("--")
    if option.secondary_opts:
        raise SeuilError("options_clash", one=name, other=option.secondary_opts[0].removeprefix("--"))
    if option.name in _OF_PAIRS and all("=" in value and not os.path.exists(value) for value in values):  # noqa: PTH110
        return _joined_pairs(values, name)
    raise SeuilError("option_repeated", option=name, one=first, other=others[0])


def _joined_pairs(texts: Sequence[str], option: str) -> str:
    """`fp=1` and `fn=5` as `fp=1,fn=5`."""
    from seuil.inputs.options import named_values

    pairs: dict[str, str] = {}
    for text in texts:
        for name, value in named_values(text, option).items():
            if pairs.setdefault(name, value) != value:
                raise SeuilError("name_repeated", option=option, name=name, one=pairs[name], other=value)
    return ",".join(f"{name}={value}" for name, value in pairs.items())
