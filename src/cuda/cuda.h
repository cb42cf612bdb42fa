/* The CUDA back end, as the layers above see it. */
#pragma once

#include "runtime/run.h"

typedef struct {
  char name[80], architecture[16], uuid[48], pci_bus_id[24];
  int major, minor; /* Its compute capability. */
  int most_shared;  /* The most bytes of shared memory for one block. */
  size_t memory;
} Card;

/* Whether the driver is installed. Does not start the driver. */
bool bz_may_have_gpu(void);
/* Null if there is no GPU to use. The first call starts the driver. */
const Device *bz_cuda(void);
/* Why bz_cuda gives null, or null if it does not. */
const char *bz_gpu_absence(void);

/* These need bz_cuda to have given a device. */
const Card *bz_card(void);
/* The bytes that no process holds. False if the driver cannot say. Creates the GPU's context. */
bool bz_free_gpu_memory(size_t *bytes);
