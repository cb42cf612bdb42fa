//! Ops that are made of slices.

use std::ffi::c_int;

use crate::ffi::*;
use crate::scope::{all_axes, compose, compose_many, list};

pub unsafe fn mlx_flip(res: *mut mlx_array, a: mlx_array, stream: mlx_stream) -> c_int {
    let axes = all_axes(a);
    mlx_flip_axes(res, a, axes.as_ptr(), axes.len(), stream)
}

pub unsafe fn mlx_flip_axis(res: *mut mlx_array, a: mlx_array, axis: c_int, stream: mlx_stream) -> c_int {
    mlx_flip_axes(res, a, &axis, 1, stream)
}

pub unsafe fn mlx_flip_axes(
    res: *mut mlx_array,
    a: mlx_array,
    axes: *const c_int,
    axes_num: usize,
    stream: mlx_stream,
) -> c_int {
    compose("flip", res, stream, |s| s.slice(a, list(axes, axes_num), [-1, c_int::MIN, -1]))
}

pub unsafe fn mlx_unstack(res: *mut mlx_vector_array, a: mlx_array, stream: mlx_stream) -> c_int {
    mlx_unstack_axis(res, a, 0, stream)
}

pub unsafe fn mlx_unstack_axis(res: *mut mlx_vector_array, a: mlx_array, axis: c_int, stream: mlx_stream) -> c_int {
    compose_many("unstack", res, stream, |s| {
        let axis = s.axis(a, axis)?;
        (0..mlx_array_dim(a, axis)).map(|index| s.entry(a, axis, index)).collect()
    })
}

pub unsafe fn mlx_diff(res: *mut mlx_array, mut a: mlx_array, n: c_int, axis: c_int, stream: mlx_stream) -> c_int {
    compose("diff", res, stream, |s| {
        let axis = s.axis(a, axis)?;
        if n < 0 {
            return s.fail(format!("the order must not be negative, got {n}"));
        }
        // Nothing is left after as many rounds as the axis is long. A single round need not pin that length.
        let rounds = if n > 1 { n.min(mlx_array_dim(a, axis)) } else { n };
        for _ in 0..rounds {
            a = call!(s, mlx_subtract(s.slice(a, &[axis], [1, c_int::MAX, 1])?, s.slice(a, &[axis], [0, -1, 1])?));
        }
        Ok(a)
    })
}
