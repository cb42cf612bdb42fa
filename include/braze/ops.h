#ifndef BRAZE_OPS_H
#define BRAZE_OPS_H
#endif
