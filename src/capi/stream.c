/* A stream is a numbered label on a device. Work is ordered by the graph alone, so a stream needs no queue. */
#include "capi/device.h"
#include "eval/eval.h"

static Stream new_stream(Device device) {
  static atomic_int streams_made;
  return (Stream){device, atomic_fetch_add_explicit(&streams_made, 1, memory_order_relaxed)};
}

static Stream arg_stream(Scope *s, mlx_stream stream) {
  const Stream *slot = bz_slot(s, stream.ctx, "mlx_stream");
  return slot ? *slot : (Stream){0};
}

static int leave_stream(Scope *s, mlx_stream *res, Stream stream) {
  bz_exchange(s, res, &stream, sizeof stream);
  return bz_finish(s);
}

/* ---- Handles ---- */

mlx_stream mlx_stream_new(void) { return (mlx_stream){NULL}; }

mlx_stream mlx_stream_new_device(mlx_device dev) {
  Scope s = bz_scope(__func__);
  Device device = bz_arg_device(&s, dev);
  mlx_stream res = {NULL};
  leave_stream(&s, &res, bz_failed(&s) ? (Stream){0} : new_stream(device));
  return res;
}

int mlx_stream_set(mlx_stream *stream, const mlx_stream src) {
  Scope s = bz_scope(__func__);
  return leave_stream(&s, stream, arg_stream(&s, src));
}

int mlx_stream_free(mlx_stream stream) {
  free(stream.ctx);
  return 0;
}

int mlx_stream_tostring(mlx_string *str, mlx_stream stream) {
  Scope s = bz_scope(__func__);
  Stream value = arg_stream(&s, stream);
  return bz_leave_text(&s, str, "Stream(Device(%s, %d), %d)", bz_device_type_name(value.device), value.device.index,
                       value.index);
}

bool mlx_stream_equal(mlx_stream lhs, mlx_stream rhs) {
  Scope s = bz_scope(__func__);
  Stream a = arg_stream(&s, lhs), b = arg_stream(&s, rhs);
  return bz_finish(&s) == 0 && a.index == b.index;
}

int mlx_stream_get_device(mlx_device *dev, mlx_stream stream) {
  Scope s = bz_scope(__func__);
  return bz_leave_device(&s, dev, arg_stream(&s, stream).device);
}

int mlx_stream_get_index(int *index, mlx_stream stream) {
  Scope s = bz_scope(__func__);
  return LEAVE_VALUE(&s, index, arg_stream(&s, stream).index);
}

int mlx_synchronize(mlx_stream stream) {
  Scope s = bz_enter("synchronize", stream);
  if (!bz_failed(&s)) bz_synchronize();
  return bz_finish(&s);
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

static Stream default_stream(mlx_device_type type) {
  if (!defaults[type].exists) set_default(new_stream((Device){type, 0}));
  return defaults[type].stream;
}

static mlx_stream new_default_handle(const char *name, mlx_device_type type) {
  Scope s = bz_scope(name);
  mlx_stream res = {NULL};
  leave_stream(&s, &res, default_stream(type));
  return res;
}

mlx_stream mlx_default_cpu_stream_new(void) { return new_default_handle(__func__, MLX_CPU); }
mlx_stream mlx_default_gpu_stream_new(void) { return new_default_handle(__func__, MLX_GPU); }

int mlx_get_default_stream(mlx_stream *stream, mlx_device dev) {
  Scope s = bz_scope(__func__);
  return leave_stream(&s, stream, default_stream(bz_arg_device(&s, dev).type));
}

int mlx_set_default_stream(mlx_stream stream) {
  Scope s = bz_scope(__func__);
  Stream value = arg_stream(&s, stream);
  if (!bz_failed(&s)) set_default(value);
  return bz_finish(&s);
}
