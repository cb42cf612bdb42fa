//! Where Metal's kernels are to be loaded from. Programs may set and read the path, though nothing here loads them.

use std::ffi::{c_char, c_int, CStr, CString};
use std::sync::{Mutex, PoisonError};

use crate::ffi::{mlx_string, mlx_string_free, mlx_string_new_data, mlx_string_set};

static PATH: Mutex<Option<CString>> = Mutex::new(None);

pub unsafe fn mlx_metal_set_metallib_path(path: *const c_char) -> c_int {
    *PATH.lock().unwrap_or_else(PoisonError::into_inner) = (!path.is_null()).then(|| CStr::from_ptr(path).into());
    0
}

pub unsafe fn mlx_metal_get_metallib_path(res: *mut mlx_string) -> c_int {
    // A copy, so that the error handler never runs under the lock.
    let path = PATH.lock().unwrap_or_else(PoisonError::into_inner).clone().unwrap_or_default();
    let text = mlx_string_new_data(path.as_ptr());
    let status = mlx_string_set(res, text);
    mlx_string_free(text);
    status
}
