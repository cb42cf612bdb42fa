/* Memory mapped directly from the system. */
#pragma once

#include "base/common.h"

enum { HUGE_PAGE = 2 << 20 };

/* Maps memory that is aligned to a huge page and advised to use huge pages. Null when memory runs out. `munmap` frees
 * it. */
char *bz_map_huge_pages(size_t size);
/* Returns the whole pages in a range to the system. The addresses stay valid. */
void bz_discard_pages(char *data, size_t size);
