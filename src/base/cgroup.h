/* The limits that Linux's control groups put on this process, as a container's or a systemd unit's do. */
#pragma once

#include <stdint.h>

/* Each gives the tightest limit of the process's group and its ancestors, in either version of cgroups, or INT64_MAX if
 * there is none. `root` is the folder that holds proc and sys: "" for the system's own. */

/* In bytes. A limit above which the process is only throttled counts too. */
int64_t bz_cgroup_memory(const char *root);
/* The quota of processor time, rounded up to whole cores. */
int64_t bz_cgroup_cores(const char *root);
