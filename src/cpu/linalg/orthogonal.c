/* QR, eigenvalues and singular values. Each asks LAPACK how much workspace it would like. */
#include "cpu/linalg/methods.h"

#include <limits.h>
#include <math.h>

static bool is_complex(const Worker *w) { return w->dtype == BZ_C64; }

/* Runs `call` as a workspace query. A float32 answer may have been rounded down, so the next float up is taken. */
static int64_t work_for(const Worker *w, int (*call)(const Worker *)) {
  double answer = 0, unused[2];
  char *nowhere = (char *)unused;
  Worker query = *w;
  query.out[0] = query.out[1] = query.out[2] = query.copy = query.spare = query.rwork = nowhere;
  query.iwork = (int *)unused;
  query.work = (char *)&answer;
  query.lwork = query.lrwork = query.liwork = -1;
  call(&query);
  double items = bz_read_double(&answer, w->dtype);
  return items >= 1 && items < INT_MAX ? (int64_t)ceil(items * (1 + 0x1p-23)) : INT64_MAX;
}

/* ---- QR: `copy` holds the columns, and `spare` the reflectors' scales ---- */

static int geqrf(const Worker *w) {
  int info = 0;
  w->lapack->geqrf(&w->m, &w->n, w->copy, &w->m, w->spare, w->work, &w->lwork, &info);
  return info;
}

static int orgqr(const Worker *w) {
  int info = 0;
  w->lapack->orgqr(&w->m, &w->k, &w->k, w->copy, &w->m, w->spare, w->work, &w->lwork, &info);
  return info;
}

/* The query's answer is the columns times a block size, however few the rows, and can overflow. So it is kept between
 * LAPACK's documented minimum of n and the size of the matrix. */
Workspace bz_measure_qr(const Worker *w) {
  int64_t items = (int64_t)w->m * w->n;
  int64_t to_factor = work_for(w, geqrf), to_expand = work_for(w, orgqr);
  return (Workspace){.copy = items, .spare = w->k, .work = MIN(MAX(MAX(to_factor, to_expand), w->n), items)};
}

Outcome bz_run_qr(const Worker *w) {
  if (!bz_load_matrix(w->copy, bz_transposed(w->in[0]), WHOLE)) return UNDEFINED;
  if (geqrf(w) != 0) return REJECTED;
  bz_copy_matrix(w->out[1], (Matrix){w->copy, w->dtype, w->k, w->n, 1, w->m}, UPPER);
  if (orgqr(w) != 0) return REJECTED;
  bz_copy_matrix(w->out[0], (Matrix){w->copy, w->dtype, w->m, w->k, 1, w->m}, WHOLE);
  return SOLVED;
}

/* ---- Hermitian eigenproblems. The transpose has the same values, and conjugate vectors. ---- */

static char *hermitian_matrix(const Worker *w) { return w->problem.method == METHOD_EIGH ? w->out[1] : w->copy; }

static int syevd(const Worker *w) {
  Flag job = w->problem.method == METHOD_EIGH ? "V" : "N", uplo = bz_uplo(bz_triangle_read(w));
  int info = 0;
  if (is_complex(w))
    w->lapack->syevd.complex(job, uplo, &w->n, hermitian_matrix(w), &w->n, w->out[0], w->work, &w->lwork, w->rwork,
                             &w->lrwork, w->iwork, &w->liwork, &info, 1, 1);
  else
    w->lapack->syevd.real(job, uplo, &w->n, hermitian_matrix(w), &w->n, w->out[0], w->work, &w->lwork, w->iwork,
                          &w->liwork, &info, 1, 1);
  return info;
}

Workspace bz_measure_eigh(const Worker *w) {
  int64_t n = w->n;
  if (w->problem.method == METHOD_EIGVALSH)
    return (Workspace){.copy = n * n, .work = work_for(w, syevd), .rwork = n, .iwork = 1};
  int64_t least = 2 * n * n + 6 * n + 1; /* LAPACK's query could overflow computing this. */
  if (least > INT_MAX) return (Workspace){.work = least};
  return (Workspace){.work = work_for(w, syevd), .rwork = is_complex(w) ? least : 0, .iwork = 5 * n + 3};
}

Outcome bz_run_eigh(const Worker *w) {
  if (!bz_load_matrix(hermitian_matrix(w), w->in[0], bz_triangle_read(w))) return UNDEFINED;
  return bz_outcome(syevd(w), UNCONVERGED);
}

/* ---- General eigenproblems. The left vectors of the transpose are the conjugates of the right ones. ---- */

static bool wants_vectors(const Worker *w) { return w->problem.method == METHOD_EIG; }

/* For a real matrix, `rwork` receives the values' real parts and then their imaginary parts. `spare` receives the
 * vectors. */
static int geev(const Worker *w) {
  Flag job = wants_vectors(w) ? "V" : "N";
  char *imaginary = w->lwork < 0 ? w->rwork : w->rwork + (int64_t)w->n * bz_itemsize(w->dtype);
  int info = 0;
  if (is_complex(w))
    w->lapack->geev.complex(job, "N", &w->n, w->copy, &w->n, w->out[0], wants_vectors(w) ? w->out[1] : w->spare, &w->n,
                            w->spare, &w->n, w->work, &w->lwork, w->rwork, &info, 1, 1);
  else
    w->lapack->geev.real(job, "N", &w->n, w->copy, &w->n, w->rwork, imaginary, w->spare, &w->n, w->spare, &w->n,
                         w->work, &w->lwork, &info, 1, 1);
  return info;
}

Workspace bz_measure_eig(const Worker *w) {
  int64_t n = w->n, vectors = wants_vectors(w) && !is_complex(w) ? n * n : 1;
  return (Workspace){.copy = n * n, .spare = vectors, .work = work_for(w, geev), .rwork = 2 * n};
}

/* Unpacks the results for a real matrix. A conjugate pair shares two columns, for the real and imaginary parts, and its
 * first value has the positive imaginary part. */
static void make_complex(const Worker *w) {
  float(*values)[2] = (float(*)[2])w->out[0], (*vectors)[2] = (float(*)[2])w->out[1];
  for (int64_t j = 0, n = w->n; j < n; j++) {
    double height = bz_real_at(w->rwork, w->dtype, n + j);
    values[j][0] = (float)bz_real_at(w->rwork, w->dtype, j);
    values[j][1] = (float)height;
    for (int64_t i = 0, first = height < 0 ? j - 1 : j; wants_vectors(w) && i < n; i++) {
      double imaginary = height == 0 ? 0 : bz_real_at(w->spare, w->dtype, (first + 1) * n + i);
      vectors[j * n + i][0] = (float)bz_real_at(w->spare, w->dtype, first * n + i);
      vectors[j * n + i][1] = (float)(height > 0 ? imaginary : -imaginary);
    }
  }
}

Outcome bz_run_eig(const Worker *w) {
  if (!bz_load_matrix(w->copy, w->in[0], WHOLE)) return UNDEFINED;
  Outcome outcome = bz_outcome(geev(w), UNCONVERGED);
  if (outcome != SOLVED || is_complex(w)) return outcome;
  if (!bz_all_finite(w->rwork, w->dtype, 2 * (int64_t)w->n)) return UNDEFINED;
  make_complex(w);
  return SOLVED;
}

/* ---- Singular values. Read by rows, the transpose's two sets of vectors are the matrix's own, exchanged. ---- */

static int gesdd(const Worker *w) {
  LapackMethod method = w->problem.method;
  bool values_only = method == METHOD_SINGULAR_VALUES;
  Flag job = values_only ? "N" : method == METHOD_THIN_SVD ? "S" : "A";
  char *values = w->out[values_only ? 0 : 1];
  char *u = values_only ? w->spare : w->out[0], *vt = values_only ? w->spare : w->out[2];
  int u_columns = method == METHOD_SVD ? w->m : w->k, info = 0;
  if (is_complex(w))
    w->lapack->gesdd.complex(job, &w->n, &w->m, w->copy, &w->n, values, vt, &w->n, u, &u_columns, w->work, &w->lwork,
                             w->rwork, w->iwork, &info, 1);
  else
    w->lapack->gesdd.real(job, &w->n, &w->m, w->copy, &w->n, values, vt, &w->n, u, &u_columns, w->work, &w->lwork,
                          w->iwork, &info, 1);
  return info;
}

/* The query does not cover `rwork`, whose size comes from LAPACK's manual. If that size fits an int, the query cannot
 * overflow. */
Workspace bz_measure_svd(const Worker *w) {
  int64_t k = w->k, items = (int64_t)w->m * w->n;
  int64_t reals =
      w->problem.method == METHOD_SINGULAR_VALUES ? 7 * k : MAX(5 * k * k + 7 * k, 2 * items + 2 * k * k + k);
  if (reals > INT_MAX) return (Workspace){.work = reals};
  return (Workspace){items, 1, work_for(w, gesdd), is_complex(w) ? reals : 0, 8 * k};
}

Outcome bz_run_svd(const Worker *w) {
  if (!bz_load_matrix(w->copy, w->in[0], WHOLE)) return UNDEFINED;
  return bz_outcome(gesdd(w), UNCONVERGED);
}
