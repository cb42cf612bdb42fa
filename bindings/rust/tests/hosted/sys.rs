//! Direct calls, which show that the generated declarations have the layouts of C.

use std::ffi::{c_char, c_void};
use std::{mem, slice};

use mlx_rs::{array, Dtype, Stream};
use mlx_sys::*;

use crate::support::*;

#[test]
fn an_optional_is_passed_by_value() {
    let x = array!([100_i8, 100]);
    let dtype = mlx_optional_dtype { value: mlx_dtype__MLX_INT32, has_value: true };
    assert_eq!(unsafe { mlx_cumsum(&mut x.as_ptr(), x.as_ptr(), false, true, dtype, Stream::cpu().as_ptr()) }, 0);
    expect(&x, Dtype::Int32, &[2], &[100.0, 200.0]);
}

#[test]
fn an_error_is_returned_by_value() {
    let failure = a().sum_axis(2, None).unwrap_err();
    let error = unsafe { braze_last_error() };
    let text = |span: braze_span| &failure.what()[span.start as usize..][..span.size as usize];
    assert_eq!((error.kind, text(error.op)), (braze_error_kind_BRAZE_ERROR_INDEX, "sum"));
    assert!(text(error.cause).starts_with("axis 2"), "{failure}");
}

/// Takes as many bytes as its `Vec<u8>` has room for.
unsafe extern "C" fn write(sink: *mut c_void, data: *const c_char, n: usize) -> usize {
    let sink = &mut *sink.cast::<Vec<u8>>();
    let count = n.min(sink.capacity() - sink.len());
    sink.extend_from_slice(slice::from_raw_parts(data.cast(), count));
    count
}

/// The status of saving an array in that much room, and the bytes that were written.
fn save_in(room: usize) -> (i32, Vec<u8>) {
    let (x, mut sink) = (array!([7_u8, 8, 9]), Vec::with_capacity(room));
    x.eval().unwrap(); // mlx-rs installs its error handler on first use. The default one exits.
    unsafe {
        let writer = mlx_io_writer_new((&raw mut sink).cast(), mlx_io_vtable { write: Some(write), ..mem::zeroed() });
        let status = mlx_save_writer(writer, x.as_ptr());
        mlx_io_writer_free(writer);
        (status, sink)
    }
}

#[test]
fn a_writer_returns_its_count() {
    let (status, bytes) = save_in(1024);
    assert!(status == 0 && bytes.starts_with(b"\x93NUMPY") && bytes.ends_with(&[7, 8, 9]), "{status}, {bytes:?}");
    assert_eq!(save_in(bytes.len() - 1).0, 1);
}

#[test]
fn halves_and_complex_numbers_have_the_layout_of_c() {
    let (half, complex) = (array!(1.0).as_dtype(Dtype::Float16).unwrap(), z().sum(None).unwrap());
    let (mut bits, mut parts) = Default::default();
    assert_eq!(unsafe { mlx_array_item_float16(&mut bits, half.as_ptr()) }, 0);
    assert_eq!(unsafe { mlx_array_item_complex64(&mut parts, complex.as_ptr()) }, 0);
    assert_eq!((bits, parts), (float16_t(0x3C00), __BindgenComplex { re: 4.0, im: 1.0 }));
}
