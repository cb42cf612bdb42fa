#include "views.h"

/* Longer chains are cut, which bounds recursion, and the memory of a loop that keeps taking views of its result. */
enum { MAX_DEPTH = 1024 };

typedef struct Hold {
  View *view; /* Or null. */
  mlx_array handle;
  struct Hold *next, **link;
} Hold;

struct View {
  Array *array;     /* Null once that has left. The record stays while it has views or holds. */
  mlx_array orphan; /* The value of a root that was freed when there was no memory to make its views again. */
  View *base;       /* Null in a root. */
  View *first;      /* Of its own views. Those that are not released come first. */
  View *next, **link;
  Hold *holds;
  bool is_released; /* Then so are its own views. */
  bool was_lent;    /* Of a root: it has had views during a loan. */
  int depth;
  MakeView *make; /* Null unless the array was made as a view. */
  size_t count;
  int numbers[];
};

static mlx_array nothing; /* What a released view's handle holds. */

/* ---- Links ---- */

static void unlink_view(View *v) {
  *v->link = v->next;
  if (v->next) v->next->link = v->link;
}

static void put_first(View *v) {
  v->link = &v->base->first;
  v->next = *v->link;
  if (v->next) v->next->link = &v->next;
  *v->link = v;
}

static void free_if_unused(View *v) {
  while (v && !v->array && !v->first && !v->holds) {
    View *base = v->base;
    if (base) unlink_view(v);
    if (v->orphan.ctx) mlx_array_free(v->orphan);
    PyMem_Free(v);
    v = base;
  }
}

/* Makes roots of the nearest live arrays from `v` down, none of which is released. */
static void uproot(View *v, bool was_lent) {
  if (v->base) unlink_view(v);
  v->base = NULL;
  v->depth = 0;
  v->was_lent = was_lent && v->first;
  for (View *child = v->array ? NULL : v->first, *next; child; child = next) {
    next = child->next;
    uproot(child, was_lent);
  }
  free_if_unused(v);
}

/* ---- Making views ---- */

static View *new_view(Call *c, Array *a, MakeView *make, Ints numbers) {
  View *v = PyMem_Malloc(sizeof *v + numbers.n * sizeof *v->numbers);
  if (!v) return fail(c, PyExc_MemoryError, "out of memory"), NULL;
  *v = (View){.array = a, .make = make, .count = numbers.n};
  if (numbers.n) memcpy(v->numbers, numbers.v, numbers.n * sizeof *v->numbers);
  return a->view = v;
}

PyObject *adopt_view(Call *c, PyObject *base, mlx_array view, MakeView *make, Ints numbers) {
  Array *of = seen_here(base);
  if (c->failed || (of->view && of->view->depth >= MAX_DEPTH)) return give(c, view);
  view = detach(c, view);
  PyObject *result = c->failed ? NULL : wrap_shared(view);
  if (!check(c, !result)) return NULL;
  View *v = of->view || new_view(c, of, NULL, (Ints){0}) ? new_view(c, (Array *)result, make, numbers) : NULL;
  if (!v) return Py_DECREF(result), NULL;
  v->base = of->view;
  v->depth = v->base->depth + 1;
  put_first(v);
  return result;
}

PyObject *give_view(Call *c, PyObject *base, MakeView *make, Ints numbers) {
  return adopt_view(c, base, c->failed ? NO_ARRAY : make(c, handle_of(base), numbers), make, numbers);
}

static mlx_array whole(Call *c, mlx_array x, Ints unused) { return x; }
PyObject *give_whole_view(Call *c, PyObject *base) { return give_view(c, base, whole, (Ints){0}); }

/* ---- Making them again ---- */

static mlx_array make_again(Call *c, const View *v, mlx_array base) {
  return c->failed ? NO_ARRAY : v->make(c, base, (Ints){v->numbers, v->count});
}

static bool has_handle(const View *v) { return v->array && !v->is_released; }

static mlx_array restore(Call *c, View *v, mlx_array base) {
  if (has_handle(v)) return v->array->handle;
  mlx_array x = make_again(c, v, base);
  if (c->failed || (v->array && !check(c, mlx_array_set(&v->array->handle, x)))) return NO_ARRAY;
  if (v->array) v->array->is_released = false;
  v->is_released = false;
  unlink_view(v);
  put_first(v);
  return x;
}

static mlx_array value_of(Call *c, View *v) {
  if (has_handle(v)) return v->array->handle;
  return v->base ? restore(c, v, value_of(c, v->base)) : v->orphan;
}

static void restore_all(Call *c, View *v, mlx_array value) {
  for (View *child = v->first, *next; child && !c->failed; child = next) {
    next = child->next;
    restore_all(c, child, restore(c, child, value));
  }
}

mlx_array restored_handle(Array *a) {
  Call c;
  begin_call(&c, "view");
  value_of(&c, a->view);
  end_call(&c, NULL);
  return c.failed ? NO_ARRAY : a->handle;
}

/* ---- Loans ---- */

/* A reshape is a view only if the strides allow. */
static void part_with_copies(Call *c, View *v, mlx_array value) {
  for (View *child = v->first, *next; child && !child->is_released && !c->failed; child = next) {
    next = child->next;
    mlx_array x = make_again(c, child, value);
    if (is_on_loan(c, x)) {
      part_with_copies(c, child, x);
    } else {
      restore_all(c, child, has_handle(child) ? child->array->handle : x);
      if (!c->failed) uproot(child, true);
    }
  }
}

static void release(View *v) {
  for (View *child = v->first, *next; child && !child->is_released; child = next) {
    next = child->next;
    release(child);
    child->is_released = true;
    if (child->array) {
      child->array->is_released = true;
      mlx_array_set(&child->array->handle, nothing); /* It cannot fail, since the handle is not empty. */
    } else if (!child->first && !child->holds) {     /* Its views were all copies. */
      unlink_view(child);
      PyMem_Free(child);
    }
  }
}

void release_views(Call *c, Array *root) {
  if (!has_views(root) || (!nothing.ctx && !check(c, !(nothing = mlx_array_new_bool(false)).ctx))) return;
  root->view->was_lent = true;
  part_with_copies(c, root->view, root->handle);
  if (!c->failed) release(root->view);
}

static View *top_of(View *v) {
  while (v->base) v = v->base;
  return v;
}

Array *root_of(Call *c, Array *a) {
  View *top = a->view ? top_of(a->view) : NULL;
  if (!top || top->array) return top ? top->array : a;
  restore_all(c, top, top->orphan);
  if (c->failed) return NULL;
  uproot(top, true);
  return top_of(a->view)->array;
}

bool has_views(const Array *a) { return a->view && a->view->first; }
bool was_made_as_view(const Array *a) { return a->view && a->view->make; }

static void free_hold(PyObject *capsule) {
  Hold *hold = PyCapsule_GetPointer(capsule, NULL);
  if (hold->view) {
    *hold->link = hold->next;
    if (hold->next) hold->next->link = hold->link;
    free_if_unused(hold->view);
  }
  mlx_array_free(hold->handle);
  PyMem_Free(hold);
}

PyObject *hold_for_loan(Call *c, Array *a, mlx_array x) {
  Hold *hold = c->failed ? NULL : PyMem_Calloc(1, sizeof *hold);
  PyObject *capsule = hold ? PyCapsule_New(hold, NULL, free_hold) : NULL;
  if (!capsule) return PyMem_Free(hold), fail(c, PyExc_MemoryError, "out of memory");
  if (!check(c, mlx_array_set(&hold->handle, x))) return Py_DECREF(capsule), NULL;
  hold->view = a->view;
  if (!hold->view) return capsule;
  hold->link = &a->view->holds;
  hold->next = *hold->link;
  if (hold->next) hold->next->link = &hold->next;
  *hold->link = hold;
  return capsule;
}

/* ---- Leaving ---- */

static void list_handles(Call *c, const View *v, mlx_vector_array handles) {
  if (v->array) check(c, mlx_vector_array_append_value(handles, v->array->handle));
  for (const Hold *hold = v->holds; hold; hold = hold->next)
    check(c, mlx_vector_array_append_value(handles, hold->handle));
  for (const View *child = v->first; child; child = child->next) list_handles(c, child, handles);
}

static void take_handles(Call *c, const View *v, mlx_vector_array handles, size_t *at) {
  if (v->array) check(c, mlx_vector_array_get(&v->array->handle, handles, (*at)++));
  for (const Hold *hold = v->holds; hold; hold = hold->next) ++*at;
  for (const View *child = v->first; child; child = child->next) take_handles(c, child, handles, at);
}

/* A loan made even the smallest views share their root's memory. Without memory for copies they go on doing so. */
static void compact(const View *root) {
  Call call, *c = &call;
  begin_call(c, "view");
  mlx_vector_array views = own_vector(c, mlx_vector_array_new()), compacted = {NULL};
  list_handles(c, root, views);
  if (!c->failed) check(c, braze_compact_views(&compacted, views));
  if (own_vector(c, compacted).ctx) take_handles(c, root, compacted, &(size_t){0});
  if (c->failed) PyErr_Clear();
  end_call(c, NULL);
}

static bool is_lent_root(const View *v) { return !v->base && v->was_lent && v->first; }

/* In a call of its own, so that no temporary still holds the root's memory afterwards. */
static bool restore_tree(Array *root) {
  Call c;
  begin_call(&c, "view");
  restore_all(&c, root->view, root->handle);
  end_call(&c, NULL);
  return !c.failed;
}

static void forget_array(View *v) {
  v->array->view = NULL;
  v->array->is_released = false;
  v->array = NULL;
  if (is_lent_root(v) && !v->orphan.ctx) compact(v);
  if (v->base || v->orphan.ctx)
    free_if_unused(v);
  else
    uproot(v, v->was_lent);
}

bool leave_tree(Call *c, Array *a, mlx_array x) {
  if (!check(c, is_lent_root(a->view) && !restore_tree(a)) || !check(c, mlx_array_set(&a->handle, x))) return false;
  forget_array(a->view);
  return true;
}

void drop_from_tree(Array *a) {
  View *v = a->view;
  PyObject *type = NULL, *value = NULL, *traceback = NULL;
  bool may_raise = is_lent_root(v);
  if (may_raise) PyErr_Fetch(&type, &value, &traceback);
  if (may_raise && !restore_tree(a))
    v->orphan = a->handle;
  else
    mlx_array_free(a->handle);
  forget_array(v);
  if (may_raise) PyErr_Restore(type, value, traceback);
}
