"""Calls of the ops of the submodules."""

import numpy as np

from drawing import INEXACT, Call, case, shape, value

# ---- fast ----


def norm(d, vectors):
    x = d.array(d.shape(1), "f")
    return Call(x, *(d.one(d.partner(x, shape(x)[-1:]), None) for _ in range(vectors)), 0.125)


case("fast.rms_norm", lambda d: norm(d, 1))
case("fast.layer_norm", lambda d: norm(d, 2))


@case("fast.rope")
def rope(d):
    x = d.array(d.usually((2, *d.shape(1, 2), 8), (4, 8)), "f")
    dims = d.usually(d.one(8, 4), 3, 10, 0)
    offset = d.usually(
        d.one(0, 5, value(3, "int32"), value([1, 4], "int32")), value([1, 2, 3], "int32"), value(1, "float32")
    )
    frequencies = {"base": None, "freqs": value(np.arange(dims // 2) + 1, "float32")}
    rates = d.usually(d.one({"base": 100.0}, frequencies), {"base": None}, frequencies | {"base": 2.0})
    return Call(x, dims, traditional=d.flag(), scale=d.one(1.0, 0.5), offset=offset, **rates)


@case("fast.scaled_dot_product_attention")
def attention(d):
    dtype, queries, heads = d.dtype("f"), d.one(1, 3, 6), d.usually(d.one(1, 2, 4), 3)
    q, k, v = (
        d.array(sides, dtype, low=-1, high=1)
        for sides in ((2, 4, queries, 8), (2, heads, 6, d.usually(8, 7)), (2, heads, 6, 5))
    )
    allowed = d.array((2, 1, queries, 6), "bool")
    allowed.data[..., range(queries), range(6 - queries, 6)] = True  # Each query keeps a key in any window.
    mask = d.usually(d.one("causal", allowed, d.array((queries, 6), dtype)), "other", d.array((7,), "bool"))
    return Call(
        q,
        k,
        v,
        scale=0.5,
        **d.maybe(mask=mask, sinks=d.array(d.usually((4,), (3,)), dtype), window_size=d.usually(d.number(1, 4), 0)),
    )


@case("fast.cross_entropy")
def cross_entropy(d):
    logits = d.array((*d.shape(0, 2), 5), "f")
    return Call(
        logits,
        d.usually(d.indices(shape(logits)[:-1], 5, False), d.indices((7,), 5), d.array(shape(logits)[:-1], "float32")),
    )


@case("fast.gated_delta_update")
def gated_delta_update(d):
    dtype, steps = d.narrow_float(), d.number(1, 3)
    keys, values = (2, steps, d.usually(d.one(1, 2), 3), 3), (2, steps, 2, 4)
    gamma = d.one(values[:3], (*values[:3], 3))
    arrays = (
        d.array(sides, dtype, low=0, high=1)
        for sides in (keys, keys, values, gamma, d.usually(values[:3], (2, steps, 5)))
    )
    return Call(*arrays, **d.maybe(initial_state=d.array((2, 2, 4, 3), "float32"), mask=d.array((2, steps), "bool")))


# ---- fft ----


def fft_norm(d):
    return d.maybe(norm=d.usually(d.one("ortho", "forward"), "other"))


def signal(d, least=1):
    return d.array(d.shape(least), "float32" if d.smooth else None)


case(
    "fft.fft fft.ifft fft.rfft fft.irfft",
    lambda d: Call(x := signal(d), **d.maybe(n=d.usually(d.number(1, 9), 0, -1), axis=d.axis(x)), **fft_norm(d)),
)


@case("fft.fft2 fft.ifft2 fft.rfft2 fft.irfft2 fft.fftn fft.ifftn fft.rfftn fft.irfftn")
def several_axes(d):
    axes = d.axes(x := signal(d, 2))
    lengths = d.usually(tuple(d.number(1, 7) for _ in axes), (2,) * 5)
    return Call(x, **d.one({}, {"axes": axes}, {"axes": axes, "s": lengths}), **fft_norm(d))


case("fft.fftshift fft.ifftshift", lambda d: Call(x := d.array(), **d.maybe(axes=d.over(x))))
case("fft.fftfreq fft.rfftfreq", lambda d: Call(d.number(-1, 9), **d.maybe(d=d.usually(0.25, 0.0))))


def framing(d, n_fft):
    width = d.usually(d.one(n_fft, n_fft - 3), n_fft + 1, 0)
    window = value(d.array((d.usually(width, 3),), "float32", low=1).data, "float32")
    options = d.one({}, {"win_length": width}, {"win_length": width, "window": window}, {"window": window})
    return options | d.maybe(hop_length=d.usually(d.number(1, 4), 0), center=False, onesided=d.flag()) | fft_norm(d)


@case("fft.stft")
def stft(d):
    x = d.array((*d.shape(0, 1), d.usually(d.number(9, 20), 3)), "float32" if d.smooth else INEXACT)
    return Call(
        x, n_fft := d.one(8, 7), **framing(d, n_fft), **d.maybe(pad_mode=d.usually(d.one("constant", "edge"), "other"))
    )


@case("fft.istft")
def istft(d):
    options = framing(d, n_fft := d.one(8, 7))
    frequencies = d.usually(n_fft // 2 + 1 if options.get("onesided", True) else n_fft, 3)
    x = d.array((*d.shape(0, 1), frequencies, d.number(1, 5)), d.usually("complex64", "float32"))
    return Call(
        x, d.one(n_fft, None) if n_fft == 8 else n_fft, **options, **d.maybe(length=d.usually(d.number(1, 30), 0, -1))
    )


# ---- linalg ----

case(
    "linalg.inv linalg.det linalg.slogdet linalg.eig linalg.eigvals",
    lambda d: Call(d.usually(d.matrices(), d.array((3,), "f"))),
)
case("linalg.pinv linalg.qr linalg.lu linalg.lu_factor", lambda d: Call(d.matrices(d.number(1, 4), d.number(1, 4))))
case("linalg.svd", lambda d: Call(d.matrices(d.number(1, 4), d.number(1, 4)), **d.maybe(compute_uv=False)))
case("linalg.cholesky", lambda d: Call(d.matrices(definite=True), **d.maybe(upper=True)))
case("linalg.eigh linalg.eigvalsh", lambda d: Call(d.matrices(definite=True), **d.maybe(UPLO=d.usually("U", "X"))))


def triangular(d):
    a, upper = d.matrices(), d.flag()
    a.data = np.triu(a.data) if upper else np.tril(a.data)
    return a, upper


def right_side(d, a):
    return d.partner(a, d.one((*shape(a)[:-1], 2), shape(a)[-1:]))


case("linalg.tri_inv linalg.cholesky_inv", lambda d: Call(*triangular(d)))
case("linalg.solve", lambda d: Call(a := d.matrices(), right_side(d, a)))
case("linalg.solve_triangular", lambda d: Call((t := triangular(d))[0], right_side(d, t[0]), upper=t[1]))
case(
    "linalg.cross",
    lambda d: Call(
        a := d.array(d.one((3,), (3, 3), (3, 4, 3), (2, 2))), d.partner(a, shape(a)), **d.maybe(axis=d.axis(a))
    ),
)


@case("linalg.norm matrix_norm")
def linalg_norm(d):
    x = d.array(d.shape(1))
    order = d.usually(d.one(None, 1, 2, -1, -2, 0, 3, 0.5, np.inf, -np.inf, "fro", "nuc"), "other")
    return Call(x, order, **d.maybe(axis=d.one(d.axis(x), (0, -1), d.axes(x)), keepdims=True))


# ---- random ----


def sample(d, *args, kinds="f", **options):
    more = d.maybe(dtype=d.dtype_argument(kinds)) if kinds else {}
    return Call(*args, key=d.key(), **d.maybe(**options), **more)


def bounds(d):
    low = d.one(0, -5, 2, d.array((3,), "fi", high=1))
    return low, d.usually(d.one(6, 100, d.array((1,), "fi", low=3, high=9)), -9)


case("random.key", lambda d: Call(d.one(0, 7, 2**40 + 3, 2**64 - 1, -1, 2**64, 0.5)))
case("random.split", lambda d: Call(d.key(), **d.maybe(num=d.number(-1, 5))))
case("random.uniform", lambda d: sample(d, *bounds(d), (*d.shape(0, 2), d.usually(3, 2))))
case("random.randint", lambda d: sample(d, *bounds(d), (*d.shape(0, 2), d.usually(3, 2)), kinds="i"))
case("random.randint", lambda d: sample(d, d.one(0, 1), 2, (*d.shape(0, 2), 3), kinds="ub"))
case(
    "random.truncated_normal",
    lambda d: sample(d, d.one(-1, 0.5, d.array((3,), "f", low=-2, high=0)), 2, shape=(*d.shape(0, 1), 3)),
)
case(
    "random.normal",
    lambda d: sample(
        d, (*d.shape(0, 2), 3), kinds=INEXACT, loc=d.one(1.5, d.array((3,), "f")), scale=d.one(2, d.array((1,), "f"))
    ),
)
case("random.gumbel", lambda d: sample(d, shape=d.shape()))
case("random.laplace", lambda d: sample(d, shape=d.shape(), loc=1.5, scale=2.0))
case(
    "random.bernoulli",
    lambda d: sample(d, kinds="", p=d.one(0.25, d.array((3,), "f", low=0, high=1)), shape=(*d.shape(0, 1), 3)),
)
case(
    "random.permutation",
    lambda d: sample(d, d.one(x := d.array(d.shape(1)), d.number(-1, 9)), kinds="", axis=d.axis(x)),
)
case(
    "random.categorical",
    lambda d: sample(
        d,
        x := d.array(d.one(d.shape(1), (5,), (1, 5)), "f"),
        kinds="",
        axis=d.axis(x),
        **d.one({"num_samples": 3}, {"shape": (4, *shape(x)[:-1])}),
    ),
)
case(
    "random.multivariate_normal",
    lambda d: Call(
        d.array((d.usually(3, 2),), "float32"),
        d.matrices(3, definite=True),
        key=d.key(),
        **d.maybe(shape=d.shape(0, 1)),
    ),
)

# ---- distributed, in a group of one ----

case(
    "distributed.all_sum distributed.all_max distributed.all_min distributed.all_gather distributed.sum_scatter",
    lambda d: Call(d.one(d.array(), d.scalar())),
)
case("distributed.send distributed.recv_like", lambda d: Call(d.array(), d.number(-1, 1)))
case("distributed.recv", lambda d: Call(d.shape(), d.dtype_argument(), d.number(-1, 1)))
