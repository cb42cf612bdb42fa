/* A string's slot holds a pointer to text from malloc. */
#include "capi/call.h"

void bz_store_text(Scope *s, mlx_string *res, char *text) {
  if (!text) bz_out_of_memory(s);
  bz_exchange(s, res, &text, sizeof text);
  free(text);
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

static const char *text_of(Scope *s, mlx_string str) {
  char **slot = bz_slot(s, str.ctx, "mlx_string");
  return slot ? *slot : NULL;
}

mlx_string mlx_string_new(void) { return (mlx_string){NULL}; }

mlx_string mlx_string_new_data(const char *str) {
  Scope s = bz_scope(__func__);
  mlx_string res = {NULL};
  if (bz_require(&s, str, "text")) bz_store_text(&s, &res, strdup(str));
  bz_finish(&s);
  return res;
}

int mlx_string_set(mlx_string *str, const mlx_string src) {
  Scope s = bz_scope(__func__);
  const char *text = text_of(&s, src);
  if (text) bz_store_text(&s, str, strdup(text));
  return bz_finish(&s);
}

const char *mlx_string_data(mlx_string str) {
  Scope s = bz_scope(__func__);
  const char *text = text_of(&s, str);
  bz_finish(&s);
  return text;
}

int mlx_string_free(mlx_string str) {
  if (str.ctx) free(*(char **)str.ctx);
  free(str.ctx);
  return 0;
}

/* The version of MLX whose behaviour braze follows. */
int mlx_version(mlx_string *str) {
  Scope s = bz_scope(__func__);
  return bz_leave_text(&s, str, "0.31.2");
}
