/* Strings, vectors and maps. */
#include "support/arrays.h"

TEST(freeing_an_empty_handle_succeeds) {
#define FREE_EMPTY(Type) OK(Type##_free((Type){0}));
  HANDLE_TYPES(FREE_EMPTY)
}

TEST(new_handles_are_empty_except_for_containers) {
  CHECK(!mlx_string_new().ctx && !mlx_device_new().ctx && !mlx_device_info_new().ctx && !mlx_stream_new().ctx);
  CHECK(!mlx_closure_new().ctx && !mlx_closure_kwargs_new().ctx && !mlx_closure_value_and_grad_new().ctx);
  CHECK(!mlx_closure_custom_new().ctx && !mlx_closure_custom_jvp_new().ctx && !mlx_closure_custom_vmap_new().ctx);
  CHECK_EQUAL(mlx_vector_array_size(OWN(mlx_vector_array_new())), 0);
  CHECK_EQUAL(mlx_vector_vector_array_size(OWN(mlx_vector_vector_array_new())), 0);
  CHECK_EQUAL(mlx_vector_int_size(OWN(mlx_vector_int_new())), 0);
  CHECK_EQUAL(mlx_vector_string_size(OWN(mlx_vector_string_new())), 0);
  CHECK(OWN(mlx_map_string_to_array_new()).ctx && OWN(mlx_map_string_to_string_new()).ctx);
}

TEST(strings_are_copied) {
  char text[] = "one";
  mlx_string a = OWN(mlx_string_new_data(text)), b = GET(mlx_string, mlx_string_set, a);
  text[0] = 'x';
  OK(mlx_string_set(&a, OWN(mlx_string_new_data("two"))));
  OK(mlx_string_set(&a, a));
  CHECK_TEXT(mlx_string_data(a), "two");
  CHECK_TEXT(mlx_string_data(b), "one");
}

/* ---- Vectors. Each element stands for a digit, so that a whole vector reads as one number ---- */

static int array_digits(mlx_vector_array vector) {
  int digits = 0;
  for (size_t i = 0; i < mlx_vector_array_size(vector); i++)
    digits = 10 * digits + (int)item_of(GET(mlx_array, mlx_vector_array_get, vector, i));
  return digits;
}

static int vector_array_digits(mlx_vector_vector_array vector) {
  int digits = 0;
  for (size_t i = 0; i < mlx_vector_vector_array_size(vector); i++)
    digits = 10 * digits + array_digits(GET(mlx_vector_array, mlx_vector_vector_array_get, vector, i));
  return digits;
}

static int int_digits(mlx_vector_int vector) {
  int digits = 0;
  for (size_t i = 0; i < mlx_vector_int_size(vector); i++) {
    int digit = 0;
    OK(mlx_vector_int_get(&digit, vector, i));
    digits = 10 * digits + digit;
  }
  return digits;
}

static int string_digits(mlx_vector_string vector) {
  int digits = 0;
  for (size_t i = 0; i < mlx_vector_string_size(vector); i++) {
    char *digit = "0";
    OK(mlx_vector_string_get(&digit, vector, i));
    digits = 10 * digits + atoi(digit);
  }
  return digits;
}

/* The four kinds of vector share one interface. `items` holds the digits 1, 2 and 3. */
#define CHECK_VECTOR(kind, items)                                                          \
  do {                                                                                     \
    mlx_vector_##kind vector = OWN(mlx_vector_##kind##_new_data(items, 2));                \
    mlx_vector_##kind copy = GET(mlx_vector_##kind, mlx_vector_##kind##_set, vector);      \
    OK(mlx_vector_##kind##_append_value(vector, items[2]));                                \
    OK(mlx_vector_##kind##_append_data(vector, items, 3));                                 \
    OK(mlx_vector_##kind##_set(&vector, vector));                                          \
    CHECK_EQUAL(kind##_digits(vector), 123123);                                            \
    CHECK_EQUAL(kind##_digits(copy), 12);                                                  \
    OK(mlx_vector_##kind##_set_data(&vector, items + 1, 2));                               \
    CHECK_EQUAL(kind##_digits(vector), 23);                                                \
    OK(mlx_vector_##kind##_set_value(&vector, items[0]));                                  \
    CHECK_EQUAL(kind##_digits(vector), 1);                                                 \
    CHECK_EQUAL(kind##_digits(OWN(mlx_vector_##kind##_new_value(items[2]))), 3);           \
    for (int i = 0; i < 1000; i++) OK(mlx_vector_##kind##_append_value(vector, items[0])); \
    CHECK_EQUAL(mlx_vector_##kind##_size(vector), 1001);                                   \
  } while (0)

TEST(vectors_of_arrays) {
  mlx_array items[] = {I32("1"), I32("2"), I32("3")};
  CHECK_VECTOR(array, items);
}

TEST(vectors_of_vectors) {
  mlx_vector_array items[] = {VECTOR(I32("1")), VECTOR(I32("2")), VECTOR(I32("3"))};
  CHECK_VECTOR(vector_array, items);
}

TEST(vectors_of_ints) {
  int items[] = {1, 2, 3};
  CHECK_VECTOR(int, items);
}

TEST(vectors_of_strings) {
  const char *items[] = {"1", "2", "3"};
  CHECK_VECTOR(string, items);
}

TEST(containers_hold_values_and_not_handles) {
  mlx_array x = I32("1");
  mlx_vector_array inner = VECTOR(x);
  mlx_vector_vector_array outer = OWN(mlx_vector_vector_array_new_value(inner));
  OK(mlx_array_set_int(&x, 2));
  OK(mlx_vector_array_append_value(inner, x));
  DROP(x);
  CHECK_EQUAL(array_digits(inner), 12);
  CHECK_EQUAL(vector_array_digits(outer), 1);
}

TEST(a_string_vector_can_take_its_own_element) {
  mlx_vector_string vector = OWN(mlx_vector_string_new_value("7"));
  char *own = NULL;
  for (int i = 0; i < 5; i++) {
    OK(mlx_vector_string_get(&own, vector, 0));
    OK(mlx_vector_string_append_value(vector, own));
  }
  CHECK_EQUAL(string_digits(vector), 777777);
  OK(mlx_vector_string_get(&own, vector, 0));
  OK(mlx_vector_string_set_value(&vector, own));
  CHECK_EQUAL(string_digits(vector), 7);
}

TEST(a_vector_index_out_of_range_is_an_error) {
  mlx_array array = {0};
  mlx_vector_array vector = {0};
  int number = 0;
  char *text = NULL;
  FAILS("77", mlx_vector_array_get(&array, VECTOR(I32("1")), 77));
  FAILS("", mlx_vector_vector_array_get(&vector, OWN(mlx_vector_vector_array_new()), 0));
  FAILS("", mlx_vector_int_get(&number, OWN(mlx_vector_int_new_value(5)), 1));
  FAILS("", mlx_vector_string_get(&text, OWN(mlx_vector_string_new()), SIZE_MAX));
  CHECK(!array.ctx && !vector.ctx && number == 0 && !text);
}

/* ---- Maps ---- */

enum { MISSING = 2, KEY_COUNT = 300 };

static const char *key_text(int number) {
  char *text = pool_alloc(12, 1);
  sprintf(text, "%d", number);
  return text;
}

TEST(maps_to_arrays_insert_replace_and_copy) {
  mlx_map_string_to_array map = OWN(mlx_map_string_to_array_new());
  OK(mlx_map_string_to_array_insert(map, "a", I32("1")));
  mlx_map_string_to_array copy = GET(mlx_map_string_to_array, mlx_map_string_to_array_set, map);
  OK(mlx_map_string_to_array_insert(map, "a", I32("2")));
  EXPECT_I32(GET(mlx_array, mlx_map_string_to_array_get, map, "a"), "2");
  EXPECT_I32(GET(mlx_array, mlx_map_string_to_array_get, copy, "a"), "1");
  mlx_array untouched = I32("9");
  CHECK_EQUAL(mlx_map_string_to_array_get(&untouched, map, "b"), MISSING);
  EXPECT_I32(untouched, "9");
}

TEST(maps_to_strings_insert_replace_and_copy) {
  mlx_map_string_to_string map = OWN(mlx_map_string_to_string_new());
  OK(mlx_map_string_to_string_insert(map, "", "old"));
  mlx_map_string_to_string copy = GET(mlx_map_string_to_string, mlx_map_string_to_string_set, map);
  OK(mlx_map_string_to_string_insert(map, "", "new"));
  const char *value = NULL;
  OK(mlx_map_string_to_string_get(&value, copy, ""));
  CHECK_TEXT(value, "old");
  OK(mlx_map_string_to_string_get(&value, map, ""));
  CHECK_EQUAL(mlx_map_string_to_string_get(&value, map, "b"), MISSING);
  CHECK_TEXT(value, "new");
}

TEST(an_array_iterator_visits_each_entry_once) {
  mlx_map_string_to_array map = OWN(mlx_map_string_to_array_new());
  for (int i = 0; i < KEY_COUNT; i++) OK(mlx_map_string_to_array_insert(map, key_text(i), scalar(MLX_INT32, i)));
  mlx_map_string_to_array_iterator iterator = mlx_map_string_to_array_iterator_new(map);
  int visits[KEY_COUNT] = {0}, status;
  const char *key;
  mlx_array value = I32("-1");
  while ((status = mlx_map_string_to_array_iterator_next(&key, &value, iterator)) == 0)
    visits[atoi(key)] += item_of(value) == atoi(key);
  CHECK_EQUAL(status, MISSING);
  FOR_EACH(count, visits) CHECK_EQUAL(*count, 1);
  OK(mlx_map_string_to_array_iterator_free(iterator));
}

TEST(a_string_iterator_visits_each_entry_once) {
  mlx_map_string_to_string map = OWN(mlx_map_string_to_string_new());
  for (int i = 0; i < KEY_COUNT; i++) OK(mlx_map_string_to_string_insert(map, key_text(i), key_text(-i)));
  mlx_map_string_to_string_iterator iterator = mlx_map_string_to_string_iterator_new(map);
  int visits[KEY_COUNT] = {0}, status;
  const char *key, *value;
  while ((status = mlx_map_string_to_string_iterator_next(&key, &value, iterator)) == 0)
    visits[atoi(key)] += atoi(value) == -atoi(key);
  CHECK_EQUAL(status, MISSING);
  FOR_EACH(count, visits) CHECK_EQUAL(*count, 1);
  OK(mlx_map_string_to_string_iterator_free(iterator));
}
