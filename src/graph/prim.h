/* A primitive: how its result is shaped, computed, differentiated and batched. */
#pragma once

#include "graph/routine.h"
#include "graph/scope.h"
#include "kernel/ir.h"

/* One use of a primitive, independent of any node: what the planner reads. `inputs` are indices into the same tape or
 * program. */
typedef struct {
  const Prim *prim;
  Bytes attr;
  Dtype dtype;
  Ints shape, inputs;
  Object *payload;
} Op;

/* Where an array's elements lie within its storage, counted in elements. */
typedef struct {
  int64_t offset;
  int64_t *strides;
} Layout;

typedef enum {
  LOWER_LEAF,     /* Data, or a placeholder for it. */
  LOWER_IDENTITY, /* The value of its first input. */
  LOWER_VIEW,     /* Its first input's storage under another layout, or a dense copy if no layout will do. */
  LOWER_ELEMENT,  /* A term in a loop. */
  LOWER_REDUCE,   /* A term in a loop, with a Reduction as its attribute. */
  LOWER_IOTA,     /* A term in a loop: 0, 1, 2 and so on. */
  LOWER_GATHER,   /* Terms in a loop, with an Indexing as its attribute. The inputs are the array, then its indices. */
  LOWER_RANDOM_BITS, /* A term in a loop, whose body takes a key's two words, a word's number and the count of words. */
  LOWER_CONCATENATE, /* A loop stores each input in its part of the result. The attribute is the axis, as an int. */
  LOWER_OVERLAP_ADD, /* A loop adds each element at its place under the Windows that start its attribute. */
  LOWER_ROUTINE,     /* A hand-written routine of the back end. */
  LOWER_ADAPTIVE,    /* Exists only under a shapeless trace, and becomes other primitives once extents are known. */
  LOWER_CALL,        /* The Program in its payload. With several results it is a tuple. */
  LOWER_FORWARD,     /* A tuple whose results are its last inputs. Its attribute is their number, as an int. */
  LOWER_FLOW,        /* A tuple that runs the programs in its payload: see graph/flow.h. */
  LOWER_RESULT,      /* One result of the tuple that is its input. Its attribute is the result's place, as an int. */
} Lowering;

/* Whether the result is always a new array, and never a view of an input. */
static inline bool bz_makes_array(Lowering lowering) { return lowering >= LOWER_ELEMENT && lowering <= LOWER_ROUTINE; }
/* Whether computing the result again costs much more than storing it would. */
static inline bool bz_is_costly(Lowering lowering) {
  return (lowering >= LOWER_RANDOM_BITS && lowering <= LOWER_ROUTINE) || lowering == LOWER_FLOW;
}

/* A node as a derivative or batching rule sees it. Rules must not read out->inputs, which an evaluation may drop. */
typedef struct {
  Node *out;
  Nodes in;
  Object *payload;
  const bool *varies; /* For a rule that gives all its cotangents at once: which inputs want a cotangent. */
} Site;

/* The rules of a tuple, which is a node with several results. Each rule reads one list and fills in another; null
 * stands for a zero derivative, or for an input that is not mapped. */
typedef struct {
  void (*jvp)(Scope *s, const Site *at, Nodes tangents, Nodes result_tangents);
  void (*vjp)(Scope *s, const Site *at, Nodes result_cotangents, Nodes cotangents);
  void (*vmap)(Scope *s, const Site *at, Nodes batched, Nodes results);
  Nodes (*rebuild)(Scope *s, const Op *op, Nodes in); /* The same op on other inputs. Not for LOWER_FORWARD. */
  bool replaces_ops; /* LOWER_FORWARD: its jvp never reads the tangents of the inputs that it forwards. */
} TupleRules;

/* One run of a ROUTINE_ON_HOST. The outputs are dense, and not all empty. */
typedef struct {
  Bytes attr;
  Object *payload; /* Only a primitive without inputs, which compile folds, may have one. */
  Tensor in[4], out[3];
} HostCall;

typedef struct {
  Dtype dtype;
  Shape shape;
} ArrayType;

enum { MOST_DYNAMIC_INPUTS = 8 };

struct Prim {
  const char *name;
  Lowering lowering;

  /* Checks the inputs and works out the extents, or fails the scope. It alone may read extents without pinning them:
   * a shapeless trace runs it again for each new input shape. */
  void (*shape)(Scope *s, Nodes in, const void *attr, Shape *out);

  bool (*view)(const Op *op, Ints in_shape, Layout in, Layout *out); /* LOWER_VIEW; false asks for the copy. */
  Body *body;                                                        /* LOWER_ELEMENT and LOWER_RANDOM_BITS */
  int cost;                                                          /* Of the body: about how many instructions. */
  Routine routine;                                                   /* LOWER_ROUTINE */
  Error *(*call_host)(const HostCall *work); /* ROUTINE_ON_HOST: calls a library, such as LAPACK, or reads a file. */
  bool updates;         /* LOWER_ROUTINE: the result is its first input with changes, and may take over its storage. */
  bool has_effect;      /* LOWER_ROUTINE: it communicates, so it must run even if nothing reads it, and never twice. */
  bool may_block;       /* ROUTINE_ON_HOST: it may wait for a device or for the host, without limit. */
  bool loads;           /* ROUTINE_ON_HOST: it reads a file, so its result is likely to last, and to be read often. */
  bool dynamic_extents; /* LOWER_ROUTINE: a plan may give it inputs with other extents at each run, the first aside. */
  bool compacts;        /* LOWER_VIEW: a stored result must keep no more memory alive than its own elements take. */
  bool has_spans;       /* Its attribute is a Span for each axis. */
  /* Makes a LOWER_ROUTINE a tuple, whose attribute starts with the number of its results. Gives the type of one, from
   * that of the first input. */
  ArrayType (*result_type)(const void *attr, Dtype dtype, Ints shape, int index);
  Node *(*resolve)(Scope *s, const Op *op, Nodes in); /* LOWER_ADAPTIVE */

  /* Null stands for zero, among the tangents and as a result. Without these or `decompose` there is no derivative. */
  Node *(*jvp)(Scope *s, const Site *at, Node *const *tangents);
  Node *(*vjp)(Scope *s, const Site *at, Node *cotangent, int arg);
  /* In place of `vjp`, if the inputs' cotangents have work in common: fills in those that `at->varies` asks for. */
  void (*vjp_all)(Scope *s, const Site *at, Node *cotangent, Nodes cotangents);
  /* Optional, for a primitive that reads part of its first input: adds the cotangent to that part of `total`. A loop
   * over parts then updates one array in place, where vjp would make a whole one for each. */
  Node *(*add_vjp)(Scope *s, const Site *at, Node *cotangent, Node *total);
  /* Receives and returns the batch on axis 0. Null stands for an input that is not mapped. */
  Node *(*vmap)(Scope *s, const Site *at, Node *const *batched);
  /* Builds the same result from other ops. It is used in place of whichever of jvp, vjp and vmap are missing. */
  Node *(*decompose)(Scope *s, const Op *op, Nodes in);
  const TupleRules *tuple;
};

/* Merges a set of axes, and leaves them with extent 1. */
typedef struct {
  Combine combine;
  uint32_t axes;
} Reduction;

extern const Prim bz_prim_data, bz_prim_placeholder, bz_prim_result;

/* The attribute of a node or an op, as the type that its primitive gave it. */
#define ATTR(type, owner) (*(const type *)(owner)->attr.data)

/* A node that no shape rule describes: a placeholder, a call, a tuple or a result. Adds a reference to `payload`. */
Node *bz_shaped_node(Scope *s, const Prim *prim, Dtype dtype, Ints shape, Nodes inputs, Bytes attr, void *payload);
Node *bz_result(Scope *s, Node *tuple, int place, Dtype dtype, Ints shape);
/* Adds a routine that has a `result_type`, and gives its results. Its inputs' extents have been pinned. */
Nodes bz_tuple(Scope *s, const Prim *prim, Nodes inputs, Bytes attr);
/* Adds a LOWER_FORWARD tuple, and gives its results. */
Nodes bz_forward(Scope *s, const Prim *prim, Nodes inputs, Bytes attr, void *payload);
/* Which input of a LOWER_FORWARD tuple is its result `place`. */
static inline int bz_forwarded_input(const Node *tuple, int input_count, int place) {
  return input_count - ATTR(int, tuple) + place;
}
