/* Strings from users and from files: counted strings that keep zero bytes, and quoting for messages. */
#pragma once

#include "graph/scope.h"

/* A counted string, which may contain zero bytes. A terminating zero follows it. */
typedef struct {
  const char *data;
  size_t size;
} String;

/* Null gives an empty text. */
static inline String bz_text(const char *string) { return string ? (String){string, strlen(string)} : (String){"", 0}; }
static inline bool bz_holds_zero(String text) { return memchr(text.data, 0, text.size); }
/* Bytewise, with the sign that strcmp would give. */
int bz_compare_texts(String a, String b);
static inline bool bz_text_is(String text, const char *string) { return bz_compare_texts(text, bz_text(string)) == 0; }
/* A copy that lasts as long as the scope, or an empty text on failure. */
String bz_copy_text(Scope *s, const char *data, size_t size);

bool bz_is_utf8(String text);
static inline bool bz_continues_character(char byte) { return (byte & 0xc0) == 0x80; }

/* As sprintf, into the scope's memory. Gives "" on failure. */
const char *bz_format(Scope *s, const char *format, ...) BZ_PRINTF(2, 3);
/* `text` on one line of valid UTF-8: control characters and stray bytes are written as \xNN. */
const char *bz_printable(Scope *s, const char *text);
/* For messages: printable, in quotes, and with its middle cut out if it is very long. */
const char *bz_quoted_text(Scope *s, String text);
static inline const char *bz_quoted(Scope *s, const char *string) { return bz_quoted_text(s, bz_text(string)); }
