/* Groups of processes, and communication within them. */
#include "capi/call.h"
#include "distributed/collectives.h"
#include "eval/eval.h"

#include <stdlib.h>

/* ---- Groups ---- */

static bool means_mpi(const char *backend) { return !backend || !strcmp(backend, "any") || !strcmp(backend, "mpi"); }

static bool is_other_backend(const char *backend) {
  return !strcmp(backend, "ring") || !strcmp(backend, "nccl") || !strcmp(backend, "jaccl");
}

/* The group of all processes. Even if not `strict`, a process that may have peers fails rather than work alone, since
 * it would then seem to succeed. */
static Group world(Scope *s, bool strict, const char *backend) {
  Group group = GROUP_OF_ONE;
  const char *sign;
  Launch launch = bz_read_launch(&sign);
  if (!means_mpi(backend)) {
    if (!is_other_backend(backend))
      bz_fail(s, "the back end must be 'any', 'mpi', 'ring', 'nccl' or 'jaccl', got '%s'", backend);
    if (strict) bz_fail(s, "the back end '%s' is not available: braze has only 'mpi'", backend);
  } else if (bz_mpi_was_launched() && (strict || launch != LAUNCH_ALONE || bz_mpi_is_installed())) {
    Error *error = bz_mpi_world(&group);
    if (error) bz_fail_with(s, error);
  } else if (strict && launch != LAUNCH_SEVERAL) {
    bz_fail_as(s, ERROR_RUNTIME, "there is no group to join: start the program with mpirun");
  }
  if (launch == LAUNCH_SEVERAL && group.size == 1)
    bz_fail_as(s, ERROR_RUNTIME,
               "this process was launched as one of several (%s=%.60s), but cannot join the others. braze has only the "
               "back end 'mpi': start the program with Open MPI's mpirun, or with srun --mpi=pmix. "
               "For processes that are meant to work alone, set MLX_WORLD_SIZE=1",
               sign, getenv(sign));
  return group;
}

static Group arg_group(Scope *s, mlx_distributed_group group) {
  const Group *box = bz_box(s, group.ctx, "mlx_distributed_group");
  return box ? *box : (Group){0};
}

static Group group_or_world(Scope *s, mlx_distributed_group group) {
  return group.ctx ? *(const Group *)group.ctx : world(s, false, NULL);
}

static int leave_group(Scope *s, mlx_distributed_group *res, Group group) {
  bz_exchange(s, res, &group, sizeof group);
  return bz_finish(s);
}

mlx_distributed_group mlx_distributed_group_new(void) { return (mlx_distributed_group){NULL}; }

int mlx_distributed_group_free(mlx_distributed_group group) {
  free(group.ctx);
  return 0;
}

bool mlx_distributed_is_available(const char *bk) { return means_mpi(bk) && bz_mpi_is_installed(); }

int mlx_distributed_init(mlx_distributed_group *res, bool strict, const char *bk) {
  Scope s = bz_scope("distributed");
  return leave_group(&s, res, world(&s, strict, bk));
}

static Group read_group(const char *function, mlx_distributed_group handle) {
  Scope s = bz_scope(function);
  Group group = arg_group(&s, handle);
  bz_finish(&s);
  return group;
}

int mlx_distributed_group_rank(mlx_distributed_group group) { return read_group(__func__, group).rank; }
int mlx_distributed_group_size(mlx_distributed_group group) { return read_group(__func__, group).size; }

int mlx_distributed_group_split(mlx_distributed_group *res, mlx_distributed_group group, int color, int key) {
  Scope s = bz_scope("split");
  Group whole = arg_group(&s, group), part = GROUP_OF_ONE;
  if (whole.size == 1) bz_fail_as(&s, ERROR_RUNTIME, "cannot split a group of one");
  if (color < 0) bz_fail(&s, "the color cannot be negative, got %d", color);
  if (bz_require(&s, res, "result")) {
    bz_synchronize(); /* Splitting is a collective, and must follow those that are queued. */
    Error *error = bz_mpi_split(whole, color, key < 0 ? whole.rank : key, &part);
    if (error) bz_fail_with(&s, error);
  }
  return leave_group(&s, res, part);
}

/* ---- Communication ---- */

#define COLLECTIVE(name)                                                                           \
  int mlx_distributed_##name(mlx_array *res, const mlx_array x, const mlx_distributed_group group, \
                             const mlx_stream stream) {                                            \
    Scope s = bz_enter(#name, stream);                                                             \
    return bz_leave(&s, res, bz_##name(&s, bz_arg(&s, x), group_or_world(&s, group)));             \
  }

COLLECTIVE(all_sum)
COLLECTIVE(all_max)
COLLECTIVE(all_min)
COLLECTIVE(all_gather)
COLLECTIVE(sum_scatter)

int mlx_distributed_send(mlx_array *res, const mlx_array x, int dst, const mlx_distributed_group group,
                         const mlx_stream stream) {
  Scope s = bz_enter("send", stream);
  return bz_leave(&s, res, bz_send(&s, bz_arg(&s, x), dst, group_or_world(&s, group)));
}

int mlx_distributed_recv(mlx_array *res, const int *shape, size_t shape_num, mlx_dtype dtype, int src,
                         const mlx_distributed_group group, const mlx_stream stream) {
  Scope s = bz_enter("recv", stream);
  Ints extents = bz_arg_ints(&s, shape, shape_num);
  return bz_leave(&s, res, bz_receive(&s, extents, bz_arg_dtype(&s, dtype), src, group_or_world(&s, group)));
}

int mlx_distributed_recv_like(mlx_array *res, const mlx_array x, int src, const mlx_distributed_group group,
                              const mlx_stream stream) {
  Scope s = bz_enter("recv_like", stream);
  return bz_leave(&s, res, bz_receive_like(&s, bz_arg(&s, x), src, group_or_world(&s, group)));
}
