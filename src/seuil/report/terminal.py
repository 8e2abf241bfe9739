"""Results as text for a terminal: the answer in about thirty lines, or on request every figure."""

import io

from rich.console import Console

from seuil.messages import say
from seuil.report import figures_terminal, model_terminal, sentences
from seuil.report.audit_terminal import show_audit
from seuil.report.console import Page
from seuil.report.sentences import Json
from seuil.report.words import Words


def as_text(result: Json, words: Words, verbose: bool) -> str:
    """A result as plain text, with its warnings."""
    text = io.StringIO()
    page = Page(Console(file=text, width=110), words, verbose=verbose)
    show(page, result)
    if warnings := untold_warnings(result):
        page.section(say("title_warnings"), warnings)
    return "\n".join(line.rstrip() for line in text.getvalue().strip().splitlines())


def show(page: Page, result: Json) -> None:
    """Write any result, but of its warnings only those that must come first."""
    for warning in result["warnings"]:
        if warning["code"] in sentences.HEADLINE_WARNINGS:
            page.line(warning["message"], "bold red")
    if result.get("result") == "explanation":
        model_terminal.show_explanation(page, result)
    elif result.get("result") == "monitoring":
        model_terminal.show_monitoring(page, result)
    elif result.get("result") == "audit":
        show_audit(page, result)
    elif "differences" in result:
        figures_terminal.show_comparison(page, result)
    else:
        figures_terminal.show_evaluation(page, result)


def untold_warnings(result: Json) -> list[str]:
    """The warnings that `show` leaves to its caller."""
    others = sentences.other_warnings(result)
    return [warning["message"] for warning in others if warning["code"] not in sentences.HEADLINE_WARNINGS]
