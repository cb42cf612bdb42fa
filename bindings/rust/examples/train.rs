//! Fits a small network to a curve, with the whole training step compiled.

use mlx_rs::module::Module;
use mlx_rs::nn::{self, Linear, Sequential, Tanh};
use mlx_rs::optimizers::{Adam, Optimizer};
use mlx_rs::transforms::compile::compile_with_state;
use mlx_rs::{error::Result, random, Array};

fn loss(model: &mut Sequential, (x, y): (&Array, &Array)) -> Result<Array> {
    model.forward(x)?.subtract(y)?.square()?.mean(None)
}

fn step((model, optimizer): &mut (Sequential, Adam), batch: (&Array, &Array)) -> Result<Array> {
    let (value, gradients) = nn::value_and_grad(loss)(model, batch)?;
    optimizer.update(model, gradients)?;
    Ok(value)
}

fn main() -> Result<()> {
    random::seed(0)?;
    let model = Sequential::new().append(Linear::new(1, 32)?).append(Tanh).append(Linear::new(32, 1)?);
    let mut state = (model, Adam::new(0.01));
    let mut step = compile_with_state(step, None);
    for i in 0..=1000 {
        let x = random::uniform::<_, f32>(-3, 3, &[128, 1], None)?;
        let loss: f32 = step(&mut state, (&x, &x.sin()?))?.item_exact();
        if i % 200 == 0 {
            println!("step {i:4}: loss {loss:.5}");
        }
    }
    let guess: f32 = state.0.forward(&Array::from_slice(&[1.0_f32], &[1, 1]))?.item_exact();
    println!("sin 1 is {:.3}, and the network says {guess:.3}", 1.0_f32.sin());
    Ok(())
}
