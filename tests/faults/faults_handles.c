/* Containers, devices, streams and printing, while memory is refused. */
#include "survive.h"

enum { MANY = 20 }; /* Enough for a container to grow more than once. */

static mlx_array text_of(mlx_string string) { return array_of_text(mlx_string_data(string)); }

PROGRAM(vectors_grow_and_are_copied, FLOATS(3)) {
  mlx_vector_array arrays = OWN(mlx_vector_array_new());
  mlx_vector_vector_array nested = OWN(mlx_vector_vector_array_new());
  mlx_vector_int numbers = OWN(mlx_vector_int_new());
  mlx_vector_string words = OWN(mlx_vector_string_new());
  for (int i = 0; i < MANY; i++)
    OR_GIVE_UP(mlx_vector_array_append_value(arrays, x.at[0]) || mlx_vector_vector_array_append_value(nested, arrays) ||
               mlx_vector_int_append_value(numbers, i) || mlx_vector_string_append_value(words, "word"));
  nested = GET(mlx_vector_vector_array, mlx_vector_vector_array_set, nested);
  arrays = GET(mlx_vector_array, mlx_vector_vector_array_get, nested, MANY - 1);
  int number = 0;
  char *word = NULL;
  OR_GIVE_UP(mlx_vector_int_get(&number, GET(mlx_vector_int, mlx_vector_int_set, numbers), MANY - 1));
  OK(mlx_vector_string_get(&word, GET(mlx_vector_string, mlx_vector_string_set, words), MANY - 1));
  return ARRAYS(GET(mlx_array, mlx_vector_array_get, arrays, number), array_of_text(word));
}

PROGRAM(maps_grow_and_are_copied, FLOATS(3)) {
  mlx_map_string_to_array arrays = OWN(mlx_map_string_to_array_new());
  mlx_map_string_to_string texts = OWN(mlx_map_string_to_string_new());
  for (char key[] = "a"; *key < 'a' + MANY; ++*key)
    OR_GIVE_UP(mlx_map_string_to_array_insert(arrays, key, x.at[0]) ||
               mlx_map_string_to_string_insert(texts, key, key));
  OR_GIVE_UP(mlx_map_string_to_string_insert(texts, "a", "replaced"));
  arrays = GET(mlx_map_string_to_array, mlx_map_string_to_array_set, arrays);
  texts = GET(mlx_map_string_to_string, mlx_map_string_to_string_set, texts);
  const char *key = NULL, *text = NULL;
  mlx_map_string_to_string_iterator at = mlx_map_string_to_string_iterator_new(texts);
  OK(mlx_map_string_to_string_iterator_next(&key, &text, at));
  OK(mlx_map_string_to_string_iterator_free(at));
  return ARRAYS(GET(mlx_array, mlx_map_string_to_array_get, arrays, "t"), array_of_text(text));
}

PROGRAM(a_hosts_memory_is_adopted, FLOATS(2)) {
  float data[] = {1, 2};
  int releases = 0;
  mlx_array adopted = mlx_array_new_data_managed_payload(data, (int[]){2}, 1, MLX_FLOAT32, &releases, count_release);
  mlx_array total = ADD(adopted, x.at[0]), copy = array_of(host_of(total));
  DROP(total);
  OK(mlx_array_free(adopted));
  CHECK_EQUAL(releases, adopted.ctx != NULL);
  return ARRAYS(copy);
}

PROGRAM(devices_and_streams_are_described, FLOATS(1)) {
  mlx_device device = OWN(mlx_device_new_type(MLX_CPU, 0));
  mlx_device_info info = GET(mlx_device_info, mlx_device_info_get, device);
  const char *architecture = NULL;
  OK(mlx_device_info_get_string(&architecture, info, "architecture"));
  GET(mlx_vector_string, mlx_device_info_get_keys, info);
  OK(mlx_set_default_stream(OWN(mlx_stream_new_device(device))));
  return ARRAYS(array_of_text(architecture), text_of(GET(mlx_string, mlx_device_tostring, device)),
                text_of(GET(mlx_string, mlx_stream_tostring, GET(mlx_stream, mlx_stream_set, test_stream))),
                text_of(GET(mlx_string, mlx_string_set, OWN(mlx_string_new_data("text")))));
}

/* The text is long enough for its buffer to grow. */
PROGRAM(an_array_is_printed, FLOATS(5, 6, 6, 6)) {
  return ARRAYS(text_of(GET(mlx_string, mlx_array_tostring, x.at[0])));
}

static char page[2000];

static Arrays print_a_graph(Arrays x, void *out) {
  rewind(out);
  mlx_node_namer namer = mlx_node_namer_new();
  mlx_vector_array outputs = VECTOR(OP(mlx_exp, ADD(x.at[0], x.at[0])));
  int status = mlx_node_namer_set_name(namer, x.at[0], "input") || mlx_print_graph(out, namer, outputs) ||
               mlx_export_to_dot(out, namer, outputs);
  OK(mlx_node_namer_free(namer));
  return ARRAYS(array_of_text(status || fflush(out) ? NULL : page));
}

TEST(a_graph_is_printed) {
  FILE *out = fmemopen(page, sizeof page, "w");
  survive("printing", closure_with(print_a_graph, out), ARRAYS(FLOATS(3)));
  fclose(out);
}
