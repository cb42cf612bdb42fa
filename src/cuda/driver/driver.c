#include "cuda/driver/driver.h"

#include "base/fork.h"
#include "base/settings.h"
#include "base/thread.h"
#include "cuda/driver/exit_guard.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <unistd.h>

enum { ATTRIBUTE_MAJOR = 75, ATTRIBUTE_MINOR = 76, ATTRIBUTE_MOST_SHARED = 97, ATTRIBUTE_HAS_POOLS = 115 };
enum { STREAM_NON_BLOCKING = 1 };
/* For kernels with more than 4 KB of arguments, and for bfloat16. */
enum { OLDEST_DRIVER = 12010, OLDEST_MAJOR = 8 };

Driver bz_driver;

static Card card;
static int device;
static unsigned generation; /* The fork generation of the process that started the driver. */
static Handle context;
static Status context_status;
static _Thread_local int depth;

const Card *bz_card(void) { return &card; }
bool bz_driver_is_inherited(void) { return generation != bz_fork_generation(); }

static const char *explain(Status status) {
  const char *text = NULL;
  return bz_driver.explain(status, &text) || !text ? "an unknown failure" : text;
}

Error *bz_gpu_error(Status status, const char *action) {
  return status ? bz_error("eval", "the GPU could not %s: %s (CUDA error %d)", action, explain(status), status) : NULL;
}

void bz_log_fallback(Error *error, const char *outcome) {
  if (error && bz_logs(LOG_DEVICE)) fprintf(stderr, "braze: %s: %s\n", outcome, error->text);
  bz_unref(error);
}

/* ---- Finding the card ---- */

static void *open_driver(void) { return bz_may_use_gpu() ? dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL) : NULL; }

bool bz_may_have_gpu(void) {
  static _Atomic int answer = -1;
  if (answer < 0) answer = open_driver() != NULL;
  return answer;
}

const char *bz_find_functions(void *library, const char *const *names, size_t count, void *functions) {
  for (size_t i = 0; i < count; i++) {
    void *address = dlsym(library, names[i]);
    if (!address) return names[i];
    memcpy((void **)functions + i, &address, sizeof address);
  }
  return NULL;
}

/* Finds the names by which NVIDIA's tools know the card. Only reports use them, so a name that the driver refuses stays
 * empty. */
static void identify_card(void) {
  snprintf(card.architecture, sizeof card.architecture, "sm_%d%d", card.major, card.minor);
  if (bz_driver.get_pci_bus_id(card.pci_bus_id, sizeof card.pci_bus_id - 1, device)) card.pci_bus_id[0] = 0;
  unsigned char uuid[16];
  if (bz_driver.get_uuid(uuid, device)) return;
  size_t length = (size_t)snprintf(card.uuid, sizeof card.uuid, "GPU");
  for (size_t i = 0; i < sizeof uuid; i++) {
    bool starts_group = i == 0 || i == 4 || i == 6 || i == 8 || i == 10;
    length +=
        (size_t)snprintf(card.uuid + length, sizeof card.uuid - length, "%s%02x", starts_group ? "-" : "", uuid[i]);
  }
}

static Status describe_card(int *has_pools) {
  const Driver *d = &bz_driver;
  Status status = d->get_device(&device, 0);
  if (!status) status = d->get_name(card.name, sizeof card.name - 1, device);
  if (!status) status = d->get_memory(&card.memory, device);
  if (!status) status = d->get_attribute(&card.major, ATTRIBUTE_MAJOR, device);
  if (!status) status = d->get_attribute(&card.minor, ATTRIBUTE_MINOR, device);
  if (!status) status = d->get_attribute(&card.most_shared, ATTRIBUTE_MOST_SHARED, device);
  return status ? status : d->get_attribute(has_pools, ATTRIBUTE_HAS_POOLS, device);
}

const char *bz_find_gpu(void) {
#define DRIVER_SYMBOL(name, symbol, parameters) #symbol,
  static const char *const symbols[] = {BZ_DRIVER_FUNCTIONS(DRIVER_SYMBOL)};
  static char lack[80];
  void *library = open_driver();
  if (!library) return bz_may_use_gpu() ? "libcuda.so.1 cannot be loaded" : "BRAZE_DEVICE is cpu";
  const char *missing = bz_find_functions(library, symbols, COUNT(symbols), &bz_driver);
  if (missing) {
    snprintf(lack, sizeof lack, "the driver lacks %s", missing);
    return lack;
  }
  int version = 0, has_pools = 0;
  if (bz_driver.get_version(&version) || version < OLDEST_DRIVER) return "the driver is older than CUDA 12.1";
  generation = bz_fork_generation();
  sigset_t before = bz_block_signals(); /* The driver's threads must not receive the host's signals. */
  Status status = bz_driver.init(0);
  bz_restore_signals(&before);
  if (!status) status = describe_card(&has_pools);
  if (status) return explain(status);
  identify_card();
  if (card.major < OLDEST_MAJOR) return "the card's compute capability is below 8.0";
  return has_pools ? NULL : "the card has no stream-ordered allocation";
}

/* ---- The context. It costs time and memory, so merely asking whether there is a GPU does not create it. ---- */

static Status make_context(void) {
  Driver *d = &bz_driver;
  Status status = d->retain_context(&context, device);
  if (status || (status = d->push_context(context))) return status;
  Handle *streams[] = {&d->stream, &d->capture_stream, &d->download_stream}, popped;
  for (size_t i = 0; i < COUNT(streams) && !status; i++) status = d->new_stream(streams[i], STREAM_NON_BLOCKING);
  d->pop_context(&popped);
  return status;
}

static void start_context(void) {
  sigset_t before = bz_block_signals();
  context_status = make_context();
  bz_restore_signals(&before);
  bz_install_exit_guard();
}

static Error *push_context(bool waits) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  while (!bz_enter_exit_guard()) {
    if (!waits) return bz_error("eval", "the process is exiting");
    usleep(1000);
  }
  pthread_once(&once, start_context);
  Status status = context_status ? context_status : bz_driver.push_context(context);
  if (status) bz_leave_exit_guard();
  return bz_gpu_error(status, "start");
}

static Error *enter(bool waits) {
  if (bz_driver_is_inherited())
    return bz_error("eval",
                    "the array lies on the GPU, which the child of a fork cannot reach; read it before forking");
  Error *error = depth ? NULL : push_context(waits);
  if (!error) depth++;
  return error;
}

Error *bz_enter_gpu(void) { return enter(true); }

bool bz_try_to_enter_gpu(void) {
  Error *error = enter(false);
  bz_unref(error);
  return !error;
}

void bz_leave_gpu(void) {
  if (--depth) return;
  bz_driver.pop_context(&(Handle){NULL});
  bz_leave_exit_guard();
}

bool bz_free_gpu_memory(size_t *bytes) {
  if (!bz_try_to_enter_gpu()) return false;
  Status status = bz_driver.get_free_memory(bytes, &(size_t){0});
  bz_leave_gpu();
  return !status;
}
