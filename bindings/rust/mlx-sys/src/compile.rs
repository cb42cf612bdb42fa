//! The handle to the compile cache. braze has one cache for the process, where MLX has one for each thread. They serve
//! mlx-rs alike, since its ids are unique in the process.

use std::ffi::{c_int, c_void};
use std::ptr;

use crate::ffi;
use crate::scope::{fail, status};

/// Either empty, or a token for the one cache. It owns nothing.
#[repr(C)]
#[derive(Debug, Clone, Copy)]
pub struct mlx_compile_cache {
    pub ctx: *mut c_void,
}

pub unsafe fn mlx_compile_cache_new() -> mlx_compile_cache {
    mlx_compile_cache { ctx: ptr::null_mut() }
}

pub unsafe fn mlx_compile_cache_free(_: mlx_compile_cache) -> c_int {
    0
}

pub unsafe fn mlx_detail_compile_cache(res: *mut mlx_compile_cache) -> c_int {
    (*res).ctx = ptr::dangling_mut();
    0
}

pub unsafe fn mlx_detail_compile_erase(cache: mlx_compile_cache, fun_id: usize) -> c_int {
    with_cache("compile_erase", cache, || ffi::mlx_detail_compile_erase(fun_id))
}

pub unsafe fn mlx_detail_compile_clear_cache(cache: mlx_compile_cache) -> c_int {
    with_cache("compile_clear_cache", cache, || ffi::mlx_detail_compile_clear_cache())
}

fn with_cache(op: &str, cache: mlx_compile_cache, action: impl FnOnce() -> c_int) -> c_int {
    if cache.ctx.is_null() {
        return status(fail(op, "expected a non-empty mlx_compile_cache"));
    }
    action()
}
