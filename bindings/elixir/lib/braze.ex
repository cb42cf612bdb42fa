defmodule Braze do
  @moduledoc """
  Lazy tensors, compiled functions, gradients and control flow. The ops are in `Braze.Ops` and `Braze.Random`.

      iex> both = Braze.compile(fn a, b -> {Braze.Ops.add(a, b), Braze.Ops.multiply(a, b)} end)
      iex> {sum, product} = both.(Braze.tensor([1, 2]), Braze.tensor([3, 4]))
      iex> {Braze.to_list(sum), Braze.to_list(product)}
      {[4, 6], [3, 8]}
  """

  alias Braze.{Control, Memory, Native, Tensor, Transforms, Tree, Type}

  @type operand :: Tensor.t() | Type.value()

  @typedoc """
  A tensor, or tuples, lists, maps and structs of them to any depth. A number in a tree becomes a scalar tensor. Any
  other term passes through as it is.
  """
  @type tree :: term

  ## Values

  @doc """
  A tensor from a value or from nested lists. Without a `type` it is `:bool`, `:f32`, or the first of `:s32`, `:s64`
  and `:u64` that holds the integers.

      iex> inspect(Braze.tensor([[1, 2], [3, 4]], :f16))
      "#Braze.Tensor<f16{2, 2} [[1.0, 2.0], [3.0, 4.0]]>"
  """
  @spec tensor(Type.value() | list, Type.t() | nil) :: Tensor.t()
  def tensor(data, type \\ nil) do
    values = List.flatten([data])
    Tensor.from_values(values, List.to_tuple(extents(data)), type || Type.infer(values))
  end

  defp extents([]), do: [0]

  defp extents([first | rest] = rows) do
    inner = extents(first)
    Enum.all?(rest, &(extents(&1) == inner)) or Native.expected!("rows of one shape", rows)
    [length(rows) | inner]
  end

  defp extents(_value), do: []

  @doc "A tensor from its elements, in row-major and native byte order. It shares a binary of over 64 KiB if it can."
  @spec from_binary(binary, tuple, Type.t()) :: Tensor.t()
  # braze takes every bool to be 0 or 1.
  def from_binary(binary, shape, :bool), do: Braze.Ops.astype(from_binary(binary, shape, :u8), :bool)
  def from_binary(binary, shape, type), do: Tensor.from_binary(binary, shape, type)

  @doc "Describes an argument for `Braze.Graph.trace/2`."
  @spec template(tuple, Type.t()) :: Tensor.t()
  def template(shape, type), do: %Tensor{shape: shape, type: type}

  @doc "Evaluates the tensor, and gives a binary that shares its memory. Only a strided view is copied."
  @spec to_binary(Tensor.t()) :: binary
  def to_binary(tensor), do: Memory.watch(fn -> Native.to_binary(concrete(tensor)) end)

  @doc "Evaluates the tensor, and gives nested lists, or the bare value of a scalar."
  @spec to_list(Tensor.t()) :: Type.value() | list
  def to_list(%Tensor{type: type} = tensor) when type in [:f16, :bf16, :f32],
    do: to_list(Braze.Ops.astype(eval(tensor), :f64))

  def to_list(tensor), do: tensor |> to_binary() |> Type.decode(tensor.type) |> nest(Tuple.to_list(tensor.shape))

  defp nest([value], []), do: value
  defp nest(values, [_]), do: values
  defp nest([], [0 | _]), do: []
  defp nest([], [rows | inner]), do: List.duplicate(nest([], inner), rows)
  defp nest(values, [_ | inner]), do: values |> Enum.chunk_every(Enum.product(inner)) |> Enum.map(&nest(&1, inner))

  @doc "Computes every tensor in the tree together, on a dirty scheduler, and gives the tree back."
  @spec eval(tree) :: tree
  def eval(tree) do
    {tensors, _} = Tree.flatten(tree)
    Memory.watch(fn -> Native.eval(Enum.map(tensors, &concrete/1)) end)
    tree
  end

  defp concrete(%Tensor{traces: [], ref: ref}), do: ref
  defp concrete(%Tensor{} = x), do: raise(Braze.Error, "#{inspect(x)} has no value: it depends on a traced argument")
  defp concrete(other), do: Native.expected!("a tensor", other)

  ## Transforms

  @doc """
  A function like `fun`, whose arguments and result are trees, and which computes its result at once.

  `fun` runs on placeholders, once for each structure, shapes and types of the arguments. The 64 most recently used
  traces are kept, and are shared by every process that has the compiled function.
  """
  @spec compile(function) :: function
  defdelegate compile(fun), to: Transforms

  @doc """
  A compiled function that gives the gradient of `fun` with respect to its first argument, as a tree like that
  argument. `fun` returns a scalar, or a pair of a scalar and any other tree.

      iex> slope = Braze.grad(fn x -> Braze.Ops.power(x, 3) end)
      iex> {Braze.to_list(slope.(2.0)), Braze.to_list(Braze.grad(slope).(2.0))}
      {12.0, 12.0}
  """
  @spec grad(function) :: function
  defdelegate grad(fun), to: Transforms

  @doc "As `grad/1`, but the function gives `{what fun returns, gradient}`."
  @spec value_and_grad(function) :: function
  defdelegate value_and_grad(fun), to: Transforms

  ## Control flow

  @doc """
  `on_true.(operands)` if the scalar `predicate` is not zero, and otherwise `on_false.(operands)`. Both are traced, and
  must give trees with the same shapes and types. Work that does not depend on `operands` is done either way.

      iex> Braze.cond(Braze.Ops.less(-3, 0), -3, &Braze.Ops.negative/1, & &1) |> Braze.to_list()
      3
  """
  @spec cond(operand, tree, (tree -> tree), (tree -> tree)) :: tree
  defdelegate cond(predicate, operands, on_true, on_false), to: Control, as: :branch

  @doc """
  Replaces `state` with `body.(state)` while `test.(state)` gives a scalar that is not zero. The state keeps its shapes
  and types. There is no gradient.

      iex> Braze.while_loop(1, &Braze.Ops.less(&1, 100), &Braze.Ops.multiply(&1, 2)) |> Braze.to_list()
      128
  """
  @spec while_loop(tree, (tree -> operand), (tree -> tree)) :: tree
  defdelegate while_loop(state, test, body), to: Control

  @doc """
  Steps along the first axis of the tensors in `xs`. `body.(state, x)` gives `{next state, y}`, and the result is
  `{final state, each y stacked}`. `reverse: true` starts from the end. `:length` is needed if `xs` has no tensors.

      iex> {total, before} = Braze.scan(0, Braze.tensor([1, 2, 3]), fn sum, x -> {Braze.Ops.add(sum, x), sum} end)
      iex> {Braze.to_list(total), Braze.to_list(before)}
      {6, [0, 1, 3]}
  """
  @spec scan(tree, tree, (tree, tree -> {tree, tree}), length: non_neg_integer, reverse: boolean) :: {tree, tree}
  defdelegate scan(state, xs, body, options \\ []), to: Control
end
