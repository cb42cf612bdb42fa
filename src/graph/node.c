#include "graph/node.h"

#include "base/lock.h"
#include "base/recycle.h"
#include "graph/prim.h"
#include "graph/readers.h"

#include <stdlib.h>
#include <string.h>

/* A node and its lists are one allocation, with the most strictly aligned parts first and the extents last. */
Node *bz_node_alloc(const Prim *prim, Dtype dtype, Ints shape, int input_count, Bytes attr) {
  size_t rank = (size_t)shape.n, inputs_size = (size_t)input_count * sizeof(Node *);
  size_t attr_size = (size_t)bz_round_up((int64_t)attr.size, 8);
  size_t bytes = sizeof(Node) + 2 * rank * sizeof(int64_t) + inputs_size + attr_size + (rank + 1) * sizeof(int);
  Node *x = bz_take_block(bytes);
  if (!x) return NULL;
  int64_t *strides = (int64_t *)(x + 1), *dense_strides = strides + rank;
  Node **inputs = (Node **)(dense_strides + rank);
  char *attr_copy = (char *)inputs + inputs_size;
  int *extents = (int *)(attr_copy + attr_size);
  int64_t size = 1;
  for (int i = shape.n - 1; i >= 0; i--) {
    strides[i] = dense_strides[i] = size;
    size *= extents[i] = shape.v[i];
  }
  for (int i = 0; i < input_count; i++) inputs[i] = NULL;
  if (attr.size) memcpy(attr_copy, attr.data, attr.size);
  *x = (Node){.refs = 1,
              .dtype = dtype,
              .rank = shape.n,
              .extents = extents,
              .size = size,
              .dense_strides = (const size_t *)dense_strides,
              .prim = prim,
              .attr = {attr_copy, attr.size},
              .inputs = {inputs, input_count},
              .strides = strides};
  return x;
}

void bz_node_bind(Node *x, Buffer *buffer, char *data, const int64_t *strides) {
  x->buffer = bz_ref(buffer);
  x->data = data;
  if (x->readers) bz_pass_readers_to_buffer(x);
  if (x->frozen) buffer->aliasing.frozen = true;
  for (int i = 0; strides && i < x->rank; i++) x->strides[i] = strides[i];
  atomic_store_explicit(&x->state, NODE_READY, memory_order_release);
}

void bz_freeze(Node *x) {
  bz_lock(LOCK_GRAPH);
  x->frozen = true;
  if (x->buffer) x->buffer->aliasing.frozen = true;
  bz_unlock(LOCK_GRAPH);
}

/* ---- Freeing ---- */

Nodes bz_take_inputs(Node *x) {
  Nodes inputs = x->inputs;
  if (x->edges) bz_unlist_reader(x);
  x->inputs.n = 0;
  return inputs;
}

static void drop(Node *x, Node **dead) {
  if (!x || atomic_fetch_sub_explicit(&x->refs, 1, memory_order_acq_rel) != 1) return;
  x->next_dead = *dead;
  *dead = x;
}

static bool outlived_by_tuple(const Node *x) {
  return x->prim->lowering == LOWER_RESULT && x->inputs.n && x->inputs.v[0]->prim->lowering != LOWER_FORWARD &&
         x->inputs.v[0]->refs > 1;
}

/* A tuple lives as long as any of its lazy results, and must not keep the values of freed results alive meanwhile. If
 * the tuple has not been evaluated, it keeps the freed node as a record of which value to discard, and this returns
 * true. */
static bool drop_result(Node *x, Node **dead) {
  bz_lock(LOCK_GRAPH);
  Node *tuple = bz_take_inputs(x).v[0];
  bool is_noted = !tuple->results.n;
  if (is_noted) {
    x->refs = 1;
    x->dropped_results = tuple->dropped_results;
    tuple->dropped_results = x;
  } else {
    drop(tuple->results.v[ATTR(int, x)], dead);
    tuple->results.v[ATTR(int, x)] = NULL;
  }
  bz_unlock(LOCK_GRAPH);
  drop(tuple, dead);
  return is_noted;
}

/* Dead nodes wait in a list, so that freeing a long chain takes no stack. */
void bz_release(Node *x) {
  Node *dead = NULL;
  drop(x, &dead);
  while (dead) {
    x = dead;
    dead = x->next_dead;
    if (x->edges) { /* Until it is unlisted, another thread may redirect its inputs. */
      bz_lock(LOCK_GRAPH);
      bz_unlist_reader(x);
      bz_unlock(LOCK_GRAPH);
    }
    if (outlived_by_tuple(x) && drop_result(x, &dead)) continue;
    bz_unref(x->payload); /* First, so that an input that the payload also holds is freed by this loop. */
    Nodes inputs = bz_take_inputs(x);
    for (int i = 0; i < inputs.n; i++) drop(inputs.v[i], &dead);
    drop(x->dropped_results, &dead);
    for (int i = 0; i < x->results.n; i++) drop(x->results.v[i], &dead);
    drop(atomic_load_explicit(&x->dense, memory_order_relaxed), &dead);
    drop(x->second_shape, &dead);
    bz_unref(x->buffer);
    bz_unref(x->trace);
    bz_unref(x->error);
    if (x->results.v) free(x->results.v);
    bz_give_block(x, (size_t)((const char *)(x->extents + x->rank + 1) - (const char *)x));
  }
}
