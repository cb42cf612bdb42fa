/* Memory, threads, counters and the hardware. */
#include "op.h"
#include "ops/files.h"

/* ---- Memory ---- */

static PyObject *give_size(Call *c, int status, const size_t *size) {
  return check(c, status) ? PyLong_FromSize_t(*size) : NULL;
}

#define READING(name, doc)                           \
  OP(#name "() -> int", doc) {                       \
    size_t bytes;                                    \
    return give_size(c, mlx_##name(&bytes), &bytes); \
  }

#define LIMIT(name, doc)                                                                        \
  OP(#name "(limit: SupportsIndex) -> int", doc " Returns the previous limit.") {               \
    int64_t limit = to_int64(c, a[0].object);                                                   \
    if (limit < 0) fail(c, PyExc_TypeError, "a limit cannot be negative, got %R", a[0].object); \
    size_t previous;                                                                            \
    return c->failed ? NULL : give_size(c, mlx_##name(&previous, (size_t)limit), &previous);    \
  }

READING(get_active_memory, "The bytes that live arrays hold.")
READING(get_peak_memory, "The most bytes that live arrays have held, since the start or the last reset.")
READING(get_cache_memory, "The bytes in freed buffers that are kept for reuse.")
READING(get_memory_limit, "The limit that `set_memory_limit` sets, in bytes.")
LIMIT(set_memory_limit,
      "Stop caching freed buffers once this many bytes are in use. Arrays may still exceed the limit.")
LIMIT(set_cache_limit, "Limit the cache of freed buffers to this many bytes.")
LIMIT(set_wired_limit, "Has no effect on Linux.")

OP("reset_peak_memory() -> None", "Reset the figure that `get_peak_memory` reports to 0.") {
  return give_none(c, mlx_reset_peak_memory());
}
OP("clear_cache() -> None", "Return the cache of freed buffers to the system.") {
  return give_none(c, mlx_clear_cache());
}

OP("_memory_span(a: array) -> tuple[int, int]", "The addresses between which an evaluated array's elements lie.") {
  bool ready;
  Layout layout;
  if (check(c, _mlx_array_is_available(&ready, a[0].array)) && !ready)
    return PyErr_Format(PyExc_ValueError, "an array has no buffer until it is evaluated");
  if (!read_layout(c, a[0].array, &layout)) return NULL;
  int64_t low = 0, high = 1, size = mlx_array_size(layout.array) ? dtypes[layout.dtype].size : 0;
  for (size_t axis = 0; axis < layout.shape.n; axis++)
    *(layout.strides[axis] < 0 ? &low : &high) += (layout.shape.v[axis] - 1) * layout.strides[axis];
  return Py_BuildValue("nn", layout.data + low * size, layout.data + high * size);
}

/* ---- The hardware ---- */

static void free_device(void *ctx) { mlx_device_free((mlx_device){ctx}); }
static void free_info(void *ctx) { mlx_device_info_free((mlx_device_info){ctx}); }

static mlx_device device_of(Call *c, bool is_gpu) {
  return (mlx_device){own(c, free_device, mlx_device_new_type(is_gpu ? MLX_GPU : MLX_CPU, 0).ctx)};
}

static PyObject *new_info_value(Call *c, mlx_device_info info, const char *key) {
  const char *text;
  size_t size;
  if (!mlx_device_info_get_string(&text, info, key)) return PyUnicode_DecodeFSDefault(text);
  return give_size(c, mlx_device_info_get_size(&size, info, key), &size);
}

OP("_device_info(is_gpu: bool) -> dict[str, str | int]", "What the library knows of a device.") {
  mlx_device_info info = {NULL};
  mlx_vector_string keys = {NULL};
  check(c, mlx_device_info_get(&info, device_of(c, a[0].flag)));
  if (own(c, free_info, info.ctx)) check(c, mlx_device_info_get_keys(&keys, info));
  PyObject *known = own_vector_string(c, keys).ctx ? own_object(c, PyDict_New()) : NULL;
  for (size_t i = 0; !c->failed && i < mlx_vector_string_size(keys); i++) {
    char *key;
    PyObject *value =
        check(c, mlx_vector_string_get(&key, keys, i)) ? own_object(c, new_info_value(c, info, key)) : NULL;
    if (value) check(c, PyDict_SetItemString(known, key, value));
  }
  return c->failed ? NULL : Py_XNewRef(known);
}

static PyObject *give_text(Call *c, int status, const char *const *text) {
  if (!check(c, status)) return NULL;
  return *text ? PyUnicode_DecodeFSDefault(*text) : Py_NewRef(Py_None);
}

#define TEXT(signature, doc, function)           \
  OP(signature, doc) {                           \
    const char *text;                            \
    return give_text(c, function(&text), &text); \
  }

TEXT("_isa() -> str", "The instruction set of the kernels.", braze_get_isa)
TEXT("_lapack() -> str", "Load LAPACK, and give its path.", braze_get_lapack)
TEXT("_gpu_absence() -> str | None", "Why no GPU is used, or None if one is.", braze_get_gpu_absence)

OP("_has_gpu() -> bool", "Whether there is a GPU to use.") {
  bool available;
  return check(c, mlx_cuda_is_available(&available)) ? PyBool_FromLong(available) : NULL;
}

OP("_set_default_device(is_gpu: bool) -> None", "Choose where the ops that name no stream compute.") {
  if (check(c, mlx_set_default_device(device_of(c, a[0].flag)))) default_stream = device_streams[a[0].flag];
  return give_none(c, 0);
}

/* ---- What braze adds ---- */

OP("get_threads() -> int", "How many threads a computation may use.") {
  int count;
  return check(c, braze_get_threads(&count)) ? PyLong_FromLong(count) : NULL;
}

TEXT("get_activations() -> str",
     "Whether quantized products keep their activations 'exact', or may round them to 'int8'.", braze_get_activations)

OP("set_activations(name: str) -> None",
   "Set how quantized matmuls treat their activations: 'exact', or 'int8', which rounds them to 8 bits. That is "
   "faster, and changes results.") {
  return give_none(c, braze_set_activations(a[0].text));
}

OP("set_threads(count: int) -> None",
   "Set how many threads a computation may use, from 1 to 256, including the calling thread.") {
  return give_none(c, braze_set_threads(a[0].integer));
}

OP("stats() -> dict[str, int]",
   "Counts of traces, plans, kernels, launches and bytes allocated since braze was imported. Subtract two readings "
   "to measure a piece of work.") {
  braze_counters n;
  if (!check(c, braze_stats(&n))) return NULL;
#define COUNTER(name) #name, (unsigned long long)n.name
  return Py_BuildValue("{sKsKsKsKsKsKsKsKsK}", COUNTER(traces), COUNTER(cache_hits), COUNTER(plans), COUNTER(plan_hits),
                       COUNTER(kernels_emitted), COUNTER(launches), COUNTER(bytes_allocated), COUNTER(gpu_steps),
                       COUNTER(gpu_replays));
}
