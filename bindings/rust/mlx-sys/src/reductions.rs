//! Reductions over all axes, one, or several.

use std::ffi::c_int;

use crate::ffi::{self, *};
use crate::scope::{all_axes, compose};

pub unsafe fn mlx_median(res: *mut mlx_array, a: mlx_array, keepdims: bool, stream: mlx_stream) -> c_int {
    let axes = all_axes(a);
    ffi::mlx_median(res, a, axes.as_ptr(), axes.len(), keepdims, stream)
}

pub unsafe fn mlx_median_axis(
    res: *mut mlx_array,
    a: mlx_array,
    axis: c_int,
    keepdims: bool,
    stream: mlx_stream,
) -> c_int {
    ffi::mlx_median(res, a, &axis, 1, keepdims, stream)
}

pub unsafe fn mlx_count_nonzero(res: *mut mlx_array, a: mlx_array, keepdims: bool, stream: mlx_stream) -> c_int {
    let axes = all_axes(a);
    mlx_count_nonzero_axes(res, a, axes.as_ptr(), axes.len(), keepdims, stream)
}

pub unsafe fn mlx_count_nonzero_axis(
    res: *mut mlx_array,
    a: mlx_array,
    axis: c_int,
    keepdims: bool,
    stream: mlx_stream,
) -> c_int {
    mlx_count_nonzero_axes(res, a, &axis, 1, keepdims, stream)
}

pub unsafe fn mlx_count_nonzero_axes(
    res: *mut mlx_array,
    a: mlx_array,
    axes: *const c_int,
    axes_num: usize,
    keepdims: bool,
    stream: mlx_stream,
) -> c_int {
    compose("count_nonzero", res, stream, |s| Ok(call!(s, mlx_sum_axes(s.is_nonzero(a)?, axes, axes_num, keepdims))))
}
