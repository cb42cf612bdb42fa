/* Exported functions in memory, in the terms of the file format that docs/export.md describes. */
#pragma once

#include "graph/registry.h"
#include "io/formats.h"
#include "transforms/transforms.h"

/* The dtype and shape that a value had when it was traced. */
typedef struct {
  Ints shape;
  Dtype dtype;
  uint32_t fixed; /* The axes whose extents the trace assumed. */
} ValueType;

typedef struct {
  const Registered *op;
  Ints inputs;
  const double *numbers; /* The op's settings: see graph/registry.h. */
  int number_count;
  struct Signature *bodies; /* As many as the op has. Each takes the op's inputs, and has no constants. */
  struct StoredRule *rules; /* Of a custom function. */
  int rule_count;
} StoredOp;

/* One trace of a function. Its values are numbered in this order: the arguments, the global random key if `draws`, the
 * constants, and the results of each op. */
typedef struct Signature {
  struct Signature *next;
  const char **keywords; /* Ascending. They name the last arguments. */
  int keyword_count, argument_count;
  bool draws;      /* The function uses the global random key, and its last output is the next key. */
  Nodes constants; /* Each broadcasts to its value's shape. */
  ValueType *types;
  int value_count;
  StoredOp *ops;
  int op_count;
  Ints outputs;
} Signature;

/* Numbered as in the file. RULE_LONE_JVP + i is the jvp when only argument i has a tangent. */
enum { RULE_FUNCTION, RULE_VJP, RULE_JVP, RULE_LONE_JVP };

typedef struct StoredRule {
  int kind;
  const char *refusal; /* Null, or why there is no trace. */
  Signature trace;     /* Takes the op's inputs, and then any cotangents or tangents. */
} StoredRule;

static inline int bz_first_constant(const Signature *t) { return t->argument_count + t->draws; }

/* The arguments of one call. */
typedef struct {
  Nodes arrays;
  const char **keywords; /* As in a Signature. */
  int keyword_count;
} CallArguments;

/* Whether the call matches the signature. Pins the extents that it compares, so that an enclosing shapeless trace does
 * not reuse the answer for other extents. */
bool bz_accepts(Scope *s, const Signature *t, CallArguments call);
/* Moves keyword arguments to the places of arguments that were exported by position, if their types leave no doubt
 * which is which. Otherwise gives the call unchanged. `all` is the file's first signature. */
CallArguments bz_place_keywords(Scope *s, const Signature *all, const Signature *t, CallArguments call);
/* For messages: "[float32 (2,3), 'scale': int32 ()]". */
const char *bz_call_text(Scope *s, CallArguments call);
const char *bz_signature_text(Scope *s, const Signature *t);

/* Signatures belong to the scope. These give null after a failure. */
Signature *bz_capture(Scope *s, Function *f, CallArguments call, bool shapeless);
Signature *bz_read_signatures(Scope *s, Source *source, const char **metadata); /* Validates them in full. */
void bz_write_signatures(Scope *s, Sink *sink, const Signature *first, const char *metadata);

/* Builds the trace again, on arguments that it accepts. Fails the scope if an assumption does not hold for them.
 * `owner` keeps the signature alive, for the rules of its custom functions. */
Nodes bz_rebuild_trace(Scope *s, const Signature *t, Object *owner, Nodes arguments);
/* Gives a reference, or null with the scope failed. */
Rules *bz_stored_rules(Scope *s, const StoredOp *stored, Object *owner);
/* Builds the trace on placeholders, and fails the scope unless each value has its recorded type. */
void bz_check_trace(Scope *s, const Signature *t);

/* The file's first bytes. As in PNG, they reveal a transfer that has changed line ends or high bits. */
#define EXPORT_MAGIC \
  "\x89"             \
  "BZF\r\n\x1a\n"
/* Every version is read, and the newest is written. */
enum { FIRST_VERSION = 1, VERSION_WITH_BODIES = 2, VERSION_WITH_RULES = 3, NEWEST_VERSION = 3 };
/* How deep bodies and rules may nest. The format limits this, to bound the stack and how often tracing visits an op. */
enum { DEEPEST_NESTING = 32 };
