//! braze behind the interface of `mlx-sys`, for mlx-rs.
//!
//! mlx-rs is written for mlx-c 0.7.0 over MLX 0.32.2, and braze has the interface of mlx-c 0.6.0 over MLX 0.31.2.
//! [`ffi`] is that, as it stands. This level hides the functions that have changed since, and adds the new ones that
//! mlx-rs calls.
//!
//! # Safety
//!
//! Every function follows the rules of `include/mlx/c/mlx.h` on handles, results and lists.

// The names and parameters are the C interface's, and so is the one contract above.
#![allow(non_camel_case_types, clippy::too_many_arguments, clippy::missing_safety_doc)]

#[macro_use]
mod scope;

mod arithmetic;
mod compile;
pub mod ffi;
mod linalg;
mod metal;
mod random;
mod reductions;
mod scans;
mod shapes;

// A name that is listed hides the same name under a `*`.
pub use arithmetic::{
    mlx_divmod, mlx_floor_divide, mlx_linspace_endpoint, mlx_logical_xor, mlx_searchsorted, mlx_trunc,
};
pub use compile::{
    mlx_compile_cache, mlx_compile_cache_free, mlx_compile_cache_new, mlx_detail_compile_cache,
    mlx_detail_compile_clear_cache, mlx_detail_compile_erase,
};
pub use ffi::*;
pub use ffi::{
    braze_qqmm as mlx_qqmm, braze_quantize as mlx_quantize, mlx_cummax as mlx_cummax_axis,
    mlx_cummin as mlx_cummin_axis, mlx_logcumsumexp as mlx_logcumsumexp_axis, mlx_median as mlx_median_axes,
    mlx_trace as mlx_trace_axes,
};
pub use linalg::{mlx_fast_scaled_dot_product_attention, mlx_linalg_det, mlx_linalg_slogdet, mlx_trace, mlx_vecdot};
pub use metal::{mlx_metal_get_metallib_path, mlx_metal_set_metallib_path};
pub use random::{
    mlx_random_categorical, mlx_random_categorical_num_samples, mlx_random_categorical_shape, mlx_random_randint,
};
pub use reductions::{mlx_count_nonzero, mlx_count_nonzero_axes, mlx_count_nonzero_axis, mlx_median, mlx_median_axis};
pub use scans::{mlx_cummax, mlx_cummin, mlx_cumprod, mlx_cumprod_axis, mlx_cumsum, mlx_cumsum_axis, mlx_logcumsumexp};
pub use shapes::{mlx_diff, mlx_flip, mlx_flip_axes, mlx_flip_axis, mlx_unstack, mlx_unstack_axis};
