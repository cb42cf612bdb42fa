//! All that braze's headers declare, under the names of `mlx-sys`.
//!
//! # Safety
//!
//! Every function follows the rules of `include/mlx/c/mlx.h` on handles, results and lists.

#![allow(non_camel_case_types, non_upper_case_globals)]

use std::ffi::{c_char, c_int, c_uint, c_void};

/// The bits of a number. mlx-rs needs this to be another type than [`bfloat16_t`].
#[repr(transparent)]
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub struct float16_t(pub u16);

/// The bits of a number.
pub type bfloat16_t = u16;

/// C's `_Complex`, under the name by which mlx-rs imports it.
#[repr(C)]
#[derive(Debug, Default, Clone, Copy, PartialEq)]
pub struct __BindgenComplex<T> {
    pub re: T,
    pub im: T,
}

include!(concat!(env!("OUT_DIR"), "/bindings.rs"));
