"""Fourier transforms."""

from __future__ import annotations

from . import _core
from ._checks import require_arrays as _require_arrays
from ._core.fft import *
from ._core.fft import fft, ifft, irfft, rfft

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ._core import array
    from ._streams import StreamOrDevice


def _framing(op: str, n_fft: int, hop: int | None, width: int | None, window: array | None) -> tuple[int, array]:
    """The hop, and the window centred among `n_fft` points."""
    hop = n_fft // 4 if hop is None else hop
    if window is None:
        window = _core.ones(n_fft if width is None else width)
    if hop < 1 or window.ndim != 1 or window.size > n_fft:
        raise ValueError(f"[{op}] frames of {n_fft} points cannot have hop {hop} and a window of shape {window.shape}")
    width = window.size
    before = (n_fft - width) // 2
    return hop, _core.pad(window, (before, n_fft - width - before))


def _frame_positions(frames: int, n_fft: int, hop: int) -> array:
    return _core.arange(frames)[:, None] * hop + _core.arange(n_fft)


def stft(
    x: array,
    n_fft: int = 2048,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: array | None = None,
    center: bool = True,
    pad_mode: str = "reflect",
    norm: str = "backward",
    onesided: bool | None = None,
    stream: StreamOrDevice = None,
) -> array:
    """The Fourier transforms of overlapping frames of the last axis, with shape (..., frequencies, frames).

    Frames have `n_fft` points and start `hop_length` apart, by default a quarter of that. The window covers the
    middle of them, and by default is `win_length` ones. `center` first pads both ends by half a frame.
    `onesided`, the default for real input, leaves out the negative frequencies.
    """
    _require_arrays("stft", x, optional=(window,))
    hop, window = _framing("stft", n_fft, hop_length, win_length, window)
    if not x.ndim:
        raise ValueError("[stft] needs an array with at least one axis, got a scalar")
    if center:
        x = _core.pad(x, [(0, 0)] * (x.ndim - 1) + [(n_fft // 2, n_fft // 2)], pad_mode)
    if x.shape[-1] < n_fft:
        raise ValueError(f"[stft] a signal of {x.shape[-1]} points is shorter than a frame of {n_fft}")
    frames = _core.take(x, _frame_positions((x.shape[-1] - n_fft) // hop + 1, n_fft, hop), -1)
    frames = frames * window
    if onesided is None:
        onesided = frames.dtype != _core.complex64
    return (rfft if onesided else fft)(frames, norm=norm, stream=stream).swapaxes(-1, -2)


def _overlap_add(frames: array, hop: int) -> array:
    *batch, count, n_fft = frames.shape
    total = _core.zeros((*batch, (count - 1) * hop + n_fft), frames.dtype)
    return total.at[..., _frame_positions(count, n_fft, hop)].add(frames)


def istft(
    stft_matrix: array,
    n_fft: int | None = None,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: array | None = None,
    center: bool = True,
    norm: str = "backward",
    onesided: bool | None = None,
    length: int | None = None,
    stream: StreamOrDevice = None,
) -> array:
    """The real signal whose stft, with the same settings, is closest to the given one. `length` cuts it or pads it.

    It is taken to be `onesided` unless that is False, and then by default `n_fft` is even.
    """
    _require_arrays("istft", stft_matrix, optional=(window,))
    if length is not None and length < 0:
        raise ValueError(f"[istft] negative extent {length} for the length")
    if stft_matrix.ndim < 2 or not stft_matrix.shape[-1]:
        raise ValueError(f"[istft] needs frequencies and at least one frame, got shape {stft_matrix.shape}")
    frequencies, count = stft_matrix.shape[-2:]
    is_real = onesided is not False
    if n_fft is None:
        n_fft = 2 * (frequencies - 1) if is_real else frequencies
    hop, window = _framing("istft", n_fft, hop_length, win_length, window)
    frames = (irfft if is_real else ifft)(stft_matrix.swapaxes(-1, -2), n_fft, norm=norm, stream=stream).real
    weight = _overlap_add(_core.broadcast_to(window.abs().square(), (count, n_fft)), hop)
    signal = _overlap_add(frames * window.conj(), hop) / _core.where(weight > 1e-11, weight, 1)
    margin = n_fft // 2 if center else 0
    length = max(signal.shape[-1] - 2 * margin if length is None else length, 0)
    signal = signal[..., margin : margin + length]
    return _core.pad(signal, [(0, 0)] * (signal.ndim - 1) + [(0, length - signal.shape[-1])])
