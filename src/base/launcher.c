#include "base/launcher.h"

#include "base/common.h"

#include <stdio.h>
#include <stdlib.h>

/* -1 unless the variable holds a number. */
static long long number_in(const char *variable) {
  const char *text = getenv(variable);
  char *end;
  long long number = text ? strtoll(text, &end, 10) : -1;
  return text && end != text && !*end ? number : -1;
}

static Launch by_size(const char *variable) {
  long long size = number_in(variable);
  return size > 1 ? LAUNCH_SEVERAL : size == 1 ? LAUNCH_ALONE : LAUNCH_UNKNOWN;
}

static Launch by_rank(const char *variable) { return number_in(variable) > 0 ? LAUNCH_SEVERAL : LAUNCH_UNKNOWN; }

/* The variable names a file with a JSON list that has an entry for each rank, and may be empty for a single one. So a
 * comma in the outer list means several ranks. So does a file that cannot be read, to be safe. */
static Launch by_peer_file(const char *variable) {
  const char *path = getenv(variable);
  if (!path || !*path || number_in("MLX_RANK") < 0) return LAUNCH_UNKNOWN;
  FILE *file = fopen(path, "re");
  if (!file) return LAUNCH_SEVERAL;
  int c, depth = 0;
  while ((c = getc(file)) > 0 && !(c == ',' && depth == 1)) depth += (c == '[') - (c == ']');
  fclose(file);
  return c == ',' ? LAUNCH_SEVERAL : LAUNCH_ALONE;
}

/* WORLD_SIZE alone is too common a name to go by. */
static Launch by_torch_size(const char *variable) { return getenv("RANK") ? by_size(variable) : LAUNCH_UNKNOWN; }

/* Only the tasks of a Slurm step are launched together. A batch script is in no step, though it has SLURM_NTASKS. The
 * interactive shells of `salloc`, which has a reserved step number, and of `srun --pty` count as alone. */
static Launch by_slurm_size(const char *variable) {
  const long long first_reserved_step = 0xfffffff0, step = number_in("SLURM_STEP_ID");
  if (step < 0 && !getenv("SLURM_STEP_NUM_TASKS")) return LAUNCH_UNKNOWN;
  return step >= first_reserved_step || getenv("SLURM_PTY_PORT") ? LAUNCH_ALONE : by_size(variable);
}

/* The first variable that gives an answer decides. One launcher may run inside another, so the inner ones come
 * first. */
static const struct {
  const char *variable;
  Launch (*read)(const char *variable);
} launchers[] = {
    {"MLX_WORLD_SIZE", by_size}, /* mlx.launch. */
    {"MLX_RANK", by_rank},
    {"MLX_HOSTFILE", by_peer_file},
    {"MLX_IBV_DEVICES", by_peer_file},
    {"OMPI_COMM_WORLD_SIZE", by_size}, /* Open MPI. */
    {"WORLD_SIZE", by_torch_size},     /* torchrun. */
    {"PMI_SIZE", by_size},             /* MPICH and Intel MPI. */
    {"PMI_RANK", by_rank},
    {"PMI_ID", by_rank},
    {"MV2_COMM_WORLD_SIZE", by_size}, /* MVAPICH. */
    {"PMIX_RANK", by_rank},
    {"SLURM_PROCID", by_rank},
    {"SLURM_STEP_NUM_TASKS", by_slurm_size},
    {"SLURM_NTASKS", by_slurm_size},
};

Launch bz_read_launch(const char **variable) {
  Launch launch = LAUNCH_UNKNOWN;
  for (size_t i = 0; i < COUNT(launchers) && launch == LAUNCH_UNKNOWN; i++) {
    *variable = launchers[i].variable;
    launch = launchers[i].read(*variable);
  }
  return launch;
}

bool bz_mpi_was_launched(void) { return getenv("OMPI_COMM_WORLD_SIZE") || getenv("PMIX_RANK"); }
