//! mlx-rs on braze, through its public interface. One program, since each takes a while to link.

#[macro_use]
mod support;

mod adapted;
mod compile;
mod elements;
mod products;
mod runtime;
mod shapes;
mod sys;
mod training;
