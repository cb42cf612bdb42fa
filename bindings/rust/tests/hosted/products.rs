//! Products, convolutions, transforms and the fused layers. The answers are those of MLX.

use mlx_rs::fast::{self, scaled_dot_product_attention, ScaledDotProductAttentionMask as Mask};
use mlx_rs::fft::{self};
use mlx_rs::linalg::{self, NormOptions};
use mlx_rs::ops::{self, TraceOptions};
use mlx_rs::{array, error::Result, transforms::grad, Array, Dtype};

use crate::support::*;

fn quantized_product() -> Result<Array> {
    let (codes, scales, biases) = ops::quantize(wave(&[2, 64]), 32, 4)?;
    ops::quantized_matmul(wave(&[1, 64]), codes, scales, &biases, true, 32, 4)
}

fn dequantized_sums() -> Result<Array> {
    let (codes, scales, biases) = ops::quantize(wave(&[2, 64]), 32, 4)?;
    ops::dequantize(codes, scales, &biases, 32, 4)?.sum_axis(1, None)
}

fn attend(mask: Option<Mask>, sinks: Option<&Array>) -> Result<Array> {
    let keys = wave(&[1, 1, 3, 2]);
    scaled_dot_product_attention(wave(&[1, 1, 2, 2]), &keys, keys.cos()?, 0.7, mask, sinks)
}

fn mxfp4_codes() -> Array {
    Array::from_slice(&[0x12345678_u32; 4], &[1, 4])
}

cases! {
    matmul: ops::matmul(a(), b().t()) => Float32 [2, 2] [-7, 4.75, 6.25, 0.75];
    addmm: ops::addmm(array!([1.0, 2.0]), a(), b().t(), 2.0, 3.0) => Float32 [2, 2] [-11, 15.5, 15.5, 7.5];
    inner: ops::inner(a(), b()) => Float32 [2, 2] [-7, 4.75, 6.25, 0.75];
    outer: ops::outer(array!([1, 2]), array!([3, 4])) => Int32 [2, 2] [3, 4, 6, 8];
    kron: ops::kron(array!([1, 2]), array!([3, 4])) => Int32 [4] [3, 4, 6, 8];
    tensordot: ops::tensordot_axes(a(), b(), &[1], &[1]) => Float32 [2, 2] [-7, 4.75, 6.25, 0.75];
    einsum: ops::einsum("ij,ij->j", [&a(), &b()]) => Float32 [3] [2.5, -6, -2.75];
    gather_mm: ops::gather_mm(wave(&[2, 1, 3]), b().t(), &array!([1_u32]), None, None)
        => Float32 [1, 1, 2] [-5.06989, -2.17557];
    hadamard: wave(&[4]).hadamard_transform(2.0) => Float32 [4] [2.27017, 1.66019, 4.7329, -1.9315];
    quantized_matmul: quantized_product() => Float32 [1, 2] [31.2404, 12.9626];
    dequantize: dequantized_sums() => Float32 [2] [0.999912, 0.874659];

    conv1d: ops::conv1d(wave(&[1, 5, 2]), wave(&[1, 2, 2]), 2, 1, 2, 1)
        => Float32 [1, 3, 1] [0.592665, -1.22545, 1.45246];
    conv2d: ops::conv2d(wave(&[1, 3, 2, 2]), wave(&[2, 2, 2, 1]), None, None, None, 2)
        => Float32 [1, 2, 1, 2] [0.203861, 0.134772, 0.605443, -0.896781];
    conv3d: ops::conv3d(wave(&[1, 3, 2, 2, 1]), wave(&[1, 2, 2, 2, 1]), None, None, None, None)
        => Float32 [1, 2, 1, 1, 1] [4.53563, -3.14804];
    conv_transpose1d: ops::conv_transpose1d(wave(&[1, 2, 1]), wave(&[1, 3, 1]), 2, 1, 1, 1, 1)
        => Float32 [1, 4, 1] [0.765147, 0.883896, 0.826822, 0.12832];

    rope: fast::rope(wave(&[1, 1, 4]), 4, false, 100.0, 0.5, 3, None)
        => Float32 [1, 1, 4] [-0.0812432, 1.01218, 0.849346, -0.612421];
    rope_dynamic: fast::rope_dynamic(wave(&[1, 1, 4]), 4, true, 100.0, 1.0, array!(2), None)
        => Float32 [1, 1, 4] [-1.177, 0.386746, 0.28866, -0.713681];
    rms_norm: fast::rms_norm(a(), Some(&wave(&[3])), 0.1)
        => Float32 [2, 3] [0.279457, -0.905948, 0.187467, 1.42898, 0, -0.0199707];
    layer_norm: fast::layer_norm(a(), None, &wave(&[3]), 0.1)
        => Float32 [2, 3] [0.95499, -0.339413, 1.27631, 2.22102, 0.302294, -0.63143];

    fft: ops::imag(fft::fft(wave(&[3]), 4, None)?) => Float32 [4] [0, -0.909297, 0, 0.909297];
    ifft: ops::real(fft::ifft(z(), None, None)?) => Float32 [2] [2, -1];
    fft2: ops::real(fft::fft2(a(), None, None)?) => Float32 [2, 3] [3.75, 3.375, 3.375, -1.75, -2.875, -2.875];
    rfft: ops::real(fft::rfft(a(), None, None)?) => Float32 [2, 2] [1, 0.25, 2.75, 3.125];
    irfft: fft::irfft(z(), 3, None) => Float32 [3] [2.33333, -0.0893164, -1.24402];
    fftfreq: fft::fftfreq(4, 0.5) => Float32 [4] [0, 0.5, -1, -0.5];

    norm: linalg::norm(a(), 3.0, NormOptions { axes: 1.into(), keep_dims: true }) => Float32 [2, 1] [2.25718, 3.00058];
    norm_matrix: linalg::norm_matrix(a(), "fro", NormOptions::default()) => Float32 [] [3.94493];
    cross: linalg::cross(a(), b(), None) => Float32 [2, 3] [-6.5, 4.5, 5, 0.25, -9.125, 3];
    inv: linalg::inv(array!([[1.0, 2.0], [3.0, 4.0]])) => Float32 [2, 2] [-2, 1, 1.5, -0.5];
    pinv: linalg::pinv(array!([[3.0, 4.0]])) => Float32 [2, 1] [0.12, 0.16];
    solve: linalg::solve(m(), wave(&[3])) => Float32 [3] [0.168113, 0.247062, -0.0390212];
    solve_triangular: linalg::solve_triangular(m(), wave(&[3]), true) => Float32 [3] [0.120481, 0.303099, 0.028224];
    cholesky: linalg::cholesky(m(), Some(true))?.sum_axis(0, None) => Float32 [3] [2, 2.15831, 2.67563];
    qr: linalg::qr(m())?.1.diag(0)?.abs() => Float32 [3] [4.58258, 2.76887, 3.38887];
    lu: linalg::lu(m())?.2.diag(0) => Float32 [3] [4, 2.75, 3.90909];
    svd: linalg::svd(a())?.1 => Float32 [2] [3.06701, 2.48112];
    eigh: linalg::eigh(m(), None)?.0 => Float32 [3] [1.8549, 3.47602, 6.66908];
    eigvals: ops::sort(ops::real(linalg::eigvals(m())?)?) => Float32 [3] [1.8549, 3.47602, 6.66908];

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
}

refusals! {
    vecdot_bad_lengths: ops::vecdot(a(), array!([1.0]), -1) => "one length, got 3 and 1";
    det_not_square: linalg::det(a()) => "(2,3)";
}

// MLX refuses these.
cases! {
    vecdot_of_different_ranks: ops::vecdot(a(), array!([1, 2]), 0) => Float32 [3] [6.5, -1.5, 1.5];
    det_slope_of_a_larger_matrix: grad(|x: &Array| linalg::det(x))(&array!([1.0, 2.0, 3.0, 4.0]).diag(0)?)?.diag(0)
        => Float32 [4] [24, 12, 8, 6];
}
