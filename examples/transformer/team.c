#include "team.h"

static const mlx_distributed_group everyone = {0}; /* An empty group stands for all the processes. */

Team team_join(void) {
  mlx_distributed_group group = mlx_distributed_group_new();
  mlx_distributed_init(&group, false, NULL);
  Team team = {mlx_distributed_group_rank(group), mlx_distributed_group_size(group)};
  mlx_distributed_group_free(group);
  return team;
}

mlx_array team_mean(Scope *s, mlx_array x) {
  int size = team_join().size;
  if (size == 1) return x;
  mlx_array total = mlx_array_new();
  mlx_distributed_all_sum(&total, x, everyone, s->stream);
  return scale(s, keep(s, total), 1.0f / (float)size);
}

double team_max(double value) {
  Scope s = scope_open();
  mlx_array x = keep(&s, mlx_array_new_float64(value));
  mlx_distributed_all_max(&x, x, everyone, s.stream);
  mlx_array_item_float64(&value, x);
  scope_close(&s);
  return value;
}
