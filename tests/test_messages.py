import ast
import pickle
import string
from pathlib import Path

import seuil
from seuil.messages import catalog, say


def test_every_code_in_the_source_has_a_template_and_its_values():
    calls = 0
    for path in Path(seuil.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            name = isinstance(node, ast.Call) and getattr(node.func, "id", getattr(node.func, "attr", None))
            if name in ("say", "SeuilError", "warn") and node.args and isinstance(node.args[0], ast.Constant):
                template, given = catalog("en")[node.args[0].value], {keyword.arg for keyword in node.keywords}
                wanted = {field for _, field, _, _ in string.Formatter().parse(template) if field}
                assert None in given or wanted <= given, (path.name, node.args[0].value)
                calls += 1
    assert calls > 100


def test_options_are_spelt_for_the_reader():
    message = say("not_a_probability", place="scores", value="1.7")
    assert "--scale logit" in message.text(command_line=True)
    assert 'scale="logit"' in message.text()


def test_users_text_cannot_drive_the_terminal():
    assert say("one_class", value="\x1b[2J{x}").text().startswith(r'Every row is of the class "\x1b[2J{x}"')


def test_an_error_survives_pickling():
    assert str(pickle.loads(pickle.dumps(seuil.SeuilError("empty_file", source="a.csv")))) == "a.csv is empty."
