"""Every case in which braze may differ from MLX or from NumPy. docs/python.md has those that users could meet.

Each excuse has a witness: a call that shows the difference. test_ops.py fails once a witness no longer does.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from drawing import Call, Dtype, value
from oracle import Raised, Value

ADDITIONS = {"digamma", "erfc", "lgamma", "nonzero"}

# What an excuse may waive. Without MLX's form, which is its dtypes, shapes and exceptions, its values go too.
NUMPY, MLX_FORM, MLX_VALUES = "numpy", "mlx form", "mlx values"


@dataclass
class Excuse:
    reason: str
    waives: str
    applies: Callable  # To a Trial.
    ops: list[str]  # The witness is a call of each.
    witness: Call


EXCUSES = []


def differs(waives, reason, ops, witness, condition):
    names = ops.split()
    EXCUSES.append(Excuse(reason, waives, lambda trial: trial.op in names and condition(trial), names, witness))


def by_message(waives, speaker, rows):
    """Each row is what `speaker` says, of any op, and a witness."""
    for pattern, op, witness in rows:

        def applies(trial, pattern=pattern):
            said = speaker(trial)
            return isinstance(said, Raised) and re.search(pattern, f"{said.type}: {said.message}")

        EXCUSES.append(Excuse(pattern, waives, applies, [op], witness))


def waived(trial):
    found = {excuse.waives for excuse in EXCUSES if excuse.applies(trial)}
    return found | {MLX_FORM, MLX_VALUES} if MLX_FORM in found or trial.op in ADDITIONS else found


def data(trial):
    """The arrays and numbers among the positional arguments."""
    return [np.asarray(getattr(x, "data", x)) for x in trial.call.args if isinstance(x, Value | int | float | complex)]


def kinds(trial):
    return {x.dtype.kind for x in data(trial)}


def has(trial, test):
    return any(test(x).any() for x in data(trial))


def ones(*shape, dtype="float32"):
    return value(np.ones(shape), dtype)


def gives_integers(trial):
    return not re.search("float|complex", str(trial.dtypes))


def gives_half(trial):
    return trial.dtypes in (["float16"], ["bfloat16"])


def rounds_up_to_whole(trial):
    """Whether some ratio of floats lies just below a whole number."""
    if gives_integers(trial) or "c" in kinds(trial):
        return False
    with np.errstate(all="ignore"):
        ratio = np.divide(*(x.astype("float64") for x in data(trial)))
        gap = np.ceil(ratio) - ratio
        return ((gap > 0) & (gap <= np.abs(ratio) * (2**-8 if gives_half(trial) else 2**-23))).any()


def refuses(trial):
    return isinstance(trial.got, Raised)


KEY, FIRST = value([0, 1], "uint32"), value([0], "uint32")
COMPLEX, SQUARE = value([1 + 2j], "complex64"), value([np.eye(2)], "complex64")
MXFP4 = ones(1, 4, 16, dtype="uint32"), value(np.full((1, 4, 4), 127), "uint8")

# ---- MLX refuses a call that braze computes, and that NumPy then judges ----

by_message(
    MLX_FORM,
    lambda trial: not refuses(trial) and trial.theirs,
    [
        ("Not supported for complex64", "expm1", Call(COMPLEX)),
        ("Complex inputs are not supported", "linalg.det", Call(SQUARE)),
        ("Received arrays with type .*complex64", "linalg.solve", Call(SQUARE, SQUARE)),
        (r"\[linalg::\w+\] Arrays must have type", "linalg.qr", Call(SQUARE)),
        ("Only real floating point types", "gather_mm", Call(SQUARE, SQUARE, lhs_indices=FIRST)),
        ("only supports float32", "gather_mm", Call(*[ones(1, 2, 2, dtype="float16")] * 2, lhs_indices=FIRST)),
        ("not yet support given type", "nan_to_num", Call(ones(2, dtype="float64"))),
        ("Unsupported type", "hadamard_transform", Call(ones(4, dtype="float64"))),
        ("got unsupported data type", "conv1d", Call(*[ones(1, 1, 2, dtype="float64")] * 2, padding=1, dilation=2)),
        (r"\[matmul\] Only inexact types", "inner", Call(ones(1, dtype="int8"), ones(5, 1, dtype="int8"))),
        ("Weights must be quantized", "qqmm", Call(ones(1, 128), ones(4, 128), mode="mxfp4")),
        ("NYI", "gather_qqmm", Call(ones(1, 1, 128), *MXFP4, mode="mxfp4")),
        ("Received empty array", "logsumexp", Call(ones(0, 4), axis=1)),
        ("not support empty arrays", "hadamard_transform", Call(ones(0, 1))),
        ("cannot be empty", "kron", Call(ones(2), ones(0))),
        ("zero size array", "argmax", Call(ones(0, 2), axis=1)),
        ("shape of an empty array", "quantize", Call(ones(0, 128), mode="mxfp8")),
        ("non-empty take", "take", Call(ones(1, 0), 0, 0)),
        (r"\[take_along_axis\] Indices of dimension", "linalg.solve", Call(ones(0, 4, 4), ones(4))),
    ],
)
by_message(MLX_FORM, lambda trial: trial.theirs, [("^crash", "unflatten", Call(ones(0), 0, [-1, 0]))])

# ---- Both refuse, but MLX by accident, so any exception will do ----

by_message(
    MLX_FORM,
    lambda trial: refuses(trial) and trial.theirs,
    [
        ("SmallVector out of range", "fft.fft", Call(ones())),
        (r"\[uniform\] Unsupported", "random.truncated_normal", Call(0, 1, (), Dtype("float64"), key=ones(2))),
        ("Invalid ord", "matrix_norm", Call(ones(), 0.5, axis=(0, -1))),
        ("bad_cast", "ones", Call(1.5)),
        (
            "NYI",
            "gather_qqmm",
            Call(ones(1, 1, 128), *MXFP4, mode="mxfp4", global_scale_x=ones(), global_scale_w=ones()),
        ),
        ("must be quantized", "qqmm", Call(ones(1, 128), ones(4, 128), group_size=48, mode="mxfp8")),
        ("Invalid axis 0 for array with 0", "linalg.norm", Call(ones(4), -1, axis=(0, -1))),
        (r"\[moveaxis\]", "linalg.norm", Call(ones(4), -2, axis=(0, -1))),
        ("Received non-empty axes", "softmax", Call(ones(), axis=0)),
        ("All arrays must have the same shape", "stack", Call([ones(2), ones(3)], axis=5)),
        ("zero size array", "argmax", Call(ones(0, 5), axis=2)),
    ],
)

# ---- braze refuses a mistake that MLX lets pass ----

by_message(
    MLX_FORM,
    lambda trial: not isinstance(trial.theirs, Raised) and trial.got,
    [
        ("converting -1 to uint64", "divide", Call(ones(dtype="uint64"), -1)),
        (r"\[softmax\] axis .* is out of range", "softmax", Call(ones(0), axis=4)),
        ("negative extent", "tri", Call(-1)),
        ("needs a stride for each axis", "as_strided", Call(ones(4, 6), (3, 3), strides=(1,))),
        ("UPLO is", "linalg.eigh", Call(SQUARE, UPLO="X")),
        (r"axis -?\d+ is repeated", "matrix_norm", Call(ones(5), 1, axis=(0, -1), keepdims=True)),
        ("the output of .* has the label", "einsum_path", Call("ij->z", ones(4, 1))),
        ("cannot extend the empty axis", "pad", Call(ones(0), (1, 3), "edge")),
        (r"\[full_like\] cannot broadcast", "full_like", Call(ones(), ones(7))),
        (r"\[addmm\] cannot broadcast", "addmm", Call(ones(7, 4, dtype="complex64"), ones(1, 1), ones(1, 4))),
        (
            r"shapes .*\b0\b.* cannot be broadcast",
            "put_along_axis",
            Call(ones(0, 4), ones(0, 0, dtype="int32"), ones(1, 0), 0),
        ),
    ],
)

# ---- MLX has another dtype or shape ----

differs(
    MLX_FORM,
    "It gives integers when there is nothing to do",
    "softmax hadamard_transform",
    Call(ones(dtype="int32")),
    lambda t: kinds(t) <= set("iub"),
)
differs(
    MLX_FORM,
    "It drops the imaginary part",
    "hadamard_transform",
    Call(value([1j, 2], "complex64")),
    lambda t: "c" in kinds(t),
)
differs(
    MLX_FORM,
    "It drops the weights' batch",
    "quantized_matmul",
    Call(ones(1, 128), *MXFP4, transpose=True, group_size=32, bits=4, mode="mxfp4"),
    lambda t: data(t)[0].ndim < data(t)[1].ndim,
)
differs(
    MLX_FORM,
    "It counts the axis in one array",
    "vecdot linalg.cross",
    Call(ones(3), ones(3, 7), axis=0),
    lambda t: data(t)[0].ndim != data(t)[1].ndim,
)
differs(
    MLX_FORM,
    "It ignores the dtype",
    "dequantize",
    Call(
        MXFP4[0],
        ones(1, 4, 8, dtype="uint8"),
        group_size=16,
        bits=4,
        mode="nvfp4",
        dtype=Dtype("float16"),
        global_scale=ones(),
    ),
    lambda t: {"dtype", "global_scale"} <= t.call.kwargs.keys(),
)

# ---- MLX's values are wrong, and braze agrees with NumPy ----

differs(
    MLX_VALUES,
    "x % 0 is x",
    "remainder divmod",
    Call(ones(dtype="bool"), value(0, "bool")),
    lambda t: gives_integers(t) and (data(t)[1] == 0).any(),
)
differs(
    MLX_VALUES,
    "It floors a ratio that has been rounded up to a whole number",
    "floor_divide divmod",
    Call(ones(), value(0.1, "float32")),
    rounds_up_to_whole,
)
differs(
    MLX_VALUES,
    "1 ** -1 is 0",
    "power pow",
    Call(ones(dtype="int32"), -1),
    lambda t: gives_integers(t) and (data(t)[1] < 0).any(),
)
differs(
    MLX_VALUES,
    "The difference wraps",
    "isclose allclose",
    Call(value(0, "uint8"), value(1, "uint8"), atol=1.0),
    lambda t: "u" in kinds(t),
)
differs(MLX_VALUES, "The shift wraps", "logsumexp", Call(value([[0], [4]], "uint32")), lambda t: kinds(t) <= set("ub"))
differs(
    MLX_VALUES,
    "It takes another branch of the logarithm",
    "logaddexp",
    Call(value(4j, "complex64"), value(-4, "complex64")),
    lambda t: "c" in kinds(t),
)
differs(MLX_VALUES, "It drops the imaginary part", "convolve", Call(ones(1), COMPLEX), lambda t: "c" in kinds(t))

differs(
    MLX_VALUES,
    "It ignores spare shifts",
    "roll",
    Call(value(range(5), "int32"), (1, -2), axis=(0,)),
    lambda t: np.shape(t.call.kwargs.get("axis")) == (1,) and np.size(t.call.args[1]) > 1,
)

# ---- MLX's draws have the wrong distribution. test_distributions.py judges braze's. ----

differs(
    MLX_VALUES,
    "It draws in the half type",
    "random.truncated_normal",
    Call(-9, 9, (1000,), Dtype("bfloat16"), key=KEY),
    gives_half,
)
differs(MLX_VALUES, "It draws in the half type", "random.gumbel", Call((1000,), Dtype("bfloat16"), key=KEY), gives_half)

# ---- NumPy has another convention, and braze agrees with MLX ----

differs(NUMPY, "The sign of NaN is NaN", "sign", Call(value(np.nan, "float32")), lambda t: has(t, np.isnan))
differs(
    NUMPY,
    "An infinite quotient is NaN",
    "floor_divide divmod",
    Call(value(np.inf, "float32"), 2),
    lambda t: has(t, np.isinf),
)
differs(
    NUMPY,
    "uint64 with a signed type is an integer",
    "floor_divide divmod remainder",
    Call(ones(dtype="int8"), value(0, "uint64")),
    lambda t: kinds(t) == {"i", "u"} and not gives_integers(t) and (data(t)[1] == 0).any(),
)

differs(
    NUMPY,
    "uint64 with a signed type is an integer",
    "power pow",
    Call(value(2, "uint64"), value(-1, "int8")),
    lambda t: kinds(t) == {"i", "u"} and not gives_integers(t) and (data(t)[1] < 0).any(),
)

# ---- The reference refuses a call that braze and MLX compute alike ----

for pattern, ops, witness in [
    ("not supported for complex", "isposinf isneginf", Call(COMPLEX)),
    ("not supported for the input types", "degrees radians", Call(COMPLEX)),
    ("not supported for the input types", "floor_divide", Call(COMPLEX, COMPLEX)),
    ("did not contain a loop", "sign", Call(True)),
    ("Cannot cast ufunc", "round", Call(ones(2, dtype="bool"), decimals=1)),
    ("is out of bounds|zero-dimensional", "concatenate concat", Call([ones(2)], axis=2)),
    (r"not enough values to unpack|shape \(0,\)", "roll", Call(ones(), 1, axis=())),
    ("repeated axis", "flip", Call(ones(2), axis=(0, 0))),
    ("must be of integral type|negative values", "pad", Call(ones(), [], "edge")),
    ("Improper number of dimensions", "linalg.norm matrix_norm", Call(ones(4), None, axis=())),
    ("index out of range", "fft.rfft2 fft.rfftn fft.irfft2 fft.irfftn", Call(ones(2, 2), axes=())),
    ("not enough values to unpack", "fft.fftshift fft.ifftshift", Call(ones())),
    ("mode 'other' is not supported", "fft.stft", Call(ones(9), 8, center=False, pad_mode="other")),
]:
    differs(
        NUMPY,
        pattern,
        ops,
        witness,
        lambda t, pattern=pattern: isinstance(t.expected, Raised) and re.search(pattern, t.expected.message),
    )
