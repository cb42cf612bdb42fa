#ifndef BRAZE_LINALG_H
#define BRAZE_LINALG_H
#endif
