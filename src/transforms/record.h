/* Turns a function into a program, by running it on placeholders. */
#pragma once

#include "graph/program.h"
#include "transforms/transforms.h"

/* These give a reference, or null with the scope failed. The placeholders have the shapes and dtypes of `inputs`. */
Program *bz_record(Scope *s, Function *f, Nodes inputs, bool shapeless, CompileMode mode);
/* The shapeless `general`, for the extents of `inputs`. If it does not hold for them, gives null and leaves the scope
 * alone; `broken` is then the assumption that failed, or null if an op did. */
Program *bz_specialise(Scope *s, const Program *general, Nodes inputs, CompileMode mode, const Assumption **broken);
