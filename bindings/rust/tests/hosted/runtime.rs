//! Derivatives, devices, threads and files.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::thread;

use mlx_rs::fast::{MetalKernel, MetalKernelOptions};
use mlx_rs::io::GgufFile;
use mlx_rs::transforms::{async_eval, jvp, value_and_grad, vjp};
use mlx_rs::{array, metal, random, with_device, Array, Device};

use crate::support::*;

type Result = std::result::Result<(), Box<dyn std::error::Error>>;

fn product(v: &[Array]) -> Vec<Array> {
    vec![&v[0] * &v[1]]
}

cases! {
    forward_derivative: jvp(product, &[array!(2.0), array!(3.0)], &[array!(1.0), array!(10.0)])?.1.remove(0)
        => Float32 [] [23];
    reverse_derivative: vjp(product, &[array!(2.0), array!(3.0)], &[array!(10.0)])?.1.remove(1) => Float32 [] [20];
    gradient: value_and_grad(product)(&[array!(2.0), array!(3.0)])?.1.remove(0) => Float32 [] [3];
    the_gpu_computes_on_the_cpu: with_device(Device::gpu(), || a().sum(None)) => Float32 [] [3.75];
}

refusals! {
    an_index_out_of_range_fails_at_eval: a().take(array!([9])).and_then(|x| x.eval()) => "9";
    metal_kernels: MetalKernel::new("k", &["x"], &["y"], "", MetalKernelOptions::default()) => "Metal";
}

#[test]
fn the_default_device_is_the_cpu() {
    assert_eq!(Device::default(), Device::cpu());
}

#[test]
fn the_metal_library_path_is_kept() -> Result {
    metal::set_metallib_path("/some where/é%s")?;
    assert_eq!(metal::metallib_path()?, "/some where/é%s");
    Ok(())
}

#[test]
fn an_array_is_finished_on_another_thread() -> Result {
    let x = a().sum(None)?;
    async_eval([&x])?;
    assert_eq!(thread::spawn(move || (x * 2.0).item_exact::<f32>()).join().unwrap(), 7.5);
    Ok(())
}

#[test]
fn unseeded_threads_draw_different_numbers() {
    let draw = || random::randint::<_, i32>(0, 1 << 20, &[4], None).unwrap().as_slice::<i32>().to_vec();
    let threads: Vec<_> = (0..8).map(|_| thread::spawn(draw)).collect();
    assert_eq!(threads.into_iter().map(|thread| thread.join().unwrap()).collect::<HashSet<_>>().len(), 8);
}

#[test]
fn a_view_reads_as_a_row_major_slice() {
    assert_eq!(array!([[1, 2], [3, 4]]).t().as_slice::<i32>(), [1, 3, 2, 4]);
}

fn scratch(name: &str) -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join(name)
}

#[test]
fn npy_files() -> Result {
    a().t().save_numpy(scratch("a.npy"))?;
    expect_same_bits(&Array::load_numpy(scratch("a.npy"))?, &a().t());
    Ok(())
}

#[test]
fn safetensors_files() -> Result {
    let (path, metadata) = (scratch("a b.safetensors"), HashMap::from([("clé".into(), "\"quoted\"\n".into())]));
    Array::save_safetensors([("a", a()), ("m", m())], &metadata, &path)?;
    let (arrays, loaded) = Array::load_safetensors_with_metadata(&path)?;
    assert_eq!((arrays.len(), loaded), (2, metadata));
    expect_same_bits(&arrays["m"], &m());
    Ok(())
}

#[test]
fn gguf_files() -> Result {
    let mut file = GgufFile::new()?;
    file.insert_array("a", &a())?;
    file.insert_metadata("name", "tiny")?;
    file.save(scratch("a.gguf"))?;
    let file = GgufFile::load(scratch("a.gguf"))?;
    expect_same_bits(&file.arrays()?["a"], &a());
    assert_eq!(file.get_metadata_string("name")?.as_deref(), Some("tiny"));
    assert!(file.get_array("absent")?.is_none() && file.get_metadata("absent")?.is_none());
    assert!(file.get_metadata_array("name").is_err());
    Ok(())
}
