#include "graph/mirror.h"

#include "base/lock.h"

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

/* Two threads may upload at once, since they copy the same. */
Error *bz_upload(Buffer *buffer) {
  if (buffer->residence != ON_HOST) return NULL;
  Error *error = bz_gpu_memory->upload(buffer->mirror, (Bytes){buffer->data, buffer->size});
  if (!error && !buffer->managed && !buffer->loans) buffer->residence = ON_BOTH;
  return error;
}

Error *bz_download(Buffer *buffer) {
  if (bz_is_on_host(buffer)) return NULL;
  Error *error = NULL;
  bz_lock(LOCK_FETCH);
  if (!bz_is_on_host(buffer) && !(error = bz_gpu_memory->download(buffer->data, buffer->mirror, buffer->size)))
    buffer->residence = ON_BOTH;
  bz_unlock(LOCK_FETCH);
  return error;
}

void bz_begin_loan(Buffer *buffer) {
  buffer->loans++;
  buffer->residence = ON_HOST;
}

void bz_end_loan(Buffer *buffer) {
  buffer->residence = ON_HOST;
  buffer->loans--;
}
