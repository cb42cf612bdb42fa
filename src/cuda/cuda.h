/* The CUDA back end, as the layers above see it. */
#pragma once

#include "plan/accelerator.h"

typedef struct {
  char name[80];
  int major, minor; /* Its compute capability. */
  int most_shared;  /* Bytes, for one block. */
  size_t memory;
} Card;

/* Whether there is a driver to ask. It is not started. */
bool bz_may_have_gpu(void);
/* Null if there is no GPU to use. The first call starts the driver. */
const Accelerator *bz_cuda(void);
/* Once that has given one. */
const Card *bz_card(void);
