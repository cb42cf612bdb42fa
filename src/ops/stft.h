/* The short-time Fourier transform and its inverse. Both pin their inputs' extents. */
#pragma once

#include "ops/fft.h"

typedef struct {
  int length, hop; /* Of a frame, and from the start of one to the next. */
  Node *window;    /* A vector, which is padded at both ends to the length of a frame. */
  bool centred;    /* The first frame is centred on the first point, instead of starting there. */
  bool onesided;
  FftNorm norm;
} Framing;

Node *bz_stft(Scope *s, Node *x, Framing framing, const char *pad_mode);
/* A null `length` is that which the frames cover. */
Node *bz_istft(Scope *s, Node *spectra, Framing framing, const int *length);
