defmodule Braze.Tree do
  @moduledoc false
  # Tuples, lists, maps and structs with tensors in them. Numbers count as tensors, and any other term is structure.

  alias Braze.Tensor

  @type t :: term

  # The tensors in order, and the tree with a template in the place of each.
  @spec flatten(t) :: {[Tensor.t()], t}
  def flatten(tree) do
    {templates, tensors} =
      map_reduce(tree, [], fn leaf, tensors ->
        tensor = Tensor.of(leaf)
        {%Tensor{shape: tensor.shape, type: tensor.type}, [tensor | tensors]}
      end)

    {Enum.reverse(tensors), templates}
  end

  @spec fill(t, [Tensor.t()]) :: t
  def fill(templates, tensors) do
    {tree, []} = map_reduce(templates, tensors, fn _, [tensor | rest] -> {tensor, rest} end)
    tree
  end

  @spec map(t, (Tensor.t() | number -> term)) :: t
  def map(tree, fun), do: tree |> map_reduce(nil, &{fun.(&1), &2}) |> elem(0)

  defp map_reduce(leaf, acc, fun) when is_struct(leaf, Tensor) or is_number(leaf), do: fun.(leaf, acc)

  defp map_reduce([head | tail], acc, fun) do
    {head, acc} = map_reduce(head, acc, fun)
    {tail, acc} = map_reduce(tail, acc, fun)
    {[head | tail], acc}
  end

  defp map_reduce(tuple, acc, fun) when is_tuple(tuple) do
    {items, acc} = map_reduce(Tuple.to_list(tuple), acc, fun)
    {List.to_tuple(items), acc}
  end

  # Equal maps need not list their keys in one order.
  defp map_reduce(map, acc, fun) when is_map(map) do
    {keys, values} = map |> Map.to_list() |> List.keysort(0) |> Enum.unzip()
    {values, acc} = map_reduce(values, acc, fun)
    {keys |> Enum.zip(values) |> Map.new(), acc}
  end

  defp map_reduce(other, acc, _), do: {other, acc}
end
