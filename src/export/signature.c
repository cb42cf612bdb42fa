/* Matching calls with signatures, and describing both. */
#include "export/export.h"
#include "graph/build.h"
#include "io/text.h"

/* Whether they agree in all but extents. */
static bool resembles(const Signature *t, Call call) {
  if (call.arrays.n != t->argument_count || call.keyword_count != t->keyword_count) return false;
  for (int i = 0; i < t->keyword_count; i++)
    if (strcmp(call.keywords[i], t->keywords[i]) != 0) return false;
  for (int i = 0; i < t->argument_count; i++)
    if (call.arrays.v[i]->dtype != t->types[i].dtype || call.arrays.v[i]->rank != t->types[i].shape.n) return false;
  return true;
}

bool bz_accepts(Scope *s, const Signature *t, Call call) {
  if (!resembles(t, call)) return false;
  for (int i = 0; i < t->argument_count; i++) {
    Type type = t->types[i];
    for (int axis = 0; axis < type.shape.n; axis++)
      if (bz_has_axis(type.fixed, axis) && bz_dim(s, call.arrays.v[i], axis) != type.shape.v[axis]) return false;
  }
  return true;
}

enum { MOST_SHOWN = 8 };

static const char *type_text(Scope *s, Type type) {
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

const char *bz_call_text(Scope *s, Call call) {
  Type types[MOST_SHOWN];
  for (int i = 0; i < MIN(call.arrays.n, MOST_SHOWN); i++)
    types[i] = (Type){bz_extents(call.arrays.v[i]), call.arrays.v[i]->dtype, UINT32_MAX};
  Signature t = {
      .keywords = call.keywords, .keyword_count = call.keyword_count, .argument_count = call.arrays.n, .types = types};
  return bz_signature_text(s, &t);
}
