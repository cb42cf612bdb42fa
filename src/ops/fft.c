#include "ops/fft.h"

#include <math.h>

static double scale_of(FourierKind kind, int length, FftNorm norm) {
  if (norm == FFT_NORM_ORTHO) return 1 / sqrt(length);
  return bz_fourier_is_inverse(kind) == (norm == FFT_NORM_BACKWARD) ? 1.0 / length : 1;
}

/* The transform on axes.v[i]. */
static Fourier step_of(Scope *s, FourierKind kind, const Node *x, Ints lengths, Ints axes, int i, FftNorm norm) {
  if (i < axes.n - 1) kind = bz_fourier_is_inverse(kind) ? FOURIER_INVERSE : FOURIER_FORWARD;
  return (Fourier){kind, bz_axis(s, axes.v[i], x->rank), lengths.v[i], (float)scale_of(kind, lengths.v[i], norm)};
}

static Node *cut(Scope *s, Node *x, Fourier f) {
  int extent = bz_fourier_reads(f);
  return bz_dim(s, x, f.axis) > extent ? bz_slice_axis(s, x, f.axis, 0, extent) : x;
}

static Node *pad_and_transform(Scope *s, Node *x, Fourier f) {
  int missing = bz_fourier_reads(f) - bz_dim(s, x, f.axis);
  x = bz_fourier_input(s, x, f.kind);
  if (missing > 0) x = bz_pad(s, x, INTS(f.axis), INTS(0), INTS(missing), bz_scalar_like(s, x, 0), "constant");
  return bz_fourier(s, x, f);
}

static void check_arguments(Scope *s, const Node *x, Ints lengths, Ints axes, FftNorm norm) {
  if (x->rank == 0) bz_fail(s, "needs an array with at least one axis, got a scalar");
  if (lengths.n != axes.n) bz_fail(s, "got %d lengths for %d axes", lengths.n, axes.n);
  if ((unsigned)norm > FFT_NORM_FORWARD) bz_fail(s, "%d is not a norm", (int)norm);
  bz_axes(s, axes, x->rank);
  for (int i = 0; i < lengths.n; i++)
    if (lengths.v[i] < 1) bz_fail(s, "a transform's length must be positive, got %d", lengths.v[i]);
}

/* Cutting every axis first, and padding each as late as possible, transforms the fewest lines. */
Node *bz_fft(Scope *s, FourierKind kind, Node *x, Ints lengths, Ints axes, FftNorm norm) {
  check_arguments(s, x, lengths, axes, norm);
  if (bz_failed(s)) return bz_poison();
  for (int i = 0; i < axes.n; i++) x = cut(s, x, step_of(s, kind, x, lengths, axes, i, norm));
  for (int done = 0; done < axes.n; done++) {
    int i = kind == FOURIER_TO_REAL ? done : axes.n - 1 - done;
    x = pad_and_transform(s, x, step_of(s, kind, x, lengths, axes, i, norm));
  }
  return x;
}

Node *bz_fft_frequencies(Scope *s, FourierKind kind, int length, double spacing) {
  if (length < 1) return bz_fail(s, "the number of samples must be positive, got %d", length);
  if (spacing == 0) return bz_fail(s, "the spacing of the samples cannot be 0");
  Node *k = bz_sequence(s, BZ_F64, 0, 1, bz_fourier_writes((Fourier){.kind = kind, .length = length}));
  Node *negative = bz_sub(s, k, bz_scalar_like(s, k, length));
  if (kind != FOURIER_FROM_REAL) k = bz_where(s, bz_less(s, k, bz_scalar_like(s, k, length / 2.0)), k, negative);
  return bz_astype(s, bz_times(s, k, 1 / (length * spacing)), BZ_F32);
}

Node *bz_fft_shift(Scope *s, Node *x, Ints axes, bool inverse) {
  for (int i = 0; i < axes.n; i++) {
    int axis = bz_axis(s, axes.v[i], x->rank), extent = bz_dim(s, x, axis);
    int first = inverse ? extent / 2 : extent - extent / 2;
    x = bz_concatenate(s, NODES(bz_slice_axis(s, x, axis, first, extent), bz_slice_axis(s, x, axis, 0, first)), axis);
  }
  return x;
}
