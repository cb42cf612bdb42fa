/* Layers beyond MLX's C API. Each can be batched and differentiated. */
#ifndef BRAZE_LAYERS_H
#define BRAZE_LAYERS_H

#include <stdbool.h>

#include "mlx/c/array.h"
#include "mlx/c/fft.h"
#include "mlx/c/optional.h"
#include "mlx/c/stream.h"
#include "mlx/c/vector.h"

#ifdef __cplusplus
extern "C" {
#endif

/* As mlx_fast_scaled_dot_product_attention, but a query sees only the keys that lie less than `window_size` from it.
 * The last query lines up with the last key. */
int braze_sliding_window_attention(mlx_array *res, const mlx_array queries, const mlx_array keys,
                                   const mlx_array values, float scale, int window_size, const char *mask_mode,
                                   const mlx_array mask_arr, const mlx_array sinks, const mlx_stream s);

/* The recurrence of a gated delta network. It gives the outputs, in the dtype of the queries and keys, and the last
 * state, in float32 at least.
 *
 * Queries and keys are (batch, time, key heads, key width), and values (batch, time, heads, width). Consecutive heads
 * may share a key head. The state is (batch, heads, width, key width), and starts as zeros unless it is given. At each
 * step it is multiplied by `gates`, which are (batch, time, heads) or (batch, time, heads, key width). What it recalls
 * for the key then moves toward the value by the fraction `beta`, which is (batch, time, heads). Where the optional
 * `mask`, (batch, time), is false, the state stays as it is and the output is zero. */
int braze_gated_delta_update(mlx_vector_array *res, const mlx_array queries, const mlx_array keys,
                             const mlx_array values, const mlx_array gates, const mlx_array beta,
                             const mlx_array initial_state, const mlx_array mask, const mlx_stream s);

/* As mlx_gather_qmm, with nvfp4's optional global scale: one float32 for each matrix of `w`, or one for all. */
int braze_gather_qmm(mlx_array *res, const mlx_array x, const mlx_array w, const mlx_array scales,
                     const mlx_array biases, const mlx_array lhs_indices, const mlx_array rhs_indices, bool transpose,
                     mlx_optional_int group_size, mlx_optional_int bits, const char *mode, const mlx_array global_scale,
                     bool sorted_indices, const mlx_stream s);

/* The Fourier transforms of overlapping frames of the last axis, with shape (..., frequencies, frames).
 *
 * Frames have `n_fft` points and start `hop_length` apart, by default a quarter of that. The optional window covers the
 * middle of them, and by default is `win_length` ones, or `n_fft`. `center` first pads both ends by half a frame, in a
 * mode of mlx_pad. `onesided` takes the signal to be real, and leaves out the negative frequencies. */
int braze_stft(mlx_array *res, const mlx_array x, int n_fft, mlx_optional_int hop_length, mlx_optional_int win_length,
               const mlx_array window, bool center, const char *pad_mode, mlx_fft_norm norm, bool onesided,
               const mlx_stream s);

/* The real signal whose braze_stft, with the same settings, is closest to `spectra`. `length` cuts it, or pads it with
 * zeros. By default `n_fft` follows from the number of frequencies, and is even if they are `onesided`. */
int braze_istft(mlx_array *res, const mlx_array spectra, mlx_optional_int n_fft, mlx_optional_int hop_length,
                mlx_optional_int win_length, const mlx_array window, bool center, mlx_fft_norm norm, bool onesided,
                mlx_optional_int length, const mlx_stream s);

#ifdef __cplusplus
}
#endif

#endif
