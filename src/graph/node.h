/* A node is an array: at first a primitive applied to inputs, and once evaluated a view of a buffer. */
#pragma once

#include "base/dtype.h"
#include "base/error.h"
#include "base/prefetch.h"
#include "base/shape.h"
#include "memory/mirror.h"

typedef struct Node Node;
typedef struct Prim Prim;
typedef struct Scope Scope;
typedef struct Trace Trace;

/* A borrowed list of nodes. */
typedef struct {
  Node **v;
  int n;
} Nodes;

#define NODES(...) ((Nodes){(Node *[]){__VA_ARGS__}, (int)(sizeof((Node *[]){__VA_ARGS__}) / sizeof(Node *))})
#define NO_NODES ((Nodes){NULL, 0})

/* Sublists. They are clamped to the list's end, so they are safe on the empty list that a failure leaves. */
static inline Nodes bz_first_nodes(Nodes list, int count) { return (Nodes){list.v, MIN(count, list.n)}; }
static inline Nodes bz_nodes_after(Nodes list, int count) {
  return count < list.n ? (Nodes){list.v + count, list.n - count} : NO_NODES;
}
static inline Nodes bz_nodes_at(Nodes list, int first, int count) {
  return bz_first_nodes(bz_nodes_after(list, first), count);
}

typedef enum { NODE_LAZY, NODE_RUNNING, NODE_READY, NODE_FAILED } NodeState;

/* What a node inherits from its inputs. */
enum {
  NODE_ABSTRACT = 1,     /* Depends on a placeholder, so it has no value. */
  NODE_SHAPELESS = 2,    /* Depends on an input of a shapeless trace, so its extents may differ next call. */
  NODE_MAPPED = 4,       /* Depends on a placeholder of vmap. */
  NODE_SYMBOLIC = 8,     /* Depends on a placeholder of the host's, or of a branch's or a loop's body. */
  NODE_OPEN_EXTENT = 16, /* Depends on a placeholder with an open extent: see graph/open_extents.h. */
};

struct Node {
  atomic_int refs;

  /* Fixed at creation. */
  Dtype dtype;
  int rank;
  unsigned flags;
  /* Ops read extents through bz_dim, bz_shape or bz_size, so that a shapeless trace learns what they assumed. */
  const int *extents;
  int64_t size;
  const size_t *dense_strides; /* Row-major, whatever the real layout. */
  const Prim *prim;
  Bytes attr;
  Node *second_shape;    /* If an extent is open, a leaf: see graph/open_extents.h. */
  Trace *trace;          /* The outermost trace that was active on any input. */
  uint64_t newest_trace; /* The highest id of any trace that reaches this node. */

  /* Guarded by LOCK_GRAPH, since evaluation drops the inputs and the payload. */
  Nodes inputs;
  Object *payload;       /* The function or program that the primitive holds. */
  int mark;              /* During a walk, one more than the node's place on the tape. Otherwise 0. */
  bool computed_before;  /* An eval computed this node as an intermediate, and left it lazy. */
  bool to_be_lent;       /* The host is about to borrow its memory, so a small view must not be copied. */
  bool frozen;           /* See bz_freeze. */
  Edge *edges;           /* Null, or one for each input: see graph/readers.h. */
  Edge *readers;         /* Edges from its lazy readers, until its buffer takes them over. */
  Node *dropped_results; /* Of a lazy tuple: the results that were freed, linked by this same field. */

  bool on_gpu; /* The op was requested on a GPU's stream. Fixed at creation. */

  /* Written once, before `state` says so. */
  _Atomic NodeState state;
  Buffer *buffer;
  char *data; /* What a GPU computed is here only once the buffer has been downloaded. */
  int64_t *strides;
  Error *error;
  Nodes results; /* The values of an evaluated tuple, which is a node with several results. */

  _Atomic(Node *) dense;         /* A row-major copy, made when the host asks for the data of a strided view. */
  _Atomic uint64_t async_ticket; /* The number of the latest async eval that has it as an output, or 0. */
  Node *next_dead;
};

static inline Ints bz_extents(const Node *x) { return (Ints){x->extents, x->rank}; }
static inline size_t bz_byte_count(const Node *x) { return (size_t)x->size * (size_t)bz_itemsize(x->dtype); }
/* Whether the node's graph may be built again with other extents. */
static inline bool bz_may_resize(const Node *x) { return x->flags & (NODE_SHAPELESS | NODE_OPEN_EXTENT); }
static inline NodeState bz_state(const Node *x) { return atomic_load_explicit(&x->state, memory_order_acquire); }
static inline bool bz_is_ready(const Node *x) { return bz_state(x) == NODE_READY; }
static inline bool bz_is_readable(const Node *x) { return bz_is_ready(x) && (!x->buffer || bz_is_on_host(x->buffer)); }

/* Prefetches a node, and its inputs and extents if they are short. Running a model's weights through the cache evicts
 * its graph before each pass. */
static inline void bz_prefetch_node(const Node *x) {
  __builtin_prefetch(&x->refs, 1);
  bz_prefetch_bytes((const char *)x + CACHE_LINE, sizeof *x + (size_t)2 * CACHE_LINE);
}

static inline Node *bz_retain(Node *x) {
  atomic_fetch_add_explicit(&x->refs, 1, memory_order_relaxed);
  return x;
}
/* Accepts null. May run a host's destructor, so the caller must hold no lock. */
void bz_release(Node *x);

/* The caller holds LOCK_GRAPH. Gives the inputs of a finished node, whose references pass to the caller. */
Nodes bz_take_inputs(Node *x);

/* A lazy node with one reference, whose inputs are all null. Null when memory runs out. */
Node *bz_node_alloc(const Prim *prim, Dtype dtype, Ints shape, int input_count, Bytes attr);
/* Makes `x` a view of `buffer`, to which it adds a reference. Null strides mean row-major. */
void bz_node_bind(Node *x, Buffer *buffer, char *data, const int64_t *strides);
/* Marks a traced function's constant, evaluated or not, so that a host that asks to write to its memory is given a
 * copy. */
void bz_freeze(Node *x);
