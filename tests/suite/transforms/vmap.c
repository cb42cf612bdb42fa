/* vmap against a loop over the batch. */
#include "support/catalogue.h"

static mlx_array stack_on(Arrays arrays, int axis) { return OP(mlx_stack_axis, vector_of(arrays), axis); }

/* Maps the inputs in `mask`, on their first or their last axis. */
static void check_batch(const Use *use, unsigned mask, int batch, bool on_last_axis) {
  describe("%s for the inputs 0x%x, batch %d", use->name, mask, batch);
  Arrays inputs = sample_inputs(use), items[MAX_ARRAYS] = {0}, results = {.count = batch};
  for (int k = 0; k < batch; k++) {
    for (int i = 0; i < inputs.count; i++)
      if (mask >> i & 1) items[i].at[items[i].count++] = inputs.at[i] = sample_input(use->inputs[i]);
    results.at[k] = evaluated(use->formula(inputs.at));
  }
  int in_axes[MAX_ARRAYS], out_axis = on_last_axis ? (int)mlx_array_ndim(results.at[0]) : 0;
  for (int i = 0; i < inputs.count; i++) {
    in_axes[i] = !(mask >> i & 1) ? NOT_MAPPED : on_last_axis ? use->inputs[i].shape.rank : 0;
    if (in_axes[i] != NOT_MAPPED) inputs.at[i] = stack_on(items[i], in_axes[i]);
  }
  EXPECT_CLOSE(first(vmap(closure(use->formula), inputs, in_axes, out_axis)), stack_on(results, out_axis),
               rounding_of(use));
}

static void check_each_subset(const Use *use) {
  for (unsigned mask = 1; mask < 1u << use->input_count; mask++) {
    check_batch(use, mask, 3, false);
    check_batch(use, mask, 2, true);
  }
}

TEST(every_op_for_each_subset_of_mapped_inputs) { for_each_use(check_each_subset); }

static void check_batch_of_one(const Use *use) { check_batch(use, (1u << use->input_count) - 1, 1, false); }

TEST(every_op_on_a_batch_of_one) { for_each_use(check_batch_of_one); }

static mlx_array batch_of_copies(mlx_array x, Shape batch) {
  Shape shape = shape_of(x);
  memcpy(batch.dim + batch.rank, shape.dim, shape.rank * sizeof(int));
  batch.rank += shape.rank;
  return OP(mlx_broadcast_to, x, DIMS(batch));
}

static void check_copies(const Use *use, mlx_closure f, Shape batch) {
  Arrays inputs = sample_inputs(use);
  mlx_array want = batch_of_copies(use->formula(inputs.at), batch);
  for (int i = 0; i < inputs.count; i++) inputs.at[i] = batch_of_copies(inputs.at[i], batch);
  EXPECT_CLOSE(first(apply(f, inputs)), want, rounding_of(use));
}

static void check_empty_batch(const Use *use) { check_copies(use, batched(closure(use->formula)), SHAPE(0)); }

TEST(every_op_on_an_empty_batch) { for_each_use(check_empty_batch); }

static void check_two_levels(const Use *use) {
  check_copies(use, batched(batched(closure(use->formula))), SHAPE(2, 3));
}

TEST(every_op_under_two_levels) { for_each_use(check_two_levels); }

FORMULA(difference, SUB(x[0], x[1]))

static Arrays map_second(Arrays x, void *context) { return vmap(closure(difference), x, (int[]){NOT_MAPPED, 0}, 0); }

TEST(nested_maps_make_an_outer_product) {
  Arrays inputs = ARRAYS(I32("[10, 20]"), I32("[1, 2, 3]"));
  EXPECT_I32(first(vmap(closure_with(map_second, NULL), inputs, (int[]){0, NOT_MAPPED}, 0)),
             "[[9, 8, 7], [19, 18, 17]]");
}

static Arrays subtract_from_captured(Arrays x, void *captured) { return ARRAYS(SUB(*(mlx_array *)captured, x.at[0])); }

FORMULA(map_with_capture, CALL(batched(closure_with(subtract_from_captured, (void *)x)), I32("[1, 2, 3]")))

TEST(an_inner_map_may_capture_the_outer_ones_input) {
  EXPECT_I32(CALL(batched(closure(map_with_capture)), I32("[10, 20]")), "[[9, 8, 7], [19, 18, 17]]");
}

static Arrays itself_and_a_constant(Arrays x, void *context) { return ARRAYS(x.at[0], I32("[7, 8]")); }

TEST(an_output_that_ignores_the_batch_is_repeated) {
  Arrays outputs = vmap(closure_with(itself_and_a_constant, NULL), ARRAYS(I32("[[1], [2], [3]]")), (int[]){0}, 1);
  EXPECT_I32(outputs.at[0], "[[1, 2, 3]]");
  EXPECT_I32(outputs.at[1], "[[7, 7, 7], [8, 8, 8]]");
}

static Arrays second_input(Arrays x, void *context) { return ARRAYS(x.at[1]); }

TEST(an_output_that_ignores_the_batch_may_stay_unmapped) {
  Arrays inputs = ARRAYS(I32("[1, 2, 3]"), I32("7"));
  EXPECT_I32(first(vmap(closure_with(second_input, NULL), inputs, (int[]){0, NOT_MAPPED}, NOT_MAPPED)), "7");
  FAILS_WITH("vmap", vmap(closure(difference), inputs, (int[]){0, NOT_MAPPED}, NOT_MAPPED).count == 0);
}

TEST(a_trace_serves_any_batch_of_the_shapes_it_saw) {
  mlx_vector_array in = OWN(mlx_vector_array_new()), out = OWN(mlx_vector_array_new()), unused = {0};
  OK(mlx_detail_vmap_trace(&in, &out, closure(difference), VECTOR(I32("[5]"), I32("[1]")), INTS(0, 0)));
  mlx_vector_array longer = VECTOR(I32("[5, 7]"), I32("[1, 2]")), wider = VECTOR(I32("[[5]]"), I32("[1]"));
  EXPECT_I32(first(arrays_in(GET(mlx_vector_array, mlx_detail_vmap_replace, longer, in, out, INTS(0, 0), INTS(0)))),
             "[4, 5]");
  FAILS("vmap", mlx_detail_vmap_replace(&unused, wider, in, out, INTS(0, 0), INTS(0)));
}

FORMULA(read_the_input, mlx_array_eval(x[0]) == 0 ? x[0] : NO_ARRAY)

TEST(misuse_is_reported) {
  mlx_closure f = closure(difference);
  Arrays inputs = ARRAYS(counting(MLX_INT32, SHAPE(2)), counting(MLX_INT32, SHAPE(77)));
  FAILS_WITH("vmap|77", vmap(f, inputs, (int[]){0, 0}, 0).count == 0);
  FAILS_WITH("vmap|55", vmap(f, inputs, (int[]){55, NOT_MAPPED}, 0).count == 0);
  FAILS_WITH("vmap|55", vmap(f, inputs, (int[]){0, NOT_MAPPED}, 55).count == 0);
  FAILS_WITH("vmap", vmap(f, inputs, (int[]){NOT_MAPPED, NOT_MAPPED}, 0).count == 0);
  FAILS("", apply_status(batched(closure(read_the_input)), ARRAYS(I32("[1, 2]"))));
}
