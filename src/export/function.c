#include "export/function.h"

#include "base/settings.h"
#include "graph/trace.h"
#include "io/text.h"

#include <stdlib.h>

/* A scope that outlives its call, to own signatures. */
typedef struct Store {
  Object object;
  Scope scope;
  struct Store *earlier;
} Store;

static void free_store(Object *object) {
  for (Store *store = (Store *)object, *earlier; store; store = earlier) {
    earlier = store->earlier;
    bz_unref(bz_scope_close(&store->scope));
    free(store);
  }
}

static Store *new_store(Scope *s) {
  Store *store = bz_new_object(s, sizeof *store, free_store);
  if (store) store->scope = bz_scope(s->name);
  return store;
}

static void pass_error(Scope *s, const Store *store) {
  if (bz_failed(&store->scope)) bz_fail_with(s, bz_ref(store->scope.error));
}

/* ---- Exporting ---- */

struct Exporter {
  Object object;
  Store *stores; /* One for each signature. */
  Signature *first;
  char *metadata;
  bool shapeless;
  char path[];
};

static void free_exporter(Object *object) {
  bz_unref(((Exporter *)object)->stores);
  free(((Exporter *)object)->metadata);
  free(object);
}

Exporter *bz_exporter_new(Scope *s, const char *path, bool shapeless) {
  Exporter *e = bz_failed(s) ? NULL : bz_new_object(s, sizeof *e + strlen(path) + 1, free_exporter);
  if (!e) return NULL;
  e->shapeless = shapeless;
  memcpy(e->path, path, strlen(path) + 1);
  return e;
}

void bz_exporter_set_metadata(Scope *s, Exporter *e, const char *text) {
  size_t size = strlen(text) + 1;
  char *copy = malloc(size);
  if (!copy) {
    bz_out_of_memory(s);
    return;
  }
  free(e->metadata);
  e->metadata = memcpy(copy, text, size);
}

static CallArguments with_own_keywords(Scope *s, CallArguments call) {
  const char **copies = bz_alloc(s, (size_t)call.keyword_count * sizeof *copies);
  for (int i = 0; copies && i < call.keyword_count; i++) copies[i] = bz_format(s, "%s", call.keywords[i]);
  return (CallArguments){call.arrays, copies, call.keyword_count};
}

static void save(Scope *s, const Exporter *e) {
  if (bz_failed(s)) return;
  Sink sink = bz_file_sink(s, e->path, "");
  bz_write_signatures(s, &sink, e->first, e->metadata);
  bz_sink_close(s, &sink);
}

void bz_exporter_add(Scope *s, Exporter *e, Function *f, CallArguments call) {
  if (bz_tracing()) bz_fail(s, "cannot export inside a function that is being transformed");
  Signature **end = &e->first;
  for (; *end; end = &(*end)->next)
    if (bz_accepts(s, *end, call))
      bz_fail_as(s, ERROR_RUNTIME, "the signature %s has been exported already", bz_signature_text(s, *end));
  Store *store = new_store(s);
  if (!store) return;
  *end = bz_capture(&store->scope, f, with_own_keywords(&store->scope, call), e->shapeless);
  pass_error(s, store);
  save(s, e);
  if (bz_failed(s)) {
    *end = NULL;
    bz_unref(store);
    return;
  }
  store->earlier = e->stores;
  e->stores = store;
}

/* ---- Importing ---- */

/* One signature as a function. It is compiled, so its graph is built once for each set of extents, and each call is a
 * single node. */
typedef struct {
  Function function;
  Store *store;
  const Signature *signature;
} Replay;

struct Imported {
  Object object;
  const char *metadata; /* In the Store, which the compiled functions keep alive. */
  int count;
  struct Choice {
    const Signature *signature;
    Function *compiled;
  } choices[];
};

static Nodes call_replay(Scope *s, Function *self, Nodes arguments) {
  s->on_gpu = !bz_prefers_cpu; /* A file names no streams, so it runs on the default device. */
  const Replay *replay = (const Replay *)self;
  return bz_rebuild_trace(s, replay->signature, &replay->store->object, arguments);
}

static void free_replay(Object *object) {
  bz_unref(((Replay *)object)->store);
  free(object);
}

static Function *compiled_replay(Scope *s, Store *store, const Signature *t) {
  Replay *replay = bz_new_object(s, sizeof *replay, free_replay);
  if (!replay) return NULL;
  replay->function.call = call_replay;
  replay->store = bz_ref(store);
  replay->signature = t;
  Function *compiled = bz_compile(s, &replay->function, false);
  bz_unref(replay);
  return compiled;
}

static void free_imported(Object *object) {
  Imported *f = (Imported *)object;
  for (int i = 0; i < f->count; i++) bz_unref(f->choices[i].compiled);
  free(f);
}

Imported *bz_import(Scope *s, const char *path) {
  Store *store = new_store(s);
  if (!store) return NULL;
  Source *source = bz_file_source(&store->scope, path);
  const char *metadata = "";
  const Signature *first = bz_read_signatures(&store->scope, source, &metadata);
  bz_unref(source);
  pass_error(s, store);
  size_t count = 0;
  for (const Signature *t = first; t; t = t->next) count++;
  Imported *f = bz_new_object(s, sizeof *f + count * sizeof *f->choices, free_imported);
  if (f) f->metadata = metadata;
  for (const Signature *t = first; f && t; t = t->next)
    f->choices[f->count++] = (struct Choice){t, compiled_replay(s, store, t)};
  bz_unref(store);
  if (!bz_failed(s)) return f;
  bz_unref(f);
  return NULL;
}

const char *bz_imported_metadata(const Imported *f) { return f->metadata; }

static void refuse_call(Scope *s, const Imported *f, CallArguments call) {
  enum { MOST_LISTED = 4 };
  const char *known = "";
  for (int i = 0; i < MIN(f->count, MOST_LISTED); i++)
    known = bz_format(s, "%s%s%s", known, i ? " or " : "", bz_signature_text(s, f->choices[i].signature));
  bool has_spare_keywords = call.keyword_count > f->choices[0].signature->keyword_count;
  const char *hint = has_spare_keywords ? ". Pass by position the arguments that were exported by position" : "";
  bz_fail(s, "no signature matches %s: the function was traced assuming %s%s%s", bz_call_text(s, call), known,
          f->count > MOST_LISTED ? " or others" : "", hint);
}

Nodes bz_call_imported(Scope *s, Imported *f, CallArguments call) {
  for (int i = 0; i < f->count; i++)
    if (bz_accepts(s, f->choices[i].signature, call)) return bz_call(s, f->choices[i].compiled, call.arrays);
  for (int i = 0; i < f->count; i++) {
    CallArguments placed = bz_place_keywords(s, f->choices[0].signature, f->choices[i].signature, call);
    if (bz_accepts(s, f->choices[i].signature, placed)) return bz_call(s, f->choices[i].compiled, placed.arrays);
  }
  refuse_call(s, f, call);
  return NO_NODES;
}
