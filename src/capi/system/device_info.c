/* The entry points of mlx_device_info, which describes the hardware. */
#include "capi/handles/vector.h"
#include "capi/system/device.h"
#include "cuda/cuda.h"

#include <pthread.h>
#include <sys/utsname.h>

/* The keys whose values are text come first. Each device has a prefix of the keys, and the CPU only the first two. */
enum { NAME, ARCHITECTURE, UUID, PCI_BUS_ID, TEXT_COUNT, MAJOR = TEXT_COUNT, MINOR, MEMORY, FREE_MEMORY, KEY_COUNT };
static const char *const info_keys[KEY_COUNT] = {
    [NAME] = "device_name",      [ARCHITECTURE] = "architecture",      [UUID] = "uuid",
    [PCI_BUS_ID] = "pci_bus_id", [MAJOR] = "compute_capability_major", [MINOR] = "compute_capability_minor",
    [MEMORY] = "total_memory",   [FREE_MEMORY] = "free_memory",
};

/* What the box of an mlx_device_info holds. The texts are static. */
typedef struct {
  int key_count;
  const char *texts[TEXT_COUNT];
  size_t sizes[KEY_COUNT - TEXT_COUNT];
} Info;

_Static_assert(sizeof(Info) <= MAX_BOX_SIZE, "the information must fit a box");

static struct utsname host = {.machine = "unknown"};
static char processor_name[80] = "cpu";

static void identify_processor(void) {
  uname(&host);
  FILE *file = fopen("/proc/cpuinfo", "re");
  if (!file) return;
  char line[256];
  while (fgets(line, sizeof line, file))
    if (sscanf(line, "model name : %79[^\n]", processor_name) == 1) break;
  fclose(file);
}

static Info describe_processor(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, identify_processor);
  return (Info){ARCHITECTURE + 1, .texts = {processor_name, host.machine}};
}

static Info describe_gpu(const Card *card) {
  size_t free_memory = 0;
  int key_count = bz_free_gpu_memory(&free_memory) ? KEY_COUNT : FREE_MEMORY;
  return (Info){key_count,
                {card->name, card->architecture, card->uuid, card->pci_bus_id},
                {(size_t)card->major, (size_t)card->minor, card->memory, free_memory}};
}

/* Null if the scope has failed. */
static const Info *arg_info(Scope *s, mlx_device_info info) { return bz_box(s, info.ctx, "mlx_device_info"); }

/* The key's number, or -1 if it is missing or the scope has failed. */
static int look_up(Scope *s, mlx_device_info handle, const char *key) {
  const Info *info = arg_info(s, handle);
  if (!bz_require(s, key, "key")) return -1;
  for (int i = 0; i < info->key_count; i++)
    if (strcmp(key, info_keys[i]) == 0) return i;
  return -1;
}

mlx_device_info mlx_device_info_new(void) { return (mlx_device_info){NULL}; }

int mlx_device_info_get(mlx_device_info *info, mlx_device dev) {
  Scope s = bz_scope(__func__);
  Info value = bz_arg_device(&s, dev).type == MLX_GPU && bz_cuda() ? describe_gpu(bz_card()) : describe_processor();
  bz_exchange(&s, info, &value, sizeof value);
  return bz_finish(&s);
}

int mlx_device_info_free(mlx_device_info info) {
  free(info.ctx);
  return 0;
}

int mlx_device_info_has_key(bool *exists, mlx_device_info info, const char *key) {
  Scope s = bz_scope(__func__);
  return LEAVE_VALUE(&s, exists, look_up(&s, info, key) >= 0);
}

int mlx_device_info_is_string(bool *is_string, mlx_device_info info, const char *key) {
  Scope s = bz_scope(__func__);
  int number = look_up(&s, info, key);
  if (number < 0 && !bz_failed(&s)) return NOT_FOUND;
  return LEAVE_VALUE(&s, is_string, number < TEXT_COUNT);
}

int mlx_device_info_get_string(const char **value, mlx_device_info info, const char *key) {
  Scope s = bz_scope(__func__);
  int number = look_up(&s, info, key);
  if (number < 0 || number >= TEXT_COUNT) return bz_failed(&s) ? bz_finish(&s) : NOT_FOUND;
  return LEAVE_VALUE(&s, value, arg_info(&s, info)->texts[number]);
}

int mlx_device_info_get_size(size_t *value, mlx_device_info info, const char *key) {
  Scope s = bz_scope(__func__);
  int number = look_up(&s, info, key);
  if (!bz_require(&s, value, "result")) return bz_finish(&s);
  if (number < TEXT_COUNT) return NOT_FOUND;
  return LEAVE_VALUE(&s, value, arg_info(&s, info)->sizes[number - TEXT_COUNT]);
}

int mlx_device_info_get_keys(mlx_vector_string *keys, mlx_device_info info) {
  Scope s = bz_scope(__func__);
  const Info *known = arg_info(&s, info);
  bz_vector_store_host(&s, &bz_string_items, keys, info_keys, known ? (size_t)known->key_count : 0);
  return bz_finish(&s);
}
