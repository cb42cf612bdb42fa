/* Several callers at once. scripts/check-threads runs these under ThreadSanitizer. */
#include "support/catalogue.h"
#include "support/control.h"
#include "support/exported.h"
#include "support/parallel.h"

#include <stdatomic.h>
#include <unistd.h>

/* ---- Sharing ---- */

enum { SHARED_COUNT = 200 };

static void use_shared_arrays(int number, void *shared) {
  const mlx_array *arrays = shared;
  for (int i = 0; i < SHARED_COUNT; i++) {
    if ((i + number) % 3 == 0) OK(mlx_async_eval(VECTOR(arrays[i])));
    if ((i + number) % 3 == 1) CHECK_EQUAL(creall(host_of(arrays[i]).at[1]), 2 + i);
    CHECK_EQUAL(item_of(SUM(plus(arrays[i], number))), 28 + 8 * (i + number));
  }
}

TEST(threads_share_lazy_arrays) {
  mlx_array arrays[SHARED_COUNT];
  arrays[0] = OP(mlx_transpose, OP(mlx_reshape, OP(mlx_arange, 0, 8, 1, MLX_INT32), INTS(4, 2)));
  for (int i = 1; i < SHARED_COUNT; i++) arrays[i] = plus(arrays[i - 1], 1);
  in_parallel(use_shared_arrays, arrays);
}

static void sum_large_arrays(int number, void *shared) {
  for (int i = 0; i < 10; i++)
    CHECK_EQUAL(item_of(SUM(ADD(*(mlx_array *)shared, large(number)))), LARGE * (1 + number));
}

TEST(callers_share_the_thread_pool) {
  OK(braze_set_threads(3));
  mlx_array ones = large(1);
  in_parallel(sum_large_arrays, &ones);
}

TEST(attention_has_the_same_bits_whichever_thread_ends_a_head) {
  mlx_array q = random_array(MLX_FLOAT32, SHAPE(1, 9, 1, 64), -1, 1), sinks = random_array(MLX_FLOAT32, SHAPE(9), 0, 4),
            kv = random_array(MLX_FLOAT32, SHAPE(1, 3, 700, 64), -1, 1), alone = NO_ARRAY;
  for (int round = 0; round < 40; round++) {
    OK(braze_set_threads(1 + round / 8));
    mlx_array result = evaluated(OP(mlx_fast_scaled_dot_product_attention, q, kv, kv, 1, "", NO_ARRAY, sinks, false));
    if (round == 0) alone = result;
    EXPECT_SAME(result, alone);
  }
}

FORMULA(sum_of_squares, SUM(OP(mlx_square, x[0])))

static void call_with_many_shapes(int number, void *f) {
  for (int i = 0; i < 200; i++) {
    int n = 1 + i % 7;
    EXPECT_SAME(CALL((mlx_closure){f}, counting(MLX_FLOAT32, SHAPE(n))), times(counting(MLX_FLOAT32, SHAPE(n)), 2));
    if (number == 0 && i % 20 == 0) OK(mlx_detail_compile_clear_cache(compile_cache()));
  }
}

TEST(threads_share_a_compiled_function_while_its_cache_is_cleared) {
  in_parallel(call_with_many_shapes, compiled(gradient(closure(sum_of_squares))).ctx);
  in_parallel(call_with_many_shapes, shapeless(gradient(closure(sum_of_squares))).ctx);
}

enum { SHARED_ID = 77 };

/* Erases its own entry in the middle of being traced. */
static mlx_array erasing(const mlx_array *x) {
  OK(mlx_detail_compile_erase(compile_cache(), SHARED_ID));
  return sum_of_squares(x);
}

/* Each result outlives its closure and its entry, and some are running on another thread when those go. */
static void call_and_erase(int number, void *f) {
  for (int i = 0; i < 100; i++) {
    mlx_closure own = GET(mlx_closure, mlx_detail_compile, (mlx_closure){f}, SHARED_ID, false, NULL, 0);
    mlx_array y = CALL(own, I32("[1, 2, 3]"));
    if (i % 2) OK(mlx_async_eval(VECTOR(y)));
    DROP(own);
    if (number == 0) OK(mlx_detail_compile_erase(compile_cache(), SHARED_ID));
    CHECK_EQUAL(item_of(y), 14);
  }
}

TEST(a_function_may_be_erased_while_it_is_traced_or_runs) { in_parallel(call_and_erase, closure(erasing).ctx); }

static void call_once(int number, void *f) { EXPECT_F32(CALL((mlx_closure){f}, F32("[1, 2]")), "5"); }

TEST(the_compile_cache_is_process_wide) {
  mlx_closure f = compiled(closure(sum_of_squares));
  call_once(0, f.ctx);
  start_counting();
  in_parallel(call_once, f.ctx);
  CHECK_EQUAL(counted().traces, 0);
}

static void free_one(int number, void *arrays) { OK(mlx_array_free(((mlx_array *)arrays)[number])); }

TEST(any_thread_may_free_an_array) {
  size_t before = active_memory(), mark = pool_mark();
  mlx_array common = evaluated(large(1)), arrays[CALLERS] = {0};
  FOR_EACH(array, arrays) OK(mlx_negative(array, common, test_stream));
  pool_release(mark);
  in_parallel(free_one, arrays);
  CHECK_EQUAL(active_memory(), before);
}

/* Takes whatever another thread left, which may be lazy, running or ready, and leaves something built on it. */
static void pass_arrays_around(int number, void *shared) {
  _Atomic(void *) *box = shared;
  for (int i = 0; i < 200; i++) {
    mlx_array taken = {atomic_exchange(box, NULL)}, next = {0};
    OK(mlx_negative(&next, taken.ctx ? taken : I32("[2, -2]"), test_stream));
    OK(mlx_array_free(taken));
    if (i % 3 == 0) OK(mlx_async_eval(VECTOR(next)));
    if (i % 5 == 0) EXPECT_I32(OP(mlx_abs, next), "[2, 2]");
    OK(mlx_array_free((mlx_array){atomic_exchange(box, next.ctx)}));
  }
}

TEST(threads_free_each_others_arrays_at_any_stage) {
  _Atomic(void *) box = NULL;
  in_parallel(pass_arrays_around, &box);
  OK(mlx_array_free((mlx_array){box}));
}

/* The last to hold the buffer may update it in place, and the others must not see that. */
static void update_own_element(int number, void *copies) {
  mlx_array *own = (mlx_array *)copies + number;
  OK(mlx_scatter_add_single(own, *own, scalar(MLX_INT32, number), I32("[1]"), 0, test_stream));
  CHECK_EQUAL(item_of(SUM(*own)), 1);
  OK(mlx_array_free(*own));
}

TEST(only_a_buffer_that_no_other_thread_holds_is_updated_in_place) {
  for (int round = 0; round < 20; round++) {
    mlx_array zeros = evaluated(large(0)), copies[CALLERS] = {0};
    FOR_EACH(copy, copies) OK(mlx_array_set(copy, zeros));
    pool_release(0);
    in_parallel(update_own_element, copies);
  }
}

static void seed_and_draw(int number, void *shared) {
  for (int i = 0; i < 50; i++) {
    OK(mlx_random_seed(7));
    EXPECT_F32(OP(mlx_random_uniform, F32("0"), F32("1"), INTS(3), MLX_FLOAT32, NO_ARRAY),
               "[0.0777458325, 0.174454302, 0.83264631]");
  }
  CHECK(!mlx_stream_equal(OWN(mlx_default_cpu_stream_new()), test_stream));
}

TEST(each_thread_has_its_own_global_key_and_default_stream) { in_parallel(seed_and_draw, NULL); }

FORMULA(noisy, OP(mlx_random_uniform, x[0], F32("1"), INTS(3), MLX_FLOAT32, NO_ARRAY))

static void draw_through(int number, void *f) {
  for (int i = 0; i < 20; i++) {
    OK(mlx_random_seed((uint64_t)number));
    mlx_array zero = F32("0"), one = noisy(&zero), two = noisy(&zero);
    OK(mlx_random_seed((uint64_t)number));
    EXPECT_SAME(CALL((mlx_closure){f}, zero), one);
    EXPECT_SAME(CALL((mlx_closure){f}, zero), two);
  }
}

TEST(a_shared_compiled_function_draws_from_each_callers_key) {
  in_parallel(draw_through, compiled(closure(noisy)).ctx);
}

static void read_failed_array(int number, void *bad) { FAILS("55", mlx_array_eval(plus(*(mlx_array *)bad, number))); }

TEST(an_evaluation_error_is_reported_on_each_calling_thread) {
  OK(braze_set_threads(3));
  mlx_array bad = OP(mlx_take, F32("[1]"), large(55));
  in_parallel(read_failed_array, &bad);
}

/* ---- Transforms and files ---- */

typedef struct {
  const Use *use;
  Arrays inputs;
  mlx_closure fast;
  mlx_array results[CALLERS];
} SharedUse;

static void apply_use(int number, void *shared) {
  SharedUse *u = shared;
  mlx_array y = number % 2 ? first(apply(u->fast, u->inputs)) : u->use->formula(u->inputs.at);
  OK(mlx_array_set(&u->results[number], evaluated(y)));
}

static void check_in_parallel(const Use *use) {
  SharedUse u = {use, sample_inputs(use), compiled(closure(use->formula)), {{0}}};
  in_parallel(apply_use, &u);
  FOR_EACH(y, u.results) EXPECT_CLOSE(OWN(*y), use->formula(u.inputs.at), rounding_of(use));
}

TEST(every_op_runs_on_several_threads_at_once) { for_each_use(check_in_parallel); }

static Arrays weighted_sum(Arrays x, void *weights) {
  return ARRAYS(SUM(MUL(evaluated(ADD(x.at[0], x.at[0])), *(mlx_array *)weights)));
}

/* One thread evaluates the lazy array that the others' traces capture. */
static void differentiate(int number, void *weights) {
  for (int i = 0; i < SHARED_COUNT; i++) {
    mlx_array *w = (mlx_array *)weights + i;
    if (number == 0) evaluated(*w);
    mlx_closure f = closure_with(weighted_sum, w);
    CHECK_EQUAL(item_of(CALL(gradient(number % 2 ? f : checkpointed(f)), F32("1"))), 2 * i);
  }
}

static Arrays scaled(Arrays x, void *weights) { return ARRAYS(MUL(x.at[0], *(mlx_array *)weights)); }

static void compile_captures(int number, void *weights) {
  for (int i = 0; i < SHARED_COUNT; i++) {
    mlx_closure f = closure_with(scaled, (mlx_array *)weights + i);
    CHECK_EQUAL(item_of(CALL(number == 0 ? f : number == 1 ? batched(f) : compiled(f), F32("[3]"))), 3 * i);
  }
}

TEST(transforms_on_several_threads_capture_the_same_lazy_arrays) {
  mlx_array weights[SHARED_COUNT];
  for (int pass = 0; pass < 2; pass++) {
    for (int i = 0; i < SHARED_COUNT; i++) weights[i] = i ? plus(weights[i - 1], 1) : F32("0");
    in_parallel(pass ? compile_captures : differentiate, weights);
  }
}

typedef struct {
  mlx_array x, square, terms[CALLERS];
} Building;

static void build_term(int number, void *shared) {
  Building *b = shared;
  mlx_array term = SUM(times(b->square, number));
  OK(mlx_array_set(&b->terms[number], term));
  Arrays slope = arrays_in(GET(mlx_vector_array, braze_gradients, VECTOR(term), VECTOR(b->x), (mlx_vector_array){0}));
  CHECK_EQUAL(item_of(CALL(graph(ARRAYS(b->x), slope), F32("[3]"))), 6 * number);
}

static void apply_to_ones(int number, void *f) {
  for (int n = 1; n < 20; n++) CHECK_EQUAL(item_of(CALL((mlx_closure){f}, OP(mlx_ones, INTS(n), MLX_FLOAT32))), 6 * n);
}

TEST(threads_build_one_function_from_shared_placeholders) {
  Building b = {.x = PLACEHOLDER(MLX_FLOAT32, BRAZE_OPEN)};
  b.square = MUL(b.x, b.x);
  in_parallel(build_term, &b);
  mlx_array total = F32("0");
  FOR_EACH(term, b.terms) total = ADD(total, OWN(*term));
  mlx_closure f = graph(ARRAYS(b.x), ARRAYS(total));
  in_parallel(apply_to_ones, f.ctx);
  in_parallel(apply_to_ones, compiled(f).ctx);
  in_parallel(apply_to_ones, round_trip(f, ARRAYS(F32("[1]")), true).ctx);
}

static void save_or_load(int number, void *path) {
  for (int i = 0; i < 5; i++) {
    if (number % 2) OK(mlx_save(path, large(number)));
    mlx_array x = OP(mlx_load, path);
    CHECK_EQUAL(item_of(OP(mlx_min, x, false)), item_of(OP(mlx_max, x, false)));
  }
}

TEST(a_file_is_whole_while_threads_save_over_it) {
  const char *path = scratch("shared.npy");
  OK(mlx_save(path, large(0)));
  in_parallel(save_or_load, (void *)path);
}

/* ---- Settings ---- */

static void change_settings(int turn) {
  size_t cache, memory;
  use_isa(turn % 2);
  OK(braze_set_threads(1 + turn % 5));
  OK(braze_set_activations(turn % 2 ? "int8" : "exact") | braze_set_activations("exact"));
  OK(turn % 3 ? mlx_enable_compile() : mlx_disable_compile());
  OK(mlx_set_cache_limit(&cache, 0) | mlx_set_memory_limit(&memory, 1));
  OK(mlx_set_cache_limit(&cache, cache) | mlx_set_memory_limit(&memory, memory));
  OK(mlx_clear_cache() | mlx_reset_peak_memory());
  install_recording_handler();
}

/* Large enough to be shared out. On zeros and ones every instruction set gives the same bits. */
static mlx_array several_routines(const mlx_array *x) {
  mlx_array product = OP(mlx_matmul, x[0], x[0]);
  return OP(mlx_sum_axis, OP(mlx_cumsum_axis, OP(mlx_sort_axis, product, -1), 0, false, true, NO_DTYPE), 0, false);
}

typedef struct {
  mlx_array x, want;
  atomic_int busy;
} Race;

static void compute_or_change(int number, void *shared) {
  Race *race = shared;
  for (int turn = 0; number == 0 && race->busy; turn++) {
    change_settings(turn);
    usleep(100);
  }
  if (number == 0) return;
  for (int i = 0; i < 5; i++) EXPECT_SAME(CALL(compiled(closure(several_routines)), race->x), race->want);
  race->busy--;
}

TEST(settings_may_change_while_other_threads_compute) {
  Race race = {OP(mlx_astype, random_array(MLX_BOOL, SHAPE(200, 200), 0, 2), MLX_FLOAT32), .busy = CALLERS - 1};
  race.want = evaluated(several_routines(&race.x));
  in_parallel(compute_or_change, &race);
}
