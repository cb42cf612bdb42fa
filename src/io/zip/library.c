#include "io/zip/library.h"

#include "io/text.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>

typedef struct {
  const char *name;
  size_t offset;
} Symbol;

/* A wheel bundles a library beside the module, through which both libzip and liblzma are found. */
static void *open_library(const char *const *files) {
#ifdef BUNDLED_ZIP
  void *handle = dlopen("$ORIGIN/" BUNDLED_ZIP, RTLD_NOW | RTLD_LOCAL);
#else
  void *handle = NULL;
#endif
  for (; !handle && *files && errno != ENOMEM; files++) handle = dlopen(*files, RTLD_NOW | RTLD_LOCAL);
  return handle;
}

/* Opening a library again costs microseconds, so no state is kept that threads or a fork could disagree on. */
static bool load(Scope *s, void *library, const char *need, const char *const *files, const Symbol *symbols) {
  errno = 0;
  void *handle = bz_failed(s) ? NULL : open_library(files), *function = handle;
  for (; function && symbols->name; symbols++) {
    function = dlsym(handle, symbols->name);
    memcpy((char *)library + symbols->offset, &function, sizeof function);
  }
  if (function) return true;
  if (errno == ENOMEM) bz_out_of_memory(s);
  const char *cause = dlerror();
  bz_fail_as(s, ERROR_FILE, "%s, which cannot be opened: %s", need, bz_printable(s, cause ? cause : ""));
  return false;
}

#define ZIP_SYMBOL(name) {#name, offsetof(Libzip, name)},
#define LZMA_SYMBOL(name) {#name, offsetof(Liblzma, name)},

bool bz_open_libzip(Scope *s, Libzip *library) {
  static const Symbol symbols[] = {ZIP_FUNCTIONS(ZIP_SYMBOL){0}};
  static const char *const files[] = {"libzip.so.5", "libzip.so.4", NULL}; /* The second is Debian 12's. */
  return load(s, library, "npz needs libzip 1.6 or later", files, symbols);
}

bool bz_open_liblzma(Scope *s, Liblzma *library) {
  static const Symbol symbols[] = {LZMA_FUNCTIONS(LZMA_SYMBOL){0}};
  static const char *const files[] = {"liblzma.so.5", NULL};
  return load(s, library, "an LZMA member needs liblzma", files, symbols);
}

/* libzip often reports a failed allocation as something else, such as that the file is not an archive. errno shows the
 * truth, since `load` cleared it. */
const char *bz_zip_cause(Scope *s, const Libzip *library, zip_error_t *error) {
  const char *cause = error->zip_err == ZIP_ER_MEMORY || errno == ENOMEM ? NULL : library->zip_error_strerror(error);
  if (!cause) bz_out_of_memory(s);
  return cause ? cause : "";
}

zip_int64_t bz_zip_source_error(void *data) {
  const int codes[] = {ZIP_ER_INTERNAL, 0};
  memcpy(data, codes, sizeof codes);
  return sizeof codes;
}

int64_t bz_zip_seek_target(const void *data, int64_t position, int64_t size) {
  const zip_source_args_seek_t *seek = data;
  int64_t base = seek->whence == SEEK_SET ? 0 : seek->whence == SEEK_CUR ? position : size;
  return seek->offset < -base || seek->offset > size - base ? -1 : base + seek->offset;
}
