/* The three steps of every entry point: convert the arguments, call the engine, finish.
 *
 * A handle, such as an mlx_array, is a struct whose only member points at a box: a small block of the heap that holds
 * the value. On bad input a converter fails the scope and returns something harmless, so a wrapper checks nothing
 * between the steps. */
#pragma once

#include "base/recycle.h"
#include "graph/build.h"
#include "mlx/c/mlx.h"

#include <string.h>

/* ---- Converting. Results are borrowed from the caller. ---- */

/* Both give null if the argument is null or the scope has failed. */
static inline void *bz_box(Scope *s, void *ctx, const char *type) {
  if (!ctx) bz_fail(s, "expected a non-empty %s", type);
  return bz_failed(s) ? NULL : ctx;
}

static inline const void *bz_require(Scope *s, const void *pointer, const char *what) {
  if (!pointer) bz_fail(s, "got a null pointer for the %s", what);
  return bz_failed(s) ? NULL : pointer;
}

/* What the boxes of an mlx_device and of an mlx_stream hold. */
typedef struct {
  mlx_device_type type;
  int index;
} DeviceId;

typedef struct {
  DeviceId device;
  int index;
} Stream;

static inline Stream bz_arg_stream(Scope *s, mlx_stream stream) {
  const Stream *box = bz_box(s, stream.ctx, "mlx_stream");
  return box ? *box : (Stream){0};
}

/* Opens the scope of an op, on the stream's device. */
static inline Scope bz_enter(const char *name, mlx_stream stream) {
  Scope s = bz_scope(name);
  s.on_gpu = bz_arg_stream(&s, stream).device.type == MLX_GPU;
  return s;
}

/* What errors call an op, for wrappers that come from a macro: "add" for mlx_add. */
#define OP_NAME(function) (&#function[sizeof "mlx_" - 1])

static inline Node *bz_arg(Scope *s, mlx_array array) {
  Node **box = bz_box(s, array.ctx, "mlx_array");
  return box ? *box : bz_poison();
}

static inline Node *bz_optional_arg(mlx_array array) { return array.ctx ? *(Node **)array.ctx : NULL; }

/* The length of a host's list, checked against its pointer and against INT_MAX. Gives 0 on failure. */
int bz_arg_count(Scope *s, const void *items, size_t count);
static inline Ints bz_arg_ints(Scope *s, const int *v, size_t n) { return (Ints){v, bz_arg_count(s, v, n)}; }
Dtype bz_arg_dtype(Scope *s, mlx_dtype dtype);

/* ---- Storing results. None of these changes a handle once the scope has failed. ---- */

enum { MAX_BOX_SIZE = 192 };

/* Swaps `value` with the contents of the handle at `res`. An empty handle gets a new box, and gives back zeros. The
 * caller then disposes of `value`, which is the old value on success and still the new one on failure. */
static inline void bz_exchange(Scope *s, void *res, void *value, size_t size) {
  if (!bz_require(s, res, "result")) return;
  void **ctx = res;
  char old[MAX_BOX_SIZE];
  if (*ctx) {
    memcpy(old, *ctx, size);
  } else if ((*ctx = bz_take_block(size))) {
    memset(old, 0, size);
  } else {
    bz_out_of_memory(s);
    return;
  }
  memcpy(*ctx, value, size);
  memcpy(value, old, size);
}

/* The same for two results of one size: both change, or neither. */
void bz_exchange_pair(Scope *s, void *res_0, void *value_0, void *res_1, void *value_1, size_t size);

void bz_store(Scope *s, mlx_array *res, Node *x);
/* Takes over `text`, which came from malloc. Null stands for a failed allocation. */
void bz_store_text(Scope *s, mlx_string *res, char *text);

/* ---- Finishing ---- */

/* The status of a lookup that found nothing. It is no error, so the handler does not run. */
enum { NOT_FOUND = 2 };

/* Releases `error` and then calls the handler, which may never return. Gives 1. */
int bz_report(Error *error);

/* Closes the scope, reports its error if it has one, and gives the status. */
static inline int bz_finish(Scope *s) {
  Error *error = bz_scope_close(s);
  return error ? bz_report(error) : 0;
}

/* Each stores a result and finishes. */
int bz_leave(Scope *s, mlx_array *res, Node *x);
int bz_leave_pair(Scope *s, mlx_array *res_0, mlx_array *res_1, Nodes pair); /* Reads the list only on success. */
int bz_leave_text(Scope *s, mlx_string *res, const char *format, ...) BZ_PRINTF(3, 4);
int bz_leave_bytes(Scope *s, void *res, Bytes value);
#define LEAVE_VALUE(s, res, value) bz_leave_bytes(s, res, (Bytes){(__typeof__(*(res))[]){value}, sizeof *(res)})
