"""Doing without a model: one action, taken on every row alike."""

from collections.abc import Collection

from seuil.arrays import Label
from seuil.messages import Message, say


def describe_constant_action(action: Label | list[Label], classes: Collection[Label]) -> Message:
    """Words for always taking one action: deciding a class, giving a list of labels, or sending to review."""
    if action == "review" and action not in classes:
        return say("always_review")
    if action == []:
        return say("never_any_label")
    return say("always", action=action)
