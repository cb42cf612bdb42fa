//! Training models of `mlx_rs::nn`.

use mlx_rs::builder::Builder;
use mlx_rs::losses::{CrossEntropyBuilder, LossReduction};
use mlx_rs::module::Module;
use mlx_rs::nn::{self, Conv1d, Gelu, LayerNorm, Linear, Sequential};
use mlx_rs::ops::indexing::argmax_axis;
use mlx_rs::optimizers::{Adam, Optimizer};
use mlx_rs::transforms::{compile::compile_with_state, eval_params};
use mlx_rs::{array, error::Result, module::ModuleParameters, random, Array};

type State = (Sequential, Adam);

fn untrained() -> Result<State> {
    random::seed(3)?;
    let layers = Sequential::new().append(Conv1d::new(2, 8, 1)?).append(LayerNorm::new(8)?).append(Gelu::new());
    Ok((layers.append(Linear::new(8, 2)?), Adam::new(0.03)))
}

/// Exclusive or, which no linear model learns.
fn examples() -> (Array, Array) {
    (array!([[[0.0, 0.0], [0.0, 1.0], [1.0, 0.0], [1.0, 1.0]]]), array!([[0_u32, 1, 1, 0]]))
}

fn step((model, optimizer): &mut State, batch: (&Array, &Array)) -> Result<Array> {
    let entropy = CrossEntropyBuilder::new().reduction(LossReduction::Mean).build().unwrap();
    let loss = |model: &mut Sequential, (x, y): (&Array, &Array)| entropy.apply(model.forward(x)?, y);
    let (value, gradients) = nn::value_and_grad(loss)(model, batch)?;
    optimizer.update(model, gradients)?;
    Ok(value)
}

/// Gives the losses, once it has checked that the model has learnt.
fn train(mut step: impl FnMut(&mut State, (&Array, &Array)) -> Result<Array>) -> Result<Vec<f32>> {
    let (mut state, (x, y)) = (untrained()?, examples());
    let mut losses = Vec::new();
    for _ in 0..100 {
        losses.push(step(&mut state, (&x, &y))?.item_exact());
        eval_params(state.0.parameters())?;
    }
    assert!(losses[0] > 0.5 && losses[99] < 0.01, "{losses:?}");
    assert!(argmax_axis(state.0.forward(&x)?, -1, None)?.eq_exact(y)?);
    Ok(losses)
}

#[test]
fn a_model_learns_alike_compiled_or_not() -> Result<()> {
    let mut compiled_step = compile_with_state(step, None);
    let (direct, compiled) = (train(step)?, train(|state, (x, y)| compiled_step(state, (x, y)))?);
    assert!(direct.iter().zip(&compiled).all(|(x, y)| (x - y).abs() < 1e-5), "{direct:?} and {compiled:?}");
    Ok(())
}
