import shutil

import numpy as np
import pytest
from samples import letters

import seuil
from seuil.features import embeddings


@pytest.fixture(scope="module")
def encoder(sentence_encoder):
    return embeddings.SentenceEncoder.fit(sentence_encoder, ["one text", "and another"])


def test_a_converted_encoder_follows_its_originals_conventions(encoder):
    assert (encoder.pooling, encoder.tokens, encoder.width) == ("mean", 256, 384)
    alone, among = encoder.vectors(["word " * 300]), encoder.vectors(["short", "word " * 254 + "ignored tail"])
    np.testing.assert_allclose(alone[0], among[1], atol=1e-6)


def test_vectors_carry_meaning_to_unseen_words_and_the_files_are_checked(sentence_encoder, tmp_path, monkeypatch):
    seuil.train(letters(), "kind", use="text", embeddings=sentence_encoder).save(tmp_path / "m.seuil")
    model = seuil.load(tmp_path / "m.seuil")
    texts = {
        "bill: 40 euros owed": "invoice",
        "the treaty has provisions that both sides endorsed": "contract",
        "statistics overview of this year's performance": "report",
    }
    assert model.predict(list(texts))["decision"].to_list() == list(texts.values())
    for path in embeddings._parts(sentence_encoder):
        shutil.copy(path, tmp_path)
    with (tmp_path / "tokenizer.json").open("a") as file:
        file.write(" ")
    monkeypatch.setenv("SEUIL_EMBEDDINGS", str(tmp_path))
    with pytest.raises(seuil.SeuilError, match="not those that the model was trained with"):
        model.predict_one("hello")


def test_a_folder_without_an_encoder_is_named(tmp_path):
    with pytest.raises(seuil.SeuilError, match=r"tokenizer\.json"):
        seuil.train(letters(), "kind", embeddings=tmp_path)
