/* Functions from arrays to arrays, and the transforms that make new ones from them.
 * Lists and the nodes in them belong to the scope. After a failure lists are empty and functions are null. */
#pragma once

#include "graph/scope.h"

typedef struct Function {
  Object object;
  Nodes (*call)(Scope *s, struct Function *self, Nodes inputs);
  /* The function may both capture an array and be given it, which compile otherwise refuses. */
  bool captures_on_purpose;
} Function;

static inline Nodes bz_call(Scope *s, Function *f, Nodes inputs) {
  Nodes outputs = bz_failed(s) ? NO_NODES : f->call(s, f, inputs);
  return bz_failed(s) ? NO_NODES : outputs;
}

/* ---- Derivatives ---- */

typedef struct {
  Nodes values, derivatives;
} Differentiated;

Differentiated bz_jvp(Scope *s, Function *f, Nodes primals, Nodes tangents);
/* As bz_jvp, but the tangents are not checked, and null stands for zero. */
Differentiated bz_jvp_of_some(Scope *s, Function *f, Nodes primals, Nodes tangents);
Differentiated bz_vjp(Scope *s, Function *f, Nodes primals, Nodes cotangents);
/* As bz_vjp, for the chosen primals only. The cotangents are not checked, may be fewer than the outputs, and are null
 * for zero. */
Differentiated bz_vjp_of_some(Scope *s, Function *f, Nodes primals, const bool *chosen, Nodes cotangents);
/* The vjp of a graph that exists already. No trace with an id below `trace` reaches the inputs. */
Nodes bz_pull_back_graph(Scope *s, uint64_t trace, Nodes inputs, Nodes outputs, Nodes cotangents);
Differentiated bz_value_and_grad(Scope *s, Function *f, Nodes inputs, Ints argnums);

/* ---- vmap: trace on one member of the batch, then replace the placeholders with the whole batch ---- */

enum { NOT_MAPPED = -1 };

typedef struct {
  Nodes inputs, outputs;
} Traced;

Traced bz_vmap_trace(Scope *s, Function *f, Nodes inputs, Ints in_axes);
Nodes bz_vmap_replace(Scope *s, Nodes inputs, Traced traced, Ints in_axes, Ints out_axes);

/* ---- Custom rules ---- */

/* A null rule falls back to transforming the function itself. */
typedef struct Rules {
  Object object;
  Nodes (*vjp)(Scope *s, struct Rules *self, Nodes primals, Nodes cotangents, Nodes outputs);
  Nodes (*jvp)(Scope *s, struct Rules *self, Nodes primals, Nodes tangents, Ints argnums);
  /* `out_axes` receives a list in the scope's memory. */
  Nodes (*vmap)(Scope *s, struct Rules *self, Nodes inputs, Ints axes, Ints *out_axes);
  /* Only in imported rules, which have no program: gives the outputs again, from the primals followed by the outputs.
   * Imported rules capture no traced array. Their primals include the captures, and the jvp's end with the outputs. */
  Nodes (*function)(Scope *s, struct Rules *self, Nodes inputs);
} Rules;

/* Each function made below has one reference, the caller's, and adds its own to `f` and `rules`. */
Function *bz_custom_function(Scope *s, Function *f, Rules *rules);
Function *bz_checkpoint(Scope *s, Function *f);

/* ---- Compile ---- */

/* Numbered as mlx_compile_mode is. */
typedef enum { COMPILE_DISABLED, COMPILE_NO_SIMPLIFY, COMPILE_NO_FUSE, COMPILE_ENABLED } CompileMode;

void bz_set_compile_mode(CompileMode mode);
/* The result's cache entries are erased when it is destroyed. */
Function *bz_compile(Scope *s, Function *f, bool shapeless);
/* The result shares cache entries with every function of the same id and constants, and the entries outlive it. */
Function *bz_compile_as(Scope *s, Function *f, uintptr_t id, bool shapeless, Bytes constants);
void bz_compile_erase(uintptr_t id);
void bz_compile_clear(void);
