/* Python's functions as the library's readers and writers. */
#include "files.h"

/* `move(buffer, offset)` fills or drains the buffer. It raises nothing, and gives whether it succeeded. */
typedef struct {
  PyObject *move, *name;
  size_t position, size;
  _Atomic bool failed;
} Channel;

static size_t move_data(Channel *channel, char *data, size_t count, size_t offset, int access) {
  PyGILState_STATE state = PyGILState_Ensure();
  PyObject *view = PyMemoryView_FromMemory(data, (Py_ssize_t)count, access);
  PyObject *done = view ? PyObject_CallFunction(channel->move, "On", view, (Py_ssize_t)offset) : NULL;
  if (done != Py_True) channel->failed = true;
  if (!done) PyErr_WriteUnraisable(channel->move);
  Py_XDECREF(done);
  Py_XDECREF(view);
  PyGILState_Release(state);
  return channel->failed ? 0 : count;
}

static bool is_good(void *channel) { return !((Channel *)channel)->failed; }
static size_t tell(void *channel) { return ((Channel *)channel)->position; }

static int seek(void *descriptor, int64_t offset, int whence) {
  Channel *channel = descriptor;
  channel->position = (whence == SEEK_SET   ? 0
                       : whence == SEEK_CUR ? channel->position
                                            : channel->size) +
                      (size_t)offset;
  return 0;
}

static size_t read_at(void *channel, char *data, size_t count, size_t offset) {
  return move_data(channel, data, count, offset, PyBUF_WRITE);
}

static size_t read_next(void *channel, char *data, size_t count) {
  count = read_at(channel, data, count, tell(channel));
  seek(channel, (int64_t)count, SEEK_CUR);
  return count;
}

static size_t write_next(void *channel, const char *data, size_t count) {
  return move_data(channel, (char *)data, count, 0, PyBUF_READ);
}

static const char *label(void *channel) {
  PyObject *name = ((Channel *)channel)->name;
  return PyBytes_Check(name) ? PyBytes_AS_STRING(name) : NULL;
}

static void free_channel(void *channel) {
  release_object(((Channel *)channel)->name);
  release_object(((Channel *)channel)->move);
  free(channel);
}

static const mlx_io_vtable channel_vtable = {.good = is_good,
                                             .tell = tell,
                                             .seek = seek,
                                             .read = read_next,
                                             .read_at_offset = read_at,
                                             .write = write_next,
                                             .label = label,
                                             .free = free_channel};

static Channel *new_channel(Call *c, PyObject *move, size_t size) {
  PyObject *name = c->failed ? NULL : own_object(c, PyObject_GetAttrString(move, "name"));
  Channel *channel = c->failed ? NULL : malloc(sizeof *channel);
  if (!channel) return (Channel *)fail(c, PyExc_MemoryError, "out of memory");
  *channel = (Channel){.move = Py_NewRef(move), .name = Py_NewRef(name), .size = size};
  return channel;
}

OWNED(io_reader)
OWNED(io_writer)

mlx_io_reader reader_for(Call *c, PyObject *move, PyObject *size) {
  Channel *channel = new_channel(c, move, (size_t)to_int64(c, size));
  return own_io_reader(c, channel ? mlx_io_reader_new(channel, channel_vtable) : (mlx_io_reader){NULL});
}

mlx_io_writer writer_for(Call *c, PyObject *move) {
  Channel *channel = new_channel(c, move, 0);
  return own_io_writer(c, channel ? mlx_io_writer_new(channel, channel_vtable) : (mlx_io_writer){NULL});
}
