#include "outline.h"

enum { HEADER_BYTES = 12, DEEPEST_NESTING = 40, COST_OF_A_VALUE = 16 };

/* Past the end of the file, words are 0. */
typedef struct {
  Outline *outline;
  Blob file;
  size_t at;
} Walk;

static size_t left(const Walk *w) { return w->file.size - w->at; }

static Blob take(Walk *w, double size) {
  Blob part = {w->file.data + w->at, size < (double)left(w) ? (size_t)size : left(w)};
  w->at += part.size;
  return part;
}

static uint32_t word(Walk *w) {
  uint32_t value = 0;
  Blob part = take(w, sizeof value);
  memcpy(&value, part.data, part.size);
  return value;
}

static Blob text(Walk *w) { return take(w, word(w)); }

/* Notes what began at `at` and has just been read, unless the file may have ended in it. */
static void note(Walk *w, FieldKind kind, size_t at, size_t elements) {
  Outline *o = w->outline;
  if (o->field_count < MOST_FIELDS && left(w)) o->fields[o->field_count++] = (Field){kind, at, w->at, elements};
}

static uint32_t field(Walk *w, FieldKind kind) {
  size_t at = w->at;
  uint32_t value = word(w);
  note(w, kind, at, 0);
  return value;
}

#define FOR_EACH_ITEM(w, i) for (uint32_t i = 0, count = word(w); i < count && left(w); i++)

/* Gives the number of elements. */
static double read_type(Walk *w, Argument *type) {
  type->dtype = field(w, FIELD_DTYPE) % DTYPE_COUNT;
  type->rank = 0;
  double size = 1;
  FOR_EACH_ITEM(w, axis) {
    uint32_t extent = field(w, FIELD_EXTENT);
    if (axis < MOST_AXES) type->shape[type->rank++] = (int)extent;
    size *= extent;
  }
  return size;
}

static void read_inputs(Walk *w) { FOR_EACH_ITEM(w, i) field(w, FIELD_INPUT); }

static double read_graph(Walk *w, int depth);
static double read_signature(Walk *w, int depth);

static double read_rules(Walk *w, int depth) {
  double work = 0;
  FOR_EACH_ITEM(w, i) {
    field(w, FIELD_INPUT); /* Its kind, which is as small a number. */
    if (!text(w).size) work += read_signature(w, depth);
  }
  return work;
}

/* Gives the work of its bodies or rules. A scan is taken to be as long as `longest`, if that is more than it says. */
static double read_op(Walk *w, int depth, double longest) {
  size_t at = w->at;
  Blob name = text(w);
  note(w, FIELD_NAME, at, 0);
  read_inputs(w);
  FOR_EACH_ITEM(w, i) {
    double number = 0;
    Blob part = take(w, sizeof number);
    note(w, FIELD_NUMBER, w->at - part.size, 0);
    memcpy(&number, part.data, part.size);
    longest = fmax(longest, number);
  }
  if (depth > DEEPEST_NESTING) return INFINITY;
  if (blobs_equal(name, (Blob)BLOB("while_loop"))) return read_graph(w, depth + 1);
  if (blobs_equal(name, (Blob)BLOB("scan_loop"))) return read_graph(w, depth + 1) * longest;
  if (blobs_equal(name, (Blob)BLOB("custom_function"))) return read_rules(w, depth + 1);
  double work = 0;
  for (int body = 0; body < 2 && blobs_equal(name, (Blob)BLOB("cond")); body++) work += read_graph(w, depth + 1);
  return work;
}

/* Gives its work. */
static double read_graph(Walk *w, int depth) {
  double work = 1, longest = 1;
  FOR_EACH_ITEM(w, i) {
    Argument other, *type = depth == 0 && i < MOST_ARGUMENTS ? &w->outline->arguments[i] : &other;
    double size = read_type(w, type);
    type->fixed = field(w, FIELD_FIXED);
    w->outline->largest = fmax(w->outline->largest, size);
    work += size + COST_OF_A_VALUE;
    if (type->rank) longest = fmax(longest, type->shape[0]);
  }
  FOR_EACH_ITEM(w, i) work += read_op(w, depth, longest);
  read_inputs(w);
  return work;
}

/* Its type cannot change without its data, so it is one field. */
static void read_array(Walk *w) {
  size_t at = w->at;
  int noted = w->outline->field_count;
  Argument type;
  double size = read_type(w, &type);
  w->outline->field_count = noted;
  Blob data = take(w, size * (double)dtypes[type.dtype].size);
  note(w, FIELD_ARRAY, at, data.size / dtypes[type.dtype].size);
}

/* Gives its work. */
static double read_signature(Walk *w, int depth) {
  uint32_t arguments = word(w);
  if (depth == 0) w->outline->argument_count = (int)arguments;
  FOR_EACH_ITEM(w, i) {
    Blob keyword = text(w);
    if (depth == 0 && arguments - count + i < MOST_ARGUMENTS)
      w->outline->arguments[arguments - count + i].keyword = keyword;
  }
  word(w); /* Whether it draws. */
  FOR_EACH_ITEM(w, constant) {
    word(w);
    take(w, 4.0 * word(w));
  }
  return read_graph(w, depth);
}

void read_outline(Outline *outline, Blob file) {
  memset(outline->arguments, 0, sizeof outline->arguments);
  outline->largest = outline->field_count = 0;
  Walk w = {outline, file, 0};
  take(&w, HEADER_BYTES);
  FOR_EACH_ITEM(&w, i) read_array(&w);
  word(&w); /* The number of signatures. */
  outline->work = read_signature(&w, 0);
}
