"""Random numbers: SplitMix64 (Steele, Lea and Flood, 2014) as a counter-based generator.

Draw n of a stream is `mix(key + n * GOLDEN)`, and the key is a hash of a seed and a salt. A stream
is one uint64, kept in an array with an entry for each run.
"""

import math
from typing import Any

import numpy as np

from qbandit_gym._compiled.kernels import kernel
from qbandit_gym._compiled.parts import compiled

GOLDEN = np.uint64(0x9E3779B97F4A7C15)


@compiled
def mix(z: Any) -> Any:
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


@compiled
def stream_key(seed: Any, salt: int) -> Any:
    """Return the start of a stream. Outside kernels, `seed` must be a uint64 array."""
    return mix(mix(seed + GOLDEN) ^ np.uint64(salt))


@compiled
def bits(streams: np.ndarray, run: int) -> np.uint64:
    """Draw 64 random bits."""
    counter = streams[run] + GOLDEN
    streams[run] = counter
    return mix(counter)


@compiled
def _fraction(word: np.uint64) -> float:
    return np.int64(word >> np.uint64(11)) * 2.0**-53


@compiled
def uniform(streams: np.ndarray, run: int) -> float:
    """Draw from [0, 1)."""
    return _fraction(bits(streams, run))


@compiled
def integer(streams: np.ndarray, run: int, stop: int) -> int:
    """Draw from 0 to `stop` - 1."""
    return int(uniform(streams, run) * stop)


@compiled
def exponential(streams: np.ndarray, run: int) -> float:
    """Draw from the exponential law with mean 1."""
    return -math.log(1.0 - uniform(streams, run))


def _ziggurat_edges(tail_start: float = 3.6541528853610088) -> np.ndarray:
    """Return the widths of 256 layers of equal area under exp(-x²/2), widest first."""
    height = math.exp(-(tail_start**2) / 2)
    area = tail_start * height + math.sqrt(math.pi / 2) * math.erfc(tail_start / math.sqrt(2))
    edges = [area / height, tail_start]
    while len(edges) < 256:
        height += area / edges[-1]
        edges.append(math.sqrt(-2 * math.log(height)))
    return np.array([*edges, 0.0])


_EDGES = _ziggurat_edges()
_HEIGHTS = np.exp(-(_EDGES**2) / 2)


@compiled
def normal(streams: np.ndarray, run: int) -> float:
    """Draw from the standard normal law, by Marsaglia and Tsang's ziggurat (2000)."""
    while True:
        word = bits(streams, run)
        layer = np.int64(word & np.uint64(255))
        x = (2.0 * _fraction(word) - 1.0) * _EDGES[layer]
        if abs(x) < _EDGES[layer + 1]:
            return x
        x = _outside_core(streams, run, layer, x)
        if not math.isnan(x):
            return x


@compiled(inline=False)
def _outside_core(streams: np.ndarray, run: int, layer: Any, x: float) -> float:
    """Finish the rare draw from the tail or a layer's edge; NaN means draw again."""
    while layer == 0:
        excess = exponential(streams, run) / _EDGES[1]
        if 2.0 * exponential(streams, run) > excess * excess:
            return math.copysign(_EDGES[1] + excess, x)
    height = _HEIGHTS[layer] + uniform(streams, run) * (_HEIGHTS[layer + 1] - _HEIGHTS[layer])
    return x if height < math.exp(-0.5 * x * x) else math.nan


@kernel(nogil=True)
def _fill_normal(seeds: np.ndarray, salt: int, streams: np.ndarray, out: np.ndarray) -> None:
    for run in range(len(seeds)):
        streams[0] = stream_key(seeds[run], salt)
        for i in range(out.shape[1]):
            out[run, i] = normal(streams, 0)


def complex_normals(seeds: np.ndarray, salt: int, *shape: int) -> np.ndarray:
    """Return Gaussian complex numbers of shape (len(seeds), *shape), one stream for each seed."""
    out = np.empty((len(seeds), 2 * math.prod(shape)))
    _fill_normal(seeds, int(salt), np.empty(1, np.uint64), out)
    return out.view(np.complex128).reshape(-1, *shape)


def words(seeds: np.ndarray, salt: int, count: int, start: int = 0) -> np.ndarray:
    """Return `count` draws of `bits` from each seed's stream, shape (len(seeds), count)."""
    counters = np.arange(start + 1, start + count + 1, dtype=np.uint64)
    return mix(stream_key(seeds, salt)[:, None] + counters * GOLDEN)


def uniforms(seeds: np.ndarray, salt: int, count: int) -> np.ndarray:
    """Return `count` draws of `uniform` from each seed's stream, shape (len(seeds), count)."""
    return _fraction(words(seeds, salt, count))  # type: ignore[arg-type, return-value]
