"""Calls of the products, the convolutions and the quantized ops."""

import numpy as np

from drawing import INEXACT, REAL, Call, Dtype, case, rank, shape, value

# ---- Products ----


def factors(d, batch=(), other=(), kinds=INEXACT):
    m, k, n = d.side(), d.side(), d.side()
    a = d.array((*batch, m, k), kinds)
    return a, d.partner(a, (*other, k, n))


@case("matmul")
def matmul(d):
    batch = d.shape(0, 2)
    a, b = factors(d, d.one(batch, (), (1,)), d.one(batch, ()))
    return Call(d.one(a, d.array(shape(a)[-1:], a.dtype)), d.one(b, d.array(shape(a)[-1:], b.dtype)))


@case("addmm")
def addmm(d):
    a, b = factors(d, d.shape(0, 1))
    return Call(d.partner(a, d.one((), shape(b)[-1:], (shape(a)[-2], 1))), a, b, **d.maybe(alpha=0.5, beta=-2.0))


def choices(d, left, right):
    count = d.side()
    return {"lhs_indices": d.indices((count, 1), left, False), **d.maybe(rhs_indices=d.indices((right,), right, False))}


case(
    "gather_mm",
    lambda d: Call(*(d.array(sides, "f") for sides in ((3, 2, 4), (2, d.usually(4, 3), 5))), **choices(d, 3, 2)),
)


@case("block_masked_mm")
def block_masked_mm(d):
    dtype = d.dtype("f")
    masks = {
        name: d.array(d.usually((2, 2), (3, 3)), d.one("bool", dtype)) for name in ("mask_out", "mask_lhs", "mask_rhs")
    }
    return Call(d.array((33, 40), dtype), d.array((40, 35), dtype), d.usually(32, 16), **d.maybe(**masks))


@case("segmented_mm")
def segmented_mm(d):
    a, b = factors(d, kinds="f")
    return Call(a, b, value(np.sort(d.rng().integers(0, shape(a)[-1] + 1, (d.side(), d.usually(2, 3)))), "uint32"))


case("inner", lambda d: Call(a := d.array(dtype=INEXACT), d.partner(a, d.shape(0, 1) + shape(a)[-1:])))
case("outer kron", lambda d: Call(a := d.array(d.shape(0, 2)), d.partner(a, d.shape(0, 2))))
case("vecdot", lambda d: Call(a := d.array(d.shape(1)), d.partner(a, shape(a)), **d.maybe(axis=d.axis(a))))
case(
    "hadamard_transform",
    lambda d: Call(d.array((*d.shape(0, 1), d.usually(d.one(4, 1, 2, 32), 3, 0)), REAL), **d.maybe(scale=0.5)),
)


@case("tensordot")
def tensordot(d):
    a = d.array(d.shape(2), INEXACT)
    count = d.number(0, rank(a))
    b = d.partner(a, shape(a)[rank(a) - count :] + d.shape(0, 1))
    return Call(a, b, d.usually(d.one(count, [list(range(-count, 0)), list(range(count))]), -1, 9, [[0], []], [[0]]))


@case("einsum einsum_path")
def einsum(d):
    sides, dtype = {letter: d.side() for letter in "ijkl."}, d.dtype(INEXACT)
    text = d.one(
        "ij,jk->ik", "ij,jk", "ii", "ii->i", "ij->", "i,j", "ij,kj,kl->il", "...i,...i->...", "ijk,ilk->lj", "i,ij,jk,k"
    )
    terms = text.partition("->")[0].replace("...", ".").split(",")
    return Call(
        d.usually(text, text + "z", "i," + text, text + "1"),
        *(d.array([sides[c] for c in term], dtype) for term in terms),
    )


case(
    "convolve",
    lambda d: Call(
        a := d.array(d.shape(1, 1), "f"),
        d.partner(a, d.shape(1, 1)),
        **d.maybe(mode=d.usually(d.one("same", "valid"), "x")),
    ),
)


def convolution(d, axes, *settings, single=False):
    groups = d.one(1, 2) if axes < 3 else 1
    x = d.array((d.one(1, 2), *(d.number(3, 6) for _ in range(axes)), 2 * groups), "f")
    weight = d.array((2 * groups, *(d.number(1, 3) for _ in range(axes)), d.usually(2, 3)), x.dtype)

    def setting(name):
        numbers = tuple(d.usually(d.number(0, 1) + ("padding" not in name), -1, 0) for _ in range(axes))
        return numbers[0] if single or d.flag() else numbers

    return Call(x, weight, groups=groups, **d.maybe(**{name: setting(name) for name in settings}))


SETTINGS = "stride", "padding", "dilation"
for n in (1, 2, 3):
    case(f"conv{n}d", lambda d, n=n: convolution(d, n, *SETTINGS, single=n == 1))
    case(f"conv_transpose{n}d", lambda d, n=n: convolution(d, n, *SETTINGS, "output_padding", single=n == 1))


@case("conv_general")
def conv_general(d):
    call = convolution(d, axes := d.number(1, 3), "stride", "padding", "kernel_dilation", "input_dilation")
    call.kwargs |= d.maybe(flip=True, padding=([2] * axes, [0] * axes))
    return call


# ---- Quantization ----

FLOAT_MODES = {"mxfp4": (32, 4), "mxfp8": (32, 8), "nvfp4": (16, 4)}


def layout(d, modes=("affine", "affine", *FLOAT_MODES)):
    mode = d.one(*modes)
    group_size, bits = FLOAT_MODES.get(mode) or (d.one(64, 32, 128), d.one(4, 2, 3, 5, 6, 8))
    return {"group_size": group_size, "bits": bits, "mode": mode}


def spoiled(d, options):
    return options | d.usually({}, {"bits": 7}, {"group_size": 48}, {"mode": "other"})


def packed(d, leading, options, dtype):
    """The words, scales and biases of rows of 128 weights."""
    words = value(d.rng().integers(0, 2**32, (*leading, 4 * options["bits"])), "uint32")
    groups = *leading, 128 // options["group_size"]
    if options["mode"] == "affine":
        return words, value(d.array(groups, "float32").data / 64, dtype), d.array(groups, dtype)
    words.data &= 0xBFBFBFBF if options["bits"] == 8 else 0xFFFFFFFF  # Small, and never NaN.
    return words, value(d.rng().integers(-3, 1, groups) + (56 if options["mode"] == "nvfp4" else 127), "uint8")


def global_scale(d, options, *names):
    return (
        dict.fromkeys(names, value(4.0, "float32")) if d.flag() and (options["mode"] == "nvfp4" or d.rarely()) else {}
    )


@case("quantize")
def quantize(d):
    options = layout(d)
    w = d.array((*d.shape(1, 2), d.usually(128, 20)), d.usually(d.narrow_float(), "int32"))
    return Call(w, **spoiled(d, d.one(options, {"mode": options["mode"]})), **global_scale(d, options, "global_scale"))


@case("dequantize")
def dequantize(d):
    options = layout(d)
    more = d.maybe(dtype=Dtype(d.narrow_float())) | global_scale(d, options, "global_scale")
    return Call(*packed(d, d.shape(1, 2), options, d.narrow_float()), **spoiled(d, options), **more)


def quantized_product(d, left, right, **more):
    options, dtype, transpose, rows = layout(d), d.narrow_float(), not d.flag(), d.one(4, 1, 32)
    x = d.array((*left, d.one(1, 2, 9), d.usually(128 if transpose else rows, 7)), dtype, low=-1, high=1)
    return Call(x, *packed(d, (*right, rows), options, dtype), transpose=transpose, **spoiled(d, options), **more)


case("quantized_matmul", lambda d: quantized_product(d, d.one((), (2,)), d.one((), (2,))))
case("gather_qmm", lambda d: quantized_product(d, (3,), (2,), **choices(d, 3, 2)))


def doubly_quantized(d, left, right, **more):
    options, dtype = layout(d, d.usually(tuple(FLOAT_MODES), ("affine",))), d.narrow_float()
    weights = packed(d, (*right, 4), options, dtype)[:2] if d.flag() else [d.array((*right, 4, 128), dtype)]
    more |= global_scale(d, options, "global_scale_x", "global_scale_w")
    return Call(d.array((*left, d.one(1, 3), 128), dtype), *weights, **spoiled(d, options), **more)


case("qqmm", lambda d: doubly_quantized(d, d.one((), (2,)), ()))
case("gather_qqmm", lambda d: doubly_quantized(d, (3,), (2,), **choices(d, 3, 2)))
