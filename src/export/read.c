/* Reads the format of docs/export.md. Memory and time are bounded by a multiple of the file's size. */
#include "export/export.h"
#include "io/checksum.h"
#include "io/stored.h"
#include "io/text.h"
#include "prims/prims.h"

#include <ctype.h>
#include <inttypes.h>
#include <limits.h>

/* After a failure numbers are 0 and lists are empty. */
typedef struct {
  Scope *s;
  Source *source;
  Nodes arrays;
  uint32_t version;
} Reader;

#define REFUSE(r, ...) bz_refuse((r)->s, (r)->source, __VA_ARGS__)

static uint32_t get(Reader *r, uint32_t most, const char *what) {
  uint32_t word = 0;
  bz_read_next(r->s, r->source, &word, sizeof word, what);
  if (word > most) REFUSE(r, "%s is %" PRIu32 ", which is over %" PRIu32, what, word, most);
  return bz_failed(r->s) ? 0 : word;
}

/* Reads a list's length, and gives zeroed room for its items. Each item takes a word of the file at least. */
static void *begin_list(Reader *r, int *count, int most, size_t item_size, const char *what) {
  uint32_t length = get(r, (uint32_t)most, what);
  bool fits = bz_check_span(r->s, r->source, (uint64_t)r->source->position, (uint64_t)length * sizeof length, what);
  void *items = fits ? bz_alloc(r->s, length * item_size) : NULL;
  *count = items ? (int)length : 0;
  return items;
}

/* Reads a list of at most `most` numbers, each from 0 to INT_MAX. */
static Ints get_ints(Reader *r, int most, const char *what) {
  int count, *list = begin_list(r, &count, most, sizeof(int), what);
  for (int i = 0; i < count; i++) list[i] = (int)get(r, INT_MAX, "an extent or a value's number");
  return (Ints){list, count};
}

static const char *get_text(Reader *r, const char *what) {
  uint32_t length = get(r, INT_MAX, what);
  const char *text = bz_read_text(r->s, r->source, length, what);
  if (text && strlen(text) != length) REFUSE(r, "%s holds a zero byte", what);
  return text ? text : "";
}

static Dtype get_dtype(Reader *r) { return (Dtype)get(r, BZ_DTYPE_COUNT - 1, "a dtype"); }

/* ---- The header and the arrays ---- */

/* MLX's files start with its version, such as "0.32.5", after the length of that as a uint64. */
static bool is_from_mlx(Reader *r, uint64_t length) {
  bool plausible = length >= 3 && length <= 64 && length <= (uint64_t)(r->source->size - r->source->position);
  const char *version = plausible ? bz_read_text(r->s, r->source, length, "the version") : NULL;
  return version && isdigit((unsigned char)version[0]) && strchr(version, '.');
}

static void get_header(Reader *r) {
  uint64_t magic;
  if (!bz_read_next(r->s, r->source, &magic, sizeof magic, "the magic number")) return;
  if (memcmp(&magic, EXPORT_MAGIC, sizeof magic) != 0)
    REFUSE(r, "%s",
           is_from_mlx(r, magic)
               ? "it was exported by MLX, whose format braze does not read: export the function again with braze"
               : "it is not an exported function: the magic number is wrong");
  r->version = get(r, UINT32_MAX, "the version");
  if (r->version < FIRST_VERSION || r->version > NEWEST_VERSION)
    REFUSE(r, "its format has version %" PRIu32 ", and this release reads versions %d to %d", r->version, FIRST_VERSION,
           NEWEST_VERSION);
}

/* Runs before the rest is read, so that damage is not mistaken for something else, such as an unknown op. */
static void verify_checksum(Reader *r) {
  enum { CHUNK_BYTES = 1 << 15 };
  uint32_t recorded = 0, actual = 0;
  int64_t end = r->source->size - (int64_t)sizeof recorded;
  Buffer *chunk = bz_buffer_new(CHUNK_BYTES);
  if (!chunk) {
    bz_out_of_memory(r->s);
    return;
  }
  for (int64_t done = 0; done < end && !bz_failed(r->s); done += CHUNK_BYTES) {
    int64_t size = MIN(CHUNK_BYTES, end - done);
    if (bz_read_at(r->s, r->source, chunk->data, size, done))
      actual = bz_crc32(actual, (Bytes){chunk->data, (size_t)size});
  }
  bz_unref(chunk);
  if (bz_read_at(r->s, r->source, &recorded, sizeof recorded, end) && recorded != actual)
    REFUSE(r, "it is truncated or damaged: its checksum is %08" PRIx32 ", but its contents give %08" PRIx32, recorded,
           actual);
}

static Node *get_array(Reader *r) {
  StoredArray stored = {.what = "an array", .dtype = get_dtype(r)};
  Ints shape = get_ints(r, BZ_MAX_RANK, "the rank of an array");
  for (int i = 0; i < shape.n; i++) bz_add_stored_axis(r->s, r->source, &stored, (uint64_t)shape.v[i]);
  stored.offset = (uint64_t)r->source->position;
  stored.size = bz_dense_bytes(&stored);
  return bz_skip(r->s, r->source, stored.size, stored.what) ? bz_read_stored(r->s, r->source, &stored) : bz_poison();
}

/* ---- Signatures ---- */

static void get_arguments(Reader *r, Signature *t) {
  t->argument_count = (int)get(r, INT_MAX - 1, "the number of arguments");
  t->keywords = begin_list(r, &t->keyword_count, t->argument_count, sizeof *t->keywords, "the number of keywords");
  for (int i = 0; i < t->keyword_count; i++) {
    t->keywords[i] = get_text(r, "a keyword");
    if (i && strcmp(t->keywords[i - 1], t->keywords[i]) >= 0) REFUSE(r, "its keywords are not in ascending order");
  }
  t->draws = get(r, 1, "the flag for random draws");
}

static bool is_order_of(Ints axes, int rank) {
  uint64_t seen = 0;
  for (int i = 0; i < axes.n; i++)
    if (axes.v[i] < rank) seen |= (uint64_t)1 << axes.v[i];
  return axes.n == rank && __builtin_popcountll(seen) == rank;
}

static Node *get_constant(Reader *r) {
  int array = (int)get(r, INT_MAX, "a constant");
  Ints axes = get_ints(r, BZ_MAX_RANK, "the rank of a constant");
  if (array >= r->arrays.n) REFUSE(r, "a constant is array %d, but there are only %d", array, r->arrays.n);
  if (bz_failed(r->s)) return bz_poison();
  Node *x = r->arrays.v[array];
  if (!is_order_of(axes, x->rank))
    REFUSE(r, "%s is not an order of the %d axes of array %d", bz_ints_text(r->s, axes), x->rank, array);
  return bz_transpose(r->s, x, axes);
}

static void get_constants(Reader *r, Signature *t) {
  t->constants.v = begin_list(r, &t->constants.n, INT_MAX, sizeof(Node *), "the number of constants");
  for (int i = 0; i < t->constants.n && !bz_failed(r->s); i++) t->constants.v[i] = get_constant(r);
}

static void get_types(Reader *r, Signature *t) {
  t->types = begin_list(r, &t->value_count, INT_MAX, sizeof *t->types, "the number of values");
  if (t->value_count < (int64_t)bz_first_constant(t) + t->constants.n)
    REFUSE(r, "%d values are too few for its arguments and constants", t->value_count);
  for (int i = 0; i < t->value_count && !bz_failed(r->s); i++) {
    ValueType *type = &t->types[i];
    type->dtype = get_dtype(r);
    type->shape = get_ints(r, BZ_MAX_RANK, "the rank of a value");
    type->fixed = get(r, (uint32_t)(((uint64_t)1 << type->shape.n) - 1), "a set of fixed axes");
  }
}

static const Registered *get_op(Reader *r) {
  const char *name = get_text(r, "an op's name");
  Registry registry = bz_registry();
  for (int i = 0; i < registry.n; i++)
    if (registry.v[i]->form && strcmp(registry.v[i]->prim->name, name) == 0) return registry.v[i];
  REFUSE(r, "it uses the op %s, which this release does not know", bz_quoted(r->s, name));
  return NULL;
}

static void get_graph(Reader *r, Signature *t, int depth);
static void get_signature(Reader *r, Signature *t, int depth);

static void check_version(Reader *r, const Registered *op) {
  if (r->version < (op->has_rules ? VERSION_WITH_RULES : op->bodies ? VERSION_WITH_BODIES : FIRST_VERSION))
    REFUSE(r, "it uses the op %s, which version %" PRIu32 " does not have", op->prim->name, r->version);
}

static void get_rules(Reader *r, StoredOp *stored, int depth) {
  if (bz_failed(r->s) || !stored->op->has_rules) return;
  stored->rules = begin_list(r, &stored->rule_count, INT_MAX, sizeof *stored->rules, "the number of rules");
  for (int i = 0; i < stored->rule_count && !bz_failed(r->s); i++) {
    StoredRule *rule = &stored->rules[i];
    rule->kind = (int)get(r, INT_MAX, "the kind of a rule");
    if (i && rule->kind <= rule[-1].kind) REFUSE(r, "its rules are not in ascending order");
    const char *refusal = get_text(r, "the reason why a rule is missing");
    if (*refusal)
      rule->refusal = refusal;
    else
      get_signature(r, &rule->trace, depth);
  }
}

static void get_bodies(Reader *r, StoredOp *stored, int depth) {
  if (bz_failed(r->s) || !stored->op->bodies) return;
  stored->bodies = bz_alloc(r->s, (size_t)stored->op->bodies * sizeof *stored->bodies);
  for (int b = 0; b < stored->op->bodies && !bz_failed(r->s); b++) {
    stored->bodies[b].argument_count = stored->inputs.n;
    get_graph(r, &stored->bodies[b], depth);
  }
}

static void get_graph(Reader *r, Signature *t, int depth) {
  if (depth > DEEPEST_NESTING) REFUSE(r, "its bodies and rules are nested more than %d deep", DEEPEST_NESTING);
  get_types(r, t);
  t->ops = begin_list(r, &t->op_count, INT_MAX, sizeof *t->ops, "the number of ops");
  for (int i = 0; i < t->op_count && !bz_failed(r->s); i++) {
    StoredOp *stored = &t->ops[i];
    stored->op = get_op(r);
    if (stored->op) check_version(r, stored->op);
    stored->inputs = get_ints(r, INT_MAX, "the number of an op's inputs");
    double *numbers =
        begin_list(r, &stored->number_count, MOST_NUMBERS, sizeof(double), "the count of an op's numbers");
    bz_read_next(r->s, r->source, numbers, (size_t)stored->number_count * sizeof(double), "an op's numbers");
    stored->numbers = numbers;
    get_bodies(r, stored, depth + 1);
    get_rules(r, stored, depth + 1);
  }
  t->outputs = get_ints(r, INT_MAX, "the number of outputs");
}

/* Builds the trace once to validate it, in a scope of its own, so that the nodes are freed at once. */
static void check(Reader *r, const Signature *t) {
  if (bz_failed(r->s)) return;
  Scope trial = bz_scope("signature");
  bz_check_trace(&trial, t);
  Error *error = bz_scope_close(&trial);
  if (error) REFUSE(r, "%s", error->text);
  bz_unref(error);
}

static void get_signature(Reader *r, Signature *t, int depth) {
  get_arguments(r, t);
  get_constants(r, t);
  get_graph(r, t, depth);
  check(r, t);
}

Signature *bz_read_signatures(Scope *s, Source *source, const char **metadata) {
  if (bz_failed(s)) return NULL;
  Reader r = {.s = s, .source = source};
  get_header(&r);
  verify_checksum(&r);
  r.arrays.v = begin_list(&r, &r.arrays.n, INT_MAX, sizeof(Node *), "the number of arrays");
  for (int i = 0; i < r.arrays.n && !bz_failed(s); i++) r.arrays.v[i] = get_array(&r);
  int count;
  Signature *all = begin_list(&r, &count, INT_MAX, sizeof *all, "the number of signatures");
  if (count == 0) REFUSE(&r, "it has no signature");
  for (int i = 0; i < count && !bz_failed(s); i++) {
    all[i].next = i + 1 < count ? &all[i + 1] : NULL;
    get_signature(&r, &all[i], 0);
  }
  *metadata = get_text(&r, "the metadata");
  bz_skip(s, source, sizeof(uint32_t), "the checksum");
  if (source->position < source->size) REFUSE(&r, "%" PRId64 " bytes follow its end", source->size - source->position);
  return bz_failed(s) ? NULL : all;
}
