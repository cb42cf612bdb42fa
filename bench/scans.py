"""Recurrences as scans, alone or with their gradients. Only braze and JAX have a scan, so the others offer no way."""

from collections.abc import Callable

import numpy as np

from libraries import Array, Function, Peer
from way import Way, noise


def recurrence(peer: Peer, scan: Function, kind: str) -> Function:
    """From weights, a first state and inputs to every state. Each forgets its past, so rounding does not build up."""

    def states(weights: Array, start: Array, xs: Array) -> Array:
        def step(state: Array, x: Array) -> tuple[Array, Array]:
            state = (state @ weights if kind == "rnn" else state * weights) + x
            state = state if kind == "linear" else peer.math.tanh(state)
            return state, state

        return scan(step, start, xs)[1]

    return states


def with_gradients(peer: Peer, grad: Callable[..., Function], states: Function) -> Function:
    return grad(lambda *inputs: peer.math.square(states(*inputs)).sum(), argnums=(0, 1, 2))


def operands(peer: Peer, kind: str, shape: tuple[int, ...]) -> list[Array]:
    state = shape[1:]
    weights = noise(0, state * 2) / (2 * state[0] ** 0.5) if kind == "rnn" else noise(0, state) / 4
    return [peer.array(np.asarray(values, np.float32)) for values in (weights, noise(1, state), noise(2, shape))]


def scan_ways(peer: Peer, kind: str, shape: tuple[int, ...], gradients: bool) -> dict[str, Way]:
    """`shape` is the steps and then the state's shape. `kind` is `linear`, `tanh` or `rnn`."""
    if peer.name == "jax":
        import jax

        scan, grad, force = jax.lax.scan, jax.grad, jax.block_until_ready
    elif peer.name == "mlx" and hasattr(peer.math, "scan"):
        scan, grad, force = peer.math.scan, peer.math.grad, peer.force
    else:
        return {}
    states = recurrence(peer, scan, kind)
    function = with_gradients(peer, grad, states) if gradients else lambda *inputs: [states(*inputs)]
    inputs = operands(peer, kind, shape)
    force(inputs)
    return {"compiled": Way(peer.compile(function), [inputs], force, lambda results: list(map(np.asarray, results)))}
