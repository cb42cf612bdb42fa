/* The attribute of ROUTINE_FFT: a discrete Fourier transform along one axis, in single precision. */
#pragma once

#include "base/dtype.h"

typedef enum {
  FOURIER_FORWARD,
  FOURIER_INVERSE,
  FOURIER_FROM_REAL, /* Forward, giving the bins from 0 to length / 2. */
  FOURIER_TO_REAL,   /* Inverse, from those bins. Ignores the imaginary parts of the DC and Nyquist bins. */
} FourierKind;

typedef struct {
  FourierKind kind;
  int axis;
  int length;  /* Of the signal. */
  float scale; /* Multiplies the plain sum, in either direction. */
} Fourier;

static inline bool bz_fourier_is_real(FourierKind kind) { return kind == FOURIER_FROM_REAL || kind == FOURIER_TO_REAL; }
static inline bool bz_fourier_is_inverse(FourierKind kind) {
  return kind == FOURIER_INVERSE || kind == FOURIER_TO_REAL;
}

/* The extents of the input and of the output along the axis. */
static inline int bz_fourier_reads(Fourier f) { return f.kind == FOURIER_TO_REAL ? f.length / 2 + 1 : f.length; }
static inline int bz_fourier_writes(Fourier f) { return f.kind == FOURIER_FROM_REAL ? f.length / 2 + 1 : f.length; }
