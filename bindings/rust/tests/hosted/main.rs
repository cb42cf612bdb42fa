//! mlx-rs on braze, through its public interface. One program, since each takes a while to link.

#[macro_use]
mod support;

mod compile;
mod elements;
mod products;
mod runtime;
mod samplers;
mod shapes;
mod sys;
mod training;
