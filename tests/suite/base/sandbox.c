/* Where the system refuses executable memory, writing, or threads. A child takes each right away from itself. */
#include "support/catalogue.h"
#include "support/files.h"
#include "support/parallel.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

enum { ALWAYS = 0 };

/* From now on the call fails with `error`, if that argument has any of the bits. */
static void refuse(unsigned call, unsigned argument, unsigned bits, unsigned error) {
  struct sock_filter steps[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 3),
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args) + argument * sizeof(uint64_t)),
      BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, bits, 0, bits != ALWAYS),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | error),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  };
  OK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
  OK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){COUNT(steps), steps}));
}

static void check_against_interpreter(const Use *use) {
  Arrays inputs = sample_inputs(use);
  mlx_array want = use->formula(inputs.at);
  use_isa(1);
  evaluated(want);
  use_isa(0);
  EXPECT_CLOSE(first(apply(compiled(closure(use->formula)), inputs)), want, rounding_of(use));
}

static void compute_everything(void) {
  for_each_use(check_against_interpreter);
  OK(braze_set_threads(3));
  mlx_array total = SUM(large(2));
  OK(mlx_async_eval(VECTOR(total)) | mlx_synchronize(test_stream));
  CHECK(is_available(total));
  CHECK_EQUAL(item_of(total), 2 * LARGE);
}

static void expect_success(const char *child) {
  Outcome outcome = run_child(child, NULL);
  CHECK_EQUAL(outcome.status, 0);
  CHECK_TEXT(outcome.err, "");
}

/* As under systemd's MemoryDenyWriteExecute, or SELinux without execmem. */
CHILD(without_executable_memory) {
  begin_test();
  refuse(SYS_mprotect, 2, PROT_EXEC, EACCES);
  void *page = mmap(NULL, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  CHECK(mprotect(page, 1, PROT_READ | PROT_EXEC) != 0 && errno == EACCES);
  compute_everything();
  end_test();
}

TEST(everything_works_without_executable_memory) { expect_success("without_executable_memory"); }

CHILD(without_writing) {
  begin_test();
  const char *path = scratch("a.npy");
  OK(mlx_save(path, I32("1")));
  refuse(SYS_openat, 2, O_WRONLY | O_RDWR | O_CREAT, EROFS);
  compute_everything();
  FAILS("a.npy|Read-only file system", mlx_save(path, I32("2")));
  EXPECT_I32(OP(mlx_load, path), "1");
  end_test();
}

TEST(everything_but_saving_works_where_nothing_is_writable) { expect_success("without_writing"); }

static void *do_nothing(void *unused) { return NULL; }

/* As at a container's limit on processes. */
CHILD(without_threads) {
  begin_test();
  refuse(SYS_clone3, 0, ALWAYS, ENOSYS);
  refuse(SYS_clone, 0, CLONE_THREAD, EAGAIN);
  CHECK_EQUAL(pthread_create(&(pthread_t){0}, NULL, do_nothing, NULL), EAGAIN);
  compute_everything();
  end_test();
}

TEST(everything_works_where_no_thread_can_start) { expect_success("without_threads"); }
