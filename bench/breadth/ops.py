"""The rows for mlx.core. `m` has MLX's names in every library: see dialects.py."""

from breadth.row import FLOATS, FROM_C, INTEGERS, NUMBERS, SINGLE, WIDE, Function, Row, each

EXACT = (*WIDE, "int32", "int64")  # Half precision has ties, and overflows in long sums.
MATRICES = "i=64-768 j=64-768 k=64-768"
SQUARES = "b=1-4 k=32-256"
TINY_SQUARES = "b=500-5000 k=2-8"
SLOW_SQUARES = "b=1-2 k=24-128"
SIGNALS = "b=8-256 t=256-4096"
PLANES = "b=1-4 h=64-384 w=64-384"
EXPERTS = "e=4-16 b=8-32 i=1-16 j=128-512 k=2-8"

ELEMENTWISE = [
    *each("abs negative positive square sign", "...", dtypes=NUMBERS),
    *each("sin cos sinh cosh tanh arctan arcsinh exp expm1 erf erfc sigmoid degrees radians", "..."),
    *each("ceil floor round trunc", "...", differentiable=0),
    *each("sqrt rsqrt reciprocal log log2 log10 log1p lgamma digamma", "positive ..."),
    *each("arcsin arccos arctanh erfinv tan", "unit ..."),
    Row("arccosh", "above_one ..."),
    *each("isfinite isinf isnan isneginf isposinf", "special ...", differentiable=0),
    Row("nan_to_num", "special ...", lambda m, x: m.nan_to_num(x, nan=0.0, posinf=9.0, neginf=-9.0), dtypes=WIDE),
    *each("abs:complex exp:complex", "complex ...", dtypes=SINGLE, differentiable=0),
    *each("real imag conj", "complex ...", lambda op, m, z: op(z) * 2, dtypes=SINGLE, differentiable=0),
    *each("add subtract multiply maximum minimum", "..., ...", dtypes=NUMBERS),
    *each("add:row multiply:row", "..., last", dtypes=NUMBERS),
    *each("subtract:column maximum:column", "r c, r 1", dtypes=NUMBERS),
    Row("multiply:complex", "complex ..., complex ...", dtypes=SINGLE, differentiable=0),
    *each("arctan2 logaddexp", "..., ..."),
    Row("divide", "..., positive ..."),
    Row("power", "positive ..., unit ..."),
    *each("remainder", "..., positive ...", dtypes=WIDE, check="on_the_whole"),
    *each("floor_divide divmod", "..., positive ...", dtypes=WIDE, differentiable=0, check="on_the_whole"),
    *each("remainder:integers floor_divide:integers power:integers", "positive ..., positive ...", dtypes=INTEGERS),
    *each("equal not_equal less less_equal greater greater_equal", "..., ...", dtypes=NUMBERS, differentiable=0),
    *each("isclose allclose array_equal", "signs ..., signs ...", dtypes=WIDE, differentiable=0),
    *each("logical_and logical_or logical_xor", "mask ..., mask ...", dtypes=SINGLE, differentiable=0),
    Row("logical_not", "mask ...", dtypes=SINGLE, differentiable=0),
    *each("bitwise_and bitwise_or bitwise_xor left_shift right_shift", "..., positive ...", dtypes=INTEGERS),
    Row("bitwise_invert", "...", dtypes=INTEGERS),
    Row("where", "mask ..., ..., ...", dtypes=NUMBERS),
    Row("clip", "...", lambda m, x: m.clip(x, -1, 1), dtypes=NUMBERS),
    Row("astype", "...", lambda m, x: m.astype(x, m.float16), dtypes=("int32", "int64", "uint8")),
    Row("astype:integers", "positive ...", lambda m, x: m.astype(x, m.int32), differentiable=0),
    Row("to_fp8", "...", dtypes=SINGLE, differentiable=0),
    Row("from_fp8", "...", before=lambda m, x: [m.to_fp8(x)], dtypes=SINGLE, differentiable=0),
]

REDUCTIONS = [
    *each("sum max min", "..., =axis", dtypes=NUMBERS),
    *each("sum:all max:all", "...", dtypes=EXACT),
    *each("sum:columns max:columns", "r c, =0", dtypes=EXACT),
    *each("mean var std logsumexp softmax", "..., =axis"),
    *each("mean:middle var:middle", "i j k, =1", extents="i=32-512 j=4-256 k=2-16"),
    *each("softmax:short logsumexp:short", "i k, =1", extents="i=10000-100000 k=2-12"),
    *each("prod cumprod", "near_one ..., =axis", dtypes=WIDE, check="on_the_whole"),
    Row("minmax", "..., =axis", dtypes=NUMBERS),
    Row("median", "distinct ..., =axis", dtypes=WIDE),
    *each("argmax argmin", "..., =axis", dtypes=NUMBERS, differentiable=0),
    Row("argmax:short", "i k, =1", extents="i=10000-100000 k=2-12", dtypes=NUMBERS, differentiable=0),
    *each("all any count_nonzero", "mask ..., =axis", dtypes=SINGLE, differentiable=0),
    Row("cumsum", "..., =axis", dtypes=EXACT),
    Row("cumsum:line", "n, =0", dtypes=EXACT),
    Row("cumsum:columns", "r c, =0", dtypes=EXACT),
    *each("cummax cummin", "distinct ..., =axis", dtypes=WIDE),
    Row("logcumsumexp", "..., =axis", dtypes=WIDE),
    Row("diff", "..., =axis", lambda m, x, axis: m.diff(x, 1, axis), dtypes=NUMBERS),
    Row("trace", "k k", extents="k=256-1024", dtypes=EXACT),
]

SORTS = [
    Row("sort", "distinct ..., =axis", dtypes=WIDE),
    Row("sort:line", "n, =0", extents="n=20000-500000", dtypes=NUMBERS, differentiable=0),
    Row("argsort", "..., =axis", dtypes=NUMBERS, differentiable=0),
    Row("partition", "distinct r c", lambda m, x: m.partition(x, x.shape[1] // 2, 1)[:, x.shape[1] // 2], dtypes=WIDE),
    Row(
        "argpartition",
        "distinct r c",
        lambda m, x: m.argpartition(x, x.shape[1] // 2, 1)[:, x.shape[1] // 2],
        dtypes=WIDE,
        differentiable=0,
    ),
    Row(
        "topk",
        "distinct i j, =k",
        extents="i=64-2048 j=16-512 k=1-5",
        dtypes=WIDE,
        canonical=lambda np, x: np.sort(x),
        differentiable=0,
    ),
    Row("searchsorted", "sorted k, i", extents="k=16-100000 i=10000-200000", dtypes=WIDE, differentiable=0),
    Row("unique", "n", dtypes=("int32", "int64"), compiles=False),
    Row("nonzero", "mask ...", dtypes=SINGLE, differentiable=0, compiles=False),
]

# A view or a constant costs nothing until something reads it, so each is an operand of some arithmetic.
SHAPES = [
    *each(
        "flatten atleast_1d atleast_2d atleast_3d stop_gradient", "...", lambda op, m, x: op(x) * 2, differentiable=0
    ),
    *each("expand_dims flip", "..., =axis", lambda op, m, x, axis: op(x, axis) * 2, dtypes=NUMBERS),
    *each("swapaxes moveaxis", "..., =axis", lambda op, m, x, axis: m.contiguous(op(x, axis, -1)), dtypes=NUMBERS),
    *each("transpose matrix_transpose", "r c", lambda op, m, x: m.contiguous(op(x)), dtypes=NUMBERS),
    Row("contiguous", "r c", lambda m, x: m.contiguous(x[:, 1:]), dtypes=NUMBERS),
    Row("reshape", "r c", lambda m, x: m.reshape(x, x.shape[::-1]) * 2, dtypes=NUMBERS),
    Row("unflatten", "r*c, =r", lambda m, x, r: m.unflatten(x, 0, (r, -1)) * 2),
    Row("squeeze", "r 1 c", lambda m, x: m.squeeze(x, 1) * 2),
    Row("view", "...", lambda m, x: m.view(x, m.int32) >> 1, dtypes=SINGLE, differentiable=0),
    Row("broadcast_to", "last, =shape", lambda m, x, shape: m.broadcast_to(x, shape) * 2),
    Row("broadcast_arrays", "r 1, c", lambda m, x, y: m.multiply(*m.broadcast_arrays(x, y))),
    Row("meshgrid", "r, c", lambda m, x, y: m.multiply(*m.meshgrid(x, y, indexing="ij"))),
    Row("as_strided", "t*k, =k", lambda m, x, k: m.frames(x, 3 * k, k) * 2, "t=200-2000 k=16-256"),
    *each("concatenate stack", "..., ..., =axis", lambda op, m, x, y, axis: op([x, y, x], axis), dtypes=NUMBERS),
    Row("stack:last", "n, n", lambda m, x, y: m.stack([x, y], -1), dtypes=NUMBERS),
    Row("split", "r 2*c", lambda m, x: m.multiply(*m.split(x, 2, 1))),
    Row("unstack", "n 2", lambda m, x: m.multiply(*m.unstack(x, axis=1))),
    Row("repeat", "..., =k, =axis", extents="k=2-4", dtypes=NUMBERS),
    Row("tile", "r c", lambda m, x: m.tile(x, (2, 2)), dtypes=NUMBERS),
    Row("roll", "..., =k, =axis", extents="k=1-9", dtypes=NUMBERS),
    Row("pad", "r c, =k", extents="k=1-2", dtypes=NUMBERS),
    *each("tril triu", "r c", dtypes=NUMBERS),
    Row("diag", "k", extents="k=256-1024"),
    Row("diagonal", "k k", lambda m, x: m.diagonal(x) * 2, "k=256-1024"),
    *each("zeros ones", "..., =shape", lambda op, m, x, shape: x + op(shape, dtype=x.dtype), differentiable=0),
    *each("zeros_like ones_like", "...", lambda op, m, x: x + op(x), differentiable=0),
    Row("full", "..., =shape", lambda m, x, shape: x * m.full(shape, 3, dtype=x.dtype), differentiable=0),
    Row("full_like", "...", lambda m, x: x * m.full_like(x, 3), differentiable=0),
    Row("arange", "n, =n", lambda m, x, n: x + m.arange(n, dtype=x.dtype), dtypes=EXACT, differentiable=0),
    Row("linspace", "n, =n", lambda m, x, n: x + m.linspace(0, 1, n, dtype=x.dtype), dtypes=WIDE, differentiable=0),
    *each(
        "eye identity tri",
        "k k, =k",
        lambda op, m, x, k: x + op(k, dtype=x.dtype),
        extents="k=256-1024",
        differentiable=0,
    ),
    *each("bartlett blackman hamming hanning", "n, =n", lambda op, m, x, n: x * op(n), dtypes=SINGLE, differentiable=0),
]

INDEXING = [
    Row("take", "r c, below:r r, =0", dtypes=NUMBERS),
    Row("take:columns", "r c, below:c c, =1", dtypes=NUMBERS),
    Row("take:elements", "k, below:k n, =0", extents="k=100-1000000", dtypes=EXACT),
    Row("take_along_axis", "..., below:along ..., =axis", dtypes=NUMBERS),
    Row("put_along_axis", "r c, order r c, r c, =1", dtypes=NUMBERS),
    Row("slice", "2*r c, below:r 1", lambda m, x, start: m.slice(x, start, (0,), (x.shape[0] // 2, x.shape[1])) * 2),
    Row("slice_update", "2*r c, r c, below:r 1", lambda m, x, new, start: m.slice_update(x, new, start, (0,))),
    Row("array:step", "2*r c", lambda m, x: x[::2] + x[1::2], dtypes=NUMBERS),
    Row("array:two_indices", "r c, below:r n, below:c n", lambda m, x, i, j: x[i, j], dtypes=NUMBERS),
    Row("array:item", "n", lambda m, x: x[3].item(), dtypes=SINGLE, differentiable=0, compiles=False),
    Row("array:at_add", "k, below:k n, n", lambda m, *operands: m.add_at(*operands), "k=16-100000", EXACT),
    Row("array:at_add_rows", "k c, below:k r, r c", lambda m, *operands: m.add_at(*operands), "k=2-16", WIDE),
    Row("array:at_maximum", "k, below:k n, n", lambda m, *operands: m.maximum_at(*operands), "k=16-100000", EXACT, 0),
]


def convolutions(rank: int, extents: str) -> list[Row]:
    image, window = " ".join("xyz"[:rank]), " ".join("k" * rank)
    operands, extents = f"b {image} i, weight o {window} i, =s, =1", f"{extents} s=1-2"
    return each(f"conv{rank}d conv_transpose{rank}d", operands, extents=extents)


PRODUCTS = [
    Row("matmul", "i k, k j", extents=MATRICES),
    Row("matmul:vector", "i k, k", extents="i=256-2048 k=256-2048"),
    Row("matmul:few_rows", "i k, j k", lambda m, x, w: x @ w.T, "i=2-16 j=256-2048 k=256-2048"),
    Row("matmul:batched", "b i k, b k j", extents="b=8-64 i=16-128 j=16-128 k=16-128"),
    Row("matmul:tiny", "b k k, b k k", extents="b=1000-10000 k=2-12"),
    Row("matmul:points", "i k, k k", extents="i=20000-400000 k=2-4"),
    Row("matmul:long", "i k, k j", extents="i=2-32 j=2-32 k=5000-50000"),
    Row("addmm", "i j, i k, k j", extents=MATRICES),
    Row("inner", "n, n", dtypes=WIDE),
    Row("outer", "r, c"),
    Row("vecdot", "r c, r c", dtypes=WIDE),
    Row("tensordot", "i k b, k b j", extents="i=32-256 j=32-256 k=16-64 b=4-32"),
    Row("kron", "i j, k k", extents="i=16-64 j=16-64 k=4-24"),
    Row(
        "einsum",
        "b i k d, b j k d",
        lambda m, x, y: m.einsum("bihd,bjhd->bhij", x, y),
        "b=1-4 i=32-192 j=32-192 k=2-8 d=16-64",
    ),
    Row(
        "gather_mm",
        "b i 64*k, e 64*k j, below:e b",
        lambda m, x, w, ids: m.gather_mm(x, w, rhs_indices=ids),
        EXPERTS,
        SINGLE,
    ),
    Row(
        "block_masked_mm",
        "32*i 32*k, 32*k 32*j, mask i j",
        lambda m, a, b, mask: m.block_masked_mm(a, b, 32, mask),
        "i=2-16 j=2-16 k=2-16",
        SINGLE,
    ),
    Row(
        "segmented_mm",
        "i e*k, e*k j, =e",
        lambda m, a, b, count: m.equal_segments_mm(a, b, count),
        "i=32-256 j=32-256 k=16-128 e=2-8",
        SINGLE,
    ),
    Row("hadamard_transform", "b 256", extents="b=256-4096"),
    *convolutions(1, "b=1-8 x=256-2048 i=8-96 o=8-96 k=3-6"),
    *convolutions(2, "b=1-4 x=14-56 y=14-56 i=3-64 o=8-64 k=3-4"),
    *convolutions(3, "b=1-2 x=8-16 y=8-16 z=8-16 i=2-16 o=4-16 k=3-3"),
    Row("conv2d:depthwise", "b x x i, weight i 3 3 1, =1, =1, =1, =i", extents="b=1-4 x=14-56 i=16-128"),
    Row("conv2d:deep", "b x x i, weight i 3 3 i, =1, =1", extents="b=1-4 x=4-8 i=128-384"),
    Row("conv_transpose1d:stride", "1 x i, weight o 2*s i, =s", extents="x=100-800 i=32-128 o=16-64 s=4-10"),
    Row("conv_general", "b x x i, weight o 3 3 i, =1, =2, =2", extents="b=1-4 x=14-56 i=8-64 o=8-64"),
    Row("convolve", "t, k", extents="t=10000-200000 k=3-128", dtypes=WIDE),
    Row(
        "quantize",
        "levels i 64*k",
        extents="i=256-2048 k=4-16",
        differentiable=0,
        canonical=lambda np, codes, scales, biases: abs(scales),
    ),
    Row(
        "dequantize", "levels i 64*k", extents="i=256-2048 k=4-16", differentiable=0, before=lambda m, w: m.quantize(w)
    ),
    Row(
        "quantized_matmul",
        "i 64*k, levels j 64*k",
        extents="i=1-64 j=256-2048 k=4-16",
        differentiable=1,
        before=lambda m, x, w: [x, *m.packed(w)],
    ),
    Row(
        "gather_qmm",
        "b i 64*k, below:e b, levels e j 64*k",
        lambda m, x, ids, *w: m.gather_qmm(x, *w, rhs_indices=ids),
        EXPERTS,
        differentiable=1,
        before=lambda m, x, ids, w: [x, ids, *m.packed(w)],
    ),
]

LINALG = [
    *each("linalg.inv linalg.det", "dominant b k k", extents=SQUARES, dtypes=WIDE),
    *each("linalg.inv:tiny linalg.det:tiny", "dominant b k k", extents=TINY_SQUARES, dtypes=WIDE),
    Row("linalg.slogdet", "dominant b k k", lambda m, a: m.linalg.slogdet(a)[1], SQUARES, WIDE),
    Row("linalg.solve", "dominant k k, k j", extents="k=128-768 j=1-64", dtypes=WIDE),
    Row("linalg.solve:tiny", "dominant b k k, b k 1", extents=TINY_SQUARES, dtypes=WIDE),
    Row(
        "linalg.solve_triangular",
        "dominant k k, k j",
        lambda m, a, b: m.linalg.solve_triangular(m.tril(a), b),
        "k=128-768 j=1-256",
        WIDE,
    ),
    *each(
        "linalg.tri_inv linalg.cholesky_inv",
        "dominant k k",
        lambda op, m, a: op(m.tril(a)),
        extents=SQUARES,
        dtypes=WIDE,
    ),
    # These make their operand symmetric, since libraries differ in which triangle its gradient goes to.
    *each("linalg.cholesky", "definite k k", lambda op, m, a: op(a + a.T), extents="k=128-768", dtypes=WIDE),
    *each(
        "linalg.cholesky:tiny linalg.eigvalsh:tiny",
        "spread b k k",
        lambda op, m, a: op(a + a.swapaxes(1, 2)),
        extents=TINY_SQUARES,
        dtypes=WIDE,
    ),
    *each("linalg.eigvalsh", "spread k k", lambda op, m, a: op(a + a.T), extents=SQUARES, dtypes=WIDE),
    Row("linalg.eigh", "spread b k k", lambda m, a: m.linalg.eigh(a + a.swapaxes(1, 2))[1] ** 2, SLOW_SQUARES, WIDE),
    Row(
        "linalg.eig",
        "spread b k k",
        extents=SLOW_SQUARES,
        dtypes=SINGLE,
        differentiable=0,
        canonical=lambda np, values, vectors: (np.sort(values.real), np.sort(abs(vectors))),
    ),
    Row(
        "linalg.eigvals",
        "spread b k k",
        extents=SLOW_SQUARES,
        dtypes=SINGLE,
        differentiable=0,
        canonical=lambda np, values: np.sort(values.real),
    ),
    Row("linalg.svd", "spread b k k", lambda m, a: m.linalg.svd(a)[0] ** 2, SLOW_SQUARES, WIDE),
    Row("linalg.qr", "dominant b k k", lambda m, a: m.linalg.qr(a)[0] ** 2, SQUARES, WIDE),
    Row("linalg.pinv", "dominant 2*k k", extents=SLOW_SQUARES, dtypes=WIDE),
    Row("linalg.lu", "dominant k k", lambda m, a: tuple(m.linalg.lu(a)[1:]), SQUARES, WIDE),
    Row("linalg.lu_factor", "dominant k k", lambda m, a: m.linalg.lu_factor(a)[0], "k=128-768", WIDE),
    Row("linalg.norm", "..., =axis", lambda m, x, axis: m.linalg.norm(x, axis=axis), dtypes=WIDE),
    Row("matrix_norm", "r c", dtypes=WIDE),
    Row("linalg.cross", "i 3, i 3", extents="i=10000-400000", dtypes=WIDE),
]

# Complex results are differentiated through their power, since libraries differ in whether a gradient is conjugated.
FFT = [
    *each("fft.fft fft.ifft fft.irfft", "complex b t", extents=SIGNALS, dtypes=SINGLE, differentiable=0),
    *each(
        "fft.fft2 fft.ifft2 fft.irfft2 fft.fftn fft.ifftn fft.irfftn",
        "complex b h w",
        extents=PLANES,
        dtypes=SINGLE,
        differentiable=0,
    ),
    *each(
        "fft.rfft fft.fft:real fft.ifft:real", "b t", lambda op, m, x: m.abs(op(x)) ** 2, extents=SIGNALS, dtypes=SINGLE
    ),
    *each("fft.rfft2 fft.rfftn", "b h w", lambda op, m, x: m.abs(op(x)) ** 2, extents=PLANES, dtypes=SINGLE),
    Row("fft.irfft:real", "b t", extents=SIGNALS, dtypes=SINGLE),
    *each("fft.fftshift fft.ifftshift", "..."),
    *each("fft.fftfreq fft.rfftfreq", "1, =n", lambda op, m, x, n: x * op(n), dtypes=SINGLE, differentiable=0),
    Row(
        "fft.stft",
        "b 32*k*t, =16*k",
        lambda m, x, size: m.abs(m.fft.stft(x, size)) ** 2,
        "b=1-2 t=20-100 k=8-64",
        SINGLE,
    ),
    Row(
        "fft.istft",
        "b 32*k*t, =16*k",
        lambda m, x, size: m.fft.istft(x, size),
        "b=1-2 t=20-100 k=16-16",
        SINGLE,
        0,
        before=lambda m, x, size: [m.fft.stft(x, size)],
    ),
]


def sampler(name: str, function: Function, operands: str = "key, =shape", extents: str = "") -> Row:
    return Row(f"random.{name}", operands, function, extents, SINGLE, differentiable=0, check="distribution")


RANDOM = [
    sampler("uniform", lambda m, key, shape: m.random.uniform(shape=shape, key=key)),
    sampler("normal", lambda m, key, shape: m.random.normal(shape=shape, key=key)),
    sampler("laplace", lambda m, key, shape: m.random.laplace(shape=shape, key=key)),
    sampler("gumbel", lambda m, key, shape: m.random.gumbel(shape=shape, key=key)),
    sampler("bernoulli", lambda m, key, shape: m.random.bernoulli(0.3, shape, key=key)),
    sampler("randint", lambda m, key, shape: m.random.randint(0, 1000, shape, key=key)),
    sampler("truncated_normal", lambda m, key, shape: m.random.truncated_normal(-1.0, 2.0, shape, key=key)),
    sampler("split", lambda m, key, count: m.random.split(key, count), "key, =k", "k=1000-100000"),
    sampler("permutation", lambda m, key, count: m.random.permutation(count, key=key), "key, =k", "k=10000-200000"),
    sampler("categorical", lambda m, logits, key: m.random.categorical(logits, key=key), "r c, key"),
    sampler(
        "multivariate_normal",
        lambda m, mean, cov, key, n: m.random.multivariate_normal(mean, cov, (n,), key=key),
        "k, definite k k, key, =i",
        "k=2-32 i=2000-30000",
    ),
]

SCALE = 0.125  # MLX's interface takes attention's scale as a float32, which holds this one exactly.

FAST = [
    Row("fast.layer_norm", "r c, c, c", lambda m, *operands: m.fast.layer_norm(*operands, 1e-5), "r=64-2048 c=32-1024"),
    Row("fast.rms_norm", "r c, c", lambda m, *operands: m.fast.rms_norm(*operands, 1e-5), "r=64-2048 c=32-1024"),
    Row("fast.rope", "b h t 8*d", lambda m, x: m.rotate(x), "b=1-2 h=4-16 t=32-256 d=4-16"),
    Row("fast.cross_entropy", "r c, below:c r", dtypes=SINGLE),
    Row(
        "fast.scaled_dot_product_attention",
        "b h t 8*d, b h t 8*d, b h t 8*d",
        lambda m, *qkv: m.attend(*qkv, SCALE, True),
        "b=1-2 h=2-8 t=64-384 d=4-16",
    ),
    Row(
        "fast.scaled_dot_product_attention:decode",
        "b h 1 8*d, b h t 8*d, b h t 8*d",
        lambda m, *qkv: m.attend(*qkv, SCALE, False),
        "b=1-2 h=4-16 t=128-1024 d=4-16",
        FLOATS,
        0,
    ),
    Row(
        "fast.gated_delta_update",
        "weight 1 t h 32, weight 1 t h 32, 1 t h 32, chance 1 t h, chance 1 t h",
        extents="t=16-128 h=2-8",
        dtypes=SINGLE,
    ),
]

TRANSFORMS = [
    Row("vmap", "b k, weight k k", lambda m, x, w: m.vmap(lambda v: m.tanh(w @ v) @ v)(x), "b=256-4096 k=8-128", WIDE),
    Row(
        "scan", "t k", lambda m, xs: m.scan(lambda s, x: (m.tanh(s + x),) * 2, xs[0], xs)[1], "t=100-1000 k=1-256", WIDE
    ),
    Row("cond", "...", lambda m, x: m.cond(m.sum(x) > 0, m.sin, m.cos, x), dtypes=WIDE),
    Row(
        "while_loop",
        "positive n",
        lambda m, x: m.while_loop(lambda v: m.max(v) > 0.01, lambda v: v * 0.5, x),
        dtypes=WIDE,
        differentiable=0,
    ),
]

OPS = [*ELEMENTWISE, *REDUCTIONS, *SORTS, *SHAPES, *INDEXING, *PRODUCTS, *LINALG, *FFT, *RANDOM, *FAST, *TRANSFORMS]


def in_c(name: str, matrices: int, function: Function) -> Row:
    """work.c has the same function under this name."""
    return Row(FROM_C + name, ", ".join(["noise r c"] * matrices), function, dtypes=SINGLE, differentiable=0)


IN_C = [
    in_c("sum", 3, lambda m, a, b, c: a + b + c),
    in_c("gelu", 1, lambda m, x: m.gelu(x)),
    in_c("softmax", 1, lambda m, x: m.softmax(x, -1)),
    in_c("arctan2", 2, lambda m, x, y: m.arctan2(x, y)),
    in_c("remainder", 2, lambda m, x, y: m.remainder(x, y)),
    in_c("argmax", 1, lambda m, x: m.argmax(x, 1)),
    in_c("column_means", 1, lambda m, x: m.mean(x, 0)),
    in_c("cumsum", 1, lambda m, x: m.cumsum(x, 1)),
    in_c("sort", 1, lambda m, x: m.sort(x, 1)),
    in_c("transpose", 1, lambda m, x: m.contiguous(x.T)),
    in_c("roll", 1, lambda m, x: m.roll(x, 1, 1)),
    in_c("repeat", 1, lambda m, x: m.repeat(x, 2, 1)),
]
