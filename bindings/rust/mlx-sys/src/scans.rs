//! Scans. The plain names now scan the flattened array, and sums and products may convert it first.

use std::ffi::c_int;

use crate::ffi::{self, mlx_array, mlx_astype, mlx_flatten, mlx_optional_dtype, mlx_stream};
use crate::scope::compose;

type Scan = unsafe extern "C" fn(*mut mlx_array, mlx_array, c_int, bool, bool, mlx_stream) -> c_int;

/// Defines `$name`, which takes an axis and a dtype if they are named.
macro_rules! scan {
    ($name:ident = $scan:ident($($axis:ident)?; $($dtype:ident)?)) => {
        pub unsafe fn $name(
            res: *mut mlx_array,
            a: mlx_array,
            $($axis: c_int,)?
            reverse: bool,
            inclusive: bool,
            $($dtype: mlx_optional_dtype,)?
            stream: mlx_stream,
        ) -> c_int {
            scan(ffi::$scan, res, a, None$(.or(Some($axis)))?, reverse, inclusive, None$(.or(Some($dtype)))?, stream)
        }
    };
}

scan!(mlx_cummax = mlx_cummax(;));
scan!(mlx_cummin = mlx_cummin(;));
scan!(mlx_logcumsumexp = mlx_logcumsumexp(;));
scan!(mlx_cumsum = mlx_cumsum(; dtype));
scan!(mlx_cumprod = mlx_cumprod(; dtype));
scan!(mlx_cumsum_axis = mlx_cumsum(axis; dtype));
scan!(mlx_cumprod_axis = mlx_cumprod(axis; dtype));

unsafe fn scan(
    op: Scan,
    res: *mut mlx_array,
    mut a: mlx_array,
    axis: Option<c_int>,
    reverse: bool,
    inclusive: bool,
    dtype: Option<mlx_optional_dtype>,
    stream: mlx_stream,
) -> c_int {
    compose("scan", res, stream, |s| {
        if let Some(dtype) = dtype.filter(|dtype| dtype.has_value) {
            a = call!(s, mlx_astype(a, dtype.value));
        }
        if axis.is_none() {
            a = call!(s, mlx_flatten(a, 0, -1));
        }
        Ok(call!(s, op(a, axis.unwrap_or(0), reverse, inclusive)))
    })
}
