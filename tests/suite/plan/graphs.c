/* Seeded random graphs give the same bits however they are run. The reference runs them one op at a time, in the
 * interpreter, on one thread of the CPU. Only a matmul's sums depend on the processor. */
#include "support/random_graph.h"

#include <time.h>

/* ---- The ways of running ---- */

static void compare_outputs(const Graph *graph, const char *way, Arrays got, Arrays want) {
  describe("graph %d of %s, %s", (int)graph->seed, shape_text(graph->shape), way);
  CHECK_EQUAL(got.count, want.count);
  OK(mlx_eval(vector_of(got)));
  for (int i = 0; i < got.count; i++) EXPECT_SAME(got.at[i], want.at[i]);
}

static void check_with_everything_held(const Graph *reference, Arrays inputs, Arrays want) {
  Graph graph = *reference;
  graph.op_by_op = false;
  compare_outputs(&graph, "intermediates held", build_graph(inputs, &graph), want);
  for (int i = graph.count; i-- > 0;) {
    describe("graph %d of %s, held value %d", (int)graph.seed, shape_text(graph.shape), i);
    EXPECT_SAME(graph.values[i], reference->values[i]);
  }
}

/* With no handle to the inputs either, their buffers may be reused. */
static Arrays build_from_own_inputs(Arrays none, void *graph) { return build_graph(inputs_of(graph), graph); }

static void check_graph(Graph graph) {
  size_t mark = pool_mark();
  describe("graph %d of %s, op by op", (int)graph.seed, shape_text(graph.shape));
  Arrays inputs = inputs_of(&graph);
  Graph reference = graph;
  reference.op_by_op = true;
  OK(braze_set_threads(1));
  use_isa(graph.has_matmul ? 0 : 1);
  use_cpu(!graph.has_matmul);
  Arrays want = build_graph(inputs, &reference);
  use_cpu(false);
  mlx_closure plain = closure_with(build_graph, &graph), replayed = compiled(plain);
  OK(braze_set_threads(3));
  compare_outputs(&graph, "compiled, 3 threads", apply(replayed, inputs), want);
  if (!graph.has_matmul && use_isa(2)) compare_outputs(&graph, "replayed with AVX2", apply(replayed, inputs), want);
  use_isa(0);
  compare_outputs(&graph, "replayed, 3 threads", apply(replayed, inputs), want);
  check_with_everything_held(&reference, inputs, want);
  compare_outputs(&graph, "inputs freed, 3 threads", apply(closure_with(build_from_own_inputs, &graph), NO_ARRAYS),
                  want);
  OK(braze_set_threads(1));
  compare_outputs(&graph, "intermediates freed, 1 thread", apply(plain, inputs), want);
  pool_release(mark);
}

static Shape small_shape(uint64_t seed) {
  static const int lengths[] = {1, 2, 3, 5, 7, 8, 9, 16, 17, 33};
  seed_samples(seed << 32);
  Shape shape = {.rank = 1 + random_below(3)};
  for (int axis = 0; axis < shape.rank; axis++) shape.dim[axis] = one_in(40) ? 0 : ONE_OF(lengths);
  return shape;
}

TEST(small_graphs) {
  for (int seed = 0; seed < 1000; seed++) check_graph((Graph){seed, small_shape(seed), .steps = 2 + seed % 40});
}

TEST(small_graphs_with_matmul) {
  for (int seed = 1000; seed < 1400; seed++) check_graph((Graph){seed, small_shape(seed), 30, .has_matmul = true});
}

/* Large enough for a reduction to be unrolled and a scatter to have several tables, and often with a short axis. */
static Shape medium_shape(uint64_t seed) {
  seed_samples(seed << 32);
  Shape shape = {.rank = 1 + random_below(4)};
  int longest = random_below(shape.rank), size = 4096 << random_below(4);
  for (int axis = 0; axis < shape.rank; axis++)
    shape.dim[axis] = axis == longest ? 1 : 1 + random_below(one_in(2) ? 4 : 18);
  shape.dim[longest] = size / (int)size_of(shape) + 1 + random_below(2);
  return shape;
}

TEST(medium_graphs) {
  for (int seed = 1400; seed < 1500; seed++) check_graph((Graph){seed, medium_shape(seed), .steps = 2 + seed % 15});
}

static Shape large_shape(uint64_t seed) {
  const Shape shapes[] = {SHAPE(100003), SHAPE(3, 40009), SHAPE(25013, 5), SHAPE(389, 301), SHAPE(7, 129, 131)};
  return shapes[seed % COUNT(shapes)];
}

TEST(large_graphs) {
  for (int seed = 2000; seed < 2025; seed++)
    check_graph((Graph){seed, large_shape(seed), 14, .has_matmul = seed >= 2020});
  check_graph((Graph){3000, SHAPE(1031, 1009), .steps = 10});
}

static Graph any_graph(int seed) {
  bool has_matmul = seed % 4 == 0;
  if (seed % 101 == 0) return (Graph){seed, large_shape(seed), 14, .has_matmul = has_matmul};
  if (seed % 7 == 0) return (Graph){seed, medium_shape(seed), 2 + seed % 15, .has_matmul = has_matmul};
  return (Graph){seed, small_shape(seed), 2 + seed % 43, .has_matmul = has_matmul};
}

static int setting(const char *name, int otherwise) {
  const char *text = getenv(name);
  return text ? atoi(text) : otherwise;
}

/* For scripts/fuzz: graphs from GRAPH_SEED on, for GRAPH_SECONDS. Each is named before it runs, in case it crashes. */
CHILD(more_graphs) {
  time_t end = time(NULL) + setting("GRAPH_SECONDS", 0);
  int seed = setting("GRAPH_SEED", 0);
  do {
    printf("GRAPH_SEED=%d\n", seed);
    begin_test();
    check_graph(any_graph(seed++));
    if (end_test() > 0) exit(EXIT_FAILURE);
  } while (time(NULL) < end);
}

/* ---- Width: more live values than there are registers, and more operands than one kernel takes ---- */

enum { WIDTH = 300 };

TEST(a_wide_graph) {
  const mlx_dtype lane_widths[] = {MLX_FLOAT32, MLX_FLOAT64, MLX_INT16};
  FOR_EACH(dtype, lane_widths)
    FOR_EACH_ISA {
      Host want = host_zeros(*dtype, SHAPE(3, 19));
      mlx_array squares[WIDTH], total = scalar(*dtype, 0);
      mlx_vector_array outputs = OWN(mlx_vector_array_new());
      for (int k = 0; k < WIDTH; k++) {
        Host x = host_random(MLX_INT16, want.shape, -5, 5);
        for (size_t i = 0; i < x.size; i++) want.at[i] += 3 * x.at[i] * x.at[i];
        x.dtype = *dtype;
        squares[k] = OP(mlx_square, array_in_layout(x, k % LAYOUT_COUNT));
        total = ADD(total, squares[k]);
        if (k % 3 == 0) OK(mlx_vector_array_append_value(outputs, squares[k]));
      }
      for (int k = WIDTH; k-- > 0;) total = ADD(total, times(squares[k], 2));
      OK(mlx_vector_array_append_value(outputs, total));
      OK(mlx_eval(outputs));
      EXPECT_HOST(total, want, 0);
    }
}
