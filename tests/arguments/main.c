/* Usage: braze-arguments [ROUNDS [SEED [PATTERN]]], in a scratch folder: see scripts/check-arguments.
 * Each function is explored in a process of its own, so a fault or a leak is laid at the right door. */
#include "arguments.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SPARE_MEMORY = 48 << 20, LARGEST_FILE = 4 << 20, SECONDS_ALLOWED = 600 };

/* A result that is too large must fail at once, and not fill the machine. */
static void limit_memory(rlim_t spare) {
  char pages[32] = "";
  FILE *file = fopen("/proc/self/statm", "r");
  if (!file || !fgets(pages, sizeof pages, file)) exit(1);
  fclose(file);
  rlim_t limit = spare == RLIM_INFINITY ? spare : strtoul(pages, NULL, 10) * getpagesize() + spare;
  setrlimit(RLIMIT_AS, &(struct rlimit){limit, RLIM_INFINITY});
}

/* Does once what every child would otherwise repeat: loading LAPACK, and making the sample arrays and files. */
static void prepare(void) {
  cpu = mlx_default_cpu_stream_new();
  braze_set_threads(1);
  mlx_array inverse = {0};
  mlx_linalg_tri_inv(&inverse, sample_array("c64 2 2"), false, cpu); /* OpenBLAS maps its workspace, or spins. */
  mlx_array_eval(inverse);
  mlx_array_free(inverse);
  Sample sample;
  for (const char *samples = find_kind("mlx_array", "")->samples; next_part(&samples, '|', &sample);)
    drop_as("mlx_array", value_of("mlx_array", sample.text));
  write_sample_files();
}

static void run_child(const Entry *entry, int rounds, Progress *progress) {
  alarm(SECONDS_ALLOWED); /* For a deadlock. A busy hang is caught sooner, by each call's own timer. */
  signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &(struct rlimit){LARGEST_FILE, LARGEST_FILE});
  limit_memory(SPARE_MEMORY);
  explore(entry, rounds, progress);
  limit_memory(RLIM_INFINITY);
  if (matches("*@(save|export|replace_file)*", entry->name)) write_sample_files();
  forget_arrays();
  exit(0);
}

static void print_call(const Entry *entry, const Call *call) {
  printf("%s(", entry->name);
  for (int i = 0; i < entry->count; i++)
    printf("%s%s: %s", i ? "; " : "", entry->parameters[i].name, call->arguments[i].text);
  printf(")\n");
}

static bool passes(const Entry *entry, int rounds, Progress *progress) {
  long accepted = progress->outcomes[ACCEPTED];
  int status = -1;
  fflush(stdout);
  pid_t child = fork();
  if (child == 0) run_child(entry, rounds, progress);
  if (child > 0) waitpid(child, &status, 0);
  if (status != 0) {
    printf("FAILED%s, in or after ", WIFSIGNALED(status) && WTERMSIG(status) == SIGPROF ? " to finish" : "");
    print_call(entry, &progress->last);
    return false;
  }
  bool has_succeeded = progress->outcomes[ACCEPTED] > accepted, is_excused = excuse_for(entry) != NULL;
  if (has_succeeded != is_excused) return true;
  printf("FAILED: %s %s tests/arguments/hints.c\n", entry->name,
         is_excused ? "needs no excuse in" : "never succeeded, and needs a row in");
  return false;
}

int main(int argc, char **argv) {
  int rounds = argc > 1 ? (int)strtol(argv[1], NULL, 10) : 8, functions = 0, failures = 0;
  unsigned seed = argc > 2 ? strtoul(argv[2], NULL, 10) : 1;
  Progress *progress = mmap(NULL, sizeof *progress, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  prepare();
  for (const Entry *entry = entries; entry->name; entry++) {
    if (argc > 3 && !matches(argv[3], entry->name)) continue;
    functions++;
    progress->seed = seed;
    failures += !passes(entry, rounds, progress);
  }
  const long *outcomes = progress->outcomes;
  printf(
      "%d of %d functions passed. Calls: %ld succeeded, %ld were refused, and %ld gave results that failed in use.\n",
      functions - failures, functions, outcomes[ACCEPTED], outcomes[REFUSED], outcomes[FAILED_LATER]);
  return failures > 0 || functions == 0;
}
