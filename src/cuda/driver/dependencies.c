/* A step depends on each earlier one that writes memory that it uses, or uses memory that it writes. */
#include "cuda/driver/dependencies.h"

/* To bound the analysis, a step is assumed to depend on every step more than WINDOW before it. */
enum { WINDOW = 256, WORD_BITS = 64 };

/* A range of the run's arena of temporaries, or the whole of any other slot. */
typedef struct {
  int slot; /* NO_SLOT for the arena. */
  int64_t start, end;
  bool written;
} Region;

typedef LIST(Region) Regions;

static void add_regions(Arena *arena, Regions *regions, const Plan *plan, Ints slots, bool written) {
  for (const int *i = slots.v; i < slots.v + slots.n; i++) {
    const Slot *slot = &plan->slots.v[*i];
    *PUSH(arena, *regions) = slot->kind == SLOT_TEMPORARY
                                 ? (Region){NO_SLOT, slot->offset, slot->offset + slot->bytes, written}
                                 : (Region){*i, 0, 1, written};
  }
}

/* Two inputs may be one buffer, but then neither is written. */
static Regions regions_of(Arena *arena, const Plan *plan, const Step *step) {
  Regions regions = {0};
  add_regions(arena, &regions, plan, step->reads, false);
  add_regions(arena, &regions, plan, step->writes, true);
  const Offload *offload = bz_offload_of(step);
  if (offload->scratch_end > offload->scratch_start)
    *PUSH(arena, regions) = (Region){plan->slots.n, offload->scratch_start, offload->scratch_end, true};
  return regions;
}

static bool conflict(Regions a, Regions b) {
  for (const Region *x = a.v; x < a.v + a.n; x++)
    for (const Region *y = b.v; y < b.v + b.n; y++)
      if (x->slot == y->slot && (x->written || y->written) && x->start < y->end && y->start < x->end) return true;
  return false;
}

const Ints *bz_find_order(Arena *arena, const Dispatch *dispatch) {
  int count = dispatch->count;
  size_t words = (size_t)bz_ceil_div(count, WORD_BITS);
  Ints *order = ARENA_NEW(arena, Ints, count);
  Regions *regions = ARENA_NEW(arena, Regions, count);
  /* For each step, a bit set of itself and all that it follows. */
  uint64_t *follows = ARENA_NEW(arena, uint64_t, (size_t)count * words);
  for (int i = 0; i < count; i++) {
    uint64_t *own = follows + (size_t)i * words;
    LIST(int) earlier = {0};
    regions[i] = regions_of(arena, dispatch->plan, &dispatch->steps[i]);
    for (int j = i - 1; j >= 0; j--) {
      if (own[j / WORD_BITS] >> j % WORD_BITS & 1 || (i - j <= WINDOW && !conflict(regions[i], regions[j]))) continue;
      *PUSH(arena, earlier) = j;
      for (size_t w = 0; w < words; w++) own[w] |= follows[(size_t)j * words + w];
    }
    own[i / WORD_BITS] |= (uint64_t)1 << i % WORD_BITS;
    order[i] = (Ints){earlier.v, earlier.n};
  }
  return order;
}
