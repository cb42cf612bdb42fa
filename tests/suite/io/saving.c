/* In every format, whatever happens to a save leaves the old file whole, and whatever happens to a file gives those
 * who loaded it the right data or an error. */
#include "support/exported.h"
#include "support/parallel.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

/* ---- Each format, as a way to keep one array ---- */

static int save_safetensors(const char *path, mlx_array x) {
  mlx_map_string_to_array tensors = OWN(mlx_map_string_to_array_new());
  OK(mlx_map_string_to_array_insert(tensors, "w", x));
  return mlx_save_safetensors(path, tensors, OWN(mlx_map_string_to_string_new()));
}

static int save_gguf(const char *path, mlx_array x) {
  mlx_io_gguf gguf = mlx_io_gguf_new();
  int status = mlx_io_gguf_set_array(gguf, "w", x) || mlx_save_gguf(path, gguf);
  return status | mlx_io_gguf_free(gguf);
}

static int save_function(const char *path, mlx_array x) {
  return mlx_export_function(path, closure_with(add_captured, &x), VECTOR(I32("0")), false);
}

static mlx_array load_npy(const char *path) { return OP(mlx_load, path); }

static mlx_array load_safetensors(const char *path) {
  mlx_map_string_to_array tensors = OWN(mlx_map_string_to_array_new());
  mlx_map_string_to_string metadata = OWN(mlx_map_string_to_string_new());
  OK(mlx_load_safetensors(&tensors, &metadata, path, test_stream));
  return GET(mlx_array, mlx_map_string_to_array_get, tensors, "w");
}

static mlx_array load_gguf(const char *path) {
  mlx_io_gguf gguf = {0};
  OK(mlx_load_gguf(&gguf, path, test_stream));
  mlx_array x = GET(mlx_array, mlx_io_gguf_get_array, gguf, "w");
  OK(mlx_io_gguf_free(gguf));
  return x;
}

static mlx_array load_function(const char *path) { return CALL(imported(path), I32("0")); }

typedef struct {
  const char *name;
  int (*save)(const char *path, mlx_array x);
  mlx_array (*load)(const char *path);
  bool is_lazy;
} Format;

static const Format formats[] = {{"kept.npy", mlx_save, load_npy, true},
                                 {"kept.safetensors", save_safetensors, load_safetensors, true},
                                 {"kept.gguf", save_gguf, load_gguf, false},
                                 {"kept.mlxfn", save_function, load_function, false}};

/* Gives the path of a new file that holds [1, 2]. */
static const char *old_file(const Format *format) {
  const char *path = scratch(format->name);
  describe("%s", format->name);
  unlink(path);
  OK(format->save(path, I32("[1, 2]")));
  return path;
}

/* ---- Saves that go wrong ---- */

TEST(a_failed_save_leaves_the_old_file_and_nothing_else) {
  mlx_array small = counting(MLX_INT32, SHAPE(100));
  FOR_EACH(format, formats) {
    const char *path = old_file(format);
    int files = scratch_count();
    FAILS("out of range", format->save(path, OP(mlx_take, small, I32("100"))));
    expect_errors();
    rlim_t old = set_limit(RLIMIT_FSIZE, 200); /* As a full disk does, this fails a write half-way. */
    int failures = format->save(path, small) + format->save(path, large(1)) + format->save(scratch("new"), small);
    set_limit(RLIMIT_FSIZE, old);
    CHECK(stop_expecting_errors() == 3 && failures == 3 && strstr(error_messages(), "': File too large"));
    CHECK_EQUAL(scratch_count(), files);
    EXPECT_I32(format->load(path), "[1, 2]");
  }
}

/* Has the kernel kill this process as soon as it writes in the folder. */
static void save_and_die(void *format) {
  int watch = inotify_init();
  CHECK(inotify_add_watch(watch, scratch(""), IN_MODIFY) >= 0);
  OK(fcntl(watch, F_SETFL, O_ASYNC) | fcntl(watch, F_SETOWN, getpid()) | fcntl(watch, F_SETSIG, SIGKILL));
  const Format *f = format;
  OK(f->save(scratch(f->name), counting(MLX_INT32, SHAPE(10000))));
}

TEST(a_killed_save_leaves_the_old_file) {
  FOR_EACH(format, formats) {
    const char *path = old_file(format);
    int status = in_fork(save_and_die, (void *)format);
    CHECK(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
    EXPECT_I32(format->load(path), "[1, 2]");
  }
}

static void save_or_hang_up(int number, void *path) {
  if (number == 0) FAILS("Broken pipe", mlx_save(path, large(1)));
  if (number == 1) close(open(path, O_RDONLY | O_CLOEXEC));
}

TEST(a_pipe_that_closes_is_an_error) {
  const char *path = scratch("pipe.npy");
  OK(mkfifo(path, 0600));
  in_parallel(save_or_hang_up, (void *)path);
}

TEST(saving_follows_links_and_keeps_permissions) {
  struct stat status;
  OK(symlink("second", scratch("link.npy")));
  OK(symlink(scratch("target"), scratch("second")));
  mode_t mask = umask(027);
  saved("link.npy", I32("1"));
  CHECK(stat(scratch("target"), &status) == 0 && (status.st_mode & 0777) == 0640);
  OK(chmod(scratch("target"), 0606));
  saved("link.npy", I32("2"));
  umask(mask);
  CHECK(stat(scratch("target"), &status) == 0 && (status.st_mode & 0777) == 0606);
  CHECK(lstat(scratch("link.npy"), &status) == 0 && S_ISLNK(status.st_mode));
  EXPECT_I32(OP(mlx_load, scratch("target")), "2");
  OK(chmod(scratch("target"), 0444));
  if (geteuid() != 0) FAILS("Permission denied", mlx_save(scratch("link.npy"), I32("3")));
  OK(symlink("loop.npy", scratch("loop.npy")));
  FAILS("symbolic links", mlx_save(scratch("loop.npy"), I32("3")));
}

/* ---- Files that change after a load ---- */

TEST(a_load_outlives_its_file) {
  FOR_EACH(format, formats) {
    const char *path = old_file(format);
    mlx_array replaced = format->load(path);
    OK(format->save(path, OP(mlx_negative, format->load(path))));
    mlx_array deleted = format->load(path);
    OK(unlink(path));
    CHECK(!format->is_lazy || (!is_available(replaced) && !is_available(deleted)));
    EXPECT_I32(replaced, "[1, 2]");
    EXPECT_I32(deleted, "[-1, -2]");
  }
}

TEST(a_file_that_shrinks_fails_what_has_not_been_read) {
  FOR_EACH(format, formats) {
    const char *path = old_file(format);
    mlx_array early = evaluated(format->load(path)), late = format->load(path);
    OK(truncate(path, 0));
    EXPECT_I32(early, "[1, 2]");
    if (format->is_lazy)
      FAILS("kept.|has changed", mlx_array_eval(late));
    else
      EXPECT_I32(late, "[1, 2]");
  }
}
