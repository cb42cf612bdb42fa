/* The operations that kernels.h needs on vectors of four floats, except for multiply_add. Compilers turn these into
 * shuffles. */
#pragma once

enum { LANES = 4 };
typedef float Vector __attribute__((vector_size(16), aligned(4)));

static inline Vector reversed(Vector v) { return (Vector){v[3], v[2], v[1], v[0]}; }

static inline void unzip(Vector v[2]) {
  Vector a = v[0], b = v[1];
  v[0] = (Vector){a[0], a[2], b[0], b[2]};
  v[1] = (Vector){a[1], a[3], b[1], b[3]};
}

static inline void zip(Vector v[2]) {
  Vector a = v[0], b = v[1];
  v[0] = (Vector){a[0], b[0], a[1], b[1]};
  v[1] = (Vector){a[2], b[2], a[3], b[3]};
}

static inline void transpose(Vector v[LANES]) {
  Vector even[2] = {v[0], v[2]}, odd[2] = {v[1], v[3]};
  zip(even);
  zip(odd);
  v[0] = even[0], v[1] = odd[0], v[2] = even[1], v[3] = odd[1];
  zip(v);
  zip(v + 2);
}
