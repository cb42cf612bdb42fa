"""Fourier transforms."""

from __future__ import annotations

from . import _core
from ._core.fft import *
from ._core.fft import fft, ifft, irfft, rfft

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ._core import array
    from ._streams import StreamOrDevice


def _framing(op: str, n_fft: int, hop: int | None, width: int | None, window: array | None) -> tuple[int, array]:
    """The hop, and the window centred among `n_fft` points."""
    hop = n_fft // 4 if hop is None else hop
    width = n_fft if width is None else width
    if hop < 1 or not 0 < width <= n_fft:
        raise ValueError(f"[{op}] needs hop_length > 0 and 0 < win_length <= n_fft, got {hop}, {width} and {n_fft}")
    if window is None:
        window = _core.ones(width)
    if window.shape != (width,):
        raise ValueError(f"[{op}] the window must have shape ({width},), got {window.shape}")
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

    Frames have `n_fft` points and start `hop_length` apart, by default a quarter of that. The window, by default flat,
    covers the middle `win_length` of them. `center` first pads both ends by half a frame. `onesided`, the default for
    real input, leaves out the negative frequencies.
    """
    hop, window = _framing("stft", n_fft, hop_length, win_length, window)
    is_complex = _core.complex64 in (x.dtype, window.dtype)
    if not x.ndim or (onesided and is_complex):
        raise ValueError(f"[stft] cannot transform shape {x.shape} of {x.dtype} with onesided={onesided}")
    if center:
        x = _core.pad(x, [(0, 0)] * (x.ndim - 1) + [(n_fft // 2, n_fft // 2)], pad_mode)
    if x.shape[-1] < n_fft:
        raise ValueError(f"[stft] a signal of {x.shape[-1]} points is shorter than a frame of {n_fft}")
    frames = _core.take(x, _frame_positions((x.shape[-1] - n_fft) // hop + 1, n_fft, hop), -1)
    transform = fft if is_complex or onesided is False else rfft
    return transform(frames * window, norm=norm, stream=stream).swapaxes(-1, -2)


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
    """The signal whose stft, with the same settings, is closest to the given one. `length` cuts it or pads it.

    It is taken to be `onesided` unless that is False, and then by default `n_fft` is even.
    """
    if stft_matrix.ndim < 2 or not stft_matrix.shape[-1] or (length or 0) < 0:
        raise ValueError(f"[istft] cannot invert shape {stft_matrix.shape} to length {length}")
    frequencies, count = stft_matrix.shape[-2:]
    is_real = onesided is not False
    if n_fft is None:
        n_fft = 2 * (frequencies - 1) if is_real else frequencies
    if frequencies != (n_fft // 2 + 1 if is_real else n_fft):
        raise ValueError(f"[istft] {frequencies} frequencies do not suit frames of {n_fft} points")
    hop, window = _framing("istft", n_fft, hop_length, win_length, window)
    frames = (irfft if is_real else ifft)(stft_matrix.swapaxes(-1, -2), n_fft, norm=norm, stream=stream)
    weight = _overlap_add(_core.broadcast_to(window.abs().square(), (count, n_fft)), hop)
    signal = _overlap_add(frames * window.conj(), hop) / _core.where(weight > 1e-11, weight, 1)
    margin = n_fft // 2 if center else 0
    if length is None:
        length = signal.shape[-1] - 2 * margin
    signal = signal[..., margin : margin + length]
    return _core.pad(signal, [(0, 0)] * (signal.ndim - 1) + [(0, length - signal.shape[-1])])
