/* Turns a function into a program, by running it on placeholders. */
#pragma once

#include "graph/program.h"
#include "transforms/transforms.h"

/* These give a reference, or null with the scope failed. The placeholders have the shapes and dtypes of `inputs`.
 * `pinned` marks each input whose value the function assumed. If it is null, the function may assume none. */
Program *bz_record(Scope *s, Function *f, Nodes inputs, bool shapeless, CompileMode mode, bool *pinned);
/* Specialises a shapeless program to the extents of `inputs`. If one of its assumptions does not hold for them,
 * `broken` receives that assumption, and the result is null even if the scope has not failed. */
Program *bz_specialise(Scope *s, const Program *general, Nodes inputs, CompileMode mode, const Assumption **broken);
