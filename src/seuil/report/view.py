"""A result's JSON as readers are shown it: with its subject, and in gains if the user stated gains."""

from collections.abc import Mapping
from typing import Any

from seuil.evaluation.subject import Subject
from seuil.messages import Message
from seuil.report.sentences import Json
from seuil.report.words import Words

_FIGURES = ("metrics", "estimated")  # the keys that hold figures by name
_PARTS = ("models", "slices", "periods")  # those that hold a result for each name
_AMOUNTS = ("value", "before", "expected", "model", "constant")  # the values of a message that speaks of a cost


def view(result: Json, subject: Subject, words: Words) -> Json:
    """`result` is the JSON, but with its warnings, findings and verdicts still as messages."""
    if "models" in result:
        result = result | {"costs": result["models"][result["baseline"]].get("costs")}
    gains = subject.get("gains") or (result.get("costs") or {}).get("kind") == "gains"
    as_named = result.get("named_metrics")  # a cost that was asked for by name stays a cost

    def told(message: Message) -> Json:
        inner = message.values["text"] if message.code == "of_model" else message  # it goes by what it says
        return {"code": inner.code, "message": words.words(_in_gains(message) if gains and not as_named else message)}

    shown = (result if as_named else _with_one_stake(result, "gain" if gains else "cost")) | {"subject": subject}
    shown |= {key: list(map(told, result[key])) for key in ("warnings", "findings") if key in result}
    if "verdicts" in result:
        shown["verdicts"] = {name: words.words(verdict) for name, verdict in result["verdicts"].items()}
    return shown


def _with_one_stake(result: Json, stake: str) -> Json:
    """A result that has the cost or the gain, but not both, in all its parts."""
    shown = result | {key: _figures(result[key], stake) for key in _FIGURES if key in result}
    for key in _PARTS:
        if result.get(key):
            shown[key] = {name: _with_one_stake(part, stake) for name, part in result[key].items()}
    shown |= {key: _with_one_stake(result[key], stake) for key in ("validation", "actual") if result.get(key)}
    if "differences" in result:
        shown["differences"] = {name: _figures(gaps, stake) for name, gaps in result["differences"].items()}
    if stake == "gain" and "gaps" in result:
        shown["gaps"] = [_gap_in_gains(gap) if gap["metric"] == "cost" else gap for gap in result["gaps"]]
    return shown


def _figures(figures: Json, stake: str) -> Json:
    if "cost" in figures and "gain" in figures:
        return {name: figure for name, figure in figures.items() if name == stake or name not in ("cost", "gain")}
    if stake == "cost":
        return figures
    return dict(("gain", _negated(figure)) if name == "cost" else (name, figure) for name, figure in figures.items())


def _negated(figure: Json) -> Json:
    sources = {"value": "value", "low": "high", "high": "low"}
    return figure | {key: 0.0 - figure[source] for key, source in sources.items() if figure.get(source) is not None}


def _gap_in_gains(gap: Json) -> Json:
    """The slice that costs more is the one that brings less."""
    values = [0.0 - value for value in reversed(gap["values"])]
    return gap | {"metric": "gain", "higher": gap["lower"], "lower": gap["higher"], "values": values, "ratio": None}


def _in_gains(content: Any) -> Any:
    """A message, with each cost that it or its inner messages speak of as a gain."""
    if isinstance(content, list | tuple):
        return list(map(_in_gains, content))
    if not isinstance(content, Message):
        return content
    values: Mapping[str, Any] = {name: _in_gains(value) for name, value in content.values.items()}
    if values.get("metric") == "cost":
        values = {**values, "metric": "gain", **{name: 0.0 - values[name] for name in _AMOUNTS if name in values}}
    return Message(content.code, values)
