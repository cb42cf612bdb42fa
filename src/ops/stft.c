#include "ops/stft.h"

#include <limits.h>

static Node *pad_last_axis(Scope *s, Node *x, int before, int after, const char *mode) {
  return bz_pad(s, x, INTS(-1), INTS(before), INTS(after), bz_scalar_like(s, x, 0), mode);
}

/* Checks the framing too. */
static Node *padded_window(Scope *s, Framing f) {
  if (f.length < 1 || f.hop < 1 || f.window->rank != 1 || bz_dim(s, f.window, 0) > f.length)
    return bz_fail(s, "frames of %d points cannot have hop %d and a window of shape %s", f.length, f.hop,
                   bz_shape_text(s, f.window));
  int spare = f.length - bz_dim(s, f.window, 0);
  return pad_last_axis(s, f.window, spare / 2, spare - spare / 2, "constant");
}

static int margin_of(Framing f) { return f.centred ? f.length / 2 : 0; }

/* Where in the signal each point of each frame lies. */
static Node *positions(Scope *s, Framing f, int count) {
  Node *starts = bz_expand_dims(s, bz_sequence(s, BZ_I32, 0, f.hop, count), INTS(1));
  return bz_add(s, starts, bz_sequence(s, BZ_I32, 0, 1, f.length));
}

Node *bz_stft(Scope *s, Node *x, Framing f, const char *pad_mode) {
  Node *window = padded_window(s, f);
  if (x->rank == 0) bz_fail(s, "needs an array with at least one axis, got a scalar");
  if (bz_failed(s)) return bz_poison();
  if (f.centred) x = pad_last_axis(s, x, margin_of(f), margin_of(f), pad_mode);
  int points = bz_dim(s, x, -1);
  if (points < f.length) return bz_fail(s, "a signal of %d points is shorter than a frame of %d", points, f.length);
  Node *frames = bz_mul(s, bz_take(s, x, positions(s, f, (points - f.length) / f.hop + 1), -1), window);
  Node *spectra = bz_fft(s, f.onesided ? FOURIER_FROM_REAL : FOURIER_FORWARD, frames, INTS(f.length), INTS(-1), f.norm);
  return bz_swapaxes(s, spectra, -1, -2);
}

/* From (..., frames, points of a frame) to (..., points of the signal). */
static Node *overlap_add(Scope *s, Node *frames, Framing f) {
  Shape shape = bz_shape(s, frames);
  if (bz_failed(s)) return bz_poison();
  int axis = --shape.rank - 1, count = shape.dim[axis];
  int64_t points = (int64_t)(count - 1) * f.hop + f.length;
  if (points > INT_MAX) return bz_fail(s, "%d frames that start %d apart make too long a signal", count, f.hop);
  shape.dim[axis] = (int)points;
  Node *zeros = bz_full(s, bz_ints(&shape), bz_scalar_like(s, frames, 0), frames->dtype);
  Node *updates = bz_expand_dims(s, bz_move_axes(s, frames, INTS(axis, axis + 1), TO_FRONT), INTS(-1));
  return bz_scatter_combine(s, COMBINE_SUM, zeros, NODES(positions(s, f, count)), INTS(axis), updates);
}

/* The least-squares solution: each point is a mean over the frames that cover it, weighted by the window's square. */
static Node *signal_of(Scope *s, Node *frames, Node *window, Framing f) {
  Node *squares = bz_broadcast_to(s, bz_square(s, bz_abs(s, window)), INTS(bz_dim(s, frames, -2), f.length));
  Node *weight = overlap_add(s, bz_to_wide_float(s, squares), f);
  Node *is_covered = bz_greater(s, weight, bz_scalar_like(s, weight, 1e-11));
  Node *total = overlap_add(s, bz_mul(s, frames, bz_conjugate(s, window)), f);
  return bz_div(s, total, bz_where(s, is_covered, weight, bz_scalar_like(s, weight, 1)));
}

Node *bz_istft(Scope *s, Node *spectra, Framing f, const int *length) {
  if (spectra->rank < 2 || bz_dim(s, spectra, -1) == 0)
    return bz_fail(s, "needs frequencies and at least one frame, got shape %s", bz_shape_text(s, spectra));
  if (length && *length < 0) return bz_fail(s, "negative extent %d for the length", *length);
  Node *window = padded_window(s, f);
  Node *frames = bz_fft(s, f.onesided ? FOURIER_TO_REAL : FOURIER_INVERSE, bz_swapaxes(s, spectra, -1, -2),
                        INTS(f.length), INTS(-1), f.norm);
  Node *signal = signal_of(s, bz_real(s, frames), window, f);
  if (bz_failed(s)) return bz_poison();
  int margin = margin_of(f), available = bz_dim(s, signal, -1) - margin;
  int wanted = length ? *length : available - margin, kept = MIN(wanted, available);
  return pad_last_axis(s, bz_slice_axis(s, signal, signal->rank - 1, margin, margin + kept), 0, wanted - kept,
                       "constant");
}
