/* Updates in place: a buffer is written over when nothing will read it again, and never otherwise. */
#include "support/functions.h"

enum { HEADS = 4, LENGTH = 1024, WIDTH = 64, ROW = HEADS * WIDTH, CACHE_BYTES = 4 * LENGTH * ROW, STEPS = 16 };

static mlx_array empty_cache(void) { return array_of(host_zeros(MLX_FLOAT32, SHAPE(HEADS, LENGTH, WIDTH))); }

static mlx_array row_of_ones(void) { return OP(mlx_ones, INTS(HEADS, 1, WIDTH), MLX_FLOAT32); }

static mlx_array write_static(mlx_array cache, int position) {
  return OP(mlx_slice_update, cache, row_of_ones(), INTS(0, position, 0), INTS(HEADS, position + 1, WIDTH),
            INTS(1, 1, 1));
}

FORMULA(write_at, OP(mlx_slice_update_dynamic, x[0], row_of_ones(), x[1], INTS(1)))

static mlx_array start_at(int position) { return OWN(mlx_array_new_data(&position, INTS(1), MLX_INT32)); }

static mlx_array write_dynamic(mlx_array cache, int position) { return write_at(ARRAYS(cache, start_at(position)).at); }

static mlx_array write_compiled(mlx_array cache, int position) {
  return CALL(GET(mlx_closure, mlx_detail_compile, closure(write_at), 1, false, NULL, 0), cache, start_at(position));
}

static mlx_array filled_part(mlx_array cache, int length) {
  return OP(mlx_slice, cache, INTS(0, 0, 0), INTS(HEADS, length, WIDTH), INTS(1, 1, 1));
}

static const struct {
  const char *name;
  mlx_array (*write)(mlx_array cache, int position);
} writers[] = {{"static", write_static}, {"dynamic", write_dynamic}, {"compiled", write_compiled}};

/* Replaces the handle's value, and leaves no other reference to the old one. */
static void update(mlx_array *cache, mlx_array (*write)(mlx_array, int), int position) {
  size_t mark = pool_mark();
  OK(mlx_array_set(cache, write(*cache, position)));
  pool_release(mark);
}

static void check_updates_in_place(int (*evaluate)(mlx_vector_array)) {
  FOR_EACH(writer, writers) {
    describe("%s", writer->name);
    mlx_array cache = empty_cache(), totals[STEPS];
    start_counting();
    for (int step = 0; step < STEPS; step++) {
      update(&cache, writer->write, step);
      mlx_array part = filled_part(cache, step + 1);
      totals[step] = SUM(part);
      DROP(part);
      mlx_vector_array outputs = VECTOR(totals[step]);
      OK(evaluate(outputs));
      DROP(outputs);
    }
    OK(mlx_synchronize(test_stream));
    CHECK_RANGE(counted().bytes_allocated, 0, CACHE_BYTES / 2);
    for (int step = 0; step < STEPS; step++) CHECK_EQUAL(item_of(totals[step]), ROW * (step + 1));
    CHECK_EQUAL(item_of(SUM(cache)), ROW * STEPS);
  }
}

TEST(an_unshared_cache_is_updated_in_place) { check_updates_in_place(mlx_eval); }

TEST(an_unshared_cache_is_updated_in_place_under_async_eval) { check_updates_in_place(mlx_async_eval); }

/* The first job takes various times, so that the second may start just as the host looks for what to wait on. */
TEST(waiting_for_a_queued_update_does_not_make_it_a_copy) {
  mlx_array cache = empty_cache();
  for (int step = 0; step < 12; step++) {
    mlx_array delay = SUM(OP(mlx_sin, evaluated(OP(mlx_arange, 0, 256 << step, 1, MLX_FLOAT32)))), total = F32("0");
    for (int i = 0; i < 10000; i++) OK(mlx_stop_gradient(&total, total, test_stream));
    update(&cache, writers->write, step);
    mlx_array part = filled_part(cache, step + 1), sum = SUM(part);
    OK(mlx_add(&total, total, sum, test_stream));
    DROP(part);
    DROP(sum);
    OK(mlx_reset_peak_memory());
    size_t before = active_memory(), peak;
    OK(mlx_async_eval(VECTOR(delay)) || mlx_async_eval(VECTOR(total)));
    CHECK_EQUAL(item_of(total), ROW * (step + 1));
    OK(mlx_get_peak_memory(&peak));
    CHECK_RANGE(peak, 0, before + CACHE_BYTES / 2);
  }
}

static mlx_array second_handle(mlx_array cache) { return GET(mlx_array, mlx_array_set, cache); }
static mlx_array lazy_view(mlx_array cache) { return filled_part(cache, 9); }
static mlx_array evaluated_view(mlx_array cache) { return evaluated(filled_part(cache, 9)); }
static mlx_array lazy_reader(mlx_array cache) { return times(cache, 2); }

static mlx_array async_reader(mlx_array cache) {
  mlx_array total = SUM(cache);
  OK(mlx_async_eval(VECTOR(total)));
  return total;
}

CPU_TEST(growing_many_caches_frees_each_old_one_before_making_the_next) {
  enum { LAYERS = 16, OLD = 1 << 17, NEW = OLD + OLD / 8 };
  mlx_vector_array grown = OWN(mlx_vector_array_new());
  mlx_array kept = evaluated(OP(mlx_arange, 0, OLD, 1, MLX_INT32));
  for (int layer = 0; layer < LAYERS; layer++) {
    size_t mark = pool_mark();
    mlx_array old = layer ? evaluated(ADD(kept, scalar(MLX_INT32, layer))) : kept;
    mlx_array cache = OP(mlx_concatenate, VECTOR(old, OP(mlx_zeros, INTS(NEW - OLD), MLX_INT32)));
    OK(mlx_vector_array_append_value(grown, OP(mlx_slice, cache, INTS(OLD - 1), INTS(OLD + 1), INTS(1))));
    pool_release(mark);
  }
  size_t before = active_memory(), peak = 0;
  OK(mlx_reset_peak_memory() || mlx_eval(grown) || mlx_get_peak_memory(&peak));
  CHECK_RANGE(peak - before, 0, 4 * 4 * NEW); /* All at once would be 16 new ones. */
  for (int layer = 0; layer < LAYERS; layer++) {
    Host ends = host_of(GET(mlx_array, mlx_vector_array_get, grown, layer));
    CHECK(ends.at[0] == OLD - 1 + layer && ends.at[1] == 0);
  }
  EXPECT_I32(OP(mlx_max, kept, false), "131071");
}

/* The new weights read the old momentum too, and the momentum reads the weights backwards. */
static Arrays descend(Arrays state) {
  mlx_array w = state.at[0], m = state.at[1];
  mlx_array next_m = ADD(times(m, 0.5), OP(mlx_slice, state.at[2], INTS(-1), INTS(INT32_MIN), INTS(-1)));
  return ARRAYS(SUB(SUB(w, next_m), m), next_m, times(state.at[2], 2));
}

TEST(an_optimizer_writes_over_its_old_state_unless_that_is_held_or_read_out_of_order) {
  enum { SIZE = 50000 };
  mlx_vector_array state = OWN(mlx_vector_array_new());
  Arrays held = NO_ARRAYS;
  size_t mark = pool_mark();
  mlx_array first = counting(MLX_FLOAT32, SHAPE(SIZE));
  OK(mlx_vector_array_set(&state,
                          VECTOR(evaluated(times(first, 3)), evaluated(times(first, 5)), evaluated(times(first, 7)))));
  OK(mlx_vector_array_set(&state, vector_of(descend(arrays_in(state)))));
  pool_release(mark);
  start_counting();
  OK(mlx_eval(state));
  CHECK_RANGE(counted().bytes_allocated, 4 * SIZE, 2.5 * 4 * SIZE); /* Not three. */
  first = counting(MLX_FLOAT32, SHAPE(SIZE));
  for (int factor = 3; factor <= 7; factor += 2) held.at[held.count++] = evaluated(times(first, factor));
  Arrays want = descend(held);
  OK(mlx_eval(vector_of(want)));
  for (int i = 0; i < 3; i++) {
    EXPECT_SAME(arrays_in(state).at[i], want.at[i]);
    EXPECT_SAME(held.at[i], times(first, 3 + 2 * i));
  }
}

TEST(an_update_never_shows_through_another_reference) {
  mlx_array (*const witnesses[])(mlx_array) = {second_handle, lazy_view, evaluated_view, lazy_reader, async_reader};
  FOR_EACH(writer, writers)
    FOR_EACH(make_witness, witnesses) {
      size_t mark = pool_mark();
      describe("%s, witness %d", writer->name, (int)(make_witness - witnesses));
      mlx_array cache = empty_cache(), witness = (*make_witness)(cache);
      update(&cache, writer->write, 3);
      CHECK_EQUAL(item_of(SUM(evaluated(cache))), ROW);
      CHECK_EQUAL(item_of(SUM(witness)), 0);
      pool_release(mark);
    }
}

TEST(a_reader_in_the_same_evaluation_sees_the_old_cache) {
  FOR_EACH(writer, writers)
    for (int reader_first = 0; reader_first < 2; reader_first++) {
      mlx_array cache = empty_cache(), old_total = SUM(cache);
      update(&cache, writer->write, 3);
      OK(mlx_eval(reader_first ? VECTOR(old_total, cache) : VECTOR(cache, old_total)));
      CHECK_EQUAL(item_of(old_total), 0);
      CHECK_EQUAL(item_of(SUM(cache)), ROW);
    }
}

TEST(an_update_may_come_from_the_array_that_it_overwrites) {
  enum { N = 100000 };
  mlx_array x = counting(MLX_INT32, SHAPE(N)), head = OP(mlx_slice, x, INTS(0), INTS(N - 1), INTS(1));
  OK(mlx_slice_update(&x, x, head, INTS(1), INTS(N), INTS(1), test_stream));
  DROP(head);
  EXPECT_SAME(x, OP(mlx_maximum, plus(counting(MLX_INT32, SHAPE(N)), -1), I32("0")));
}

TEST(a_managed_cache_is_never_written) {
  float *data = pool_alloc(CACHE_BYTES, 1);
  FOR_EACH(writer, writers) {
    mlx_array cache = OWN(mlx_array_new_data_managed(data, INTS(HEADS, LENGTH, WIDTH), MLX_FLOAT32, NULL));
    update(&cache, writer->write, 0);
    CHECK_EQUAL(item_of(SUM(evaluated(cache))), ROW);
    CHECK_EQUAL(data[0], 0);
  }
}

TEST(a_cache_is_updated_in_place_after_another_output_has_read_it) {
  mlx_array cache = empty_cache(), old_part = filled_part(cache, 1), old_total = SUM(old_part);
  DROP(old_part);
  update(&cache, write_static, 0);
  CHECK_RANGE(COST(cache, old_total).bytes_allocated, 0, CACHE_BYTES / 2);
  CHECK_EQUAL(item_of(old_total), 0);
  CHECK_EQUAL(item_of(SUM(cache)), ROW);
}

FORMULA(transposed, OP(mlx_transpose, x[0]))

TEST(nothing_that_an_eval_computed_reads_managed_memory_later) {
  float data[] = {1, 1};
  mlx_array x = OWN(mlx_array_new_data_managed(data, INTS(2, 1), MLX_FLOAT32, NULL));
  mlx_array held[] = {times(x, 1), times(CALL(compiled(closure(transposed)), x), 1), OP(mlx_sum_axis, x, 1, true)};
  FOR_EACH(value, held) evaluated(plus(*value, 1));
  data[0] = 99;
  FOR_EACH(value, held) CHECK_EQUAL(item_of(SUM(*value)), 2);
}
