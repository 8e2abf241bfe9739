from pathlib import Path

import pytest

from seuil.persistence.migrations import FORMAT


@pytest.fixture(params=range(1, FORMAT + 1))
def folder(request, tmp_path, monkeypatch):
    """The fixtures of one format. The test runs in a scratch folder."""
    monkeypatch.chdir(tmp_path)
    return Path(__file__).with_name(str(request.param))
