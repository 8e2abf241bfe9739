"""Hashes that stay the same across runs, machines and library versions: model files store them."""

import numpy as np

from seuil.arrays import Array, Hashes, Ints
from seuil.kernels.jit import Twin, kernel

_OFFSET, _PRIME = 0xCBF29CE484222325, 0x100000001B3
_MANY_RUNS = 40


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


def _fnv_in_numpy(content: Array, ends: Ints) -> Hashes:
    """All the runs advance together, the longest first, for as long as many remain."""
    lengths = np.diff(ends, prepend=0)
    order = np.argsort(-lengths, kind="stable")
    starts, shortfalls = (ends - lengths)[order], -lengths[order]
    states, done = np.full(len(ends), _OFFSET, np.uint64), 0
    while (going := int(shortfalls.searchsorted(-done))) >= _MANY_RUNS:
        states[:going] = (states[:going] ^ content[starts[:going] + done]) * np.uint64(_PRIME)
        done += 1
    for row in range(going):
        state = int(states[row])
        for byte in content[starts[row] + done : starts[row] - shortfalls[row]].tobytes():
            state = (state ^ byte) * _PRIME & 0xFFFFFFFFFFFFFFFF
        states[row] = state
    return states[order.argsort()]


def _numpy_microseconds(content: Array, ends: Ints) -> float:
    return 20 + len(content) * (0.03 if len(ends) > 10 * _MANY_RUNS else 0.15) + 0.1 * len(ends)


@kernel(twin=Twin(_fnv_in_numpy, _numpy_microseconds))
def _fnv(content: Array, ends: Ints) -> Hashes:
    """The 64-bit FNV-1a hash of each run of bytes in `content`; `ends` says where each run stops."""
    hashes = np.empty(len(ends), np.uint64)
    start = 0
    for row in range(len(ends)):
        state = np.uint64(_OFFSET)
        for byte in content[start : ends[row]]:
            state = (state ^ np.uint64(byte)) * np.uint64(_PRIME)
        hashes[row], start = state, ends[row]
    return hashes
