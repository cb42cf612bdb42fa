/* What the machine itself can do, with no library in the way. Each figure is the best of several tries. */
#ifndef BENCH_MACHINE_H
#define BENCH_MACHINE_H

/* The seconds it takes to copy 64 MB, which is about the least that any op on 64 MB can take. */
double machine_copy_seconds(int threads);

/* Bytes a second, when nothing is written and nothing is in cache. That bounds a pass over a model's weights. */
double machine_read_bandwidth(int threads);

/* float32 operations a second, counting a fused multiply-add as two. */
double machine_peak_flops(int threads);

#endif
