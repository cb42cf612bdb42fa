/* Limits from control groups. A test cannot make real ones, so a copy of the reader is given made-up file trees. */
#include "base/cgroup.h"
#include "support/files.h"

#include <ftw.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define NONE INT64_MAX
#define GROUPS "/proc/self/cgroup"
#define MOUNTS "/proc/self/mountinfo"
#define FS "/sys/fs/cgroup"
#define V2(top, point) "30 24 0:26 " top " " point " rw,nosuid shared:4 master:1 - cgroup2 cgroup2 rw,nsdelegate\n"
#define V1(top, controllers) "31 24 0:27 " top " " FS "/" controllers " rw - cgroup cgroup rw," controllers "\n"
#define OTHER "24 1 8:1 / / rw,relatime - ext4 /dev/sda1 rw\n"
#define V1_NONE "9223372036854771712\n"

/* Stands for the id of this process. */
static const char own_id[] = "";

static const struct {
  const char *name;
  int64_t memory, cores;
  struct {
    const char *path, *text;
  } files[10];
} systems[] = {
    {"no cgroups", NONE, NONE, {{GROUPS, ""}, {MOUNTS, OTHER}}},
    {"no limits",
     NONE,
     NONE,
     {{GROUPS, "0::/a\n"},
      {MOUNTS, V2("/", FS)},
      {FS "/a/memory.max", "max\n"},
      {FS "/a/memory.high", "max\n"},
      {FS "/a/cpu.max", "max 100000\n"}}},
    {"a container with its own namespace",
     5000,
     2,
     {{GROUPS, "0::/\n"}, {MOUNTS, OTHER V2("/", FS)}, {FS "/memory.max", "5000\n"}, {FS "/cpu.max", "150 100\n"}}},
    {"a systemd unit in a slice",
     6000000000,
     3,
     {{GROUPS, "0::/a\\x2db.slice/c:d.service\n"},
      {MOUNTS, V2("/", FS)},
      {FS "/a\\x2db.slice/memory.max", "6000000000\n"},
      {FS "/a\\x2db.slice/cpu.max", "800000 100000\n"},
      {FS "/a\\x2db.slice/c:d.service/memory.max", "7000000000\n"},
      {FS "/a\\x2db.slice/c:d.service/cpu.max", "30000 10000\n"},
      {FS "/a\\x2db.slice/sibling/memory.max", "1\n"},
      {FS "/a\\x2db.slice/c:d.service/child/cpu.max", "1 100\n"}}},
    {"throttling below the hard limit, and part of a core",
     4000,
     1,
     {{GROUPS, "0::/a/b/c\n"},
      {MOUNTS, V2("/", FS)},
      {FS "/a/b/c/memory.max", "5000\n"},
      {FS "/a/b/memory.high", "4000\n"},
      {FS "/a/cpu.max", "1000 100000\n"}}},
    {"version 1 beside version 2",
     5000,
     4,
     {{GROUPS, "5:cpuset:/other\n4:cpuacct,cpu:/a/b\n3:memory:/m/n\n1:name=systemd:/other\n0::/other\n"},
      {MOUNTS, V2("/", FS "/unified") V1("/", "cpuset") V1("/", "cpuacct,cpu") V1("/", "memory")},
      {FS "/memory/m/n/memory.limit_in_bytes", V1_NONE},
      {FS "/memory/m/memory.limit_in_bytes", "5000\n"},
      {FS "/memory/other/memory.limit_in_bytes", "1\n"},
      {FS "/cpuacct,cpu/a/b/cpu.cfs_quota_us", "-1\n"},
      {FS "/cpuacct,cpu/a/b/cpu.cfs_period_us", "100000\n"},
      {FS "/cpuacct,cpu/a/cpu.cfs_quota_us", "200000\n"},
      {FS "/cpuacct,cpu/a/cpu.cfs_period_us", "50000\n"}}},
    {"a controller in each version",
     5000,
     2,
     {{GROUPS, "0::/u\n3:memory:/m\n"},
      {MOUNTS, V1("/", "memory") V2("/", FS "/unified")},
      {FS "/memory/m/memory.limit_in_bytes", "5000\n"},
      {FS "/unified/u/cpu.max", "200 100\n"}}},
    {"a mount of the container's group, whose parent has the limit",
     3000,
     NONE,
     {{GROUPS, "3:memory:/docker/1f\n"},
      {MOUNTS, V1("/docker/1f", "memory")},
      {FS "/memory/memory.limit_in_bytes", V1_NONE},
      {FS "/memory/memory.stat", "cache 1\nhierarchical_memory_limit 3000\nhierarchical_memsw_limit 2\n"},
      {FS "/memory/docker/1f/memory.limit_in_bytes", "1\n"}}},
    {"mounts of an ancestor and of a stranger, with spaces",
     5000,
     NONE,
     {{GROUPS, "0::/a b/cd\n"},
      {MOUNTS, V2("/a\\040b/c", "/stranger") V2("/a\\040b", "/my\\040groups")},
      {"/stranger/memory.max", "1\n"},
      {"/my groups/cd/memory.max", "5000\n"},
      {"/memory.max", "1\n"}}},
    {"the host's mount, seen from a namespace",
     5000,
     2,
     {{GROUPS, "0::/job\n"},
      {MOUNTS, V2("/../..", FS)},
      {FS "/a/mine/job/cgroup.procs", own_id},
      {FS "/a/mine/memory.max", "5000\n"},
      {FS "/a/cpu.max", "200 100\n"},
      {FS "/a/other/job/cgroup.procs", "0\n"},
      {FS "/a/other/memory.max", "1\n"}}},
    {"a process outside its namespace's groups",
     NONE,
     NONE,
     {{GROUPS, "0::/../b\n"}, {MOUNTS, V2("/", FS)}, {FS "/memory.max", "1\n"}, {"/sys/fs/b/memory.max", "1\n"}}},
    {"no /proc", 5000, 2, {{FS "/memory/memory.limit_in_bytes", "5000\n"}, {FS "/cpu.max", "200 100\n"}}},
    {"files that make no sense",
     NONE,
     NONE,
     {{GROUPS, "\n:\nmemory\n0::/a"},
      {MOUNTS, "\n - \n - cgroup2\n1 - cgroup2 x y\n" V2("\\", "\\04") V2("/", FS)},
      {FS "/a/memory.max", ""},
      {FS "/a/memory.high", "99999999999999999999999\n"},
      {FS "/a/cpu.max", "100\n"},
      {FS "/cpu.max", "100 0\n"}}},
};

static void put_under(const char *root, const char *path, const char *text) {
  char whole[4096];
  snprintf(whole, sizeof whole, "%s%s", root, path);
  for (char *slash = whole + strlen(root); slash; slash = strchr(slash + 1, '/')) {
    *slash = 0;
    mkdir(whole, 0700);
    *slash = '/';
  }
  FILE *file = fopen(whole, "w");
  assert_non_null(file);
  if (text == own_id) fprintf(file, "0\n%d\n", getpid());
  fputs(text, file);
  fclose(file);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk) {
  return remove(path);
}

TEST(the_limits_are_the_tightest_of_the_group_and_its_ancestors) {
  const char *root = scratch("root");
  FOR_EACH(system, systems) {
    describe("%s", system->name);
    FOR_EACH(file, system->files)
      if (file->path) put_under(root, file->path, file->text);
    CHECK_EQUAL(bz_cgroup_memory(root), system->memory);
    CHECK_EQUAL(bz_cgroup_cores(root), system->cores);
    OK(nftw(root, remove_entry, 16, FTW_DEPTH | FTW_PHYS));
  }
}

/* ---- What the library does with them ---- */

TEST(the_default_limits_are_shares_of_the_memory_that_the_process_may_use) {
  double usable = fmin((double)bz_cgroup_memory(""), (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE));
  size_t memory = 0, cache = 0;
  OK(mlx_get_memory_limit(&memory));
  OK(mlx_set_cache_limit(&cache, 0));
  OK(mlx_set_cache_limit(&(size_t){0}, cache));
  CHECK_RANGE((double)memory / usable, 0.799, 0.8);
  CHECK_RANGE((double)cache / usable, 0.124, 0.125);
}

static size_t cache_memory(void) {
  size_t bytes = 0;
  OK(mlx_get_cache_memory(&bytes));
  return bytes;
}

/* Nothing is freed meanwhile, and the pool has no buffer of the right size. */
CPU_TEST(the_pool_makes_way_for_new_arrays_at_the_memory_limit) {
  enum { MB = 1 << 20 };
  const int sizes[] = {MB, MB / 64};
  const void *zeros = pool_alloc(8, MB);
  size_t limit = 0;
  OK(mlx_set_memory_limit(&limit, active_memory() + (size_t)10 * MB));
  FOR_EACH(size, sizes) {
    size_t mark = pool_mark();
    OK(mlx_array_free(mlx_array_new_data(zeros, INTS(8 * MB), MLX_UINT8)));
    for (int held = 0; held < 4 * MB; held += *size) OWN(mlx_array_new_data(zeros, INTS(*size), MLX_UINT8));
    CHECK_RANGE(cache_memory(), 0, 6 * MB);
    pool_release(mark);
    OK(mlx_clear_cache());
  }
  OK(mlx_set_memory_limit(&limit, limit));
}
