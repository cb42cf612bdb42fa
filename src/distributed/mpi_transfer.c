/* Moves data through MPI. Each transfer first checks that all its parties agree on the op, the dtype and the size,
 * since MPI would otherwise hang or deliver garbage. */
#include "base/key.h"
#include "distributed/mpi_library.h"
#include "memory/buffer.h"

#include <inttypes.h>
#include <string.h>

/* MPI counts in ints, and allocates as much again for a sum, so long arrays go in pieces. */
enum { PIECE = 1 << 24 };

static const char *exchange_name(ExchangeKind kind) {
  static const char *const names[] = {[EXCHANGE_SUM] = "all_sum",
                                      [EXCHANGE_GATHER] = "all_gather",
                                      [EXCHANGE_SCATTER] = "sum_scatter",
                                      [EXCHANGE_SEND] = "send",
                                      [EXCHANGE_RECEIVE] = "recv"};
  return names[kind];
}

static int piece_at(int64_t done, int64_t count) { return (int)MIN(count - done, PIECE); }
static int64_t part_bytes(const Transfer *t) { return t->count * bz_itemsize(t->dtype); }

/* ---- Collectives. Each gives MPI's code. ---- */

static int sum(const Transfer *t, void *communicator) {
  int code = 0;
  for (int64_t done = 0; done < t->count && !code; done += PIECE) {
    int64_t at = done * bz_itemsize(t->dtype);
    code = bz_mpi.Allreduce(t->in + at, t->out + at, piece_at(done, t->count), bz_mpi.types[t->dtype], bz_mpi.op_sum,
                            communicator);
  }
  return code;
}

static bool fits_one_call(const Transfer *t, int64_t count) { return count <= MIN(PIECE, INT32_MAX / t->group.size); }

static int gather(const Transfer *t, void *communicator) {
  void *byte = bz_mpi.types[BZ_U8];
  int64_t bytes = part_bytes(t);
  if (fits_one_call(t, bytes)) return bz_mpi.Allgather(t->in, (int)bytes, byte, t->out, (int)bytes, byte, communicator);
  memcpy(t->out + t->group.rank * bytes, t->in, (size_t)bytes);
  int code = 0;
  for (int root = 0; root < t->group.size; root++)
    for (int64_t done = 0; done < bytes && !code; done += PIECE)
      code = bz_mpi.Bcast(t->out + root * bytes + done, piece_at(done, bytes), byte, root, communicator);
  return code;
}

static int scatter(const Transfer *t, void *communicator) {
  void *type = bz_mpi.types[t->dtype];
  if (fits_one_call(t, part_bytes(t)))
    return bz_mpi.Reduce_scatter_block(t->in, t->out, (int)t->count, type, bz_mpi.op_sum, communicator);
  int code = 0;
  for (int root = 0; root < t->group.size; root++)
    for (int64_t done = 0; done < t->count && !code; done += PIECE) {
      int64_t at = done * bz_itemsize(t->dtype);
      code = bz_mpi.Reduce(t->in + root * part_bytes(t) + at, t->out + at, piece_at(done, t->count), type,
                           bz_mpi.op_sum, root, communicator);
    }
  return code;
}

/* Ignores axes of extent 1, which do not change the layout. The result has 63 bits, so that it can be negated. */
static int64_t hash_of_shape(Ints shape) {
  int extents[BZ_MAX_RANK];
  size_t count = 0;
  for (int axis = 0; axis < shape.n; axis++)
    if (shape.v[axis] != 1) extents[count++] = shape.v[axis];
  return (int64_t)(bz_hash((Bytes){extents, count * sizeof *extents}) >> 1);
}

/* Checks that the members agree, and then runs the collective. They agree if the maximum of each number, and of its
 * negation, equals this member's own, so all reach the same verdict. */
static Error *collective(const Transfer *t, void *communicator, int (*run)(const Transfer *, void *)) {
  const char *op = exchange_name(t->kind);
  int64_t what = t->kind * BZ_DTYPE_COUNT + t->dtype, shape = hash_of_shape(t->shape);
  int64_t mine[] = {what, -what, t->count, -t->count, shape, -shape}, most[COUNT(mine)];
  int code = bz_mpi.Allreduce(mine, most, COUNT(mine), bz_mpi.types[BZ_I64], bz_mpi.op_max, communicator);
  if (!code && memcmp(mine, most, sizeof mine) != 0)
    return bz_error_of(ERROR_ARGUMENT, op,
                       "rank %d gave %" PRId64
                       " items of %s, but another rank is at a different op, shape or dtype: all "
                       "must evaluate the same collectives in the same order",
                       t->group.rank, t->count, bz_dtype_name(t->dtype));
  return bz_mpi_error(op, code ? code : run(t, communicator));
}

/* ---- Between two members: a header, then the data ---- */

typedef struct {
  int64_t dtype, count;
} Header;

static int send_bytes(const Transfer *t, void *communicator, const void *data, int64_t bytes) {
  int code = 0;
  for (int64_t done = 0; done < bytes && !code; done += PIECE)
    code = bz_mpi.Send((const char *)data + done, piece_at(done, bytes), bz_mpi.types[BZ_U8], t->peer, t->group.tag,
                       communicator);
  return code;
}

/* Unless `keeps`, each piece overwrites the one before. */
static int receive_bytes(const Transfer *t, void *communicator, void *data, int64_t bytes, bool keeps) {
  int code = 0;
  for (int64_t done = 0; done < bytes && !code; done += PIECE)
    code = bz_mpi.Recv((char *)data + (keeps ? done : 0), piece_at(done, bytes), bz_mpi.types[BZ_U8], t->peer,
                       t->group.tag, communicator, NULL);
  return code;
}

static Error *send_array(const Transfer *t, void *communicator) {
  int code = send_bytes(t, communicator, &(Header){t->dtype, t->count}, sizeof(Header));
  memcpy(t->out, t->in, (size_t)part_bytes(t));
  return bz_mpi_error("send", code ? code : send_bytes(t, communicator, t->in, part_bytes(t)));
}

/* Receives and discards the unwanted data, which unblocks the sender and keeps later messages in order. */
static Error *reject(const Transfer *t, void *communicator, Header sent) {
  int64_t bytes = sent.count * bz_itemsize((Dtype)sent.dtype);
  Buffer *waste = bz_buffer_new((size_t)piece_at(0, bytes));
  if (waste) receive_bytes(t, communicator, waste->data, bytes, false);
  bz_unref(waste);
  return bz_error_of(ERROR_ARGUMENT, "recv", "expected %" PRId64 " items of %s, but rank %d sent %" PRId64 " of %s",
                     t->count, bz_dtype_name(t->dtype), t->peer, sent.count, bz_dtype_name((Dtype)sent.dtype));
}

static Error *receive_array(const Transfer *t, void *communicator) {
  Header sent = {0};
  int code = receive_bytes(t, communicator, &sent, sizeof sent, true);
  if (code) return bz_mpi_error("recv", code);
  if (sent.dtype < 0 || sent.dtype >= BZ_DTYPE_COUNT || sent.count <= 0 || sent.count > INT64_MAX / 8)
    return bz_error("recv", "rank %d is out of step", t->peer);
  if (sent.dtype != t->dtype || sent.count != t->count) return reject(t, communicator, sent);
  return bz_mpi_error("recv", receive_bytes(t, communicator, t->out, part_bytes(t), true));
}

Error *bz_mpi_transfer(const Transfer *t) {
  Error *error = bz_mpi_enter(exchange_name(t->kind));
  if (error) return error;
  void *communicator = bz_mpi.Comm_f2c(t->group.handle);
  switch (t->kind) {
  case EXCHANGE_SUM: error = collective(t, communicator, sum); break;
  case EXCHANGE_GATHER: error = collective(t, communicator, gather); break;
  case EXCHANGE_SCATTER: error = collective(t, communicator, scatter); break;
  case EXCHANGE_SEND: error = send_array(t, communicator); break;
  case EXCHANGE_RECEIVE: error = receive_array(t, communicator); break;
  }
  bz_mpi_leave();
  return error;
}
