/* The outline of an exported function, read as docs/export.md says: enough to call it, and to mutate it with care. */
#pragma once

#include "support/files.h"

enum { MOST_AXES = 32, MOST_ARGUMENTS = 32, MOST_FIELDS = 4096 };

/* An array's field is its dtype, and a name's is its length. */
typedef enum { FIELD_ARRAY, FIELD_DTYPE, FIELD_EXTENT, FIELD_FIXED, FIELD_INPUT, FIELD_NAME, FIELD_NUMBER } FieldKind;

typedef struct {
  FieldKind kind;
  size_t at;
  size_t end;      /* Of the whole array or name. */
  size_t elements; /* Of an array. */
} Field;

typedef struct {
  mlx_dtype dtype;
  int rank, shape[MOST_AXES];
  uint32_t fixed;
  Blob keyword; /* Null if it has none. */
} Argument;

/* Of the first signature. If the file is malformed, only the fields mean anything. */
typedef struct {
  Argument arguments[MOST_ARGUMENTS];
  int argument_count; /* Perhaps more than are kept. */
  double largest;     /* The most elements in a value. */
  double work;        /* The elements that a call makes. A while loop counts as one step. */
  Field fields[MOST_FIELDS];
  int field_count;
} Outline;

void read_outline(Outline *outline, Blob file);
