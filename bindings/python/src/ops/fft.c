/* braze.fft. */
#include "braze/layers.h"
#include "ops.h"

typedef int Transform(mlx_array *res, mlx_array x, const int *lengths, size_t length_count, const int *axes,
                      size_t axis_count, mlx_fft_norm norm, mlx_stream stream);

static mlx_fft_norm to_norm(Call *c, Arg norm) {
  if (!strcmp(norm.text, "ortho")) return MLX_FFT_NORM_ORTHO;
  if (!strcmp(norm.text, "forward")) return MLX_FFT_NORM_FORWARD;
  if (strcmp(norm.text, "backward") != 0)
    fail(c, PyExc_ValueError, "the norm must be 'backward', 'ortho' or 'forward', got %R", norm.object);
  return MLX_FFT_NORM_BACKWARD;
}

/* The lengths that neither cut nor pad the input. The library reports an axis that does not exist. */
static Ints natural_lengths(Call *c, mlx_array x, Ints axes, bool gives_real) {
  int rank = rank_of(x), *lengths = allocate(c, axes.n * sizeof *lengths);
  if (!lengths) return (Ints){NULL, 0};
  for (size_t i = 0; i < axes.n; i++) lengths[i] = axes.v[i] >= -rank && axes.v[i] < rank ? extent_of(x, axes.v[i]) : 1;
  if (gives_real && axes.n) lengths[axes.n - 1] = (int)Py_MIN(2 * ((int64_t)lengths[axes.n - 1] - 1), INT_MAX);
  return (Ints){lengths, axes.n};
}

static PyObject *transform(Call *c, Transform *function, const Arg *a, Ints lengths, Ints axes) {
  if (!a[1].object) lengths = natural_lengths(c, a[0].array, axes, function == mlx_fft_irfftn);
  return give(c, CALL(function, a[0].array, SPREAD(lengths), SPREAD(axes), to_norm(c, a[3])));
}

static PyObject *transform_axes(Call *c, Transform *function, const Arg *a) {
  if (a[1].object && !a[2].object)
    return fail(c, PyExc_ValueError, "needs the axes to go with the lengths %R", a[1].object);
  return transform(c, function, a, a[1].ints, axes_or_all(c, a[2], a[0].array));
}

#define NORM "norm: str = 'backward', " STREAM ") -> array"
#define NORM_DOC                                                                                                  \
  " `norm` says which direction is divided by the length: 'backward' for the inverse, 'forward' for the forward " \
  "transform, or 'ortho' to divide both by its square root."

#define SEVERAL(name, suffix, axes, doc)                                                                            \
  OP("fft." #name suffix "(a: array, s: Sequence[int] | None = None, axes: Sequence[int] | None = " axes ", " NORM, \
     doc ", with lengths `s`." NORM_DOC) {                                                                          \
    return transform_axes(c, mlx_fft_##name##n, a);                                                                 \
  }

#define FAMILY(name, doc)                                                              \
  OP("fft." #name "(a: array, n: int | None = None, axis: int = -1, " NORM,            \
     doc " along one axis, with length `n`." NORM_DOC) {                               \
    return transform(c, mlx_fft_##name##n, a, INTS(a[1].integer), INTS(a[2].integer)); \
  }                                                                                    \
  SEVERAL(name, "2", "[-2, -1]", doc " along two axes")                                \
  SEVERAL(name, "n", "None", doc " along the given axes or all")

FAMILY(fft, "The discrete Fourier transform")
FAMILY(ifft, "The inverse Fourier transform")
FAMILY(rfft, "The Fourier transform of real input, without its negative frequencies,")
FAMILY(irfft, "The real signal whose real-input Fourier transform is `a`,")

#define FREQUENCIES(name, doc) \
  ROW("fft." #name "(n: int, d: float = 1.0, " STREAM ") -> array", doc, mlx_fft_##name, a[0].integer, a[1].real)

FREQUENCIES(fftfreq, "The frequency of each result of fft, for `n` samples that are `d` apart.")
FREQUENCIES(rfftfreq, "The frequency of each result of rfft, for `n` samples that are `d` apart.")

#define SHIFT(name, doc)                                                              \
  OP("fft." #name "(a: array, axes: Ints | None = None, " STREAM ") -> array", doc) { \
    Ints axes = axes_or_all(c, a[1], a[0].array);                                     \
    return give(c, CALL(mlx_fft_##name, a[0].array, SPREAD(axes)));                   \
  }

SHIFT(fftshift, "Move the zero frequency to the middle of the given axes, or of all.")
SHIFT(ifftshift, "Undo fftshift.")

#define FRAMING \
  "hop_length: int | None = None, win_length: int | None = None, window: array | None = None, center: bool = True, "
#define FRAMING_ARGS optional_int(a[2]), optional_int(a[3]), a[4].array, a[5].flag

static bool holds_complex(Arg x) { return x.object && dtype_of(x.array) == MLX_COMPLEX64; }

OP("fft.stft(x: array, n_fft: int = 2048, " FRAMING "pad_mode: str = 'reflect', norm: str = 'backward', "
   "onesided: bool | None = None, " STREAM ") -> array",
   "The short-time Fourier transform of the last axis, with shape (..., frequencies, frames).\n\n"
   "Frames have `n_fft` points, and start `hop_length` apart, by default a quarter of `n_fft`. `window` is centred "
   "in each frame, and by default is `win_length` ones. `center` first pads both ends by half a frame, in the "
   "mode `pad_mode`. `onesided`, the default for real input, leaves out the negative frequencies.") {
  bool onesided = a[8].object ? a[8].flag : !holds_complex(a[0]) && !holds_complex(a[4]);
  return give(c, CALL(braze_stft, a[0].array, a[1].integer, FRAMING_ARGS, a[6].text, to_norm(c, a[7]), onesided));
}

ROW("fft.istft(stft_matrix: array, n_fft: int | None = None, " FRAMING "norm: str = 'backward', "
    "onesided: bool | None = None, length: int | None = None, " STREAM ") -> array",
    "The inverse of `stft`: the real signal whose transform, with the same settings, is closest to "
    "`stft_matrix`.\n\n"
    "`length` truncates the signal, or pads it with zeros. The input is taken to be one-sided unless `onesided` is "
    "False. For one-sided input, the default `n_fft` is even.",
    braze_istft, a[0].array, optional_int(a[1]), FRAMING_ARGS, to_norm(c, a[6]), !a[7].object || a[7].flag,
    optional_int(a[8]))
