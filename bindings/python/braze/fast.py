"""The layers of language models, each as one op."""

from __future__ import annotations

from . import _core
from ._checks import require_arrays as _require_arrays
from ._core.fast import *
from ._dtypes import floating as _floating
from ._dtypes import integer as _integer
from ._dtypes import issubdtype as _issubdtype

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import NoReturn

    from ._core import array
    from ._streams import StreamOrDevice


def cross_entropy(logits: array, targets: array, *, stream: StreamOrDevice = None) -> array:
    """For each row of logits, minus the log-probability of the class that `targets` names, in float32."""
    _require_arrays("cross_entropy", logits, targets)
    if not logits.ndim or targets.shape != logits.shape[:-1]:
        raise ValueError(f"[cross_entropy] logits of shape {logits.shape} do not suit targets of shape {targets.shape}")
    if not _issubdtype(logits.dtype, _floating) or not _issubdtype(targets.dtype, _integer):
        raise ValueError(f"[cross_entropy] needs float logits and integer targets, got {logits.dtype}, {targets.dtype}")
    logits = _core.astype(logits, _core.float32, stream=stream)
    chosen = _core.take_along_axis(logits, _core.expand_dims(targets, -1), -1).squeeze(-1)
    return _core.logsumexp(logits, -1) - chosen


def _check_gated_delta(q: array, v: array, **others: array | None) -> None:
    if q.ndim != 4 or v.ndim != 4 or q.shape[:2] != v.shape[:2] or not q.shape[2] or v.shape[2] % q.shape[2]:
        raise ValueError(f"[gated_delta_update] queries of shape {q.shape} do not suit values of shape {v.shape}")
    batch, steps, heads, width = v.shape
    allowed: dict[str, list[tuple[int, ...]]] = {
        "k": [q.shape],
        "gamma": [(batch, steps, heads), (batch, steps, heads, q.shape[3])],
        "beta": [(batch, steps, heads)],
        "initial_state": [(batch, heads, width, q.shape[3])],
        "mask": [(batch, steps)],
    }
    for name, given in others.items():
        if given is not None and given.shape not in allowed[name]:
            raise ValueError(f"[gated_delta_update] {name} must have shape {allowed[name][0]}, got {given.shape}")


def gated_delta_update(
    q: array,
    k: array,
    v: array,
    gamma: array,
    beta: array,
    initial_state: array | None = None,
    mask: array | None = None,
    stream: StreamOrDevice = None,
) -> list[array]:
    """The outputs of a gated delta network, and its last state in float32.

    Queries and keys are (batch, time, key heads, key width), and values (batch, time, heads, width). At each step the
    state, (batch, heads, width, key width), decays by `gamma`, and what it recalls for the key moves toward the value
    by the fraction `beta`. Steps where the mask is False leave the state alone and give zeros.
    """
    _require_arrays("gated_delta_update", q, k, v, gamma, beta, optional=(initial_state, mask))
    _check_gated_delta(q, v, k=k, gamma=gamma, beta=beta, initial_state=initial_state, mask=mask)
    dtype, (batch, steps, heads, width) = q.dtype, v.shape
    if initial_state is None:
        initial_state = _core.zeros((batch, heads, width, q.shape[3]))
    q, k, v, gamma, beta, state = (
        _core.astype(x, _core.float32, stream=stream) for x in (q, k, v, gamma, beta, initial_state)
    )
    q, k = (_core.repeat(x, heads // x.shape[2], 2)[..., None, :] for x in (q, k))
    gamma = gamma[..., None, None] if gamma.ndim == 3 else gamma[..., None, :]
    outputs = []
    for t in range(steps):
        decayed = state * gamma[:, t]
        change = (v[:, t] - (decayed * k[:, t]).sum(-1)) * beta[:, t, :, None]
        updated = decayed + change[..., None] * k[:, t]
        outputs.append((updated * q[:, t]).sum(-1))
        state = updated if mask is None else _core.where(mask[:, t, None, None, None], updated, state)
    y = _core.stack(outputs, 1) if outputs else v
    return [(y if mask is None else _core.where(mask[..., None, None], y, 0)).astype(dtype), state]


def _refuse(name: str) -> NoReturn:
    raise RuntimeError(f"[{name}] braze cannot run GPU source code; write the kernel with ops, which it fuses")


def metal_kernel(*args: object, **kwargs: object) -> object:
    """A kernel that raises RuntimeError when it is called, since there is no Metal device."""
    return lambda *args, **kwargs: _refuse("metal_kernel")


def cuda_kernel(*args: object, **kwargs: object) -> NoReturn:
    """Raises RuntimeError, since there is no CUDA device."""
    _refuse("cuda_kernel")


def precompiled_cuda_kernel(**kwargs: object) -> NoReturn:
    """Raises RuntimeError, since there is no CUDA device."""
    _refuse("precompiled_cuda_kernel")
