#ifndef MLX_FFT_H
#define MLX_FFT_H
#endif
