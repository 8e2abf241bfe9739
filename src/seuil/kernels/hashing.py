"""Hashes that stay the same across runs, machines and library versions: model files store them."""

from itertools import pairwise

import numpy as np

from seuil.arrays import Array, Hashes, Ints
from seuil.kernels.jit import Twin, kernel


def mix(values: Hashes) -> Hashes:
    """Scatter 64-bit values, one to one (SplitMix64's finaliser)."""
    mixed = values + np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ (mixed >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ (mixed >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.asarray(mixed ^ (mixed >> np.uint64(31)))


def hash_texts(texts: list[str]) -> Hashes:
    """A hash of each text's UTF-8 bytes (FNV-1a, then `mix`)."""
    encoded = [text.encode("utf-8", "surrogatepass") for text in texts]
    ends = np.fromiter(map(len, encoded), np.int64, len(encoded)).cumsum()
    return hash_pieces(b"".join(encoded), ends)


def hash_pieces(content: bytes, ends: Ints) -> Hashes:
    """A hash of each of the consecutive pieces of some bytes, given where each piece ends."""
    return mix(_fnv(np.frombuffer(content, np.uint8), ends))


def _fnv_in_python(content: Array, ends: Ints) -> Hashes:
    octets, hashes = content.tobytes(), []
    for start, end in pairwise([0, *ends.tolist()]):
        state = 0xCBF29CE484222325
        for byte in octets[start:end]:
            state = (state ^ byte) * 0x100000001B3 & 0xFFFFFFFFFFFFFFFF
        hashes.append(state)
    return np.array(hashes, np.uint64)


@kernel(twin=Twin(_fnv_in_python, lambda content, ends: 0.15 * len(content) + 0.3 * len(ends)))
def _fnv(content: Array, ends: Ints) -> Hashes:
    """The 64-bit FNV-1a hash of each run of bytes in `content`; `ends` says where each run stops."""
    hashes = np.empty(len(ends), np.uint64)
    start = 0
    for row in range(len(ends)):
        state = np.uint64(0xCBF29CE484222325)
        for byte in content[start : ends[row]]:
            state = (state ^ np.uint64(byte)) * np.uint64(0x100000001B3)
        hashes[row], start = state, ends[row]
    return hashes
