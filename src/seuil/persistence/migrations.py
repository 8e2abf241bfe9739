"""The table of migrations, which brings what any release stored to the present format."""

from collections.abc import Callable
from typing import Any

from seuil.persistence import format_1
from seuil.persistence.record import Record, rewritten

# For each older format, what turns one of its records into a record of the next format.
MIGRATIONS: dict[int, Callable[[Record], Record]] = {
    1: format_1.to_format_2,
}
FORMAT = max(MIGRATIONS) + 1


def migrated(value: Any, stored_format: int) -> Any:
    """A stored value, with every record in it brought from its format to the present one."""
    for number in range(stored_format, FORMAT):
        value = rewritten(value, MIGRATIONS[number])
    return value
