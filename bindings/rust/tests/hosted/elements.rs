//! Element ops, reductions, scans and sorting. The answers are those of MLX.

use mlx_rs::ops::{self, indexing, CountNonzeroOptions, LogCumsumExpOptions, SearchSide};
use mlx_rs::{array, error::Result, Array, Axes, Dtype};

use crate::support::*;

fn specials() -> Array {
    array!([f32::NAN, f32::INFINITY, f32::NEG_INFINITY, 1.0])
}

fn counted(x: Array, axes: impl Into<Axes>, keep_dims: bool) -> Result<Array> {
    x.count_nonzero(CountNonzeroOptions { axes: axes.into(), keep_dims })
}

fn log_sums(axis: Option<i32>, reverse: bool) -> Result<Array> {
    a().logcumsumexp(LogCumsumExpOptions { axis, reverse, inclusive: true })
}

cases! {
    acos: ops::acos(array!([0.25, 0.75])) => Float32 [2] [1.31812, 0.722734];
    asin: ops::asin(array!([0.25, 0.75])) => Float32 [2] [0.25268, 0.848062];
    asinh: ops::asinh(array!([0.25, 0.75])) => Float32 [2] [0.247466, 0.693147];
    atan: ops::atan(array!([0.25, 0.75])) => Float32 [2] [0.244979, 0.643501];
    atanh: ops::atanh(array!([0.25, 0.75])) => Float32 [2] [0.255413, 0.972955];
    cos: ops::cos(array!([0.25, 0.75])) => Float32 [2] [0.968912, 0.731689];
    cosh: ops::cosh(array!([0.25, 0.75])) => Float32 [2] [1.03141, 1.29468];
    degrees: ops::degrees(array!([0.25, 0.75])) => Float32 [2] [14.3239, 42.9718];
    erf: ops::erf(array!([0.25, 0.75])) => Float32 [2] [0.276326, 0.711156];
    erfinv: ops::erfinv(array!([0.25, 0.75])) => Float32 [2] [0.225312, 0.81342];
    exp: ops::exp(array!([0.25, 0.75])) => Float32 [2] [1.28403, 2.117];
    expm1: ops::expm1(array!([0.25, 0.75])) => Float32 [2] [0.284025, 1.117];
    log: ops::log(array!([0.25, 0.75])) => Float32 [2] [-1.38629, -0.287682];
    log10: ops::log10(array!([0.25, 0.75])) => Float32 [2] [-0.60206, -0.124939];
    log1p: ops::log1p(array!([0.25, 0.75])) => Float32 [2] [0.223144, 0.559616];
    log2: ops::log2(array!([0.25, 0.75])) => Float32 [2] [-2, -0.415038];
    radians: ops::radians(array!([0.25, 0.75])) => Float32 [2] [0.00436332, 0.01309];
    reciprocal: ops::reciprocal(array!([0.25, 0.75])) => Float32 [2] [4, 1.33333];
    rsqrt: ops::rsqrt(array!([0.25, 0.75])) => Float32 [2] [2, 1.1547];
    sigmoid: ops::sigmoid(array!([0.25, 0.75])) => Float32 [2] [0.562176, 0.679179];
    sin: ops::sin(array!([0.25, 0.75])) => Float32 [2] [0.247404, 0.681639];
    sinh: ops::sinh(array!([0.25, 0.75])) => Float32 [2] [0.252612, 0.822317];
    sqrt: ops::sqrt(array!([0.25, 0.75])) => Float32 [2] [0.5, 0.866025];
    tan: ops::tan(array!([0.25, 0.75])) => Float32 [2] [0.255342, 0.931596];
    tanh: ops::tanh(array!([0.25, 0.75])) => Float32 [2] [0.244919, 0.635149];
    abs: ops::abs(a()) => Float32 [2, 3] [0.5, 1.5, 2, 3, 0, 0.25];
    ceil: ops::ceil(a()) => Float32 [2, 3] [1, -1, 2, 3, 0, 0];
    floor: ops::floor(a()) => Float32 [2, 3] [0, -2, 2, 3, 0, -1];
    negative: ops::negative(a()) => Float32 [2, 3] [-0.5, 1.5, -2, -3, 0, 0.25];
    sign: ops::sign(a()) => Float32 [2, 3] [1, -1, 1, 1, 0, -1];
    square: ops::square(a()) => Float32 [2, 3] [0.25, 2.25, 4, 9, 0, 0.0625];
    logical_not: ops::logical_not(a()) => Bool [2, 3] [0, 0, 0, 0, 1, 0];

    add: ops::add(a(), b()) => Float32 [2, 3] [2.5, 2.5, 1, 3.5, 1, 2.75];
    subtract: ops::subtract(a(), b()) => Float32 [2, 3] [-1.5, -5.5, 3, 2.5, -1, -3.25];
    multiply: ops::multiply(a(), b()) => Float32 [2, 3] [1, -6, -2, 1.5, 0, -0.75];
    divide: ops::divide(a(), b()) => Float32 [2, 3] [0.25, -0.375, -2, 6, 0, -0.0833333];
    remainder: ops::remainder(a(), b()) => Float32 [2, 3] [0.5, 2.5, 0, 0, 0, 2.75];
    maximum: ops::maximum(a(), b()) => Float32 [2, 3] [2, 4, 2, 3, 1, 3];
    minimum: ops::minimum(a(), b()) => Float32 [2, 3] [0.5, -1.5, -1, 0.5, 0, -0.25];
    atan2: ops::atan2(a(), b()) => Float32 [2, 3] [0.244979, -0.358771, 2.03444, 1.40565, 0, -0.0831412];
    logaddexp: ops::logaddexp(a(), b()) => Float32 [2, 3] [2.20141, 4.00408, 2.04859, 3.07889, 1.31326, 3.03804];
    logical_and: ops::logical_and(a(), b()) => Bool [2, 3] [1, 1, 1, 1, 0, 1];
    logical_or: ops::logical_or(a(), b()) => Bool [2, 3] [1, 1, 1, 1, 1, 1];
    eq: ops::eq(a(), array!(0.5)) => Bool [2, 3] [1, 0, 0, 0, 0, 0];
    ne: ops::ne(a(), array!(0.5)) => Bool [2, 3] [0, 1, 1, 1, 1, 1];
    lt: ops::lt(a(), array!(0.5)) => Bool [2, 3] [0, 1, 0, 0, 1, 1];
    le: ops::le(a(), array!(0.5)) => Bool [2, 3] [1, 1, 0, 0, 1, 1];
    gt: ops::gt(a(), array!(0.5)) => Bool [2, 3] [0, 0, 1, 1, 0, 0];
    ge: ops::ge(a(), array!(0.5)) => Bool [2, 3] [1, 0, 1, 1, 0, 0];

    acosh: ops::acosh(array!([1.5, 3.0])) => Float32 [2] [0.962424, 1.76275];
    power: ops::power(b(), array!(3)) => Float32 [2, 3] [8, 64, -1, 0.125, 1, 27];
    round: ops::round(array!([1.26, -0.14]), 1) => Float32 [2] [1.3, -0.1];
    clip: ops::clip(a(), (-1.0, 1.0)) => Float32 [2, 3] [0.5, -1, 1, 1, 0, -0.25];
    select: ops::select(a().gt(b())?, a(), -b()) => Float32 [2, 3] [-2, -4, 2, 3, -1, -3];
    is_close: ops::is_close(a(), b(), 0.0, 1.5, None) => Bool [2, 3] [1, 0, 0, 0, 1, 0];
    is_nan: specials().is_nan() => Bool [4] [1, 0, 0, 0];
    is_finite: specials().is_finite() => Bool [4] [0, 0, 0, 1];
    is_neg_inf: specials().is_neg_inf() => Bool [4] [0, 0, 1, 0];
    nan_to_num: specials().nan_to_num(2.0, 3.0, 4.0) => Float32 [4] [2, 3, 4, 1];
    imag: ops::imag(z() * z()) => Float32 [2] [4, -6];
    half: a().as_dtype(Dtype::Float16)?.square() => Float16 [2, 3] [0.25, 2.25, 4, 9, 0, 0.0625];
    brain_half: a().as_dtype(Dtype::Bfloat16)?.square() => Bfloat16 [2, 3] [0.25, 2.25, 4, 9, 0, 0.0625];
    double: a().as_dtype(Dtype::Float64)?.square() => Float64 [2, 3] [0.25, 2.25, 4, 9, 0, 0.0625];

    sum_all: ops::sum(a(), None) => Float32 [] [3.75];
    sum_axis: ops::sum_axis(a(), 1, true) => Float32 [2, 1] [1, 2.75];
    sum_axes: ops::sum_axes(a(), &[0], None) => Float32 [3] [3.5, -1.5, 1.75];
    prod_all: ops::prod(b(), None) => Float32 [] [-12];
    prod_axis: ops::prod_axis(b(), 1, true) => Float32 [2, 1] [-8, 1.5];
    prod_axes: ops::prod_axes(b(), &[0], None) => Float32 [3] [1, 4, -3];
    max_all: ops::max(a(), None) => Float32 [] [3];
    max_axis: ops::max_axis(a(), 1, true) => Float32 [2, 1] [2, 3];
    max_axes: ops::max_axes(a(), &[0], None) => Float32 [3] [3, 0, 2];
    min_all: ops::min(a(), None) => Float32 [] [-1.5];
    min_axis: ops::min_axis(a(), 1, true) => Float32 [2, 1] [-1.5, -0.25];
    min_axes: ops::min_axes(a(), &[0], None) => Float32 [3] [0.5, -1.5, -0.25];
    mean_all: ops::mean(a(), None) => Float32 [] [0.625];
    mean_axis: ops::mean_axis(a(), 1, true) => Float32 [2, 1] [0.333333, 0.916667];
    mean_axes: ops::mean_axes(a(), &[0], None) => Float32 [3] [1.75, -0.75, 0.875];
    logsumexp_all: ops::logsumexp(a(), None) => Float32 [] [3.43802];
    logsumexp_axis: ops::logsumexp_axis(a(), 1, true) => Float32 [2, 1] [2.2258, 3.08486];
    logsumexp_axes: ops::logsumexp_axes(a(), &[0], None) => Float32 [3] [3.07889, 0.201413, 2.10021];
    all_all: ops::all(a(), None) => Bool [] [0];
    all_axis: ops::all_axis(a(), 1, true) => Bool [2, 1] [1, 0];
    all_axes: ops::all_axes(a(), &[0], None) => Bool [3] [1, 0, 1];
    any_all: ops::any(a(), None) => Bool [] [1];
    any_axis: ops::any_axis(a(), 1, true) => Bool [2, 1] [1, 1];
    any_axes: ops::any_axes(a(), &[0], None) => Bool [3] [1, 1, 1];
    var: ops::var_axis(a(), 1, None, 1) => Float32 [2] [3.08333, 3.27083];
    std: ops::std(a(), None, None) => Float32 [] [1.48429];
    softmax: ops::softmax_axis(a(), 0, true)
        => Float32 [2, 3] [0.0758582, 0.182426, 0.904651, 0.924142, 0.817574, 0.0953495];
    argmax: indexing::argmax_axis(a(), 1, None) => Uint32 [2] [2, 0];
    argmax_nan: indexing::argmax(array!([1.0, f32::NAN, 2.0]), None) => Uint32 [] [1];
    argmin: indexing::argmin(a(), None) => Uint32 [] [1];
    sort: ops::sort_axis(a(), 1) => Float32 [2, 3] [-1.5, 0.5, 2, -0.25, 0, 3];
    argsort: ops::argsort(a()) => Uint32 [6] [1, 5, 4, 0, 2, 3];
    partition: ops::partition_axis(a(), 1, 1) => Float32 [2, 3] [-1.5, 0.5, 2, -0.25, 0, 3];
    argpartition: ops::argpartition_axis(a(), 1, 1) => Uint32 [2, 3] [1, 0, 2, 2, 1, 0];
    topk: indexing::topk_axis(a(), 1, 0) => Float32 [1, 3] [3, 0, 2];

    trunc_floats: array!([-1.7, -0.2, 0.9, 2.5, f32::INFINITY]).trunc() => Float32 [5] [-1, 0, 0, 2, f64::INFINITY];
    trunc_integers: array!([-3, 16777217]).trunc() => Int32 [2] [-3, 16777217];
    trunc_bools: array!([true, false]).trunc() => Bool [2] [1, 0];
    logical_xor: ops::logical_xor(a(), array!([0, 2, 1])) => Bool [2, 3] [1, 0, 0, 1, 1, 0];
    floor_divide_floats: ops::floor_divide(a(), b()) => Float32 [2, 3] [0, -1, -2, 6, 0, -1];
    floor_divide_integers: ops::floor_divide(array!([-7, 7]), array!(2)) => Int32 [2] [-4, 3];
    floor_divide_complex: ops::imag(z().floor_divide(array!(2))?) => Float32 [2] [1, -0.5];
    divmod_quotient: ops::divmod(array!([-7, 7, 7, -6]), array!([2, -2, 2, 3]))?.0 => Int32 [4] [-4, -4, 3, -2];
    divmod_remainder: ops::divmod(array!([-7, 7, 7, -6]), array!([2, -2, 2, 3]))?.1 => Int32 [4] [1, -1, 1, 0];
    divmod_float_quotient: ops::divmod(a(), b())?.0 => Float32 [2, 3] [0, -1, -2, 6, 0, -1];
    divmod_float_remainder: ops::divmod(a(), b())?.1 => Float32 [2, 3] [0.5, 2.5, 0, 0, 0, 2.75];
    search_left: array!([0, 2, 2, 3]).search_sorted(a(), SearchSide::Left) => Uint32 [2, 3] [1, 0, 1, 3, 0, 0];
    search_right: array!([0, 2, 2, 3]).search_sorted(a(), SearchSide::Right) => Uint32 [2, 3] [1, 0, 3, 4, 1, 0];

    median_all: a().median(true) => Float32 [1, 1] [0.25];
    median_scalar: array!(3).median(None) => Float32 [] [3];
    median_axis: a().median_axis(1, None) => Float32 [2] [0.5, 0];
    median_axes: wave(&[2, 2, 3]).median_axes(&[0, 2], true) => Float32 [1, 2, 1] [0.749229, -0.650412];
    count_all: counted(a(), Axes::All, false) => Int32 [] [5];
    count_axis: counted(a(), 1, true) => Int32 [2, 1] [3, 2];
    count_axes: counted(a(), [0, -1], true) => Int32 [1, 1] [5];
    count_nan: counted(array!([f32::NAN, 0.0, -0.0]), Axes::All, false) => Int32 [] [1];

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
}

refusals! {
    trunc_complex: z().trunc() => "[trunc] is not defined for complex64";
    divmod_complex: ops::divmod(z(), z()) => "complex64";
    xor_bad_shapes: ops::logical_xor(a(), m()) => "(2,3) and (3,3)";
    cumsum_bad_axis: a().cumsum(2, None, None) => "axis 2";
}
