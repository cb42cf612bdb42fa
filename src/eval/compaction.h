/* Letting go of a large array's memory when only small views of it are left. */
#pragma once

#include "graph/scope.h"

/* Gives the views again, with the memory of their own that an evaluation would give them. One that is on loan cannot
 * move. If these are all that share its buffer, the pages that none of them touches go back to the system. */
Nodes bz_compact_views(Scope *s, Nodes views);
