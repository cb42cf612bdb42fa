//! Compiled functions: their forms, their failures and their traces.

use std::cell::Cell;
use std::panic::{catch_unwind, AssertUnwindSafe};
use std::rc::Rc;
use std::thread;

use mlx_rs::error::{Exception, Result};
use mlx_rs::random::{self, RandomState};
use mlx_rs::transforms::compile::{compile, compile_with_state};
use mlx_rs::{array, ops, transforms::grad, Array, Axes, Dtype};

use crate::support::*;

/// Counts how often a function's body runs.
#[derive(Clone, Default)]
struct Runs(Rc<Cell<usize>>);

impl Runs {
    fn of<T>(&self, f: impl Fn(&Array) -> T) -> impl Fn(&Array) -> T {
        let count = self.0.clone();
        move |x| {
            count.set(count.get() + 1);
            f(x)
        }
    }

    fn count(&self) -> usize {
        self.0.get()
    }
}

/// Gives `check` three different inputs, twice: the first call traces, and the second has new values for that trace.
fn on_two_inputs(mut check: impl FnMut(&[Array; 3]) -> Result<(Array, Array)>) {
    for scale in [1.0, -2.5] {
        let x = wave(&[20, 21]) * scale;
        let (compiled, direct) = check(&[x.exp().unwrap(), x.cos().unwrap(), x]).unwrap();
        expect_same_bits(&compiled, &direct);
    }
}

#[test]
fn one_argument() {
    let f = |x: &Array| x * x + x;
    let fallible = |x: &Array| ops::tanh(x)?.multiply(x);
    let (mut compiled, mut compiled_fallible) = (compile(f, None), compile(fallible, None));
    on_two_inputs(|[x, ..]| Ok((compiled(x)?, f(x))));
    on_two_inputs(|[x, ..]| Ok((compiled_fallible(x)?, fallible(x)?)));
}

#[test]
fn two_arguments() {
    let f = |(x, y): (&Array, &Array)| x * y - x;
    let fallible = |(x, y): (&Array, &Array)| ops::erf(x)?.divide(y);
    let (mut compiled, mut compiled_fallible) = (compile(f, None), compile(fallible, None));
    on_two_inputs(|[x, y, _]| Ok((compiled((x, y))?, f((x, y)))));
    on_two_inputs(|[_, y, z]| Ok((compiled_fallible((y, z))?, fallible((y, z))?)));
}

#[test]
fn three_arguments() {
    let f = |(x, y, z): (&Array, &Array, &Array)| x * y - z;
    let fallible = |(x, y, z): (&Array, &Array, &Array)| x.subtract(y)?.matmul(z.t());
    let mut compiled = compile(f, None);
    on_two_inputs(|[x, y, z]| Ok((compiled((x, y, z))?, f((x, y, z)))));
    let mut compiled = compile(fallible, None);
    on_two_inputs(|[x, y, z]| Ok((compiled((x, y, z))?, fallible((x, y, z))?)));
}

#[test]
fn a_slice_of_arguments_and_several_results() {
    let f = |v: &[Array]| vec![&v[0] * &v[1], &v[2] - &v[0], v[1].clone()];
    let fallible = |v: &[Array]| v.iter().rev().map(ops::sigmoid).collect::<Result<Vec<_>>>();
    let (mut compiled, mut compiled_fallible) = (compile(f, None), compile(fallible, None));
    on_two_inputs(|v| Ok((ops::stack(&compiled(v)?, 0)?, ops::stack(&f(v), 0)?)));
    on_two_inputs(|v| Ok((ops::stack(&compiled_fallible(v)?, 0)?, ops::stack(&fallible(v)?, 0)?)));
}

#[test]
fn a_trace_serves_one_shape_and_dtype() -> Result<()> {
    let runs = Runs::default();
    let mut compiled = compile(runs.of(Array::square), None);
    for (x, count) in [(a(), 1), (b(), 1), (m(), 2), (a().as_dtype(Dtype::Int32)?, 3), (a(), 3)] {
        assert!(compiled(&x)?.eq_exact(x.square()?)?);
        assert_eq!(runs.count(), count);
    }
    Ok(())
}

#[test]
fn a_failed_trace_fails_again_and_spoils_nothing() -> Result<()> {
    let runs = Runs::default();
    let mut compiled = compile(runs.of(|x| x.multiply(a())), None);
    expect_same_bits(&compiled(&b())?, &(b() * a()));
    for count in [2, 3] {
        assert!(compiled(&m()).is_err());
        assert_eq!(runs.count(), count);
    }
    expect_same_bits(&compiled(&a())?, &(a() * a()));
    assert_eq!(runs.count(), 3);
    Ok(())
}

#[test]
fn an_error_of_the_function_fails_every_call() {
    let mut compiled = compile(|_: &[Array]| -> Result<Vec<Array>> { Err(Exception::custom("mine")) }, None);
    for _ in 0..2 {
        assert!(compiled(&[a()]).is_err());
    }
}

#[test]
fn a_panic_reaches_the_caller() {
    let mut compiled = compile(|x: &Array| if x.ndim() == 2 { panic!("a matrix") } else { -x }, None);
    let panic = catch_unwind(AssertUnwindSafe(|| compiled(&a()))).unwrap_err();
    assert_eq!(panic.downcast_ref(), Some(&"a matrix"));
    assert_eq!(compiled(&array!(2)).unwrap().item_exact::<i32>(), -2);
}

fn times(factor: i32) -> impl FnMut(&Array) -> Result<Array> {
    compile(move |x: &Array| x * factor, None)
}

#[test]
fn functions_of_one_type_have_their_own_ids() -> Result<()> {
    let mut functions: Vec<_> = (0..4).map(times).collect();
    for _ in 0..2 {
        for (factor, f) in (0..).zip(&mut functions) {
            assert_eq!(f(&array!(5))?.item_exact::<i32>(), 5 * factor);
        }
    }
    Ok(())
}

#[test]
fn dropping_a_function_leaves_the_traces_of_others() -> Result<()> {
    let runs = Runs::default();
    let mut kept = compile(runs.of(Array::negative), None);
    for factor in 0..3 {
        kept(&a())?;
        drop(times(factor)); // It was never traced.
        assert_eq!(times(factor)(&array!(5))?.item_exact::<i32>(), 5 * factor);
    }
    assert_eq!(runs.count(), 1);
    Ok(())
}

#[test]
fn threads_compile_side_by_side() {
    thread::scope(|scope| {
        for factor in 0..8 {
            scope.spawn(move || {
                let mut f = times(factor);
                (0..50).for_each(|x| assert_eq!(f(&array!(x)).unwrap().item_exact::<i32>(), x * factor));
            });
        }
    });
}

#[test]
fn a_shapeless_trace_serves_every_shape() -> Result<()> {
    let f = |x: &Array| x.trunc()?.cumsum(1, None, None)?.sum_axis(0, None);
    let runs = Runs::default();
    let mut compiled = compile(runs.of(f), true);
    for x in [a(), m(), wave(&[5, 7]) * 9.0] {
        expect_same_bits(&compiled(&x)?, &f(&x)?);
    }
    assert_eq!(runs.count(), 1);
    Ok(())
}

#[test]
fn ops_made_of_slices_are_right_when_shapeless() -> Result<()> {
    let f = |x: &Array| ops::stack(&x.flip(Axes::All)?.diff(1, 0)?.diff(4, 1)?.unstack(0)?, 1);
    let mut compiled = compile(f, true);
    for x in [a(), wave(&[5, 7]), wave(&[3, 9])] {
        assert!(compiled(&x)?.eq_exact(f(&x)?)?);
    }
    Ok(())
}

#[test]
fn compile_and_grad_nest_both_ways() -> Result<()> {
    let energy = |x: &Array| x.square()?.sum(None);
    expect_same_bits(&compile(move |x: &Array| grad(energy)(x), None)(&a())?, &(a() * 2.0));
    let mut compiled = compile(energy, None);
    expect_same_bits(&grad(|x: &Array| compiled(x))(&a())?, &(a() * 2.0));
    Ok(())
}

#[test]
fn random_state_advances_as_in_direct_calls() -> Result<()> {
    let f = |state: &mut RandomState, x: &Array| x.add(random::normal::<f32>(&[3], None, None, &state.next_key()?)?);
    let mut compiled = compile_with_state(f, None);
    let (mut state, mut direct_state) = (RandomState::with_seed(1)?, RandomState::with_seed(1)?);
    for _ in 0..3 {
        expect_same_bits(&compiled(&mut state, &a())?, &f(&mut direct_state, &a())?);
    }
    Ok(())
}
