import json
import shutil
import sqlite3
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from samples import codes, letters

import seuil
from seuil.errors import WarningLog
from seuil.features.embeddings import SentenceEncoder
from seuil.features.pretrained import choice, vector_cache

pytestmark = pytest.mark.slow

onnx = pytest.importorskip("onnx")
runtime = pytest.importorskip("seuil.features.pretrained.runtime")

TINY = Path(__file__).with_name("encoders")
RECORD = json.loads((TINY / "vectors.json").read_text("utf-8"))
TEXTS = RECORD["texts"]


def encoder(name, int8=False, warnings=None):
    settings = runtime.find_encoder(str(name), WarningLog() if warnings is None else warnings)
    runtime.loaded.cache_clear()
    return runtime.loaded(replace(settings, recipe=replace(settings.recipe, int8=int8)), None)


def lookup_graph(folder, ids=onnx.TensorProto.INT64, external=False, whole=False):
    """An encoder whose states are the rows of a table, times a matrix."""
    folder.mkdir(exist_ok=True)
    shutil.copy(TINY / "bert/tokenizer.json", folder)
    table = np.random.default_rng(0).normal(size=(58, 8)).astype(np.float32)
    make, value = onnx.helper.make_node, onnx.helper.make_tensor_value_info
    nodes = [make("Gather", ["table", "input_ids"], ["rows"]), make("MatMul", ["rows", "turn"], ["states"])]
    nodes.append(make("ReduceMin", ["states"], ["sentence_embedding"], axes=[1], keepdims=0))
    inputs = [value(name, ids, ["texts", "tokens"]) for name in ("input_ids", "attention_mask")]
    outputs = [value(name, onnx.TensorProto.FLOAT, None) for name in ("states", "sentence_embedding")[: 1 + whole]]
    constants = [*map(onnx.numpy_helper.from_array, (table, np.eye(8, dtype=np.float32)), ("table", "turn"))]
    graph = onnx.helper.make_graph(nodes, "lookup", inputs, outputs, constants)
    model = onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", 13)], ir_version=8)
    onnx.save(model, folder / "model.onnx", save_as_external_data=external, location="weights.bin")
    return table[[0, 6, 2]]  # the states of "a"


def unit(vector):
    return vector / np.linalg.norm(vector)


@pytest.mark.parametrize("kind", ["bert", "camembert", "distilbert", "mpnet"])
def test_each_architecture_pooling_prompt_and_dense_layer_gives_the_vectors_of_sentence_transformers(kind):
    np.testing.assert_allclose(encoder(TINY / kind).encode(TEXTS)[:, :16], RECORD["first_units"][kind], atol=1e-5)


def test_published_encoders_load_by_name_and_give_the_vectors_of_sentence_transformers(hub_encoders, sentence_encoder):
    for name, original in (*zip(hub_encoders, hub_encoders, strict=True), (sentence_encoder, choice.ENGLISH)):
        exact = encoder(name).encode(TEXTS)
        np.testing.assert_allclose(exact[:, :16], RECORD["first_units"][original], atol=1e-5)
        rounded = encoder(name, int8=True).encode(TEXTS)
        assert 0.99 < (exact * rounded).sum(axis=1).min() < 0.99999


def test_in_8_bits_a_vector_does_not_depend_on_its_batch(hub_encoders):
    quick, texts = encoder(choice.ENGLISH, int8=True), letters(40)["text"].to_list()
    np.testing.assert_allclose(np.vstack([quick.encode([text]) for text in texts]), quick.encode(texts), atol=1e-6)


def test_8_bits_are_used_only_if_they_keep_what_tells_texts_apart(hub_encoders, monkeypatch):
    def is_int8(texts):
        return SentenceEncoder.fetch(choice.ENGLISH, texts, WarningLog()).recipe.int8

    assert is_int8(TEXTS)
    assert not is_int8([f"{'Your order has been shipped today. ' * 8}{'.' * n}" for n in range(1, 9)])
    monkeypatch.setenv("SEUIL_INT8", "off")
    assert not is_int8(TEXTS)


def test_a_converted_copy_follows_its_original_by_name_and_as_a_folder(sentence_encoder, tmp_path):
    named = runtime.find_encoder(sentence_encoder, WarningLog())
    files = runtime.EncoderFiles(sentence_encoder, named.recipe.revision)
    for name in ("onnx/model.onnx", "tokenizer.json", "config.json", "tokenizer_config.json"):
        shutil.copy(files.path(name), tmp_path)
    copied = runtime.find_encoder(str(tmp_path), WarningLog())
    assert (named.tokens, named.digest) == (256, copied.digest) == (copied.tokens, named.digest)
    assert len(named.recipe.revision) == 40


def test_a_copy_takes_the_pooling_of_its_original_and_warns_when_there_is_none(tmp_path):
    states, warnings = lookup_graph(tmp_path), WarningLog()
    np.testing.assert_allclose(encoder(tmp_path, warnings=warnings).encode(["a"])[0], unit(states.mean(0)), atol=1e-6)
    assert [warning.code for warning in warnings] == ["conventions_guessed"]
    shutil.copytree(TINY / "bert/1_Pooling", tmp_path / "original/1_Pooling")
    (tmp_path / "config.json").write_text(json.dumps({"_name_or_path": str(tmp_path / "original")}))
    np.testing.assert_allclose(encoder(tmp_path).encode(["a"])[0], unit(states[0]), atol=1e-6)


@pytest.mark.parametrize("int8", [False, True])
def test_a_graph_gets_its_own_input_types_and_its_finished_vector_is_taken(tmp_path, int8):
    states = lookup_graph(tmp_path, ids=onnx.TensorProto.INT32, whole=True)
    np.testing.assert_allclose(encoder(tmp_path, int8).encode(["a"])[0], unit(states.min(axis=0)), atol=0.01)


def test_external_weights_are_read_through_links_and_digested(tmp_path):
    states = lookup_graph(tmp_path / "blobs", external=True)
    (tmp_path / "linked").mkdir()
    for path in (tmp_path / "blobs").iterdir():
        (tmp_path / "linked" / path.name).symlink_to(path)
    np.testing.assert_allclose(encoder(tmp_path / "linked").encode(["a"])[0], unit(states.mean(axis=0)), atol=1e-6)
    settings = runtime.find_encoder(str(tmp_path / "linked"), WarningLog())
    runtime.loaded.cache_clear()
    (tmp_path / "blobs/weights.bin").write_bytes((tmp_path / "blobs/weights.bin").read_bytes()[::-1])
    with pytest.raises(seuil.SeuilError, match="not those that the model was trained with"):
        runtime.loaded(settings, None)


@pytest.mark.parametrize(("folder", "card"), [("e5-small-v2", ""), ("mine", 'text should start with "query: " or')])
def test_an_e5_encoder_gets_its_prompt(tmp_path, folder, card):
    shutil.copytree(TINY / "mpnet", tmp_path / folder)
    (tmp_path / folder / "README.md").write_text(card)
    assert runtime.find_encoder(str(tmp_path / folder), WarningLog()).prompt == "query: "
    assert runtime.find_encoder(str(TINY / "mpnet"), WarningLog()).prompt == ""


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("modules.json", '[{"type": "a.LSTM", "path": "x"}]', "cannot run: .LSTM"),
        ("modules.json", '[{"type": "a.Dense", "path": "../bert/3_Dense"}]', "lacks the file"),
        ("config.json", '{"model_type": "t5"}', "only from an ONNX graph"),
        ("config.json", "{", "Cannot load"),
        ("model.safetensors", "cut", "Cannot load"),
    ],
)
def test_an_encoder_that_cannot_be_run_as_its_authors_meant_is_refused(tmp_path, file, content, message):
    for kind in ("bert", "mpnet"):
        shutil.copytree(TINY / kind, tmp_path / kind)
    (tmp_path / "mpnet" / file).write_text(content)
    with pytest.raises(seuil.SeuilError, match=message):
        encoder(tmp_path / "mpnet")


def test_a_folder_without_an_encoder_is_named(tmp_path):
    with pytest.raises(seuil.SeuilError, match=r"tokenizer\.json"):
        seuil.train(letters(), "kind", embeddings=tmp_path)


def test_a_long_text_is_the_mean_of_its_pieces_each_with_the_prompt():
    tiny, pieces = encoder(TINY / "distilbert"), ["a " * 40, "b " * 40, "c " * 40]
    np.testing.assert_allclose(tiny.encode(["".join(pieces)])[0], unit(tiny.encode(pieces).sum(axis=0)), atol=1e-6)
    endless = "a " * 50_000
    assert np.abs(np.subtract(*tiny.encode([endless + "a " * 30, endless + "z " * 30]))).max() > 1e-4


def test_a_subject_on_page_three_counts(hub_encoders):
    opening = "We thank you for your letter and have noted its contents, which were passed to our office. " * 40
    subjects = {
        "medicine": ["The patient has a fever.", "The surgeon treated the wound.", "A nurse gave the vaccine."],
        "football": ["The striker scored a goal.", "The referee gave a penalty.", "Our team won the league."],
    }
    texts = [opening + subject * times for own in subjects.values() for subject in own for times in range(10, 14)]
    model = seuil.train(None, classes=list(subjects), embeddings="auto", unlabelled=texts, positive="football")
    assert [model.predict_one(text)["decision"] for text in texts] == ["medicine"] * 12 + ["football"] * 12


def test_vectors_carry_meaning_to_unseen_words_and_the_files_are_checked(sentence_encoder, tmp_path, monkeypatch):
    trained = seuil.train(letters(), "kind", use="text", embeddings=sentence_encoder)
    assert "try_embeddings" not in codes(trained.validation)
    trained.save(tmp_path / "m.seuil")
    model = seuil.load(tmp_path / "m.seuil")
    texts = {
        "bill: 40 euros owed": "invoice",
        "the treaty has provisions that both sides endorsed": "contract",
        "statistics overview of this year's performance": "report",
    }
    for name in ("onnx/model.onnx", "tokenizer.json"):
        shutil.copy(runtime.EncoderFiles.latest(sentence_encoder).path(name), tmp_path)
    monkeypatch.setenv("SEUIL_EMBEDDINGS", str(tmp_path))
    assert model.predict(list(texts))["decision"].to_list() == list(texts.values())
    with (tmp_path / "tokenizer.json").open("a") as file:
        file.write(" ")
    runtime.loaded.cache_clear()
    with pytest.raises(seuil.SeuilError, match="not those that the model was trained with"):
        model.predict_one("hello")


@pytest.mark.parametrize(
    ("texts", "names", "expected"),
    [
        (["Where is my card?", "card lost", "I want a refund for the café"], ["billing"], choice.ENGLISH),
        (["Ma carte est perdue", "facture impayee"], [], choice.MULTILINGUAL),
        (["Where is my card?"] * 9 + ["Je veux un remboursement"], [], choice.MULTILINGUAL),
        (["Where is my card?"], ["demande de remboursement"], choice.MULTILINGUAL),
        (["Kartu saya hilang", "Saya mau bayar"], [], choice.MULTILINGUAL),
        (["我的卡丢了"], [], choice.MULTILINGUAL),
        ([], ["billing", "outage"], choice.MULTILINGUAL),
    ],
)
def test_auto_takes_the_english_encoder_only_for_plain_english(texts, names, expected):
    assert choice.choose_encoder(texts, names) == expected


class TestCache:
    texts = tuple(f"{'a long text ' * 30}{n}" for n in range(20))

    @pytest.fixture(autouse=True)
    def own_folder(self, tmp_path, monkeypatch):
        monkeypatch.setenv("SEUIL_CACHE", str(tmp_path))

    def encoded(self, texts, name="encoder", cache=None):
        """The texts that had to be encoded."""
        asked = []

        def encode(new):
            asked.extend(new)
            return np.array([[len(text), hash(text) % 1000] for text in new], np.float32)

        found = (cache or vector_cache.VectorCache(name)).vectors(texts, encode)
        assert found.tolist() == [[len(text), hash(text) % 1000] for text in texts]
        return asked

    def test_a_text_is_encoded_once_for_each_encoder_and_is_not_kept(self, tmp_path):
        assert self.encoded(self.texts * 2) == list(self.texts)
        assert self.encoded([*self.texts[::-1], "new"]) == ["new"]
        assert len(self.encoded(self.texts, "another encoder")) == 20
        for path in (tmp_path / "vectors").iterdir():
            assert b"long text" not in path.read_bytes()
            assert path.stat().st_mode & 0o077 == 0

    def test_damage_only_costs_time(self, tmp_path):
        self.encoded(self.texts)
        (path,) = (tmp_path / "vectors").iterdir()
        with sqlite3.connect(path) as database:
            database.execute("UPDATE vectors SET vector = zeroblob(8) WHERE rowid = 3")
        database.close()
        assert self.encoded(self.texts) == [self.texts[2]]
        path.write_bytes(b"not a database" * 99)
        assert (len(self.encoded(self.texts)), self.encoded(self.texts)) == (20, [])

    def test_it_is_bounded_and_can_be_turned_off(self, tmp_path, monkeypatch):
        monkeypatch.setattr(vector_cache, "_ON_DISK", 15)
        self.encoded(self.texts[:10])
        self.encoded(self.texts[10:])
        assert self.encoded(self.texts) == list(self.texts[:5])
        monkeypatch.setenv("SEUIL_CACHE", "off")
        cache = vector_cache.VectorCache("encoder")
        assert (len(self.encoded(self.texts, cache=cache)), self.encoded(self.texts, cache=cache)) == (20, [])
