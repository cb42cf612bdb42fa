//! The draws that MLX 0.32 changed. A key must give what it gives there.

use std::ffi::c_int;

use crate::ffi::{self, *};
use crate::scope::{compose, list, Result, Scope};

/// Rounds a uniform draw down. MLX 0.31 truncates it, which favours 0.
pub unsafe fn mlx_random_randint(
    res: *mut mlx_array,
    low: mlx_array,
    high: mlx_array,
    shape: *const c_int,
    shape_num: usize,
    dtype: mlx_dtype,
    key: mlx_array,
    stream: mlx_stream,
) -> c_int {
    if dtype > mlx_dtype__MLX_INT64 {
        // Not an integer, which the library reports.
        return ffi::mlx_random_randint(res, low, high, shape, shape_num, dtype, key, stream);
    }
    compose("randint", res, stream, |s| {
        let drawn = call!(s, mlx_random_uniform(low, high, shape, shape_num, mlx_dtype__MLX_FLOAT32, key));
        // float32 may round a draw to a bound or past it.
        let wide = if dtype == mlx_dtype__MLX_UINT64 { dtype } else { mlx_dtype__MLX_INT64 };
        let widen = |a| -> Result<mlx_array> { Ok(call!(s, mlx_astype(a, wide))) };
        let last = call!(s, mlx_subtract(widen(high)?, s.scalar(1, wide)?));
        let capped = call!(s, mlx_minimum(widen(call!(s, mlx_floor(drawn)))?, last));
        Ok(call!(s, mlx_astype(call!(s, mlx_maximum(capped, widen(low)?)), dtype)))
    })
}

pub unsafe fn mlx_random_categorical(
    res: *mut mlx_array,
    logits: mlx_array,
    axis: c_int,
    key: mlx_array,
    stream: mlx_stream,
) -> c_int {
    compose("categorical", res, stream, |s| match batch_of_one(logits, axis) {
        Some(batch) if !batch.is_empty() => draw_from_one(s, logits, &batch, key),
        _ => Ok(call!(s, ffi::mlx_random_categorical(logits, axis, key))),
    })
}

pub unsafe fn mlx_random_categorical_num_samples(
    res: *mut mlx_array,
    logits: mlx_array,
    axis: c_int,
    num_samples: c_int,
    key: mlx_array,
    stream: mlx_stream,
) -> c_int {
    compose("categorical", res, stream, |s| match batch_of_one(logits, axis) {
        Some(batch) => draw_from_one(s, logits, &[batch, vec![num_samples]].concat(), key),
        None => Ok(call!(s, ffi::mlx_random_categorical_num_samples(logits, axis, num_samples, key))),
    })
}

pub unsafe fn mlx_random_categorical_shape(
    res: *mut mlx_array,
    logits: mlx_array,
    axis: c_int,
    shape: *const c_int,
    shape_num: usize,
    key: mlx_array,
    stream: mlx_stream,
) -> c_int {
    compose("categorical", res, stream, |s| match batch_of_one(logits, axis) {
        Some(batch) if shape_num >= batch.len().max(1) => draw_from_one(s, logits, list(shape, shape_num), key),
        _ => Ok(call!(s, ffi::mlx_random_categorical_shape(logits, axis, shape, shape_num, key))),
    })
}

/// The extents of the other axes, if `logits` is a single distribution along `axis`, so that they are all 1.
unsafe fn batch_of_one(logits: mlx_array, axis: c_int) -> Option<Vec<c_int>> {
    let rank = mlx_array_ndim(logits) as c_int;
    let classes = (-rank..rank).contains(&axis).then(|| mlx_array_dim(logits, axis))?;
    (classes > 0 && mlx_array_size(logits) == classes as usize).then(|| vec![1; rank as usize - 1])
}

/// Looks uniform numbers up among the running sums of the weights, where MLX 0.31 adds Gumbel noise to the logits.
unsafe fn draw_from_one(s: &Scope, logits: mlx_array, shape: &[c_int], key: mlx_array) -> Result<mlx_array> {
    let float = mlx_dtype__MLX_FLOAT32;
    let (zero, one) = (s.scalar(0, float)?, s.scalar(1, float)?);
    let logits = call!(s, mlx_astype(call!(s, mlx_flatten(logits, 0, -1)), float));
    let peak = call!(s, mlx_max(logits, false));
    // An infinite peak would give inf - inf.
    let shifted = call!(s, mlx_where(call!(s, mlx_equal(logits, peak)), zero, call!(s, mlx_subtract(logits, peak))));
    let sums = call!(s, mlx_cumsum(call!(s, mlx_exp(shifted)), 0, false, true));
    let fractions = call!(s, mlx_random_uniform(zero, one, shape.as_ptr(), shape.len(), float, key));
    let targets = call!(s, mlx_multiply(fractions, call!(s, mlx_max(sums, false))));
    let last = s.scalar(mlx_array_dim(logits, 0) - 1, mlx_dtype__MLX_UINT32)?;
    Ok(call!(s, mlx_minimum(call!(s, braze_searchsorted(sums, targets, true)), last)))
}
