/* NumPy's format: a magic string, a version, the header's length, a Python dict that describes the array, the data. */
#include "eval/eval.h"
#include "io/stored.h"
#include "io/text.h"
#include "ops/ops.h"

#include <inttypes.h>

enum { LARGEST_NPY_HEADER = 1 << 20 };

static const char magic[6] = {'\x93', 'N', 'U', 'M', 'P', 'Y'};

/* NumPy has no bfloat16 of its own, and saves the one from ml_dtypes as two opaque bytes. */
static const char *const type_codes[BZ_DTYPE_COUNT] = {
    [BZ_BOOL] = "b1", [BZ_U8] = "u1",  [BZ_U16] = "u2", [BZ_U32] = "u4",  [BZ_U64] = "u8",
    [BZ_I8] = "i1",   [BZ_I16] = "i2", [BZ_I32] = "i4", [BZ_I64] = "i8",  [BZ_F16] = "f2",
    [BZ_F32] = "f4",  [BZ_F64] = "f8", [BZ_C64] = "c8", [BZ_BF16] = "V2",
};

/* ---- The header ---- */

typedef struct {
  Scope *s;
  const Source *source;
  const char *start, *at;
  StoredArray stored;
  bool fortran_order;
  bool seen[3]; /* For each of `fields`. */
} Parser;

static void skip_space(Parser *p) { p->at += strspn(p->at, " \t\r\n"); }

static bool accept(Parser *p, const char *token) {
  skip_space(p);
  bool found = strncmp(p->at, token, strlen(token)) == 0;
  if (found) p->at += strlen(token);
  return found;
}

static bool expected(Parser *p, const char *what) {
  return bz_refuse(p->s, p->source, "its header is malformed: expected %s at byte %td of %s", what, p->at - p->start,
                   bz_quoted(p->s, p->start));
}

static bool expect(Parser *p, const char *token) { return accept(p, token) || expected(p, bz_quoted(p->s, token)); }

/* Null on failure. */
static const char *parse_string(Parser *p) {
  const char *end = accept(p, "'") || accept(p, "\"") ? strchr(p->at, p->at[-1]) : NULL;
  if (!end) {
    expected(p, "a string");
    return NULL;
  }
  const char *text = bz_format(p->s, "%.*s", (int)(end - p->at), p->at);
  p->at = end + 1;
  return text;
}

/* Items up to `close`, with commas between them and perhaps after the last. */
static bool parse_list(Parser *p, const char *open, bool (*parse_item)(Parser *), const char *close) {
  if (!expect(p, open)) return false;
  while (!accept(p, close)) {
    if (!parse_item(p)) return false;
    if (!accept(p, ",")) return expect(p, close);
  }
  return true;
}

static bool parse_descr(Parser *p) {
  if (accept(p, "[")) return bz_refuse(p->s, p->source, "structured dtypes are not supported");
  const char *descr = parse_string(p);
  if (!descr) return false;
  const char *code = descr + (*descr && strchr("<>|=", *descr));
  p->stored.big_endian = *descr == '>';
  for (p->stored.dtype = 0; p->stored.dtype < BZ_DTYPE_COUNT; p->stored.dtype++)
    if (strcmp(code, type_codes[p->stored.dtype]) == 0) return true;
  return bz_refuse(p->s, p->source, "dtype %s is not supported", bz_quoted(p->s, descr));
}

static bool parse_order(Parser *p) {
  p->fortran_order = accept(p, "True");
  return p->fortran_order || accept(p, "False") || expected(p, "True or False");
}

static bool parse_extent(Parser *p) {
  if (*p->at < '0' || *p->at > '9') return expected(p, "the length of an axis");
  char *end;
  uint64_t extent = strtoumax(p->at, &end, 10);
  p->at = end + (*end == 'L'); /* As Python 2 wrote it. */
  return bz_add_stored_axis(p->s, p->source, &p->stored, extent);
}

static bool parse_shape(Parser *p) { return parse_list(p, "(", parse_extent, ")"); }

static const struct {
  const char *key;
  bool (*parse)(Parser *);
} fields[] = {{"descr", parse_descr}, {"fortran_order", parse_order}, {"shape", parse_shape}};

static bool parse_field(Parser *p) {
  const char *key = parse_string(p);
  if (!key) return false;
  for (size_t i = 0; i < COUNT(fields); i++)
    if (strcmp(key, fields[i].key) == 0 && !p->seen[i]) {
      p->seen[i] = true;
      return expect(p, ":") && fields[i].parse(p);
    }
  return bz_refuse(p->s, p->source, "its header has the unknown or repeated key %s", bz_quoted(p->s, key));
}

static bool parse_header(Parser *p, size_t length) {
  if (!parse_list(p, "{", parse_field, "}")) return false;
  skip_space(p);
  if (p->at != p->start + length) return expected(p, "its end");
  for (size_t i = 0; i < COUNT(fields); i++)
    if (!p->seen[i]) return bz_refuse(p->s, p->source, "its header lacks '%s'", fields[i].key);
  return !bz_failed(p->s);
}

/* ---- Loading ---- */

/* Reads up to the header, and gives its length. */
static uint32_t read_preamble(Scope *s, Source *source) {
  unsigned char start[sizeof magic + 2];
  uint32_t length = 0;
  if (!bz_read_next(s, source, start, sizeof start, "the header")) return 0;
  int major = start[sizeof magic], minor = start[sizeof magic + 1];
  if (memcmp(start, magic, sizeof magic) != 0) bz_refuse(s, source, "it is not an npy file");
  if (major < 1 || major > 3 || minor) bz_refuse(s, source, "npy version %d.%d is not supported", major, minor);
  bz_read_next(s, source, &length, major == 1 ? 2 : 4, "the header");
  if (length > LARGEST_NPY_HEADER)
    bz_refuse(s, source, "its header of %" PRIu32 " bytes is over the limit of %d", length, LARGEST_NPY_HEADER);
  return length;
}

/* NumPy can save several arrays one after another in a file. Any other bytes after the data mean that the header is
 * wrong. Only files are checked: a host's reader may be part of a larger container, and an archive's members have
 * checksums. */
static void check_what_follows(Scope *s, const Source *source, const StoredArray *stored) {
  int64_t end = source->position, extra = source->size - end;
  if (!extra || !bz_is_file(source)) return;
  char next[sizeof magic] = {0};
  if (bz_read_at(s, source, next, MIN(extra, (int64_t)sizeof next), end) && memcmp(next, magic, sizeof magic) != 0)
    bz_refuse(s, source, "its header describes %" PRIu64 " bytes of data, but %" PRId64 " more follow", stored->size,
              extra);
}

Node *bz_load_npy(Scope *s, Source *source) {
  if (bz_failed(s)) return bz_poison();
  uint32_t length = read_preamble(s, source);
  const char *header = bz_read_text(s, source, length, "the header");
  Parser p = {s, source, header, header, .stored.what = "the array"};
  if (!header || !parse_header(&p, length)) return bz_poison();
  StoredArray *stored = &p.stored;
  stored->offset = (uint64_t)source->position;
  stored->size = bz_dense_bytes(stored);
  if (!bz_skip(s, source, stored->size, stored->what)) return bz_poison();
  check_what_follows(s, source, stored);
  if (!p.fortran_order || stored->shape.rank < 2) return bz_load_stored(s, source, stored);
  bz_reverse_stored_axes(stored);
  return bz_reverse_axes(s, bz_load_stored(s, source, stored));
}

/* ---- Saving ---- */

/* Spelled and padded as MLX does, so that both write the same bytes. */
static const char *header_for(Scope *s, const Node *x, bool fortran_order) {
  const char *extents = "";
  for (int i = 0; i < x->rank; i++) extents = bz_format(s, "%s%d, ", extents, x->extents[i]);
  const char *dict =
      bz_format(s, "{'descr': '%c%s', 'fortran_order': %s, 'shape': (%s)}", bz_itemsize(x->dtype) == 1 ? '|' : '<',
                type_codes[x->dtype], fortran_order ? "True" : "False", extents);
  return bz_format(s, "%s%*s\n", dict, (int)(strlen(dict) + 13) % 16, "");
}

static bool is_column_major(const Node *x) {
  int64_t stride = 1;
  for (int i = 0; i < x->rank; stride *= x->extents[i++])
    if (x->extents[i] > 1 && x->strides[i] != stride) return x->rank < 2;
  return true;
}

NpyParts bz_npy_parts(Scope *s, Node *x) {
  bz_eval(s, NODES(x));
  if (bz_failed(s)) return (NpyParts){NO_BYTES, x};
  bool fortran_order = is_column_major(x);
  const char *dict = header_for(s, x, fortran_order);
  int length = (int)strlen(dict);
  const char *header = bz_format(s, "%.*s%c%c%c%c%s", (int)sizeof magic, magic, 1, 0, length & 0xff, length >> 8, dict);
  Node *elements = fortran_order ? bz_reverse_axes(s, x) : x;
  bz_eval(s, NODES(elements));
  return (NpyParts){{header, sizeof magic + 4 + (size_t)length}, elements};
}

void bz_save_npy(Scope *s, Sink *sink, Node *x) {
  NpyParts npy = bz_npy_parts(s, x);
  bz_sink_write(s, sink, npy.header);
  bz_sink_write_array(s, sink, npy.elements);
}
