//! Making, rearranging and indexing arrays. The answers are those of MLX.

use mlx_rs::ops::indexing::{self, IndexMutOp, IndexOp, IntoStrideBy, TryIndexUpdateOp, UpdateMode};
use mlx_rs::ops::{self, LinspaceOptions};
use mlx_rs::{array, error::Result, Array, Axes};

use crate::support::*;

fn updated(mode: UpdateMode) -> Array {
    b().try_index_update(0..1, array!(2.5), mode).unwrap()
}

fn assigned() -> Array {
    let mut x = a();
    x.index_mut((.., array!([2, 0])), array!([7.0, 8.0]));
    x
}

fn points(count: i32, endpoint: bool) -> Result<Array> {
    ops::linspace::<_, f32>(1, 3, LinspaceOptions { count, endpoint })
}

cases! {
    zeros: ops::zeros::<i8>(&[2]) => Int8 [2] [0, 0];
    ones_like: ops::ones_like(a()) => Float32 [2, 3] [1, 1, 1, 1, 1, 1];
    full: ops::full::<u16>(&[1, 2], array!(7)) => Uint16 [1, 2] [7, 7];
    eye: ops::eye::<f32>(2, Some(3), Some(1)) => Float32 [2, 3] [0, 1, 0, 0, 0, 1];
    tri: ops::tri::<i32>(2, Some(3), None) => Int32 [2, 3] [1, 0, 0, 1, 1, 0];
    arange: ops::arange::<_, i64>(1, 8, 3) => Int64 [3] [1, 4, 7];
    linspace_closed: points(5, true) => Float32 [5] [1, 1.5, 2, 2.5, 3];
    linspace_open: points(4, false) => Float32 [4] [1, 1.5, 2, 2.5];
    linspace_open_one: points(1, false) => Float32 [1] [1];
    linspace_open_none: points(0, false) => Float32 [0] [];
    bartlett: ops::windows::bartlett(4) => Float32 [4] [0, 0.666667, 0.666667, 0];
    blackman: ops::windows::blackman(3) => Float32 [3] [0, 1, 0];
    hamming: ops::windows::hamming(4) => Float32 [4] [0.08, 0.77, 0.77, 0.08];
    hann: ops::windows::hann(4) => Float32 [4] [0, 0.75, 0.75, 0];

    reshape: ops::reshape(a(), &[3, -1]) => Float32 [3, 2] [0.5, -1.5, 2, 3, 0, -0.25];
    transpose: a().t() => Float32 [3, 2] [0.5, 3, -1.5, 0, 2, -0.25];
    move_axis: ops::move_axis(ops::expand_dims(a(), 0)?, 2, 0) => Float32 [3, 1, 2] [0.5, 3, -1.5, 0, 2, -0.25];
    unflatten: ops::unflatten(ops::flatten(a(), None, None)?, 0, &[3, 2]) => Float32 [3, 2] [0.5, -1.5, 2, 3, 0, -0.25];
    squeeze: ops::squeeze(ops::at_least_3d(array!([1, 2]))?) => Int32 [2] [1, 2];
    broadcast: ops::broadcast_to(array!([1, 2]), &[2, 2]) => Int32 [2, 2] [1, 2, 1, 2];
    as_strided: ops::as_strided(a(), &[2, 2][..], &[1, 2][..], 1) => Float32 [2, 2] [-1.5, 3, 2, 0];
    concatenate: ops::concatenate(&[array!([1]), array!([2, 3])], 0) => Int32 [3] [1, 2, 3];
    split_equal: ops::split_equal(a(), 3, 1)?.remove(2) => Float32 [2, 1] [2, -0.25];
    split_at: ops::split_at_indices(a(), &[1], 1)?.remove(1) => Float32 [2, 2] [-1.5, 2, 0, -0.25];
    pad: ops::pad(array!([1, 2]), (1, 2), array!(9), None) => Int32 [5] [9, 1, 2, 9, 9];
    pad_edge: ops::pad(array!([1, 2]), (1, 2), None, ops::PadMode::Edge) => Int32 [5] [1, 1, 2, 2, 2];
    tile: ops::tile(array!([1, 2]), &[2]) => Int32 [4] [1, 2, 1, 2];
    repeat: ops::repeat_axis::<i32>(array!([1, 2]), 2, 0) => Int32 [4] [1, 1, 2, 2];
    tril: ops::tril(a(), None) => Float32 [2, 3] [0.5, 0, 0, 3, 0, 0];
    triu: ops::triu(a(), 1) => Float32 [2, 3] [0, -1.5, 2, 0, 0, -0.25];
    diag: ops::diag(array!([1, 2]), None) => Int32 [2, 2] [1, 0, 0, 2];
    diagonal: ops::diagonal(m(), 1, None, None) => Float32 [2] [1, 0];

    slice: a().index((1, (..).stride_by(-2))) => Float32 [2] [-0.25, 3];
    gather: a().index((array!([1, 0]), array!([0, 2]))) => Float32 [2] [3, 2];
    take: a().take_axis(array!([2, 0]), 1) => Float32 [2, 2] [2, 0.5, -0.25, 3];
    take_along_axis: a().take_along_axis(array!([[2], [0]]), 1) => Float32 [2, 1] [2, 3];
    put_along_axis: a().put_along_axis(array!([[2], [0]]), array!(9.0), 1)
        => Float32 [2, 3] [0.5, -1.5, 9, 9, 0, -0.25];
    scatter: assigned() => Float32 [2, 3] [8, -1.5, 7, 8, 0, 7];
    scatter_add: indexing::scatter_add_single(array!([1, 2]), array!([1, 1]), array!([[3], [4]]), 0)
        => Int32 [2] [1, 9];
    update_replace: updated(UpdateMode::Replace) => Float32 [2, 3] [2.5, 2.5, 2.5, 0.5, 1, 3];
    update_add: updated(UpdateMode::Add) => Float32 [2, 3] [4.5, 6.5, 1.5, 0.5, 1, 3];
    update_min: updated(UpdateMode::Min) => Float32 [2, 3] [2, 2.5, -1, 0.5, 1, 3];
    update_max: updated(UpdateMode::Max) => Float32 [2, 3] [2.5, 4, 2.5, 0.5, 1, 3];
    update_product: updated(UpdateMode::Product) => Float32 [2, 3] [5, 10, -2.5, 0.5, 1, 3];

    flip_all: a().flip(Axes::All) => Float32 [2, 3] [-0.25, 0, 3, 2, -1.5, 0.5];
    flip_axis: a().flip(Axes::Axis(-1)) => Float32 [2, 3] [2, -1.5, 0.5, -0.25, 0, 3];
    flip_axes: a().flip([0].into()) => Float32 [2, 3] [3, 0, -0.25, 0.5, -1.5, 2];
    flip_scalar: array!(3).flip(Axes::All) => Int32 [] [3];
    flip_empty: wave(&[0, 2]).flip(Axes::All) => Float32 [0, 2] [];
    unstack_rows: a().unstack(0)?.remove(1) => Float32 [3] [3, 0, -0.25];
    unstack_columns: ops::stack(&a().unstack(-1)?, 0) => Float32 [3, 2] [0.5, 3, -1.5, 0, 2, -0.25];
    diff_none: a().diff(0, 1) => Float32 [2, 3] [0.5, -1.5, 2, 3, 0, -0.25];
    diff_once: a().diff(1, 0) => Float32 [1, 3] [2.5, 1.5, -2.25];
    diff_twice: a().diff(2, -1) => Float32 [2, 1] [5.5, 2.75];
    diff_past_the_length: a().diff(i32::MAX, 1) => Float32 [2, 0] [];
}

refusals! {
    linspace_negative_count: points(-1, false) => "-1";
    flip_bad_axis: a().flip(Axes::Axis(2)) => "[flip] axis 2 is out of range";
    unstack_scalar: array!(1).unstack(0) => "[unstack] axis 0 is out of range";
    diff_bad_axis: a().diff(0, i32::MIN) => "[diff] axis -2147483648 is out of range";
    diff_negative_order: a().diff(-1, 0) => "[diff] the order cannot be negative, got -1";
}
