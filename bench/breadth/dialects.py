"""MLX's names in each library, so that a row is written once.

A peer starts from its own module of NumPy's names. Then come the formulas for what it may lack, and last its own
routines, which are preferred. Where a name is still missing, the peer sits the row out.
"""

import math
from types import SimpleNamespace
from typing import Any

from libraries import EPSILON, Array

Names = Any
Table = dict[str, Any]
MODULES = ("linalg", "fft", "random", "fast")
SELU_SCALE, SELU_ALPHA = 1.0507, 1.67326


def define(m: Names, table: Table) -> None:
    for name, value in table.items():
        module, _, leaf = name.rpartition(".")
        setattr(getattr(m, module) if module else m, leaf, value)


def names_of(module: Names) -> Names:
    """A copy, which can be added to, and costs no more to look in than the module."""
    m = SimpleNamespace(**vars(module))
    for name in MODULES:
        setattr(m, name, SimpleNamespace(**getattr(getattr(module, name, None), "__dict__", {})))
    return m


def peer_names(module: Names, routines: Any) -> Names:
    """`routines` gives the library's own table, from its names."""
    m = names_of(module)
    for table in (activations(m), ops(m), layers(m), quantization(m), routines(m)):
        define(m, table)
    return m


def activations(m: Names) -> Table:
    return {
        "sigmoid": lambda x: 1 / (1 + m.exp(-x)),
        "relu": lambda x: m.clip(x, 0, None),
        "relu2": lambda x: m.square(m.relu(x)),
        "relu6": lambda x: m.clip(x, 0, 6),
        "leaky_relu": lambda x: m.maximum(0.01 * x, x),
        "prelu": lambda x, slope: m.where(x > 0, x, slope * x),
        "elu": lambda x: m.where(x > 0, x, m.expm1(x)),
        "celu": lambda x: m.elu(x),
        "selu": lambda x: SELU_SCALE * m.where(x > 0, x, SELU_ALPHA * m.expm1(x)),
        "gelu": lambda x: x * (1 + m.erf(x * 0.5**0.5)) / 2,
        "gelu_tanh": lambda x: x * (1 + m.tanh((2 / math.pi) ** 0.5 * (x + 0.044715 * x * x * x))) / 2,
        "silu": lambda x: x * m.sigmoid(x),
        "glu": lambda x: x[:, : x.shape[1] // 2] * m.sigmoid(x[:, x.shape[1] // 2 :]),
        "softplus": lambda x: m.logaddexp(x, 0),
        "logsigmoid": lambda x: -m.softplus(-x),
        "mish": lambda x: x * m.tanh(m.softplus(x)),
        "softsign": lambda x: x / (1 + m.abs(x)),
        "hardtanh": lambda x: m.clip(x, -1, 1),
        "hardswish": lambda x: x * m.clip(x + 3, 0, 6) / 6,
        "hardshrink": lambda x: m.where(m.abs(x) > 0.5, x, 0),
        "softshrink": lambda x: x - m.clip(x, -0.5, 0.5),
        "step": lambda x: m.astype(x > 0, m.int32),
        "softmax_last": lambda x: m.softmax(x, -1),
        "softmin": lambda x: m.softmax(-x, -1),
        "log_softmax": lambda x: x - m.logsumexp(x, -1)[..., None],
    }


def ops(m: Names) -> Table:
    def scan(step: Any, state: Array, xs: Array) -> Array:
        ys = []
        for x in xs:
            state, y = step(state, x)
            ys.append(y)
        return state, m.stack(ys)

    def while_loop(goes_on: Any, step: Any, state: Array) -> Array:
        while goes_on(state):
            state = step(state)
        return state

    def block_masked_mm(a: Array, b: Array, size: int, mask: Array) -> Array:
        blocks = (a @ b).reshape(len(mask), size, -1, size) * mask[:, None, :, None]
        return blocks.reshape(len(a), -1)

    def hadamard_transform(x: Array) -> Array:
        rows, size = x.shape
        for bit in range(size.bit_length() - 1):
            pairs = x.reshape(rows, -1, 2, 1 << bit)
            x = m.stack([pairs[:, :, 0] + pairs[:, :, 1], pairs[:, :, 0] - pairs[:, :, 1]], 2)
        return x.reshape(rows, size) / size**0.5

    def cholesky_inv(factor: Array) -> Array:
        inverse = m.linalg.tri_inv(factor)
        return inverse.T @ inverse

    return {
        "rsqrt": lambda x: 1 / m.sqrt(x),
        "minmax": lambda x, axis: (m.min(x, axis), m.max(x, axis)),
        "flatten": lambda x: x.reshape(-1),
        "unflatten": lambda x, axis, shape: x.reshape(shape),
        "view": lambda x, dtype: x.view(dtype),
        "matrix_norm": m.linalg.matrix_norm,
        "addmm": lambda c, a, b: c + a @ b,
        "gather_mm": lambda x, w, rhs_indices: x @ w[rhs_indices],
        "block_masked_mm": block_masked_mm,
        "equal_segments_mm": lambda a, b, n: a.reshape(len(a), n, -1).swapaxes(0, 1) @ b.reshape(n, -1, b.shape[1]),
        "hadamard_transform": hadamard_transform,
        "slice": lambda x, start, axes, shape: x[int(start[0]) : int(start[0]) + shape[0]],
        "slice_update": lambda x, new, start, axes: m.concatenate([x[: start[0]], new, x[start[0] + len(new) :]]),
        "scan": scan,
        "while_loop": while_loop,
        "cond": lambda holds, then, otherwise, x: then(x) if holds else otherwise(x),
        "linalg.tri_inv": lambda a: m.linalg.solve_triangular(a, m.eye(len(a), dtype=a.dtype)),
        "linalg.cholesky_inv": cholesky_inv,
    }


def layers(m: Names) -> Table:
    def standardise(x: Array, axes: tuple[int, ...]) -> Array:
        centred = x - x.mean(axes, keepdims=True)
        return centred * m.rsqrt((centred * centred).mean(axes, keepdims=True) + EPSILON)

    def group_norm(x: Array, groups: int, gain: Array, bias: Array) -> Array:
        return standardise(x.reshape(*x.shape[:2], groups, -1), (1, 3)).reshape(x.shape) * gain + bias

    def attend(q: Array, k: Array, v: Array, scale: float, causal: bool) -> Array:
        scores = q @ k.swapaxes(2, 3) * scale
        if causal:
            scores = m.where(m.tri(q.shape[2], dtype=bool), scores, -math.inf)
        return m.softmax(scores, -1) @ v

    def rotate(x: Array) -> Array:
        half, wide = x.shape[-1] // 2, m.promote_types(x.dtype, m.float32)
        rates = 10000 ** (-m.arange(half, dtype=wide) / half)
        angles = m.arange(x.shape[-2], dtype=wide)[:, None] * rates
        cos, sin, a, b = (
            m.astype(m.cos(angles), x.dtype),
            m.astype(m.sin(angles), x.dtype),
            x[..., :half],
            x[..., half:],
        )
        return m.concatenate([a * cos - b * sin, a * sin + b * cos], -1)

    def sinusoids(x: Array, half: int) -> Array:
        angles = x[:, None] * 1e-4 ** (m.arange(half, dtype=m.float32) / (half - 1))
        return m.concatenate([m.sin(angles), m.cos(angles)], 1) * half**-0.5

    def alibi(scores: Array) -> Array:
        heads, places = (m.arange(extent, dtype=m.float32) for extent in scores.shape[1:3])
        return scores - m.astype((0.5 ** (heads + 1))[:, None, None] * m.abs(places[:, None] - places), scores.dtype)

    def recur(step: Any, state: Array, inputs: Array) -> Array:
        return m.scan(step, state, inputs.swapaxes(0, 1))[1].swapaxes(0, 1)

    def blank(x: Array, recurrent: Array) -> Array:
        return m.zeros((len(x), recurrent.shape[1]), dtype=x.dtype)

    def rnn(x: Array, w: Array, recurrent: Array, bias: Array) -> Array:
        return recur(lambda h, given: (m.tanh(given + h @ recurrent.T),) * 2, blank(x, recurrent), x @ w.T + bias)

    def gru(x: Array, w: Array, recurrent: Array, bias: Array, inner_bias: Array) -> Array:
        def step(h: Array, given: Array) -> Array:
            (r, z, n), (hr, hz, hn) = m.split(given, 3, 1), m.split(h @ recurrent.T, 3, 1)
            new = m.tanh(n + m.sigmoid(r + hr) * (hn + inner_bias))
            return (new + m.sigmoid(z + hz) * (h - new),) * 2

        return recur(step, blank(x, recurrent), x @ w.T + bias)

    def lstm(x: Array, w: Array, recurrent: Array, bias: Array) -> Array:
        def step(state: Array, given: Array) -> Array:
            i, f, g, o = m.split(given + state[0] @ recurrent.T, 4, 1)
            cell = m.sigmoid(f) * state[1] + m.sigmoid(i) * m.tanh(g)
            h = m.sigmoid(o) * m.tanh(cell)
            return (h, cell), h

        return recur(step, (blank(x, recurrent),) * 2, x @ w.T + bias)

    def gated_delta_update(q: Array, k: Array, v: Array, gamma: Array, beta: Array) -> Array:
        def step(state: Array, t: Array) -> Array:
            state = state * gamma[:, t, :, None, None]
            change = (v[:, t] - (state * k[:, t, :, None]).sum(3)) * beta[:, t, :, None]
            state = state + change[..., None] * k[:, t, :, None]
            return state, (state * q[:, t, :, None]).sum(3)

        empty = m.zeros((len(v), *v.shape[2:], k.shape[3]), dtype=v.dtype)
        state, outputs = m.scan(step, empty, m.arange(v.shape[1]))
        return outputs.swapaxes(0, 1), state

    def dropout(x: Array, share: float, key: Array, channels: bool) -> Array:
        shape = (len(x), *[1] * (x.ndim - 2), x.shape[-1]) if channels else x.shape
        return x * m.random.bernoulli(1 - share, shape, key=key) / (1 - share)

    return {
        **{f.__name__: f for f in (group_norm, attend, rotate, sinusoids, alibi, rnn, gru, lstm, dropout)},
        "linear": lambda x, w, bias: x @ w.T + bias,
        "embed": lambda table, ids: table[ids],
        "batch_norm": lambda x, gain, bias: standardise(x, (0, 1)) * gain + bias,
        "huber": lambda x, y: m.where(m.abs(x - y) < 1, m.square(x - y) / 2, m.abs(x - y) - 0.5).mean(),
        "upsample": lambda x, mode: {"nearest": m.repeat}[mode](m.repeat(x, 2, 1), 2, 2),
        "fast.layer_norm": lambda x, gain, bias, _: standardise(x, (-1,)) * gain + bias,
        "fast.rms_norm": lambda x, gain, epsilon: x * m.rsqrt((x * x).mean(-1, keepdims=True) + epsilon) * gain,
        "fast.cross_entropy": lambda x, ids: m.logsumexp(x, 1) - m.take_along_axis(x, ids[:, None], 1)[:, 0],
        "fast.gated_delta_update": gated_delta_update,
    }


def quantization(m: Names) -> Table:
    """Four bits in groups of 64. No peer multiplies in that format, so theirs keep the matrix of floats."""

    def quantize(w: Array) -> Array:
        groups = w.reshape(len(w), -1, 64)
        low = m.min(groups, 2)
        scales = (m.max(groups, 2) - low) / 15
        codes = m.astype(m.round((groups - low[..., None]) / scales[..., None]), m.uint8).reshape(len(w), -1, 2)
        return codes[..., 0] | codes[..., 1] << 4, scales, low

    def dequantize(pairs: Array, scales: Array, low: Array) -> Array:
        codes = m.astype(m.stack([pairs & 15, pairs >> 4], 2), scales.dtype).reshape(len(pairs), -1, 64)
        return (codes * scales[..., None] + low[..., None]).reshape(len(pairs), -1)

    return {
        "quantize": quantize,
        "dequantize": dequantize,
        "packed": lambda w: [w],
        "quantized_matmul": lambda x, w: x @ w.T,
        "gather_qmm": lambda x, w, rhs_indices: x @ w[rhs_indices].swapaxes(1, 2),
    }


def mlx_names() -> Names:
    """What the rows use beyond mlx.core, as a user of MLX would write it."""
    import mlx.core as mx
    from mlx import nn

    def equal_segments_mm(a: Array, b: Array, count: int) -> Array:
        edges = mx.arange(count + 1, dtype=mx.uint32) * (len(b) // count)
        return mx.segmented_mm(a, b, mx.stack([edges[:-1], edges[1:]], 1))

    m = names_of(mx)
    table = {
        "layers": nn,
        "index": mx.int32,
        "relu": nn.relu,
        "gelu": nn.gelu,
        "softplus": nn.softplus,
        "packed": mx.quantize,
        "equal_segments_mm": equal_segments_mm,
        "add_at": lambda x, ids, values: x.at[ids].add(values),
        "maximum_at": lambda x, ids, values: x.at[ids].maximum(values),
        "frames": lambda x, size, hop: mx.as_strided(x, ((len(x) - size) // hop + 1, size), (hop, 1)),
        "rotate": lambda x: mx.fast.rope(x, x.shape[-1], traditional=False, base=10000, scale=1, offset=0),
        "attend": lambda q, k, v, scale, causal: mx.fast.scaled_dot_product_attention(
            q, k, v, scale=scale, mask="causal" if causal else None
        ),
    }
    define(m, table)
    return m
