import re
from importlib import import_module
from pathlib import Path

from surface.listing import MEMBERS, MODULES, SNAPSHOT, options, surface

DOCS = Path(__file__).parents[2] / "docs"


def words(*pages):
    return set(re.findall(r"--[a-z-]+|\w+", " ".join((DOCS / page).read_text("utf-8") for page in pages)))


def test_nothing_public_is_lost_or_added_unawares():
    recorded, found = set(SNAPSHOT.read_text("utf-8").splitlines()), set(surface())
    assert not recorded - found, "programs rely on these"
    assert not found - recorded, "to make these public, run tests/surface/listing.py"


def test_the_manual_lists_every_option_and_name():
    assert {flag for line in options() for flag in re.findall(r"--[a-z-]+", line)} <= words("command-line.md")
    names = {name for module in MODULES for name in import_module(module).__all__}
    members = {member for kind, own in MEMBERS.items() if "fit" not in own for member in own.split()} - {"__init__"}
    assert names | members <= words("python.md", "metrics.md")
