//! Inputs, and tables of cases with a test for each row.

use mlx_rs::error::Result;
use mlx_rs::{array, complex64, random, Array, Dtype};

/// Rows of `name: expression => Dtype [shape] [values];`.
macro_rules! cases {
    ($($name:ident: $actual:expr => $dtype:ident $shape:tt [$($value:expr),*];)*) => {$(
        #[test]
        #[allow(clippy::approx_constant)]
        fn $name() -> mlx_rs::error::Result<()> {
            expect(&Outcome::into_result($actual)?, mlx_rs::Dtype::$dtype, &$shape, &[$(f64::from($value)),*]);
            Ok(())
        }
    )*};
}

/// Rows of `name: expression => "part of the error";`.
macro_rules! refusals {
    ($($name:ident: $actual:expr => $part:literal;)*) => {$(
        #[test]
        fn $name() {
            expect_error($actual, $part);
        }
    )*};
}

/// What a row's expression may give.
pub trait Outcome {
    fn into_result(self) -> Result<Array>;
}

impl Outcome for Array {
    fn into_result(self) -> Result<Array> {
        Ok(self)
    }
}

impl Outcome for Result<Array> {
    fn into_result(self) -> Result<Array> {
        self
    }
}

/// Integers must be exact. Floats are written to six digits, and must agree to five.
#[track_caller]
pub fn expect(actual: &Array, dtype: Dtype, shape: &[i32], values: &[f64]) {
    assert_eq!((actual.dtype(), actual.shape()), (dtype, shape));
    let tolerance = if dtype.is_float() { 1e-5 } else { 0.0 };
    let is_near = |(x, y): (&f64, &f64)| x == y || (y.is_finite() && (x - y).abs() <= tolerance * y.abs().max(1.0));
    actual.eval().unwrap();
    // mlx-rs refuses to read an empty array.
    let actual = if actual.size() == 0 { vec![] } else { actual.to_vec_cast::<f64>().unwrap() };
    assert!(actual.len() == values.len() && actual.iter().zip(values).all(is_near), "got {actual:?}, not {values:?}");
}

#[track_caller]
pub fn expect_error<T>(result: Result<T>, part: &str) {
    let error = result.err().expect("it should fail");
    assert!(error.what().contains(part), "got {:?}, without {part:?}", error.what());
}

/// For float32 arrays.
#[track_caller]
pub fn expect_same_bits(actual: &Array, expected: &Array) {
    let bits = |x: &Array| x.as_slice::<f32>().iter().map(|value| value.to_bits()).collect::<Vec<_>>();
    assert_eq!((actual.shape(), bits(actual)), (expected.shape(), bits(expected)));
}

pub fn a() -> Array {
    array!([[0.5, -1.5, 2.0], [3.0, 0.0, -0.25]])
}

pub fn b() -> Array {
    array!([[2.0, 4.0, -1.0], [0.5, 1.0, 3.0]])
}

/// Positive definite.
pub fn m() -> Array {
    array!([[4.0, 1.0, 2.0], [1.0, 3.0, 0.0], [2.0, 0.0, 5.0]])
}

pub fn z() -> Array {
    Array::from_slice(&[complex64::new(1.0, 2.0), complex64::new(3.0, -1.0)], &[2])
}

/// sin 1, sin 2 and so on.
pub fn wave(shape: &[i32]) -> Array {
    Array::from_iter((1..=shape.iter().product()).map(|i: i32| f64::from(i).sin() as f32), shape)
}

pub fn key() -> Array {
    random::key(7).unwrap()
}
