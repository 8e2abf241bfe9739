import json
import pickle
import pickletools
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
from formats.answers import read_json
from safetensors import safe_open

import seuil
from seuil.persistence import model_file, moved_names, schema
from seuil.persistence.migrations import FORMAT

FORMATS = Path(__file__).parents[1] / "formats"

AFTER_RENAMING = """
import pickle, sys
import seuil
assert seuil.__file__.startswith(sys.argv[1])
for path in sys.argv[2:]:
    model = seuil.load(path) if path.endswith(".seuil") else pickle.load(open(path, "rb"))
    print(model.digest())
"""


def test_renaming_classes_fields_and_modules_and_raising_the_version_changes_no_file_pickle_or_digest(tmp_path):
    package = shutil.copytree(Path(seuil.__file__).parent, tmp_path / "seuil")
    (package / "pipeline/scorers.py").rename(package / "pipeline/elsewhere.py")
    edits = {
        "ModelScorer": "RenamedScorer",
        "ColumnProfile": "RenamedProfile",
        "pipeline.scorers": "pipeline.elsewhere",
        '@stored("network")': '@stored("network", intercepts="biases")',
        '__version__ = "': '__version__ = "9.',
    }
    for path in package.rglob("*.py"):
        source = path.read_text("utf-8")
        changed = source.replace("biases", "intercepts") if path.name == "network.py" else source
        for old, new in edits.items():
            changed = changed.replace(old, new)
        path.write_text(changed, "utf-8")
    stored = [FORMATS / str(number) / name for number in (1, FORMAT) for name in ("binary.seuil", "table_model.pickle")]
    command = [sys.executable, "-c", AFTER_RENAMING, tmp_path, *stored]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    assert run.stdout.split()[::2] == [
        read_json(FORMATS / str(number) / "digests.json")["binary"] for number in (1, FORMAT)
    ]
    assert run.stdout.split()[1::2] == [pickle.loads(path.read_bytes()).digest() for path in stored[1::2]]


def test_a_file_names_tags_and_no_class(loan_model, tmp_path):
    loan_model.save(tmp_path / "m.seuil")
    with safe_open(tmp_path / "m.seuil", "numpy") as file:
        header = json.loads(file.metadata()["seuil"])
    tags = set()
    json.loads(header["body"], object_hook=lambda found: tags.add(found["type"]) if "fields" in found else found)
    assert header["format"] == FORMAT
    assert {"model", "pipeline", "network"} <= tags
    assert all(tag.islower() for tag in tags)


@pytest.mark.parametrize("path", sorted((FORMATS / str(FORMAT)).glob("*.pickle")), ids=lambda path: path.stem)
def test_a_new_pickle_names_only_what_never_moves(path):
    again = pickle.dumps(pickle.loads(path.read_bytes()))
    named = {text for _, text, _ in pickletools.genops(again) if isinstance(text, str) and text.startswith("seuil")}
    assert named <= {"seuil", "seuil.estimators", "seuil.persistence.schema", "seuil.metrics.catalog"}


def test_a_pickle_of_a_later_format_is_refused_by_name():
    with pytest.raises(seuil.SeuilError, match="newer seuil"):
        schema.restore("costs", FORMAT + 1, {})


@pytest.mark.parametrize("module", moved_names.MOVED)
def test_each_moved_name_leads_to_a_class(module):
    found = __import__(module, fromlist=["_"])
    assert found.__spec__.origin is None, "a module that exists again hides its old names"
    assert all(isinstance(getattr(found, name), type) for name in moved_names.MOVED[module])


def test_a_tag_serves_one_class():
    @dataclass
    class Usurper:
        pass

    with pytest.raises(TypeError, match="taken by Costs"):
        schema.stored("costs")(Usurper)
    assert schema.class_of("costs") is seuil.Costs


def test_a_file_can_fill_only_the_classes_that_are_expected(loan_model, tmp_path):
    (tmp_path / "m.seuil").write_bytes(model_file.to_bytes(loan_model.calibrator))
    assert model_file.read(tmp_path / "m.seuil", seuil.Calibrator).method == loan_model.calibrator.method
    with pytest.raises(seuil.SeuilError, match="damaged"):
        model_file.read(tmp_path / "m.seuil", seuil.Rule)


def test_a_kind_of_model_that_this_version_lacks_is_named_and_not_called_damage(loan_model, tmp_path, monkeypatch):
    loan_model.save(tmp_path / "model.seuil")
    monkeypatch.delitem(schema._BY_TAG, "calibrator")
    with pytest.raises(seuil.SeuilError, match=r'"calibrator".*Upgrade'):
        seuil.load(tmp_path / "model.seuil")
