/* What a launcher tells a process, through its environment, of how many were started together. */
#pragma once

#include <stdbool.h>

/* Whether a launcher that Open MPI can join through has started this process. */
bool bz_mpi_was_launched(void);
/* What the environment says, whichever the launcher. */
typedef enum { LAUNCH_UNKNOWN, LAUNCH_ALONE, LAUNCH_SEVERAL } Launch;
/* Unless that is unknown, `variable` receives the name of the one that tells. */
Launch bz_read_launch(const char **variable);
