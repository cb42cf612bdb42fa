"""How each library makes arrays, differentiates and runs. libraries.py sets up those that the other benchmarks have."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from breadth.dialects import Names, mlx_names, peer_names
from libraries import LOADERS, Array, Function


@dataclass(frozen=True)
class Library:
    version: str
    names: Names
    typed: Function  # From NumPy values and the name of a dtype.
    labels: Function
    key: Function
    to_numpy: Function  # Half precision becomes float32.
    ways: dict[str, Callable[[Function], Function]]
    force: Callable[[Array], object] = id
    force_all: Callable[[Array], object] = id
    vjp: Function | None = None  # From a function, its arrays and a cotangent, to its value and then the gradients.
    outline: Function = lambda function, *arrays: function(*arrays)  # Something with the result's shape.
    allow_64_bits: Callable[[bool], object] = id


def plain(function: Function) -> Function:
    return function


def widened(x: Array) -> Array:
    x = np.asarray(x)
    return x.astype(np.float32) if x.dtype.name.endswith("float16") else x


def load_mlx() -> Library:
    peer = LOADERS["mlx"]()
    mx = peer.math

    def vjp(function: Function, arrays: list[Array], cotangent: Array) -> Array:
        values, gradients = mx.vjp(function, arrays, [cotangent])
        return (*values, *gradients)

    def typed(values: Array, dtype: str) -> Array:
        return peer.typed(values, "bool_" if dtype == "bool" else dtype)

    def to_numpy(x: Array) -> Array:
        return peer.to_numpy(x) if getattr(x, "dtype", None) == mx.bfloat16 else widened(x)

    ways = {"plain": plain, "compiled": peer.compile}
    return Library(
        peer.version,
        mlx_names(),
        typed,
        peer.labels,
        mx.random.key,
        to_numpy,
        ways,
        peer.force,
        peer.force_all,
        vjp,
    )


def load_jax() -> Library:
    peer = LOADERS["jax"]()
    import jax

    from breadth.jax_dialect import routines

    def vjp(function: Function, arrays: list[Array], cotangent: Array) -> Array:
        value, pull_back = jax.vjp(function, *arrays)
        return (value, *pull_back(cotangent))

    # device_put, since making an array in any other way compiles a copy for each shape.
    return Library(
        peer.version,
        peer_names(peer.math, routines),
        lambda x, dtype: jax.device_put(x.astype(dtype)),
        jax.device_put,
        jax.random.PRNGKey,
        widened,
        {"compiled": peer.compile},
        peer.force,
        peer.force_all,
        vjp,
        jax.eval_shape,
        peer.allow_float64,
    )


def load_torch() -> Library:
    peer = LOADERS["torch"]()
    torch = peer.math
    from breadth.torch_dialect import routines

    def vjp(function: Function, arrays: list[Array], cotangent: Array) -> Array:
        """Through the tape, which costs much less for each call than torch.func does."""
        with torch.enable_grad():
            value = function(*(x.requires_grad_() for x in arrays))
        return (value, *torch.autograd.grad(value, arrays, cotangent))

    def to_numpy(x: Array) -> Array:
        if not torch.is_tensor(x):
            return np.asarray(x)
        return peer.to_numpy(x) if x.dtype == torch.bfloat16 else widened(x.numpy(force=True))

    return Library(
        peer.version,
        peer_names(torch, routines),
        peer.typed,
        peer.labels,
        torch.manual_seed,
        to_numpy,
        {"plain": plain},
        vjp=vjp,
    )


def load_numpy() -> Library:
    from breadth.numpy_dialect import routines

    np.seterr(all="ignore")
    return Library(
        np.__version__,
        peer_names(np, routines),
        lambda x, dtype: x.astype(dtype),
        lambda x: x.astype(np.intp),
        np.random.default_rng,
        widened,
        {"plain": plain},
    )


LIBRARIES = {"mlx": load_mlx, "numpy": load_numpy, "torch": load_torch, "jax": load_jax}
