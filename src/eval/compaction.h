/* Releases a large array's memory when only small views of it are left. */
#pragma once

#include "graph/scope.h"

/* Returns the same views, each stored as an evaluation would store it, so that small ones are copies. A view that is on
 * loan cannot move; if nothing but `views` shares its buffer, the pages that none of them touches go back to the
 * system. */
Nodes bz_compact_views(Scope *s, Nodes views);
