"""NumPy's routines, and SciPy's, under MLX's names."""

import os

import numpy as np
from scipy import fft, linalg, special

from breadth.dialects import Names, Table
from libraries import Array, Function


def updated(update: Function) -> Function:
    """From an update in place."""

    def function(x: Array, *operands: Array) -> Array:
        x = x.copy()
        update(x, *operands)
        return x

    return function


def in_threads(transform: Function) -> Function:
    threads = int(os.environ.get("OMP_NUM_THREADS", "1"))
    return lambda x: transform(x, workers=threads)


def routines(m: Names) -> Table:
    transforms = [f"{kind}{rank}" for kind in ("fft", "ifft", "rfft", "irfft") for rank in ("", "2", "n")]
    return {
        **{name: getattr(special, name) for name in ("erf", "erfc", "erfinv", "digamma", "softmax", "logsumexp")},
        **{f"fft.{name}": in_threads(getattr(fft, name)) for name in transforms},
        "index": np.intp,
        "lgamma": special.gammaln,
        "stop_gradient": lambda x: x,
        "contiguous": np.ascontiguousarray,
        "cummax": np.maximum.accumulate,
        "cummin": np.minimum.accumulate,
        "logcumsumexp": np.logaddexp.accumulate,
        "argsort": lambda x, axis: np.argsort(x, axis, stable=True),
        "topk": lambda x, k: np.partition(x, -k)[..., -k:],
        "put_along_axis": updated(np.put_along_axis),
        "add_at": updated(np.add.at),
        "maximum_at": updated(np.maximum.at),
        "frames": lambda x, size, hop: np.lib.stride_tricks.sliding_window_view(x, size)[::hop],
        "einsum": lambda *operands: np.einsum(*operands, optimize=True),
        "linalg.solve_triangular": lambda a, b: linalg.solve_triangular(a, b, lower=True, check_finite=False),
        "linalg.lu": lambda a: linalg.lu(a, p_indices=True, check_finite=False),
        "linalg.lu_factor": lambda a: linalg.lu_factor(a, check_finite=False),
        "random.uniform": lambda shape, key: key.random(shape, np.float32),
        "random.normal": lambda shape, key: key.standard_normal(shape, np.float32),
        "random.laplace": lambda shape, key: key.laplace(size=shape),
        "random.gumbel": lambda shape, key: key.gumbel(size=shape),
        "random.bernoulli": lambda chance, shape, key: key.random(shape, np.float32) < chance,
        "random.randint": lambda low, high, shape, key: key.integers(low, high, shape, np.int32),
        "random.permutation": lambda count, key: key.permutation(count),
        "random.multivariate_normal": lambda mean, cov, shape, key: key.multivariate_normal(
            mean, cov, shape, method="cholesky"
        ),
    }
