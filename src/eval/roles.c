/* A node is held if something outside the tape refers to it. C callers hold every intermediate until after eval, and
 * storing them all would undo fusion. So a held node normally stays lazy, and is recomputed if it is ever asked for.
 * The user must not notice, so the node is stored after all if
 *
 * - computing it again would be costly, or storing it is free, as for a view of a stored array;
 * - it needs an op that an earlier eval has done already, so that no op is done more than twice;
 * - it would keep alive much more memory than its own value takes; or
 * - it reads memory that the host can write to. For memory that is lent later, see eval/loans.c. */
#include "eval/roles.h"

#include "graph/program.h"
#include "graph/readers.h"
#include "graph/trace.h"

enum { SMALL_BUFFER = 1024, MOST_SOURCES = 4, MUCH_SMALLER = 8 };

/* A node's sources are the stored arrays that it would keep alive by staying lazy. A stored node is its own source. */
typedef struct {
  int64_t largest_source; /* The elements in the largest source's buffer. */
  uint64_t sources;       /* A bit for each source that is not much smaller than the node. Bits are reused after 64. */

  int inner_refs;
  bool held;
  bool required; /* If it is held, it must be stored. */
  bool repeats;  /* It is not stored, and it needs an op that an earlier eval has done. */
  bool is_source;
  bool survives;  /* A node that outlives the eval goes on referring to it. */
  bool available; /* A lazy node may go on depending on it. */
  bool borrowed;  /* It may be a view of memory that the host can write to. */
} NodeInfo;

typedef struct {
  const Tape *tape;
  NodeInfo *info;
  Role *roles;
  unsigned source_count;
} Analysis;

static bool is_leaf(const TapeEntry *entry) { return entry->op.prim->lowering == LOWER_LEAF; }

/* Whether the result may be a view of an input. */
static bool may_alias(const TapeEntry *entry) { return !bz_makes_array(entry->op.prim->lowering); }

static bool calls_borrower(const TapeEntry *entry) {
  return entry->op.prim->lowering == LOWER_CALL && ((const Program *)entry->op.payload)->borrows;
}

static bool is_cheap(const TapeEntry *entry) {
  switch (entry->op.prim->lowering) {
  case LOWER_IDENTITY:
  case LOWER_VIEW:
  case LOWER_ELEMENT:
  case LOWER_IOTA:
  case LOWER_GATHER:
  case LOWER_REDUCE: return true;
  case LOWER_CALL: return ((const Program *)entry->op.payload)->cheap && !bz_is_tuple_call(&entry->op);
  default: return false;
  }
}

/* Sets `held` and `required`. A node is required if another was made to wait for it with bz_depends, or if an output is
 * a view of it, which puts it in memory anyway. */
static void find_held(const Analysis *analysis) {
  for (int i = 0; i < analysis->tape->outputs.n; i++) analysis->info[analysis->tape->outputs.v[i]].required = true;
  for (int i = analysis->tape->n - 1; i >= 0; i--) {
    const TapeEntry *entry = &analysis->tape->v[i];
    NodeInfo *info = &analysis->info[i];
    int tape_and_inner_refs = 1 + info->inner_refs;
    info->held = entry->node->refs > tape_and_inner_refs || bz_is_traced(entry->node);
    for (int k = 0; k < entry->op.inputs.n; k++) {
      NodeInfo *input = &analysis->info[entry->op.inputs.v[k]];
      Lowering lowering = entry->op.prim->lowering;
      input->inner_refs++;
      input->required |=
          lowering == LOWER_IDENTITY ? k > 0 || info->required : lowering == LOWER_VIEW && info->required;
    }
  }
}

static void make_source(Analysis *analysis, NodeInfo *info, int64_t elements) {
  info->is_source = true;
  info->repeats = false;
  info->largest_source = elements;
  info->sources = elements > SMALL_BUFFER ? (uint64_t)1 << analysis->source_count++ % 64 : 0;
}

static void analyze_leaf(Analysis *analysis, const Node *x, NodeInfo *info) {
  info->borrowed = x->buffer->managed || x->buffer->loans;
  info->available = !info->borrowed && (info->held || x->buffer->size <= SMALL_BUFFER);
  make_source(analysis, info, (int64_t)x->buffer->size / bz_itemsize(x->dtype));
}

/* Returns whether the node could be recomputed, cheaply and from the same values. */
static bool inherit_from_inputs(const Analysis *analysis, const TapeEntry *entry, NodeInfo *info) {
  info->borrowed = calls_borrower(entry);
  info->repeats = entry->node->computed_before;
  bool repeatable = is_cheap(entry) && !info->borrowed;
  for (int k = 0; k < entry->op.inputs.n; k++) {
    const NodeInfo *input = &analysis->info[entry->op.inputs.v[k]];
    repeatable &= input->available;
    info->repeats |= input->repeats;
    info->borrowed |= input->borrowed && may_alias(entry);
    info->largest_source = MAX(info->largest_source, input->largest_source);
    if (input->largest_source > entry->node->size / MUCH_SMALLER) info->sources |= input->sources;
  }
  return repeatable;
}

static Role choose_role(Analysis *analysis, const TapeEntry *entry, NodeInfo *info, bool is_output) {
  Node *x = entry->node;
  bool repeatable = inherit_from_inputs(analysis, entry, info);
  bool retains_much = info->largest_source > x->size || __builtin_popcountll(info->sources) > MOST_SOURCES;
  bool is_free = entry->op.prim->lowering == LOWER_VIEW && analysis->info[entry->op.inputs.v[0]].is_source;
  bool stored =
      is_output || (info->held && (!repeatable || info->repeats || info->required || retains_much || is_free));
  info->available = (repeatable || stored) && !info->borrowed;
  x->computed_before |= !stored;
  if (!stored) return ROLE_PASSING;
  make_source(analysis, info, x->size);
  return x->to_be_lent && x->prim->lowering == LOWER_VIEW ? ROLE_LENT : ROLE_STORED;
}

static void choose_stored(Analysis *analysis, Error *const *errors) {
  const Tape *tape = analysis->tape;
  Role *roles = analysis->roles;
  for (int i = 0; i < tape->outputs.n; i++) roles[tape->outputs.v[i]] = ROLE_STORED;
  for (int i = 0; i < tape->n; i++) {
    const TapeEntry *entry = &tape->v[i];
    NodeInfo *info = &analysis->info[i];
    if (!errors[i] && is_leaf(entry)) analyze_leaf(analysis, entry->node, info);
    roles[i] = errors[i] || is_leaf(entry) ? ROLE_PASSING : choose_role(analysis, entry, info, roles[i] == ROLE_STORED);
  }
}

static bool may_be_overwritten(const Node *leaf) {
  const Buffer *buffer = leaf->buffer;
  return buffer && !buffer->managed && buffer->object.refs == 1 &&
         buffer->size / 2 <= bz_byte_count(leaf); /* Or the result might keep a far larger buffer alive. */
}

/* Lists as readers the lazy nodes that will outlive the eval, and donates the leaves that will not. False when memory
 * runs out. */
static bool list_readers_and_donate(const Analysis *analysis, bool donates) {
  for (int i = analysis->tape->n - 1; i >= 0; i--) {
    const TapeEntry *entry = &analysis->tape->v[i];
    Node *x = entry->node;
    bool survives = analysis->info[i].survives || analysis->info[i].held, is_stored = bz_is_stored(analysis->roles[i]);
    for (int k = 0; survives && (!is_stored || bz_is_traced(x)) && k < entry->op.inputs.n; k++)
      analysis->info[entry->op.inputs.v[k]].survives = true;
    if (survives && !is_stored && !is_leaf(entry) && !bz_list_reader(x)) return false;
    if (!donates || survives || !is_leaf(entry) || !may_be_overwritten(x)) continue;
    analysis->roles[i] = ROLE_DONATED;
    if (x->buffer->aliasing.readers) bz_forget_readers(x->buffer);
  }
  return true;
}

Role *bz_assign_roles(const Tape *tape, Error *const *errors, bool donates, Arena *arena) {
  Analysis analysis = {tape, ARENA_NEW(arena, NodeInfo, tape->n), ARENA_NEW(arena, Role, tape->n), 0};
  if (!analysis.info || !analysis.roles) return NULL;
  find_held(&analysis);
  choose_stored(&analysis, errors);
  return list_readers_and_donate(&analysis, donates) ? analysis.roles : NULL;
}
