/* The kernels for one precision. table.h includes this once for each, with Real and the other macros defined. */

#define Vector NAME(Vector)
#define Mask NAME(Mask)
#define ITEMS ((int)(VECTOR_BYTES / sizeof(Real)))
#define WIDTH (STRIP_VECTORS * ITEMS)

typedef Real Vector __attribute__((vector_size(VECTOR_BYTES)));
typedef Integer Mask __attribute__((vector_size(VECTOR_BYTES)));

#define SPLAT(x) ((Real)(x) - (Vector){0})
#define SELECT(mask, a, b) ((Vector)choose((Signed)(mask), (Words)(a), (Words)(b)))
#define MAGNITUDE(x) ((Vector)((Mask)(x) & ~(Mask)SPLAT(-0.0)))

/* Vectors in memory are aligned, since all lie in the workspace. */
#include "cpu/linalg/native/lane_kernels.h"

#include "cpu/linalg/native/jacobi_kernels.h"
#include "cpu/linalg/native/strip_kernels.h"
#include "cpu/linalg/native/symmetric_kernels.h"
#include "cpu/linalg/native/thin_kernels.h"

static const NativeKernels NAME(kernels) = {WIDTH,
                                            ITEMS,
                                            NAME(update),
                                            NAME(strip_lu),
                                            NAME(strip_cholesky),
                                            NAME(strip_qr),
                                            NAME(swap_strip_rows),
                                            NAME(strip_is_finite),
                                            NAME(thin_qr),
                                            NAME(thin_q),
                                            NAME(symmetric_eigh),
                                            {[METHOD_INV] = NAME(lanes_inv),
                                             [METHOD_TRI_INV] = NAME(lanes_tri_inv),
                                             [METHOD_CHOLESKY_INV] = NAME(lanes_tri_inv),
                                             [METHOD_CHOLESKY] = NAME(lanes_cholesky),
                                             [METHOD_LU] = NAME(lanes_lu),
                                             [METHOD_SOLVE] = NAME(lanes_solve),
                                             [METHOD_SOLVE_TRIANGULAR] = NAME(lanes_solve_triangular),
                                             [METHOD_QR] = NAME(lanes_qr),
                                             [METHOD_EIGVALSH] = NAME(lanes_eigh),
                                             [METHOD_EIGH] = NAME(lanes_eigh),
                                             [METHOD_SINGULAR_VALUES] = NAME(lanes_svd),
                                             [METHOD_THIN_SVD] = NAME(lanes_svd),
                                             [METHOD_SVD] = NAME(lanes_svd),
                                             [METHOD_ADJUGATE] = NAME(lanes_adjugate),
                                             [METHOD_DET] = NAME(lanes_determinant),
                                             [METHOD_SLOGDET] = NAME(lanes_determinant)}};

#undef Real
#undef Integer
#undef NAME
#undef MULTIPLY_ADD
#undef SQRT
#undef LIMIT
