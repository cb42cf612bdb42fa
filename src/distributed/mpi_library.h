/* The part of Open MPI's binary interface that braze uses, and the session that it is used in. */
#pragma once

#include "distributed/mpi.h"

/* Communicators, datatypes and operations are pointers, and the predefined ones are the addresses of symbols. */
/* clang-format off */
#define BZ_MPI_FUNCTIONS(X) \
  X(int, Initialized, int *) \
  X(int, Finalized, int *) \
  X(int, Init_thread, int *, char ***, int, int *) \
  X(int, Query_thread, int *) \
  X(int, Finalize, void) \
  X(int, Error_string, int, char *, int *) \
  X(int, Comm_dup, void *, void **) \
  X(int, Comm_split, void *, int, int, void **) \
  X(int, Comm_compare, void *, void *, int *) \
  X(int, Comm_free, void **) \
  X(int, Comm_get_errhandler, void *, void **) \
  X(int, Comm_set_errhandler, void *, void *) \
  X(int, Errhandler_free, void **) \
  X(int, Comm_rank, void *, int *) \
  X(int, Comm_size, void *, int *) \
  X(int, Comm_c2f, void *) \
  X(void *, Comm_f2c, int) \
  X(int, Allreduce, const void *, void *, int, void *, void *, void *) \
  X(int, Allgather, const void *, int, void *, void *, int, void *, void *) \
  X(int, Bcast, void *, int, void *, int, void *) \
  X(int, Reduce, const void *, void *, int, void *, void *, int, void *) \
  X(int, Reduce_scatter_block, const void *, void *, int, void *, void *, void *) \
  X(int, Send, const void *, int, void *, int, int, void *) \
  X(int, Recv, void *, int, void *, int, int, void *, void *)

#define BZ_MPI_OBJECTS(X) X(comm_world) X(errors_return) X(op_sum) X(op_max)
/* clang-format on */

#define DECLARE_FUNCTION(Result, name, ...) Result (*name)(__VA_ARGS__);
#define DECLARE_OBJECT(name) void *name;
typedef struct {
  BZ_MPI_FUNCTIONS(DECLARE_FUNCTION)
  BZ_MPI_OBJECTS(DECLARE_OBJECT)
  void *types[BZ_DTYPE_COUNT];
} Mpi;
#undef DECLARE_FUNCTION
#undef DECLARE_OBJECT

extern Mpi bz_mpi;

/* Takes the lock around MPI, and starts MPI if need be. Unless this fails, bz_mpi_leave must follow. */
Error *bz_mpi_enter(const char *op);
void bz_mpi_leave(void);
/* The error for an MPI return code, or null for success. */
Error *bz_mpi_error(const char *op, int code);
