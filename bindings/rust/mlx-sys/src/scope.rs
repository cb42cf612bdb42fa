//! What lets an op that is composed of others read as its formula.

use std::cell::RefCell;
use std::ffi::{c_int, CString};
use std::fmt::Display;
use std::panic::Location;
use std::slice;

use crate::ffi::*;

/// The error handler has run.
pub struct Failed;

pub type Result<T> = std::result::Result<T, Failed>;

/// `call!(scope, mlx_add(a, b))` adds the result and the stream to the arguments, and returns early on failure.
macro_rules! call {
    ($scope:ident, $($op:ident)::+($($argument:expr),*)) => {{
        let mut result = $crate::ffi::mlx_array_new();
        $crate::scope::check($($op)::+(&mut result, $($argument,)* $scope.stream))?;
        $scope.own(result)?
    }};
}

pub fn check(status: c_int) -> Result<()> {
    if status == 0 {
        Ok(())
    } else {
        Err(Failed)
    }
}

pub fn status(result: Result<()>) -> c_int {
    result.is_err().into()
}

/// Runs the error handler, as a failing function of the library does.
#[track_caller]
pub fn fail<T>(op: &str, cause: impl Display) -> Result<T> {
    let place = Location::caller();
    let [file, message] = [place.file(), &format!("[{op}] {cause}")].map(|text| CString::new(text).unwrap_or_default());
    unsafe { _mlx_error(file.as_ptr(), place.line() as c_int, c"%s".as_ptr(), message.as_ptr()) };
    Err(Failed)
}

/// A pointer and a count, as a slice. C allows null when the count is 0, and Rust does not.
pub unsafe fn list<'a>(items: *const c_int, count: usize) -> &'a [c_int] {
    if count == 0 {
        return &[];
    }
    slice::from_raw_parts(items, count)
}

pub unsafe fn all_axes(a: mlx_array) -> Vec<c_int> {
    (0..mlx_array_ndim(a) as c_int).collect()
}

/// Owns the arrays that one op makes on its way.
pub struct Scope {
    op: &'static str,
    pub stream: mlx_stream,
    arrays: RefCell<Vec<mlx_array>>,
}

/// Stores what `formula` gives in `res`, which a failure leaves alone.
pub unsafe fn compose(
    op: &'static str,
    res: *mut mlx_array,
    stream: mlx_stream,
    formula: impl FnOnce(&Scope) -> Result<mlx_array>,
) -> c_int {
    let scope = Scope::new(op, stream);
    status(formula(&scope).and_then(|array| check(mlx_array_set(res, array))))
}

/// The same for an op with a list of results.
pub unsafe fn compose_many(
    op: &'static str,
    res: *mut mlx_vector_array,
    stream: mlx_stream,
    formula: impl FnOnce(&Scope) -> Result<Vec<mlx_array>>,
) -> c_int {
    let scope = Scope::new(op, stream);
    status(formula(&scope).and_then(|arrays| check(mlx_vector_array_set_data(res, arrays.as_ptr(), arrays.len()))))
}

impl Scope {
    fn new(op: &'static str, stream: mlx_stream) -> Self {
        Self { op, stream, arrays: RefCell::default() }
    }

    /// Takes a new array, or the empty handle of a constructor that failed.
    pub unsafe fn own(&self, array: mlx_array) -> Result<mlx_array> {
        if array.ctx.is_null() {
            return Err(Failed);
        }
        self.arrays.borrow_mut().push(array);
        Ok(array)
    }

    #[track_caller]
    pub fn fail<T>(&self, cause: impl Display) -> Result<T> {
        fail(self.op, cause)
    }

    pub unsafe fn scalar(&self, value: c_int, dtype: mlx_dtype) -> Result<mlx_array> {
        Ok(call!(self, mlx_astype(self.own(mlx_array_new_int(value))?, dtype)))
    }

    /// Unlike a cast to bool, this sees an imaginary part.
    pub unsafe fn is_nonzero(&self, a: mlx_array) -> Result<mlx_array> {
        Ok(call!(self, mlx_not_equal(a, self.scalar(0, mlx_dtype__MLX_BOOL)?)))
    }

    /// Counts an axis from the front, and checks that `a` has it.
    pub unsafe fn axis(&self, a: mlx_array, axis: c_int) -> Result<c_int> {
        let rank = mlx_array_ndim(a) as c_int;
        if !(-rank..rank).contains(&axis) {
            return self.fail(format!("axis {axis} is out of range for an array with {rank} axes"));
        }
        Ok(axis.rem_euclid(rank))
    }

    /// Python's `start:stop:step` along some axes of `a`. No extent is read, so `c_int`'s limits stand for the ends.
    pub unsafe fn slice(&self, a: mlx_array, axes: &[c_int], along: [c_int; 3]) -> Result<mlx_array> {
        let rank = mlx_array_ndim(a);
        let mut bounds = [0, c_int::MAX, 1].map(|whole| vec![whole; rank]);
        for &axis in axes {
            let axis = self.axis(a, axis)? as usize;
            bounds.iter_mut().zip(along).for_each(|(bound, value)| bound[axis] = value);
        }
        let [start, stop, step] = bounds.each_ref().map(|bound| bound.as_ptr());
        Ok(call!(self, mlx_slice(a, start, rank, stop, rank, step, rank)))
    }

    /// One entry of an axis, without that axis.
    pub unsafe fn entry(&self, a: mlx_array, axis: c_int, index: c_int) -> Result<mlx_array> {
        Ok(call!(self, mlx_squeeze_axis(self.slice(a, &[axis], [index, index + 1, 1])?, axis)))
    }
}

impl Drop for Scope {
    fn drop(&mut self) {
        for array in self.arrays.take() {
            unsafe { mlx_array_free(array) };
        }
    }
}
