"""What each library calls the things that the benchmark uses. braze runs as `mlx`, so it has no entry of its own."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

Array = Any
Function = Callable[..., Array]

EPSILON = 1e-5


@dataclass(frozen=True)
class Peer:
    name: str
    version: str
    math: Any  # A module with NumPy's names.
    erf: Function
    rsqrt: Function
    sigmoid: Function
    row_max: Function
    sort: Function
    argsort: Function  # Stable, so that ties agree.
    builtins: dict[str, Function]
    array: Function
    compile: Callable[[Function], Function]
    force: Callable[[Array], object]
    force_all: Callable[[Any], object]  # Any tree of arrays.
    typed: Function  # From NumPy values and the name of a type.
    labels: Function  # From NumPy integers.
    to_numpy: Function  # As float32.
    grad: Function
    vmap: Function
    relu: Function
    softplus: Function
    embed: Function
    cross_entropy: Function  # The mean over rows of logits.
    causal_attention: Function  # Its operands and result are (batch, position, head, feature).
    convolve: Function  # From NHWC images, OHWI filters, a bias and a stride, with a padding of 1.
    allow_float64: Callable[[bool], object] = id
    eager: bool = True


def heads_first(attention: Function) -> Function:
    return lambda *operands: attention(*(x.swapaxes(1, 2) for x in operands)).swapaxes(1, 2)


def load_mlx() -> Peer:
    import mlx.core as mx

    with contextlib.suppress(ImportError):  # It comes with MLX, and the GPU's rows do without it.
        from mlx import nn

    return Peer(
        name="mlx",
        version=mx.__version__,
        math=mx,
        erf=mx.erf,
        rsqrt=mx.rsqrt,
        sigmoid=mx.sigmoid,
        row_max=lambda x: mx.max(x, axis=-1, keepdims=True),
        sort=mx.sort,
        argsort=mx.argsort,
        builtins={
            "gelu": lambda x: nn.gelu(x),
            "softmax": lambda x: mx.softmax(x, axis=-1),
            "layer_norm": lambda x, gain, bias: mx.fast.layer_norm(x, gain, bias, EPSILON),
        },
        array=mx.array,
        compile=mx.compile,
        force=mx.eval,
        force_all=mx.eval,
        typed=lambda values, dtype: mx.array(values, getattr(mx, dtype)),
        labels=mx.array,
        to_numpy=lambda x: np.asarray(x.astype(mx.float32)),
        grad=mx.grad,
        vmap=mx.vmap,
        relu=lambda x: nn.relu(x),
        softplus=lambda x: nn.softplus(x),
        embed=lambda table, ids: table[ids],
        cross_entropy=lambda logits, labels: nn.losses.cross_entropy(logits, labels, reduction="mean"),
        causal_attention=heads_first(
            lambda q, k, v: mx.fast.scaled_dot_product_attention(q, k, v, scale=q.shape[-1] ** -0.5, mask="causal")
        ),
        convolve=lambda x, filters, bias, stride: mx.conv2d(x, filters, stride, 1) + bias,
    )


def load_jax() -> Peer:
    import jax

    # Every result is awaited at once, so handing the call to another thread would only add to its time.
    jax.config.update("jax_cpu_enable_async_dispatch", False)
    jax.config.update("jax_enable_compilation_cache", False)

    def cross_entropy(logits: Array, labels: Array) -> Array:
        return (jax.nn.logsumexp(logits, axis=-1) - jax.numpy.take_along_axis(logits, labels[:, None], -1)[:, 0]).mean()

    def convolve(x: Array, filters: Array, bias: Array, stride: int) -> Array:
        layouts = ("NHWC", "OHWI", "NHWC")
        return jax.lax.conv_general_dilated(x, filters, (stride,) * 2, [(1, 1)] * 2, dimension_numbers=layouts) + bias

    return Peer(
        name="jax",
        version=jax.__version__,
        math=jax.numpy,
        erf=jax.lax.erf,
        rsqrt=jax.lax.rsqrt,
        sigmoid=jax.nn.sigmoid,
        row_max=lambda x: x.max(axis=-1, keepdims=True),
        sort=lambda x: jax.numpy.sort(x, stable=False),
        argsort=jax.numpy.argsort,
        builtins={
            "gelu": lambda x: jax.nn.gelu(x, approximate=False),
            "softmax": lambda x: jax.nn.softmax(x, axis=-1),
            "layer_norm": lambda x, gain, bias: jax.nn.standardize(x, axis=-1, epsilon=EPSILON) * gain + bias,
        },
        array=jax.numpy.array,
        compile=jax.jit,
        force=lambda x: x.block_until_ready(),
        force_all=jax.block_until_ready,
        typed=jax.numpy.array,
        labels=jax.numpy.array,
        to_numpy=lambda x: np.asarray(x, np.float32),
        grad=jax.grad,
        vmap=jax.vmap,
        relu=jax.nn.relu,
        softplus=jax.nn.softplus,
        embed=lambda table, ids: table[ids],
        cross_entropy=cross_entropy,
        causal_attention=lambda q, k, v: jax.nn.dot_product_attention(q, k, v, is_causal=True),
        convolve=convolve,
        allow_float64=lambda allowed: jax.config.update("jax_enable_x64", allowed),
        eager=False,  # Without jit, JAX compiles and dispatches each op alone.
    )


def load_torch() -> Peer:
    import torch
    from torch.nn import functional

    def convolve(x: Array, filters: Array, bias: Array, stride: int) -> Array:
        """Nothing is copied: these views are PyTorch's channels-last layout."""
        return torch.conv2d(x.permute(0, 3, 1, 2), filters.permute(0, 3, 1, 2), bias, stride, 1).permute(0, 2, 3, 1)

    torch.set_grad_enabled(False)
    return Peer(
        name="torch",
        version=torch.__version__,
        math=torch,
        erf=torch.erf,
        rsqrt=torch.rsqrt,
        sigmoid=torch.sigmoid,
        row_max=lambda x: x.amax(dim=-1, keepdim=True),
        sort=lambda x: torch.sort(x).values,
        argsort=lambda x: torch.argsort(x, stable=True),
        builtins={
            "gelu": lambda x: functional.gelu(x),
            "softmax": lambda x: torch.softmax(x, dim=-1),
            "layer_norm": lambda x, gain, bias: functional.layer_norm(x, gain.shape, gain, bias, EPSILON),
        },
        array=torch.tensor,
        compile=lambda function: torch.compile(function, fullgraph=True),
        force=id,  # A call has finished when it returns.
        force_all=id,
        typed=lambda values, dtype: torch.tensor(values, dtype=getattr(torch, dtype)),
        labels=lambda values: torch.tensor(values, dtype=torch.int64),
        to_numpy=lambda x: x.float().numpy(),
        grad=torch.func.grad,
        vmap=torch.func.vmap,
        relu=torch.relu,
        softplus=functional.softplus,
        embed=lambda table, ids: functional.embedding(ids, table),
        cross_entropy=functional.cross_entropy,
        causal_attention=heads_first(lambda q, k, v: functional.scaled_dot_product_attention(q, k, v, is_causal=True)),
        convolve=convolve,
    )


LOADERS = {"mlx": load_mlx, "jax": load_jax, "torch": load_torch}
