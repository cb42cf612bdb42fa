#include "io/text.h"

#include <stdio.h>

enum { LONGEST_QUOTE = 240 };

/* The bytes in the character at `text`, or 0 if it is malformed, overlong, a surrogate or beyond Unicode. */
static int character_length(const char *text) {
  static const uint32_t lowest[] = {[2] = 0x80, 0x800, 0x10000};
  unsigned char first = (unsigned char)text[0];
  if (first < 0x80) return 1;
  if (first < 0xc0 || first >= 0xf8) return 0;
  int length = 2 + (first >= 0xe0) + (first >= 0xf0);
  uint32_t code = first & (0x7f >> length);
  for (int i = 1; i < length; i++) {
    if (!bz_continues_character(text[i])) return 0;
    code = code << 6 | (text[i] & 0x3f);
  }
  return code >= lowest[length] && code <= 0x10ffff && (code < 0xd800 || code > 0xdfff) ? length : 0;
}

int bz_compare_texts(String a, String b) {
  int order = memcmp(a.data, b.data, MIN(a.size, b.size));
  return order ? order : (a.size > b.size) - (a.size < b.size);
}

String bz_copy_text(Scope *s, const char *data, size_t size) {
  char *copy = bz_alloc(s, size + 1);
  return copy ? (String){memcpy(copy, data, size), size} : bz_text("");
}

bool bz_is_utf8(String text) {
  for (size_t at = 0, length; at < text.size; at += length)
    if (!(length = (size_t)character_length(text.data + at))) return false;
  return true;
}

const char *bz_format(Scope *s, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  size_t capacity = (size_t)vsnprintf(NULL, 0, format, arguments) + 1;
  va_end(arguments);
  char *text = bz_alloc(s, capacity);
  if (!text) return "";
  va_start(arguments, format);
  vsnprintf(text, capacity, format, arguments);
  va_end(arguments);
  return text;
}

static const char *printable(Scope *s, const char *text, size_t size) {
  char *copy = bz_alloc(s, 4 * size + 1), *to = copy;
  if (!copy) return "";
  for (const char *end = text + size; text < end;) {
    unsigned char first = (unsigned char)*text;
    int length = first < ' ' || first == 0x7f ? 0 : character_length(text);
    to = length ? mempcpy(to, text, (size_t)length) : to + sprintf(to, "\\x%02x", first);
    text += MAX(length, 1);
  }
  return copy;
}

const char *bz_printable(Scope *s, const char *text) { return printable(s, text, strlen(text)); }

const char *bz_quoted_text(Scope *s, String raw) {
  const char *text = printable(s, raw.data, raw.size);
  size_t length = strlen(text);
  if (length <= LONGEST_QUOTE) return bz_format(s, "'%s'", text);
  int head = LONGEST_QUOTE / 4;
  const char *tail = text + length - (LONGEST_QUOTE - head);
  while (bz_continues_character(text[head])) head--;
  while (bz_continues_character(*tail)) tail++;
  return bz_format(s, "'%.*s...%s'", head, text, tail);
}
