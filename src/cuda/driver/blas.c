/* cuBLASLt is column-major, so it is asked for the transposed product, b^T a^T. */
#include "cuda/driver/blas.h"

#include "cuda/driver/exit_guard.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>

enum { TYPE_F32 = 0, TYPE_F64 = 1, TYPE_F16 = 2, TYPE_BF16 = 14, COMPUTE_F32 = 68, COMPUTE_F64 = 70 };
enum { TRANSPOSES_FIRST = 3, LAYOUT_COUNT = 5, LAYOUT_STEP = 6, MOST_WORKSPACE = 1, ALIGNMENT_OF_FIRST = 5 };
enum { WORKSPACE_BYTES = 32 << 20 };
enum { FIRST, SECOND, RESULT, WORKSPACE, ARGUMENT_COUNT };

typedef struct {
  uint64_t algorithm[8];
  size_t workspace_bytes;
  int status;
  float waves;
  int reserved[4];
} Choice;

typedef Status Setter(Handle object, int attribute, const void *value, size_t size);

/* In the order of `symbols`. */
static struct {
  Status (*start)(Handle *library);
  const char *(*explain)(Status status);
  Status (*new_operation)(Handle *operation, int compute, int scale);
  Status (*new_layout)(Handle *layout, int type, uint64_t rows, uint64_t columns, int64_t stride);
  Status (*new_preference)(Handle *preference);
  Setter *set_operation, *set_layout, *set_preference;
  Status (*free_operation)(Handle), (*free_layout)(Handle), (*free_preference)(Handle);
  Status (*choose)(Handle library, Handle operation, Handle a, Handle b, Handle c, Handle d, Handle preference,
                   int wanted, Choice *choices, int *found);
  Status (*multiply)(Handle library, Handle operation, const void *alpha, GpuAddress a, Handle a_layout, GpuAddress b,
                     Handle b_layout, const void *beta, GpuAddress c, Handle c_layout, GpuAddress d, Handle d_layout,
                     const void *algorithm, GpuAddress workspace, size_t workspace_bytes, Handle stream);
  Handle handle;
} blas;

static const char *const symbols[] = {"cublasLtCreate",
                                      "cublasLtGetStatusString",
                                      "cublasLtMatmulDescCreate",
                                      "cublasLtMatrixLayoutCreate",
                                      "cublasLtMatmulPreferenceCreate",
                                      "cublasLtMatmulDescSetAttribute",
                                      "cublasLtMatrixLayoutSetAttribute",
                                      "cublasLtMatmulPreferenceSetAttribute",
                                      "cublasLtMatmulDescDestroy",
                                      "cublasLtMatrixLayoutDestroy",
                                      "cublasLtMatmulPreferenceDestroy",
                                      "cublasLtMatmulAlgoGetHeuristic",
                                      "cublasLtMatmul"};

struct Product {
  Object object;
  Handle operation, layouts[3];
  bool is_double;
  Choice choice;
};

/* ---- Loading ---- */

/* Starts a library that has been opened. Returns null, or why it cannot be used. */
static Error *start(void *library, const char *file) {
  const char *missing = bz_find_functions(library, symbols, COUNT(symbols), &blas);
  if (missing) return bz_error("matmul", "%s lacks %s", file, missing);
  Status status = blas.start(&blas.handle);
  if (!status) return NULL;
  blas.handle = NULL;
  return bz_error("matmul", "%s does not start: %s", file, blas.explain(status));
}

/* Takes the first library that starts: one that is newer than the driver opens, but fails to start. The last two paths
 * are where pip installs it, relative to the Python module. */
static void load(void) {
  const char *chosen = secure_getenv("BRAZE_CUBLASLT");
  const char *const files[] = {chosen, "libcublasLt.so.13", "libcublasLt.so.12",
                               "$ORIGIN/../nvidia/cu13/lib/libcublasLt.so.13",
                               "$ORIGIN/../nvidia/cublas/lib/libcublasLt.so.12"};
  Error *failure = NULL;
  for (size_t i = chosen && *chosen ? 0 : 1; i < COUNT(files) && !blas.handle; i++) {
    void *library = dlopen(files[i], RTLD_NOW | RTLD_LOCAL);
    if (!library && i == 0) bz_log_fallback(bz_error("matmul", "%s", dlerror()), "BRAZE_CUBLASLT is ignored");
    if (!library) continue;
    bz_log_fallback(failure, "another cuBLASLt is tried");
    failure = start(library, files[i]);
    if (failure) dlclose(library); /* Otherwise dlopen would return it again for its soname. */
    bz_install_exit_guard();
  }
  if (failure)
    fprintf(stderr, "braze: matrix products run on the CPU unless BRAZE_CUBLASLT names another file: %s\n",
            failure->text);
  bz_unref(failure);
}

/* ---- Choosing an algorithm ---- */

static void destroy(Object *object) {
  Product *product = (Product *)object;
  if (product->operation) blas.free_operation(product->operation);
  for (size_t i = 0; i < COUNT(product->layouts); i++)
    if (product->layouts[i]) blas.free_layout(product->layouts[i]);
  free(product);
}

static int type_of(Dtype dtype) {
  return dtype == BZ_F16 ? TYPE_F16 : dtype == BZ_BF16 ? TYPE_BF16 : dtype == BZ_F64 ? TYPE_F64 : TYPE_F32;
}

static Status make_layout(Handle *layout, const Matrices *m, int count) {
  int64_t along = m->by_columns ? m->rows : m->columns, across = m->by_columns ? m->columns : m->rows;
  Status status = blas.new_layout(layout, type_of(m->dtype), (uint64_t)along, (uint64_t)across, m->stride);
  if (!status && count > 1) status = blas.set_layout(*layout, LAYOUT_COUNT, &count, sizeof count);
  if (!status && count > 1) status = blas.set_layout(*layout, LAYOUT_STEP, &m->step, sizeof m->step);
  return status;
}

static uint32_t alignment_of(const OffloadBuilder *builder, const Matrices *m) {
  int itemsize = bz_itemsize(m->dtype);
  if (!bz_is_aligned_slot(builder, m->slot)) return (uint32_t)itemsize;
  uint32_t offsets = (uint32_t)(m->offset | (m->stride | m->step) * itemsize) | SLOT_ALIGNMENT;
  return offsets & -offsets;
}

static Status describe(Product *product, const Matrices *const operands[3], int count) {
  bool wide = product->is_double = operands[RESULT]->dtype == BZ_F64;
  Status status = blas.new_operation(&product->operation, wide ? COMPUTE_F64 : COMPUTE_F32, wide ? TYPE_F64 : TYPE_F32);
  for (int k = FIRST; k <= SECOND && !status; k++)
    status = blas.set_operation(product->operation, TRANSPOSES_FIRST + k, &(int){operands[k]->by_columns}, sizeof(int));
  for (int k = FIRST; k <= RESULT && !status; k++) status = make_layout(&product->layouts[k], operands[k], count);
  return status;
}

static bool choose(const OffloadBuilder *builder, Product *product, const Matrices *const operands[3]) {
  Handle preference, *layouts = product->layouts;
  if (blas.new_preference(&preference)) return false;
  Status status = blas.set_preference(preference, MOST_WORKSPACE, &(uint64_t){WORKSPACE_BYTES}, sizeof(uint64_t));
  for (int k = 0; k < 4 && !status; k++) { /* cuBLASLt has an addend too, for which the result is passed. */
    uint32_t alignment = alignment_of(builder, operands[MIN(k, RESULT)]);
    status = blas.set_preference(preference, ALIGNMENT_OF_FIRST + k, &alignment, sizeof alignment);
  }
  int found = 0;
  if (!status)
    status = blas.choose(blas.handle, product->operation, layouts[FIRST], layouts[SECOND], layouts[RESULT],
                         layouts[RESULT], preference, 1, &product->choice, &found);
  blas.free_preference(preference);
  return !status && found;
}

/* Chooses an algorithm. Returns null, or why the product cannot run on the GPU. */
static const char *prepare(const OffloadBuilder *builder, Product *product, const Matrices *const operands[3],
                           int64_t count) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  if (!bz_try_to_enter_gpu()) return "the GPU cannot start";
  pthread_once(&once, load);
  bool chosen = blas.handle && count <= INT32_MAX && !describe(product, operands, (int)count) &&
                choose(builder, product, operands);
  bz_leave_gpu();
  if (!blas.handle) return "cuBLASLt cannot be loaded; BRAZE_CUBLASLT can name its file";
  return chosen ? NULL : "cuBLASLt has no algorithm for it";
}

void bz_add_product(OffloadBuilder *builder, const Matrices *a, const Matrices *b, const Matrices *c, int64_t count) {
  const Matrices *const operands[] = {[FIRST] = b, [SECOND] = a, [RESULT] = c};
  Arena *arena = &builder->offer->plan->arena;
  Object **held = bz_hold(builder);
  Product *product = calloc(1, sizeof *product);
  if (!product) bz_arena_fail(arena);
  bz_object_init(*held = &product->object, destroy);
  const char *unsupported = prepare(builder, product, operands, count);
  if (unsupported) bz_unsupported(builder, unsupported);
  Place workspace = bz_take_scratch(builder, BZ_U8, INTS((int)product->choice.workspace_bytes));
  Argument *arguments = ARENA_NEW(arena, Argument, ARGUMENT_COUNT);
  for (int k = FIRST; k <= RESULT; k++) arguments[k] = (Argument){operands[k]->offset, operands[k]->slot};
  arguments[WORKSPACE] = (Argument){workspace.offset, workspace.slot};
  *PUSH(arena, builder->offload->commands) = (Command){NULL, product, arguments, .argument_count = ARGUMENT_COUNT};
}

Error *bz_issue_product(const Product *product, const uint64_t *addresses, Handle stream) {
  static const float float_one = 1;
  static const double double_one = 1, zero = 0;
  const Handle *layouts = product->layouts;
  size_t workspace_bytes = product->choice.workspace_bytes;
  Status status = blas.multiply(
      blas.handle, product->operation, product->is_double ? (const void *)&double_one : &float_one, addresses[FIRST],
      layouts[FIRST], addresses[SECOND], layouts[SECOND], &zero, addresses[RESULT], layouts[RESULT], addresses[RESULT],
      layouts[RESULT], product->choice.algorithm, workspace_bytes ? addresses[WORKSPACE] : 0, workspace_bytes, stream);
  return status ? bz_error("matmul", "cuBLASLt failed: %s", blas.explain(status)) : NULL;
}
