#include "graph/build.h"

#include "graph/open_extents.h"
#include "graph/registry.h"
#include "graph/trace.h"

#include <string.h>

/* Small enough that the sum of two arrays' sizes in bytes fits an int64_t. */
static const int64_t largest_size = (int64_t)1 << 56;

const Prim bz_prim_data = {.name = "data", .lowering = LOWER_LEAF};
const Prim bz_prim_placeholder = {.name = "placeholder", .lowering = LOWER_LEAF};
const Prim bz_prim_result = {.name = "result", .lowering = LOWER_RESULT};
REGISTER(bz_prim_data, .unsaved = "it is stored as a constant");
REGISTER(bz_prim_placeholder, .unsaved = "it is stored as an argument");
REGISTER(bz_prim_result, .unsaved = "it is stored with its tuple");

Loans bz_loans;

static void inherit(Node *x, Nodes inputs) {
  Trace *outermost = NULL;
  for (int i = 0; i < inputs.n; i++) {
    Node *input = x->inputs.v[i] = bz_retain(inputs.v[i]);
    x->flags |= input->flags;
    x->newest_trace = MAX(x->newest_trace, input->newest_trace);
    Trace *trace = input->trace;
    if (trace && trace->active && (!outermost || trace->id < outermost->id)) outermost = trace;
  }
  x->trace = bz_ref(outermost);
}

static void pin_all(Scope *s, Node *x) {
  for (int axis = 0; bz_may_resize(x) && axis < x->rank; axis++) bz_pin(s, x, axis);
}

/* A mapped or symbolic node is discarded once it has been rebuilt, so a shapeless trace's pin on it would be lost. All
 * its inputs' extents are pinned instead. Batching rules cannot handle open extents either. */
static void pin_inputs_if_rebuilt(Scope *s, Node *x) {
  unsigned closed = x->flags & NODE_MAPPED     ? NODE_SHAPELESS | NODE_OPEN_EXTENT
                    : x->flags & NODE_SYMBOLIC ? NODE_SHAPELESS
                                               : 0;
  for (int i = 0; (x->flags & closed) && i < x->inputs.n; i++)
    if (x->inputs.v[i]->flags & closed) pin_all(s, x->inputs.v[i]);
  x->flags &= ~closed;
}

Node *bz_shaped_node(Scope *s, const Prim *prim, Dtype dtype, Ints shape, Nodes inputs, Bytes attr, void *payload) {
  if (!bz_check_shape(s, shape)) return bz_poison();
  Node *x = bz_node_alloc(prim, dtype, shape, inputs.n, attr);
  if (x) {
    inherit(x, inputs);
    pin_inputs_if_rebuilt(s, x);
    bz_add_to_regions(x);
    x->payload = bz_ref(payload);
    x->on_gpu = s->on_gpu;
  }
  x = bz_own(s, x);
  if (!bz_loans.count || bz_failed(s)) return x;
  bz_loans.on_new_op(s, x);
  return bz_failed(s) ? bz_poison() : x;
}

Node *bz_node(Scope *s, const Prim *prim, Dtype dtype, Nodes inputs, Bytes attr) {
  if (bz_failed(s)) return bz_poison();
  Shape shape;
  shape.rank = 0;
  prim->shape(s, inputs, attr.data, &shape);
  if (bz_failed(s)) return bz_hide_sample_extents(s, prim, inputs, attr);
  Node *x = bz_shaped_node(s, prim, dtype, bz_ints(&shape), inputs, attr, NULL);
  return x->flags & NODE_OPEN_EXTENT ? bz_infer_second_shape(s, x) : x;
}

Node *bz_result(Scope *s, Node *tuple, int place, Dtype dtype, Ints shape) {
  return bz_shaped_node(s, &bz_prim_result, dtype, shape, NODES(tuple), BYTES_OF(place), NULL);
}

Nodes bz_tuple(Scope *s, const Prim *prim, Nodes inputs, Bytes attr) {
  Node *tuple = bz_shaped_node(s, prim, BZ_BOOL, NO_INTS, inputs, attr, NULL);
  Nodes results = bz_nodes(s, *(const int *)attr.data);
  for (int i = 0; i < results.n; i++) {
    ArrayType type = prim->result_type(attr.data, inputs.v[0]->dtype, bz_extents(inputs.v[0]), i);
    results.v[i] = bz_result(s, tuple, i, type.dtype, bz_ints(&type.shape));
  }
  return bz_failed(s) ? NO_NODES : results;
}

Nodes bz_forward(Scope *s, const Prim *prim, Nodes inputs, Bytes attr, void *payload) {
  Node *tuple = bz_shaped_node(s, prim, BZ_BOOL, NO_INTS, inputs, attr, payload);
  Nodes results = bz_nodes(s, *(const int *)attr.data);
  for (int i = 0; i < results.n; i++) {
    const Node *x = inputs.v[inputs.n - results.n + i];
    results.v[i] = bz_with_second_shape(s, bz_result(s, tuple, i, x->dtype, bz_extents(x)), bz_second_extents(x));
  }
  return bz_failed(s) ? NO_NODES : results;
}

static Node *unbound_leaf(Scope *s, Dtype dtype, Ints shape) {
  return bz_shaped_node(s, &bz_prim_data, dtype, shape, NO_NODES, NO_BYTES, NULL);
}

static Node *bind(Scope *s, Node *x, Buffer *buffer) {
  if (!buffer) return bz_fail_as(s, ERROR_MEMORY, "out of memory for an array of shape %s", bz_shape_text(s, x));
  bz_node_bind(x, buffer, buffer->data, NULL);
  bz_unref(buffer);
  return x;
}

Node *bz_new_array(Scope *s, Dtype dtype, Ints shape) {
  Node *x = unbound_leaf(s, dtype, shape);
  return bz_failed(s) ? x : bind(s, x, bz_buffer_new(bz_byte_count(x)));
}

Node *bz_from_data(Scope *s, Dtype dtype, Ints shape, const void *data) {
  Node *x = bz_new_array(s, dtype, shape);
  if (!bz_failed(s) && x->size) memcpy(x->data, data, bz_byte_count(x));
  return x;
}

Node *bz_from_managed(Scope *s, Dtype dtype, Ints shape, void *data, void (*release)(void *), void *payload) {
  static max_align_t nothing; /* Evaluated data is never null, even when there is none. */
  Node *x = unbound_leaf(s, dtype, shape);
  if (bz_failed(s)) return x;
  if ((uintptr_t)data % (uintptr_t)(dtype == BZ_C64 ? 4 : bz_itemsize(dtype)) == 0)
    return bind(s, x, bz_buffer_adopt(data ? data : &nothing, bz_byte_count(x), release, payload));
  /* Cores load whole elements, so misaligned memory is copied. */
  x = bz_from_data(s, dtype, shape, data);
  if (!bz_failed(s) && release) release(payload);
  return x;
}

Node *bz_leaf_in(Scope *s, const Node *like, Buffer *buffer, char *data) {
  Node *x = unbound_leaf(s, like->dtype, bz_extents(like));
  if (!bz_failed(s)) bz_node_bind(x, buffer, data, like->strides);
  return x;
}

Node *bz_scalar(Scope *s, Dtype dtype, double value) {
  uint64_t item = 0;
  bz_write_double(&item, dtype, value);
  return bz_from_data(s, dtype, NO_INTS, &item);
}

Node *bz_int_scalar(Scope *s, Dtype dtype, int64_t value) {
  uint64_t item = 0;
  bz_write_int(&item, dtype, value);
  return bz_from_data(s, dtype, NO_INTS, &item);
}

int bz_dim(Scope *s, Node *x, int axis) {
  axis = bz_axis(s, axis, x->rank);
  if (bz_failed(s)) return 1;
  bz_pin(s, x, axis);
  return x->extents[axis];
}

Shape bz_shape(Scope *s, Node *x) {
  pin_all(s, x);
  return bz_shape_from(bz_extents(x));
}

int64_t bz_size(Scope *s, Node *x) {
  pin_all(s, x);
  return x->size;
}

bool bz_check_rank(Scope *s, int rank) {
  if (rank < 0 || rank > BZ_MAX_RANK) bz_fail(s, "an array has 0 to %d axes, got %d", BZ_MAX_RANK, rank);
  return !bz_failed(s);
}

static bool reject_extent(Scope *s, Ints shape, int extent) {
  if (extent < 0) bz_fail(s, "negative extent %d in shape %s", extent, bz_ints_text(s, shape));
  bz_fail(s, "shape %s has too many elements", bz_ints_text(s, shape));
  return false;
}

bool bz_check_shape(Scope *s, Ints shape) {
  if (!bz_check_rank(s, shape.n)) return false;
  int64_t size = 1; /* Zeros are skipped, so that no product of some of the extents can overflow either. */
  for (int i = 0; i < shape.n; i++)
    if (shape.v[i] < 0 || __builtin_mul_overflow(size, MAX(shape.v[i], 1), &size) || size > largest_size)
      return reject_extent(s, shape, shape.v[i]);
  return true;
}

int bz_axis(Scope *s, int axis, int rank) {
  if (axis < -rank || axis >= rank)
    bz_fail_as(s, ERROR_INDEX, "axis %d is out of range for an array with %d axes", axis, rank);
  if (!bz_check_rank(s, rank)) return 0;
  return axis < 0 ? axis + rank : axis;
}

uint32_t bz_axes(Scope *s, Ints axes, int rank) {
  uint32_t set = 0;
  for (int i = 0; i < axes.n && !bz_failed(s); i++) {
    int axis = bz_axis(s, axes.v[i], rank);
    if (bz_has_axis(set, axis)) bz_fail(s, "axis %d is repeated in %s", axes.v[i], bz_ints_text(s, axes));
    set |= 1u << axis;
  }
  return bz_failed(s) ? 0 : set;
}

Shape bz_axis_range(int first, int end) {
  Shape axes = {0};
  for (int axis = first; axis < end && axes.rank < BZ_MAX_RANK; axis++) axes.dim[axes.rank++] = axis;
  return axes;
}

Shape bz_axis_list(uint32_t axes) {
  Shape list = {0};
  for (; axes; axes &= axes - 1) list.dim[list.rank++] = __builtin_ctz(axes);
  return list;
}

void bz_shape_insert(Scope *s, Shape *shape, int place, int value) {
  if (!bz_check_rank(s, shape->rank + 1)) return;
  for (int i = shape->rank++; i > place; i--) shape->dim[i] = shape->dim[i - 1];
  shape->dim[place] = value;
}
