/* Finding kinds, and those that are not handles: numbers, texts, lists and pointers. */
#include "arguments.h"

bool next_part(const char **text, char separator, Sample *part) {
  if (!*text) return false;
  const char *end = strchrnul(*text, separator);
  snprintf(part->text, sizeof part->text, "%.*s", (int)(end - *text), *text);
  *text = *end ? end + 1 : NULL;
  return true;
}

const Kind *find_kind(const char *type, const char *name) {
  const Kind *const tables[] = {array_kinds, plain_kinds, handle_kinds, closure_kinds, NULL};
  for (const Kind *const *table = tables; *table; table++)
    for (const Kind *kind = *table; kind->type; kind++)
      if (is(kind->type, type) && (!kind->names || matches(kind->names, name))) return kind;
  return NULL;
}

/* ---- Lists. Each is allocated exactly, so that a read past its end is seen. ---- */

static bool is_list(const Kind *kind) { return kind->item && !kind->make; }

static void make_list(const Kind *item, Value *list, const char *sample) {
  if (is(sample, "null")) list->count = 2;
  if (is(sample, "null") || !*sample) return;
  bool is_endless = is(sample, "endless");
  if (is_endless) sample = "0";
  size_t count = 1;
  for (const char *c = sample; *c; c++) count += *c == ',';
  list->pointer = malloc(count * item->size);
  list->count = is_endless ? SIZE_MAX : count;
  for (Sample part; !is_endless && next_part(&sample, ',', &part); list->made++) {
    Value value;
    make_value(item, &value, part.text);
    memcpy((char *)list->pointer + list->made * item->size, &value, item->size);
  }
}

static void drop_list(const Kind *item, Value *list) {
  for (int i = 0; i < list->made; i++) {
    Value value = {0};
    memcpy(&value, (char *)list->pointer + i * item->size, item->size);
    drop_value(item, &value);
  }
  free(list->pointer);
}

void make_value(const Kind *kind, Value *value, const char *sample) {
  memset(value, 0, sizeof *value);
  if (is_list(kind))
    make_list(find_kind(kind->item, ""), value, sample);
  else if (!is(sample, "empty") && !is(sample, "null"))
    kind->make(value, sample);
}

void drop_value(const Kind *kind, Value *value) {
  if (is_list(kind))
    drop_list(find_kind(kind->item, ""), value);
  else if (kind->drop)
    kind->drop(value);
}

Value value_of(const char *type, const char *sample) {
  Value value;
  make_value(find_kind(type, ""), &value, sample);
  return value;
}

void drop_as(const char *type, Value value) { drop_value(find_kind(type, ""), &value); }

/* ---- Numbers ---- */

static void make_bool(Value *value, const char *sample) { AS(bool, *value) = is(sample, "true"); }
static void make_int(Value *value, const char *sample) { AS(int, *value) = (int)strtol(sample, NULL, 0); }
static void make_wide(Value *value, const char *sample) { AS(uint64_t, *value) = strtoull(sample, NULL, 0); }
static void make_float(Value *value, const char *sample) { AS(float, *value) = strtof(sample, NULL); }
static void make_double(Value *value, const char *sample) { AS(double, *value) = strtod(sample, NULL); }

/* mlx_optional_dtype is laid out alike. */
static void make_optional_int(Value *value, const char *sample) {
  AS(mlx_optional_int, *value) = (mlx_optional_int){(int)strtol(sample, NULL, 0), true};
}

static void make_optional_float(Value *value, const char *sample) {
  AS(mlx_optional_float, *value) = (mlx_optional_float){strtof(sample, NULL), true};
}

/* ---- Pointers ---- */

static void make_text(Value *value, const char *sample) {
  enum { LONG_TEXT = 5000 };
  value->pointer = is(sample, "long") ? memset(calloc(LONG_TEXT + 1, 1), 'a', LONG_TEXT) : strdup(sample);
}

static void drop_pointer(Value *value) { free(value->pointer); }

/* Zeros, for results that are no handles and for the data of arrays. It outlives any array that adopts it. */
static void make_memory(Value *value, const char *sample) {
  static max_align_t memory[1 << 16];
  value->pointer = (char *)memory + is(sample, "misaligned");
}

static void make_room(Value *value, const char *sample) { value->pointer = calloc(MAX_ITEMS, sizeof(int64_t)); }

static void make_file(Value *value, const char *sample) {
  value->pointer = is(sample, "writable") ? fopen("printed", "w") : fopen("file.npy", "r");
}

static void drop_file(Value *value) {
  if (value->pointer) fclose(value->pointer);
}

static void ignore(void *payload) {}
static bool go_on(void *payload) { return false; }
static int leave_empty(int descriptor, void *payload) { return 0; }
static void ignore_error(const char *message, void *data) {}
static void make_destructor(Value *value, const char *sample) { AS(&ignore, *value) = ignore; }
static void make_stop(Value *value, const char *sample) { AS(&go_on, *value) = go_on; }
static void make_fill(Value *value, const char *sample) { AS(&leave_empty, *value) = leave_empty; }
static void make_handler(Value *value, const char *sample) { AS(&ignore_error, *value) = ignore_error; }

#define INTS "1|0|-1|2|3|4|-2|-3|7|32|33|-77|1073741824|2147483646|2147483647|-2147483647|-2147483648"
#define WIDE "0|1|2|3|-1|-2|2147483648|4294967296|0x4000000000000000|0x7fffffffffffffff|0x8000000000000000"
#define REALS "1|0|-1|2|-2|0.5|7|1e-45|1e-300|3e9|-3e9|1e19|1e39|-1e308|1e308|inf|-inf|nan"
#define DTYPES "10|0|1|2|3|4|5|6|7|8|9|11|12|13|14|-1|2147483647|-2147483648"
#define ODD_TEXTS "|null|long|\xff\n\"\\"
#define ONES_8 "1,1,1,1,1,1,1,1"
#define ONES_32 ONES_8 "," ONES_8 "," ONES_8 "," ONES_8
#define INT_LISTS                                                                                                     \
  "0||1|-1|2|4|0,1|1,0|0,0|1,1|2,2|4,4|-1,-1|-2,-1|0,1,2|1,1,1|2,2,2|0,2147483647|2147483647,0,2147483647|"           \
  "2147483647,2147483647|2147483647,2147483647,2147483647|-2147483648,-2147483648|" ONES_32 "|" ONES_32 ",1|" ONES_32 \
  "," ONES_32 ",1|null|endless"
#define TEXT(pattern, texts) \
  { "text", texts "|" ODD_TEXTS, make_text, drop_pointer, .names = pattern, .size = sizeof(char *) }

const Kind plain_kinds[] = {
    {"_Bool", "false|true", make_bool},
    {"int", INTS, make_int, .size = sizeof(int)},
    {"int64_t", WIDE, make_wide, .size = sizeof(int64_t)},
    {"uint64_t", WIDE, make_wide, .size = sizeof(uint64_t)},
    {"uint8_t", "0", make_wide, .size = sizeof(uint8_t)},
    {"uintptr_t", WIDE, make_wide},
    {"size_t", WIDE, make_wide},
    {"float", REALS, make_float},
    {"double", REALS, make_double},
    {"mlx_dtype", DTYPES, make_int},
    {"mlx_device_type", INTS, make_int},
    {"mlx_compile_mode", INTS, make_int},
    {"mlx_fft_norm", INTS, make_int},
    {"mlx_optional_int", "empty|5|6|8|16|64|128|" INTS, make_optional_int},
    {"mlx_optional_dtype", "empty|" DTYPES, make_optional_int},
    {"mlx_optional_float", "empty|" REALS, make_optional_float},

    {"int[]", INT_LISTS, .item = "int"},
    {"int64_t[]", "1||0|1,1|2,1|-1,-1|" ONES_32 ",1|null|endless", .item = "int64_t"},
    {"uint8_t[]", "97||97,0,255|null|endless", .item = "uint8_t"},
    {"uint64_t[]", "1||1,2|null|endless", .item = "uint64_t"},
    {"text[]", "a||a,b|a,null|null|endless", .item = "text"},

    TEXT("@(file|path)", "new|file.npy|file.npz|file.safetensors|file.gguf|function|missing/file|."),
    TEXT("mode", "affine|mxfp4|mxfp8|nvfp4|constant|edge|reflect|symmetric|wrap"),
    TEXT("mask_mode", "|causal|array"),
    TEXT("subscripts", "ij,jk|ij->ji|ii|ii->i|...,...|i...,...i->...|->|,|ij,jk->q|ij->ii|ijk|i.j|......|ij,jk->ik->"),
    TEXT("@(ord|UPLO|indexing|bk)", "fro|nuc|L|U|xy|ij|any|ring"),
    TEXT("*", "key|array|list|portable|exact|int8|device_name|total_memory"),

    {"void*", "memory|misaligned|null", make_memory},
    {"FILE*", "writable|read-only|null", make_file, drop_file},
    {"void(void*)", "function|null", make_destructor},
    {"_Bool(void*)", "function|null", make_stop},
    {"int(int,void*)", "function|null", make_fill},
    {"mlx_error_handler_func", "function|null", make_handler},
    {"room", "room|null", make_room, drop_pointer},
    {0},
};
