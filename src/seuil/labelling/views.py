"""What the labelling page shows of a session, as plain values and messages."""

import math
from collections import Counter
from typing import Any

import numpy as np

from seuil.errors import SeuilError
from seuil.inputs.plain_text import without_accents
from seuil.io.document_text import is_document, text_with_lines
from seuil.io.documents import encodable
from seuil.io.selection import FORMER, GROUP, HELD_BACK, MODEL, RANDOM, read_lists
from seuil.io.table import cell_text
from seuil.labelling.session import Session
from seuil.labelling.tutor import Question
from seuil.messages import Message, say
from seuil.metrics.intervals.closed_form import wilson, z_score
from seuil.training.split import LEAST_CALIBRATING, MOST_SEALED_OF_HELD_BACK

_SHOWN_CHARACTERS = 30_000
_EXCERPT = 140
_LEAST_MEASURED = 5
_SMALL_TEST = 100

View = dict[str, Any]


def page_view(session: Session, confidence: float) -> View:
    """The item to answer, the classes, and the figures."""
    question, answers = session.question(), session.answers
    sizes = Counter(name for answer in answers.by_key.values() for name in answer.labels or ())
    return {
        "item": None if question is None else _item(session, question),
        "multilabel": session.heap.multilabel,
        "classes": [
            {"name": name, "about": own.description, "count": sizes[name]} for name, own in answers.classes.items()
        ],
        "undo": None if answers.last is None else answers.last[0],
        **figures_view(session, confidence),
    }


def figures_view(session: Session, confidence: float) -> View:
    """What changes while the tutor works."""
    counts, measure, answers = session.counts(), session.measure, session.answers.by_key.values()
    view: View = {
        "progress": say("page_progress", labels=counts.total(), left=int(session.unanswered().sum())),
        "problems": list(session.problems.values()),
        "measures": session.heap.queue is None,
        "only_draws": session.only_draws,
        "accuracy": None,
        "curve": [
            [labels, *_share(right, items, confidence)]
            for labels, items, right in session.curve
            if items >= _LEAST_MEASURED
        ],
    }
    notes = [
        say(
            "page_ways",
            drawn=counts[RANDOM] + counts[HELD_BACK],
            held_back=counts[HELD_BACK],
            picked=counts[MODEL] + counts[GROUP],
        )
    ]
    if measure is not None and measure.items >= _LEAST_MEASURED:
        value, low, high = _share(measure.right, measure.items, confidence)
        view["accuracy"] = say("page_percent", value=value)
        code = "page_interval_multilabel" if session.heap.multilabel else "page_interval"
        view["interval"] = say(code, low=low, high=high, items=measure.items, confidence=100 * confidence)
    else:
        view["interval"] = say(
            "page_measuring" if counts[RANDOM] >= _LEAST_MEASURED and measure is None else "page_not_measured"
        )
    if skipped := sum(answer.labels is None and answer.way in (RANDOM, HELD_BACK) for answer in answers):
        notes.append(say("page_skipped_draws", count=skipped))
    return view | {"notes": notes, "promise": _promise(session)}


def readiness(session: Session) -> Message | None:
    """What `train` will be able to do with the labels so far."""
    if session.heap.queue is not None:
        return None
    counts, pace = session.counts(), session.pace
    if (lacking := LEAST_CALIBRATING - counts[RANDOM] - counts[""]) > 0:
        more = _rounded(lacking / (1 - pace.held_back) / pace.random)
        return say("too_early_for_figures" if session.heap.has_text else "too_early_to_train", count=more)
    if not counts[""] and counts[HELD_BACK] < _SMALL_TEST:
        return say("final_test_is_small", count=counts[HELD_BACK])
    return None


def item_view(session: Session, key: str) -> View:
    """An item of the history, to correct."""
    if key not in session.row_of:
        raise SeuilError("item_unknown")
    return _item(session, Question(session.row_of[key]))


def history_view(session: Session, search: str, count: int) -> View:
    """The latest answers whose labels or text hold all the words of a search."""
    words, found = _folded(search).split(), list[View]()
    for key, answer in reversed(session.answers.by_key.items()):
        if key in session.row_of:
            row = session.row_of[key]
            cells = ({"": encodable(session.heap.files[row].name)} if session.heap.documents else {}) | _cells(
                session, row
            )
            if all(word in _folded(" ".join([*(answer.labels or ()), *cells.values()])) for word in words):
                if len(found) == count:
                    return {"items": found, "more": True}
                found.append({"key": key, "labels": answer.labels, "text": _excerpt(cells)})
    return {"items": found, "more": False}


def _item(session: Session, question: Question) -> View:
    heap, row = session.heap, question.row
    cells, answer = _cells(session, row), session.answers.by_key.get(session.keys[row])
    file = heap.files[row] if heap.documents else None
    if heap.documents and file is not None:
        cells[heap.documents.text] = text_with_lines(file, cells.get(heap.documents.text, ""))
    former = read_lists(heap.table.take(np.array([row])), FORMER)[0] if heap.queue else None
    if answer is not None:
        why = say("page_why_correct")
    elif heap.queue is not None:
        why = say("page_why_review") if former is None else say("page_why_audit", labels=former or ["–"])
    else:
        why = say("page_why_drawn" if session.is_drawn(row) else "page_why_picked")
    number = heap.table.number(row) if heap.queue is None else heap.queue.numbers[row]
    classes = session.answers.classes
    return {
        "key": session.keys[row],
        "title": f"#{number}" if file is None else encodable(file.name),
        "why": why,
        "drawn": session.is_drawn(row),
        "fields": [
            {"name": name, "value": cell[:_SHOWN_CHARACTERS], "cut": len(cell) > _SHOWN_CHARACTERS}
            for name, cell in cells.items()
        ],
        "original": file is not None and is_document(file),
        "suggested": [name for name in question.likeliest if name in classes],
        "group": [{"key": session.keys[own], "text": _excerpt(_cells(session, own), 600)} for own in question.group],
        "labels": None if answer is None else answer.labels,
        "seen": 0 if answer is None else answer.number,
    }


def _cells(session: Session, row: int) -> dict[str, str]:
    return {name: cell_text(session.heap.table[name][row]) for name in session.heap.shown}


def _excerpt(cells: dict[str, str], length: int = _EXCERPT) -> str:
    text = " · ".join(filter(None, cells.values()))
    return text if len(text) <= length else text[:length] + "…"


def _folded(text: str) -> str:
    return without_accents(text[:_SHOWN_CHARACTERS].casefold())


def _share(right: int, items: int, confidence: float) -> tuple[float, float, float]:
    bounds = wilson(right / items, items, z_score(confidence))
    return right / items, max(0.0, float(bounds.low)), min(1.0, float(bounds.high))


def _promise(session: Session) -> Message | None:
    """About how many more labels it needs, at the pace that items are now drawn."""
    outlook = None if session.measure is None else session.measure.outlook
    if outlook is None or isinstance(outlook, Message):
        return outlook
    pace = session.pace
    lacking = outlook.rows / (1 - MOST_SEALED_OF_HELD_BACK) - session.counts()[HELD_BACK]
    if lacking <= 0:
        return say("page_promise_ready", promise=outlook.promise)
    if lacking / pace.held_back > (session.unanswered() & session.draws.reserved).sum():
        return say("page_promise_heap_small", promise=outlook.promise, rows=_rounded(lacking / pace.held_back))
    more = _rounded(lacking / pace.held_back / pace.random)
    return say("page_promise_needs" if outlook.is_likely else "page_promise_unsure", promise=outlook.promise, rows=more)


def _rounded(count: float) -> int:
    return 10 * math.ceil(count / 10)
