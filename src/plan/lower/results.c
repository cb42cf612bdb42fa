/* Decides whether each of a plan's results stays in its value's memory, or is copied to memory of its own. */
#include "plan/lower/values.h"

static void want(Planner *p, Wanted wanted) {
  *PUSH(p->arena, p->wanted) = wanted;
  bz_value(p, bz_value(p, wanted.value)->base)->kept = true;
}

/* ---- Bodies ---- */

/* A body's result needs memory of its own, in which only the order of the elements matters. A copy is made from the
 * base if it can be, since that is more likely to have the shape of another loop. */
static int in_own_memory(const Provenance *at, int value) {
  const Value *v = bz_value(at->p, value), *base = bz_value(at->p, v->base);
  bool fills = bz_fills_base(at->p, v);
  if (fills && base->kind != VALUE_LEAF && !base->kept) return value;
  return bz_add_element(at, &bz_prim_same, v->op.dtype, (fills ? base : v)->op.shape, INTS(fills ? v->base : value));
}

void bz_want_in_body(const Provenance *at, int index, int value, bool is_own_state) {
  want(at->p, (Wanted){0, index, is_own_state ? value : in_own_memory(at, value), -1});
}

/* ---- Tapes ----
 * A view keeps all of its base's buffer alive, perhaps long after the host has dropped the base. So a view that is much
 * smaller is stored as a copy. The copies out of one buffer stop when the live ones add up to its size: from then on,
 * as with overlapping windows, it is the views that take less memory. */

enum { MUCH_LARGER = 4, NEGLIGIBLE_BYTES = 4096 };
/* While the host holds the base too, a copy frees nothing yet, so the base must be this many times larger. */
enum { FAR_LARGER = 16 };

static Backing compare_sizes(int64_t whole, int64_t part) {
  if (whole - part <= NEGLIGIBLE_BYTES) return 0;
  return whole / MUCH_LARGER > part ? BACKING_LARGER | BACKING_MUCH_LARGER : BACKING_LARGER;
}

/* The host may change memory that it manages or has on loan, and expects views to show that. */
Backing bz_backing_of(const Node *leaf) {
  const Buffer *buffer = leaf->buffer;
  if (!buffer || buffer->size <= NEGLIGIBLE_BYTES) return BACKING_SHARED;
  bool shared = buffer->managed || buffer->loans || bz_bytes_copied_from(buffer) >= buffer->size;
  return compare_sizes((int64_t)buffer->size, (int64_t)bz_byte_count(leaf)) | (shared ? BACKING_SHARED : 0);
}

static bool keeps_too_much(const Planner *p, const Value *v, int64_t bytes, Role role) {
  const Value *base = bz_value(p, v->base);
  Backing backing = base->backing | compare_sizes(bz_value_bytes(base), bytes);
  if (v->compacts) return backing & BACKING_LARGER;
  bool is_visible = base->kind == VALUE_LEAF ? !base->donated : base->kept;
  if (is_visible && (role == ROLE_LENT || backing & BACKING_SHARED)) return false;
  bool is_far_smaller = base->backing & BACKING_MUCH_LARGER || bz_value_bytes(base) / FAR_LARGER >= bytes;
  if (is_visible && !is_far_smaller) return false;
  return backing & BACKING_MUCH_LARGER && base->copied_out < bz_value_bytes(base);
}

/* Copies each of the view's distinct elements once, and repeats them as the view does. */
static int add_compact_copy(const Provenance *at, int view, Ints distinct) {
  Op op = bz_value(at->p, view)->op;
  int part = bz_add_view_of(at, view, distinct, bz_value(at->p, view)->layout.strides);
  int copy = bz_add_bytes_of(at, part, op.dtype, distinct);
  int64_t strides[BZ_MAX_RANK];
  bz_broadcast_strides(distinct, bz_value(at->p, copy)->layout.strides, distinct.n, strides);
  return bz_ints_equal(distinct, op.shape) ? copy : bz_add_view_of(at, copy, op.shape, strides);
}

void bz_want_on_tape(const Provenance *at, int index, int value) {
  Planner *p = at->p;
  Wanted wanted = {at->entry, index, value, -1};
  const Value *v = bz_value(p, value);
  Ints distinct = v->kind == VALUE_VIEW ? bz_distinct_shape(p->arena, v->op.shape, v->layout.strides) : NO_INTS;
  int64_t bytes = bz_product(distinct) * bz_itemsize(v->op.dtype);
  if (v->kind == VALUE_VIEW && keeps_too_much(p, v, bytes, p->request->roles[at->entry])) {
    Value *base = bz_value(p, v->base);
    base->copied_out += bytes;
    if (base->kind == VALUE_LEAF && base->constant < 0 && !base->donated) wanted.copied_from = base->entry;
    wanted.value = add_compact_copy(at, value, distinct);
  }
  want(p, wanted);
}
