/* The text form of an array: array([[1, 2], [3, 4]], dtype=int32), with a line per row. */
#include "capi/call.h"
#include "eval/eval.h"

#include <inttypes.h>
#include <locale.h>
#include <math.h>

static const char opening[] = "array(";

/* A long axis shows this many items at each end. */
enum { EDGE_ITEMS = 3 };

static void print_complex(FILE *out, const char *element) {
  float parts[2];
  memcpy(parts, element, sizeof parts);
  fprintf(out, "%g%c%gj", parts[0], parts[1] < 0 ? '-' : '+', fabsf(parts[1]));
}

static void print_element(FILE *out, const char *element, Dtype dtype) {
  switch (bz_dtypes[dtype].kind) {
  case KIND_BOOL: fputs(*element ? "true" : "false", out); break;
  case KIND_UNSIGNED: fprintf(out, "%" PRIu64, (uint64_t)bz_read_int(element, dtype)); break;
  case KIND_SIGNED: fprintf(out, "%" PRId64, bz_read_int(element, dtype)); break;
  case KIND_FLOAT: fprintf(out, "%g", bz_read_double(element, dtype)); break;
  case KIND_COMPLEX: print_complex(out, element); break;
  }
}

/* A new line starts under the bracket that opened the item before it. */
static void print_separator(FILE *out, const Node *x, int axis) {
  if (axis == x->rank - 1)
    fputs(", ", out);
  else
    fprintf(out, ",\n%*s", (int)strlen(opening) + axis + 1, "");
}

/* Reads through the strides, so that printing a corner of a huge view copies nothing. */
static void print_items(FILE *out, const Node *x, int axis, int64_t offset) {
  if (axis == x->rank) {
    print_element(out, x->data + offset * bz_itemsize(x->dtype), x->dtype);
    return;
  }
  int extent = x->extents[axis];
  fputc('[', out);
  for (int i = 0; i < extent; i++) {
    if (i > 0) print_separator(out, x, axis);
    if (i == EDGE_ITEMS && extent > 2 * EDGE_ITEMS) {
      fputs("...", out);
      i = extent - EDGE_ITEMS - 1;
    } else {
      print_items(out, x, axis + 1, offset + i * x->strides[axis]);
    }
  }
  fputc(']', out);
}

/* The host's locale might write a decimal comma. */
static bool print_array(FILE *out, const Node *x) {
  locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
  if (!plain) return false;
  locale_t previous = uselocale(plain);
  fputs(opening, out);
  print_items(out, x, 0, 0);
  fprintf(out, ", dtype=%s)", bz_dtype_name(x->dtype));
  uselocale(previous);
  freelocale(plain);
  return !ferror(out);
}

typedef struct {
  char *data;
  size_t length;
} TextBuffer;

/* In place of open_memstream, which drops what it has no memory for, and reports no error. */
static ssize_t append(void *cookie, const char *more, size_t size) {
  TextBuffer *text = cookie;
  char *longer = realloc(text->data, text->length + size + 1);
  if (!longer) return 0;
  *(char *)mempcpy(longer + text->length, more, size) = '\0';
  *text = (TextBuffer){longer, text->length + size};
  return (ssize_t)size;
}

/* Null when memory runs out. */
static char *array_text(const Node *x) {
  TextBuffer text = {0};
  FILE *out = fopencookie(&text, "w", (cookie_io_functions_t){.write = append});
  if (!out) return NULL;
  bool printed = print_array(out, x);
  if (fclose(out) == 0 && printed) return text.data;
  free(text.data);
  return NULL;
}

int mlx_array_tostring(mlx_string *str, const mlx_array arr) {
  Scope s = bz_scope(__func__);
  Node *x = bz_arg(&s, arr);
  bz_eval(&s, NODES(x));
  if (!bz_failed(&s)) bz_store_text(&s, str, array_text(x));
  return bz_finish(&s);
}
