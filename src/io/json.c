/* Builds the tree from YAJL's events. Nothing recurses, and a failed allocation unwinds the whole parse. */
#include "io/json.h"

#include "base/yajl.h"

#include <stdlib.h>
#include <yajl/yajl_parse.h>

enum { DEEPEST_JSON = 128 };

typedef struct {
  Scope *s;
  String text, key;
  Json *root;
  const char *problem;
  int depth;
  struct {
    Json *container, **end;
  } open[DEEPEST_JSON];
} Parser;

/* ---- YAJL's events. Each returns whether to continue. ---- */

static Json *add(Parser *p, JsonKind kind) {
  Json *value = ARENA_NEW(&p->s->arena, Json, 1);
  *value = (Json){kind, .key = p->key};
  if (!p->depth) return p->root = value;
  p->open[p->depth - 1].container->count++;
  *p->open[p->depth - 1].end = value;
  p->open[p->depth - 1].end = &value->next;
  return value;
}

static int add_scalar(Parser *p, JsonKind kind, const void *text, size_t size) {
  add(p, kind)->text = bz_copy_text(p->s, text, size);
  return true;
}

static int on_null(void *p) { return add_scalar(p, JSON_NULL, "", 0); }
static int on_bool(void *p, int value) { return add_scalar(p, JSON_BOOL, "", 0); }
static int on_number(void *p, const char *text, size_t size) { return add_scalar(p, JSON_NUMBER, text, size); }
static int on_string(void *p, const unsigned char *text, size_t size) { return add_scalar(p, JSON_STRING, text, size); }

static int on_key(void *parser, const unsigned char *text, size_t size) {
  Parser *p = parser;
  p->key = bz_copy_text(p->s, (const char *)text, size);
  return true;
}

static int begin(Parser *p, JsonKind kind) {
  if (p->depth == DEEPEST_JSON) {
    p->problem = bz_format(p->s, "it nests more than %d deep", DEEPEST_JSON);
    return false;
  }
  Json *container = add(p, kind);
  p->open[p->depth].container = container;
  p->open[p->depth++].end = &container->first;
  return true;
}

static int on_array(void *p) { return begin(p, JSON_ARRAY); }
static int on_object(void *p) { return begin(p, JSON_OBJECT); }

typedef struct {
  Json *value;
  int place;
} Member;

static int by_key_then_place(const void *left, const void *right) {
  const Member *a = left, *b = right;
  int order = bz_compare_texts(a->value->key, b->value->key);
  return order ? order : a->place - b->place;
}

static void mark_shadowed(Arena *arena, const Json *object) {
  Member *members = ARENA_NEW(arena, Member, object->count);
  int count = 0;
  for (Json *value = object->first; value; value = value->next, count++) members[count] = (Member){value, count};
  qsort(members, (size_t)count, sizeof *members, by_key_then_place);
  for (int i = 1; i < count; i++)
    members[i - 1].value->shadowed = bz_compare_texts(members[i - 1].value->key, members[i].value->key) == 0;
}

static int on_end(void *parser) {
  Parser *p = parser;
  const Json *container = p->open[--p->depth].container;
  if (container->kind == JSON_OBJECT) mark_shadowed(&p->s->arena, container);
  return true;
}

/* ---- Parsing ---- */

static void parse(void *parser) {
  static const yajl_callbacks events = {.yajl_null = on_null,
                                        .yajl_boolean = on_bool,
                                        .yajl_number = on_number,
                                        .yajl_string = on_string,
                                        .yajl_start_map = on_object,
                                        .yajl_map_key = on_key,
                                        .yajl_end_map = on_end,
                                        .yajl_start_array = on_array,
                                        .yajl_end_array = on_end};
  Parser *p = parser;
  yajl_alloc_funcs allocator = bz_yajl_allocator(&p->s->arena);
  yajl_handle handle = yajl_alloc(&events, &allocator, p);
  yajl_status status = yajl_parse(handle, (const unsigned char *)p->text.data, p->text.size);
  size_t offset = yajl_get_bytes_consumed(handle);
  if (status == yajl_status_ok) status = yajl_complete_parse(handle);
  if (status != yajl_status_error) return;
  const char *message = (const char *)yajl_get_error(handle, false, NULL, 0);
  p->problem = bz_format(p->s, "%.*s at byte %zu", (int)strcspn(message, ".\n"), message, offset);
}

typedef enum { NO_SURROGATE, HIGH_SURROGATE, LOW_SURROGATE } Surrogate;

static Surrogate surrogate_at(const char *at) {
  if (at[0] != '\\' || at[1] != 'u' || (at[2] != 'd' && at[2] != 'D') || !at[3]) return NO_SURROGATE;
  return strchr("89abAB", at[3]) ? HIGH_SURROGATE : strchr("cdefCDEF", at[3]) ? LOW_SURROGATE : NO_SURROGATE;
}

/* Finds an escape for half of a surrogate pair, which YAJL would silently replace with a question mark. */
static const char *find_lone_surrogate(const char *at) {
  enum { ESCAPE = sizeof "\\ud800" - 1 };
  while ((at = strchr(at, '\\')) && at[1]) {
    Surrogate surrogate = surrogate_at(at);
    bool paired = surrogate == HIGH_SURROGATE && strnlen(at, 2 * ESCAPE) == 2 * ESCAPE &&
                  surrogate_at(at + ESCAPE) == LOW_SURROGATE;
    if (surrogate && !paired) return at;
    at += paired ? 2 * ESCAPE : 2;
  }
  return NULL;
}

const Json *bz_parse_json(Scope *s, String text, const char **problem) {
  Parser p = {.s = s, .text = text};
  const char *lone = find_lone_surrogate(text.data);
  if (!bz_is_utf8(text))
    p.problem = "it is not UTF-8";
  else if (lone)
    p.problem = bz_format(s, "half of a surrogate pair at byte %td", lone - text.data);
  else if (!bz_arena_try(&s->arena, NULL, parse, &p))
    bz_out_of_memory(s);
  *problem = p.problem;
  return p.problem || bz_failed(s) ? NULL : p.root;
}
