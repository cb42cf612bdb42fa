"""Judging one call of an op by NumPy's values, and by MLX's values, dtypes, shapes and exceptions."""

import functools
import warnings

import numpy as np
import scipy.special

import braze
import excuses
from drawing import Dtype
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

# The relative error allowed, by the coarsest dtype of the call.
TOLERANCES = {"bfloat16": 2**-5, "float16": 2**-8, "float32": 2e-5, "complex64": 2e-5, "float64": 1e-12}

# Every element of these results shares in the rounding errors of the largest.
MIXING = ("fft.", "linalg.")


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


def limits(dtype):
    """The least and the greatest finite value."""
    if dtype in ("bool", "bfloat16"):
        return (False, True) if dtype == "bool" else (-255 * 2.0**120, 255 * 2.0**120)
    info = np.iinfo(dtype) if "int" in dtype else np.finfo(dtype)
    return (info.min, info.max) if "int" in dtype else (float(info.min), float(info.max))


def largest(values):
    return float(np.abs(values[np.isfinite(values)]).max(initial=0))


@np.errstate(all="ignore")
def assert_within(got, expected, allowed):
    """Floats may be off by `allowed`, or by a subnormal's spacing. Integers, infinities and NaN must be the same."""
    assert got.shape == expected.shape, f"shape {got.shape} is not {expected.shape}"
    with warnings.catch_warnings(action="ignore"):
        expected = expected.astype(got.dtype)
    right = got == expected
    if got.dtype.kind in "fc":
        error = np.abs(got.astype(np.promote_types(got.dtype, "float64")) - expected)
        right |= np.isnan(got) & np.isnan(expected)
        right |= np.isfinite(expected) & (error <= allowed + np.finfo(got.dtype).smallest_subnormal)
    assert right.all(), f"got {got[~right]} for {expected[~right]}, at {np.argwhere(~right).tolist()}"


def assert_close(got, expected, tolerance, least_scale=0):
    """The error is relative to the largest element."""
    assert_within(got, expected, tolerance * max(largest(expected), least_scale))


def assert_same_form(got, theirs):
    assert type(got) is type(theirs), f"{got} is not like {theirs}"
    if isinstance(got, Raised):
        assert got.type == theirs.type, f"{got} is not like {theirs}"
    elif isinstance(got, list | tuple):
        for mine, other in zip(got, theirs, strict=True):
            assert_same_form(mine, other)
    elif isinstance(got, Value):
        assert (got.dtype, got.data.shape) == (theirs.dtype, theirs.data.shape), (
            f"{got.dtype} {got.data.shape} is not {theirs.dtype} {theirs.data.shape}"
        )
    else:
        assert got == theirs


class Trial:
    """One call, and what braze (`got`), MLX (`theirs`) and NumPy (`expected`) make of it. Each may be a Raised."""

    def __init__(self, op, call, oracle):
        self.op, self.call = op, call
        source, variables = call.source(op)
        if op in CANONICAL:
            numbers = [arg for arg in call.args if arg is None or isinstance(arg, int)]
            source = f"xp, args, r = mx, [{', '.join(variables)}] + {numbers}, {source}\n{CANONICAL[op]}"
        self.got, self.theirs = outcome(braze, source, variables), oracle.run(source, **variables)
        self.dtypes = [leaf.dtype for leaf in leaves(self.got) if isinstance(leaf, Value)]
        self.tolerance = max(TOLERANCES.get(d, 0) for d in ["float64", *self.dtypes, *(x.dtype for x in call.arrays())])

    def _reference(self, change=lambda x: x):
        """The leaves of NumPy's result. It would take bools for float16, so they are mostly given as integers."""
        keep_bools, arrays = self.op.startswith("fast.") or "bool" in self.dtypes, self.call.arrays()
        call = self.call.map(lambda item: change(widened(item, keep_bools)))
        if not keep_bools:
            call.args = [int(item) if isinstance(item, bool) else item for item in call.args]
        references = References(np, scipy.special, limits(arrays[0].dtype if arrays else "float32"))
        with warnings.catch_warnings(action="ignore"):
            result = references.find(self.op)(*call.args, **call.kwargs)
            return [np.asarray(leaf) for leaf in leaves(canonical(self.op, np, result, call.args))]

    @functools.cached_property
    def expected(self):
        """None if there is nothing to compare."""
        if isinstance(self.got, Raised) or not NUMPY.find(self.op):
            return None
        try:
            return self._reference()
        except Exception as error:
            return Raised(type(error).__name__, str(error))

    def _sensitivity(self, leaf):
        """How far each element of a result moves when the floats among the arguments move by the tolerance."""
        rng = np.random.default_rng(0)

        def disturb(x):
            is_inexact = isinstance(x, np.ndarray) and x.dtype.kind in "fc"
            return x * (1 + self.tolerance * rng.uniform(-1, 1, x.shape)) if is_inexact else x

        moves = [np.abs(self._reference(disturb)[leaf] - self.expected[leaf]) for _ in range(8)]
        return np.nan_to_num(np.fmax.reduce(moves), posinf=0)

    @np.errstate(all="ignore")
    def compare_with_numpy(self):
        """Each element must be right to its own size, however small, except for what cancellation costs."""
        assert not isinstance(self.expected, Raised), f"the reference fails: {self.expected}"
        for leaf, (mine, expected) in enumerate(zip(leaves(self.got), self.expected, strict=True)):
            mine = np.asarray(mine.data if isinstance(mine, Value) else mine)
            size = np.abs(expected * 1.0)
            own_share = self.tolerance * (largest(size) if self.op.startswith(MIXING) else size)
            try:
                assert_within(mine, expected, own_share)
            except AssertionError:
                if mine.dtype.kind not in "fc":
                    raise
                assert_close(mine, expected, self.tolerance, least_scale=1)  # A jump is no cancellation.
                assert_within(mine, expected, own_share + self._sensitivity(leaf))

    def compare_values_with_mlx(self, least_scale=0):
        """MLX computes many float64 functions in float32, and sums half types in their own precision."""
        for mine, theirs in zip(leaves(self.got), leaves(self.theirs), strict=True):
            if isinstance(mine, Value):
                assert_close(mine.data, theirs.data, max(2 * self.tolerance, TOLERANCES["float32"]), least_scale)

    def compare(self, aspect):
        """Raises AssertionError if braze differs in it."""
        if aspect == excuses.NUMPY:
            self.compare_with_numpy()
        elif aspect == excuses.MLX_FORM:
            assert_same_form(self.got, self.theirs)
        else:
            self.compare_values_with_mlx()


def judge(trial):
    """Gives who judged the values: some of "mlx" and "numpy". All but refusals, draws and empty results need one."""
    waived, judges = excuses.waived(trial), set()
    if trial.expected is not None and excuses.NUMPY not in waived:
        trial.compare_with_numpy()
        judges.add("numpy")
    if excuses.MLX_FORM not in waived:
        assert_same_form(trial.got, trial.theirs)
    if isinstance(trial.got, Raised):
        return judges
    if excuses.MLX_VALUES not in waived:
        # MLX's small results may be mere rounding errors, so they count only if NumPy has not judged.
        trial.compare_values_with_mlx(least_scale=1 if judges else 0)
        judges.add("mlx")
    if not judges and not trial.op.startswith("random."):
        assert not any(leaf.data.size for leaf in leaves(trial.got)), "the excuses leave nothing to judge by"
    return judges
