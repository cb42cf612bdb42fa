#include "memory/pages.h"

#include <sys/mman.h>
#include <unistd.h>

char *bz_map_huge_pages(size_t size) {
  char *start = mmap(NULL, size + HUGE_PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) return NULL;
  size_t skipped = -(uintptr_t)start % HUGE_PAGE;
  if (skipped) munmap(start, skipped);
  munmap(start + skipped + size, HUGE_PAGE - skipped);
  madvise(start + skipped, size, MADV_HUGEPAGE);
  return start + skipped;
}

void bz_discard_pages(char *data, size_t size) {
  size_t page = (size_t)sysconf(_SC_PAGESIZE), skipped = -(uintptr_t)data % page;
  if (size >= skipped + page) madvise(data + skipped, (size - skipped) / page * page, MADV_DONTNEED);
}
