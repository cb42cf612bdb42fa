/* braze.random. */
#include "op.h"

OP("random.seed(seed: SupportsIndex) -> None", "Restart this thread's global key from a seed.") {
  uint64_t seed = (uint64_t)to_int64(c, a[0].object);
  return c->failed ? NULL : give_none(c, mlx_random_seed(seed));
}
