/* Brings large loops together, so that they can share a kernel. A function's value and its gradient each pass over the
 * same rows, but the last levels of the value's sum, and scalar arithmetic, come between the two. Those small loops
 * move up before the first large one if the second needs them, and otherwise down after the second. */
#include "plan/planner.h"

enum { LEAST_SIZE = 4096, MOST_BETWEEN = 32 };

static bool is_plain_loop(const Planner *p, const Stage *t) { return bz_is_loop(p, t) && !t->follows; }

static bool reads_from(const Planner *p, const Stage *reader, const Stage *writer) {
  for (const Use *store = writer->uses.v; store < writer->uses.v + writer->uses.n; store++)
    for (int k = 0; bz_term_writes(store->kind) && k < reader->uses.n; k++)
      if (bz_term_reads(reader->uses.v[k].kind) && bz_base(p, reader->uses.v[k].value) == bz_base(p, store->value))
        return true;
  return false;
}

/* Whether the stage before `t` is a loop, and `small` says rightly whether it is far smaller than `large`. */
static bool follows_loop(const Planner *p, const Stage *t, bool small, const Stage *large) {
  return t > p->stages.v && is_plain_loop(p, t - 1) && bz_is_far_smaller(t - 1, large->loop.size) == small;
}

/* Marks the small loops that `last` needs. False if one of those needs a large loop from `first` on. */
static bool find_needed(const Planner *p, const Stage *first, const Stage *small, const Stage *last, bool *needed) {
  for (const Stage *t = last - 1; t >= small; t--) {
    bool *is_needed = &needed[t - small];
    *is_needed = reads_from(p, last, t);
    for (const Stage *later = t + 1; later < last; later++)
      *is_needed |= needed[later - small] && reads_from(p, later, t);
    for (const Stage *large = first; *is_needed && large < small; large++)
      if (reads_from(p, t, large)) return false;
  }
  return true;
}

static void move_up(Stage *t, Stage *to) {
  Stage moved = *t;
  memmove(to + 1, to, (size_t)(t - to) * sizeof *t);
  *to = moved;
}

/* False if nothing moved. */
static bool close_gap(const Planner *p, Stage *last) {
  Stage *small = last, *first;
  while (last - small < MOST_BETWEEN && follows_loop(p, small, true, last)) small--;
  bool shares = false, needed[MOST_BETWEEN];
  for (first = small; small < last && small - first < MOST_BETWEEN && follows_loop(p, first, false, last); first--)
    shares |= reads_from(p, last, first - 1);
  if (!shares || !find_needed(p, first, small, last, needed)) return false;
  Stage *end_of_large = small;
  for (int i = 0; i < last - small; i++) {
    if (!needed[i]) continue;
    move_up(small + i, first++);
    end_of_large++;
  }
  move_up(last, end_of_large);
  return true;
}

void bz_schedule(Planner *p) {
  bool moved = false;
  for (int i = 2; i < p->stages.n; i++)
    if (p->stages.v[i].loop.size >= LEAST_SIZE && is_plain_loop(p, &p->stages.v[i]))
      moved |= close_gap(p, &p->stages.v[i]);
  if (moved) bz_number_stages(p);
}
