import numpy as np
import pytest

from seuil.pipeline.short_hashes import ShortHashes


@pytest.mark.parametrize(("count", "bits"), [(1, 16), (7, 2), (5_000, 1), (5_000, 6), (5_000, 20)])
def test_a_set_finds_its_own_hashes_and_others_at_the_stated_rate(count, bits):
    own, others = np.split(np.random.default_rng(0).integers(2**64, size=count + 50_000, dtype=np.uint64), [count])
    short = ShortHashes.of(own, count * 2**bits, salt=3)
    places = short.find(own)
    assert (np.bincount(places, minlength=count) == short.repeats()).all()
    assert (short.find(others) >= 0).mean() == pytest.approx(1 - np.exp(-(2.0**-bits)), rel=0.2, abs=1e-4)
    assert 8 * (short.low.nbytes + short.high.nbytes) <= (count + 8) * (bits + 2)


def test_damaged_bits_are_refused():
    short = ShortHashes.of(np.arange(20, dtype=np.uint64), 2_000, salt=3)
    with pytest.raises(ValueError, match="do not fit"):
        ShortHashes(short.salt, short.span, short.count, short.low, short.high[:1])
