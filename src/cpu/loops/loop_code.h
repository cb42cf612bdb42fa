/* Calling the code of a plan's loop. */
#pragma once

#include "cpu/jit/code.h"
#include "plan/plan.h"

static inline const Code *bz_code_of(const Loop *loop) { return (const Code *)loop->code; }

/* For a loop that is one rectangle. */
static inline void bz_run_whole(const Loop *loop, Cursor *cursors, char *workspace) {
  const Code *code = bz_code_of(loop);
  code->run(cursors, loop->rank > 1 ? loop->extents[0] : 1, loop->extents[loop->rank - 1], workspace, code);
}
