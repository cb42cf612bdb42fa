/* A process that a launcher started as one of several never takes itself for a group of one. */
#include "support/files.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

/* Sets the variables that LAUNCH lists, and no others. */
static void launch(void) {
  static char settings[1000];
  snprintf(settings, sizeof settings, "%s", getenv("LAUNCH"));
  clearenv();
  for (char *rest = settings; rest;) putenv(strsep(&rest, "|"));
}

/* Or else the default handler prints the error. */
static void print_size(const char *backend) {
  mlx_distributed_group group = mlx_distributed_group_new();
  mlx_distributed_init(&group, false, backend);
  printf("%d", mlx_distributed_group_size(group));
  mlx_distributed_group_free(group);
}

CHILD(join_any_group) {
  launch();
  print_size("any");
}

CHILD(join_a_ring) {
  launch();
  print_size("ring");
}

CHILD(sum_without_joining) {
  launch();
  printf("%g", item_of(OP(mlx_distributed_all_sum, I32("1"), (mlx_distributed_group){0})));
}

static const struct {
  const char *settings, *file; /* The file's path ends the settings. */
  const char *sign;            /* What the error names, or null for a lone process. */
} launches[] = {
    {"MLX_RANK=1", NULL, "MLX_RANK=1"},
    {"MLX_RANK=0|MLX_WORLD_SIZE=2", NULL, "MLX_WORLD_SIZE=2"},
    {"MLX_RANK=0|MLX_HOSTFILE=", "[[\"127.0.0.1:1\"],\r\n [\"127.0.0.1:2\"]]\n", "MLX_HOSTFILE="},
    {"MLX_RANK=0|MLX_IBV_DEVICES=", "[[null, \"a\"], [\"a\", null]]", "MLX_IBV_DEVICES="},
    {"MLX_RANK=0|MLX_HOSTFILE=missing.json", NULL, "MLX_HOSTFILE=missing.json"},
    {"PMI_RANK=0|PMI_SIZE=4", NULL, "PMI_SIZE=4"},
    {"PMI_RANK=3", NULL, "PMI_RANK=3"},
    {"MV2_COMM_WORLD_SIZE=2", NULL, "MV2_COMM_WORLD_SIZE=2"},
    {"RANK=0|WORLD_SIZE=2", NULL, "WORLD_SIZE=2"},
    {"SLURM_PROCID=0|SLURM_NTASKS=8|SLURM_STEP_ID=0|SLURM_STEP_NUM_TASKS=2", NULL, "SLURM_STEP_NUM_TASKS=2"},
    {"SLURM_PROCID=0|SLURM_NTASKS=8|SLURM_STEP_ID=0", NULL, "SLURM_NTASKS=8"},
    {"SLURM_PROCID=1|SLURM_NTASKS=2", NULL, "SLURM_PROCID=1"},
    {"SLURM_PROCID=0|SLURM_STEP_NUM_TASKS=1|PMI_RANK=0|PMI_SIZE=2", NULL, "PMI_SIZE=2"},

    {"MLX_RANK=0|MLX_WORLD_SIZE=1", NULL, NULL},
    {"MLX_RANK=0|MLX_HOSTFILE=", "\n", NULL},
    {"MLX_RANK=0|MLX_HOSTFILE=", "[[\"[::1]:1\", \"127.0.0.1:2\"]]", NULL},
    {"MLX_RANK=|PMI_SIZE=many|WORLD_SIZE=2", NULL, NULL},
    {"PMI_RANK=0|PMI_SIZE=1|SLURM_PROCID=1|SLURM_STEP_NUM_TASKS=2", NULL, NULL},
    {"SLURM_PROCID=0|SLURM_NTASKS=8", NULL, NULL}, /* A batch script. */
    {"SLURM_PROCID=0|SLURM_NTASKS=8|SLURM_STEP_ID=3|SLURM_STEP_NUM_TASKS=1", NULL, NULL},
    {"SLURM_PROCID=0|SLURM_NTASKS=8|SLURM_STEP_ID=4294967290", NULL, NULL},
    {"SLURM_PROCID=0|SLURM_STEP_ID=0|SLURM_STEP_NUM_TASKS=8|SLURM_PTY_PORT=1", NULL, NULL},
    {"SLURM_PROCID=5|SLURM_STEP_NUM_TASKS=8|MLX_WORLD_SIZE=1", NULL, NULL}, /* As the error advises. */
};

TEST(a_process_is_a_group_of_one_only_if_it_was_launched_alone) {
  const char *const children[] = {"join_any_group", "join_a_ring", "sum_without_joining"};
  FOR_EACH(row, launches) {
    char setting[1000];
    const char *path = row->file ? put_file("peers.json", (Blob){(char *)row->file, strlen(row->file)}) : "";
    snprintf(setting, sizeof setting, "LAUNCH=%s%s", row->settings, path);
    FOR_EACH(child, children) {
      describe("%s, with %s", *child, setting);
      const char *out = run_child(*child, setting).out;
      if (row->sign)
        CHECK(strstr(out, "one of several") && strstr(out, row->sign) && strstr(out, "mpirun"));
      else
        CHECK_TEXT(out, "1");
    }
  }
}

TEST(another_back_end_is_an_error_under_mpirun) {
  CHECK(strstr(run_child("join_a_ring", "LAUNCH=OMPI_COMM_WORLD_SIZE=2").out, "only the back end 'mpi'"));
  CHECK_TEXT(run_child("join_a_ring", "LAUNCH=OMPI_COMM_WORLD_SIZE=1").out, "1");
}

CHILD(join_beside_another_mpi) {
  dlopen(OTHER_MPI, RTLD_NOW | RTLD_GLOBAL);
  join_any_group();
}

TEST(one_of_one_can_do_without_open_mpi) {
  CHECK_TEXT(run_child("join_beside_another_mpi", "LAUNCH=PMIX_RANK=0|SLURM_STEP_NUM_TASKS=1").out, "1");
  CHECK(strstr(run_child("join_beside_another_mpi", "LAUNCH=PMIX_RANK=0|SLURM_STEP_NUM_TASKS=2").out, "Open MPI"));
  CHECK(strstr(run_child("join_beside_another_mpi", "LAUNCH=PMIX_RANK=0").out, "Open MPI"));
}

/* They would take the place of those of an MPI that the host loads later. */
CHILD(ask_for_mpi) {
  mlx_distributed_is_available("mpi");
  printf("%s", dlsym(RTLD_DEFAULT, "MPI_Init") ? "global" : "hidden");
}

TEST(asking_for_mpi_does_not_make_its_symbols_global) { CHECK_TEXT(run_child("ask_for_mpi", NULL).out, "hidden"); }
