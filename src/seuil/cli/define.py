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
    from seuil.report.term_search import find_term

    if flashcards is not None:
        with replacing(flashcards) as file:
            file.write(glossary.as_flashcards(output.lang).encode())
        output.tell(say("cards_saved", count=len(terms(output.lang)), path=flashcards))
    if term:
        key, its_lang = find_term(" ".join(term), output.chosen_lang)
        found = glossary.entry(key, output.chosen_lang or its_lang or output.lang)
        typer.secho(f"{found.title} ({found.keyword})" if found.keyword else found.title, bold=True)
        typer.echo("\n".join([found.meaning, *(f"\n{label}\n  {text}" for label, text in found.parts())]))
    elif flashcards is None:
        for found in (glossary.entry(key, output.lang) for key in terms(output.lang)):
            typer.echo(f"{found.name:<40}{found.keyword or ''}".rstrip())
