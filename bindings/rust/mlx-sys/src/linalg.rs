//! Products, traces and determinants.

use std::ffi::{c_char, c_int};

use crate::ffi::{self, *};
use crate::scope::{check, compose, Result, Scope};

pub unsafe fn mlx_trace(res: *mut mlx_array, a: mlx_array, stream: mlx_stream) -> c_int {
    ffi::mlx_trace(res, a, 0, 0, 1, mlx_array_dtype(a), stream)
}

/// braze's attention is always fused.
pub unsafe fn mlx_fast_scaled_dot_product_attention(
    res: *mut mlx_array,
    queries: mlx_array,
    keys: mlx_array,
    values: mlx_array,
    scale: f32,
    mask_mode: *const c_char,
    mask: mlx_array,
    sinks: mlx_array,
    _force_fused: bool,
    stream: mlx_stream,
) -> c_int {
    ffi::mlx_fast_scaled_dot_product_attention(res, queries, keys, values, scale, mask_mode, mask, sinks, stream)
}

/// The axis is counted in each array by itself, as in NumPy.
pub unsafe fn mlx_vecdot(res: *mut mlx_array, a: mlx_array, b: mlx_array, axis: c_int, stream: mlx_stream) -> c_int {
    compose("vecdot", res, stream, |s| {
        let a = call!(s, mlx_moveaxis(a, s.axis(a, axis)?, -1));
        let b = call!(s, mlx_moveaxis(b, s.axis(b, axis)?, -1));
        let [m, n] = [a, b].map(|vectors| mlx_array_dim(vectors, -1));
        if m != n {
            return s.fail(format!("the vectors must have one length, got {m} and {n}"));
        }
        dot(s, call!(s, mlx_conjugate(a)), b)
    })
}

unsafe fn dot(s: &Scope, a: mlx_array, b: mlx_array) -> Result<mlx_array> {
    Ok(call!(s, mlx_sum_axis(call!(s, mlx_multiply(a, b)), -1, false)))
}

/// Integers give float32. Half types are factored in float32, and keep their dtype.
unsafe fn slogdet(s: &Scope, a: mlx_array) -> Result<(mlx_array, mlx_array)> {
    let dtype = mlx_array_dtype(a);
    let is_half = [mlx_dtype__MLX_FLOAT16, mlx_dtype__MLX_BFLOAT16].contains(&dtype);
    let wide = if is_half || dtype <= mlx_dtype__MLX_INT64 { mlx_dtype__MLX_FLOAT32 } else { dtype };
    let (mut sign, mut log_magnitude) = (mlx_array_new(), mlx_array_new());
    check(braze_slogdet(&mut sign, &mut log_magnitude, call!(s, mlx_astype(a, wide)), s.stream))?;
    let (sign, log_magnitude) = (s.own(sign)?, s.own(log_magnitude)?);
    if !is_half {
        return Ok((sign, log_magnitude));
    }
    Ok((call!(s, mlx_astype(sign, dtype)), call!(s, mlx_astype(log_magnitude, dtype))))
}

pub unsafe fn mlx_linalg_slogdet(
    sign: *mut mlx_array,
    log_magnitude: *mut mlx_array,
    a: mlx_array,
    stream: mlx_stream,
) -> c_int {
    compose("slogdet", log_magnitude, stream, |s| {
        let results = slogdet(s, a)?;
        check(mlx_array_set(sign, results.0))?;
        Ok(results.1)
    })
}

pub unsafe fn mlx_linalg_det(res: *mut mlx_array, a: mlx_array, stream: mlx_stream) -> c_int {
    compose("det", res, stream, |s| {
        // This also checks the argument and chooses the dtype. It is lazy, so it costs little where it goes unused.
        let (sign, log_magnitude) = slogdet(s, a)?;

        // The formulas for small matrices are exact on small integers, and have derivatives at singular matrices.
        let a = call!(s, mlx_astype(a, mlx_array_dtype(sign)));
        let row = |i| s.entry(a, -2, i);
        let at = |i, j| s.entry(row(i)?, -1, j);
        Ok(match mlx_array_dim(a, -1) {
            1 => at(0, 0)?,
            2 => {
                let falling = call!(s, mlx_multiply(at(0, 0)?, at(1, 1)?));
                call!(s, mlx_subtract(falling, call!(s, mlx_multiply(at(0, 1)?, at(1, 0)?))))
            }
            3 => dot(s, row(0)?, call!(s, mlx_linalg_cross(row(1)?, row(2)?, -1)))?,
            _ => call!(s, mlx_multiply(sign, call!(s, mlx_exp(log_magnitude)))),
        })
    })
}
