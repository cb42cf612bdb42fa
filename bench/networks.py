"""Three networks and their losses, each written once over the libraries' built-in layers."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from libraries import Array, Function, Peer
from way import indices, noise

CLASSES = 10
HEAD_WIDTH = 32
WORDS = 1024


@dataclass(frozen=True)
class Network:
    loss: Function  # From a list of weights, the inputs and the labels.
    weights: list[Array]  # In NumPy, and in MLX's layout, as are the inputs.
    inputs: Array
    labels: Array


def initial(shapes: Sequence[tuple[int, ...]]) -> list[Array]:
    """Matrices are (inputs, outputs) and filters are OHWI. Each is scaled by its number of inputs."""
    fans = [math.prod(shape[1:]) if len(shape) == 4 else shape[0] for shape in shapes]
    return [noise(number + 2, shape) / fan**0.5 for number, (shape, fan) in enumerate(zip(shapes, fans, strict=True))]


def mlp(peer: Peer, shape: tuple[int, ...]) -> Network:
    batch, *widths = shape

    def loss(weights: list[Array], x: Array, labels: Array) -> Array:
        for index in range(0, len(weights) - 2, 2):
            x = peer.relu(x @ weights[index] + weights[index + 1])
        return peer.cross_entropy(x @ weights[-2] + weights[-1], labels)

    shapes = [part for pair in itertools.pairwise([*widths, CLASSES]) for part in (pair, pair[1:])]
    return Network(loss, initial(shapes), noise(0, (batch, widths[0])), indices(1, (batch,), CLASSES))


def transformer(peer: Peer, shape: tuple[int, ...]) -> Network:
    batch, length, width, depth = shape
    norm, gelu = peer.builtins["layer_norm"], peer.builtins["gelu"]
    norm_shapes: list[tuple[int, ...]] = [(width,), (width,)]
    block_shapes = [*norm_shapes, *[(width, width)] * 4, *norm_shapes, (width, 4 * width), (4 * width, width)]

    def block(x: Array, weights: list[Array]) -> Array:
        gain, bias, *projections, merge, second_gain, second_bias, up, down = weights
        normed = norm(x, gain, bias)
        heads = [(normed @ matrix).reshape(batch, length, -1, HEAD_WIDTH) for matrix in projections]
        x = x + peer.causal_attention(*heads).reshape(x.shape) @ merge
        return x + gelu(norm(x, second_gain, second_bias) @ up) @ down

    def loss(weights: list[Array], tokens: Array, labels: Array) -> Array:
        table, positions, *blocks, gain, bias, head = weights
        x = peer.embed(table, tokens) + positions
        for start in range(0, len(blocks), len(block_shapes)):
            x = block(x, blocks[start : start + len(block_shapes)])
        return peer.cross_entropy((norm(x, gain, bias) @ head).reshape(-1, WORDS), labels)

    shapes = [(WORDS, width), (length, width), *block_shapes * depth, *norm_shapes, (width, WORDS)]
    weights = [values + np.float32(values.ndim == 1) for values in initial(shapes)]  # Gains start near 1.
    return Network(loss, weights, indices(0, (batch, length), WORDS), indices(1, (batch * length,), WORDS))


def convolutional(peer: Peer, shape: tuple[int, ...]) -> Network:
    """3 by 3 convolutions, all but the first with a stride of 2, and then a mean over the image."""
    batch, side, *channels = shape

    def loss(weights: list[Array], x: Array, labels: Array) -> Array:
        for index in range(0, len(weights) - 1, 2):
            x = peer.relu(peer.convolve(x, weights[index], weights[index + 1], 2 if index else 1))
        return peer.cross_entropy(x.mean(axis=(1, 2)) @ weights[-1], labels)

    shapes = [part for ins, outs in itertools.pairwise(channels) for part in ((outs, 3, 3, ins), (outs,))]
    images = noise(0, (batch, side, side, channels[0]))
    return Network(loss, initial([*shapes, (channels[-1], CLASSES)]), images, indices(1, (batch,), CLASSES))


NETWORKS = {"mlp": mlp, "transformer": transformer, "cnn": convolutional}
