"""Every case in which braze may differ from MLX or from NumPy. docs/python.md has those that users could meet."""

import re

import numpy as np

from oracle import Raised, Value

ADDITIONS = {"digamma", "erfc", "lgamma", "nonzero"}

# What MLX says where braze computes the answer instead, which is then checked against NumPy.
LIMITS = re.compile(
    r"Not supported for complex64|not yet support given type|Complex inputs are not supported"
    r"|Received arrays with type .*complex64|Only real floating point types"
    r"|only supports float32|Unsupported type|got unsupported data type|Weights must be quantized|NYI"
    r"|\[matmul\] Only inexact types|\[linalg::\w+\] Arrays must have type"
    r"|Received empty array|not support empty arrays|cannot be empty|zero size array|shape of an empty array"
    r"|\[take_along_axis\] Indices of dimension|Start indices must be integers|non-empty take"
)

# MLX fails by accident here, so any exception will do.
ACCIDENTS = re.compile(
    r"SmallVector out of range|bad_cast|NYI|must be quantized"
    r"|Invalid axis 0 for array with 0|\[moveaxis\]|Received non-empty axes|All arrays must have the same shape"
    r"|zero size array"
)

# The start of what braze says of mistakes that MLX lets pass.
STRICTER = re.compile(
    r"\[\w+\] (converting -1 to uint64|negative extent|needs a stride for each axis|UPLO is|axis -?\d+ is repeated"
    r"|the output of .* has the label|cannot extend the empty axis"
    r"|(?<=full_like\] )cannot broadcast|shapes .*\b0\b.* cannot be broadcast)"
)


class Facts:
    def __init__(self, op, call):
        self.op, self.call = op, call
        self.data = [
            np.asarray(getattr(x, "data", x)) for x in call.args if isinstance(x, Value | int | float | complex)
        ]
        self.kinds = {x.dtype.kind for x in self.data}

    def is_any(self, names):
        return self.op in names.split()

    def has_specials(self):
        return any(not np.isfinite(x).all() for x in self.data)

    def divides_by_zero(self):
        return self.is_any("remainder divmod floor_divide") and (self.data[1] == 0).any()


def mlx_is_wrong(f):
    """MLX's values, where braze agrees with NumPy."""
    return (
        (f.divides_by_zero() and f.kinds != {"f"})  # x % 0 is x.
        or (f.is_any("power pow") and f.kinds <= set("iub") and (f.data[1] < 0).any())  # 1 ** -1 is 0.
        or (f.is_any("isclose allclose") and "u" in f.kinds)  # The difference wraps.
        or (f.op == "logsumexp" and f.kinds <= set("ub"))  # So does the shift.
        or (f.is_any("logaddexp logcumsumexp") and "c" in f.kinds)  # Another branch of the logarithm.
        or (f.op.startswith("conv") and ("c" in f.kinds or np.min(f.call.kwargs.get("padding", 0)) < 0))
        or (
            f.op == "random.randint"
            and min(x.min() for x in f.data[:2]) < 0
            and "uint" in str(f.call.kwargs.get("dtype"))
        )
    )


def mlx_has_another_form(f):
    """MLX's dtype or shape."""
    return (
        (f.is_any("softmax hadamard_transform") and f.kinds <= set("iub"))  # Integers, when there is nothing to do.
        or (f.op == "hadamard_transform" and "c" in f.kinds)  # It drops the imaginary part.
        or (f.op == "quantized_matmul" and f.data[0].ndim < f.data[1].ndim)  # It drops the weights' batch.
        or (f.is_any("vecdot linalg.cross") and f.data[0].ndim != f.data[1].ndim)  # It counts the axis in one array.
        or (f.op == "dequantize" and {"dtype", "global_scale"} <= f.call.kwargs.keys())  # It ignores the dtype.
    )


def numpy_differs(f):
    """NumPy's values, where braze agrees with MLX."""
    return (
        (f.is_any("sign floor_divide divmod power pow") and f.has_specials())
        or (f.divides_by_zero() and f.kinds == {"i", "u"})  # uint64 with a signed type is a float.
        or (f.op == "logsumexp" and not (f.data[0].ndim and f.data[0].size))  # SciPy's shapes are off.
        or (f.op == "roll" and np.size(f.call.kwargs.get("axis")) < np.size(f.call.args[1]))  # It uses spare shifts.
    )


def meets_complex_infinity(f):
    """Which parts of such a result are NaN is up to each library."""
    may_overflow = f.is_any("prod cumprod cumulative_prod") and f.data[0].size > 100
    return "c" in f.kinds and (may_overflow or (f.is_any("power pow") and f.has_specials()))


def excuse(op, call, got, theirs):
    """What not to compare: some of "numpy", "mlx" and "mlx values"."""
    facts = Facts(op, call)
    waived = {"numpy"} if numpy_differs(facts) else set()
    truncates_a_tie = op == "linspace" and "int" in str(call.kwargs.get("dtype"))  # 1 may come out as 0.99999.
    if truncates_a_tie or meets_complex_infinity(facts):
        waived |= {"numpy", "mlx values"}
    if isinstance(theirs, Raised):
        accepted = ACCIDENTS if isinstance(got, Raised) else LIMITS
        if theirs.type == "crash" or accepted.search(theirs.message):
            waived.add("mlx")
    elif isinstance(got, Raised) and STRICTER.match(got.message):
        waived.add("mlx")
    if op in ADDITIONS or mlx_has_another_form(facts):
        waived.add("mlx")
    return waived | {"mlx values"} if mlx_is_wrong(facts) else waived
