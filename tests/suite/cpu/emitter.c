/* Machine code is written and chosen, stays inside its arrays, and gives the interpreter's bits. These tests start no
 * other process, so they also run under emulation. */
#include "support/control.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static const char *current_isa(void) {
  const char *name = "";
  OK(braze_get_isa(&name));
  return name;
}

TEST(only_the_processors_own_instruction_set_can_be_chosen) {
#ifdef __aarch64__
  OK(braze_set_isa("neon"));
  FAILS("avx2", braze_set_isa("avx2"));
  CHECK_TEXT(current_isa(), "neon");
#else
  FAILS("neon", braze_set_isa("neon"));
#endif
}

/* A checksum of the executable memory that no file backs. */
static uint64_t emitted_code(void) {
  FILE *maps = fopen("/proc/self/maps", "re");
  uint64_t sum = 0;
  CHECK(maps);
  for (char line[4200]; maps && fgets(line, sizeof line, maps);) {
    void *start, *end;
    if (!strstr(line, " r-xp ") || strpbrk(line, "/[") || sscanf(line, "%p-%p", &start, &end) != 2) continue;
    for (const uint64_t *word = start; word < (const uint64_t *)end; word++) sum += *word;
  }
  if (maps) fclose(maps);
  return sum;
}

CPU_TEST(a_new_kernel_becomes_machine_code_by_default) {
  uint64_t before = emitted_code();
  mlx_array x = ARRAY(MLX_INT16, "[1, 2, 3]");
  for (int i = 0; i < 7; i++) x = OP(mlx_negative, OP(mlx_bitwise_invert, x));
  EXPECT(x, MLX_INT16, "[8, 9, 10]");
  CHECK_EQUAL(emitted_code() != before, strcmp(current_isa(), "portable") != 0);
#ifdef __aarch64__
  if (!getenv("BRAZE_ISA")) CHECK_TEXT(current_isa(), "neon");
#endif
}

/* Every result has the same bits with the processor's own instruction set as in the interpreter. */
static void check_against_interpreter(Body body, Arrays inputs) {
  Arrays native = NO_ARRAYS;
  FOR_EACH_ISA {
    Arrays results = body(inputs, NULL);
    OK(mlx_eval(vector_of(results)));
    if (!native.count) native = results;
    for (int i = 0; i < results.count; i++) EXPECT_SAME(native.at[i], results.at[i]);
  }
}

static Arrays map_and_reduce(Arrays in, void *unused) {
  return ARRAYS(MUL(in.at[0], in.at[0]), OP(mlx_astype, in.at[0], MLX_FLOAT64), SUM(in.at[0]));
}

TEST(an_array_may_touch_unreadable_memory_at_either_end) {
  size_t page = (size_t)sysconf(_SC_PAGESIZE);
  char *before = mmap(NULL, 3 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), *room = before + page;
  assert_true(before != MAP_FAILED && mprotect(room, page, PROT_READ | PROT_WRITE) == 0);
  FOR_EACH_DTYPE(dtype)
    for (int count = 1; count <= 40; count++)
      for (int at_end = 0; at_end < 2; at_end++) {
        describe("%d of %s", count, dtypes[dtype].name);
        size_t mark = pool_mark();
        char *data = at_end ? room + page - (size_t)count * dtypes[dtype].size : room;
        for (int i = 0; i < count; i++) store_element(dtype, data, (size_t)i, round_to(dtype, i % 5));
        mlx_array x = OWN(mlx_array_new_data_managed(data, INTS(count), dtype, NULL));
        CHECK(data_of(x) == data);
        check_against_interpreter(map_and_reduce, ARRAYS(x));
        pool_release(mark);
      }
  munmap(before, 3 * page);
}

/* The remainder is a call, which the carried values must outlive. */
static Arrays mix(Arrays in, void *unused) {
  mlx_array sum = ADD(in.at[1], in.at[2]), rest = OP(mlx_remainder, MUL(in.at[0], sum), scalar_like(sum, 7));
  return ARRAYS(sum, ADD(rest, in.at[2]), rest);
}

static Arrays scan_mixing(Arrays in, void *unused) {
  return scan(closure_with(mix, NULL), ARRAYS(in.at[0], in.at[1]), ARRAYS(in.at[2]), NO_LENGTH, false);
}

TEST(recurrences_of_every_width_and_dtype) {
  FOR_EACH_DTYPE(dtype)
    for (int width = 1; width <= 9 && dtype != MLX_BOOL && dtype != MLX_COMPLEX64; width++) {
      describe("%d of %s", width, dtypes[dtype].name);
      check_against_interpreter(scan_mixing,
                                ARRAYS(random_array(dtype, SHAPE(width), 0, 9), random_array(dtype, SHAPE(width), 0, 9),
                                       random_array(dtype, SHAPE(11, width), 0, 9)));
    }
}

static Arrays extremes(Arrays in, void *unused) {
  return ARRAYS(OP(mlx_max_axis, in.at[0], 1, false), OP(mlx_min_axis, in.at[0], 1, false));
}

TEST(the_extreme_of_both_zeros_has_the_interpreters_sign) {
  FOR_EACH(dtype, real_dtypes)
    for (int count = 2; count <= 40; count++) {
      describe("%d of %s", count, dtypes[*dtype].name);
      mlx_array signs = evaluated(random_array(*dtype, SHAPE(8, count), -1, 1));
      check_against_interpreter(extremes, ARRAYS(evaluated(times(signs, 0))));
    }
}
