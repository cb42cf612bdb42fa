/* A blind change to an exported function seldom passes the check of every value's type, so most changes are made field
 * by field. */
#include "outline.h"

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room);

typedef struct {
  Blob file;
  size_t room;
  Outline outline;
} Mutation;

#define FOR_EACH_FIELD_BACKWARDS(m, f) \
  for (const Field *f = (m)->outline.fields + (m)->outline.field_count; f > (m)->outline.fields && f--;)

static int telling_integer(void) {
  static const int edges[] = {-1,        -2,       0, 0, 16, 17, 32, 33, 64, 130, 65536, 1 << 30, INT32_MAX - 1,
                              INT32_MAX, INT32_MIN};
  return random_below(2) ? random_below(9) : edges[random_below(COUNT(edges))];
}

static double read_field(const Mutation *m, Field field) {
  double number;
  int word;
  if (field.kind == FIELD_NUMBER) return *(double *)memcpy(&number, m->file.data + field.at, sizeof number);
  return *(int *)memcpy(&word, m->file.data + field.at, sizeof word);
}

static void write_field(Mutation *m, Field field, int value) {
  if (field.kind == FIELD_NUMBER)
    memcpy(m->file.data + field.at, &(double){value}, sizeof(double));
  else
    memcpy(m->file.data + field.at, &value, sizeof value);
}

/* Gives the last `old` bytes of the field room for `new`, and moves the fields after it. Null if the file is full. */
static char *resize(Mutation *m, Field field, size_t old, size_t new) {
  if (m->file.size - old + new > m->room) return NULL;
  char *start = m->file.data + field.end - old;
  memmove(start + new, start + old, m->file.size - field.end);
  m->file.size += new - old;
  return start;
}

static void change_all(Mutation *m, FieldKind kind, double old, int value) {
  FOR_EACH_FIELD_BACKWARDS(m, f)
  if (f->kind == kind && read_field(m, *f) == old) write_field(m, *f, value);
}

/* Numbers often repeat extents, so they may follow. */
static void change_extent(Mutation *m, double old, int value) {
  change_all(m, FIELD_EXTENT, old, value);
  if (random_below(2)) change_all(m, FIELD_NUMBER, old, value);
}

static void change_dtype(Mutation *m, mlx_dtype old, mlx_dtype new) {
  change_all(m, FIELD_DTYPE, old, new);
  FOR_EACH_FIELD_BACKWARDS(m, f) {
    if (f->kind != FIELD_ARRAY || read_field(m, *f) != old) continue;
    char *data = resize(m, *f, f->elements * dtypes[old].size, f->elements * dtypes[new].size);
    if (!data) continue;
    write_field(m, *f, new);
    max_align_t one;
    store_element(new, &one, 0, 1);
    for (size_t i = 0; i < f->elements; i++) memcpy(data + i * dtypes[new].size, &one, dtypes[new].size);
  }
}

/* Gives an op the name of an op in some earlier input. */
static void change_name(Mutation *m, Field field) {
  static struct Name {
    size_t size;
    char bytes[32];
  } names[256];
  struct Name old = {field.end - field.at, {0}}, *slot = &names[random_below(COUNT(names))], new = *slot;
  if (old.size > sizeof old.bytes) return;
  memcpy(old.bytes, m->file.data + field.at, old.size);
  *slot = old;
  char *place = new.size ? resize(m, field, old.size, new.size) : NULL;
  if (place) memcpy(place, new.bytes, new.size);
}

static void change(Mutation *m, Field field) {
  double old = read_field(m, field);
  switch (field.kind) {
  case FIELD_ARRAY:
  case FIELD_DTYPE: change_dtype(m, (uint32_t)(int)old % DTYPE_COUNT, random_below(DTYPE_COUNT)); break;
  case FIELD_EXTENT: change_extent(m, old, telling_integer() & INT32_MAX); break;
  case FIELD_FIXED: change_all(m, FIELD_FIXED, old, 0); break;
  case FIELD_INPUT: write_field(m, field, random_below((int)fmin(fabs(old), 999) + 2)); break;
  case FIELD_NAME: change_name(m, field); break;
  case FIELD_NUMBER: write_field(m, field, telling_integer()); break;
  }
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed) {
  static Mutation m;
  m.file = (Blob){(char *)data, size};
  m.room = room;
  seed_samples(seed);
  read_outline(&m.outline, m.file);
  if (m.outline.field_count == 0 || random_below(4) == 0) return LLVMFuzzerMutate(data, size, room);
  if (random_below(3) == 0) data[size - sizeof(uint32_t)] = (uint8_t)random_word(); /* How it is called. */
  change(&m, m.outline.fields[random_below(m.outline.field_count)]);
  return m.file.size;
}
