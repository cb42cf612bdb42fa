"""PyTorch's routines under MLX's names."""

import torch
from torch.nn import functional

from breadth.dialects import Names, Table
from libraries import EPSILON, Array, Function


def channels_last(routine: Function) -> Function:
    """Nothing is copied: the view is PyTorch's channels-last layout."""
    return lambda x, *operands: routine(x.movedim(-1, 1), *operands).movedim(1, -1)


def of_rank(name: str) -> Function:
    """From a name such as conv{}d."""
    routines = {rank + 2: getattr(functional, name.format(rank)) for rank in (1, 2, 3)}
    return channels_last(lambda x, *operands: routines[x.ndim](x, *operands))


def recurrent(routine: Function, x: Array, *weights: Array) -> Array:
    state = x.new_zeros(1, len(x), weights[1].shape[1])
    start = (state, state) if routine is torch.lstm else state
    return routine(x, start, weights, True, 1, 0.0, torch.is_grad_enabled(), False, True)[0]


def median(x: Array, axis: int) -> Array:
    """PyTorch's own gives the lower of two middle values."""
    return x.median(axis).values if x.shape[axis] % 2 else x.quantile(0.5, axis)


def routines(m: Names) -> Table:
    activations = "relu relu6 leaky_relu prelu elu celu selu gelu silu glu softplus logsigmoid mish softsign hardtanh"
    activations += " hardswish hardshrink softshrink linear"
    own = "sigmoid rsqrt softmax addmm flatten unflatten"
    convolve, transposed = of_rank("conv{}d"), of_rank("conv_transpose{}d")
    convolutions = {
        "conv": lambda x, w, *settings: convolve(x, w.movedim(-1, 1), None, *settings),
        "conv_transpose": lambda x, w, *settings: transposed(x, w.movedim(-1, 0), None, *settings),
    }
    return {
        **{name: getattr(functional, name) for name in activations.split()},
        **{name: getattr(torch, name) for name in own.split()},
        **{f"{name}{rank}d": routine for name, routine in convolutions.items() for rank in (1, 2, 3)},
        "conv_general": convolutions["conv"],
        "index": torch.int64,
        "degrees": torch.rad2deg,
        "radians": torch.deg2rad,
        "power": torch.pow,
        "equal": torch.eq,
        "array_equal": torch.equal,
        "conj": torch.conj_physical,
        "divmod": lambda x, y: (x // y, x % y),
        "left_shift": torch.bitwise_left_shift,
        "right_shift": torch.bitwise_right_shift,
        "bitwise_invert": torch.bitwise_not,
        "astype": lambda x, dtype: x.to(dtype),
        "to_fp8": lambda x: x.to(torch.float8_e4m3fn).view(torch.uint8),
        "from_fp8": lambda x: x.view(torch.float8_e4m3fn).bfloat16(),
        "stop_gradient": torch.detach,
        "max": torch.amax,
        "min": torch.amin,
        "var": lambda x, axis: x.var(axis, correction=0),
        "std": lambda x, axis: x.std(axis, correction=0),
        "median": median,
        "cummax": lambda x, axis: x.cummax(axis).values,
        "cummin": lambda x, axis: x.cummin(axis).values,
        "sort": lambda x, axis: x.sort(axis).values,
        "argsort": lambda x, axis: x.argsort(dim=axis, stable=True),
        "topk": lambda x, k: x.topk(k, sorted=False).values,
        "nonzero": lambda x: x.nonzero(as_tuple=True),
        "expand_dims": torch.unsqueeze,
        "flip": lambda x, axis: x.flip(axis),
        "transpose": torch.t,
        "matrix_transpose": torch.t,
        "contiguous": lambda x: x.contiguous(),
        "broadcast_arrays": torch.broadcast_tensors,
        "split": torch.chunk,
        "unstack": lambda x, axis: x.unbind(axis),
        "repeat": torch.repeat_interleave,
        "pad": lambda x, width: functional.pad(x, (width,) * 2 * x.ndim),
        "identity": torch.eye,
        "tri": lambda size, dtype: torch.ones(size, size, dtype=dtype).tril(),
        "bartlett": lambda size: torch.bartlett_window(size, False),
        "blackman": lambda size: torch.blackman_window(size, False),
        "hamming": lambda size: torch.hamming_window(size, False),
        "hanning": lambda size: torch.hann_window(size, False),
        "frames": lambda x, size, hop: x.unfold(0, size, hop),
        "take": lambda x, ids, axis: x.index_select(axis, ids),
        "take_along_axis": lambda x, ids, axis: x.gather(axis, ids),
        "put_along_axis": lambda x, ids, values, axis: x.scatter(axis, ids, values),
        "add_at": lambda x, ids, values: x.index_add(0, ids, values),
        "maximum_at": lambda x, ids, values: x.scatter_reduce(0, ids, values, "amax"),
        "vecdot": torch.linalg.vecdot,
        "kron": lambda a, b: torch.kron(a.contiguous(), b),
        "convolve": lambda x, w: functional.conv1d(x[None], w.flip(0)[None, None], padding=len(w) - 1)[0],
        "linalg.solve_triangular": lambda a, b: torch.linalg.solve_triangular(a, b, upper=False),
        "linalg.cholesky_inv": torch.cholesky_inverse,
        "fft.stft": lambda x, size: torch.stft(x, size, window=torch.ones(size), return_complex=True),
        "fft.istft": lambda x, size: torch.istft(x, size, window=torch.ones(size)),
        "random.uniform": lambda shape, key: torch.rand(shape, generator=key),
        "random.normal": lambda shape, key: torch.randn(shape, generator=key),
        "random.bernoulli": lambda chance, shape, key: torch.rand(shape, generator=key) < chance,
        "random.randint": lambda low, high, shape, key: torch.randint(low, high, shape, generator=key),
        "random.permutation": lambda count, key: torch.randperm(count, generator=key),
        "random.categorical": lambda logits, key: torch.multinomial(logits.softmax(1), 1, generator=key)[:, 0],
        "gelu_tanh": lambda x: functional.gelu(x, approximate="tanh"),
        "log_softmax": lambda x: x.log_softmax(-1),
        "embed": lambda table, ids: functional.embedding(ids, table),
        "huber": functional.huber_loss,
        "max_pool": of_rank("max_pool{}d"),
        "avg_pool": of_rank("avg_pool{}d"),
        "upsample": channels_last(lambda x, mode: functional.interpolate(x, scale_factor=2, mode=mode)),
        "group_norm": channels_last(functional.group_norm),
        "batch_norm": lambda x, gain, bias: functional.batch_norm(x.flatten(0, 1), None, None, gain, bias, True).view(
            x.shape
        ),
        "attend": lambda q, k, v, scale, causal: functional.scaled_dot_product_attention(
            q, k, v, scale=scale, is_causal=causal
        ),
        "rnn": lambda x, w, h, bias: recurrent(torch.rnn_tanh, x, w, h, bias, torch.zeros_like(bias)),
        "lstm": lambda x, w, h, bias: recurrent(torch.lstm, x, w, h, bias, torch.zeros_like(bias)),
        "gru": lambda x, w, h, bias, inner: recurrent(
            torch.gru, x, w, h, bias, functional.pad(inner, (2 * len(inner), 0))
        ),
        "fast.layer_norm": lambda x, gain, bias, _: functional.layer_norm(x, gain.shape, gain, bias, EPSILON),
        "fast.rms_norm": lambda x, gain, epsilon: functional.rms_norm(x, gain.shape, gain, epsilon),
        "fast.cross_entropy": lambda x, ids: functional.cross_entropy(x, ids, reduction="none"),
    }
