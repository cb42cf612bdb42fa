/* The processes that mpirun started, or else this one alone. Every process must make the same calls. */
#ifndef TRANSFORMER_TEAM_H
#define TRANSFORMER_TEAM_H

#include "scope.h"

typedef struct {
  int rank, size;
} Team;

Team team_join(void);
mlx_array team_mean(Scope *s, mlx_array x);
double team_max(double value);

#endif
