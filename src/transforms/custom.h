/* A call of a custom function, as an exporter sees it. Its inputs are the arguments, any captures, and the outputs. */
#pragma once

#include "graph/prim.h"
#include "transforms/transforms.h"

typedef struct {
  int argument_count, output_count;
  bool has_vjp, has_jvp;
} CustomCall;

/* All zeros if the op is not a custom function with rules. */
CustomCall bz_custom_call(const Op *op);

/* These apply the function or one of its rules to `inputs`, which replace the op's own. The first gives the outputs
 * again. The vjp gives a gradient for each argument. The jvp takes a tangent for each argument in `argnums`, which
 * ascends. */
Nodes bz_custom_outputs(Scope *s, const Op *op, Nodes inputs);
Nodes bz_custom_vjp(Scope *s, const Op *op, Nodes inputs, Nodes cotangents);
Nodes bz_custom_jvp(Scope *s, const Op *op, Nodes inputs, Nodes tangents, Ints argnums);
