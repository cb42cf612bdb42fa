/* How threads share a batch of products: they take whole ones when those are small or many, and otherwise share each.
 */
#pragma once

#include "base/settings.h"

typedef struct {
  int workers;      /* That take whole products, each with memory of its own. */
  int threads_each; /* That share one product. */
  int64_t per_task; /* Products. */
} Sharing;

/* `work` is that of one product, and `least` the least that repays threads. `many` products to a thread even out. */
static inline Sharing bz_share_batch(int64_t count, double work, double least, int64_t many) {
  int threads = work * (double)count < least ? 1 : bz_thread_count();
  bool whole = work < least || count >= many * threads;
  return (Sharing){whole ? threads : 1, whole ? 1 : threads, (int64_t)(least / 4 / work) + 1};
}
