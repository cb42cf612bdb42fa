/* Naming arrays, and printing graphs. */
#include "support/control.h"

#include <stdio.h>
#include <stdlib.h>

static const char *printed(int (*print)(FILE *, mlx_node_namer, mlx_vector_array), mlx_node_namer namer,
                           mlx_vector_array outputs) {
  char *text = NULL;
  size_t size = 0;
  FILE *file = open_memstream(&text, &size);
  OK(print(file, namer, outputs));
  fclose(file);
  char *copy = memcpy(pool_alloc(size + 1, 1), text, size);
  free(text);
  return copy;
}

static const char *name_of(mlx_node_namer namer, mlx_array x) {
  const char *name = "";
  OK(mlx_node_namer_get_name(&name, namer, x));
  return name;
}

TEST(a_namer_gives_letters_until_a_name_is_set) {
  mlx_node_namer namer = mlx_node_namer_new();
  mlx_array x = I32("1");
  const char *lent = name_of(namer, x);
  for (int i = 1; i < 26; i++) CHECK_TEXT(name_of(namer, I32("1")), ((char[]){(char)('A' + i), 0}));
  CHECK_TEXT(name_of(namer, I32("1")), "AA");
  CHECK_TEXT(name_of(namer, I32("1")), "AB");
  CHECK_TEXT(lent, "A");
  OK(mlx_node_namer_set_name(namer, x, lent));
  CHECK_TEXT(name_of(namer, GET(mlx_array, mlx_array_set, x)), "A");
  OK(mlx_node_namer_set_name(namer, x, "x"));
  CHECK_TEXT(name_of(namer, x), "x");
  OK(mlx_node_namer_free(namer));
}

TEST(text_lists_inputs_outputs_and_ops) {
  mlx_node_namer namer = mlx_node_namer_new();
  mlx_array x = F32("[1, 2]"), y = ADD(OP(mlx_exp, x), OP(mlx_stop_gradient, F32("3")));
  OK(mlx_node_namer_set_name(namer, x, "x\n%s"));
  CHECK_TEXT(printed(mlx_print_graph, namer, VECTOR(y)), "Inputs: x\\x0a%s [(2), float32], B [(), float32]\n"
                                                         "Outputs: C [(2), float32]\n"
                                                         "Exp x\\x0a%s [(2), float32] -> D [(2), float32]\n"
                                                         "StopGradient B [(), float32] -> E [(), float32]\n"
                                                         "Add D [(2), float32], E [(), float32] -> C [(2), float32]\n");
  CHECK(!is_available(y));
  CHECK_TEXT(printed(mlx_print_graph, namer, VECTOR(evaluated(y))),
             "Inputs: B [(2), float32]\nOutputs: B [(2), float32]\n");
  CHECK_TEXT(printed(mlx_print_graph, namer, vector_of(NO_ARRAYS)), "Inputs:\nOutputs:\n");
  OK(mlx_node_namer_free(namer));
}

static Arrays two_results(Arrays x, void *context) { return ARRAYS(OP(mlx_exp, x.at[0]), SUM(x.at[0])); }

TEST(an_op_with_several_results_takes_one_line) {
  mlx_node_namer namer = mlx_node_namer_new();
  Arrays y = apply(compiled(closure_with(two_results, NULL)), ARRAYS(F32("[1, 2]")));
  CHECK_TEXT(printed(mlx_print_graph, namer, vector_of(y)),
             "Inputs: A [(2), float32]\nOutputs: B [(2), float32], C [(), float32]\n"
             "Compiled A [(2), float32] -> B [(2), float32], C [(), float32]\n");
  evaluated(y.at[0]);
  CHECK_TEXT(printed(mlx_print_graph, namer, VECTOR(y.at[1])), "Inputs: A [(), float32]\nOutputs: A [(), float32]\n");
  OK(mlx_node_namer_free(namer));
}

TEST(graphviz_labels_are_escaped) {
  mlx_node_namer namer = mlx_node_namer_new();
  mlx_array x = F32("1");
  OK(mlx_node_namer_set_name(namer, x, "é\"]; \\N&lt;\xff\\"));
  CHECK_TEXT(printed(mlx_export_to_dot, namer, VECTOR(OP(mlx_exp, x))),
             "digraph {\n"
             "{ rank=source; a0 [label=\"é\\\"]; \\\\N&amp;lt;\\\\xff\\\\\"]; }\n"
             "{ op1 [label=\"Exp\", shape=rectangle]; }\n"
             "a0 -> op1\n"
             "{ rank=sink; a1 [label=\"B\"]; }\n"
             "op1 -> a1\n"
             "}\n");
  OK(mlx_node_namer_set_name(namer, x, memset(pool_alloc(20001, 1), 'x', 20000)));
  CHECK(strstr(printed(mlx_export_to_dot, namer, VECTOR(x)), "x\" + \"x") != NULL);
  OK(mlx_node_namer_free(namer));
}

TEST(a_deep_graph_prints) {
  enum { DEPTH = 100000 };
  mlx_node_namer namer = mlx_node_namer_new();
  mlx_array x = F32("1");
  for (int i = 0; i < DEPTH; i++) OK(mlx_exp(&x, x, test_stream));
  int lines = 0;
  for (const char *c = printed(mlx_print_graph, namer, VECTOR(x)); *c; c++) lines += *c == '\n';
  CHECK_EQUAL(lines, DEPTH + 2);
  OK(mlx_node_namer_free(namer));
}

TEST(bad_arguments_and_failed_writes_are_errors) {
  mlx_node_namer namer = mlx_node_namer_new();
  mlx_array x = F32("1");
  char room[8];
  FILE *small = fmemopen(room, sizeof room, "w");
  FAILS("cannot write the graph", mlx_export_to_dot(small, namer, VECTOR(x)));
  FAILS("non-empty mlx_node_namer", mlx_print_graph(small, (mlx_node_namer){0}, VECTOR(x)));
  FAILS("null pointer", mlx_print_graph(NULL, namer, VECTOR(x)));
  FAILS("null pointer", mlx_node_namer_set_name(namer, x, NULL));
  FAILS("non-empty mlx_array", mlx_node_namer_get_name(&(const char *){0}, namer, NO_ARRAY));
  fclose(small);
  OK(mlx_node_namer_free(namer));
}

static Arrays swapped(Arrays x, void *unused) { return ARRAYS(x.at[1], x.at[0]); }

TEST(a_loop_is_one_op_with_several_results_and_an_open_extent_is_a_question_mark) {
  mlx_node_namer namer = mlx_node_namer_new();
  mlx_array xs = PLACEHOLDER(MLX_FLOAT32, BRAZE_OPEN);
  mlx_vector_array out = vector_of(scan(closure_with(swapped, NULL), ARRAYS(F32("0")), ARRAYS(xs), NO_LENGTH, false));
  CHECK_TEXT(printed(mlx_print_graph, namer, out),
             "Inputs: A [(), float32], B [(?), float32]\n"
             "Outputs: C [(), float32], D [(?), float32]\n"
             "ScanLoop A [(), float32], B [(?), float32] -> C [(), float32], D [(?), float32]\n");
  CHECK(strstr(printed(mlx_export_to_dot, namer, out),
               "{ op2 [label=\"ScanLoop\", shape=rectangle]; }\na0 -> op2\na1 -> op2"));
  OK(mlx_node_namer_free(namer));
}
