#include "memory/mirror.h"

#include "base/lock.h"
#include "base/settings.h"

_Atomic(const GpuMemory *) bz_gpu_memory;

Error *bz_add_mirror(Buffer *buffer) {
  if (buffer->mirror) return NULL;
  GpuAddress none = 0, fresh;
  Error *error = bz_gpu_memory->allocate(&fresh, buffer->size);
  if (!error && !atomic_compare_exchange_strong(&buffer->mirror, &none, fresh))
    bz_gpu_memory->release(fresh, buffer->size);
  return error;
}

void bz_drop_mirror(Buffer *buffer) {
  bz_gpu_memory->release(atomic_exchange(&buffer->mirror, 0), buffer->size);
  buffer->residence = ON_HOST;
}

void bz_trim_mirrors(size_t limit) {
  if (bz_gpu_memory) bz_gpu_memory->trim(limit);
}

/* The default cache limit is a fraction of the host's memory, which says nothing about the GPU's. */
size_t bz_mirror_cache_limit(void) {
  size_t limit = bz_cache_limit();
  return bz_gpu_memory && limit == bz_default_cache_limit() ? bz_gpu_memory->capacity() / 4 : limit;
}

/* The lock keeps a new loan from beginning until the residence is stored. An existing loan may write to the buffer and
 * end during the copy, so `loans` is read before copying. */
Error *bz_upload(Buffer *buffer) {
  if (buffer->residence != ON_HOST) return NULL;
  Error *error = NULL;
  bz_lock(LOCK_LOANS);
  bool may_change = buffer->managed || buffer->loans;
  if (buffer->residence == ON_HOST) error = bz_gpu_memory->upload(buffer->mirror, (Bytes){buffer->data, buffer->size});
  if (!error && !may_change) buffer->residence = ON_BOTH;
  bz_unlock(LOCK_LOANS);
  return error;
}

Error *bz_download(Buffer *buffer) {
  if (bz_is_on_host(buffer)) return NULL;
  Error *error = NULL;
  bz_lock(LOCK_DOWNLOAD);
  if (!bz_is_on_host(buffer) && !(error = bz_gpu_memory->download(buffer->data, buffer->mirror, buffer->size)))
    buffer->residence = ON_BOTH;
  bz_unlock(LOCK_DOWNLOAD);
  return error;
}

void bz_begin_loan(Buffer *buffer) {
  bz_lock(LOCK_LOANS);
  buffer->loans++;
  buffer->residence = ON_HOST;
  bz_unlock(LOCK_LOANS);
}

void bz_end_loan(Buffer *buffer) {
  buffer->residence = ON_HOST;
  buffer->loans--;
}
