import pytest

from seuil.messages import LANGUAGES
from seuil.report import sentences


@pytest.mark.parametrize("lang", LANGUAGES)
def test_an_algorithm_needs_no_message_of_its_own(lang):
    fitted = {"algorithm": "forest", "features": 12, "settings": {}, "validation_loss": {}}
    [line] = sentences.model({"model": fitted})
    assert "forest" in line.text(lang)
    assert "12" in line.text(lang)
