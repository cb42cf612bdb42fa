/* braze-rules MANUAL SAMPLE... fails if a primitive lacks a rule, or if one that can be exported is missing from the
 * manual or from all the sample files. */
#include "export/export.h"
#include "io/text.h"
#include "prims/element/element.h"

static int failures;

static void require(bool holds, const Prim *prim, const char *what) {
  if (holds) return;
  printf("%s lacks %s.\n", prim->name, what);
  failures++;
}

/* An element op without a chain rule has a derivative of zero. */
static bool is_step_function(const Element *op) {
  const Element *const steps[] = {&bz_element_sign, &bz_element_floor,    &bz_element_ceil,
                                  &bz_element_rint, &bz_element_quotient, &bz_element_floor_quotient};
  for (size_t i = 0; i < COUNT(steps); i++)
    if (op == steps[i]) return true;
  return op->predicate || op->promote == TO_BOOL || op->promote == INTEGERS || op->promote == INTEGERS_NOT_BOOL;
}

static void check_transforms(const Registered *entry) {
  const Prim *p = entry->prim;
  bool derives = (p->jvp && (p->vjp || p->vjp_all)) || p->decompose;
  if (p->jvp == bz_element_jvp) derives = ((const Element *)p)->chain || is_step_function((const Element *)p);
  require(derives || entry->no_derivative, p, "a jvp and a vjp, a decomposition, or no_derivative");
  require(!entry->no_derivative || !(p->jvp || p->vjp || p->decompose), p, "a reason for no_derivative");
  require(p->vmap || p->decompose || p->lowering == LOWER_ADAPTIVE, p, "a vmap rule or a decomposition");
}

static bool can_run(const Prim *p) {
  switch (p->lowering) {
  case LOWER_VIEW: return p->view;
  case LOWER_ELEMENT: return p->body;
  case LOWER_ADAPTIVE: return p->resolve;
  case LOWER_ROUTINE: return p->routine != ROUTINE_ON_HOST || p->call_host;
  default: return true;
  }
}

static void check_rules(const Registered *entry) {
  const Prim *p = entry->prim;
  require(!entry->form != !entry->unsaved, p, "either a form or a reason why it is not saved");
  require(can_run(p), p, "what its lowering needs");
  if (p->lowering == LOWER_FORWARD || p->lowering == LOWER_FLOW || p->result_type) {
    require(p->tuple && ((p->tuple->jvp && p->tuple->vjp) || entry->no_derivative) && p->tuple->vmap, p,
            "the rules of a tuple");
  } else if (p->lowering != LOWER_LEAF && p->lowering != LOWER_CALL && p->lowering != LOWER_RESULT &&
             !entry->no_inputs) {
    require(p->shape, p, "a shape rule");
    check_transforms(entry);
  }
}

static bool is_used_in(const Signature *t, const Registered *entry) {
  for (; t; t = t->next)
    for (int i = 0; i < t->op_count; i++)
      if (t->ops[i].op == entry) return true;
  return false;
}

/* The signatures of all the files, as one list. */
static Signature *read_samples(Scope *s, char **paths) {
  Signature *first = NULL;
  for (Signature **end = &first; *paths; paths++) {
    Source *source = bz_file_source(s, *paths);
    const char *metadata;
    for (*end = bz_read_signatures(s, source, &metadata); *end;) end = &(*end)->next;
    bz_unref(source);
  }
  return first;
}

static const char *read_manual(Scope *s, const char *path) {
  Source *source = bz_file_source(s, path);
  const char *text = source ? bz_read_text(s, source, (uint64_t)source->size, "the manual") : NULL;
  bz_unref(source);
  return text ? text : "";
}

int main(int argc, char **argv) {
  if (argc < 3) return 2;
  Scope s = bz_scope("rules");
  const char *manual = read_manual(&s, argv[1]);
  const Signature *samples = read_samples(&s, argv + 2);
  Registry registry = bz_registry();
  for (int i = 0; i < registry.n && !bz_failed(&s); i++) {
    const Registered *entry = registry.v[i];
    const Prim *p = entry->prim;
    check_rules(entry);
    for (int k = 0; k < i; k++) require(strcmp(registry.v[k]->prim->name, p->name) != 0, p, "a name of its own");
    require(!entry->form || strstr(manual, bz_format(&s, "`%s`", p->name)), p, "a place in the manual");
    require(!entry->form || is_used_in(samples, entry), p, "a use in a sample file");
  }
  Error *error = bz_scope_close(&s);
  if (error)
    puts(error->text);
  else
    printf("%d primitives, %d faults\n", registry.n, failures);
  bz_unref(error);
  return error || failures;
}
