/* Open MPI, loaded on first use. Any thread may call these functions, which a mutex serialises. Those that can fail
 * return null, or an error. */
#pragma once

#include "base/dtype.h"
#include "base/error.h"
#include "base/launcher.h"

/* A group of processes. `handle` is the communicator's Fortran handle, an integer, so that a node's attribute can hold
 * it. A group of one has no communicator. */
typedef struct {
  int handle, rank, size;
  int tag; /* Keeps apart the messages of groups that share a communicator. */
} Group;

#define GROUP_OF_ONE ((Group){.size = 1})

typedef enum {
  EXCHANGE_SUM,
  EXCHANGE_GATHER,  /* Gives a part from each member. */
  EXCHANGE_SCATTER, /* Takes a part for each member, and gives the sum of those for this one. */
  EXCHANGE_SEND,
  EXCHANGE_RECEIVE,
} ExchangeKind;

/* Dense data, in parts of `count` items. Sums take the dtypes of 32 bits or more. */
typedef struct {
  ExchangeKind kind;
  Group group;
  int peer;
  Dtype dtype;
  int64_t count;
  Ints shape; /* Of a part. */
  const char *in;
  char *out;
} Transfer;

bool bz_mpi_is_installed(void);
Error *bz_mpi_world(Group *world);
Error *bz_mpi_split(Group group, int color, int key, Group *part);
Error *bz_mpi_transfer(const Transfer *transfer);
