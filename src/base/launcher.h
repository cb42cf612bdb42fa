/* Works out from the environment whether a launcher, such as mpirun or srun, started this process together with
 * others. */
#pragma once

#include <stdbool.h>

/* Whether this process was started by a launcher through which Open MPI can find its peers. */
bool bz_mpi_was_launched(void);
/* What the environment says, for any launcher. */
typedef enum { LAUNCH_UNKNOWN, LAUNCH_ALONE, LAUNCH_SEVERAL } Launch;
/* Unless the result is LAUNCH_UNKNOWN, `variable` receives the name of the environment variable that decided it. */
Launch bz_read_launch(const char **variable);
