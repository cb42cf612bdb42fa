#include "sparse.h"

#include <sys/mman.h>

typedef struct {
  void *start;
  size_t size;
} Mapping;

static void unmap(void *mapping) {
  munmap(((Mapping *)mapping)->start, ((Mapping *)mapping)->size);
  free(mapping);
}

mlx_array sparse_array(mlx_dtype dtype, Shape shape, void **data) {
  size_t size = size_of(shape) * dtypes[dtype].size;
  *data = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  Mapping *mapping = malloc(sizeof *mapping);
  if (*data == MAP_FAILED || !mapping) abort();
  madvise(*data, size, MADV_NOHUGEPAGE);
  *mapping = (Mapping){*data, size};
  return OWN(mlx_array_new_data_managed_payload(*data, DIMS(shape), dtype, mapping, unmap));
}
