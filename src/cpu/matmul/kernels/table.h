/* The part of the table of microkernels that every instruction set has. */
#pragma once

#include "cpu/matmul/kernels/add_rows.h"
#include "cpu/matmul/kernels/dense.h"
#include "cpu/matmul/kernels/dots.h"
#include "cpu/matmul/kernels/range.h"
#include "cpu/matmul/kernels/small.h"
#include "cpu/matmul/method.h"

/* A table is NATIVE_ROWS, then the rows for special instructions, and then DECODING_ROWS, which accept all the rest. */
/* clang-format off */
#define NATIVE_ROWS                                                   \
  {&bz_zeros_method, .accepts = NULL},                                \
  {&bz_small_dots, .gemv = {dot_gemv_f32, dot_gemv_f64}},             \
  {&bz_small_gemm, .small_gemm = {small_gemm_f32, small_gemm_f64}},   \
  {&bz_in_place_gemm, .gemm = {gemm_f32, gemm_f64}},                  \
  {&bz_tiny_gemv, .gemv = {tiny_gemv_f32, tiny_gemv_f64}},            \
  {&bz_dot_gemv, .gemv = {dot_gemv_f32, dot_gemv_f64}},               \
  {&bz_axpy_gemv, .gemv = {axpy_gemv_f32, axpy_gemv_f64}},            \
  {&bz_packed_gemm, .gemm = {gemm_f32, gemm_f64}}

#define DECODING_ROWS(pack_for_dots, float_dots)                             \
  {&bz_decoding_dot_gemv, .pack_row = (pack_for_dots), .dots = (float_dots)}, \
  {&bz_decoding_axpy_gemv, .add_rows = add_rows},                     \
  {&bz_decoding_gemm, .decoded = {decode, decode, gemm_f32, .lane_items = 1}}

#define MATMUL_KERNELS(table, pack_for_dots, float_dots)                                  \
  {table, VECTOR_BYTES, STRIP_VECTORS * VECTOR_BYTES, decode, encode, prescale, rescale, bound_terms, \
   decode_exactly, gemm_f32, {small_gemm_f32, small_gemm_f64}, {dot_gemv_f32, dot_gemv_f64}, \
   {axpy_gemv_f32, axpy_gemv_f64}, pack_for_dots, float_dots, add_rows}
/* clang-format on */
