//! Element ops, ranges and searches.

use std::ffi::{c_char, c_int, CStr};

use crate::ffi::{self, *};
use crate::scope::{compose, compose_many, Result, Scope};

unsafe fn real_dtype(s: &Scope, a: mlx_array) -> Result<mlx_dtype> {
    let dtype = mlx_array_dtype(a);
    if dtype == mlx_dtype__MLX_COMPLEX64 {
        return s.fail("is not defined for complex64");
    }
    Ok(dtype)
}

pub unsafe fn mlx_logical_xor(res: *mut mlx_array, a: mlx_array, b: mlx_array, stream: mlx_stream) -> c_int {
    compose("logical_xor", res, stream, |s| Ok(call!(s, mlx_not_equal(s.is_nonzero(a)?, s.is_nonzero(b)?))))
}

pub unsafe fn mlx_trunc(res: *mut mlx_array, a: mlx_array, stream: mlx_stream) -> c_int {
    compose("trunc", res, stream, |s| {
        let dtype = real_dtype(s, a)?;
        let is_negative = call!(s, mlx_less(a, s.scalar(0, dtype)?));
        Ok(call!(s, mlx_where(is_negative, call!(s, mlx_ceil(a)), call!(s, mlx_floor(a)))))
    })
}

/// Now refuses complex numbers. It still truncates integers, as MLX 0.32.2 does.
pub unsafe fn mlx_floor_divide(res: *mut mlx_array, a: mlx_array, b: mlx_array, stream: mlx_stream) -> c_int {
    compose("floor_divide", res, stream, |s| {
        let quotient = call!(s, ffi::mlx_floor_divide(a, b));
        real_dtype(s, quotient).and(Ok(quotient))
    })
}

/// The quotient now rounds down, and the remainder takes the divisor's sign.
pub unsafe fn mlx_divmod(res: *mut mlx_vector_array, a: mlx_array, b: mlx_array, stream: mlx_stream) -> c_int {
    compose_many("divmod", res, stream, |s| {
        let remainder = call!(s, mlx_remainder(a, b));
        let mut quotient = call!(s, ffi::mlx_floor_divide(a, b));
        let dtype = real_dtype(s, quotient)?;
        if (mlx_dtype__MLX_INT8..=mlx_dtype__MLX_INT64).contains(&dtype) {
            // floor_divide truncates these, which is one too high where it leaves another remainder.
            let left = call!(s, mlx_subtract(a, call!(s, mlx_multiply(quotient, b))));
            let is_high = call!(s, mlx_logical_and(call!(s, mlx_not_equal(left, remainder)), b));
            quotient = call!(s, mlx_subtract(quotient, is_high));
        }
        Ok(vec![quotient, remainder])
    })
}

pub unsafe fn mlx_linspace_endpoint(
    res: *mut mlx_array,
    start: f64,
    stop: f64,
    num: c_int,
    endpoint: bool,
    dtype: mlx_dtype,
    stream: mlx_stream,
) -> c_int {
    if endpoint || num <= 0 {
        return mlx_linspace(res, start, stop, num, dtype, stream);
    }
    compose("linspace", res, stream, |s| {
        let Some(with_end) = num.checked_add(1) else { return s.fail(format!("{num} points are too many")) };
        s.slice(call!(s, mlx_linspace(start, stop, with_end, dtype)), &[0], [0, num, 1])
    })
}

pub unsafe fn mlx_searchsorted(
    res: *mut mlx_array,
    sorted: mlx_array,
    values: mlx_array,
    side: *const c_char,
    stream: mlx_stream,
) -> c_int {
    compose("searchsorted", res, stream, |s| {
        let side = if side.is_null() { c"" } else { CStr::from_ptr(side) };
        if side != c"left" && side != c"right" {
            return s.fail(format!("the side must be \"left\" or \"right\", got {side:?}"));
        }
        Ok(call!(s, braze_searchsorted(sorted, values, side == c"right")))
    })
}
