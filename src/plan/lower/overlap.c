/* The overlap-add, which is the gradient of pooling windows and of audio frames. The loop that computes its terms adds
 * each into the result, so they are never stored. */
#include "graph/windows.h"
#include "plan/lower/values.h"
#include "prims/prims.h"

enum { SMALLEST_PART = 256 /* Results. Each part costs a call, and has to be cleared. */ };

static const Prim prim_add_runs = {
    .name = "scatter", .lowering = LOWER_ROUTINE, .routine = ROUTINE_SCATTER, .updates = true};

/* Each index of the first axes that has a part of the result to itself, such as an image of a batch, is a segment whose
 * table is that part. So threads can share the work, and each result gets its terms in a fixed order. This
 * changes `strides` to those within a part. */
static int add_as_loop(const Provenance *at, Op op, int64_t *strides) {
  Ints shape = bz_value(at->p, op.inputs.v[0])->op.shape;
  AxisRun run = {COMBINE_SUM, .fold = 1, .segment = 1};
  int64_t part = bz_product(op.shape), count = 1;
  for (; run.count < shape.n; run.count++) {
    int extent = shape.v[run.count];
    bool is_batch = run.count < op.shape.n - 1;
    bool divides =
        strides[run.count] * extent == part && strides[run.count] >= SMALLEST_PART && count * extent <= INT_MAX;
    if (!is_batch && !divides && extent > 1) break;
    part /= extent;
    count *= extent;
    strides[run.count] = 0;
  }
  Arena *arena = at->p->arena;
  Op tables = {op.prim, bz_copy_of_bytes(arena, BYTES_OF(run)), op.dtype,
               bz_list_of(arena, (int)count, INTS((int)part)),
               .inputs = bz_list_of(arena, op.inputs.v[0], INTS(bz_add_position(at, BZ_I64, shape, 0, strides)))};
  return bz_add_dense_view(at, bz_add_value(at, VALUE_SCATTER, tables), op.shape);
}

/* The scatter core adds each run of consecutive terms to an array of zeros. */
static int add_as_scatter(const Provenance *at, Op op, const int64_t *strides) {
  Arena *arena = at->p->arena;
  const Windows *w = op.attr.data;
  const Value terms = *bz_value(at->p, op.inputs.v[0]);
  int batch = op.shape.n - 1, end = batch + bz_first_consecutive_axis(w);
  Ints starts = bz_sublist(terms.op.shape, 0, end);
  int items = (int)bz_product(bz_sublist(starts, 0, batch)), runs = (int)bz_product(bz_sublist(starts, batch, end));
  Ints matrix = bz_list_of(arena, items, INTS(op.shape.v[batch]));
  int zeros = bz_add_element(at, &bz_prim_astype, op.dtype, NO_INTS, INTS(bz_add_number(at, BZ_I32, 0)));
  int offsets =
      bz_add_element(at, &bz_prim_same, BZ_I64, starts, INTS(bz_add_position(at, BZ_I64, starts, w->offset, strides)));
  int dense = bz_is_dense(terms.op.shape, terms.layout.strides)
                  ? op.inputs.v[0]
                  : bz_add_bytes_of(at, op.inputs.v[0], op.dtype, terms.op.shape);
  int inputs[] = {bz_add_view_of(at, zeros, matrix, (const int64_t[2]){0}), 0, 0};
  inputs[1] = bz_add_dense_view(at, offsets, INTS(items, runs));
  inputs[2] = bz_add_dense_view(at, dense, INTS(items, runs, 1, (int)(terms.size / items / runs)));
  Indexing indexing = {COMBINE_SUM, {{.index = 0}, {.index = 1}}};
  Op scatter = {&prim_add_runs, bz_copy_of_bytes(arena, BYTES_OF(indexing)), op.dtype, matrix,
                .inputs = bz_copy_of_list(arena, (Ints){inputs, COUNT(inputs)})};
  return bz_add_dense_view(at, bz_add_value(at, VALUE_CORE, scatter), op.shape);
}

int bz_lower_overlap_add(const Provenance *at, Op op) {
  const Windows *w = op.attr.data;
  if (!bz_product(op.shape)) return bz_add_element(at, &bz_prim_same, op.dtype, op.shape, op.inputs);
  int batch = op.shape.n - 1;
  int64_t strides[BZ_MAX_RANK];
  bz_dense_strides(op.shape, strides);
  bool has_rows = false, has_repeats = false;
  for (int axis = 0; axis < w->shape.rank; axis++) {
    strides[batch + axis] = w->strides[axis];
    has_rows |= w->strides[axis] == 1;
    has_repeats |= w->strides[axis] == 0 && w->shape.dim[axis] > 1;
  }
  bool suits_loop = has_rows && !has_repeats && !w->offset && !at->p->request->gpu;
  return suits_loop ? add_as_loop(at, op, strides) : add_as_scatter(at, op, strides);
}
