/* The short-time Fourier transform against its definition, and its inverse. */
#include "braze/layers.h"
#include "support/catalogue.h"

#define SOME(n) ((mlx_optional_int){n, true})
#define USUAL ((mlx_optional_int){0, false})

enum { POINTS = 23, FRAME = 8, HOP = 3, WINDOW = 5 };

static Host by_definition(Host x, Host window, int margin, int frequencies) {
  Host out = host_zeros(MLX_COMPLEX64, SHAPE(2, frequencies, (POINTS + 2 * margin - FRAME) / HOP + 1));
  for (size_t i = 0; i < out.size; i++) {
    Shape at = position_of(out.shape, i);
    for (int j = 0; j < WINDOW; j++) {
      int n = j + (FRAME - WINDOW) / 2, t = abs(at.dim[2] * HOP + n - margin);
      Number point = x.at[at.dim[0] * POINTS + (t < POINTS ? t : 2 * (POINTS - 1) - t)];
      out.at[i] += point * window.at[j] * cexpl(-2 * M_PI * I * at.dim[1] * n / FRAME);
    }
  }
  return out;
}

TEST(each_frame_is_windowed_and_transformed) {
  Host x = host_random(MLX_FLOAT32, SHAPE(2, POINTS), -1, 1), window = host_random(MLX_FLOAT32, SHAPE(WINDOW), 0.5, 1);
  for (int options = 0; options < 4; options++) {
    bool center = options & 1, onesided = options & 2;
    EXPECT_HOST(OP(braze_stft, array_of(x), FRAME, SOME(HOP), USUAL, array_of(window), center, "reflect",
                   MLX_FFT_NORM_BACKWARD, onesided),
                by_definition(x, window, center ? FRAME / 2 : 0, onesided ? FRAME / 2 + 1 : FRAME), 1e-6);
  }
}

TEST(the_inverse_gives_the_signal_back) {
  mlx_array x = random_array(MLX_FLOAT32, SHAPE(2, POINTS), -1, 1), window = F32("[0.5, 1, 2, 1, 0.25]");
  for (int onesided = 0; onesided < 2; onesided++) {
    mlx_array spectra = OP(braze_stft, x, FRAME, SOME(HOP), USUAL, window, true, "edge", MLX_FFT_NORM_ORTHO, onesided);
    EXPECT_CLOSE(
        OP(braze_istft, spectra, USUAL, SOME(HOP), USUAL, window, true, MLX_FFT_NORM_ORTHO, onesided, SOME(POINTS)), x,
        2e-6);
  }
}

TEST(the_length_cuts_or_pads_and_uncovered_points_are_zero) {
  mlx_array spectra = OP(braze_stft, F32("[1, 2, 3, 4, 5]"), 4, USUAL, SOME(2), NO_ARRAY, false, "", 0, true);
  EXPECT_F32(OP(braze_istft, spectra, USUAL, USUAL, SOME(2), NO_ARRAY, false, 0, true, USUAL), "[0, 2, 3, 4, 0]");
  EXPECT_F32(OP(braze_istft, spectra, USUAL, USUAL, SOME(2), NO_ARRAY, false, 0, true, SOME(2)), "[0, 2]");
  EXPECT_F32(OP(braze_istft, spectra, USUAL, USUAL, SOME(2), NO_ARRAY, true, 0, true, SOME(4)), "[3, 4, 0, 0]");
}

TEST(bad_framings_are_named) {
  mlx_array x = F32("[1, 2, 3]"), spectra = C64("[[1, 2, 3], [4, 5, 6]]"), out = NO_ARRAY;
  FAILS("stft|3 points|4", braze_stft(&out, x, 4, USUAL, USUAL, NO_ARRAY, false, "", 0, true, test_stream));
  FAILS("hop 0", braze_stft(&out, x, 2, USUAL, USUAL, NO_ARRAY, false, "", 0, true, test_stream));
  FAILS("window|(3)", braze_stft(&out, x, 2, SOME(1), USUAL, x, false, "", 0, true, test_stream));
  FAILS("mode|other", braze_stft(&out, x, 4, USUAL, USUAL, NO_ARRAY, true, "other", 0, true, test_stream));
  FAILS("istft|(3)", braze_istft(&out, x, SOME(4), USUAL, USUAL, NO_ARRAY, true, 0, true, USUAL, test_stream));
  FAILS("-1|length", braze_istft(&out, spectra, USUAL, SOME(1), USUAL, NO_ARRAY, true, 0, true, SOME(-1), test_stream));
  FAILS("too long",
        braze_istft(&out, spectra, USUAL, SOME(1 << 30), USUAL, NO_ARRAY, true, 0, true, USUAL, test_stream));
}

/* ---- For the transforms ---- */

static mlx_array spectra_of(const mlx_array *x) {
  return OP(braze_stft, needing(x[1], x[0]), 4, SOME(2), USUAL, x[1], true, "reflect", MLX_FFT_NORM_ORTHO, true);
}

static mlx_array signal_of(const mlx_array *x) {
  return OP(braze_istft, needing(x[1], x[0]), USUAL, SOME(2), USUAL, x[1], true, MLX_FFT_NORM_ORTHO, true, USUAL);
}

SINGLE_USE(stft, OP(mlx_astype, OP(mlx_real, spectra_of(x)), MLX_FLOAT64), ANY(2, 6), POSITIVE(3))
SINGLE_USE(istft, signal_of(x), ANY(2, 3, 3), POSITIVE(3))
