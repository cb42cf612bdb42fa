"""JAX's routines under MLX's names."""

import jax
from jax import lax, random
from jax import numpy as jnp
from jax.scipy import linalg

from breadth.dialects import Names, Table
from libraries import Array


def layouts(x: Array) -> tuple[str, str, str]:
    space = "XYZ"[: x.ndim - 2]
    return f"N{space}C", f"O{space}I", f"N{space}C"


def convolve(x: Array, w: Array, stride: int, padding: int, dilation: int = 1, groups: int = 1) -> Array:
    rank = x.ndim - 2
    pads = [(padding, padding)] * rank
    return lax.conv_general_dilated(x, w, [stride] * rank, pads, None, [dilation] * rank, layouts(x), groups)


def convolve_transposed(x: Array, w: Array, stride: int, padding: int = 0) -> Array:
    rank = x.ndim - 2
    pads = [(extent - 1 - padding,) * 2 for extent in w.shape[1:-1]]
    flipped = jnp.flip(w, range(1, rank + 1))
    return lax.conv_general_dilated(x, flipped, [1] * rank, pads, [stride] * rank, None, layouts(x))


def pool(x: Array, start: float, combine: Array, size: int, stride: int) -> Array:
    rank = x.ndim - 2
    return lax.reduce_window(x, start, combine, (1, *[size] * rank, 1), (1, *[stride] * rank, 1), "VALID")


def routines(m: Names) -> Table:
    activations = "sigmoid relu relu6 leaky_relu elu celu selu silu glu softplus mish softmax log_softmax logsumexp"
    return {
        **{name: getattr(jax.nn, name) for name in activations.split()},
        **{name: getattr(lax, name) for name in ("erf", "erfc", "lgamma", "digamma", "rsqrt", "stop_gradient")},
        **{name: getattr(lax, name) for name in ("cummax", "cummin", "scan", "cond", "while_loop")},
        **{f"conv{rank}d": convolve for rank in (1, 2, 3)},
        **{f"conv_transpose{rank}d": convolve_transposed for rank in (1, 2, 3)},
        "conv_general": convolve,
        "index": jnp.int32,
        "vmap": jax.vmap,
        "erfinv": lax.erf_inv,
        "logcumsumexp": lax.cumlogsumexp,
        "contiguous": lambda x: x,
        "to_fp8": lambda x: x.astype(jnp.float8_e4m3fn).view(jnp.uint8),
        "from_fp8": lambda x: x.view(jnp.float8_e4m3fn).astype(jnp.bfloat16),
        "sort": lambda x, axis: jnp.sort(x, axis, stable=False),
        "topk": lambda x, k: lax.top_k(x, k)[0],
        "put_along_axis": lambda *operands: jnp.put_along_axis(*operands, inplace=False),
        "slice": lambda x, start, axes, shape: lax.dynamic_slice_in_dim(x, start[0], shape[0]),
        "slice_update": lambda x, new, start, axes: lax.dynamic_update_slice_in_dim(x, new, start[0], 0),
        "add_at": lambda x, ids, values: x.at[ids].add(values),
        "maximum_at": lambda x, ids, values: x.at[ids].max(values),
        "frames": lambda x, size, hop: jax.vmap(lambda start: lax.dynamic_slice_in_dim(x, start, size))(
            jnp.arange(0, len(x) - size + 1, hop)
        ),
        "max_pool": lambda x, size, stride: pool(x, -jnp.inf, lax.max, size, stride),
        "avg_pool": lambda x, size, stride: pool(x, 0.0, lax.add, size, stride) / size ** (x.ndim - 2),
        "upsample": lambda x, mode: jax.image.resize(x, (len(x), 2 * x.shape[1], 2 * x.shape[2], x.shape[3]), mode),
        "linalg.solve_triangular": lambda a, b: linalg.solve_triangular(a, b, lower=True),
        "linalg.lu": linalg.lu,
        "linalg.lu_factor": linalg.lu_factor,
        **{f"random.{name}": getattr(random, name) for name in ("uniform", "normal", "laplace", "gumbel", "split")},
        "random.bernoulli": lambda chance, shape, key: random.bernoulli(key, chance, shape),
        "random.randint": lambda low, high, shape, key: random.randint(key, shape, low, high),
        "random.truncated_normal": lambda low, high, shape, key: random.truncated_normal(key, low, high, shape),
        "random.permutation": lambda count, key: random.permutation(key, count),
        "random.categorical": lambda logits, key: random.categorical(key, logits),
        "random.multivariate_normal": lambda mean, cov, shape, key: random.multivariate_normal(key, mean, cov, shape),
    }
