/* Matching calls with signatures, and describing both. */
#include "export/export.h"
#include "graph/build.h"
#include "io/text.h"

static bool resembles(ValueType type, const Node *x) { return x->dtype == type.dtype && x->rank == type.shape.n; }

static bool fits(Scope *s, ValueType type, Node *x) {
  if (!resembles(type, x)) return false;
  for (int axis = 0; axis < type.shape.n; axis++)
    if (bz_has_axis(type.fixed, axis) && bz_dim(s, x, axis) != type.shape.v[axis]) return false;
  return true;
}

/* Extents come last, since reading one pins it. */
bool bz_accepts(Scope *s, const Signature *t, CallArguments call) {
  if (call.arrays.n != t->argument_count || call.keyword_count != t->keyword_count) return false;
  for (int i = 0; i < t->keyword_count; i++)
    if (strcmp(call.keywords[i], t->keywords[i]) != 0) return false;
  for (int i = 0; i < t->argument_count; i++)
    if (!resembles(t->types[i], call.arrays.v[i])) return false;
  for (int i = 0; i < t->argument_count; i++)
    if (!fits(s, t->types[i], call.arrays.v[i])) return false;
  return true;
}

/* ---- Keywords for arguments whose names the file lacks ---- */

static bool is_exported_keyword(const Signature *all, const char *keyword) {
  for (const Signature *t = all; t; t = t->next)
    for (int i = 0; i < t->keyword_count; i++)
      if (strcmp(keyword, t->keywords[i]) == 0) return true;
  return false;
}

/* The one unnamed argument that `x` fits, or -1. */
static int only_place(Scope *s, const Signature *t, Node *x) {
  int place = -1, count = 0;
  for (int i = 0; i < t->argument_count - t->keyword_count; i++)
    if (fits(s, t->types[i], x)) {
      place = i;
      count++;
    }
  return count == 1 ? place : -1;
}

CallArguments bz_place_keywords(Scope *s, const Signature *all, const Signature *t, CallArguments call) {
  if (call.arrays.n != t->argument_count || call.keyword_count <= t->keyword_count) return call;
  int given = call.arrays.n - call.keyword_count, unnamed = t->argument_count - t->keyword_count, named = 0;
  Nodes arrays = bz_nodes(s, call.arrays.n);
  for (int i = 0; i < arrays.n; i++) {
    int place = i;
    if (i >= given) {
      const char *keyword = call.keywords[i - given];
      if (named < t->keyword_count && strcmp(keyword, t->keywords[named]) == 0)
        place = unnamed + named++;
      else
        place = is_exported_keyword(all, keyword) ? -1 : only_place(s, t, call.arrays.v[i]);
    }
    if (place < 0 || arrays.v[place]) return call;
    arrays.v[place] = call.arrays.v[i];
  }
  return bz_failed(s) ? call : (CallArguments){arrays, t->keywords, t->keyword_count};
}

/* ---- Describing ---- */

enum { MOST_SHOWN = 8 };

static const char *type_text(Scope *s, ValueType type) {
  const char *extents = "";
  for (int axis = 0; axis < type.shape.n; axis++) {
    const char *extent = bz_has_axis(type.fixed, axis) ? bz_format(s, "%d", type.shape.v[axis]) : "?";
    extents = bz_format(s, "%s%s%s", extents, axis ? "," : "", extent);
  }
  return bz_format(s, "%s (%s)", bz_dtype_name(type.dtype), extents);
}

const char *bz_signature_text(Scope *s, const Signature *t) {
  const char *text = "";
  for (int i = 0, unnamed = t->argument_count - t->keyword_count; i < MIN(t->argument_count, MOST_SHOWN); i++) {
    const char *name = i < unnamed ? "" : bz_format(s, "%s: ", bz_quoted(s, t->keywords[i - unnamed]));
    text = bz_format(s, "%s%s%s%s", text, i ? ", " : "", name, type_text(s, t->types[i]));
  }
  return bz_format(s, "[%s%s]", text, t->argument_count > MOST_SHOWN ? ", ..." : "");
}

const char *bz_call_text(Scope *s, CallArguments call) {
  ValueType types[MOST_SHOWN];
  for (int i = 0; i < MIN(call.arrays.n, MOST_SHOWN); i++)
    types[i] = (ValueType){bz_extents(call.arrays.v[i]), call.arrays.v[i]->dtype, UINT32_MAX};
  Signature t = {
      .keywords = call.keywords, .keyword_count = call.keyword_count, .argument_count = call.arrays.n, .types = types};
  return bz_signature_text(s, &t);
}
