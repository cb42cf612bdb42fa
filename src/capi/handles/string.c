/* The entry points of mlx_string, whose box holds a String from malloc. */
#include "braze/io.h"
#include "capi/handles/vector.h"

/* Takes over the text. */
static void store(Scope *s, mlx_string *res, String text) {
  bz_exchange(s, res, &text, sizeof text);
  bz_text_items.drop(&text);
}

void bz_store_text(Scope *s, mlx_string *res, char *text) {
  if (text)
    store(s, res, bz_text(text));
  else
    bz_out_of_memory(s);
}

int bz_leave_counted(Scope *s, mlx_string *res, String text) {
  String copy = {0};
  if (!bz_failed(s)) bz_text_items.copy(s, &copy, &text);
  store(s, res, copy);
  return bz_finish(s);
}

int bz_leave_text(Scope *s, mlx_string *res, const char *format, ...) {
  char *text;
  va_list arguments;
  va_start(arguments, format);
  int length = vasprintf(&text, format, arguments);
  va_end(arguments);
  bz_store_text(s, res, length < 0 ? NULL : text);
  return bz_finish(s);
}

String bz_arg_text(Scope *s, mlx_string string) {
  const String *box = bz_box(s, string.ctx, "mlx_string");
  return box ? *box : bz_text("");
}

mlx_string mlx_string_new(void) { return (mlx_string){NULL}; }

mlx_string mlx_string_new_data(const char *str) {
  Scope s = bz_scope(__func__);
  mlx_string res = {NULL};
  bz_leave_counted(&s, &res, bz_text(bz_require(&s, str, "text")));
  return res;
}

int braze_string_set_bytes(mlx_string *res, const uint8_t *data, size_t size) {
  Scope s = bz_scope(__func__);
  size = (size_t)bz_arg_count(&s, data, size);
  return bz_leave_counted(&s, res, size ? (String){(const char *)data, size} : bz_text(""));
}

int mlx_string_set(mlx_string *str, const mlx_string src) {
  Scope s = bz_scope(__func__);
  return bz_leave_counted(&s, str, bz_arg_text(&s, src));
}

const char *mlx_string_data(mlx_string str) {
  Scope s = bz_scope(__func__);
  String text = bz_arg_text(&s, str);
  return bz_finish(&s) ? NULL : text.data;
}

int braze_string_size(size_t *res, const mlx_string str) {
  Scope s = bz_scope(__func__);
  size_t size = bz_arg_text(&s, str).size;
  return LEAVE_VALUE(&s, res, size);
}

int mlx_string_free(mlx_string str) {
  if (str.ctx) bz_text_items.drop(str.ctx);
  free(str.ctx);
  return 0;
}

/* The version of MLX whose behaviour braze follows. */
int mlx_version(mlx_string *str) {
  Scope s = bz_scope(__func__);
  return bz_leave_text(&s, str, "0.32.5");
}
