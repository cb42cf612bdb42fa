/* A stream is a numbered label on a device. Work is ordered by the graph alone, so a stream needs no queue. */
#include "base/lock.h"
#include "capi/handles/closure.h"
#include "capi/system/device.h"
#include "eval/eval.h"

#include <limits.h>

/* ---- The streams so far. Guarded by LOCK_HOST. ---- */

static int stream_count;
/* Only the first of each run of streams on one device is listed, so making a stream seldom takes memory. */
static Vector runs;

static Stream *run_at(int i) { return bz_item(&runs, &bz_stream_items, i); }

static Stream new_stream(Scope *s, DeviceId device) {
  bz_lock(LOCK_HOST);
  Stream stream = {device, stream_count};
  if (stream_count == INT_MAX) bz_fail_as(s, ERROR_RUNTIME, "%d streams have been made, which is the limit", INT_MAX);
  if (!runs.count || memcmp(&run_at(runs.count - 1)->device, &device, sizeof device) != 0)
    bz_vector_copy(s, &runs, &bz_stream_items, &stream, 1);
  stream_count += !bz_failed(s);
  bz_unlock(LOCK_HOST);
  return stream;
}

int mlx_get_streams(mlx_vector_stream *res) {
  Scope s = bz_scope(__func__);
  bz_lock(LOCK_HOST);
  int count = stream_count;
  Stream *all = bz_alloc(&s, (size_t)count * sizeof *all);
  for (int i = 0, run = 0; all && i < count; i++) {
    run += run + 1 < runs.count && run_at(run + 1)->index == i;
    all[i] = (Stream){run_at(run)->device, i};
  }
  bz_unlock(LOCK_HOST);
  bz_vector_store(&s, &bz_stream_items, res, all, count);
  return bz_finish(&s);
}

static int leave_stream(Scope *s, mlx_stream *res, Stream stream) {
  bz_exchange(s, res, &stream, sizeof stream);
  return bz_finish(s);
}

/* ---- Handles ---- */

mlx_stream mlx_stream_new(void) { return (mlx_stream){NULL}; }

static mlx_stream new_handle(const char *name, mlx_device dev) {
  Scope s = bz_scope(name);
  mlx_stream res = {NULL};
  leave_stream(&s, &res, new_stream(&s, bz_arg_device(&s, dev)));
  return res;
}

mlx_stream mlx_stream_new_device(mlx_device dev) { return new_handle(__func__, dev); }
mlx_stream mlx_stream_new_thread_unsafe(mlx_device dev) { return new_handle(__func__, dev); }

int mlx_stream_set(mlx_stream *stream, const mlx_stream src) {
  Scope s = bz_scope(__func__);
  return leave_stream(&s, stream, bz_arg_stream(&s, src));
}

int mlx_stream_free(mlx_stream stream) {
  free(stream.ctx);
  return 0;
}

int mlx_stream_tostring(mlx_string *str, mlx_stream stream) {
  Scope s = bz_scope(__func__);
  Stream value = bz_arg_stream(&s, stream);
  return bz_leave_text(&s, str, "Stream(Device(%s, %d), %d)", bz_device_type_name(value.device), value.device.index,
                       value.index);
}

bool mlx_stream_equal(mlx_stream lhs, mlx_stream rhs) {
  Scope s = bz_scope(__func__);
  Stream a = bz_arg_stream(&s, lhs), b = bz_arg_stream(&s, rhs);
  return bz_finish(&s) == 0 && a.index == b.index;
}

int mlx_stream_get_device(mlx_device *dev, mlx_stream stream) {
  Scope s = bz_scope(__func__);
  return bz_leave_device(&s, dev, bz_arg_stream(&s, stream).device);
}

int mlx_stream_get_index(int *index, mlx_stream stream) {
  Scope s = bz_scope(__func__);
  return LEAVE_VALUE(&s, index, bz_arg_stream(&s, stream).index);
}

int mlx_synchronize(mlx_stream stream) {
  Scope s = bz_enter("synchronize", stream);
  if (!bz_failed(&s)) bz_synchronize();
  return bz_finish(&s);
}

int mlx_synchronize_default(void) {
  bz_synchronize();
  return 0;
}

/* ---- Each thread's default for each type of device, made on first use ---- */

static _Thread_local struct {
  Stream stream;
  bool exists;
} defaults[MLX_GPU + 1];

static void set_default(Stream stream) {
  defaults[stream.device.type].stream = stream;
  defaults[stream.device.type].exists = true;
}

static Stream default_stream(Scope *s, mlx_device_type type) {
  Stream stream = defaults[type].exists ? defaults[type].stream : new_stream(s, (DeviceId){type, 0});
  if (!bz_failed(s)) set_default(stream);
  return stream;
}

static mlx_stream new_default_handle(const char *name, mlx_device_type type) {
  Scope s = bz_scope(name);
  mlx_stream res = {NULL};
  leave_stream(&s, &res, default_stream(&s, type));
  return res;
}

mlx_stream mlx_default_cpu_stream_new(void) { return new_default_handle(__func__, MLX_CPU); }
mlx_stream mlx_default_gpu_stream_new(void) { return new_default_handle(__func__, MLX_GPU); }

int mlx_get_default_stream(mlx_stream *stream, mlx_device dev) {
  Scope s = bz_scope(__func__);
  return leave_stream(&s, stream, default_stream(&s, bz_arg_device(&s, dev).type));
}

int mlx_set_default_stream(mlx_stream stream) {
  Scope s = bz_scope(__func__);
  Stream value = bz_arg_stream(&s, stream);
  if (!bz_failed(&s)) set_default(value);
  return bz_finish(&s);
}

/* ---- Thread-local streams ---- */

/* A thread is known by a number that is never reused, and that it gives up when it clears its streams. */
static _Thread_local int thread_number;

int mlx_clear_streams(void) {
  memset(defaults, 0, sizeof defaults);
  thread_number = 0;
  return 0;
}

static const char thread_local_type[] = "mlx_stream_thread_local";

typedef struct {
  Object object;
  DeviceId device;
  Vector pairs; /* Each thread's number, then its stream's. Guarded by LOCK_HOST. */
} ThreadLocal;

static void destroy_thread_local(Object *object) {
  bz_vector_destroy(&((ThreadLocal *)object)->pairs, &bz_int_items);
  free(object);
}

/* The number of this thread's stream, or -1. */
static int find_own_stream(ThreadLocal *local) {
  int index = -1;
  bz_lock(LOCK_HOST);
  const int *pairs = bz_item(&local->pairs, &bz_int_items, 0);
  for (int i = 0; i < local->pairs.count; i += 2)
    if (pairs[i] == thread_number) index = pairs[i + 1];
  bz_unlock(LOCK_HOST);
  return index;
}

static Stream own_stream(Scope *s, ThreadLocal *local) {
  static atomic_int last_thread_number;
  if (!thread_number) thread_number = ++last_thread_number;
  Stream stream = {local->device, find_own_stream(local)};
  if (stream.index >= 0) return stream;
  stream = new_stream(s, local->device);
  bz_lock(LOCK_HOST);
  bz_vector_copy(s, &local->pairs, &bz_int_items, (int[]){thread_number, stream.index}, 2);
  bz_unlock(LOCK_HOST);
  return stream;
}

mlx_stream_thread_local mlx_stream_thread_local_new(mlx_device dev) {
  Scope s = bz_scope(__func__);
  DeviceId device = bz_arg_device(&s, dev);
  ThreadLocal *local = bz_new_object(&s, sizeof *local, destroy_thread_local);
  if (local) local->device = device;
  mlx_stream_thread_local res = {NULL};
  bz_leave_object(&s, &res, local);
  return res;
}

int mlx_stream_thread_local_set(mlx_stream_thread_local *tls, const mlx_stream_thread_local src) {
  Scope s = bz_scope(__func__);
  return bz_leave_object(&s, tls, bz_ref(bz_arg_object(&s, src.ctx, thread_local_type)));
}

int mlx_stream_thread_local_free(mlx_stream_thread_local tls) { return bz_free_object_box(tls.ctx); }

int mlx_stream_from_thread_local(mlx_stream *res, const mlx_stream_thread_local tls) {
  Scope s = bz_scope(__func__);
  ThreadLocal *local = bz_arg_object(&s, tls.ctx, thread_local_type);
  return leave_stream(&s, res, local ? own_stream(&s, local) : (Stream){0});
}

int mlx_synchronize_thread_local(mlx_stream_thread_local tls) {
  Scope s = bz_scope(__func__);
  if (bz_arg_object(&s, tls.ctx, thread_local_type)) bz_synchronize();
  return bz_finish(&s);
}
