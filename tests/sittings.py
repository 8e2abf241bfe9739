"""A person who knows every label, at the labelling page and in a review sheet."""

import secrets
from contextlib import contextmanager

import openpyxl

from seuil.errors import WarningLog
from seuil.io.table import ReadOptions
from seuil.labelling.draws import PACE_FOR_A_PROMISE, USUAL_PACE
from seuil.labelling.heap import read_heap
from seuil.labelling.journal import Journal
from seuil.labelling.session import Session, journal_path
from seuil.labelling.tutor import Tutor
from seuil.pipeline.target import LabelOptions
from seuil.training.decision_stage import DecisionOptions
from seuil.training.options import ColumnOptions, ExtraOptions, ModelOptions, SplitOptions, TrainOptions


class Sitting:
    """A session whose tutor studies when it is told to, so that a run can be repeated."""

    def __init__(self, session, tutor, warnings):
        self.session, self.tutor, self.warnings = session, tutor, warnings

    def answer(self, row, labels, group=()):
        session, labels = self.session, [labels] if isinstance(labels, str) else labels
        earlier = session.answers.by_key.get(session.keys[row])
        seen, keys = earlier.number if earlier else 0, [session.keys[own] for own in group]
        session.answer(secrets.token_hex(), session.keys[row], labels, seen, keys)

    def label(self, truth, count, study_every=10):
        """Answer so many questions, and give their rows."""
        rows = []
        for step in range(count):
            if step % study_every == 0 and self.tutor:
                self.session.hear(self.tutor.questions(self.session.labelled()))
            if (question := self.session.question()) is None:
                break
            self.answer(question.row, truth[question.row])
            rows.append(question.row)
        return rows

    def measure(self):
        self.session.hear(self.tutor.measure(self.session.labelled()))
        return self.session.measure


@contextmanager
def sitting(data, out, classes=None, *, require=None, embeddings=None, seed=0, **labels):
    options = TrainOptions(
        LabelOptions(**labels),
        DecisionOptions(require=require),
        ModelOptions(embeddings=embeddings),
        *(ColumnOptions(), SplitOptions(), ReadOptions(), ExtraOptions(classes)),
    )
    warnings = WarningLog()
    heap, journal = read_heap(data, options, warnings), Journal(journal_path(out))
    try:
        session = Session(heap, journal, out, PACE_FOR_A_PROMISE if require else USUAL_PACE, seed, warnings)
        yield Sitting(session, None if heap.queue else Tutor.of(heap, session.draws, options, warnings), warnings)
    finally:
        journal.close()


@contextmanager
def in_excel(path):
    """The rows of a review sheet, each as its cells by heading. The workbook is saved at the end."""
    book = openpyxl.load_workbook(path)
    _, headings, *rows = book.worksheets[0].iter_rows()
    yield [{heading.value: cell for heading, cell in zip(headings, row, strict=True)} for row in rows]
    book.save(path)


def answer_sheet(path, truth):
    """Give each row of an English sheet its label, and return those rows' indices."""
    with in_excel(path) as rows:
        for row in rows:
            row["Your answer"].value = truth[row["Row"].value - 1]
    return [row["Row"].value - 1 for row in rows]
