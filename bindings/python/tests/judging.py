"""Judging one call of an op by NumPy's values, and by MLX's values, dtypes, shapes and exceptions."""

import warnings

import numpy as np
import scipy.special

import braze
from drawing import Dtype
from excuses import excuse
from oracle import Raised, Value, outcome
from references import References

NUMPY = References(np, scipy.special)

# Results that are not unique are first brought to a form that is. `xp` is the library, and `r` the op's result.
_PARTED = "(xp.sort({0}, axis=args[2] or 0), xp.take({0}, xp.array(args[1]), axis=args[2] or 0))"
CANONICAL = {
    "partition": _PARTED.format("r"),
    "argpartition": _PARTED.format("xp.take_along_axis(args[0], r, axis=args[2])"),
    "topk": "xp.sort(r, axis=args[2] or 0)",
    "linalg.qr": "(r[0] @ r[1], xp.abs(r[1]))",
    "linalg.svd": "(r[1], xp.abs(r[0][..., :1]), xp.abs(r[2][..., :1, :])) if isinstance(r, tuple) else r",
    "linalg.eigh": "(r[0], xp.abs(r[1]))",
    "linalg.eig": "(xp.sort(xp.abs(r[0])), xp.sort(xp.abs(r[1])))",
    "linalg.eigvals": "xp.sort(xp.abs(r))",
    "einsum_path": "(len(r), sum(map(len, r[0])) - len(r[0]), type(r[1]).__name__)",
}

# The error allowed, relative to the largest element or to 1, by the coarsest dtype of the call.
TOLERANCES = {"bfloat16": 2**-5, "float16": 2**-8, "float32": 2e-5, "complex64": 2e-5, "float64": 1e-12}


def canonical(op, xp, result, args):
    return eval(CANONICAL.get(op, "r"), {"xp": xp, "r": result, "args": args})


def leaves(result):
    return [leaf for part in result for leaf in leaves(part)] if isinstance(result, list | tuple) else [result]


def widened(item, keep_bools=True):
    """An argument as the references take it."""
    if isinstance(item, Dtype):
        return np.dtype("float64" if "float" in item.name else item.name)
    if not isinstance(item, Value):
        return item
    if item.dtype == "bool" and keep_bools:
        return item.data
    return item.data.astype({"f": "float64", "c": "complex128"}.get(item.data.dtype.kind, "int64"))


def numpy_result(op, call, keep_bools):
    """The leaves of the reference's result, or None if NumPy refuses the call. It takes bools for float16."""
    call = call.map(lambda item: widened(item, keep_bools))
    if not keep_bools:
        call.args = [int(item) if isinstance(item, bool) else item for item in call.args]
    with warnings.catch_warnings(action="ignore"):
        try:
            return leaves(canonical(op, np, NUMPY.find(op)(*call.args, **call.kwargs), call.args))
        except (TypeError, ValueError, IndexError, ZeroDivisionError):
            return None


def assert_close(got, expected, tolerance):
    assert got.shape == expected.shape, f"shape {got.shape} is not {expected.shape}"
    with warnings.catch_warnings(action="ignore"):
        expected = expected.astype(got.dtype)
        if got.dtype.kind not in "fc":
            np.testing.assert_array_equal(got, expected)
            return
        scale = float(np.abs(expected[np.isfinite(expected)]).max(initial=1))
        wide = np.promote_types(got.dtype, "float64")
        np.testing.assert_allclose(got.astype(wide), expected.astype(wide), rtol=0, atol=tolerance * scale)


@np.errstate(all="ignore")
def compare_with_numpy(op, got, expected, tolerance):
    for mine, theirs in zip(leaves(got), expected, strict=True):
        mine, theirs = np.asarray(mine.data if isinstance(mine, Value) else mine), np.asarray(theirs)
        if op in ("nan_to_num", "cummax", "cummin") and mine.shape == theirs.shape:
            theirs = (
                np.where(np.isnan(theirs), mine, theirs.astype(mine.dtype)) if theirs.dtype.kind in "fc" else theirs
            )  # A limit of the dtype, which MLX's answer checks.
        assert_close(mine, theirs, tolerance)


def compare_with_mlx(got, theirs, tolerance, values=True):
    assert type(got) is type(theirs), f"{got} is not like {theirs}"
    if isinstance(got, Raised):
        assert got.type == theirs.type, f"{got} is not like {theirs}"
    elif isinstance(got, list | tuple):
        for mine, other in zip(got, theirs, strict=True):
            compare_with_mlx(mine, other, tolerance, values)
    elif isinstance(got, Value):
        assert (got.dtype, got.data.shape) == (theirs.dtype, theirs.data.shape), (
            f"{got.dtype} {got.data.shape} is not {theirs.dtype} {theirs.data.shape}"
        )
        if values:
            assert_close(got.data, theirs.data, tolerance)
    else:
        assert got == theirs


def judge(op, call, oracle):
    """Gives what the result was compared with: some of "mlx" and "numpy"."""
    source, variables = call.source(op)
    if op in CANONICAL:
        numbers = [arg for arg in call.args if arg is None or isinstance(arg, int)]
        source = f"xp, args, r = mx, [{', '.join(variables)}] + {numbers}, {source}\n{CANONICAL[op]}"
    got, theirs = outcome(braze, source, variables), oracle.run(source, **variables)
    results = [leaf.dtype for leaf in leaves(got) if isinstance(leaf, Value)]
    tolerance = max(TOLERANCES.get(dtype, 0) for dtype in ["float64", *results, *(x.dtype for x in call.arrays())])
    waived = excuse(op, call, got, theirs)
    compared = set()

    if not isinstance(got, Raised) and NUMPY.find(op) and "numpy" not in waived:
        expected = numpy_result(op, call, keep_bools=op.startswith("fast.") or "bool" in results)
        if expected is not None:
            compare_with_numpy(op, got, expected, tolerance)
            compared.add("numpy")
    if "mlx" not in waived:
        # MLX computes many float64 functions in float32, and sums half types in their own precision.
        compare_with_mlx(got, theirs, max(2 * tolerance, TOLERANCES["float32"]), "mlx values" not in waived)
        compared.add("mlx")
    return compared
