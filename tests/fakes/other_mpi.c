/* Looks like an MPI other than Open MPI. Nothing may call it. */
#include <stdlib.h>

void PMPI_Init(void) { abort(); }
void MPI_Finalized(void) { abort(); }
