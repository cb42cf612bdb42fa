/* Memory straight from the system. */
#pragma once

#include "base/common.h"

enum { HUGE_PAGE = 2 << 20 };

/* Starts at a huge page, and asks for those. Null when memory runs out. `munmap` frees it. */
char *bz_map_huge_pages(size_t size);
/* Gives back the memory of the whole pages in a range, but not their addresses. */
void bz_discard_pages(char *data, size_t size);
