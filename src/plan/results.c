/* Which memory each of a plan's results lies in: that of the value, or that of a copy. */
#include "plan/lister.h"
#include "prims/element/element.h"

static void want(Planner *p, Wanted wanted) {
  *PUSH(p->arena, p->wanted) = wanted;
  bz_value(p, bz_value(p, wanted.value)->base)->kept = true;
}

/* ---- Bodies ---- */

static V same(Args x) { return x.a; }
/* Unlike the routine, this copy fuses. */
static const Prim *const element_copy =
    &(const Prim){.name = "copy", .lowering = LOWER_ELEMENT, .body = same, .cost = 1};

/* Whether it is all of its base, in the order in which that lies. */
static bool fills_base(const Planner *p, const Value *v) {
  const Value *base = bz_value(p, v->base);
  return v->size == base->size && v->layout.offset == 0 && bz_is_dense(v->op.shape, v->layout.strides) &&
         bz_is_dense(base->op.shape, base->layout.strides);
}

/* A body's result needs memory of its own, in which only the order of the elements matters. A copy is made from the
 * base if it can be, since that is more likely to have the shape of another loop. */
static int in_own_memory(const Lister *l, int value) {
  const Value *v = bz_value(l->p, value), *base = bz_value(l->p, v->base);
  bool fills = fills_base(l->p, v);
  if (fills && base->kind != VALUE_LEAF && !base->kept) return value;
  return bz_add_value(l, VALUE_ELEMENT,
                      (Op){.prim = element_copy,
                           .dtype = (fills ? base : v)->op.dtype,
                           .shape = (fills ? base : v)->op.shape,
                           .inputs = bz_list_of(l->p->arena, fills ? v->base : value, NO_INTS)});
}

void bz_want_in_body(const Lister *l, int index, int value, bool is_own_state) {
  want(l->p, (Wanted){0, index, is_own_state ? value : in_own_memory(l, value), -1});
}

/* ---- Tapes ----
 * A view keeps all of its base's buffer alive, perhaps long after the host has dropped the base. So a view that is much
 * smaller is stored as a copy. The copies out of one buffer stop when the live ones add up to its size: from then on,
 * as with overlapping windows, it is the views that take less memory. */

enum { MUCH_LARGER = 4, NEGLIGIBLE_BYTES = 4096 };
/* While the host holds the base too, a copy may well be wasted, so the base has to be larger still. */
enum { FAR_LARGER = 16 };

static const Prim *const routine_copy =
    &(const Prim){.name = "copy", .lowering = LOWER_ROUTINE, .routine = ROUTINE_COPY};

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

static bool keeps_too_much(const Planner *p, const Value *v, Role role) {
  const Value *base = bz_value(p, v->base);
  Backing backing = base->backing | compare_sizes(bz_value_bytes(base), bz_value_bytes(v));
  if (v->compacts) return backing & BACKING_LARGER;
  bool is_visible = base->kind == VALUE_LEAF ? !base->donated : base->kept;
  if (is_visible && (role == ROLE_LENT || backing & BACKING_SHARED)) return false;
  bool is_far_smaller = base->backing & BACKING_MUCH_LARGER || bz_value_bytes(base) / FAR_LARGER >= bz_value_bytes(v);
  if (is_visible && !is_far_smaller) return false;
  return backing & BACKING_MUCH_LARGER && base->copied_out < bz_value_bytes(base);
}

void bz_want_on_tape(const Lister *l, int index, int value) {
  Planner *p = l->p;
  Wanted wanted = {l->entry, index, value, -1};
  const Value *v = bz_value(p, value);
  if (v->kind == VALUE_VIEW && keeps_too_much(p, v, p->request->roles[l->entry])) {
    Value *base = bz_value(p, v->base);
    base->copied_out += bz_value_bytes(v);
    if (base->kind == VALUE_LEAF && base->constant < 0 && !base->donated) wanted.copied_from = base->entry;
    Op copy = {routine_copy, NO_BYTES, v->op.dtype, v->op.shape, bz_list_of(p->arena, value, NO_INTS), NULL};
    wanted.value = bz_add_value(l, VALUE_ROUTINE, copy);
  }
  want(p, wanted);
}
