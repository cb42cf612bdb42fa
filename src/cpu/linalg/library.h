/* LAPACK's entry points, from a library that is loaded on first use. */
#pragma once

#include "base/dtype.h"
#include "base/fork.h"
#include "cpu/linalg/loading.h"

/* Fortran takes everything by address, and then the length of each string by value. Integers have 32 bits. */
typedef const int *Int;
typedef const char *Flag;

/* The routines for one dtype. A complex routine goes by the name of its real counterpart, and some take a real
 * workspace too. */
typedef struct {
  void (*getrf)(Int m, Int n, void *a, Int lda, int *pivots, int *info);
  void (*potrf)(Flag uplo, Int n, void *a, Int lda, int *info, size_t);
  void (*trtri)(Flag uplo, Flag diag, Int n, void *a, Int lda, int *info, size_t, size_t);
  void (*trsm)(Flag side, Flag uplo, Flag trans, Flag diag, Int m, Int n, const void *alpha, const void *a, Int lda,
               void *b, Int ldb, size_t, size_t, size_t, size_t);
  void (*geqrf)(Int m, Int n, void *a, Int lda, void *tau, void *work, Int lwork, int *info);
  void (*orgqr)(Int m, Int n, Int k, void *a, Int lda, const void *tau, void *work, Int lwork, int *info);
  union {
    void (*real)(Flag jobz, Flag uplo, Int n, void *a, Int lda, void *w, void *work, Int lwork, int *iwork, Int liwork,
                 int *info, size_t, size_t);
    void (*complex)(Flag jobz, Flag uplo, Int n, void *a, Int lda, void *w, void *work, Int lwork, void *rwork,
                    Int lrwork, int *iwork, Int liwork, int *info, size_t, size_t);
  } syevd;
  union {
    void (*real)(Flag jobvl, Flag jobvr, Int n, void *a, Int lda, void *wr, void *wi, void *vl, Int ldvl, void *vr,
                 Int ldvr, void *work, Int lwork, int *info, size_t, size_t);
    void (*complex)(Flag jobvl, Flag jobvr, Int n, void *a, Int lda, void *w, void *vl, Int ldvl, void *vr, Int ldvr,
                    void *work, Int lwork, void *rwork, int *info, size_t, size_t);
  } geev;
  union {
    void (*real)(Flag jobz, Int m, Int n, void *a, Int lda, void *s, void *u, Int ldu, void *vt, Int ldvt, void *work,
                 Int lwork, int *iwork, int *info, size_t);
    void (*complex)(Flag jobz, Int m, Int n, void *a, Int lda, void *s, void *u, Int ldu, void *vt, Int ldvt,
                    void *work, Int lwork, void *rwork, int *iwork, int *info, size_t);
  } gesdd;
} Lapack;

/* This and the functions below need a successful bz_load_lapack. `dtype` is float32, float64 or complex64. */
const Lapack *bz_lapack(Dtype dtype);

/* Between these calls OpenBLAS is single-threaded, since its own threads would spin against the pool's, and their
 * number would change the rounding. bz_enter_lapack gives how many threads may call routines at once. */
int bz_enter_lapack(Activity *work);
void bz_leave_lapack(Activity *work);

/* Each thread brackets its calls to LAPACK with these. The first waits while too many threads are calling, or if the
 * process is exiting. */
void bz_begin_lapack_turn(void);
void bz_end_lapack_turn(void);
