/* A node is held if something outside the tape refers to it. C callers hold every intermediate until after eval, and
 * storing them all would undo fusion. So a held node is spared: it stays lazy, to be computed again if it is ever asked
 * for. That must not show, so it is stored after all if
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
  int64_t reach;    /* How many elements the largest source's buffer has. */
  uint64_t sources; /* A bit for each source of about that size. Sources take the bits in turn. */

  int inner_refs;
  bool held;
  bool required; /* If it is held, it must be stored. */
  bool repeats;  /* It is not stored, and it needs an op that an earlier eval has done. */
  bool is_source;
  bool survives;  /* A node that outlives the eval goes on referring to it. */
  bool available; /* A lazy node may go on depending on it. */
  bool borrowed;  /* It may be a view of memory that the host can write to. */
} Status;

typedef struct {
  const Tape *tape;
  Status *status;
  Role *roles;
  unsigned source_count;
} Survey;

static bool is_leaf(const TapeEntry *entry) { return entry->op.prim->lowering == LOWER_LEAF; }

/* Whether the result may be a view of an input. */
static bool may_alias(const TapeEntry *entry) {
  Lowering lowering = entry->op.prim->lowering;
  return lowering != LOWER_ELEMENT && lowering != LOWER_REDUCE && lowering != LOWER_ROUTINE;
}

static bool calls_borrower(const TapeEntry *entry) {
  return entry->op.prim->lowering == LOWER_CALL && ((const Program *)entry->op.payload)->borrows;
}

static bool is_cheap(const TapeEntry *entry) {
  switch (entry->op.prim->lowering) {
  case LOWER_IDENTITY:
  case LOWER_VIEW:
  case LOWER_ELEMENT:
  case LOWER_REDUCE: return true;
  case LOWER_CALL: return ((const Program *)entry->op.payload)->cheap && !bz_is_tuple_call(&entry->op);
  default: return false;
  }
}

/* A node is required if another was made to wait for it, with bz_depends, or if an output is a view of it, which
 * puts it in memory anyway. */
static void find_held(const Survey *survey) {
  for (int i = 0; i < survey->tape->outputs.n; i++) survey->status[survey->tape->outputs.v[i]].required = true;
  for (int i = survey->tape->n - 1; i >= 0; i--) {
    const TapeEntry *entry = &survey->tape->v[i];
    Status *status = &survey->status[i];
    int tape_and_inner_refs = 1 + status->inner_refs;
    status->held = entry->node->refs > tape_and_inner_refs || bz_is_traced(entry->node);
    for (int k = 0; k < entry->op.inputs.n; k++) {
      Status *input = &survey->status[entry->op.inputs.v[k]];
      Lowering lowering = entry->op.prim->lowering;
      input->inner_refs++;
      input->required |=
          lowering == LOWER_IDENTITY ? k > 0 || status->required : lowering == LOWER_VIEW && status->required;
    }
  }
}

static void make_source(Survey *survey, Status *status, int64_t elements) {
  status->is_source = true;
  status->repeats = false;
  status->reach = elements;
  status->sources = elements > SMALL_BUFFER ? (uint64_t)1 << survey->source_count++ % 64 : 0;
}

static void survey_leaf(Survey *survey, const Node *x, Status *status) {
  status->borrowed = x->buffer->managed || x->buffer->loans;
  status->available = !status->borrowed && (status->held || x->buffer->size <= SMALL_BUFFER);
  make_source(survey, status, (int64_t)x->buffer->size / bz_itemsize(x->dtype));
}

/* Gives whether the node could be computed again, cheaply and from the same values. */
static bool inherit_from_inputs(const Survey *survey, const TapeEntry *entry, Status *status) {
  status->borrowed = calls_borrower(entry);
  status->repeats = entry->node->computed_before;
  bool repeatable = is_cheap(entry) && !status->borrowed;
  for (int k = 0; k < entry->op.inputs.n; k++) {
    const Status *input = &survey->status[entry->op.inputs.v[k]];
    repeatable &= input->available;
    status->repeats |= input->repeats;
    status->borrowed |= input->borrowed && may_alias(entry);
    status->reach = MAX(status->reach, input->reach);
    if (input->reach > entry->node->size / MUCH_SMALLER) status->sources |= input->sources;
  }
  return repeatable;
}

static Role choose_role(Survey *survey, const TapeEntry *entry, Status *status, bool is_output) {
  Node *x = entry->node;
  bool repeatable = inherit_from_inputs(survey, entry, status);
  bool keeps_much = status->reach > x->size || __builtin_popcountll(status->sources) > MOST_SOURCES;
  bool is_free = entry->op.prim->lowering == LOWER_VIEW && survey->status[entry->op.inputs.v[0]].is_source;
  bool stored =
      is_output || (status->held && (!repeatable || status->repeats || status->required || keeps_much || is_free));
  status->available = (repeatable || stored) && !status->borrowed;
  x->computed_before |= !stored;
  if (!stored) return ROLE_PASSING;
  make_source(survey, status, x->size);
  return x->to_be_lent && x->prim->lowering == LOWER_VIEW ? ROLE_LENT : ROLE_STORED;
}

static void choose_stored(Survey *survey, Error *const *errors) {
  const Tape *tape = survey->tape;
  Role *roles = survey->roles;
  for (int i = 0; i < tape->outputs.n; i++) roles[tape->outputs.v[i]] = ROLE_STORED;
  for (int i = 0; i < tape->n; i++) {
    const TapeEntry *entry = &tape->v[i];
    Status *status = &survey->status[i];
    if (!errors[i] && is_leaf(entry)) survey_leaf(survey, entry->node, status);
    roles[i] = errors[i] || is_leaf(entry) ? ROLE_PASSING : choose_role(survey, entry, status, roles[i] == ROLE_STORED);
  }
}

static bool may_be_overwritten(const Node *leaf) {
  const Buffer *buffer = leaf->buffer;
  return buffer && !buffer->managed && buffer->object.refs == 1 &&
         buffer->size / 2 <= bz_byte_count(leaf); /* Or a result might keep far more alive. */
}

/* Lists the lazy nodes that will outlive the eval, as readers. False when memory runs out. */
static bool settle_survivors(const Survey *survey, bool donates) {
  for (int i = survey->tape->n - 1; i >= 0; i--) {
    const TapeEntry *entry = &survey->tape->v[i];
    Node *x = entry->node;
    bool survives = survey->status[i].survives || survey->status[i].held, is_stored = bz_is_stored(survey->roles[i]);
    for (int k = 0; survives && (!is_stored || bz_is_traced(x)) && k < entry->op.inputs.n; k++)
      survey->status[entry->op.inputs.v[k]].survives = true;
    if (survives && !is_stored && !is_leaf(entry) && !bz_list_reader(x)) return false;
    if (!donates || survives || !is_leaf(entry) || !may_be_overwritten(x)) continue;
    survey->roles[i] = ROLE_DONATED;
    if (x->buffer->aliasing.readers) bz_forget_readers(x->buffer);
  }
  return true;
}

Role *bz_assign_roles(const Tape *tape, Error *const *errors, bool donates, Arena *arena) {
  Survey survey = {tape, ARENA_NEW(arena, Status, tape->n), ARENA_NEW(arena, Role, tape->n), 0};
  if (!survey.status || !survey.roles) return NULL;
  find_held(&survey);
  choose_stored(&survey, errors);
  return settle_survivors(&survey, donates) ? survey.roles : NULL;
}
