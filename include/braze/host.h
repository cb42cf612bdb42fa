/* What a language binding needs beyond MLX's C API. */
#ifndef BRAZE_HOST_H
#define BRAZE_HOST_H

#include <stdbool.h>
#include <stdint.h>

#include "mlx/c/array.h"
#include "mlx/c/io_types.h"
#include "mlx/c/stream.h"
#include "mlx/c/vector.h"

#ifdef __cplusplus
extern "C" {
#endif

/* As mlx_eval, but calls `stop` between kernels, on this thread, about 50 times a second. If it says so the call fails,
 * and the arrays can be evaluated again later. It must not evaluate anything, and is no longer asked once the
 * evaluation has begun to update an array in place, or to communicate. */
int braze_eval_until(const mlx_vector_array outputs, bool (*stop)(void *payload), void *payload);

/* Evaluates the array and gives its memory as it lies, valid while the array lives. `strides` needs room for an entry
 * per axis. They count items, and may be zero or negative. */
int braze_array_layout(const void **data, int64_t *strides, const mlx_array arr);

/* Between these two the host may write to that memory, and a GPU is sent it anew for each evaluation. Loans nest.
 * A write shows in the array and its views. It does not show in an op that was built during the loan, which runs at
 * once or reads a copy, nor in one that an evaluation has used or is queued to use. Beginning may wait for other
 * threads' evaluations that read the memory. */
int braze_array_begin_loan(const mlx_array arr);
int braze_array_end_loan(const mlx_array arr);
/* Whether the array lies in memory that is on loan. A view that is made of such an array does so from the start. */
int braze_array_is_on_loan(bool *res, const mlx_array arr);

/* For views of an array that the host has dropped. Gives them again, and the small ones in memory of their own. Those
 * that are on loan stay in place: if nothing else shares their memory, the pages around them are given back. */
int braze_compact_views(mlx_vector_array *res, const mlx_vector_array views);

/* Evaluates the array, and gives it for the host to lend in its place. That is the array itself, or a copy if it is
 * shared: with a view, a lazy op, a compiled function, or more handles than the `handles` that the caller has for it.
 * An array that is on loan already is never copied. */
int braze_array_unshared(mlx_array *res, const mlx_array arr, int handles);

/* A copy in memory of its own, unlike that of mlx_copy. It is made at once if the array is already in memory. */
int braze_array_copy(mlx_array *res, const mlx_array arr, const mlx_stream s);

/* An array of the same value that can be read, for when an op needs numbers: widths, a shape, an axis. While a
 * function is being compiled, the inputs that an integer array came from are pinned, and a later call with other values
 * there traces again. Each may take up to 4 KB. Any other array that has no value yet is an error. */
int braze_array_pinned(mlx_array *res, const mlx_array arr);

/* Copies of the values that traced arrays have in the call that is being compiled, which must not end meanwhile.
 * Nothing is pinned, so a trace that uses them suits that call alone. */
int braze_traced_values(mlx_vector_array *res, const mlx_vector_array arrays);

/* This thread's global random key. */
int braze_get_random_state(mlx_array *res);
int braze_set_random_state(const mlx_array key);

/* The names of a GGUF file's metadata, in the order of the file. */
int braze_gguf_get_metadata_keys(mlx_vector_string *keys, mlx_io_gguf io);

/* Saves a file in a format of the host's own, so that the old one survives any failure. `fill` runs once, on this
 * thread. It writes to the descriptor, leaves it open, and gives 0, or anything else to keep the old file. After a
 * failure errno holds the system's reason, or 0 if there was none. Any signal that a write raises is the host's to
 * handle. */
int braze_replace_file(const char *file, int (*fill)(int descriptor, void *payload), void *payload);

#ifdef __cplusplus
}
#endif

#endif
