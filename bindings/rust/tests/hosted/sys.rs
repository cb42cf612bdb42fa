//! What the sys crate promises that mlx-rs gives no way to ask for.

use mlx_rs::{array, Array, Dtype, Stream};
use mlx_sys::*;

use crate::support::*;

/// Runs `op` with `x` as both its argument and its result, and gives its status.
fn in_place(x: &Array, op: impl FnOnce(*mut mlx_array, mlx_array, mlx_stream) -> i32) -> i32 {
    x.eval().unwrap(); // mlx-rs installs its error handler on first use. The default one exits.
    op(&mut x.as_ptr(), x.as_ptr(), Stream::cpu().as_ptr())
}

#[test]
fn a_scan_converts_its_input_first() {
    let x = array!([100_i8, 100]);
    let dtype = mlx_optional_dtype { value: mlx_dtype__MLX_INT32, has_value: true };
    assert_eq!(in_place(&x, |res, x, s| unsafe { mlx_cumsum(res, x, false, true, dtype, s) }), 0);
    expect(&x, Dtype::Int32, &[2], &[100.0, 200.0]);
}

#[test]
fn an_empty_list_may_be_null() {
    let x = a();
    assert_eq!(in_place(&x, |res, x, s| unsafe { mlx_flip_axes(res, x, std::ptr::null(), 0, s) }), 0);
    expect_same_bits(&x, &a());
}

#[test]
fn a_failure_leaves_the_result_alone() {
    let x = array!([1.0, 2.0]);
    assert_eq!(in_place(&x, |res, x, s| unsafe { mlx_searchsorted(res, x, x, c"middle".as_ptr(), s) }), 1);
    assert_eq!(in_place(&x, |res, _, s| unsafe { mlx_trunc(res, mlx_array_new(), s) }), 1);
    expect_same_bits(&x, &array!([1.0, 2.0]));
}

#[test]
fn an_empty_cache_handle_is_refused() {
    a().eval().unwrap();
    assert_eq!(unsafe { mlx_detail_compile_clear_cache(mlx_compile_cache_new()) }, 1);
}

#[test]
fn halves_and_complex_numbers_have_the_layout_of_c() {
    let (half, complex) = (array!(1.0).as_dtype(Dtype::Float16).unwrap(), z().sum(None).unwrap());
    let (mut bits, mut parts) = Default::default();
    assert_eq!(unsafe { mlx_array_item_float16(&mut bits, half.as_ptr()) }, 0);
    assert_eq!(unsafe { mlx_array_item_complex64(&mut parts, complex.as_ptr()) }, 0);
    assert_eq!((bits, parts), (float16_t(0x3C00), __BindgenComplex { re: 4.0, im: 1.0 }));
}
