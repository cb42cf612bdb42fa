/* Parses JSON into a tree, which belongs to a scope. */
#pragma once

#include "io/text.h"

typedef enum { JSON_NULL, JSON_BOOL, JSON_NUMBER, JSON_STRING, JSON_ARRAY, JSON_OBJECT } JsonKind;

typedef struct Json {
  JsonKind kind;
  int count; /* Of an array's items, or of an object's members. */
  struct Json *first, *next;
  String key;    /* Of a member. */
  bool shadowed; /* A later member has the same key. */
  String text;   /* A string's value, or a number as it is spelled. */
} Json;

/* On failure returns null, and either fails the scope or, if the text is not valid JSON, puts the reason in
 * `problem`. */
const Json *bz_parse_json(Scope *s, String text, const char **problem);
