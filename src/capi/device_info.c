/* What is known about the hardware. */
#include "capi/device.h"
#include "capi/vector.h"
#include "cuda/cuda.h"

#include <sys/utsname.h>

/* The texts come first. Only a GPU has the sizes. */
enum { NAME, ARCHITECTURE, TEXT_COUNT, MEMORY = TEXT_COUNT, MAJOR, MINOR, KEY_COUNT };
static const char *const info_keys[KEY_COUNT] = {"device_name", "architecture", "total_memory",
                                                 "compute_capability_major", "compute_capability_minor"};

/* What the slot of an mlx_device_info holds. */
typedef struct {
  int key_count;
  char texts[TEXT_COUNT][80];
  size_t sizes[KEY_COUNT - TEXT_COUNT];
} Info;

_Static_assert(sizeof(Info) <= MAX_SLOT_SIZE, "the information must fit a slot");

static Info describe_processor(void) {
  Info info = {TEXT_COUNT, .texts = {"cpu", "unknown"}};
  struct utsname system;
  if (uname(&system) == 0) snprintf(info.texts[ARCHITECTURE], sizeof info.texts[0], "%s", system.machine);

  FILE *file = fopen("/proc/cpuinfo", "re");
  if (!file) return info;
  char line[256];
  while (fgets(line, sizeof line, file))
    if (sscanf(line, "model name : %79[^\n]", info.texts[NAME]) == 1) break;
  fclose(file);
  return info;
}

static Info describe_gpu(const Card *card) {
  Info info = {KEY_COUNT, .sizes = {card->memory, (size_t)card->major, (size_t)card->minor}};
  snprintf(info.texts[NAME], sizeof info.texts[0], "%s", card->name);
  snprintf(info.texts[ARCHITECTURE], sizeof info.texts[0], "sm_%d%d", card->major, card->minor);
  return info;
}

/* Null if the scope has failed. */
static const Info *arg_info(Scope *s, mlx_device_info info) { return bz_slot(s, info.ctx, "mlx_device_info"); }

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
