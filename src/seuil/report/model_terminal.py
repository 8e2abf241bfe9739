"""The results of `explain` and `monitor` as text for a terminal."""

from seuil.messages import say
from seuil.report import model_tables, monitoring_tables, sentences, slice_sentences, tables
from seuil.report.console import Page
from seuil.report.sentences import Json

_SHOWN_EFFECTS = 5
_SHOWN_CLASSES = 8  # of a table of points
_SHOWN_POINTS = 300
_BRIEF_ROWS = 8


def show_explanation(page: Page, result: Json) -> None:
    """The columns by importance, and what weighs most for each class."""
    most = None if page.verbose else _BRIEF_ROWS
    page.section(say("title_model"), [*sentences.model(result), *sentences.calibration(result)])
    if result["explained"]:
        page.section(say("title_importance"), model_tables.how_measured(result))
        page.grid(model_tables.importance(result, page), most=most)
    if page.verbose:
        _show_effects(page, result)
    if strongest := tables.strongest(result, page):
        page.section(say("page_strongest"))
        page.grid(strongest, left=2, most=most)
    page.offer_more()


def _show_effects(page: Page, result: Json) -> None:
    """A linear model's points, or else the effects of the first few columns."""
    points = model_tables.points(result["points"], page)
    if points and len(points.rows) <= _SHOWN_POINTS and len(result["points"]["classes"]) <= _SHOWN_CLASSES:
        page.section(say("title_points"), [say("points_note")])
        page.grid(points, left=2)
    elif result["explained"]:
        drawn = [(name, own) for name, own in result["explained"]["columns"].items() if own["bins"]]
        for name, own in drawn[:_SHOWN_EFFECTS]:
            page.section(say("title_effect", name=name))
            page.grid(model_tables.effects(own, page))


def show_monitoring(page: Page, result: Json) -> None:
    """The verdict and the findings, then the figures."""
    page.line(monitoring_tables.verdict(result), "bold" if result["ok"] else "bold red")
    for finding in result["findings"]:
        page.line(f"  {finding['message']}")
    if groups := monitoring_tables.new_kinds(result):
        page.section(say("title_new_kinds"), [say("new_kinds_note", **result["new_kinds"])])
        for title, examples in groups:
            page.line(f"  {page.words(title)}", "bold")
            for example in examples:
                page.line(f"    {page.words(example)}")
    page.section(say("title_expected", confidence=100 * result["confidence"]), monitoring_tables.notes(result))
    page.grid(monitoring_tables.figures(result, page))
    if page.verbose and (columns := monitoring_tables.columns(result, page)):
        page.section(say("title_against_training"))
        page.grid(columns)
    for key, name in (("periods", "time"), ("slices", "by")):
        if parts := monitoring_tables.parts(result, key, page):
            page.section(say("title_slices", name=result[name]))
            page.grid(parts)
    if gaps := slice_sentences.gaps(result):
        page.section(say("title_gaps"), gaps)
    page.offer_more()
