/* Parsing JSON safely when memory may run out. */
#pragma once

#include "graph/scope.h"

#include <jansson.h>

/* As json_loadb, with duplicate keys refused. Null after bad syntax, or with the scope failed. The tree must not be
 * changed, and goes to bz_release_json before the scope ends. */
json_t *bz_parse_json(Scope *s, Bytes text, json_error_t *error);
void bz_release_json(Scope *s, json_t *tree);
