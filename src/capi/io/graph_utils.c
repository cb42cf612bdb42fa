/* Printing graphs, and naming their nodes. A namer's box holds a Map from each array's address, as text, to a Named. */
#include "capi/handles/map.h"
#include "io/graph_print.h"

/* Holds a reference to the array, so that no other array can get its address. */
typedef struct {
  Node *array;
  char *name;
} Named;

static void import_named(Scope *s, void *item, const void *from) {
  const Named *named = from;
  char *name = strdup(named->name);
  if (name)
    *(Named *)item = (Named){bz_retain(named->array), name};
  else
    bz_out_of_memory(s);
}

static void drop_named(void *item) {
  bz_release(((Named *)item)->array);
  free(((Named *)item)->name);
}

static const ItemKind named_items = {"mlx_node_namer", sizeof(Named), sizeof(Named), import_named, NULL, drop_named};

typedef struct {
  char text[24];
} AddressText;

static AddressText address_of(const Node *x) {
  AddressText address;
  snprintf(address.text, sizeof address.text, "%p", (const void *)x);
  return address;
}

/* Null if there is none. */
static Named *find(Map *namer, const Node *x) {
  AddressText key = address_of(x);
  int place = bz_map_find(namer, bz_text(key.text));
  return place < 0 ? NULL : bz_item(&namer->values, &named_items, place);
}

static const char *find_name(void *namer, const Node *x) {
  const Named *named = find(namer, x);
  return named ? named->name : NULL;
}

static void set_name(Scope *s, Map *namer, Node *x, const char *name) {
  AddressText key = address_of(x);
  Named given = {x, (char *)name}, *place = find(namer, x);
  if (!place) {
    bz_map_add(s, namer, &named_items, bz_text(key.text), &given);
    return;
  }
  Named old = *place;
  import_named(s, place, &given);
  if (!bz_failed(s)) drop_named(&old);
}

mlx_node_namer mlx_node_namer_new(void) { return (mlx_node_namer){bz_new_map(__func__)}; }

int mlx_node_namer_free(mlx_node_namer namer) { return bz_free_map(namer.ctx, &named_items); }

int mlx_node_namer_set_name(mlx_node_namer namer, const mlx_array arr, const char *name) {
  Scope s = bz_scope(__func__);
  Map *map = bz_box(&s, namer.ctx, named_items.type);
  Node *x = bz_arg(&s, arr);
  if (bz_require(&s, name, "name")) set_name(&s, map, x, name);
  return bz_finish(&s);
}

int mlx_node_namer_get_name(const char **name, mlx_node_namer namer, const mlx_array arr) {
  Scope s = bz_scope(__func__);
  Node *x = bz_arg(&s, arr);
  bz_require(&s, name, "result");
  Map *map = bz_box(&s, namer.ctx, named_items.type);
  if (!map) return bz_finish(&s);
  if (!find(map, x)) set_name(&s, map, x, bz_letters(&s, map->keys.count));
  return LEAVE_VALUE(&s, name, find_name(map, x));
}

static int write_graph(const char *name, void (*print)(Scope *, FILE *, Names, Nodes), FILE *os, mlx_node_namer namer,
                       mlx_vector_array outputs) {
  Scope s = bz_scope(name);
  Nodes arrays = bz_arg_list(&s, outputs);
  bz_require(&s, os, "file");
  Map *map = bz_box(&s, namer.ctx, named_items.type);
  if (map) print(&s, os, (Names){find_name, map, map->keys.count}, arrays);
  return bz_finish(&s);
}

int mlx_export_to_dot(FILE *os, const mlx_node_namer namer, const mlx_vector_array outputs) {
  return write_graph("export_to_dot", bz_print_dot, os, namer, outputs);
}

int mlx_print_graph(FILE *os, const mlx_node_namer namer, const mlx_vector_array outputs) {
  return write_graph("print_graph", bz_print_graph, os, namer, outputs);
}
