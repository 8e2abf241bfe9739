"""Format 1, which named each record after its class and its fields after their attributes."""

from typing import Any

from seuil.persistence.record import Record

# Format 1's name of each kind of record, and its tag from format 2 on.
TAGS = {
    "ActionPrices": "action_cost_matrix",
    "ActionRule": "action_rule",
    "Aim": "objective",
    "Bend": "bend",
    "Bins": "bins",
    "Calibrator": "calibrator",
    "CategoryEncoder": "category_encoder",
    "ClassEstimates": "class_estimates",
    "Classifier": "model",
    "Column": "column",
    "Confusion": "confusion",
    "Costs": "costs",
    "Counts": "counts",
    "Curves": "curves",
    "DateEncoder": "date_encoder",
    "Documents": "documents",
    "Encoder": "encoder",
    "Estimate": "estimate",
    "Evaluation": "evaluation_result",
    "ForeignScores": "column_scorer",
    "LabelSpace": "label_space",
    "Memory": "known_rows",
    "Message": "message",
    "Network": "network",
    "Norm": "column_profile",
    "NumberEncoder": "number_encoder",
    "Outline": "outline",
    "OwnScores": "model_scorer",
    "Pools": "pools",
    "Promise": "promise",
    "ReadOptions": "read_options",
    "SentenceEncoder": "sentence_encoder",
    "Settings": "metric_settings",
    "Target": "target",
    "TextEncoder": "text_encoder",
    "ThresholdRule": "threshold_rule",
}
_NAMES = {tag: name for name, tag in TAGS.items()}

# By tag: format 1's name of each field that has another key from format 2 on.
_KEYS = {
    "action_rule": {"prices": "cost_matrix"},
    "decided_rows": {"p": "predictions", "prices": "cost_matrix"},
    "evaluation_options": {"options": "intervals"},
    "model": {"aim": "objective", "memory": "known_rows", "usual": "decision_counts"},
    "model_scorer": {"network": "predictor", "norms": "profiles"},
    "stream_state": {"vocabulary": "label_counts", "case": "kind_of_rows"},
    "text_encoder": {"rarity": "idf"},
}
_PIPELINE = ("scorer", "calibrator", "rule")
_TRAINING = ("columns", "left_out", "class_counts", "split", "model")
_ORIGIN = ("version", "needs", "options")


def to_format_2(record: Record) -> Record:
    """Migrate one record. That of a pickle comes with its tag already, since its class has been found."""
    tag = TAGS.get(record.tag, record.tag)
    keys = _KEYS.get(tag, {})
    fields = {keys.get(name, name): value for name, value in record.fields.items()}
    if tag == "model":
        fields["pipeline"] = Record("pipeline", {key: fields.pop(key) for key in _PIPELINE})
    elif tag == "evaluation_result":
        fields |= _spread_context(fields.pop("context"))
    return Record(tag, fields)


def with_format_1_names(record: Record) -> Record:
    """A record under the tag and keys that format 1 gave it. Those that format 1 lacked stay as they are."""
    names = {key: name for name, key in _KEYS.get(record.tag, {}).items()}
    fields = {names.get(key, key): value for key, value in record.fields.items()}
    return Record(_NAMES.get(record.tag, record.tag), fields)


def _spread_context(context: dict[str, Any]) -> dict[str, Any]:
    """The fields of a result, from the one dict in which format 1 kept all but its figures."""
    fields = {key: value for key, value in context.items() if key not in (*_TRAINING, *_ORIGIN)}
    for group, keys in (("training", _TRAINING), ("origin", _ORIGIN)):
        if present := {key: context[key] for key in keys if key in context}:
            fields[group] = present
    # The effect of a column of numbers was kept only under its display label: its name, a space and a sign.
    effects: dict[str, float] = {}
    for terms in context.get("model", {}).get("strongest", {}).values():
        for term in terms:
            name, _, sign = term["feature"].rpartition(" ")
            if sign in ("↑", "↓", "∅") and context["columns"].get(name) == "number":
                effects[name] = effects.get(name, 0.0) + term["effect"]
    return fields | {"number_effects": effects}
