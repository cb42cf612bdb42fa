/* A cuBLASLt that opens but does not start, as one does that is too new for the driver. */
#include <stdlib.h>

enum { NOT_INITIALIZED = 1 };

int cublasLtCreate(void **handle) { return NOT_INITIALIZED; }
const char *cublasLtGetStatusString(int status) { return "the library was not initialized"; }

#define NEVER_CALLED(name) \
  void cublasLt##name(void) { abort(); }

NEVER_CALLED(MatmulDescCreate)
NEVER_CALLED(MatrixLayoutCreate)
NEVER_CALLED(MatmulPreferenceCreate)
NEVER_CALLED(MatmulDescSetAttribute)
NEVER_CALLED(MatrixLayoutSetAttribute)
NEVER_CALLED(MatmulPreferenceSetAttribute)
NEVER_CALLED(MatmulDescDestroy)
NEVER_CALLED(MatrixLayoutDestroy)
NEVER_CALLED(MatmulPreferenceDestroy)
NEVER_CALLED(MatmulAlgoGetHeuristic)
NEVER_CALLED(Matmul)
