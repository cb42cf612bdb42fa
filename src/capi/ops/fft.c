/* Fourier transforms. */
#include "braze/layers.h"
#include "capi/call.h"
#include "ops/stft.h"

#include <limits.h>

#define OVER_AXES(name, kind)                                                                                         \
  int mlx_fft_##name(mlx_array *res, const mlx_array a, const int *n, size_t n_num, const int *axes, size_t axes_num, \
                     mlx_fft_norm norm, const mlx_stream stream) {                                                    \
    Scope s = bz_enter(#name, stream);                                                                                \
    Ints lengths = bz_arg_ints(&s, n, n_num), over = bz_arg_ints(&s, axes, axes_num);                                 \
    return bz_leave(&s, res, bz_fft(&s, kind, bz_arg(&s, a), lengths, over, (FftNorm)norm));                          \
  }

#define TRANSFORM(name, kind)                                                                                          \
  int mlx_fft_##name(mlx_array *res, const mlx_array a, int n, int axis, mlx_fft_norm norm, const mlx_stream stream) { \
    Scope s = bz_enter(#name, stream);                                                                                 \
    return bz_leave(&s, res, bz_fft(&s, kind, bz_arg(&s, a), INTS(n), INTS(axis), (FftNorm)norm));                     \
  }                                                                                                                    \
  OVER_AXES(name##2, kind)                                                                                             \
  OVER_AXES(name##n, kind)

TRANSFORM(fft, FOURIER_FORWARD)
TRANSFORM(ifft, FOURIER_INVERSE)
TRANSFORM(rfft, FOURIER_FROM_REAL)
TRANSFORM(irfft, FOURIER_TO_REAL)

int mlx_fft_fftfreq(mlx_array *res, int n, double d, const mlx_stream stream) {
  Scope s = bz_enter("fftfreq", stream);
  return bz_leave(&s, res, bz_fft_frequencies(&s, FOURIER_FORWARD, n, d));
}

int mlx_fft_rfftfreq(mlx_array *res, int n, double d, const mlx_stream stream) {
  Scope s = bz_enter("rfftfreq", stream);
  return bz_leave(&s, res, bz_fft_frequencies(&s, FOURIER_FROM_REAL, n, d));
}

int mlx_fft_fftshift(mlx_array *res, const mlx_array a, const int *axes, size_t axes_num, const mlx_stream stream) {
  Scope s = bz_enter("fftshift", stream);
  return bz_leave(&s, res, bz_fft_shift(&s, bz_arg(&s, a), bz_arg_ints(&s, axes, axes_num), false));
}

int mlx_fft_ifftshift(mlx_array *res, const mlx_array a, const int *axes, size_t axes_num, const mlx_stream stream) {
  Scope s = bz_enter("ifftshift", stream);
  return bz_leave(&s, res, bz_fft_shift(&s, bz_arg(&s, a), bz_arg_ints(&s, axes, axes_num), true));
}

/* ---- Short-time transforms ---- */

static Framing arg_framing(Scope *s, int n_fft, mlx_optional_int hop_length, mlx_optional_int win_length,
                           mlx_array window, bool center, mlx_fft_norm norm, bool onesided) {
  int hop = hop_length.has_value ? hop_length.value : n_fft / 4,
      width = win_length.has_value ? win_length.value : n_fft;
  Node *weights = window.ctx ? bz_arg(s, window) : bz_full(s, INTS(width), bz_scalar(s, BZ_F32, 1), BZ_F32);
  return (Framing){n_fft, hop, weights, center, onesided, (FftNorm)norm};
}

int braze_stft(mlx_array *res, const mlx_array x, int n_fft, mlx_optional_int hop_length, mlx_optional_int win_length,
               const mlx_array window, bool center, const char *pad_mode, mlx_fft_norm norm, bool onesided,
               const mlx_stream stream) {
  Scope s = bz_enter("stft", stream);
  Framing framing = arg_framing(&s, n_fft, hop_length, win_length, window, center, norm, onesided);
  return bz_leave(&s, res, bz_stft(&s, bz_arg(&s, x), framing, bz_require(&s, pad_mode, "pad mode")));
}

static int usual_frame_length(Scope *s, Node *spectra, bool onesided) {
  if (spectra->rank < 2) return 0; /* The transform reports it. */
  int64_t frequencies = bz_dim(s, spectra, -2);
  return (int)(onesided ? MIN(2 * (frequencies - 1), INT_MAX) : frequencies);
}

int braze_istft(mlx_array *res, const mlx_array spectra, mlx_optional_int n_fft, mlx_optional_int hop_length,
                mlx_optional_int win_length, const mlx_array window, bool center, mlx_fft_norm norm, bool onesided,
                mlx_optional_int length, const mlx_stream stream) {
  Scope s = bz_enter("istft", stream);
  Node *x = bz_arg(&s, spectra);
  int points = n_fft.has_value ? n_fft.value : usual_frame_length(&s, x, onesided);
  Framing framing = arg_framing(&s, points, hop_length, win_length, window, center, norm, onesided);
  return bz_leave(&s, res, bz_istft(&s, x, framing, length.has_value ? &length.value : NULL));
}
