/* braze-tests [--gpu] [FILTER] runs the tests whose "subject/name" contains FILTER, on the CPU or on the GPU.
 * `--child NAME` in place of the filter runs one CHILD. */
#include "arrays.h"

#include <sys/wait.h>
#include <unistd.h>

enum { MAX_ENTRIES = 1000 };

typedef struct {
  char name[120];
  void (*run)(void);
  EntryKind kind;
} Entry;

static Entry entries[MAX_ENTRIES];
static size_t entry_count;

void add_entry(const char *file, const char *name, void (*run)(void), EntryKind kind) {
  if (entry_count == MAX_ENTRIES) abort();
  Entry *entry = &entries[entry_count++];
  *entry = (Entry){.run = run, .kind = kind};
  const char *subject = basename(file);
  if (kind == IN_CHILD)
    snprintf(entry->name, sizeof entry->name, "%s", name);
  else
    snprintf(entry->name, sizeof entry->name, "%.*s/%s", (int)strcspn(subject, "."), subject, name);
}

/* ---- Child processes ---- */

static const char *read_and_close(FILE *file) {
  fseek(file, 0, SEEK_END);
  size_t size = (size_t)ftell(file);
  char *text = pool_alloc(size + 1, 1);
  rewind(file);
  CHECK(fread(text, 1, size, file) == size);
  fclose(file);
  return text;
}

static char **environment_with(const char *setting) {
  size_t total = 0, kept = 0;
  while (environ[total]) total++;
  char **variables = pool_alloc(total + 3, sizeof(char *));
  for (size_t i = 0; i < total; i++)
    if (strncmp(environ[i], "BRAZE_", 6) != 0 && strncmp(environ[i], "MLX_", 4) != 0) variables[kept++] = environ[i];
  if (!testing_gpu) variables[kept++] = "BRAZE_DEVICE=cpu";
  variables[kept] = (char *)setting;
  return variables;
}

Outcome run_child(const char *name, const char *setting) {
  char *arguments[] = {"braze-tests", "--child", (char *)name, NULL};
  char **variables = environment_with(setting);
  FILE *out = tmpfile(), *err = tmpfile();
  assert_true(out && err);
  pid_t child = fork();
  if (child == 0) {
    dup2(fileno(out), STDOUT_FILENO);
    dup2(fileno(err), STDERR_FILENO);
    execve("/proc/self/exe", arguments, variables);
    _exit(127);
  }
  int status = 0;
  assert_true(child > 0 && waitpid(child, &status, 0) == child);
  return (Outcome){WIFEXITED(status) ? WEXITSTATUS(status) : -1, read_and_close(out), read_and_close(err)};
}

static int be_child(const char *name) {
  for (size_t i = 0; i < entry_count; i++) {
    if (entries[i].kind != IN_CHILD || strcmp(entries[i].name, name) != 0) continue;
    entries[i].run();
    pool_release(0);
    return EXIT_SUCCESS;
  }
  return 127;
}

/* ---- Running ---- */

/* AddressSanitizer reads this. One test asks for more memory than exists, and needs malloc to say no. */
const char *__asan_default_options(void) { return "allocator_may_return_null=1"; }

static void run_entry(void **state) {
  const Entry *entry = *state;
  begin_test();
  seed_samples(1);
  entry->run();
  int failures = end_test();
  if (failures > 0) fail_msg("%d checks failed", failures);
}

/* Matters only when an assertion has jumped out of run_entry. */
static int clean_up(void **state) {
  end_test();
  return 0;
}

static bool suits_device(const Entry *entry) {
  return entry->kind == ON_ANY_DEVICE || entry->kind == (testing_gpu ? ON_GPU_ONLY : ON_CPU_ONLY);
}

static int run_matching(const char *filter) {
  static struct CMUnitTest tests[MAX_ENTRIES];
  size_t count = 0, matches = 0;
  for (Entry *entry = entries; entry < entries + entry_count; entry++) {
    if (entry->kind == IN_CHILD || !strstr(entry->name, filter)) continue;
    matches++;
    if (suits_device(entry)) tests[count++] = (struct CMUnitTest){entry->name, run_entry, NULL, clean_up, entry};
  }
  if (!matches) {
    fprintf(stderr, "No test's name contains '%s'\n", filter);
    return EXIT_FAILURE;
  }
  bool has_gpu = false;
  if (testing_gpu && (mlx_cuda_is_available(&has_gpu) || !has_gpu)) {
    printf("0 passed, 0 failed, %zu skipped: there is no GPU\n", count);
    return EXIT_SUCCESS;
  }
  int failed = _cmocka_run_group_tests("braze", tests, count, NULL, NULL);
  printf("%d passed, %d failed\n", (int)count - failed, failed);
  return failed == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

int main(int argc, char **argv) {
  setvbuf(stdout, NULL, _IOLBF, 0);
  testing_gpu = argc > 1 && strcmp(argv[1], "--gpu") == 0;
  argc -= testing_gpu;
  argv += testing_gpu;
  bool is_child = argc == 3 && strcmp(argv[1], "--child") == 0;
  if (!is_child && !testing_gpu) setenv("BRAZE_DEVICE", "cpu", true);
  test_stream = testing_gpu ? mlx_default_gpu_stream_new() : mlx_default_cpu_stream_new();
  int status = is_child ? be_child(argv[2]) : run_matching(argc > 1 ? argv[1] : "");
  mlx_stream_free(test_stream);
  return status;
}
