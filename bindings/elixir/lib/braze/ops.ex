defmodule Braze.Ops do
  @moduledoc """
  Ops, under MLX's names. Each checks its arguments at once, and computes nothing until its result is needed.

  Operands broadcast and promote as in MLX, and a negative axis counts from the end. A number takes the type of the
  tensor beside it, if that can hold it.

      iex> Braze.tensor([1, 2], :f16) |> Braze.Ops.multiply(0.5) |> inspect()
      "#Braze.Tensor<f16{2} [0.5, 1.0]>"
  """

  import Kernel, except: [abs: 1, ceil: 1, floor: 1, round: 1, max: 2, min: 2]
  import Braze.Tensor, only: [of: 1, of: 2, op: 2, op: 3, list_op: 3]
  alias Braze.{Tensor, Type}

  @type operand :: Braze.operand()

  ## Creation

  @doc "A tensor with `value` everywhere. It takes no memory until something writes it out."
  @spec full(tuple, Type.value(), Type.t() | nil) :: Tensor.t()
  def full(shape, value, type \\ nil), do: broadcast_to(Braze.tensor(value, type), shape)

  @doc "0, 1, ... up to but not including `count`."
  @spec arange(non_neg_integer, Type.t()) :: Tensor.t()
  def arange(count, type \\ :s32), do: op(:arange, [], [0, count, 1, type])

  ## Element by element

  for name <- ~w(abs negative sign square sqrt rsqrt floor ceil round exp expm1 log log1p sigmoid erf erfinv sin cos tan
                 arcsin arccos arctan sinh cosh tanh isnan isinf logical_not bitwise_invert stop_gradient)a do
    @doc "As `mlx_#{name}`."
    @spec unquote(name)(operand) :: Tensor.t()
    def unquote(name)(x), do: op(unquote(name), [of(x)])
  end

  for name <- ~w(add subtract multiply divide floor_divide remainder power maximum minimum arctan2 equal not_equal less
                 less_equal greater greater_equal logical_and logical_or bitwise_and bitwise_or bitwise_xor left_shift
                 right_shift matmul)a do
    @doc "As `mlx_#{name}`."
    @spec unquote(name)(operand, operand) :: Tensor.t()
    def unquote(name)(a, b), do: op(unquote(name), pair(a, b))
  end

  @doc "`a` where `condition` is not zero, and `b` elsewhere."
  @spec where(operand, operand, operand) :: Tensor.t()
  def where(condition, a, b), do: op(:where, [of(condition) | pair(a, b)])

  @doc "Converts the elements. Floats become integers by truncation."
  @spec astype(operand, Type.t()) :: Tensor.t()
  def astype(x, type), do: op(:astype, [of(x, type)], [type])

  defp pair(%Tensor{} = a, b), do: [a, of(b, a.type)]
  defp pair(a, %Tensor{} = b), do: [of(a, b.type), b]
  defp pair(a, b), do: [of(a), of(b)]

  ## Along axes

  for name <- ~w(sum prod mean max min all any logsumexp)a do
    @doc "Reduces over the option `:axes`, or over every axis. `keep_axes: true` leaves them with an extent of 1."
    @spec unquote(name)(operand, axes: [integer], keep_axes: boolean) :: Tensor.t()
    def unquote(name)(x, options \\ []), do: reduce(unquote(name), of(x), options)
  end

  defp reduce(name, x, options) do
    options = Keyword.validate!(options, axes: axes(x), keep_axes: false)
    op(name, [x], [options[:axes], options[:keep_axes]])
  end

  for name <- ~w(argmax argmin sort argsort softmax cumsum)a do
    @doc "As `mlx_#{name}_axis`."
    @spec unquote(name)(Tensor.t(), integer) :: Tensor.t()
    def unquote(name)(x, axis \\ -1), do: op(unquote(name), [of(x)], [axis])
  end

  @doc "Sums products over each pair of an axis of `a` and an axis of `b`."
  @spec tensordot(Tensor.t(), Tensor.t(), [integer], [integer]) :: Tensor.t()
  def tensordot(a, b, axes_a, axes_b), do: op(:tensordot, pair(a, b), [axes_a, axes_b])

  ## Shapes

  @doc "The same elements in another shape, one of whose extents may be -1."
  @spec reshape(operand, tuple) :: Tensor.t()
  def reshape(x, shape), do: op(:reshape, [of(x)], [shape])

  @doc "Repeats along new leading axes, and along those of extent 1."
  @spec broadcast_to(operand, tuple) :: Tensor.t()
  def broadcast_to(x, shape), do: op(:broadcast_to, [of(x)], [shape])

  @doc "Puts the axes in the given order, or reverses them."
  @spec transpose(Tensor.t(), [integer] | nil) :: Tensor.t()
  def transpose(x, order \\ nil), do: op(:transpose, [of(x)], [order || Enum.reverse(axes(x))])

  @doc "Removes axes of extent 1."
  @spec squeeze(Tensor.t(), [integer]) :: Tensor.t()
  def squeeze(x, axes), do: op(:squeeze, [of(x)], [axes])

  @doc "Inserts axes of extent 1."
  @spec expand_dims(operand, [integer]) :: Tensor.t()
  def expand_dims(x, axes), do: op(:expand_dims, [of(x)], [axes])

  @doc "Joins tensors along an axis that they have."
  @spec concatenate([Tensor.t()], integer) :: Tensor.t()
  def concatenate(tensors, axis \\ 0), do: list_op(:concatenate, Enum.map(tensors, &of/1), [axis])

  @doc "Joins tensors along a new axis."
  @spec stack([operand], integer) :: Tensor.t()
  def stack(tensors, axis \\ 0), do: list_op(:stack, Enum.map(tensors, &of/1), [axis])

  @doc "Surrounds `x` with `value`. `widths` has a `{before, after}` for each axis."
  @spec pad(Tensor.t(), operand, [{non_neg_integer, non_neg_integer}]) :: Tensor.t()
  def pad(x, value, widths) do
    {low, high} = Enum.unzip(widths)
    op(:pad, pair(x, value), [axes(x), low, high])
  end

  defp axes(x), do: Enum.to_list(0..(tuple_size(of(x).shape) - 1)//1)

  ## Indexing. An index out of range is an error, raised at evaluation.

  @doc "A start, a stop and a stride for each axis, with Python's meaning."
  @spec slice(Tensor.t(), [integer], [integer], [integer] | nil) :: Tensor.t()
  def slice(x, starts, stops, strides \\ nil),
    do: op(:slice, [of(x)], [starts, stops, strides || Enum.map(axes(x), fn _ -> 1 end)])

  @doc "The block of the given shape at `starts`, which has an integer or a scalar tensor for each axis."
  @spec slice_at(Tensor.t(), [operand], tuple) :: Tensor.t()
  def slice_at(x, starts, shape), do: op(:slice_dynamic, [of(x), stack(starts)], [axes(x), shape])

  @doc "`x` with the block at `starts` replaced by `update`."
  @spec put_slice(Tensor.t(), [operand], Tensor.t()) :: Tensor.t()
  def put_slice(x, starts, update), do: op(:slice_update_dynamic, pair(x, update) ++ [stack(starts)], [axes(x)])

  @doc "The slices at `indices` along an axis."
  @spec take(Tensor.t(), operand, integer) :: Tensor.t()
  def take(x, indices, axis \\ 0), do: op(:take, [of(x), of(indices)], [axis])

  @doc "An element for each of `indices`, which has as many axes as `x`."
  @spec take_along_axis(Tensor.t(), Tensor.t(), integer) :: Tensor.t()
  def take_along_axis(x, indices, axis), do: op(:take_along_axis, [of(x), of(indices)], [axis])
end
