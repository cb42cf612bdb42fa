/* Describes steps for the profiler: their ops, their arrays, and their bytes and flops. */
#include "plan/describe.h"

#include "graph/convolution.h"
#include "graph/registry.h"

#include <stdarg.h>

/* ---- Text ---- */

void bz_add_text(Text *text, const char *format, ...) {
  int last = (int)sizeof text->v - 1;
  va_list arguments;
  va_start(arguments, format);
  text->n += vsnprintf(text->v + text->n, sizeof text->v - (size_t)text->n, format, arguments);
  va_end(arguments);
  if (text->n > last) memset(text->v + last - 3, '.', 3);
  text->n = MIN(text->n, last);
}

void bz_add_array(Text *list, Dtype dtype, Ints shape) {
  bz_add_text(list, "%s%s[", list->n ? " " : "", bz_dtype_name(dtype));
  for (int axis = 0; axis < shape.n; axis++) bz_add_text(list, "%s%d", axis ? "," : "", shape.v[axis]);
  bz_add_text(list, "]");
}

static void add_word(Text *list, const char *word) {
  size_t size = strlen(word);
  for (const char *at = list->v; (at = strstr(at, word)); at++)
    if ((at == list->v || at[-1] == ' ') && (at[size] == ' ' || !at[size])) return;
  bz_add_text(list, "%s%s", list->n ? " " : "", word);
}

/* The few element ops that only the planner makes are not registered. */
static const char *name_of(Body *body) {
  Registry all = bz_registry();
  for (int i = 0; i < all.n; i++)
    if (all.v[i]->prim->body == body) return all.v[i]->prim->name;
  return "copy";
}

/* The term's name in a profile. Null if it is not listed, as for a load, or the store of a computed value. */
static const char *name_of_term(Terms body, const Term *term) {
  static const char *const reductions[] = {
      [COMBINE_SUM] = "sum", [COMBINE_PROD] = "prod", [COMBINE_MAX] = "max", [COMBINE_MIN] = "min"};
  static const char *const when_stored[TERM_SCATTER] = {[TERM_LOAD] = "copy",
                                                        [TERM_BROADCAST] = "copy",
                                                        [TERM_POSITION] = "arange",
                                                        [TERM_ROW_POSITION] = "arange",
                                                        [TERM_INDEX] = "index"};
  switch (term->kind) {
  case TERM_APPLY: return name_of(term->body);
  case TERM_SCAN: return "scan";
  case TERM_GATHER: return "gather";
  case TERM_STORE:
  case TERM_STORE_NONTEMPORAL: return when_stored[body.v[term->in[0]].kind];
  case TERM_REDUCE:
  case TERM_ACCUMULATE:
  case TERM_ACCUMULATE_ROWS: return reductions[term->combine];
  case TERM_SCATTER: return "scatter";
  default: return NULL;
  }
}

void bz_add_ops(Text *list, Terms body) {
  for (const Term *term = body.v; term < body.v + body.n; term++) {
    const char *name = name_of_term(body, term);
    if (name) add_word(list, name);
  }
}

/* ---- Cores ---- */

static double size_of(const Place *x) { return (double)bz_product(x->shape); }
static double extent_from_end(const Place *x, int back) { return x->shape.v[x->shape.n - back]; }

/* An axis with a stride of 0 counts as one element. */
static double bytes_of(const Place *x) {
  double bytes = bz_itemsize(x->dtype);
  for (int axis = 0; axis < x->shape.n; axis++) bytes *= x->strides[axis] ? x->shape.v[axis] : MIN(x->shape.v[axis], 1);
  return bytes;
}

/* A gathered matmul reads no more matrices than it has indices. */
static double weight_bytes(const Core *core, int k) {
  const Place *stored = &core->inputs[k];
  double matrix = extent_from_end(stored, 1) * extent_from_end(stored, 2) * bz_itemsize(stored->dtype);
  return MIN(bytes_of(stored), matrix * size_of(&core->inputs[core->input_count - 1]));
}

static double bytes_read(const Core *core, int k) {
  const GeneralMatmul *how = core->routine == ROUTINE_GENERAL_MATMUL ? core->attr.data : NULL;
  if (how && how->gathered && k > 0 && k <= bz_stored_count(how->format)) return weight_bytes(core, k);
  return bytes_of(&core->inputs[k]);
}

static double attention_products(const Core *core) {
  const Place *q = core->inputs, *k = q + 1, *v = q + 2;
  double queries = extent_from_end(q, 2), keys = extent_from_end(k, 2), pairs = queries * keys;
  double diagonal = MIN(queries, keys);
  if (ATTR(Attention, core).causal) pairs = diagonal * keys - diagonal * (diagonal - 1) / 2;
  return extent_from_end(q, 4) * extent_from_end(q, 3) * pairs * (extent_from_end(q, 1) + extent_from_end(v, 1));
}

static double convolution_products(const Core *core) {
  bool finds_weights = ATTR(Convolution, core).finds_weights;
  const Place *weights = finds_weights ? core->outputs : &core->inputs[1];
  const Place *features = finds_weights ? &core->inputs[1] : core->outputs;
  return size_of(features) * (double)bz_product(bz_sublist(weights->shape, 1, weights->shape.n));
}

/* How many multiply-adds it takes to compute `output`. */
static double products_of(const Core *core, const Place *output) {
  switch (core->routine) {
  case ROUTINE_MATMUL:
  case ROUTINE_GENERAL_MATMUL: return size_of(output) * extent_from_end(core->inputs, 1);
  case ROUTINE_ATTENTION: return attention_products(core);
  case ROUTINE_CONVOLVE: return convolution_products(core);
  default: return 0;
  }
}

void bz_describe_core(Description *d, const Core *core) {
  const Place *in = core->inputs, *out = core->outputs;
  add_word(&d->ops, bz_core_name(core));
  bool in_place = core->prim->updates && core->input_count > 1 && in->slot == out->slot && in->offset == out->offset;
  for (int k = 0; k < core->input_count; k++) {
    if (in[k].slot == CORE_SLOT) continue;
    bz_add_array(&d->inputs, in[k].dtype, in[k].shape);
    if (k > 0 || !in_place) d->bytes += bytes_read(core, k);
  }
  for (int k = 0; k < core->output_count; k++) {
    d->flops += 2 * products_of(core, &out[k]);
    if (core->unsaved >> k & 1) continue;
    bz_add_array(&d->outputs, out[k].dtype, out[k].shape);
    d->bytes += in_place ? size_of(&in[core->input_count - 1]) * bz_itemsize(out->dtype) : bytes_of(&out[k]);
  }
}
