import numpy as np
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer

from seuil.features.numeric import NumberEncoder
from seuil.features.text import TextEncoder
from seuil.kernels.hashing import hash_texts


def test_text_features_are_sublinear_tfidf_of_words_and_of_characters():
    texts = ["the cat sat on the mat", "a dog and the cat", "cats cats cats", "", "zebra"]
    blocks = [
        TfidfVectorizer(ngram_range=(1, 2), token_pattern=r"\w+", sublinear_tf=True).fit_transform(texts),
        TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True).fit_transform(texts),
    ]
    ours = TextEncoder.fit(texts, 10**6).transform(texts)
    assert ours.shape[1] == sum(block.shape[1] for block in blocks)
    assert (ours @ ours.T).toarray() == pytest.approx(sum(block @ block.T for block in blocks).toarray(), abs=1e-5)


@pytest.mark.parametrize(
    ("one", "other"), [("Été ŒUF", "ete oeuf"), ("STRASSE", "straße"), ("Ёлка", "елка"), ("ＡＢ", "ab")]
)
def test_accents_and_case_do_not_matter(one, other):
    rows = TextEncoder.fit([one], 10**6).transform([one, other]).toarray()
    assert rows[0].any()
    assert np.array_equal(rows[0], rows[1])


def test_text_without_spaces_shares_features():
    rows = TextEncoder.fit(texts := ["请支付发票", "发票已到期", "合同签署"], 10**6).transform(texts).toarray()
    assert rows[0] @ rows[1] > 0.1
    assert rows[0] @ rows[2] == 0


def test_stored_hashes_never_change():
    assert hash_texts(["", "é"]).tolist() == [14087677454934409008, 7936488146098753722]
    assert TextEncoder.fit(["ab"], 100).slots.tolist() == [
        1006462,
        2468391,
        2607228,
        2932233,
        3855346,
        4007873,
        4012624,
    ]


@pytest.mark.parametrize("values", [[1e308, -1e308, 0, 1], [5, 5, 5, np.nan], [1e-320, 0, 0, 2e-320], [np.nan] * 4])
def test_any_numbers_give_small_finite_features(values):
    features = NumberEncoder.fit(np.array(values, float), 8).transform(np.array([*values, 1e300, np.nan]))
    assert (np.abs(features) <= 4).all()
