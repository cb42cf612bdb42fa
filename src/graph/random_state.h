/* Each thread's global random key. Compile and checkpoint swap the key, to trace or to repeat a function's draws. */
#pragma once

#include "graph/scope.h"

Node *bz_random_key(Scope *s, uint64_t seed);
/* The current key, kept alive by the scope. Seeded from the clock on first use. */
Node *bz_random_state(Scope *s);
/* Takes effect even in a failed scope, so that a key can always be put back; the poison node is ignored. */
void bz_set_random_state(Scope *s, Node *key);
