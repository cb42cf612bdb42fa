/* The discrete Fourier transform along one axis. */
#include "ops/fft.h"
#include "prims/rules.h"

static void fourier_shape(Scope *s, Nodes in, const void *attr, Shape *out) {
  Fourier f = *(const Fourier *)attr;
  bz_shape_of_input(s, in, attr, out);
  if (f.axis < 0 || f.axis >= out->rank || f.length < 1 || out->dim[f.axis] != bz_fourier_reads(f))
    bz_fail(s, "a transform of length %d does not fit axis %d of shape %s", f.length, f.axis,
            bz_shape_text(s, in.v[0]));
  else
    out->dim[f.axis] = bz_fourier_writes(f);
}

/* Scales the bins of a half spectrum that also stand for their mirror images: all but bin 0 and, for an even length,
 * the last. */
static Node *scale_mirrored(Scope *s, Node *bins, Fourier f, double factor) {
  Node *k = bz_iota_like(s, bins, f.axis), *mirror = bz_sub(s, bz_int_scalar(s, BZ_I32, f.length), k);
  Node *mirrored = bz_logical_and(s, k, bz_not_equal(s, k, mirror));
  Node *weight = bz_where(s, mirrored, bz_scalar(s, BZ_F32, factor), bz_scalar(s, BZ_F32, 1));
  return bz_complex(s, bz_mul(s, bz_real(s, bins), weight), bz_mul(s, bz_imag(s, bins), weight));
}

/* To derivatives a complex number is a pair of reals, so the transpose is the conjugate transpose: the transform in the
 * opposite direction. */
static Node *fourier_vjp(Scope *s, const Site *at, Node *cotangent, int arg) {
  static const FourierKind opposite[] = {[FOURIER_FORWARD] = FOURIER_INVERSE,
                                         [FOURIER_INVERSE] = FOURIER_FORWARD,
                                         [FOURIER_FROM_REAL] = FOURIER_TO_REAL,
                                         [FOURIER_TO_REAL] = FOURIER_FROM_REAL};
  Fourier back = ATTR(Fourier, at->out);
  back.kind = opposite[back.kind];
  if (back.kind == FOURIER_TO_REAL) cotangent = scale_mirrored(s, cotangent, back, 0.5);
  Node *result = bz_fourier(s, cotangent, back);
  return back.kind == FOURIER_FROM_REAL ? scale_mirrored(s, result, back, 2) : result;
}

static Node *fourier_vmap(Scope *s, const Site *at, Node *const *batched) {
  Fourier f = ATTR(Fourier, at->out);
  f.axis += 1;
  return bz_fourier(s, batched[0], f);
}

static const Prim prim_fourier = {.name = "fft",
                                  .lowering = LOWER_ROUTINE,
                                  .routine = ROUTINE_FFT,
                                  .shape = fourier_shape,
                                  .jvp = bz_jvp_linear,
                                  .vjp = fourier_vjp,
                                  .vmap = fourier_vmap};

Node *bz_fourier_input(Scope *s, Node *x, FourierKind kind) {
  return bz_astype(s, x, kind == FOURIER_FROM_REAL ? BZ_F32 : BZ_C64);
}

Node *bz_fourier(Scope *s, Node *x, Fourier f) {
  Dtype dtype = f.kind == FOURIER_TO_REAL ? BZ_F32 : BZ_C64;
  return bz_node(s, &prim_fourier, dtype, NODES(bz_fourier_input(s, x, f.kind)), BYTES_OF(f));
}

static Node *fourier_form(Scope *s, Form *f) {
  Fourier how = SAVED(Fourier, f);
  how.kind = bz_form_choice(s, f, how.kind, INTS(FOURIER_FORWARD, FOURIER_INVERSE, FOURIER_FROM_REAL, FOURIER_TO_REAL));
  FORM_INTS(s, f, &how.axis, &how.length);
  how.scale = (float)bz_form_real(s, f, how.scale);
  return bz_fourier(s, f->in.v[0], how);
}
REGISTER(prim_fourier, fourier_form, 1);
