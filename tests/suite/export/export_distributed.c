/* Runs in a group of one in the suite, and of two under scripts/check-distributed. */
#include "support/exported.h"

FORMULA(total, OP(mlx_distributed_all_sum, x[0], (mlx_distributed_group){0}))

TEST(a_collective_is_refused_by_name_unless_the_group_has_one_member) {
  mlx_distributed_group world = mlx_distributed_group_new();
  OK(mlx_distributed_init(&world, false, NULL));
  mlx_array x = F32("[1, 2]");
  if (mlx_distributed_group_size(world) == 1)
    EXPECT_SAME(CALL(round_trip(closure(total), ARRAYS(x), false), x), x);
  else
    FAILS("cannot export the op exchange|collective",
          mlx_export_function(scratch("f"), closure(total), VECTOR(x), false));
  OK(mlx_distributed_group_free(world));
}
