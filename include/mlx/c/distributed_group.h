/* Groups of processes that compute together, through MPI. */
#ifndef MLX_DISTRIBUTED_GROUP_H
#define MLX_DISTRIBUTED_GROUP_H

#include <stdbool.h>

#include "mlx/c/stream.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct mlx_distributed_group_ {
  void *ctx;
} mlx_distributed_group;

mlx_distributed_group mlx_distributed_group_new(void);
int mlx_distributed_group_free(mlx_distributed_group group);

/* Whether the back end can be loaded. `bk` is "mpi", or "any" or null, which mean the same. The other names that MLX
 * knows, "ring", "nccl" and "jaccl", are never available. */
bool mlx_distributed_is_available(const char *bk);
/* The group of all the processes that the launcher started. Without a launcher, or with a back end that is never
 * available, it is a group of one, or an error if `strict` is set. */
int mlx_distributed_init(mlx_distributed_group *res, bool strict, const char *bk);

int mlx_distributed_group_rank(mlx_distributed_group group);
int mlx_distributed_group_size(mlx_distributed_group group);
/* Every member calls this. Those with the same color form a group, ranked by `key`, or as before if it is negative. */
int mlx_distributed_group_split(mlx_distributed_group *res, mlx_distributed_group group, int color, int key);

#ifdef __cplusplus
}
#endif

#endif
