/* Fourier transforms and their helpers. They pin the axes that they run along, and all axes if they pad. */
#pragma once

#include "graph/fourier.h"
#include "ops/ops.h"

/* Numbered as mlx_fft_norm is. */
typedef enum { FFT_NORM_BACKWARD, FFT_NORM_ORTHO, FFT_NORM_FORWARD } FftNorm;

/* The primitive. It casts `x`, whose extent must suit the length. */
Node *bz_fourier(Scope *s, Node *x, Fourier f);
Node *bz_fourier_input(Scope *s, Node *x, FourierKind kind); /* The cast alone. */

/* A real kind applies to the last of `axes`, and the others take the complex transform in the same direction. */
Node *bz_fft(Scope *s, FourierKind kind, Node *x, Ints lengths, Ints axes, FftNorm norm);
Node *bz_fft_frequencies(Scope *s, FourierKind kind, int length, double spacing);
Node *bz_fft_shift(Scope *s, Node *x, Ints axes, bool inverse);
