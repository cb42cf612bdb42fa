#include "transforms/compile/log.h"

#include <inttypes.h>

Assumed bz_describe_assumption(const Program *general, const Assumption *assumption) {
  const Op *op = &general->ops[assumption->op];
  int input = assumption->op < general->input_count ? assumption->op : -1;
  return (Assumed){op->prim->name, input, assumption->axis, op->shape.v[assumption->axis]};
}

static void print_miss(const Miss *miss) {
  const Assumed *a = &miss->assumed;
  if (miss->pins_values) fputs("; an earlier trace pinned the values of some inputs", stderr);
  if (a->op && a->input >= 0)
    fprintf(stderr, "; the shapeless trace pinned axis %d of input %d to %d", a->axis, a->input, a->extent);
  else if (a->op)
    fprintf(stderr, "; the shapeless trace pinned axis %d of a result of %s to %d", a->axis, a->op, a->extent);
  else if (miss->had_general)
    fputs("; an op of the shapeless trace does not fit the new extents", stderr);
}

static void print_difference(Scope *s, Nodes inputs, const Program *latest) {
  int count = latest->input_count - (latest->advance != NULL) - latest->deferred.n;
  if (count != inputs.n) {
    fprintf(stderr, "%d inputs, was %d", inputs.n, count);
    return;
  }
  for (int i = 0; i < count; i++) {
    const Node *now = inputs.v[i];
    const Op *was = &latest->ops[i];
    if (now->dtype == was->dtype && bz_ints_equal(bz_extents(now), was->shape)) continue;
    fprintf(stderr, "input %d is %s %s, was %s %s", i, bz_dtype_name(now->dtype), bz_shape_text(s, now),
            bz_dtype_name(was->dtype), bz_ints_text(s, was->shape));
    return;
  }
  fputs("the same inputs, with other constants, pinned values or mode", stderr);
}

void bz_log_trace(Scope *s, uint64_t id, Nodes inputs, const Program *latest, const Miss *miss) {
  flockfile(stderr);
  fprintf(stderr, "braze: trace function %" PRIu64 ": ", id);
  if (latest)
    print_difference(s, inputs, latest);
  else
    fprintf(stderr, "nothing cached; %d inputs", inputs.n);
  print_miss(miss);
  fputc('\n', stderr);
  funlockfile(stderr);
}
