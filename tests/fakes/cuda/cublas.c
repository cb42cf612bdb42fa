/* cuBLASLt's matrix product, for column-major matrices on the simulated device. */
#include "device.h"
#include "floats.h"
#include <stdio.h>
#include <stdlib.h>

/* The values of cublasStatus_t, cudaDataType_t, cublasComputeType_t and the attributes. */
typedef enum { OK = 0, NOT_STARTED = 1, NO_MEMORY = 3, BAD_VALUE = 7, FAILED = 13, UNSUPPORTED = 15 } Status;
enum { R_32F = 0, R_64F = 1, R_16F = 2, R_16BF = 14 };
enum { COMPUTE_32F = 68, COMPUTE_32F_PEDANTIC = 69, COMPUTE_64F = 70, COMPUTE_64F_PEDANTIC = 71, COMPUTE_TF32 = 77 };
enum { TRANSA = 3, TRANSB = 4, BATCH_COUNT = 5, BATCH_OFFSET = 6, MAX_WORKSPACE = 1, MIN_ALIGNMENT_A = 5 };
enum { A, B, C, D, MATRICES };

typedef struct {
  int type;
  int32_t transposed[2];
} Operation;

typedef struct {
  int type;
  int32_t batches;
  int64_t rows, columns, ld, stride;
} Layout;

typedef struct {
  uint64_t workspace;
  uint32_t alignments[MATRICES];
} Preference;

/* Opaque to the caller. Here it holds the alignments that the heuristic was promised. */
typedef struct {
  uint64_t data[8];
} Algorithm;

typedef struct {
  Algorithm algorithm;
  size_t workspace;
  Status state;
  float waves;
  int reserved[4];
} Heuristic;

typedef struct {
  Operation operation;
  Layout layouts[MATRICES];
  uint64_t addresses[MATRICES];
  double alpha, beta;
} Product;

static Status create(void **out, const void *initial, size_t size) {
  if (!(*out = malloc(size))) return NO_MEMORY;
  memcpy(*out, initial, size);
  return OK;
}

static Status destroy(void *object) {
  free(object);
  return OK;
}

static Status set(void *field, size_t field_size, const void *value, size_t size) {
  if (!value || size != field_size) return BAD_VALUE;
  memcpy(field, value, size);
  return OK;
}

EXPORT Status cublasLtCreate(void **handle) {
  static char only;
  *handle = &only;
  return getenv("FAKE_CUBLAS_STALLS") ? NOT_STARTED : OK;
}

EXPORT const char *cublasLtGetStatusString(Status status) {
  switch (status) {
  case OK: return "success";
  case NOT_STARTED: return "not initialized";
  case NO_MEMORY: return "out of memory";
  case BAD_VALUE: return "invalid value";
  case FAILED: return "execution failed";
  case UNSUPPORTED: return "not supported";
  default: return "unknown status";
  }
}

EXPORT Status cublasLtMatmulDescCreate(void **out, int compute, int scale_type) {
  bool single = compute == COMPUTE_32F || compute == COMPUTE_32F_PEDANTIC || compute == COMPUTE_TF32;
  bool wide = compute == COMPUTE_64F || compute == COMPUTE_64F_PEDANTIC;
  if (!(single && scale_type == R_32F) && !(wide && scale_type == R_64F)) return UNSUPPORTED;
  return create(out, &(Operation){.type = scale_type}, sizeof(Operation));
}

EXPORT Status cublasLtMatmulDescSetAttribute(Operation *operation, int attribute, const void *value, size_t size) {
  if (attribute != TRANSA && attribute != TRANSB) return UNSUPPORTED;
  return set(&operation->transposed[attribute - TRANSA], sizeof(int32_t), value, size);
}

EXPORT Status cublasLtMatrixLayoutCreate(void **out, int type, uint64_t rows, uint64_t columns, int64_t ld) {
  if (ld < 0 || (uint64_t)ld < rows) return BAD_VALUE;
  return create(out, &(Layout){type, 1, rows, columns, ld, 0}, sizeof(Layout));
}

EXPORT Status cublasLtMatrixLayoutSetAttribute(Layout *layout, int attribute, const void *value, size_t size) {
  if (attribute == BATCH_COUNT) return set(&layout->batches, sizeof layout->batches, value, size);
  return attribute == BATCH_OFFSET ? set(&layout->stride, sizeof layout->stride, value, size) : UNSUPPORTED;
}

EXPORT Status cublasLtMatmulPreferenceCreate(void **out) {
  return create(out, &(Preference){0, {256, 256, 256, 256}}, sizeof(Preference));
}

EXPORT Status cublasLtMatmulPreferenceSetAttribute(Preference *preference, int attribute, const void *value,
                                                   size_t size) {
  if (attribute == MAX_WORKSPACE) return set(&preference->workspace, sizeof preference->workspace, value, size);
  if (attribute < MIN_ALIGNMENT_A || attribute >= MIN_ALIGNMENT_A + MATRICES) return UNSUPPORTED;
  return set(&preference->alignments[attribute - MIN_ALIGNMENT_A], sizeof(uint32_t), value, size);
}

EXPORT Status cublasLtMatmulDescDestroy(Operation *operation) { return destroy(operation); }
EXPORT Status cublasLtMatrixLayoutDestroy(Layout *layout) { return destroy(layout); }
EXPORT Status cublasLtMatmulPreferenceDestroy(Preference *preference) { return destroy(preference); }

static int64_t item_size(int type) { return type == R_64F ? 8 : type == R_32F ? 4 : 2; }

/* The shape of a factor once it is transposed. */
static int64_t height(const Product *p, int m) {
  return p->operation.transposed[m] ? p->layouts[m].columns : p->layouts[m].rows;
}
static int64_t width(const Product *p, int m) {
  return p->operation.transposed[m] ? p->layouts[m].rows : p->layouts[m].columns;
}

static Status check(const Product *p) {
  const Layout *l = p->layouts;
  int type = p->operation.type;
  bool halves = type == R_32F && (l[A].type == R_16F || l[A].type == R_16BF);
  if (l[A].type != l[B].type || (l[A].type != type && !halves) || l[C].type != type || l[D].type != type)
    return UNSUPPORTED;
  for (int m = C; m <= D; m++)
    if (l[m].rows != height(p, A) || l[m].columns != width(p, B)) return BAD_VALUE;
  for (int m = A; m <= D; m++)
    if (l[m].batches < 1 || l[m].batches != l[D].batches) return BAD_VALUE;
  return width(p, A) == height(p, B) ? OK : BAD_VALUE;
}

EXPORT Status cublasLtMatmulAlgoGetHeuristic(void *handle, const Operation *operation, const Layout *a, const Layout *b,
                                             const Layout *c, const Layout *d, const Preference *preference, int wanted,
                                             Heuristic *results, int *count) {
  Status status = wanted < 1 ? BAD_VALUE : check(&(Product){.operation = *operation, .layouts = {*a, *b, *c, *d}});
  *count = !status;
  if (status) return status;
  *results = (Heuristic){.waves = 1};
  for (int m = A; m <= D; m++) results->algorithm.data[m] = preference->alignments[m];
  return OK;
}

static double element(const void *matrix, int type, int64_t index) {
  if (type == R_32F) return ((const float *)matrix)[index];
  if (type == R_64F) return ((const double *)matrix)[index];
  uint16_t bits = ((const uint16_t *)matrix)[index];
  return type == R_16F ? as_f16(bits) : as_bf16(bits);
}

/* Copies a factor with the summed axis last, where the dot products can stream through it. */
static double *gather(const Product *p, int m, const void *matrix) {
  const Layout *l = &p->layouts[m];
  bool sums_rows = (m == B) != (p->operation.transposed[m] != 0);
  double *copy = calloc(l->rows * l->columns + 1, sizeof *copy);
  for (int64_t j = 0; copy && j < l->columns; j++)
    for (int64_t i = 0; i < l->rows; i++)
      copy[sums_rows ? j * l->rows + i : i * l->columns + j] = element(matrix, l->type, j * l->ld + i);
  return copy;
}

static void multiply(const Product *p, const double *a, const double *b, const void *c, void *d) {
  const Layout *l = p->layouts;
  int64_t depth = width(p, A);
  for (int64_t j = 0; j < l[D].columns; j++)
    for (int64_t i = 0; i < l[D].rows; i++) {
      double sum = 0;
      for (int64_t k = 0; k < depth; k++) sum += a[i * depth + k] * b[j * depth + k];
      sum *= p->alpha;
      if (c) sum += p->beta * element(c, l[C].type, j * l[C].ld + i);
      if (l[D].type == R_64F)
        ((double *)d)[j * l[D].ld + i] = sum;
      else
        ((float *)d)[j * l[D].ld + i] = sum;
    }
}

static Result run_batch(const Product *p, int batch) {
  void *matrices[MATRICES] = {0};
  for (int m = A; m <= D; m++) {
    const Layout *l = &p->layouts[m];
    if (!l->rows || !l->columns || (m == C && p->beta == 0)) continue;
    int64_t item = item_size(l->type);
    matrices[m] = fake_reach(p->addresses[m] + batch * l->stride * item, ((l->columns - 1) * l->ld + l->rows) * item);
    if (matrices[m]) continue;
    fprintf(stderr, "simulated GPU: matrix %c of a product is out of bounds in batch %d\n", 'A' + m, batch);
    return ILLEGAL_ADDRESS;
  }
  double *a = gather(p, A, matrices[A]), *b = gather(p, B, matrices[B]);
  Result result = a && b ? SUCCESS : OUT_OF_MEMORY;
  if (!result && matrices[D]) multiply(p, a, b, matrices[C], matrices[D]);
  free(a);
  free(b);
  return result;
}

static Result run_product(const void *data) {
  const Product *p = data;
  Result result = SUCCESS;
  for (int batch = 0; batch < p->layouts[D].batches && !result; batch++) result = run_batch(p, batch);
  return result;
}

static bool aligned(const Product *p, const Algorithm *algorithm) {
  for (int m = A; m <= D; m++) {
    uint64_t promised = algorithm ? algorithm->data[m] : 1;
    if (promised && p->addresses[m] % promised == 0 && p->addresses[m] % item_size(p->layouts[m].type) == 0) continue;
    fprintf(stderr, "simulated GPU: matrix %c of a product is less aligned than promised\n", 'A' + m);
    return false;
  }
  return true;
}

EXPORT Status cublasLtMatmul(void *handle, const Operation *operation, const void *alpha, const void *a,
                             const Layout *a_layout, const void *b, const Layout *b_layout, const void *beta,
                             const void *c, const Layout *c_layout, void *d, const Layout *d_layout,
                             const Algorithm *algorithm, void *workspace, size_t workspace_size, Stream *stream) {
  Product p = {.operation = *operation,
               .layouts = {*a_layout, *b_layout, *c_layout, *d_layout},
               .addresses = {(uintptr_t)a, (uintptr_t)b, (uintptr_t)c, (uintptr_t)d},
               .alpha = element(alpha, operation->type, 0),
               .beta = element(beta, operation->type, 0)};
  Status status = check(&p);
  if (status) return status;
  if (!aligned(&p, algorithm)) return UNSUPPORTED;
  if ((uintptr_t)workspace % 256) return BAD_VALUE;
  return fake_submit(stream, run_product, &p, sizeof p) ? FAILED : OK;
}
