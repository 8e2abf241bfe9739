import ast
import pickle
import string
from pathlib import Path

import seuil
from seuil.messages import catalog, say, terms


def test_every_code_in_the_source_has_a_template_and_its_values():
    calls = 0
    for path in Path(seuil.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            name = isinstance(node, ast.Call) and getattr(node.func, "id", getattr(node.func, "attr", None))
            if name == "add" and getattr(node.func, "value", None) and ast.unparse(node.func.value) == "warnings":
                name = "say"
            if name in ("say", "SeuilError") and node.args and isinstance(node.args[0], ast.Constant):
                template, given = catalog("en")[node.args[0].value], {keyword.arg for keyword in node.keywords}
                wanted = fields(template)
                assert None in given or wanted <= given, (path.name, node.args[0].value)
                calls += 1
    assert calls > 100


def fields(template):
    return {field for _, field, _, _ in string.Formatter().parse(template) if field}


def test_french_has_every_message_and_term_with_the_same_values():
    assert {code: fields(text) for code, text in catalog("fr").items()} == {
        code: fields(text) for code, text in catalog("en").items()
    }
    assert [code for code, text in catalog("fr").items() if text == catalog("en")[code] and len(text) > 32] == []
    parts = [{key: set(term) - {"aliases"} for key, term in terms(lang).items()} for lang in ("en", "fr")]
    assert parts[0] == parts[1]


def test_french_numbers_and_quotes():
    assert (
        say("class_drift", name="a", shares=[0.125, 12.5])
        .text("fr")
        .startswith("La part de «\u00a0a\u00a0» dérive avec le temps : 12,5\u202f% ; 1250,0\u202f%")
    )


def test_options_are_spelt_for_the_reader():
    message = say("not_a_probability", place="scores", value="1.7")
    assert "--scale logit" in message.text(command_line=True)
    assert 'scale="logit"' in message.text()


def test_users_text_cannot_drive_the_terminal():
    assert say("one_class", value="\x1b[2J{x}").text().startswith(r'Every row is of the class "\x1b[2J{x}"')


def test_an_error_survives_pickling():
    assert str(pickle.loads(pickle.dumps(seuil.SeuilError("empty_file", source="a.csv")))) == "a.csv is empty."
