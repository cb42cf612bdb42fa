/* The driver API. Work runs as late as NVIDIA's documentation allows: when its stream is waited for, on the thread that
 * waits, and under one lock. Only then does a copy read or write the host's memory, even if that is pageable. */
#include "ptx.h"
#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { JIT_ERROR_LOG = 5, JIT_ERROR_LOG_SIZE = 6, MAX_DYNAMIC_SHARED = 8, MAX_ENDS = 512 };

typedef struct Step {
  struct Step *next;
  Work *work;
  max_align_t data[];
} Step;

/* A graph never changes once captured, so its executable form is another reference to it. */
typedef struct {
  Step *first;
  atomic_int references;
} Graph;

struct Stream {
  Step *first, *last; /* Queued, and not yet run. */
  Graph *capture;
  Step *ends[MAX_ENDS]; /* What the next captured step follows. */
  size_t end_count;
  bool invalidated;
  Stream *next;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool initialized;
static Result fault; /* As on a real device, there is no recovering from it. */
static Stream *streams;
static Kernel *kernels; /* Unloaded ones stay, so that a graph which still uses one fails cleanly. */
static char context;
static _Thread_local int context_depth;

/* Takes the lock, even when it returns an error. */
static Result enter(void) {
  pthread_mutex_lock(&lock);
  return !initialized ? NOT_INITIALIZED : !context_depth ? INVALID_CONTEXT : fault;
}

/* For the calls that spoil a capture. */
static Result enter_uncaptured(Stream *stream) {
  Result result = enter();
  if (result || !stream || !stream->capture) return result;
  stream->invalidated = true;
  return CAPTURE_UNSUPPORTED;
}

static Result leave(Result result) {
  pthread_mutex_unlock(&lock);
  return result;
}

/* The device and its context. */

static Result check_device(int device) { return !initialized ? NOT_INITIALIZED : device ? INVALID_DEVICE : SUCCESS; }

EXPORT Result cuInit(unsigned flags) {
  if (flags) return INVALID_VALUE;
  initialized = true;
  return SUCCESS;
}

EXPORT Result cuDriverGetVersion(int *version) {
  *version = 13000;
  return SUCCESS;
}

EXPORT Result cuDeviceGetCount(int *count) {
  *count = 1;
  return check_device(0);
}

EXPORT Result cuDeviceGet(int *device, int ordinal) {
  *device = 0;
  return check_device(ordinal);
}

EXPORT Result cuDeviceGetName(char *name, int size, int device) {
  snprintf(name, size, "Simulated GPU");
  return check_device(device);
}

EXPORT Result cuDeviceGetUuid_v2(unsigned char *uuid, int device) {
  for (int i = 0; i < 16; i++) uuid[i] = (unsigned char)(0x11 * i);
  return check_device(device);
}

EXPORT Result cuDeviceGetPCIBusId(char *id, int size, int device) {
  snprintf(id, size, "0000:01:00.0");
  return check_device(device);
}

EXPORT Result cuDeviceGetAttribute(int *value, int attribute, int device) {
  enum { MULTIPROCESSORS = 16, MAJOR = 75, MINOR = 76, OPT_IN_SHARED = 97, MEMORY_POOLS = 115 };
  switch (attribute) {
  case MULTIPROCESSORS: *value = 132; break;
  case MAJOR: *value = 9; break;
  case MINOR: *value = 0; break;
  case OPT_IN_SHARED: *value = MAX_SHARED; break;
  case MEMORY_POOLS: *value = 1; break;
  default: return INVALID_VALUE;
  }
  return check_device(device);
}

EXPORT Result cuDeviceTotalMem_v2(size_t *bytes, int device) {
  *bytes = memory_total();
  return check_device(device);
}

EXPORT Result cuMemGetInfo_v2(size_t *unused, size_t *total) {
  Result result = enter();
  *total = memory_total();
  *unused = *total - memory_used();
  return leave(result);
}

EXPORT Result cuDevicePrimaryCtxRetain(void **out, int device) {
  *out = &context;
  return check_device(device);
}

EXPORT Result cuCtxPushCurrent_v2(void *pushed) {
  if (pushed != &context) return INVALID_CONTEXT;
  context_depth++;
  return SUCCESS;
}

EXPORT Result cuCtxPopCurrent_v2(void **popped) {
  if (!context_depth) return INVALID_CONTEXT;
  context_depth--;
  if (popped) *popped = &context;
  return SUCCESS;
}

EXPORT Result cuGetErrorString(Result result, const char **text) {
  switch (result) {
  case SUCCESS: *text = "no error"; break;
  case INVALID_VALUE: *text = "invalid argument"; break;
  case OUT_OF_MEMORY: *text = "out of memory"; break;
  case NOT_INITIALIZED: *text = "not initialized"; break;
  case INVALID_DEVICE: *text = "invalid device"; break;
  case INVALID_CONTEXT: *text = "invalid context"; break;
  case INVALID_PTX: *text = "invalid PTX"; break;
  case INVALID_HANDLE: *text = "invalid handle"; break;
  case ILLEGAL_STATE: *text = "not allowed in this state"; break;
  case NOT_FOUND: *text = "name not found"; break;
  case ILLEGAL_ADDRESS: *text = "illegal address"; break;
  case MISALIGNED_ADDRESS: *text = "misaligned address"; break;
  case LAUNCH_FAILED: *text = "launch failed"; break;
  case CAPTURE_UNSUPPORTED: *text = "not allowed during a capture"; break;
  case CAPTURE_INVALIDATED: *text = "an earlier error spoilt the capture"; break;
  default: *text = NULL;
  }
  return *text ? SUCCESS : INVALID_VALUE;
}

/* Streams and graphs. */

EXPORT Result cuStreamCreate(Stream **out, unsigned flags) {
  Result result = enter();
  if (result) return leave(result);
  if (!(*out = malloc(sizeof **out))) return leave(OUT_OF_MEMORY);
  **out = (Stream){.next = streams};
  streams = *out;
  return leave(SUCCESS);
}

static Result drain(Stream *stream) {
  for (Step *step; stream && (step = stream->first); free(step)) {
    stream->first = step->next;
    if (!fault) fault = step->work(step->data);
  }
  return fault;
}

EXPORT Result cuStreamSynchronize(Stream *stream) {
  Result result = enter_uncaptured(stream);
  return leave(result ? result : drain(stream));
}

/* A step runs as early as its dependencies allow, so that a missing one gives a wrong result. */
static void insert(Stream *stream, Step *step) {
  Step **place = &stream->capture->first;
  for (Step *other = *place; other; other = other->next)
    for (size_t i = 0; i < stream->end_count; i++)
      if (stream->ends[i] == other) place = &other->next;
  step->next = *place;
  *place = stream->ends[0] = step;
  stream->end_count = 1;
}

static Result submit(Stream *stream, Work *work, const void *data, size_t size) {
  if (!stream) return fault = work(data);
  if (stream->capture && stream->invalidated) return CAPTURE_INVALIDATED;
  Step *step = malloc(sizeof *step + size);
  if (!step) return OUT_OF_MEMORY;
  *step = (Step){.work = work};
  memcpy(step->data, data, size);
  if (stream->capture)
    insert(stream, step);
  else
    stream->last = *(stream->first ? &stream->last->next : &stream->first) = step;
  return SUCCESS;
}

Result fake_submit(Stream *stream, Work *work, const void *data, size_t size) {
  Result result = enter();
  return leave(result ? result : submit(stream, work, data, size));
}

EXPORT Result cuGraphDestroy(Graph *graph) {
  if (!graph) return INVALID_VALUE;
  if (--graph->references) return SUCCESS;
  for (Step *step = graph->first, *next; step; step = next) {
    next = step->next;
    free(step);
  }
  free(graph);
  return SUCCESS;
}

EXPORT Result cuGraphExecDestroy(Graph *graph) { return cuGraphDestroy(graph); }

EXPORT Result cuStreamBeginCapture_v2(Stream *stream, int mode) {
  Result result = enter();
  if (result) return leave(result);
  if (!stream || stream->capture) return leave(stream ? ILLEGAL_STATE : CAPTURE_UNSUPPORTED);
  Graph *graph = malloc(sizeof *graph);
  if (!graph) return leave(OUT_OF_MEMORY);
  *graph = (Graph){.references = 1};
  stream->end_count = 0;
  stream->capture = graph;
  stream->invalidated = false;
  return leave(SUCCESS);
}

EXPORT Result cuStreamUpdateCaptureDependencies(Stream *stream, Step **steps, size_t count, unsigned replaces) {
  Result result = enter();
  if (result || !stream->capture) return leave(result ? result : ILLEGAL_STATE);
  if (count > MAX_ENDS || replaces != 1) return leave(INVALID_VALUE);
  for (stream->end_count = 0; stream->end_count < count; stream->end_count++)
    stream->ends[stream->end_count] = steps[stream->end_count];
  return leave(SUCCESS);
}

EXPORT Result cuStreamGetCaptureInfo_v2(Stream *stream, int *state, uint64_t *id, Graph **graph, Step ***steps,
                                        size_t *count) {
  Result result = enter();
  *state = stream->capture != NULL;
  *steps = stream->ends;
  *count = stream->end_count;
  return leave(result);
}

EXPORT Result cuStreamEndCapture(Stream *stream, Graph **graph) {
  Result result = enter();
  if (result) return leave(result);
  if (!stream || !stream->capture) return leave(ILLEGAL_STATE);
  *graph = stream->invalidated ? NULL : stream->capture;
  if (stream->invalidated) cuGraphDestroy(stream->capture);
  stream->capture = NULL;
  return leave(*graph ? SUCCESS : CAPTURE_INVALIDATED);
}

EXPORT Result cuGraphInstantiateWithFlags(Graph **executable, Graph *graph, unsigned long long flags) {
  Result result = enter();
  if (result || !graph) return leave(result ? result : INVALID_VALUE);
  graph->references++;
  *executable = graph;
  return leave(SUCCESS);
}

static Result run_graph(const void *data) {
  Graph *graph = *(Graph *const *)data;
  Result result = SUCCESS;
  for (const Step *step = graph->first; step && !result; step = step->next) result = step->work(step->data);
  cuGraphDestroy(graph);
  return result;
}

EXPORT Result cuGraphLaunch(Graph *graph, Stream *stream) {
  Result result = enter_uncaptured(stream);
  if (result || !graph) return leave(result ? result : INVALID_VALUE);
  graph->references++;
  return leave(submit(stream, run_graph, &graph, sizeof(Graph *)));
}

/* Memory. */

/* It may reuse what is freed earlier in the same stream. */
EXPORT Result cuMemAllocAsync(uint64_t *address, size_t size, Stream *stream) {
  Result result = enter_uncaptured(stream);
  if (!result) result = memory_allocate(address, size);
  if (result == OUT_OF_MEMORY && !(result = drain(stream))) result = memory_allocate(address, size);
  return leave(result);
}

static Result run_free(const void *address) { return memory_free(*(const uint64_t *)address); }

EXPORT Result cuMemFreeAsync(uint64_t address, Stream *stream) {
  Result result = enter_uncaptured(stream);
  return leave(result ? result : submit(stream, run_free, &address, sizeof address));
}

EXPORT size_t fake_bytes_in_use(void) {
  enter();
  size_t bytes = memory_used();
  leave(SUCCESS);
  return bytes;
}

EXPORT Result cuMemHostAlloc(void **pointer, size_t size, unsigned flags) {
  Result result = enter();
  return leave(result ? result : memory_allocate_host(pointer, size));
}

typedef struct {
  uint64_t device, size;
  void *host;
  bool is_upload;
} Copy;

static Result run_copy(const void *data) {
  const Copy *c = data;
  void *device = fake_reach(c->device, c->size);
  if (!device || !c->host) return ILLEGAL_ADDRESS;
  memmove(c->is_upload ? device : c->host, c->is_upload ? c->host : device, c->size);
  return SUCCESS;
}

static Result submit_copy(Stream *stream, Copy c) {
  Result result = enter_uncaptured(stream);
  if (result || !c.size) return leave(result);
  return leave(fake_reach(c.device, c.size) ? submit(stream, run_copy, &c, sizeof c) : INVALID_VALUE);
}

typedef void Hook(void);
static _Atomic(Hook *) upload_hook;

/* The next upload reads the host's memory at once, which is allowed too, and calls `hook` before it returns. */
EXPORT void fake_after_next_upload(Hook *hook) { upload_hook = hook; }

EXPORT Result cuMemcpyHtoDAsync_v2(uint64_t to, const void *from, size_t size, Stream *stream) {
  Result result = submit_copy(stream, (Copy){to, size, (void *)from, .is_upload = true});
  Hook *hook = atomic_exchange(&upload_hook, NULL);
  if (hook && !result && !(result = cuStreamSynchronize(stream))) hook();
  return result;
}

EXPORT Result cuMemcpyDtoHAsync_v2(void *to, uint64_t from, size_t size, Stream *stream) {
  return submit_copy(stream, (Copy){from, size, to, .is_upload = false});
}

typedef struct {
  uint64_t address, size;
  unsigned char byte;
} Fill;

static Result run_fill(const void *data) {
  const Fill *fill = data;
  void *bytes = fake_reach(fill->address, fill->size);
  if (bytes) memset(bytes, fill->byte, fill->size);
  return bytes ? SUCCESS : ILLEGAL_ADDRESS;
}

EXPORT Result cuMemsetD8Async(uint64_t address, unsigned char byte, size_t size, Stream *stream) {
  Result result = enter();
  if (result || !size) return leave(result);
  if (!fake_reach(address, size)) return leave(INVALID_VALUE);
  return leave(submit(stream, run_fill, &(Fill){address, size, byte}, sizeof(Fill)));
}

/* Modules. Each holds one kernel, which serves as the handle of both. */

static void dump(const char *text) {
  const char *folder = getenv("FAKE_GPU_DUMP");
  if (!folder) return;
  uint64_t hash = 0xcbf29ce484222325; /* FNV-1a. */
  for (const char *c = text; *c; c++) hash = (hash ^ (unsigned char)*c) * 0x100000001b3;
  char path[4096];
  snprintf(path, sizeof path, "%s/%016" PRIx64 ".ptx", folder, hash);
  FILE *file = fopen(path, "w");
  if (!file) {
    perror(path);
    return;
  }
  fputs(text, file);
  fclose(file);
}

EXPORT Result cuModuleLoadDataEx(Kernel **module, const void *text, unsigned count, const int *options, void **values) {
  char *log = NULL;
  size_t log_size = 0;
  for (unsigned i = 0; i < count; i++) {
    if (options[i] == JIT_ERROR_LOG) log = values[i];
    if (options[i] == JIT_ERROR_LOG_SIZE) log_size = (unsigned)(uintptr_t)values[i];
  }
  Result result = enter();
  if (result) return leave(result);
  dump(text);
  Kernel *kernel = malloc(sizeof *kernel);
  if (!kernel) return leave(OUT_OF_MEMORY);
  if (!kernel_parse(kernel, text, log, log ? log_size : 0)) {
    free(kernel);
    return leave(INVALID_PTX);
  }
  kernel->next = kernels;
  *module = kernels = kernel;
  return leave(SUCCESS);
}

static Result enter_with(const Kernel *kernel) {
  Result result = enter();
  return result ? result : kernel && kernel->code ? SUCCESS : INVALID_HANDLE;
}

EXPORT Result cuModuleGetFunction(Kernel **function, Kernel *module, const char *name) {
  Result result = enter_with(module);
  if (result) return leave(result);
  if (strcmp(name, module->name) != 0) return leave(NOT_FOUND);
  *function = module;
  return leave(SUCCESS);
}

EXPORT Result cuModuleUnload(Kernel *module) {
  Result result = enter_with(module);
  if (!result) kernel_clear(module);
  return leave(result);
}

EXPORT Result cuFuncSetAttribute(Kernel *kernel, int attribute, int value) {
  Result result = enter_with(kernel);
  if (result) return leave(result);
  if (attribute != MAX_DYNAMIC_SHARED || value < 0 || value > MAX_SHARED) return leave(INVALID_VALUE);
  kernel->max_shared = value;
  return leave(SUCCESS);
}

EXPORT Result cuLaunchKernel(Kernel *kernel, unsigned blocks, unsigned grid_y, unsigned grid_z, unsigned threads,
                             unsigned block_y, unsigned block_z, unsigned shared_size, Stream *stream,
                             void **parameters, void **extra) {
  static Launch launch;
  Result result = enter_with(kernel);
  if (result) return leave(result);
  bool flat = grid_y == 1 && grid_z == 1 && block_y == 1 && block_z == 1;
  bool fits = blocks >= 1 && blocks <= INT32_MAX && threads >= 1 && threads <= MAX_THREADS &&
              threads <= kernel->max_threads && shared_size <= kernel->max_shared;
  if (!flat || !fits || !parameters || extra) return leave(INVALID_VALUE);
  launch.kernel = kernel;
  launch.blocks = blocks;
  launch.threads = threads;
  launch.shared_size = shared_size;
  memcpy(launch.arguments, parameters[0], kernel->argument_size);
  return leave(submit(stream, kernel_run, &launch, offsetof(Launch, arguments) + kernel->argument_size));
}
