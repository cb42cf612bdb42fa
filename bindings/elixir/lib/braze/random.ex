defmodule Braze.Random do
  @moduledoc """
  Random tensors, with MLX's values for each key. Every draw takes a key, and the same key gives the same draw.
  braze's global key is not offered: it belongs to a thread, and a process moves between threads.
  """

  import Braze.Tensor, only: [of: 1, op: 3]
  alias Braze.{Ops, Tensor, Type}

  @doc "The key for a 64-bit seed: a `:u32` tensor of shape `{2}`."
  @spec key(non_neg_integer) :: Tensor.t()
  def key(seed), do: op(:key, [], [seed])

  @doc "A list of new, independent keys."
  @spec split(Tensor.t(), pos_integer) :: [Tensor.t()]
  def split(key, count \\ 2) do
    keys = op(:split, [of(key)], [count])
    for row <- 0..(count - 1)//1, do: Ops.take(keys, row)
  end

  @doc "From 0 up to but not including 1."
  @spec uniform(Tensor.t(), tuple, Type.t()) :: Tensor.t()
  def uniform(key, shape, type \\ :f32), do: op(:uniform, [of(key), of(0.0), of(1.0)], [shape, type])

  @doc "With a mean of 0 and a deviation of 1."
  @spec normal(Tensor.t(), tuple, Type.t()) :: Tensor.t()
  def normal(key, shape, type \\ :f32), do: op(:normal, [of(key)], [shape, type])

  @doc "A `:u32` class for each row of `logits`, drawn from its softmax along `axis`."
  @spec categorical(Tensor.t(), Tensor.t(), integer) :: Tensor.t()
  def categorical(key, logits, axis \\ -1), do: op(:categorical, [of(key), of(logits)], [axis])
end
