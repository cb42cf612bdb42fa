"""What each library calls the things that the benchmark uses. braze runs as `mlx`, so it has no entry of its own."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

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
    eager: bool = True


def load_mlx() -> Peer:
    import mlx.core as mx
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
    )


def load_jax() -> Peer:
    import jax

    # Every result is awaited at once, so handing the call to another thread would only add to its time.
    jax.config.update("jax_cpu_enable_async_dispatch", False)
    jax.config.update("jax_enable_compilation_cache", False)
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
        eager=False,  # Without jit, JAX compiles and dispatches each op alone.
    )


def load_torch() -> Peer:
    import torch
    from torch.nn import functional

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
    )


LOADERS = {"mlx": load_mlx, "jax": load_jax, "torch": load_torch}
