/* A reader or a writer that the host supplies. */
#pragma once

#include "base/common.h"
#include "mlx/c/io_types.h"

typedef struct {
  Object object;
  void *descriptor;
  mlx_io_vtable calls;
} Channel;

static inline bool bz_channel_good(const Channel *c) { return !c->calls.good || c->calls.good(c->descriptor); }

static inline bool bz_channel_ready(const Channel *c) {
  return bz_channel_good(c) && (!c->calls.is_open || c->calls.is_open(c->descriptor));
}

static inline bool bz_channel_seek(const Channel *c, int64_t offset, int whence) {
  return c->calls.seek(c->descriptor, offset, whence) >= 0 && bz_channel_good(c);
}

static inline const char *bz_channel_label(const Channel *c) {
  const char *label = c->calls.label ? c->calls.label(c->descriptor) : NULL;
  return label ? label : "unnamed stream";
}
