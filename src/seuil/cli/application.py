"""The Typer application. The package's `__init__` gives it its commands, and `demo` runs some of them."""

import typer

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode="rich")
