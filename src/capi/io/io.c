/* npy, npz and safetensors, from files and from the host's readers and writers, whose handles point at a Channel. */
#include "braze/io.h"

#include "capi/handles/map.h"

#include <errno.h>

/* ---- Readers and writers ---- */

static const char reader_type[] = "mlx_io_reader", writer_type[] = "mlx_io_writer";

static void destroy_channel(Object *object) {
  Channel channel = {.descriptor = ((Channel *)object)->descriptor, .calls = ((Channel *)object)->calls};
  free(object);
  if (channel.calls.free) channel.calls.free(channel.descriptor);
}

static Channel *new_channel(const char *name, void *descriptor, mlx_io_vtable calls) {
  Channel *channel = malloc(sizeof *channel);
  if (!channel) {
    bz_report(bz_no_memory(name));
    return NULL;
  }
  *channel = (Channel){.descriptor = descriptor, .calls = calls};
  bz_object_init(&channel->object, destroy_channel);
  return channel;
}

static int get_descriptor(const char *name, const char *type, void **res, void *ctx) {
  Scope s = bz_scope(name);
  Channel *channel = bz_box(&s, ctx, type);
  return LEAVE_VALUE(&s, res, channel ? channel->descriptor : NULL);
}

static int get_label(const char *name, const char *type, mlx_string *res, void *ctx) {
  Scope s = bz_scope(name);
  Channel *channel = bz_box(&s, ctx, type);
  return bz_leave_text(&s, res, "%s", channel ? bz_channel_label(channel) : "");
}

mlx_io_reader mlx_io_reader_new(void *desc, mlx_io_vtable vtable) {
  return (mlx_io_reader){new_channel(__func__, desc, vtable)};
}

int mlx_io_reader_descriptor(void **desc_, mlx_io_reader io) {
  return get_descriptor(__func__, reader_type, desc_, io.ctx);
}

int mlx_io_reader_tostring(mlx_string *str_, mlx_io_reader io) {
  return get_label(__func__, reader_type, str_, io.ctx);
}

int mlx_io_reader_free(mlx_io_reader io) {
  bz_unref(io.ctx);
  return 0;
}

mlx_io_writer mlx_io_writer_new(void *desc, mlx_io_vtable vtable) {
  return (mlx_io_writer){new_channel(__func__, desc, vtable)};
}

int mlx_io_writer_descriptor(void **desc_, mlx_io_writer io) {
  return get_descriptor(__func__, writer_type, desc_, io.ctx);
}

int mlx_io_writer_tostring(mlx_string *str_, mlx_io_writer io) {
  return get_label(__func__, writer_type, str_, io.ctx);
}

int mlx_io_writer_free(mlx_io_writer io) {
  bz_unref(io.ctx);
  return 0;
}

static Source *file_source(Scope *s, const char *file) { return bz_file_source(s, bz_require(s, file, "file name")); }

static Source *reader_source(Scope *s, mlx_io_reader reader) {
  return bz_reader_source(s, bz_box(s, reader.ctx, reader_type));
}

static Sink file_sink(Scope *s, const char *file, const char *suffix) {
  return bz_file_sink(s, bz_require(s, file, "file name"), suffix);
}

static Sink writer_sink(Scope *s, mlx_io_writer writer) {
  return bz_writer_sink(s, bz_box(s, writer.ctx, writer_type));
}

/* ---- npy. These helpers, and those below, take over the source or the sink and finish the call. ---- */

static int load_npy(Scope *s, mlx_array *res, Source *source) {
  Node *x = bz_load_npy(s, source);
  bz_unref(source);
  return bz_leave(s, res, x);
}

static int save_npy(Scope *s, Sink sink, mlx_array a) {
  bz_save_npy(s, &sink, bz_keep(s, bz_arg(s, a)));
  bz_sink_close(s, &sink);
  return bz_finish(s);
}

int mlx_load(mlx_array *res, const char *file, const mlx_stream stream) {
  Scope s = bz_enter("load", stream);
  return load_npy(&s, res, file_source(&s, file));
}

int mlx_load_reader(mlx_array *res, mlx_io_reader in_stream, const mlx_stream stream) {
  Scope s = bz_enter("load", stream);
  return load_npy(&s, res, reader_source(&s, in_stream));
}

int mlx_save(const char *file, const mlx_array a) {
  Scope s = bz_scope("save");
  return save_npy(&s, file_sink(&s, file, ".npy"), a);
}

int mlx_save_writer(mlx_io_writer out_stream, const mlx_array a) {
  Scope s = bz_scope("save");
  return save_npy(&s, writer_sink(&s, out_stream), a);
}

/* ---- npz ---- */

static Entries arg_arrays(Scope *s, mlx_map_string_to_array arrays) {
  return bz_map_entries(s, bz_box(s, arrays.ctx, "mlx_map_string_to_array"), &bz_array_items);
}

static int load_npz(Scope *s, mlx_map_string_to_array *res, Source *source) {
  Map arrays = {0};
  bz_map_add_entries(s, &arrays, bz_load_npz(s, source));
  bz_unref(source);
  bz_exchange(s, res, &arrays, sizeof arrays);
  bz_map_destroy(&arrays, &bz_array_items);
  return bz_finish(s);
}

static int save_npz(Scope *s, Sink sink, mlx_map_string_to_array arrays, bool compressed) {
  bz_save_npz(s, &sink, arg_arrays(s, arrays), compressed);
  bz_sink_close(s, &sink);
  int status = bz_finish(s);
  if (status) errno = sink.file.cause; /* Last, since the error handler may change it. */
  return status;
}

int braze_load_npz(mlx_map_string_to_array *res, const char *file, const mlx_stream stream) {
  Scope s = bz_enter("load_npz", stream);
  return load_npz(&s, res, file_source(&s, file));
}

int braze_load_npz_reader(mlx_map_string_to_array *res, mlx_io_reader in_stream, const mlx_stream stream) {
  Scope s = bz_enter("load_npz", stream);
  return load_npz(&s, res, reader_source(&s, in_stream));
}

int braze_save_npz(const char *file, const mlx_map_string_to_array arrays, bool compressed) {
  Scope s = bz_scope("save_npz");
  return save_npz(&s, file_sink(&s, file, ".npz"), arrays, compressed);
}

int braze_save_npz_writer(mlx_io_writer out_stream, const mlx_map_string_to_array arrays, bool compressed) {
  Scope s = bz_scope("save_npz");
  return save_npz(&s, writer_sink(&s, out_stream), arrays, compressed);
}

/* ---- safetensors ---- */

static int load_safetensors(Scope *s, mlx_map_string_to_array *res_0, mlx_map_string_to_string *res_1, Source *source) {
  Archive archive = bz_load_safetensors(s, source);
  bz_unref(source);
  Map tensors = {0}, metadata = {0};
  bz_map_add_entries(s, &tensors, archive.tensors);
  bz_map_add_entries(s, &metadata, archive.metadata);
  bz_exchange_pair(s, res_0, &tensors, res_1, &metadata, sizeof(Map));
  bz_map_destroy(&tensors, &bz_array_items);
  bz_map_destroy(&metadata, &bz_string_items);
  return bz_finish(s);
}

static int save_safetensors(Scope *s, Sink sink, mlx_map_string_to_array param, mlx_map_string_to_string metadata) {
  Archive archive;
  archive.tensors = arg_arrays(s, param);
  archive.metadata = bz_map_entries(s, bz_box(s, metadata.ctx, "mlx_map_string_to_string"), &bz_string_items);
  bz_save_safetensors(s, &sink, archive);
  bz_sink_close(s, &sink);
  return bz_finish(s);
}

int mlx_load_safetensors(mlx_map_string_to_array *res_0, mlx_map_string_to_string *res_1, const char *file,
                         const mlx_stream stream) {
  Scope s = bz_enter("load_safetensors", stream);
  return load_safetensors(&s, res_0, res_1, file_source(&s, file));
}

int mlx_load_safetensors_reader(mlx_map_string_to_array *res_0, mlx_map_string_to_string *res_1,
                                mlx_io_reader in_stream, const mlx_stream stream) {
  Scope s = bz_enter("load_safetensors", stream);
  return load_safetensors(&s, res_0, res_1, reader_source(&s, in_stream));
}

int mlx_save_safetensors(const char *file, const mlx_map_string_to_array param,
                         const mlx_map_string_to_string metadata) {
  Scope s = bz_scope("save_safetensors");
  return save_safetensors(&s, file_sink(&s, file, ".safetensors"), param, metadata);
}

int mlx_save_safetensors_writer(mlx_io_writer in_stream, const mlx_map_string_to_array param,
                                const mlx_map_string_to_string metadata) {
  Scope s = bz_scope("save_safetensors");
  return save_safetensors(&s, writer_sink(&s, in_stream), param, metadata);
}
