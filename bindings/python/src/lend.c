/* Lending an array's memory to another library, which may write to it. */
#include "views.h"

#include <stdatomic.h>

static atomic_int loan_count;

bool is_on_loan(Call *c, mlx_array x) {
  bool found = false;
  return !c->failed && check(c, braze_array_is_on_loan(&found, x)) && found;
}

/* The op is built during the loan, so the library gives it the present values. */
int copy_if_on_loan(mlx_array *x) {
  bool found = false;
  if (!loan_count) return 0;
  return braze_array_is_on_loan(&found, *x) || (found && mlx_copy(x, *x, default_stream));
}

/* Gives a handle of its own, since an object may be given a new value while its memory is on loan. */
static mlx_array begin_on_handle(Call *c, mlx_array x) {
  mlx_array loan = NO_ARRAY;
  if (c->failed || !check(c, mlx_array_set(&loan, x))) return NO_ARRAY;
  loan_count++;
  PyThreadState *thread = PyEval_SaveThread();
  int status = braze_array_begin_loan(loan);
  PyEval_RestoreThread(thread);
  if (check(c, status)) return loan;
  loan_count--;
  mlx_array_free(loan);
  return NO_ARRAY;
}

static void end_on_handle(void *ctx) {
  if (!ctx) return;
  braze_array_end_loan((mlx_array){ctx});
  loan_count--;
  mlx_array_free((mlx_array){ctx});
}

/* ---- Readying the root of a tree ----
 * Each step releases the GIL, so another thread may give the root a new value meanwhile. Its version shows that. */

/* Until the call ends, the root is on loan, so its views share its memory as they are made again. */
static void lend_to_views(Call *c, Array *root) {
  unsigned version = root->version;
  if (own(c, end_on_handle, begin_on_handle(c, root->handle).ctx) && root->version == version) release_views(c, root);
}

/* In a call of its own, so that nothing but the root holds its memory afterwards. */
static bool let_go_of_views(Array *root) {
  Call c;
  begin_call(&c, "buffer");
  lend_to_views(&c, root);
  end_call(&c, NULL);
  return !c.failed;
}

/* The value is the same, so this is no assignment. */
static void move_root(Call *c, Array *root, unsigned version, mlx_array x) {
  if (!c->failed && root->version == version) check(c, mlx_array_set(&root->handle, x));
}

static void unshare_root(Call *c, Array *root) {
  unsigned version = root->version;
  mlx_array held = detach(c, root->handle), unshared = NO_ARRAY;
  if (c->failed) return;
  PyThreadState *thread = PyEval_SaveThread();
  int status = braze_array_unshared(&unshared, held, 2);
  PyEval_RestoreThread(thread);
  if (check(c, status)) move_root(c, root, version, unshared);
  mlx_array_free(unshared);
  mlx_array_free(held);
}

/* Whether several positions may lie in one place, as in a constant or in overlapping windows. A loan allows that only
 * in a view that broadcasts more than one element. */
static bool must_be_filled(Call *c, const Array *root, mlx_array x) {
  const void *data;
  int64_t strides[MAX_RANK];
  if (!check(c, braze_array_layout(&data, strides, x)) || is_on_loan(c, x)) return false;
  Ints shape = shape_of(x);
  bool overlaps = false, varies = false;
  for (size_t axis = 0; shape.v && axis < shape.n; axis++) {
    if (shape.v[axis] < 2) continue;
    int64_t reach = 0; /* Of the other axes whose strides are no longer. */
    for (size_t other = 0; other < shape.n; other++)
      if (other != axis && llabs(strides[other]) <= llabs(strides[axis]))
        reach += llabs(strides[other]) * (shape.v[other] - 1);
    overlaps |= llabs(strides[axis]) <= reach;
    varies |= strides[axis] != 0;
  }
  return overlaps && !(varies && was_made_as_view(root));
}

static bool evaluate_root(Call *c, Array *root) {
  unsigned version = root->version;
  mlx_array x = detach(c, root->handle);
  if (evaluate_array(c, x) && must_be_filled(c, root, x) && check(c, mlx_contiguous(&x, x, false, c->stream))) {
    evaluate_array(c, x);
    move_root(c, root, version, x);
  }
  mlx_array_free(x);
  return !c->failed;
}

/* A view that turns out to be a copy becomes a root itself. */
static Array *ready_root(Call *c, Array *a) {
  for (;;) {
    Array *root = root_of(c, a);
    if (!root || !own_object(c, Py_NewRef(root)) || !evaluate_root(c, root)) return NULL;
    if (has_views(root) && !check(c, !let_go_of_views(root))) return NULL;
    if (root_of(c, a) == root) return root;
  }
}

/* ---- Loans ---- */

bool read_layout_to_lend(Call *c, PyObject *array, Layout *layout) {
  Array *a = seen_here(array), *root = ready_root(c, a);
  if (!root) return false;
  unshare_root(c, root);
  if (has_views(root)) lend_to_views(c, root);
  return !c->failed && read_layout(c, own_handle(a), layout);
}

Loan begin_loan(Call *c, PyObject *array, mlx_array x) {
  PyObject *hold = hold_for_loan(c, seen_here(array), x);
  mlx_array handle = begin_on_handle(c, x);
  if (handle.ctx) return (Loan){handle, hold};
  Py_XDECREF(hold);
  return (Loan){0};
}

void end_loan(Loan loan) {
  end_on_handle(loan.handle.ctx);
  if (loan.hold) release_object(loan.hold);
}
