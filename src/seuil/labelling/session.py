"""A sitting at the labelling page: what to ask next, and what becomes of each answer."""

import secrets
import threading
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from seuil.arrays import Bools
from seuil.errors import SeuilError, WarningLog
from seuil.io.class_lists import ListedClass, class_key
from seuil.io.selection import CHOSEN, GROUP, HELD_BACK, MODEL, RANDOM
from seuil.io.table import cell_text
from seuil.labelling.answers import Answer, Answers
from seuil.labelling.draws import PACE_FOR_A_PROMISE, Draws, Pace, reserved_share
from seuil.labelling.heap import Heap
from seuil.labelling.journal import Event, Journal
from seuil.labelling.labels_file import LabelsFile
from seuil.labelling.tutor import Labelled, Measure, News, Question
from seuil.messages import Message, say

_NAME_CHARACTERS = 200


def journal_path(out: Path) -> Path:
    """Where the answers behind an output are kept."""
    return out.with_name(f"{out.name}.journal")


class Session:
    """Whoever calls it from several threads holds its `lock`. A request that is sent twice is carried out once."""

    def __init__(self, heap: Heap, journal: Journal, out: Path, pace: Pace, seed: int, warnings: WarningLog) -> None:
        self.heap, self.lock, self.only_draws = heap, threading.RLock(), False
        self.on_change: Callable[[Labelled], None] = lambda labelled: None
        self.measure: Measure | None = None
        self.curve: list[list[int]] = journal.get("curve", [])  # labels, measured items, right ones
        self.problems: dict[str, Message] = {}  # that last: of the `output`, or of the `tutor`
        self._journal, self._pace = journal, pace
        self._questions: dict[int, Question] | None = None  # by row, best first; None until the tutor has some
        self._current: Question | None = None

        start = self._start(seed)
        hashes = heap.keys(start["identity"])
        self.keys = [f"k{key:016x}" for key in hashes.tolist()]
        self.row_of = {key: row for row, key in enumerate(self.keys)}
        self.draws = Draws.of(hashes, start["reserved"], start["seed"])
        given = {self.keys[row]: Answer(tuple(own), self._way_in_queue(row) or "") for row, own in heap.given.items()}
        classes = [ListedClass(own["name"], own["description"], tuple(own["examples"])) for own in start["classes"]]
        self._listed = {own.name for own in classes}
        self.answers = Answers(classes, given, journal.events())
        self._check_heap(warnings)
        self.file = LabelsFile(out, heap, self.row_of)
        self._take_back_edits(warnings)
        journal.set("start", start)
        self._write()

    @property
    def pace(self) -> Pace:
        """That of the options, unless the person has asked for nothing but draws."""
        return replace(PACE_FOR_A_PROMISE, random=1.0) if self.only_draws else self._pace

    def counts(self) -> Counter[str]:
        """How many items have a label, by how they were chosen."""
        return Counter(answer.way for answer in self.answers.by_key.values() if answer.labels is not None)

    def unanswered(self) -> Bools:
        """The rows that were neither labelled nor skipped."""
        flags = np.ones(len(self.heap), np.bool_)
        flags[[self.row_of[key] for key in self.answers.by_key if key in self.row_of]] = False
        return flags

    def labelled(self) -> Labelled:
        """What the tutor may know, which is nothing of the items that are held back."""
        known = {self.row_of[k]: a for k, a in self.answers.by_key.items() if k in self.row_of and a.way != HELD_BACK}
        labels = {row: answer.labels for row, answer in known.items() if answer.labels is not None}
        shown = [row for row in labels if known[row].way == RANDOM]
        used = {name for own in labels.values() for name in own}
        held_back = {name for a in self.answers.by_key.values() if a.way == HELD_BACK for name in a.labels or ()}
        hidden = held_back - used - self._listed
        classes = [own for name, own in self.answers.classes.items() if name not in hidden]
        return Labelled(classes, labels, shown, self.unanswered() & ~self.draws.reserved, self.counts().total())

    def hear(self, news: News) -> None:
        """Take the tutor's new questions, its new measure, or its trouble."""
        with self.lock:
            if isinstance(news, Message):
                self.problems["tutor"] = news
            elif isinstance(news, Measure):
                self.measure = news
                point = [[news.labels, news.items, news.right]] if news.items else []
                self.curve = [own for own in self.curve if own[0] < news.labels] + point
                try:
                    self._journal.set("curve", self.curve)
                except SeuilError as error:
                    self.problems["tutor"] = error.message
            else:
                self._questions = {question.row: question for question in news}
                self.problems.pop("tutor", None)

    def question(self) -> Question | None:
        """The item to show. It stays the same until it is answered, so a reload or a second tab shows it too."""
        free = self.unanswered()
        if self._current is None or not free[self._current.row]:
            self._current = self._next(free)
        if self._current is None:
            return None
        return replace(self._current, group=tuple(row for row in self._current.group if free[row]))

    def is_drawn(self, row: int) -> bool:
        """Whether a row is one of those that measure the model, and so is shown with no suggestion."""
        return self.heap.queue is None and bool(self.draws.reserved[row]) and row not in self.heap.given

    def answer(self, token: str, key: str, labels: Sequence[str] | None, seen: int, group: Sequence[str] = ()) -> None:
        """Label an item and those of its `group`, or skip it. `seen` numbers the answer that the page knew."""
        if self._journal.has(token):
            return
        if key not in self.row_of:
            raise SeuilError("item_unknown")
        if labels is not None:
            labels = sorted(set(labels))
            if unknown := [name for name in labels if name not in self.answers.classes]:
                raise SeuilError("class_unknown", name=unknown[0])
            if len(labels) != 1 and not self.heap.multilabel:
                raise SeuilError("one_label_needed")
        earlier = self.answers.by_key.get(key)
        if earlier is not None and earlier.labels == (None if labels is None else tuple(labels)):
            return
        if earlier is not None and earlier.number != seen:
            raise SeuilError("answered_elsewhere", labels=list(earlier.labels or ["–"]))
        row, free = self.row_of[key], self.unanswered() & ~self.draws.reserved
        others = [own for own in dict.fromkeys(group) if own != key and own in self.row_of and free[self.row_of[own]]]
        items = [self._item(key, self._way(row) if earlier is None else earlier.way)]
        items += [self._item(own, GROUP) for own in others if labels is not None]
        self._record(token, {"do": "answer", "labels": labels, "items": items[::-1]})

    def undo(self, token: str, number: int) -> None:
        """Cancel the last thing that was done, if that is the one which the page means. Its item is asked again."""
        if self._journal.has(token):
            return
        if self.answers.last is None or self.answers.last[0] != number:
            raise SeuilError("undo_outdated")
        event = self.answers.last[1]
        self._record(token, {"do": "undo", "number": number})
        if event["do"] == "answer" and (row := self.row_of.get(event["items"][-1]["key"])) is not None:
            self._current = self._asking(row)

    def add_class(self, token: str, name: str) -> None:
        """Add a class, unless it is another spelling of one."""
        if not self._journal.has(token):
            name = _class_name(name)
            if (same := self._class_like(name)) is not None:
                raise SeuilError("class_exists", name=same)
            self._record(token, {"do": "add", "name": name})

    def rename_class(self, token: str, name: str, to: str) -> None:
        """Give a class another name. If that is the name of a class, the two are merged."""
        if not self._journal.has(token):
            if name not in self.answers.classes:
                raise SeuilError("class_unknown", name=name)
            same = to if to in self.answers.classes else self._class_like(_class_name(to))
            to = _class_name(to) if same in (None, name) else same
            if to != name:
                self._record(token, {"do": "rename", "name": name, "to": to})

    def save(self) -> None:
        """Bring the output up to date. If that fails, as when Excel has it open, the page is told."""
        try:
            self._take_back_edits(WarningLog())
            self._write()
            self.problems.pop("output", None)
        except SeuilError as error:
            self.problems["output"] = say("output_not_written", why=error.message)

    def _start(self, seed: int) -> Event:
        """What the first sitting settled for all. Classes that the data or the options now bring are added to it."""
        heap = self.heap
        first = {"identity": heap.identity, "reserved": reserved_share(len(heap)), "seed": seed, "classes": []}
        start: Event = self._journal.get("start", first | {"multilabel": heap.multilabel, "target": heap.target})
        if (start["multilabel"], start["target"]) != (heap.multilabel, heap.target):
            raise SeuilError("journal_other_task", path=self._journal.path, name=start["target"])
        classes = {own["name"]: own for own in start["classes"]}
        for entry in heap.classes:
            if entry.name not in classes or entry.description or entry.examples:
                classes[entry.name] = asdict(entry)
        return start | {"classes": list(classes.values())}

    def _check_heap(self, warnings: WarningLog) -> None:
        answered = [key for key, answer in self.answers.by_key.items() if answer.number]
        if gone := sum(key not in self.row_of for key in answered):
            if gone == len(answered):
                raise SeuilError("journal_other_data", path=self._journal.path, source=self.heap.table.source)
            warnings.add("answered_items_gone", count=gone, source=self.heap.table.source)

    def _next(self, free: Bools) -> Question | None:
        if self.heap.queue is not None:
            return self._asking(int(free.argmax())) if free.any() else None
        drawn = self.draws.first(free & self.draws.reserved).tolist()
        # Until the tutor has something to ask, draws are as good as any item, and they measure too.
        if drawn and (self.pace.is_time_to_draw(self.counts()) or (self._questions is None and not self.problems)):
            return Question(drawn[0])
        picked = next((own for row, own in (self._questions or {}).items() if free[row]), None)
        others = [*self.draws.first(free & ~self.draws.reserved).tolist(), *drawn]
        return picked or (Question(others[0]) if others else None)

    def _asking(self, row: int) -> Question:
        if self.heap.queue is not None:
            return Question(row, tuple(self.heap.queue.likeliest[row]))
        return (self._questions or {}).get(row, Question(row))

    def _way(self, row: int) -> str:
        return self._way_in_queue(row) or (self.pace.way_of_draw(self.counts()) if self.is_drawn(row) else MODEL)

    def _way_in_queue(self, row: int) -> str | None:
        return None if self.heap.queue is None else str(self.heap.queue.cells[CHOSEN][row])

    def _item(self, key: str, way: str) -> Event:
        return {"key": key, "way": way, "cells": self.file.cells.row(self.row_of[key], named=True)}

    def _class_like(self, name: str) -> str | None:
        return next((own for own in self.answers.classes if class_key(own) == class_key(name)), None)

    def _record(self, token: str, event: Event) -> None:
        self.answers.add(self._journal.add(token, event), event)
        self.save()
        self.on_change(self.labelled())

    def _write(self) -> None:
        self.file.write(self.answers)
        self._journal.set("written", {"digest": self.file.digest(), "number": self.answers.latest_number})

    def _take_back_edits(self, warnings: WarningLog) -> None:
        """Labels that someone changed in the output become answers. All do, if the journal was lost."""
        written = self._journal.get("written", {"digest": None, "number": 0})
        if self.file.digest() in (None, written["digest"]):
            return
        is_behind = self.answers.latest_number > written["number"]
        # The file then lacks the last events. What they changed is no edit, be the file from before or after them.
        before = self.answers.until(written["number"]) if is_behind else self.answers
        edits = 0
        for key, found in self.file.read(before, warnings).items():
            now, then = self.answers.by_key.get(key), before.by_key.get(key)
            is_known = any(own is not None and own.labels == found.labels for own in (now, then))
            if not is_known:
                item = {"key": key, "way": (now or found).way, "cells": found.cells}
                event = {"do": "answer", "labels": found.labels and list(found.labels), "items": [item]}
                self.answers.add(self._journal.add(secrets.token_hex(), event), event)
                edits += 1
        if edits:
            warnings.add("edits_taken_back", path=self.file.path, count=edits)


def _class_name(text: str) -> str:
    name = " ".join(cell_text(text).split())
    if not 0 < len(name) <= _NAME_CHARACTERS or not name.isprintable():
        raise SeuilError("bad_class_name", most=_NAME_CHARACTERS)
    return name
