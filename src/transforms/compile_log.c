#include "transforms/compile_log.h"

#include <inttypes.h>

static void print_difference(Scope *s, Nodes inputs, const Program *latest) {
  int count = latest->input_count - latest->draws;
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
  fputs("the same inputs, with other constants or another mode", stderr);
}

void bz_log_trace(Scope *s, uint64_t id, Nodes inputs, const Program *latest, const Miss *miss) {
  flockfile(stderr);
  fprintf(stderr, "braze: trace function %" PRIu64 ": ", id);
  if (latest)
    print_difference(s, inputs, latest);
  else
    fprintf(stderr, "nothing cached; %d inputs", inputs.n);
  const Assumed *a = &miss->assumed;
  if (a->op)
    fprintf(stderr, "; the shapeless trace pinned axis %d of %s to %d", a->axis, a->op, a->extent);
  else if (miss->had_general)
    fputs("; an op of the shapeless trace does not fit the new extents", stderr);
  fputc('\n', stderr);
  funlockfile(stderr);
}
