/* MLX's C API, as braze provides it. These rules hold in every header.
 *
 * Handles. A handle is a small struct, passed by value. With a null `ctx` it is empty; otherwise it owns a slot and
 * is freed exactly once, on any thread. Freeing an empty handle does nothing. Passing one where a value is needed is
 * an error, unless a comment says that the argument is optional.
 *
 * Results. A handle that receives a result must be empty or live, never uninitialised. An empty one gets a new slot.
 * A live one keeps its slot and lets go of its old value, so it may also be an argument of the same call. No call
 * consumes its arguments: they can be freed at once, even while the result is unevaluated.
 *
 * Statuses. 0 is success. 1 is failure: the handler of error.h has run, and the results are unchanged. 2 means that
 * a lookup found nothing, which is no error. A function that returns a value gives an empty handle, null or 0 on
 * failure.
 *
 * Lists. A pointer followed by a count, such as `axes` and `axes_num`, may be null if the count is 0. */
#ifndef MLX_ALL_H
#define MLX_ALL_H

#include "mlx/c/array.h"
#include "mlx/c/closure.h"
#include "mlx/c/compile.h"
#include "mlx/c/cuda.h"
#include "mlx/c/device.h"
#include "mlx/c/distributed.h"
#include "mlx/c/distributed_group.h"
#include "mlx/c/error.h"
#include "mlx/c/export.h"
#include "mlx/c/fast.h"
#include "mlx/c/fft.h"
#include "mlx/c/graph_utils.h"
#include "mlx/c/half.h"
#include "mlx/c/io.h"
#include "mlx/c/io_types.h"
#include "mlx/c/linalg.h"
#include "mlx/c/map.h"
#include "mlx/c/memory.h"
#include "mlx/c/metal.h"
#include "mlx/c/ops.h"
#include "mlx/c/optional.h"
#include "mlx/c/random.h"
#include "mlx/c/stream.h"
#include "mlx/c/string.h"
#include "mlx/c/transforms.h"
#include "mlx/c/transforms_impl.h"
#include "mlx/c/vector.h"
#include "mlx/c/version.h"

#endif
