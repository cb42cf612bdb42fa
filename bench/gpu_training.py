"""The training step of examples/transformer, in each library's fastest idiom.

A step takes its batch from NumPy's memory and gives the loss as a Python float. The ways are:

compiled          braze and JAX compile the whole step. PyTorch compiles the loss and its backward pass, and has its
                  fused Adam
compiled-trees    PyTorch's, with mode="reduce-overhead", which replays both passes as CUDA graphs
compiled-graph    PyTorch's `compiled`, captured with its Adam as one CUDA graph
tf32              JAX's at its default precision, which is less than the others multiply in
"""

import math
from functools import partial
from typing import Any

import numpy as np

from formulas import written_out
from gpu_libraries import GpuPeer
from libraries import Array, Function
from way import indices, noise

CONTEXT, WIDTH, HEADS, BLOCKS, BATCH, VOCABULARY = 64, 64, 4, 2, 16, 100
HIDDEN, HEAD_WIDTH, BLOCK_WEIGHTS = 4 * WIDTH, WIDTH // HEADS, 10
RATE, MEAN_DECAY, SQUARE_DECAY, ADAM_EPSILON = 1e-3, 0.9, 0.99, 1e-8
BATCHES = 256
STEPS_BEFORE_CAPTURE = 3


def initial_weights() -> list[Array]:
    """In the order of model.h, and with its deviations."""

    def matrix(number: int, rows: int, columns: int, deviation: float = 0) -> Array:
        return noise(number, (rows, columns)) * (0.75**0.5 * (deviation or 0.5 / rows**0.5))

    norm = [np.ones(WIDTH, np.float32), np.zeros(WIDTH, np.float32)]
    weights = [matrix(1, VOCABULARY, WIDTH, 0.1), matrix(2, CONTEXT, WIDTH, 0.1), *norm, matrix(3, WIDTH, VOCABULARY)]
    for _ in range(BLOCKS):
        at = len(weights)
        weights += [*norm, *(matrix(at + i, WIDTH, WIDTH) for i in range(4))]
        weights += [*norm, matrix(at + 4, WIDTH, HIDDEN), matrix(at + 5, HIDDEN, WIDTH)]
    return weights


def draw_batches(dtype: str) -> list[tuple[Array, Array]]:
    """Passages, and the same passages one token later."""
    texts = indices(0, (BATCHES, BATCH, CONTEXT + 1), VOCABULARY).astype(dtype)
    return [(text[:, :-1].copy(), text[:, 1:].copy()) for text in texts]


def model_loss(peer: GpuPeer) -> Function:
    """As model.c has it."""
    gelu, layer_norm = written_out(peer, "gelu", ""), written_out(peer, "layer_norm", "")

    def softmax(x: Array) -> Array:
        weights = peer.math.exp(x - peer.stop_gradient(peer.row_max(x)))
        return weights / weights.sum(axis=-1, keepdims=True)

    def block(x: Array, weights: list[Array], mask: Array) -> Array:
        gain, bias, *projections, merge, feed_gain, feed_bias, expand, contract = weights
        normal = layer_norm(x, gain, bias)
        queries, keys, values = [(normal @ p).reshape(BATCH, -1, HEADS, HEAD_WIDTH).swapaxes(1, 2) for p in projections]
        mixed = softmax(queries @ keys.swapaxes(2, 3) * HEAD_WIDTH**-0.5 + mask) @ values
        x = x + mixed.swapaxes(1, 2).reshape(BATCH, -1, WIDTH) @ merge
        return x + gelu(layer_norm(x, feed_gain, feed_bias) @ expand) @ contract

    def loss(weights: list[Array], tokens: Array, targets: Array) -> Array:
        token_table, position_table, gain, bias, readout, *blocks = weights
        mask = peer.math.triu(peer.full((CONTEXT, CONTEXT), -math.inf), 1)
        x = peer.embed(token_table, tokens) + peer.embed(position_table, peer.arange(CONTEXT))
        for at in range(0, len(blocks), BLOCK_WEIGHTS):
            x = block(x, blocks[at : at + BLOCK_WEIGHTS], mask)
        logits = layer_norm(x, gain, bias) @ readout
        return (peer.row_logsumexp(logits) - peer.take_along_axis(logits, targets.reshape(BATCH, -1, 1), -1)).mean()

    return loss


def adam_step(
    peer: GpuPeer, value_and_grad: Function, state: Array, tokens: Array, targets: Array, rate: Array
) -> Array:
    """As train.c has it, with the correction of the means' bias in the rate."""
    weights, means, squares = state
    loss, gradients = value_and_grad(weights, tokens, targets)
    means = [m * MEAN_DECAY + g * (1 - MEAN_DECAY) for m, g in zip(means, gradients, strict=True)]
    squares = [v * SQUARE_DECAY + g * g * (1 - SQUARE_DECAY) for v, g in zip(squares, gradients, strict=True)]
    directions = [m / (peer.math.sqrt(v) + ADAM_EPSILON) for m, v in zip(means, squares, strict=True)]
    return loss, ([w - rate * d for w, d in zip(weights, directions, strict=True)], means, squares)


class FunctionalTrainer:
    def __init__(self, peer: GpuPeer, way: str) -> None:
        self.peer, self.batches, self.steps = peer, draw_batches("int32"), 0
        weights = initial_weights()
        zeros = [np.zeros_like(values) for values in weights]
        self.state = tuple([peer.resident(values) for values in part] for part in (weights, zeros, zeros))
        if peer.name == "jax":
            import jax

            if way == "tf32":
                jax.config.update("jax_default_matmul_precision", None)
            self.update: Any = jax.jit(partial(adam_step, peer, jax.value_and_grad(model_loss(peer))), donate_argnums=0)
        else:
            self.update = peer.compile(partial(adam_step, peer, peer.math.value_and_grad(model_loss(peer))))

    def step(self) -> float:
        batch = self.batches[self.steps % BATCHES]
        self.steps += 1
        rate = RATE * math.sqrt(1 - SQUARE_DECAY**self.steps) / (1 - MEAN_DECAY**self.steps)
        if self.peer.name == "jax":  # It is quickest when left to upload for itself, and the loss comes with the rest.
            loss, self.state = self.update(self.state, *batch, np.float32(rate))
        else:
            loss, self.state = self.update(self.state, *map(self.peer.array, (*batch, rate)))
            self.peer.force_all((loss, self.state))
        return float(loss.item())

    def means(self) -> list[Array]:
        return self.state[1]


class TorchTrainer:
    def __init__(self, peer: GpuPeer, way: str) -> None:
        torch = self.torch = peer.math
        torch.set_grad_enabled(True)
        self.way, self.steps = way, 0
        self.graph: Any = None
        captures = way == "compiled-graph"
        if captures:
            torch.cuda.set_stream(torch.cuda.Stream())  # The default stream cannot be captured.
        self.batches = [[torch.from_numpy(part) for part in batch] for batch in draw_batches("int64")]
        self.batch = [peer.array(part.numpy()) for part in self.batches[0]]
        self.weights = [torch.nn.Parameter(peer.array(values)) for values in initial_weights()]
        decays = MEAN_DECAY, SQUARE_DECAY
        self.adam = torch.optim.Adam(self.weights, RATE, decays, ADAM_EPSILON, fused=True, capturable=captures)
        mode = "reduce-overhead" if way == "compiled-trees" else None
        self.loss = torch.compile(model_loss(peer), fullgraph=True, mode=mode)

    def update(self) -> Array:
        self.adam.zero_grad()
        loss = self.loss(self.weights, *self.batch)
        loss.backward()
        self.adam.step()
        return loss.detach()

    def capture(self) -> None:
        cuda = self.torch.cuda
        graph = cuda.CUDAGraph()
        self.adam.zero_grad()
        with cuda.graph(graph, stream=cuda.current_stream()):
            self.captured_loss = self.update()
        self.graph = graph

    def step(self) -> float:
        for there, here in zip(self.batch, self.batches[self.steps % BATCHES], strict=True):
            there.copy_(here, non_blocking=True)
        if self.way == "compiled-graph" and self.steps == STEPS_BEFORE_CAPTURE:
            self.capture()
        self.steps += 1
        if self.graph is not None:
            self.graph.replay()
            return float(self.captured_loss.item())
        if self.way == "compiled-trees":
            self.torch.compiler.cudagraph_mark_step_begin()
        return float(self.update().item())

    def means(self) -> list[Array]:
        return [self.adam.state[weight]["exp_avg"] for weight in self.weights]
