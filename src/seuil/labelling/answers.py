"""The classes and the answers, as the events of a journal leave them.

An event is one of these, and this is part of the journal's format:

- `{"do": "answer", "labels": [...], "items": [{"key": ..., "way": ..., "cells": {...}}]}`, with null labels for a skip;
- `{"do": "add", "name": ...}`;
- `{"do": "rename", "name": ..., "to": ...}`, which merges two classes if `to` is one already;
- `{"do": "undo", "number": ...}`, which cancels an earlier event.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from seuil.io.class_lists import ListedClass
from seuil.labelling.journal import Event


@dataclass(frozen=True)
class Answer:
    """One item's labels, or None if it was skipped."""

    labels: tuple[str, ...] | None
    way: str  # how the item was chosen; empty if it came with its label
    number: int = 0  # of the event that gave it
    cells: Mapping[str, str | None] | None = None  # by which it stays in the output if it leaves the data


class Answers:
    """`by_key` has the latest answer last."""

    def __init__(
        self, classes: Iterable[ListedClass], given: Mapping[str, Answer], events: Mapping[int, Event]
    ) -> None:
        self._first_classes, self._given, self._events = list(classes), given, dict(events)
        self._replay()

    @property
    def last(self) -> tuple[int, Event] | None:
        """The event that would be undone, with its number."""
        return (self._standing[-1], self._events[self._standing[-1]]) if self._standing else None

    @property
    def latest_number(self) -> int:
        """The number of the latest event, undone or not; 0 if there is none."""
        return max(self._events, default=0)

    def until(self, number: int) -> "Answers":
        """The answers as they were after that event."""
        return Answers(self._first_classes, self._given, {n: own for n, own in self._events.items() if n <= number})

    def add(self, number: int, event: Event) -> None:
        """Take the journal's new event into account."""
        self._events[number] = event
        if event["do"] == "undo":
            self._replay()
        else:
            self._apply(number, event)

    def _replay(self) -> None:
        self.classes = {entry.name: entry for entry in self._first_classes}
        self.by_key = dict(self._given)
        self._standing: list[int] = []
        undone = {event["number"] for event in self._events.values() if event["do"] == "undo"}
        for number, event in self._events.items():
            if event["do"] != "undo" and number not in undone:
                self._apply(number, event)

    def _apply(self, number: int, event: Event) -> None:
        self._standing.append(number)
        if event["do"] == "answer":
            labels = None if event["labels"] is None else tuple(event["labels"])
            for name in labels or ():
                self.classes.setdefault(name, ListedClass(name))
            for item in event["items"]:
                self.by_key.pop(item["key"], None)
                self.by_key[item["key"]] = Answer(labels, item["way"], number, item["cells"])
        elif event["do"] == "add":
            self.classes.setdefault(event["name"], ListedClass(event["name"]))
        elif event["name"] in self.classes:
            self._rename(event["name"], event["to"])

    def _rename(self, name: str, to: str) -> None:
        old = self.classes[name]
        if (kept := self.classes.get(to)) is None:
            entries = [replace(old, name=to) if own is old else own for own in self.classes.values()]
        else:
            description = "\n".join(filter(None, (kept.description, old.description)))
            merged = ListedClass(to, description, kept.examples + old.examples)
            entries = [merged if own is kept else own for own in self.classes.values() if own is not old]
        self.classes = {entry.name: entry for entry in entries}
        for key, answer in self.by_key.items():
            if answer.labels and name in answer.labels:
                labels = sorted({to if label == name else label for label in answer.labels})
                self.by_key[key] = replace(answer, labels=tuple(labels))
