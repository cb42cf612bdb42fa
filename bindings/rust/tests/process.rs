//! What belongs to the whole process, and so is tested in one of its own, a thing at a time.

use std::mem::MaybeUninit;

use mlx_rs::transforms::compile::{clear_cache, compile, disable_compile, enable_compile};
use mlx_rs::{array, error::Result, linalg, memory, ops, random, Array};

fn traces() -> u64 {
    let mut counters = MaybeUninit::uninit();
    assert_eq!(unsafe { mlx_sys::braze_stats(counters.as_mut_ptr()) }, 0);
    unsafe { counters.assume_init() }.traces
}

fn clearing_the_cache_traces_again() -> Result<()> {
    let (mut f, before) = (compile(|x: &Array| x + 1, None), traces());
    for round in 1..3 {
        let once = f(&array!(round))?;
        assert_eq!(f(&once)?.item_exact::<i32>(), round + 2);
        assert_eq!(traces() - before, round as u64);
        clear_cache();
    }
    Ok(())
}

fn disabling_compile_lets_a_function_read_its_argument() -> Result<()> {
    let mut f = compile(|x: &Array| x.eval().map(|()| x.clone()), None);
    disable_compile();
    assert_eq!(f(&array!(4))?.item_exact::<i32>(), 4);
    enable_compile();
    assert!(f(&array!(4)).is_err());
    Ok(())
}

fn dropping_a_function_frees_what_its_trace_holds() -> Result<()> {
    let before = memory::active_memory()?;
    let mut f = compile(|x: &Array| x + Array::from_slice(&[1.0_f32; 4096], &[4096]), None);
    f(&array!(1.0))?.eval()?;
    assert!(memory::active_memory()? >= before + 4 * 4096);
    drop(f);
    assert_eq!(memory::active_memory()?, before);
    Ok(())
}

fn ops_keep_nothing_even_when_they_fail() -> Result<()> {
    let before = memory::active_memory()?;
    let x = Array::from_slice(&[1.0_f32; 4096], &[64, 64]);
    let key = random::key(0)?;
    x.diff(2, 0)?.trunc()?.unstack(1)?;
    linalg::det(ops::divmod(&x, &x)?.0)?;
    random::categorical(x.reshape(&[1, -1])?, None, None, &key)?;
    assert!(ops::vecdot(&x, array!([1.0]), 0).is_err());
    drop((x, key));
    assert_eq!(memory::active_memory()?, before);
    Ok(())
}

#[test]
fn the_cache_the_mode_and_the_memory() -> Result<()> {
    clearing_the_cache_traces_again()?;
    disabling_compile_lets_a_function_read_its_argument()?;
    dropping_a_function_frees_what_its_trace_holds()?;
    ops_keep_nothing_even_when_they_fail()
}
