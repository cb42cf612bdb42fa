/* Exporting and importing functions. */
#include "braze/export.h"

#include "capi/handles/closure.h"
#include "capi/handles/map.h"
#include "export/function.h"

/* ---- Calls ---- */

static Map *arg_map(Scope *s, mlx_map_string_to_array map) { return bz_box(s, map.ctx, "mlx_map_string_to_array"); }

/* `kwargs` may be null. */
static CallArguments arg_call(Scope *s, mlx_vector_array args, Map *kwargs) {
  Nodes unnamed = bz_copy_list(s, args);
  Entries named = bz_sorted_entries(s, bz_map_entries(s, kwargs, &bz_array_items));
  if (named.n == 0) return (CallArguments){.arrays = unnamed};
  const char **keywords = bz_alloc(s, (size_t)named.n * sizeof *keywords);
  Nodes arrays = bz_nodes(s, named.n);
  for (int i = 0; i < arrays.n; i++) {
    String name = named.v[i].name;
    if (bz_holds_zero(name)) bz_fail(s, "the keyword %s holds a zero byte", bz_quoted_text(s, name));
    keywords[i] = name.data;
    arrays.v[i] = named.v[i].array;
  }
  return (CallArguments){bz_join(s, unnamed, arrays), keywords, arrays.n};
}

/* A host's closure of either kind, as a function of one call's arrays. */
typedef struct {
  Function function;
  void *closure;
  bool takes_keywords;
  CallArguments call;
} Adapter;

static Nodes call_with_keywords(Scope *s, Adapter *a, Nodes unnamed, Nodes named) {
  Entries entries = bz_entries(s, named.n);
  for (int i = 0; i < entries.n; i++)
    entries.v[i] = (Entry){bz_text(a->call.keywords[i]), ENTRY_ARRAY, .array = named.v[i]};
  Map kwargs = {0};
  mlx_vector_array in = {NULL}, out = {NULL};
  bz_map_add_entries(s, &kwargs, entries);
  bz_store_list(s, &in, unnamed);
  if (!bz_failed(s) &&
      mlx_closure_kwargs_apply(&out, (mlx_closure_kwargs){&a->closure}, in, (mlx_map_string_to_array){&kwargs}))
    bz_fail(s, "the mlx_closure_kwargs failed");
  Nodes outputs = bz_copy_list(s, out);
  mlx_vector_array_free(in);
  mlx_vector_array_free(out);
  bz_map_destroy(&kwargs, &bz_array_items);
  return outputs;
}

static Nodes call_adapter(Scope *s, Function *self, Nodes arrays) {
  Adapter *a = (Adapter *)self;
  Nodes unnamed = {arrays.v, arrays.n - a->call.keyword_count}, named = {arrays.v + unnamed.n, a->call.keyword_count};
  return a->takes_keywords ? call_with_keywords(s, a, unnamed, named) : bz_call(s, a->closure, unnamed);
}

/* ---- Exporting ---- */

/* What an mlx_function_exporter points at. */
typedef struct {
  Exporter *exporter;
  void *closure;
  bool takes_keywords;
} Exporting;

static Exporting begin_exporting(Scope *s, const char *file, void *ctx, bool takes_keywords, bool shapeless) {
  void *closure = bz_ref(bz_arg_object(s, ctx, takes_keywords ? "mlx_closure_kwargs" : "mlx_closure"));
  return (Exporting){bz_exporter_new(s, bz_require(s, file, "file"), shapeless), closure, takes_keywords};
}

static void end_exporting(Exporting e) {
  bz_unref(e.exporter);
  bz_unref(e.closure);
}

/* Takes over the references in `e`, and finishes. */
static int add_signature(Scope *s, Exporting e, CallArguments call) {
  Adapter adapter = {{.call = call_adapter}, e.closure, e.takes_keywords, call};
  if (!bz_failed(s)) bz_exporter_add(s, e.exporter, &adapter.function, call);
  end_exporting(e);
  return bz_finish(s);
}

int mlx_export_function(const char *file, const mlx_closure fun, const mlx_vector_array args, bool shapeless) {
  Scope s = bz_scope("export_function");
  CallArguments call = arg_call(&s, args, NULL);
  return add_signature(&s, begin_exporting(&s, file, fun.ctx, false, shapeless), call);
}

int mlx_export_function_kwargs(const char *file, const mlx_closure_kwargs fun, const mlx_vector_array args,
                               const mlx_map_string_to_array kwargs, bool shapeless) {
  Scope s = bz_scope("export_function");
  CallArguments call = arg_call(&s, args, arg_map(&s, kwargs));
  return add_signature(&s, begin_exporting(&s, file, fun.ctx, true, shapeless), call);
}

static mlx_function_exporter new_exporter(const char *file, void *ctx, bool takes_keywords, bool shapeless) {
  Scope s = bz_scope("exporter");
  mlx_function_exporter handle = {NULL};
  Exporting e = begin_exporting(&s, file, ctx, takes_keywords, shapeless);
  bz_exchange(&s, &handle, &e, sizeof e);
  end_exporting(e);
  bz_finish(&s);
  return handle;
}

mlx_function_exporter mlx_function_exporter_new(const char *file, const mlx_closure fun, bool shapeless) {
  return new_exporter(file, fun.ctx, false, shapeless);
}

mlx_function_exporter braze_function_exporter_new_kwargs(const char *file, const mlx_closure_kwargs fun,
                                                         bool shapeless) {
  return new_exporter(file, fun.ctx, true, shapeless);
}

int mlx_function_exporter_free(mlx_function_exporter xfunc) {
  if (xfunc.ctx) end_exporting(*(Exporting *)xfunc.ctx);
  free(xfunc.ctx);
  return 0;
}

/* Gives references of the caller's own, since the closure may free the handle. */
static Exporting arg_exporting(Scope *s, mlx_function_exporter xfunc) {
  const Exporting *e = bz_box(s, xfunc.ctx, "mlx_function_exporter");
  return e ? (Exporting){bz_ref(e->exporter), bz_ref(e->closure), e->takes_keywords} : (Exporting){0};
}

int mlx_function_exporter_apply(const mlx_function_exporter xfunc, const mlx_vector_array args) {
  Scope s = bz_scope("export_function");
  CallArguments call = arg_call(&s, args, NULL);
  return add_signature(&s, arg_exporting(&s, xfunc), call);
}

int mlx_function_exporter_apply_kwargs(const mlx_function_exporter xfunc, const mlx_vector_array args,
                                       const mlx_map_string_to_array kwargs) {
  Scope s = bz_scope("export_function");
  CallArguments call = arg_call(&s, args, arg_map(&s, kwargs));
  return add_signature(&s, arg_exporting(&s, xfunc), call);
}

int braze_function_exporter_set_metadata(mlx_function_exporter xfunc, const char *text) {
  Scope s = bz_scope("exporter");
  const Exporting *e = bz_box(&s, xfunc.ctx, "mlx_function_exporter");
  if (e && bz_require(&s, text, "metadata")) bz_exporter_set_metadata(&s, e->exporter, text);
  return bz_finish(&s);
}

/* ---- Importing ---- */

mlx_imported_function mlx_imported_function_new(const char *file) {
  Scope s = bz_scope("import_function");
  mlx_imported_function handle = {NULL};
  bz_leave_object(&s, &handle, bz_import(&s, bz_require(&s, file, "file")));
  return handle;
}

int mlx_imported_function_free(mlx_imported_function xfunc) { return bz_free_object_box(xfunc.ctx); }

int braze_imported_function_metadata(mlx_string *res, const mlx_imported_function xfunc) {
  Scope s = bz_scope("imported_function");
  Imported *f = bz_arg_object(&s, xfunc.ctx, "mlx_imported_function");
  return f ? bz_leave_text(&s, res, "%s", bz_imported_metadata(f)) : bz_finish(&s);
}

static int apply_imported(Scope *s, mlx_vector_array *res, mlx_imported_function xfunc, CallArguments call) {
  Imported *f = bz_arg_object(s, xfunc.ctx, "mlx_imported_function");
  return bz_leave_list(s, res, f ? bz_call_imported(s, f, call) : NO_NODES);
}

int mlx_imported_function_apply(mlx_vector_array *res, const mlx_imported_function xfunc, const mlx_vector_array args) {
  Scope s = bz_scope("imported_function");
  return apply_imported(&s, res, xfunc, arg_call(&s, args, NULL));
}

int mlx_imported_function_apply_kwargs(mlx_vector_array *res, const mlx_imported_function xfunc,
                                       const mlx_vector_array args, const mlx_map_string_to_array kwargs) {
  Scope s = bz_scope("imported_function");
  return apply_imported(&s, res, xfunc, arg_call(&s, args, arg_map(&s, kwargs)));
}
