/* Groups of processes and their collectives, for braze/distributed.py. A group is a capsule, and None is the world. */
#include "ops.h"

static const char group_name[] = "braze.group";

static void free_group(PyObject *capsule) {
  mlx_distributed_group_free((mlx_distributed_group){PyCapsule_GetPointer(capsule, group_name)});
}

static PyObject *give_group(Call *c, int status, const mlx_distributed_group *group) {
  PyObject *capsule = check(c, status) ? PyCapsule_New(group->ctx, group_name, free_group) : NULL;
  if (!capsule) mlx_distributed_group_free(*group);
  return capsule;
}

static mlx_distributed_group group_of(Call *c, Arg arg) {
  PyObject *capsule = arg.object ? own_object(c, PyObject_GetAttrString(arg.object, "_handle")) : NULL;
  if (arg.object && !(capsule && PyCapsule_IsValid(capsule, group_name))) {
    PyErr_Clear();
    fail(c, PyExc_TypeError, "expected a Group, got %s", Py_TYPE(arg.object)->tp_name);
  }
  return (mlx_distributed_group){capsule && !c->failed ? PyCapsule_GetPointer(capsule, group_name) : NULL};
}

OP("distributed.is_available(backend: str = 'any') -> bool",
   "Whether a back end can be loaded. braze has only 'mpi'.") {
  return PyBool_FromLong(mlx_distributed_is_available(a[0].text));
}

OP("distributed._init(strict: bool, backend: str, /) -> object", "The handle of the group of all processes.") {
  mlx_distributed_group group = {NULL};
  return give_group(c, mlx_distributed_init(&group, a[0].flag, a[1].text), &group);
}

OP("distributed._split(group: object, color: int, key: int, /) -> object", "The handle of a part of a group.") {
  mlx_distributed_group whole = group_of(c, a[0]), part = {NULL};
  return give_group(c, c->failed || mlx_distributed_group_split(&part, whole, a[1].integer, a[2].integer), &part);
}

OP("distributed._place(group: object, /) -> tuple[int, ...]", "This process's rank in a group, and the group's size.") {
  mlx_distributed_group group = group_of(c, a[0]);
  return c->failed ? NULL : give_ints(c, INTS(mlx_distributed_group_rank(group), mlx_distributed_group_size(group)));
}

#define IN_GROUP "*, group: Group | None = None, " STREAM ") -> array"
#define COLLECTIVE(name, doc)                                                                              \
  ROW("distributed." #name "(x: Operand, " IN_GROUP, doc, mlx_distributed_##name, operand(c, a[0].object), \
      group_of(c, a[1]))

COLLECTIVE(all_sum, "The element-wise sum of the arrays of all processes.")
COLLECTIVE(all_max, "The element-wise maximum over the arrays of all processes.")
COLLECTIVE(all_min, "The element-wise minimum over the arrays of all processes.")
COLLECTIVE(all_gather, "The arrays of all processes, joined along the first axis in order of rank.")
COLLECTIVE(sum_scatter,
           "Sum the arrays of all processes, split the sum along the first axis, and return this process's part.")

ROW("distributed.send(x: Operand, dst: int, " IN_GROUP,
    "Returns an array equal to `x`. Evaluating that array sends it to the rank `dst`.", mlx_distributed_send,
    operand(c, a[0].object), a[1].integer, group_of(c, a[2]))

ROW("distributed.recv(shape: Sequence[int], dtype: Dtype, src: int, " IN_GROUP,
    "Receive an array of this shape and dtype from the rank `src`.", mlx_distributed_recv, SPREAD(a[0].ints),
    a[1].dtype, a[2].integer, group_of(c, a[3]))

ROW("distributed.recv_like(x: Operand, src: int, " IN_GROUP, "Like `recv`, with the shape and dtype of `x`.",
    mlx_distributed_recv_like, operand(c, a[0].object), a[1].integer, group_of(c, a[2]))
