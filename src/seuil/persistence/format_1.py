"""Format 1, which named each record after its class and its fields after their attributes."""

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
    "model": {"aim": "objective"},
    "model_scorer": {"norms": "profiles"},
    "stream_state": {"vocabulary": "label_counts"},
    "text_encoder": {"rarity": "idf"},
}


def to_format_2(record: Record) -> Record:
    """Migrate one record. That of a pickle comes with its tag already, since its class has been found."""
    tag = TAGS.get(record.tag, record.tag)
    keys = _KEYS.get(tag, {})
    fields = {keys.get(name, name): value for name, value in record.fields.items()}
    return Record(tag, fields)


def with_format_1_names(record: Record) -> Record:
    """A record under the tag and keys that format 1 gave it. Those that format 1 lacked stay as they are."""
    names = {key: name for name, key in _KEYS.get(record.tag, {}).items()}
    fields = {names.get(key, key): value for key, value in record.fields.items()}
    return Record(_NAMES.get(record.tag, record.tag), fields)
