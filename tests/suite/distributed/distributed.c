/* Communication. These tests hold in a group of any size: one in the suite, and more under scripts/check-distributed.
 * Every rank draws the same samples, so each can work out what the others hold. */
#include "support/parallel.h"

#include <dlfcn.h>
#include <stdlib.h>

#define WORLD ((mlx_distributed_group){0})
#define ALL(name, x) OP(mlx_distributed_##name, x, WORLD)

static int rank, size;

static void join(void) {
  mlx_distributed_group world = mlx_distributed_group_new();
  OK(mlx_distributed_init(&world, false, NULL));
  rank = mlx_distributed_group_rank(world);
  size = mlx_distributed_group_size(world);
  OK(mlx_distributed_group_free(world));
}

/* The entry of axis 0 that belongs to a rank. */
static mlx_array part_of(mlx_array all, int member) { return OP(mlx_take_axis, all, scalar(MLX_INT32, member), 0); }
static mlx_array total_of(mlx_array all) {
  return OP(mlx_astype, OP(mlx_sum_axis, all, 0, false), mlx_array_dtype(all));
}
static mlx_array share_of(mlx_array x) { return OPS(mlx_split, x, size, 0).at[rank]; }
static mlx_array everyones(mlx_dtype dtype) { return random_array(dtype, SHAPE(size, 2 * size, 3), -100, 100); }

TEST(the_group_is_the_launchers) {
  join();
  const char *launched = getenv("OMPI_COMM_WORLD_SIZE");
  CHECK_EQUAL(size, launched ? strtol(launched, NULL, 10) : 1);
  CHECK(!launched || mlx_distributed_is_available("mpi"));
  CHECK(!mlx_distributed_is_available("nccl"));
  mlx_distributed_group group = mlx_distributed_group_new();
  if (!launched) FAILS("mpirun", mlx_distributed_init(&group, true, "any"));
  FAILS("'smoke'", mlx_distributed_init(&group, false, "smoke"));
  FAILS("'ring' is not available", mlx_distributed_init(&group, true, "ring"));
  FAILS_WITH("non-empty", mlx_distributed_group_size(group) == 0);
  if (size > 1) {
    FAILS("one of several|only the back end 'mpi'", mlx_distributed_init(&group, false, "ring"));
    return;
  }
  OK(mlx_distributed_init(&group, false, "ring"));
  mlx_array x = F32("[1]"), res = NO_ARRAY;
  FAILS("group of one", mlx_distributed_group_split(&group, group, 0, -1));
  FAILS("[send]|group of one", mlx_distributed_send(&res, x, 0, group, test_stream));
  FAILS("[recv]|group of one", mlx_distributed_recv(&res, INTS(1), MLX_FLOAT32, 0, group, test_stream));
  FAILS("[recv_like]|group of one", mlx_distributed_recv_like(&res, x, 0, group, test_stream));
  OK(mlx_distributed_group_free(group));
}

TEST(collectives_in_every_dtype_and_layout) {
  join();
  for (mlx_dtype dtype = MLX_BOOL; dtype <= MLX_COMPLEX64; dtype++)
    FOR_EACH_LAYOUT(layout) {
      describe("dtype %d, layout %d", dtype, layout);
      mlx_array all = everyones(dtype), x = array_in_layout(host_of(part_of(all, rank)), layout);
      EXPECT_CLOSE(ALL(all_sum, x), total_of(all), 1e-5);
      EXPECT_CLOSE(ALL(sum_scatter, x), share_of(total_of(all)), 1e-5);
      EXPECT_SAME(ALL(all_max, x), OP(mlx_max_axis, all, 0, false));
      EXPECT_SAME(ALL(all_min, x), OP(mlx_min_axis, all, 0, false));
      EXPECT_SAME(ALL(all_gather, x), OP(mlx_flatten, all, 0, 1));
    }
  EXPECT_F32(ALL(all_max, rank == size - 1 ? F32("nan") : F32("1")), "nan");
  EXPECT_F32(ALL(all_sum, F32("[]")), "[]");
}

FORMULA(summed, ALL(all_sum, x[0]))
FORMULA(largest, ALL(all_max, x[0]))
FORMULA(smallest, ALL(all_min, x[0]))
FORMULA(gathered, ALL(all_gather, x[0]))
FORMULA(scattered, ALL(sum_scatter, x[0]))
FORMULA(summed_alone, total_of(x[0]))
FORMULA(largest_alone, OP(mlx_max_axis, x[0], 0, false))
FORMULA(smallest_alone, OP(mlx_min_axis, x[0], 0, false))
FORMULA(gathered_alone, OP(mlx_flatten, x[0], 0, 1))

/* Each collective, and what one process that held every rank's array would compute. */
static const struct {
  const char *name;
  Formula together, alone;
  bool is_shared_out;
} collectives[] = {{"all_sum", summed, summed_alone, false},
                   {"all_max", largest, largest_alone, false},
                   {"all_min", smallest, smallest_alone, false},
                   {"all_gather", gathered, gathered_alone, false},
                   {"sum_scatter", scattered, summed_alone, true}};

TEST(derivatives_match_one_process) {
  join();
  FOR_EACH(c, collectives) {
    describe("%s", c->name);
    mlx_array all = everyones(MLX_FLOAT64), v = everyones(MLX_FLOAT64);
    mlx_closure together = closure(c->together), alone = closure(c->alone);
    Arrays mine = ARRAYS(part_of(all, rank));
    mlx_array u = first(jvp(alone, ARRAYS(all), ARRAYS(v)).derivatives), my_u = c->is_shared_out ? share_of(u) : u;
    EXPECT_CLOSE(first(jvp(together, mine, ARRAYS(part_of(v, rank))).derivatives), my_u, 1e-12);
    EXPECT_CLOSE(first(vjp(together, mine, ARRAYS(my_u)).derivatives),
                 part_of(first(vjp(alone, ARRAYS(all), ARRAYS(u)).derivatives), rank), 1e-12);
  }
}

TEST(vmap_and_compile_match_plain_calls) {
  join();
  FOR_EACH(c, collectives) {
    describe("%s", c->name);
    mlx_closure f = closure(c->together), fixed = compiled(f), open = shapeless(f);
    for (int rows = size; rows <= 2 * size; rows += size) {
      mlx_array batch = plus(random_array(MLX_INT32, SHAPE(3, rows, 2), -9, 9), rank), x = part_of(batch, 2);
      mlx_array want = evaluated(CALL(f, x));
      EXPECT_SAME(part_of(CALL(batched(f), batch), 2), want);
      EXPECT_SAME(CALL(fixed, x), want);
      EXPECT_SAME(CALL(open, x), want);
    }
  }
}

TEST(on_the_asynchronous_thread) {
  join();
  mlx_array count = ALL(all_sum, I32("1"));
  OK(mlx_async_eval(VECTOR(count)));
  CHECK_EQUAL(item_of(count), size);
}

/* ---- The rest need company. Ranks 0 and 1 do the talking. ---- */

static mlx_array send(mlx_array x) { return OP(mlx_distributed_send, x, 1 - rank, WORLD); }
static mlx_array receive(mlx_array like) { return OP(mlx_distributed_recv_like, like, 1 - rank, WORLD); }
FORMULA(passed_on, rank == 0 ? send(x[0]) : receive(OP(mlx_zeros_like, x[0])))
FORMULA(passed_as_batch, rank == 0 ? send(x[0]) : receive(x[0]))
FORMULA(two_messages, SUB(OP(mlx_distributed_recv, NO_INTS, MLX_INT32, 0, WORLD), receive(x[0])))
FORMULA(sent_on_the_side, first(arrays_in(GET(mlx_vector_array, mlx_depends, VECTOR(x[0]), VECTOR(send(x[0]))))))

static void check_messages(void) {
  mlx_array x = random_array(MLX_FLOAT16, SHAPE(4, 3), -1, 1), mine = rank == 0 ? x : times(x, 0);
  EXPECT_SAME(CALL(closure(passed_on), OP(mlx_transpose, mine)), OP(mlx_transpose, x));
  EXPECT_SAME(CALL(batched(closure(passed_as_batch)), mine), x);

  mlx_array res = NO_ARRAY;
  FAILS("another rank", mlx_distributed_send(&res, x, rank, WORLD, test_stream));
  FAILS("another rank|-1", mlx_distributed_recv_like(&res, x, -1, WORLD, test_stream));
  if (rank == 0) evaluated(send(x));
  if (rank == 1) FAILS("expected 1 items of int32|sent 12 of float16", mlx_array_eval(receive(I32("0"))));
}

/* Compile must neither fold a receive, nor merge two, nor drop a send that a result depends on. */
static void check_compiled_messages(void) {
  mlx_closure difference = compiled(closure(two_messages)), aside = compiled(closure(sent_on_the_side));
  for (int i = 1; i <= 3; i++) {
    if (rank == 1) CHECK_EQUAL(fabs(item_of(CALL(difference, I32("0")))), i);
    if (rank == 0) evaluated(CALL(aside, scalar(MLX_INT32, 10 * i)));
    if (rank == 0) evaluated(CALL(closure(sent_on_the_side), scalar(MLX_INT32, 11 * i)));
  }
}

static void check_long_arrays(void) {
  enum { LENGTH = (1 << 24) + 8 };
  mlx_array x = OP(mlx_arange, 0, LENGTH * size, 1, MLX_INT32), want = MUL(x, scalar(MLX_INT32, size));
  CHECK(item_of(OP(mlx_array_equal, ALL(all_sum, x), want, false)));
  CHECK(item_of(OP(mlx_array_equal, ALL(all_gather, ALL(sum_scatter, x)), want, false)));
  if (rank < 2) CHECK(item_of(OP(mlx_array_equal, CALL(closure(passed_on), x), x, false)));
}

static void check_splits(void) {
  mlx_distributed_group world = {0}, part = {0};
  OK(mlx_distributed_init(&world, true, "mpi"));
  OK(mlx_distributed_group_split(&part, world, 0, size - rank));
  CHECK_EQUAL(mlx_distributed_group_rank(part), size - 1 - rank);
  CHECK_EQUAL(item_of(part_of(OP(mlx_distributed_all_gather, scalar(MLX_INT32, rank), part), 0)), size - 1);
  OK(mlx_distributed_group_split(&part, world, rank, -1));
  CHECK_EQUAL(mlx_distributed_group_size(part), 1);
  FAILS("color|-2", mlx_distributed_group_split(&part, world, -2, 0));
  OK(mlx_distributed_group_free(part));
  OK(mlx_distributed_group_free(world));
}

/* Open MPI has room for 65,536 communicators. Two groups of the same members still keep their messages apart. */
static void check_repeated_splits(void) {
  mlx_distributed_group world = {0}, parts[2] = {{0}};
  OK(mlx_distributed_init(&world, true, "mpi"));
  for (int i = 0; i < 66000 && !failure_count(); i++) OK(mlx_distributed_group_split(&parts[i % 2], world, 0, -1));
  for (int i = 0; i < 2; i++) {
    if (rank == 0) evaluated(OP(mlx_distributed_send, scalar(MLX_INT32, i), 1, parts[i]));
    if (rank == 1) CHECK_EQUAL(item_of(OP(mlx_distributed_recv, NO_INTS, MLX_INT32, 0, parts[1 - i])), 1 - i);
  }
  FOR_EACH(part, parts) OK(mlx_distributed_group_free(*part));
  OK(mlx_distributed_group_free(world));
}

/* Rank 0's queue is busy, which must not let its second collective overtake the first. */
static void check_order_after_async(void) {
  mlx_array busy =
      OP(mlx_cumsum_axis, OP(mlx_ones, INTS(rank == 0 ? 1 << 23 : 1), MLX_INT32), 0, false, true, NO_DTYPE);
  mlx_array earlier = ALL(all_sum, I32("1")), later = ALL(all_sum, I32("100"));
  OK(mlx_async_eval(VECTOR(busy, earlier)));
  if (rank > 0) evaluated(earlier);
  CHECK_EQUAL(item_of(later), 100 * size);
  CHECK_EQUAL(item_of(earlier), size);
}

static void check_disagreements(void) {
  mlx_array res = NO_ARRAY;
  FAILS("cannot share|(1)", mlx_distributed_sum_scatter(&res, F32("[1]"), WORLD, test_stream));
  FAILS("same order", mlx_array_eval(ALL(all_sum, rank == 0 ? F32("[1]") : F32("[1, 2]"))));
  FAILS("same order", mlx_array_eval(rank == 0 ? ALL(all_sum, F32("[1]")) : ALL(all_gather, F32("[1]"))));
  mlx_array wide = counting(MLX_FLOAT32, SHAPE(2, 3));
  FAILS("shape|same order", mlx_array_eval(ALL(all_sum, rank == 0 ? wide : OP(mlx_transpose, wide))));
  CHECK_EQUAL(item_of(ALL(all_sum, rank == 0 ? F32("1") : F32("[1]"))), size);
}

static void try_to_communicate(void *unused) {
  mlx_array res = NO_ARRAY;
  FAILS("child of a fork", mlx_distributed_all_sum(&res, I32("1"), WORLD, test_stream));
  EXPECT_I32(plus(I32("1"), 1), "2");
}

static void join_on_one_thread(int number, void *unused) {
  if (number == 0) join();
}

/* Not a TEST, since a group of one can do none of this. */
CHILD(talk) {
  begin_test();
  in_parallel(join_on_one_thread, NULL); /* Which has ended by the time that MPI does. */
  CHECK(size > 1);
  CHECK_EQUAL(in_fork(try_to_communicate, NULL), 0);
  if (rank < 2) check_messages();
  if (rank < 2) check_compiled_messages();
  check_disagreements();
  check_order_after_async();
  check_splits();
  check_repeated_splits();
  check_long_arrays();
  if (end_test() > 0) exit(EXIT_FAILURE);
}

/* ---- A host that uses MPI itself ---- */

enum { THREAD_FUNNELED = 1, THREAD_SERIALIZED = 2 };

#define MPI(name, ...) ((int (*)(__VA_ARGS__))dlsym(RTLD_DEFAULT, "MPI_" #name))

static void start_mpi(int level) {
  begin_test();
  CHECK(dlopen("libmpi.so.40", RTLD_NOW | RTLD_GLOBAL));
  OK(MPI(Init_thread, int *, char ***, int, int *)(NULL, NULL, level, &level));
}

CHILD(host_that_ends_mpi) {
  start_mpi(THREAD_SERIALIZED);
  join();
  CHECK_EQUAL(item_of(ALL(all_sum, I32("1"))), size);
  void *handler = NULL;
  OK(MPI(Comm_get_errhandler, void *, void **)(dlsym(RTLD_DEFAULT, "ompi_mpi_comm_world"), &handler));
  CHECK(handler == dlsym(RTLD_DEFAULT, "ompi_mpi_errors_are_fatal"));
  mlx_array late = ALL(all_sum, I32("1"));
  OK(MPI(Finalize, void)());
  FAILS("finalised", mlx_array_eval(late));
  if (end_test() > 0) exit(EXIT_FAILURE);
}

CHILD(host_without_threads) {
  start_mpi(THREAD_FUNNELED);
  mlx_distributed_group group = {0};
  FAILS("MPI_THREAD_SERIALIZED|is 1", mlx_distributed_init(&group, true, "mpi"));
  OK(MPI(Finalize, void)());
  if (end_test() > 0) exit(EXIT_FAILURE);
}

/* MPICH's functions have the same names, and would be given Open MPI's objects. */
CHILD(host_with_another_mpi) {
  begin_test();
  CHECK(dlopen(OTHER_MPI, RTLD_NOW | RTLD_GLOBAL));
  mlx_distributed_group group = {0};
  FAILS("another MPI", mlx_distributed_init(&group, true, "mpi"));
  if (end_test() > 0) exit(EXIT_FAILURE);
}
