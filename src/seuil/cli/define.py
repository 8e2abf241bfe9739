"""`define`: the glossary."""

from pathlib import Path

import typer

from seuil.cli.options import LANG, argument, option, takes
from seuil.cli.session import Output
from seuil.messages import say, terms


@takes(
    argument("term", "In English or French; without one, the list of terms.", list[str], required=False),
    LANG,
    option("flashcards", "FILE", "Write every term as a deck that Anki imports.", Path),
)
def define(output: Output, term: list[str] | None = None, flashcards: Path | None = None) -> None:
    """Explain a term: its meaning, its formula, when it misleads, and an example."""
    from seuil.io.atomic import replacing
    from seuil.report import glossary

    if flashcards is not None:
        with replacing(flashcards) as file:
            file.write(glossary.as_flashcards(output.lang).encode())
        output.tell(say("cards_saved", count=len(terms(output.lang)), path=flashcards))
    if term:
        key, its_lang = glossary.find(" ".join(term))
        found = glossary.entry(key, output.asked_lang or its_lang or output.lang)
        typer.secho(f"{found.title} ({key})", bold=True)
        typer.echo("\n".join([found.meaning, *(f"\n{label}\n  {text}" for label, text in found.parts())]))
    elif flashcards is None:
        for key, known in terms(output.lang).items():
            typer.echo(f"{key:<22}{known['name']}")
