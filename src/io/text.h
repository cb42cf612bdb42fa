/* Text from users and from files, made safe to show. */
#pragma once

#include "graph/scope.h"

bool bz_is_utf8(const char *text);
static inline bool bz_continues_character(char byte) { return (byte & 0xc0) == 0x80; }

/* A copy that lasts as long as the scope, or "" on failure. */
const char *bz_format(Scope *s, const char *format, ...) BZ_PRINTF(2, 3);
/* `text` on one line of valid UTF-8: control characters and stray bytes are written as \xNN. */
const char *bz_printable(Scope *s, const char *text);
/* For messages: printable, in quotes, and without its middle if it is long enough to crowd out the cause. */
const char *bz_quoted(Scope *s, const char *text);
