//! The functions that the sys crate adapts or adds. The answers are those of MLX 0.32.2.

use mlx_rs::fast::{scaled_dot_product_attention, ScaledDotProductAttentionMask as Mask};
use mlx_rs::ops::{self, CountNonzeroOptions, LinspaceOptions, LogCumsumExpOptions, SearchSide, TraceOptions};
use mlx_rs::random::{categorical, randint, ShapeOrCount};
use mlx_rs::{array, error::Result, linalg, transforms::grad, Array, Axes, Dtype};

use crate::support::*;

fn counted(x: Array, axes: impl Into<Axes>, keep_dims: bool) -> Result<Array> {
    x.count_nonzero(CountNonzeroOptions { axes: axes.into(), keep_dims })
}

fn log_sums(axis: Option<i32>, reverse: bool) -> Result<Array> {
    a().logcumsumexp(LogCumsumExpOptions { axis, reverse, inclusive: true })
}

fn points(count: i32, endpoint: bool) -> Result<Array> {
    ops::linspace::<_, f32>(1, 3, LinspaceOptions { count, endpoint })
}

fn attend(mask: Option<Mask>, sinks: Option<&Array>) -> Result<Array> {
    let keys = wave(&[1, 1, 3, 2]);
    scaled_dot_product_attention(wave(&[1, 1, 2, 2]), &keys, keys.cos()?, 0.7, mask, sinks)
}

fn mxfp4_codes() -> Array {
    Array::from_slice(&[0x12345678_u32; 4], &[1, 4])
}

fn draw(logits: Array, shape: impl Into<Option<ShapeOrCount<'static>>>) -> Result<Array> {
    categorical(logits, None, shape.into(), &key())
}

cases! {
    cumsum_flat: a().cumsum(None, None, None) => Float32 [6] [0.5, -1, 1, 4, 4, 3.75];
    cumsum_axis: a().cumsum(1, true, false) => Float32 [2, 3] [0.5, 2, 0, -0.25, -0.25, 0];
    cumsum_scalar: array!(3).cumsum(None, None, None) => Int32 [1] [3];
    cumprod_flat: b().cumprod(None, true, None) => Float32 [6] [-12, -6, -1.5, 1.5, 3, 3];
    cumprod_axis: b().cumprod(0, false, false) => Float32 [2, 3] [1, 1, 1, 2, 4, -1];
    cummax_flat: a().cummax(None, true, None) => Float32 [6] [3, 3, 3, 3, 0, -0.25];
    cummax_axis: a().cummax(-1, None, None) => Float32 [2, 3] [0.5, 0.5, 2, 3, 3, 3];
    cummin_flat: a().cummin(None, None, None) => Float32 [6] [0.5, -1.5, -1.5, -1.5, -1.5, -1.5];
    cummin_axis: a().cummin(1, true, None) => Float32 [2, 3] [-1.5, -1.5, 2, -0.25, -0.25, -0.25];
    logcumsumexp_flat: log_sums(None, true) => Float32 [6] [3.43802, 3.38359, 3.376, 3.08486, 0.575939, -0.25];
    logcumsumexp_axis: log_sums(Some(0), false) => Float32 [2, 3] [0.5, -1.5, 2, 3.07889, 0.201413, 2.10021];

    median_all: a().median(true) => Float32 [1, 1] [0.25];
    median_scalar: array!(3).median(None) => Float32 [] [3];
    median_axis: a().median_axis(1, None) => Float32 [2] [0.5, 0];
    median_axes: wave(&[2, 2, 3]).median_axes(&[0, 2], true) => Float32 [1, 2, 1] [0.749229, -0.650412];
    count_all: counted(a(), Axes::All, false) => Int32 [] [5];
    count_axis: counted(a(), 1, true) => Int32 [2, 1] [3, 2];
    count_axes: counted(a(), [0, -1], true) => Int32 [1, 1] [5];
    count_nan: counted(array!([f32::NAN, 0.0, -0.0]), Axes::All, false) => Int32 [] [1];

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

    trunc_floats: array!([-1.7, -0.2, 0.9, 2.5, f32::INFINITY]).trunc() => Float32 [5] [-1, 0, 0, 2, f64::INFINITY];
    trunc_integers: array!([-3, 16777217]).trunc() => Int32 [2] [-3, 16777217];
    trunc_bools: array!([true, false]).trunc() => Bool [2] [1, 0];
    logical_xor: ops::logical_xor(a(), array!([0, 2, 1])) => Bool [2, 3] [1, 0, 0, 1, 1, 0];
    floor_divide_floats: ops::floor_divide(a(), b()) => Float32 [2, 3] [0, -1, -2, 6, 0, -1];
    floor_divide_integers: ops::floor_divide(array!([-7, 7]), array!(2)) => Int32 [2] [-3, 3];
    divmod_quotient: ops::divmod(array!([-7, 7, 7, -6]), array!([2, -2, 2, 3]))?.0 => Int32 [4] [-4, -4, 3, -2];
    divmod_remainder: ops::divmod(array!([-7, 7, 7, -6]), array!([2, -2, 2, 3]))?.1 => Int32 [4] [1, -1, 1, 0];
    divmod_float_quotient: ops::divmod(a(), b())?.0 => Float32 [2, 3] [0, -1, -2, 6, 0, -1];
    divmod_float_remainder: ops::divmod(a(), b())?.1 => Float32 [2, 3] [0.5, 2.5, 0, 0, 0, 2.75];
    linspace_closed: points(5, true) => Float32 [5] [1, 1.5, 2, 2.5, 3];
    linspace_open: points(4, false) => Float32 [4] [1, 1.5, 2, 2.5];
    linspace_open_one: points(1, false) => Float32 [1] [1];
    linspace_open_none: points(0, false) => Float32 [0] [];
    search_left: array!([0, 2, 2, 3]).search_sorted(a(), SearchSide::Left) => Uint32 [2, 3] [1, 0, 1, 3, 0, 0];
    search_right: array!([0, 2, 2, 3]).search_sorted(a(), SearchSide::Right) => Uint32 [2, 3] [1, 0, 3, 4, 1, 0];

    trace_plain: m().trace(TraceOptions::default()) => Float32 [] [12];
    trace_axes: a().trace(TraceOptions { offset: -1, axis1: 1, axis2: 0, dtype: Some(Dtype::Int32) }) => Int32 [] [-1];
    vecdot_rows: ops::vecdot(a(), b(), -1) => Float32 [2] [-7, 0.75];
    vecdot_columns: ops::vecdot(a(), b(), 0) => Float32 [3] [2.5, -6, -2.75];
    vecdot_conjugates: ops::real(ops::vecdot(z(), z(), 0)?) => Float32 [] [15];
    det_0: linalg::det(wave(&[0, 0])) => Float32 [] [1];
    det_1: linalg::det(wave(&[2, 1, 1])) => Float32 [2] [0.841471, 0.909297];
    det_2: linalg::det(array!([[1, 2], [3, 4]])) => Float32 [] [-2];
    det_3: linalg::det(ops::stack(&[m(), -m()], 0)?) => Float32 [2] [43, -43];
    det_4: linalg::det(wave(&[2, 4, 4]).exp()?) => Float32 [2] [-2.17201, 0.907354];
    det_slope_when_singular: grad(|x: &Array| linalg::det(x))(&array!([[1.0, 2.0], [2.0, 4.0]]))
        => Float32 [2, 2] [4, -2, -2, 1];
    slogdet_sign: linalg::slogdet(-m())?.sign => Float32 [] [-1];
    slogdet_log: linalg::slogdet(-m())?.log_abs_det => Float32 [] [3.7612];
    slogdet_integers: linalg::slogdet(array!([[1, 2], [3, 4]]))?.log_abs_det => Float32 [] [0.693147];
    slogdet_half: linalg::slogdet(m().as_dtype(Dtype::Float16)?)?.log_abs_det => Float16 [] [3.76172];
    attention: attend(None, None) => Float32 [1, 1, 2, 2] [0.708945, 0.673374, 0.787695, 0.779911];
    attention_causal: attend(Some(Mask::Causal), None) => Float32 [1, 1, 2, 2] [0.72673, 0.635324, 0.787695, 0.779911];
    attention_masked: attend(Some(Mask::Array(&a())), None)
        => Float32 [1, 1, 2, 2] [0.634006, 0.759894, 0.692576, 0.643107];
    attention_sinks: attend(None, Some(&array!([0.5])))
        => Float32 [1, 1, 2, 2] [0.504748, 0.479422, 0.522054, 0.516895];
    quantize_codes: ops::quantize(wave(&[1, 32]), 32, 2)?.0 => Uint32 [1, 2] [2135421999, 3523087328_u32];
    qqmm: ops::qqmm(wave(&[1, 32]) * 7.5, mxfp4_codes(), &array!([[127_u8]]), 32, 4, "mxfp4") => Float32 [1, 1] [6];

    randint_rounds_down: randint::<_, i32>(-5, 5, &[10], &key()) => Int32 [10] [3, -3, -3, 3, -3, -1, -3, 1, 1, 3];
    randint_bytes: randint::<_, u8>(250, 256, &[8], &key()) => Uint8 [8] [250, 252, 252, 250, 254, 255, 255, 255];
    randint_empty_range: randint::<_, i32>(5, 2, &[2], &key()) => Int32 [2] [5, 5];
    categorical_rows: draw(wave(&[8, 4]), None) => Uint32 [8] [2, 2, 1, 2, 2, 0, 2, 0];
    categorical_rows_counted: draw(a(), ShapeOrCount::Count(4)) => Uint32 [2, 4] [0, 2, 0, 2, 0, 1, 0, 0];
    categorical_rows_shaped: draw(a(), ShapeOrCount::Shape(&[4, 2])) => Uint32 [4, 2] [2, 0, 2, 0, 2, 2, 2, 0];
    categorical_vector: draw(wave(&[100]), None) => Uint32 [] [57];
    categorical_one_row: draw(wave(&[1, 100]), None) => Uint32 [1] [83];
    categorical_one_counted: draw(wave(&[1, 9]), ShapeOrCount::Count(8)) => Uint32 [1, 8] [0, 2, 1, 0, 7, 8, 7, 7];
    categorical_one_shaped: draw(wave(&[9]), ShapeOrCount::Shape(&[2, 4])) => Uint32 [2, 4] [0, 2, 1, 0, 7, 8, 7, 7];
    categorical_certain: draw(array!([0.0, f32::INFINITY, 1.0]), ShapeOrCount::Count(3)) => Uint32 [3] [1, 1, 1];
}

refusals! {
    cumsum_bad_axis: a().cumsum(2, None, None) => "axis 2";
    flip_bad_axis: a().flip(Axes::Axis(2)) => "[flip] axis 2 is out of range";
    unstack_scalar: array!(1).unstack(0) => "[unstack] axis 0 is out of range";
    diff_bad_axis: a().diff(0, i32::MIN) => "[diff] axis -2147483648 is out of range";
    diff_negative_order: a().diff(-1, 0) => "[diff] the order must not be negative, got -1";
    trunc_complex: z().trunc() => "[trunc] is not defined for complex64";
    floor_divide_complex: z().floor_divide(z()) => "[floor_divide] is not defined for complex64";
    divmod_complex: ops::divmod(z(), z()) => "complex64";
    xor_bad_shapes: ops::logical_xor(a(), m()) => "(2,3) and (3,3)";
    linspace_negative_count: points(-1, false) => "-1";
    linspace_huge_count: points(i32::MAX, false) => "2147483647 points";
    vecdot_bad_lengths: ops::vecdot(a(), array!([1.0]), -1) => "one length, got 3 and 1";
    det_not_square: linalg::det(a()) => "(2,3)";
    randint_floats: randint::<_, f32>(0, 1, None, &key()) => "float32";
    categorical_bad_axis: categorical(a(), 2, None, &key()) => "axis 2";
    categorical_negative_count: draw(wave(&[3]), ShapeOrCount::Count(-2)) => "-2";
}

// MLX refuses these.
cases! {
    vecdot_of_different_ranks: ops::vecdot(a(), array!([1, 2]), 0) => Float32 [3] [6.5, -1.5, 1.5];
    det_slope_of_a_larger_matrix: grad(|x: &Array| linalg::det(x))(&array!([1.0, 2.0, 3.0, 4.0]).diag(0)?)?.diag(0)
        => Float32 [4] [24, 12, 8, 6];
}
