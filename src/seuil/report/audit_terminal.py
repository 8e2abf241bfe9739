"""The result of `audit` as text for a terminal."""

from seuil.messages import say
from seuil.report.console import Page
from seuil.report.sentences import Json

_EXCERPT = 50
_SHOWN_CONFLICTS = 5


def show_audit(page: Page, result: Json) -> None:
    """How many labels are wrong, the likeliest of them, then conflicts and twin classes."""
    page.line(say("audit_estimate", **result), "bold")
    if result["sealed"]:
        page.line(say("audit_sealed", count=result["sealed"]))
    if shown := [row for row in result["suspects"] if "text" in row and row["p_wrong"] is not None]:
        page.section(say("title_suspects"))
        titles = [say(f"column_{name}") for name in ("row_number", "excerpt", "label", "suggested", "p_wrong")]
        page.table(titles, [_cells(page, row) for row in shown], left=4)
    if conflicts := result["conflicts"]:
        lines = [say("conflict_rows", rows=list(map(str, rows))) for rows in conflicts[:_SHOWN_CONFLICTS]]
        page.section(say("title_conflicts", count=len(conflicts)), lines)
    if twins := result["twin_classes"]:
        page.section(say("title_twin_classes"), [say("twin_classes", **twin) for twin in twins])


def _cells(page: Page, row: Json) -> list[str]:
    text = row["text"] if len(row["text"]) <= _EXCERPT else row["text"][:_EXCERPT] + "…"
    labels = (
        " | ".join(map(str, own)) if isinstance(own, list) else str(own) for own in (row["label"], row["suggested"])
    )
    return [str(row["row"]), text, *labels, page.number(row["p_wrong"], ".0%")]
