"""Calls of the ops that make, rearrange and reduce arrays, and that work on each element."""

import numpy as np

from drawing import ANY, REAL, Call, case, rank, shape, value


def extent(x, axis):
    return x.data.size if axis is None else shape(x)[axis] if -rank(x) <= axis < rank(x) else 1


# ---- Each element ----

case(
    "abs negative sign square reciprocal sqrt rsqrt floor ceil real imag conj conjugate exp expm1 log log2 log10 log1p "
    "sigmoid erf erfc sin cos tan arctan atan sinh cosh tanh arcsinh asinh arccosh acosh degrees radians logical_not "
    "isnan isinf isposinf isneginf isfinite positive trunc stop_gradient lgamma digamma",
    lambda d: Call(d.scalar() if d.rarely() else d.array(special=True)),
)
case("arcsin asin arccos acos arctanh atanh erfinv", lambda d: Call(d.array(special=True, low=-1, high=1)))
case("bitwise_invert", lambda d: Call(d.array(dtype="iub")))
case(
    "add subtract multiply divide floor_divide remainder divmod maximum minimum logaddexp arctan2 atan2 equal "
    "not_equal less less_equal greater greater_equal logical_and logical_or logical_xor",
    lambda d: Call(*d.operands(special=True)),
)
case("power pow", lambda d: Call(*d.operands(special=True, low=0 if d.smooth else -3, high=3)))
case("bitwise_and bitwise_or bitwise_xor", lambda d: Call(*d.operands("iub")))
case(
    "left_shift right_shift bitwise_left_shift bitwise_right_shift",
    lambda d: Call(x := d.array(dtype="iub"), d.one(d.partner(x, low=0), 2)),
)
case("round", lambda d: Call(d.array(special=True), **d.maybe(decimals=d.number(-1, 1))))
case("nan_to_num", lambda d: Call(d.array(special=True), **d.maybe(nan=1.5, posinf=7.0, neginf=-7.0)))
case(
    "where",
    lambda d: Call(d.array(d.usually((), (1, 1), (2,)), "b") if d.flag() else d.array(), *d.operands(special=True)),
)
case("clip", lambda d: Call(x := d.array(special=True), *(d.one(d.partner(x), d.scalar(), None) for _ in "ab")))
case(
    "isclose allclose",
    lambda d: Call(x := d.array(special=True), d.one(x, d.partner(x)), **d.maybe(rtol=0.25, atol=1.0, equal_nan=True)),
)
case("array_equal", lambda d: Call(x := d.array(special=True), d.one(x, d.partner(x), 1), **d.maybe(equal_nan=True)))
case("astype", lambda d: Call(d.array(low=0), d.dtype_argument()))
case("view", lambda d: Call(d.array(), d.dtype_argument("iu")))
case("contiguous", lambda d: Call(d.array(), **d.maybe(allow_col_major=True)))
case("depends", lambda d: Call(d.one(d.array(), [d.array(), d.array()]), d.one(d.array(), [d.array()])))
case("to_fp8", lambda d: Call(d.array(dtype="f", special=True, low=d.one(-1, -16), high=d.one(1, 16))))
case(
    "from_fp8",
    lambda d: Call(d.array(dtype=d.usually("uint8", "int8"), high=255), **d.maybe(dtype=d.dtype_argument("f"))),
)

# ---- Along axes ----

case(
    "sum prod mean max min minmax all any logsumexp median count_nonzero",
    lambda d: Call(x := d.array(special=True, low=-2, high=2), **d.maybe(axis=d.over(x), keepdims=True)),
)
case(
    "var std",
    lambda d: Call(
        x := d.array(), **d.maybe(axis=d.over(x), keepdims=True, **{d.one("ddof", "correction"): d.one(1, 0, 2)})
    ),
)
case("softmax", lambda d: Call(x := d.array(dtype="f", special=True), **d.maybe(axis=d.over(x), precise=True)))
case("argmax argmin", lambda d: Call(x := d.array(special=True), **d.maybe(axis=d.axis(x), keepdims=True)))


def scan(d, **more):
    x = d.array(special=not more, low=0 if more else -2, high=2)
    return Call(x, **d.maybe(axis=d.axis(x), reverse=True, inclusive=False), **more)


case("cummax cummin logcumsumexp", scan)
case("cumsum cumprod cumulative_sum cumulative_prod", lambda d: scan(d, **d.maybe(dtype=d.dtype_argument())))
case("sort argsort", lambda d: Call(x := d.array(special=True), **d.maybe(axis=d.one(d.axis(x), None))))
case("diff", lambda d: Call(x := d.array(), **d.maybe(n=d.usually(d.number(0, 3), -1), axis=d.axis(x))))


@case("partition argpartition topk")
def selection(d):
    axis = d.one(d.axis(x := d.array(d.shape(1), special=True)), None)
    return Call(x, d.usually(d.number(d.smooth, max(extent(x, axis) - 1, 0)), -1, -20, extent(x, axis), 99), axis)


@case("searchsorted")
def searchsorted(d):
    x = d.array(d.shape(1, 1), REAL, special=True)
    x.data = np.sort(x.data) if rank(x) else x.data
    return Call(x, d.partner(x, d.shape(), special=True), **d.maybe(side=d.usually("right", "middle")))


case("nonzero", lambda d: Call(d.array(d.shape(1), low=0, high=1)))
case(
    "unique",
    lambda d: Call(
        d.array(dtype=REAL, low=0, high=2),
        d.usually(d.number(1, 9), 0, -1),
        **d.maybe(return_index=True, return_inverse=True, return_counts=True, fill_value=1),
    ),
)

# ---- Making arrays ----


def new_shape(d):
    return d.usually(d.one(d.shape(), list(d.shape()), 3), -1, (2, -1), 1.5)


def with_dtype(d, kinds=ANY):
    return d.maybe(dtype=d.usually(d.dtype_argument(kinds), None, "float32"))


case("zeros ones empty", lambda d: Call(new_shape(d), **with_dtype(d)))
case("zeros_like ones_like empty_like", lambda d: Call(d.array(), **with_dtype(d)))
case("full", lambda d: Call(shape(x := d.array(low=0)), d.one(d.partner(x, low=0), 2, 1.5, True), **with_dtype(d)))
case("full_like", lambda d: Call(x := d.array(), d.one(d.partner(x, low=0), 2, 1.5, True), **with_dtype(d)))
case("identity", lambda d: Call(d.usually(d.side(), -1), **with_dtype(d)))
case("eye tri", lambda d: Call(d.usually(d.side(), -1), **d.maybe(m=d.side(), k=d.number(-5, 5)), **with_dtype(d)))
case("bartlett blackman hamming hanning", lambda d: Call(d.number(-1, 20)))
case(
    "linspace",
    lambda d: Call(
        d.one(0, 1.5), d.one(8, 0, 2.5), **d.maybe(num=d.number(-1, 9), endpoint=False), **with_dtype(d, "f")
    ),
)
case(
    "meshgrid",
    lambda d: Call(
        *(d.array(d.shape(1, 1)) for _ in range(d.number(1, 3))), **d.maybe(sparse=True, indexing=d.usually("ij", "x"))
    ),
)


@case("arange")
def arange(d):
    if d.flag():
        return Call(d.usually(d.one(5, 0, -2, 2.5), np.nan, np.inf), **with_dtype(d))
    step = d.usually(d.one(1, 2, -1, -3, 0.5), 0, np.inf)
    return Call(d.one(0, 7, 1.5), d.one(9, 0, 3.25), step, **({} if step == 0.5 else with_dtype(d)))


# ---- Rearranging ----


def factored(d, size):
    sides = list(d.one(*((side, size // side) for side in range(1, 6) if size % side == 0)))
    return d.usually(d.one(sides, [-1, sides[1]], [sides[0], 1, -1], [size]), [-1, -1], [size + 1], [-2, 1])


case("reshape", lambda d: Call(x := d.array(), factored(d, x.data.size)))
case("unflatten", lambda d: Call(x := d.array(d.shape(1)), axis := d.axis(x), factored(d, extent(x, axis))))
case("flatten", lambda d: Call(x := d.array(), **d.maybe(start_axis=d.axis(x), end_axis=d.axis(x))))
case("expand_dims", lambda d: Call(x := d.array(), d.one(d.axis(x, 1), (d.axis(x, 2), d.axis(x, 2)))))
case("squeeze", lambda d: Call(x := d.array(d.one((1, 3, 1), (1,), (1, 1), d.shape())), **d.maybe(axis=d.over(x))))
case("flip", lambda d: Call(x := d.array(), **d.maybe(axis=d.over(x))))
case(
    "transpose permute_dims",
    lambda d: Call(x := d.array(), **d.maybe(axes=d.one(d.rng().permutation(rank(x)).tolist(), d.axes(x)))),
)
case("matrix_transpose", lambda d: Call(d.array(d.shape(2))))
case("moveaxis swapaxes", lambda d: Call(x := d.array(d.shape(1)), d.axis(x), d.axis(x)))
case("atleast_1d atleast_2d atleast_3d", lambda d: Call(*(d.array() for _ in range(d.number(1, 2)))))
case("broadcast_to", lambda d: Call(d.one(d.partner(x := d.array()), 1.5), shape(x)))
case("broadcast_arrays", lambda d: Call(x := d.array(), d.partner(x), d.partner(x)))
case("broadcast_shapes", lambda d: Call(shape(x := d.array()), *(shape(d.partner(x)) for _ in range(d.number(0, 2)))))
case("unstack", lambda d: Call(x := d.array(d.shape(1)), **d.maybe(axis=d.axis(x))))
case("repeat", lambda d: Call(x := d.array(), d.usually(d.number(1, 3), 0, -1), **d.maybe(axis=d.axis(x))))
case("tile", lambda d: Call(d.array(), d.usually(d.one(2, d.shape(0, 2)), (2, -1))))
case("roll", lambda d: Call(x := d.array(), d.one(d.number(-7, 7), (1, -2)), **d.maybe(axis=d.over(x))))
case("tril triu", lambda d: Call(d.array(d.shape(2)), **d.maybe(k=d.number(-5, 5))))
case("diag", lambda d: Call(d.array(d.shape(1, 2)), **d.maybe(k=d.number(-5, 5))))


def diagonal(d, **more):
    x = d.array(d.shape(2), low=0)
    return Call(x, **d.maybe(offset=d.number(-3, 3), axis1=d.axis(x), axis2=d.axis(x)), **more)


case("diagonal", diagonal)
case("trace", lambda d: diagonal(d, **with_dtype(d, "fiu")))


def resized(x, axis, side):
    return tuple(side if axis is not None and i - axis in (0, rank(x)) else old for i, old in enumerate(shape(x)))


@case("concatenate concat")
def concatenate(d):
    axis = d.one(d.axis(x := d.array(d.shape(1))), None)
    return Call(
        d.usually([x, *(d.partner(x, resized(x, axis, d.side())) for _ in range(d.number(0, 2)))], []), axis=axis
    )


case("stack", lambda d: Call(d.usually([x := d.array(), d.partner(x, shape(x))], []), **d.maybe(axis=d.axis(x, 1))))
case(
    "split",
    lambda d: Call(
        x := d.array(d.shape(1)),
        d.usually(d.one(1, 2, [1], [1, 3], [-1], [3, 1], []), 0, -1),
        **d.maybe(axis=d.axis(x)),
    ),
)


@case("pad")
def pad(d):
    x = d.array(d.shape(1))
    pairs = [(d.number(0, 6), d.number(0, 6)) for _ in shape(x)]
    widths = d.usually(d.one(2, (1,), (1, 3), [(2, 0)], pairs), -1, [(1, 1)] * 5)
    mode = d.usually(d.one("constant", "edge", "reflect", "symmetric"), "mean")
    return Call(
        x, widths, mode, **d.maybe(constant_values=d.one(3, d.array((), x.dtype))) if mode == "constant" else {}
    )


# ---- By position ----


@case("take")
def take(d):
    x = d.array(d.shape(1))
    limit = extent(x, axis := d.one(d.axis(x), None))
    return Call(
        x,
        d.usually(
            d.one(d.indices(d.shape(0, 2), min(limit, 99)), d.number(-limit, max(limit - 1, 0))), d.array((), "float32")
        ),
        axis,
    )


def along_axis(d):
    x = d.array(d.shape(1))
    limit = min(extent(x, axis := d.one(d.axis(x), None)), 99)
    return x, d.indices((d.side(),) if axis is None else resized(x, axis, d.one(1, 2)), limit), axis


case("take_along_axis", lambda d: Call(*along_axis(d)))


@case("put_along_axis")
def put_along_axis(d):
    x, indices, axis = along_axis(d)
    # Which of two writes to one place wins is open, so all along the axis write the same.
    return Call(x, indices, d.array(() if axis is None else resized(indices, axis, 1), x.dtype), axis)


def block(d):
    x = d.array(d.shape(1))
    axes = d.rng().permutation(rank(x)).tolist()[: d.number(1, 3)]
    size = tuple(d.number(min(side, 1), side) for side in shape(x))
    start = [d.number(0, shape(x)[axis] - size[axis]) for axis in axes]
    return x, value(start, d.usually("int32", "uint8", "float32")), d.usually(axes, [*axes, 7]), size


case("slice", lambda d: Call(*block(d)))


@case("slice_update")
def slice_update(d):
    x, start, axes, size = block(d)
    return Call(x, d.array(size, x.dtype), start, axes)


case(
    "as_strided",
    lambda d: Call(
        d.array((4, 6)),
        (d.number(1, 3), 3),
        **d.maybe(strides=d.usually((d.number(0, 5), d.number(0, 3)), (1,)), offset=d.number(0, 5)),
    ),
)
