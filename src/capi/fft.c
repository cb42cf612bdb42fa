/* Fourier transforms. */
#include "ops/fft.h"
#include "capi/call.h"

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
