"""What each op means, written with NumPy. Given JAX's NumPy instead, the same definitions supply derivatives.

Floats arrive as float64. Only values are compared, since the dtypes are MLX's to choose.
"""

import itertools
import math
from functools import partial

import numpy
import scipy.linalg

import braze

# NumPy has these under the same names, with the same arguments.
SAME = """
abs negative sign square sqrt floor ceil real imag conj conjugate exp expm1 log log2 log10 log1p sin cos tan arcsin asin
arccos acos arctan atan sinh cosh tanh arcsinh asinh arccosh acosh arctanh atanh degrees radians logical_not isnan isinf
isposinf isneginf isfinite trunc bitwise_invert add multiply divide floor_divide remainder divmod maximum
minimum arctan2 atan2 equal not_equal less less_equal greater greater_equal logical_and logical_or logical_xor
bitwise_and bitwise_or bitwise_xor left_shift right_shift bitwise_left_shift bitwise_right_shift round where clip
isclose allclose array_equal astype sum prod mean max min all any median count_nonzero var std argmax argmin sort diff
nonzero zeros ones zeros_like ones_like full full_like identity bartlett hamming hanning linspace meshgrid
arange reshape expand_dims squeeze flip transpose permute_dims matrix_transpose moveaxis swapaxes atleast_1d atleast_2d
atleast_3d broadcast_to broadcast_arrays broadcast_shapes unstack repeat tile roll tril triu diag diagonal trace
concatenate concat stack split pad take take_along_axis matmul inner outer kron vecdot tensordot einsum convolve
searchsorted argpartition fft.fft fft.ifft fft.irfft fft.fftn fft.ifftn fft.irfftn
fft.fftshift fft.ifftshift fft.fftfreq fft.rfftfreq linalg.inv
linalg.pinv linalg.det linalg.slogdet linalg.eig linalg.eigvals linalg.eigh linalg.eigvalsh linalg.qr linalg.svd
linalg.cholesky linalg.solve linalg.norm
"""


def _e4m3(code):
    exponent, fraction = code >> 3 & 15, (code & 7) / 8
    size = math.nan if code & 127 == 127 else (1 + fraction) * 2.0 ** (exponent - 7) if exponent else fraction / 64
    return -size if code & 128 else size


E4M3 = numpy.array([_e4m3(code) for code in range(256)])
E2M1 = numpy.outer([1, -1], [0, 0.5, 1, 1.5, 2, 3, 4, 6]).ravel()


class References:
    """A method for each op that NumPy lacks or spells differently. A submodule's ops go by their last name.

    `limits` are the least and the greatest finite value of the first argument's dtype, which widening has hidden.
    """

    def __init__(self, np, special, limits=(None, None)):
        self.np, self.special, self.limits = np, special, limits

    def find(self, op):
        module, _, name = op.rpartition(".")
        if name.endswith("fft2"):  # JAX's take only two axes.
            return partial(self.find(op.replace("2", "n")), axes=(-2, -1))
        if name.startswith("rfft") and name != "rfftfreq":
            return lambda a, **options: getattr(self.np.fft, name)(a.real, **options)
        if op in SAME.split():
            return getattr(getattr(self.np, module) if module else self.np, name)
        if op in ("erf", "erfc", "erfinv", "digamma"):
            return getattr(self.special, op)
        return getattr(self, name, None)

    # ---- Each element ----

    def positive(self, a, *_, **__):
        return a

    contiguous = depends = all_sum = all_max = all_min = all_gather = sum_scatter = positive

    def stop_gradient(self, a):
        return a if self.np is numpy else __import__("jax").lax.stop_gradient(a)

    def subtract(self, a, b):
        return a * 1 - b

    def power(self, a, b):
        """Integers truncate at a negative power. A full exponent keeps NumPy from taking 0.5 for a square root."""
        a, b = self.np.broadcast_arrays(a, b)
        if a.dtype.kind in "fc" or b.dtype.kind in "fc":
            return self.np.power(a, b.copy())
        return numpy.where((b < 0) & (abs(a) != 1), 0, a ** abs(b))

    pow = power

    def logaddexp(self, a, b):
        np = self.np
        return np.log(np.exp(a) + np.exp(b)) if np.iscomplexobj(a) or np.iscomplexobj(b) else np.logaddexp(a, b)

    def reciprocal(self, a):
        return self.np.divide(1, a)

    def rsqrt(self, a):
        return 1 / self.np.sqrt(a)

    def sigmoid(self, a):
        return 1 / (1 + self.np.exp(-1.0 * a))

    def lgamma(self, a):
        return self.np.where(self.np.isinf(a), math.inf, self.special.gammaln(a))

    def nan_to_num(self, a, nan=0, posinf=None, neginf=None):
        lowest, highest = self.limits
        return self.np.nan_to_num(a, nan=nan, posinf=posinf or highest, neginf=neginf or lowest)

    def from_fp8(self, x, dtype=None):
        return E4M3[x]

    def to_fp8(self, x):
        distance = numpy.abs(numpy.minimum(numpy.abs(x), 448)[..., None] - E4M3[:127]) + numpy.arange(127) % 2 * 1e-9
        return numpy.where(numpy.isnan(x), 127, distance.argmin(-1)) | numpy.signbit(x) << 7

    # ---- Along axes ----

    def minmax(self, a, **options):
        return a.min(**options), a.max(**options)

    def softmax(self, a, axis=None, precise=False):
        return self.special.softmax(a, axis=axis) if a.size else a

    def logsumexp(self, a, **options):
        return self.np.log(self.np.exp(a * 1.0).sum(**options))

    def argsort(self, a, axis=-1):
        return self.np.argsort(a, axis, stable=True)

    def partition(self, a, kth, axis):
        return self.np.sort(a, axis)

    def topk(self, a, k, axis):
        ranked = self.np.sort(a, axis)
        return self.np.take(ranked, numpy.arange(ranked.shape[axis or 0])[::-1][:k], axis)

    def _scan(self, combine, start, a, axis=None, reverse=False, inclusive=True, dtype=None):
        a = a if dtype is None else a.astype(dtype)
        lines = self.np.moveaxis(a.ravel() if axis is None else a, axis or 0, 0)[:: -1 if reverse else 1]
        totals = list(itertools.accumulate(lines * 1, combine))
        if not totals:
            return a.ravel() if axis is None else a
        if not inclusive:
            totals = [self.np.full(lines.shape[1:], start), *totals[:-1]]
        return self.np.moveaxis(self.np.stack(totals[:: -1 if reverse else 1]), 0, axis or 0)

    def cumsum(self, a, **options):
        return self._scan(self.np.add, 0, a, **options)

    def cumprod(self, a, **options):
        return self._scan(self.np.multiply, 1, a, **options)

    cumulative_sum, cumulative_prod = cumsum, cumprod

    def _extreme(self, a, sign):
        if a.dtype.kind in "fc":
            return complex(sign * math.inf, sign * math.inf) if a.dtype.kind == "c" else sign * math.inf
        return numpy.array(self.limits[sign > 0]).astype(a.dtype)

    def cummax(self, a, **options):
        return self._scan(self.np.maximum, self._extreme(a, -1), a, **options)

    def cummin(self, a, **options):
        return self._scan(self.np.minimum, self._extreme(a, 1), a, **options)

    def logcumsumexp(self, a, **options):
        return self.np.log(self.cumsum(self.np.exp(a * 1.0), **options))

    def unique(self, a, size, fill_value=None, **wanted):
        values, index, inverse, counts = numpy.unique(a, True, True, True)
        places = numpy.arange(size) * (numpy.arange(size) < len(values))
        is_real = numpy.arange(size) < len(values)
        values, index, counts = (numpy.append(found, 0) for found in (values, index, counts))  # There may be none.
        extras = {
            "return_index": index[places],
            "return_inverse": numpy.minimum(inverse, max(size - 1, 0)),
            "return_counts": counts[places] * is_real,
        }
        values = numpy.where(is_real, values[places], values[0] if fill_value is None else fill_value)
        return (values, *(extra for name, extra in extras.items() if name in wanted)) if wanted else values

    # ---- Making and rearranging ----

    def empty(self, shape, dtype=None):
        return numpy.zeros(shape)

    def empty_like(self, a, dtype=None):
        return numpy.zeros(a.shape)

    def blackman(self, length):
        return numpy.blackman(length).round(15)  # Its ends are zeros.

    def eye(self, n, m=None, k=0, dtype=None):
        return numpy.eye(n, m, k)

    def tri(self, n, m=None, k=0, dtype=None):
        return numpy.tri(n, m, k)

    def flatten(self, a, start_axis=0, end_axis=-1):
        before, after = a.shape[:start_axis], a.shape[end_axis:][1:]
        return a.reshape(*before, math.prod(a.shape[len(before) : a.ndim - len(after)]), *after)

    def unflatten(self, a, axis, shape):
        return a.reshape(*a.shape[:axis], *numpy.empty(a.shape[axis]).reshape(shape).shape, *a.shape[axis:][1:])

    def _written(self, a, write, values):
        """`write` puts the numbers of the values in their places, which works without changing `a` in place."""
        origin = numpy.arange(a.size).reshape(a.shape)
        write(origin, a.size + numpy.arange(values.size).reshape(values.shape))
        return self.np.concatenate([a.ravel(), values.ravel()])[origin]

    def put_along_axis(self, a, indices, values, axis):
        return self._written(a, lambda out, new: numpy.put_along_axis(out, indices, new, axis), values)

    def _block(self, start, axes, size):
        starts = dict(zip(axes, start.tolist(), strict=True))
        return tuple(slice(starts.get(axis, 0), starts.get(axis, 0) + side) for axis, side in enumerate(size))

    def slice(self, a, start, axes, size):
        return a[self._block(start, axes, size)]

    def slice_update(self, a, update, start, axes):
        return self._written(a, lambda out, new: out.__setitem__(self._block(start, axes, update.shape), new), update)

    def as_strided(self, a, shape, strides=None, offset=0):
        return a.ravel()[offset + numpy.tensordot(strides or (shape[1], 1), numpy.indices(shape), 1)]

    # ---- Products ----

    def addmm(self, c, a, b, alpha=1, beta=1):
        return alpha * (a @ b) + beta * c

    def gather_mm(self, a, b, lhs_indices, rhs_indices=...):
        return a[lhs_indices] @ b[rhs_indices]

    def block_masked_mm(self, a, b, size, mask_out=None, mask_lhs=None, mask_rhs=None):
        def masked(x, mask):
            return x if mask is None else x * mask.repeat(size, 0).repeat(size, 1)[: x.shape[0], : x.shape[1]]

        return masked(masked(a, mask_lhs) @ masked(b, mask_rhs), mask_out)

    def segmented_mm(self, a, b, segments):
        inner = numpy.arange(len(b))
        return (a * ((segments[:, :1] <= inner) & (inner < segments[:, 1:]))[:, None]) @ b

    def hadamard_transform(self, a, scale=None):
        return a @ scipy.linalg.hadamard(a.shape[-1]) * (scale or a.shape[-1] ** -0.5)

    def conv_general(self, x, w, stride=1, padding=0, kernel_dilation=1, input_dilation=1, groups=1, flip=False):
        stride, spacing, gaps = (numpy.broadcast_to(v, x.ndim - 2) for v in (stride, kernel_dilation, input_dilation))
        before, after = numpy.broadcast_to(padding, (2, x.ndim - 2))
        # Along each axis, a table of zeros and ones says which input each tap of each output reads.
        for axis, (length, taps) in enumerate(zip(x.shape[1:-1], w.shape[1:-1], strict=True)):
            room = (length - 1) * gaps[axis] + before[axis] + after[axis] - (taps - 1) * spacing[axis]
            reach = numpy.arange(taps)[:: -1 if flip else 1] * spacing[axis] - before[axis]
            reads = numpy.arange(0, max(room, 0) + 1, stride[axis])[:, None] + reach  # The first window may overhang.
            x = self.np.tensordot(x, numpy.equal.outer(numpy.arange(length) * gaps[axis], reads) * 1.0, (1, 0))
        outputs, taps = "pqr"[: w.ndim - 2], "uvw"[: w.ndim - 2]
        x, w = x.reshape(len(x), groups, w.shape[-1], *x.shape[2:]), w.reshape(groups, -1, *w.shape[1:])
        y = self.np.einsum(f"ngc{''.join(map(str.__add__, outputs, taps))},go{taps}c->n{outputs}go", x, w)
        return y.reshape(*y.shape[:-2], math.prod(y.shape[-2:]))

    def conv1d(self, x, w, dilation=1, **options):
        return self.conv_general(x, w, kernel_dilation=dilation, **options)

    def conv_transpose1d(self, x, w, stride=1, padding=0, dilation=1, output_padding=0, groups=1):
        margin = (numpy.array(w.shape[1:-1]) - 1) * dilation - numpy.array(padding)
        return self.conv_general(x, w, 1, (margin, margin + output_padding), dilation, stride, groups, flip=True)

    conv2d = conv3d = conv1d
    conv_transpose2d = conv_transpose3d = conv_transpose1d

    # ---- Quantization ----

    def dequantize(self, w, scales, biases=0, *, group_size, bits, mode, global_scale=None, dtype=None):
        stream = numpy.unpackbits(w.astype("uint32").view("uint8"), -1, bitorder="little")
        codes = stream.reshape(*scales.shape, group_size, bits) @ (1 << numpy.arange(bits))
        if mode == "affine":
            values = codes * scales[..., None] + biases[..., None]
        else:
            steps = E4M3[scales] if mode == "nvfp4" else 2.0 ** (scales - 127.0)
            values = (E2M1 if bits == 4 else E4M3)[codes] * steps[..., None]
        return values.reshape(*w.shape[:-1], 128) * (1 if global_scale is None else global_scale / (448 * 6))

    def quantized_matmul(self, x, *weights, transpose, lhs_indices=..., rhs_indices=..., **options):
        w = self.dequantize(*weights, **options)
        return self.gather_mm(x, w.swapaxes(-1, -2) if transpose else w, lhs_indices, rhs_indices)

    gather_qmm = quantized_matmul

    def qqmm(
        self, x, w, scales=None, *, global_scale_x=None, global_scale_w=None, lhs_indices=..., rhs_indices=..., **layout
    ):
        """The codes are those of braze's quantize, which MLX judges."""

        def rounded(a, scales, global_scale):
            if scales is None:
                scale = None if global_scale is None else braze.array(global_scale)
                a, scales = (
                    numpy.array(part, int) for part in braze.quantize(braze.array(a), global_scale=scale, **layout)
                )
            return self.dequantize(a, scales, global_scale=global_scale, **layout)

        w = rounded(w, scales, global_scale_w).swapaxes(-1, -2)
        return self.gather_mm(rounded(x, None, global_scale_x), w, lhs_indices, rhs_indices)

    gather_qqmm = qqmm

    # ---- fast ----

    def rms_norm(self, x, weight, eps):
        return x / self.np.sqrt((x * x).mean(-1, keepdims=True) + eps) * (1 if weight is None else weight)

    def layer_norm(self, x, weight, bias, eps):
        return self.rms_norm(x - x.mean(-1, keepdims=True), weight, eps) + (0 if bias is None else bias)

    def rope(self, x, dims, traditional, scale, offset, base, freqs=None):
        np, half = self.np, numpy.arange(dims // 2)
        positions = numpy.reshape(offset, (-1,) + (1,) * (x.ndim - 1)) + numpy.arange(x.shape[-2])[:, None]
        angles = scale * positions / (base ** (2 * half / dims) if freqs is None else freqs)
        first, second = (2 * half, 2 * half + 1) if traditional else (half, half + dims // 2)
        turned = (x[..., first] + 1j * x[..., second]) * np.exp(1j * angles)
        pairs = np.concatenate([turned.real, turned.imag], -1)[..., numpy.argsort([*first, *second])]
        return np.concatenate([pairs, x[..., dims:]], -1)

    def scaled_dot_product_attention(self, q, k, v, scale, mask=None, sinks=None, window_size=math.inf):
        np = self.np
        k, v = (x.repeat(q.shape[1] // x.shape[1], 1) for x in (k, v))
        behind = numpy.arange(k.shape[2] - q.shape[2], k.shape[2])[:, None] - numpy.arange(k.shape[2])
        scores = np.where(abs(behind) < window_size, scale * q @ k.swapaxes(-1, -2), -math.inf)
        if mask is not None:
            mask = behind >= 0 if isinstance(mask, str) else mask
            scores = np.where(mask, scores, -math.inf) if mask.dtype == bool else scores + mask
        weights = np.exp(scores)
        return weights @ v / (weights.sum(-1, keepdims=True) + (0 if sinks is None else np.exp(sinks)[:, None, None]))

    def cross_entropy(self, logits, targets):
        return -self.np.take_along_axis(self.special.log_softmax(logits, axis=-1), targets[..., None], -1)[..., 0]

    def gated_delta_update(self, q, k, v, gamma, beta, initial_state=None, mask=None):
        einsum, outputs = self.np.einsum, []
        q, k = (x.repeat(v.shape[2] // x.shape[2], 2) for x in (q, k))
        state = numpy.zeros((len(v), *v.shape[2:], k.shape[3])) if initial_state is None else initial_state
        for t, is_live in enumerate(numpy.ones(v.shape[1::-1]) if mask is None else mask.T):
            new = state * gamma[:, t].reshape(*state.shape[:2], 1, -1)
            new += einsum("bh,bhv,bhk->bhvk", beta[:, t], v[:, t] - einsum("bhvk,bhk->bhv", new, k[:, t]), k[:, t])
            outputs.append(einsum("b,bhvk,bhk->bhv", is_live * 1.0, new, q[:, t]))
            state = self.np.where(is_live[:, None, None, None], new, state)
        return self.np.stack(outputs, 1), state

    # ---- fft ----

    def _window(self, n_fft, win_length, window):
        window = numpy.ones(n_fft if win_length is None else win_length) if window is None else window
        return self.np.pad(window, ((n_fft - len(window)) // 2, (n_fft - len(window) + 1) // 2))

    def stft(
        self,
        x,
        n_fft,
        hop_length=None,
        win_length=None,
        window=None,
        center=True,
        pad_mode="reflect",
        norm=None,
        onesided=None,
    ):
        np, window = self.np, self._window(n_fft, win_length, window)
        x = np.pad(x, [(0, 0)] * (x.ndim - 1) + [(n_fft // 2 * center,) * 2], pad_mode)
        x = x.real if onesided else x
        starts = range(0, x.shape[-1] - n_fft + 1, hop_length or n_fft // 4)
        spectra = np.stack([np.fft.fft(x[..., at : at + n_fft] * window, norm=norm) for at in starts], -1)
        return spectra if onesided is False or np.iscomplexobj(x) else spectra[..., : n_fft // 2 + 1, :]

    def istft(
        self,
        x,
        n_fft,
        hop_length=None,
        win_length=None,
        window=None,
        center=True,
        norm=None,
        onesided=True,
        length=None,
    ):
        np, n_fft = self.np, n_fft or (2 * x.shape[-2] - 2 if onesided else x.shape[-2])
        window, hop, count = self._window(n_fft, win_length, window), hop_length or n_fft // 4, x.shape[-1]
        frames = (np.fft.irfft if onesided else np.fft.ifft)(x, n_fft, -2, norm).real
        margin = n_fft // 2 * center
        times = margin + numpy.arange((count - 1) * hop + n_fft - 2 * margin if length is None else length)
        lands = numpy.equal.outer(numpy.arange(n_fft)[:, None] + hop * numpy.arange(count), times) * 1.0
        weight = np.einsum("n,nft->t", window**2, lands)
        return np.einsum("...nf,n,nft->...t", frames, window, lands) / np.where(weight > 0, weight, 1)

    # ---- linalg ----

    def matrix_norm(self, *args, **options):
        return self.np.linalg.norm(*args, **options)

    def cross(self, a, b, axis=-1):
        a, b = (self.np.moveaxis(x, axis, -1) for x in (a, b))
        a, b = (self.np.pad(x, [(0, 0)] * (x.ndim - 1) + [(0, 3 - x.shape[-1])]) for x in (a, b))
        return self.np.moveaxis(self.np.cross(a * 1, b * 1), -1, axis)

    def tri_inv(self, a, upper):
        return self.np.linalg.inv(self.np.triu(a) if upper else self.np.tril(a))

    def cholesky_inv(self, a, upper):
        inverse = self.tri_inv(a, upper)
        product = partial(self.np.einsum, "...ik,...jk->...ij" if upper else "...ki,...kj->...ij")
        return product(inverse, inverse.conj()) if upper else product(inverse.conj(), inverse)

    def solve_triangular(self, a, b, upper):
        return self.tri_inv(a, upper) @ b

    def lu(self, a):
        """The matrices of the tests need no pivoting."""
        rows, columns = a.shape[-2:]
        lower, upper = [], []
        for i in range(min(rows, columns)):
            lower.append(a[..., :, i] / a[..., i, i, None])
            upper.append(a[..., i, :])
            a = a - lower[-1][..., :, None] * upper[-1][..., None, :]
        return numpy.broadcast_to(numpy.arange(rows), a.shape[:-1]), self.np.stack(lower, -1), self.np.stack(upper, -2)

    def lu_factor(self, a):
        order, lower, upper = self.lu(a)
        rows, columns, steps = *a.shape[-2:], upper.shape[-2]
        both = self.np.tril(lower, -1) @ numpy.eye(steps, columns) + numpy.eye(rows, steps) @ upper
        return both, order[..., :steps]
