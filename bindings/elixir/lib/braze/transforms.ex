defmodule Braze.Transforms do
  @moduledoc false
  # `Braze` documents these.

  alias Braze.{Graph, Native, Tensor, Tree}

  @max_arity 16

  @spec compile(function) :: function
  def compile(fun), do: cached(fun, &apply(fun, &1))

  @spec grad(function) :: function
  def grad(fun), do: cached(fun, &elem(differentiate(fun, &1), 1))

  @spec value_and_grad(function) :: function
  def value_and_grad(fun), do: cached(fun, &differentiate(fun, &1))

  # The arguments are this trace's own placeholders, whatever the caller gave, so gradients nest and compose.
  defp differentiate(_, []), do: raise(ArgumentError, "a function without arguments has no gradient")

  defp differentiate(fun, [first | _] = arguments) do
    value = apply(fun, arguments)
    {value, Graph.gradients([loss(value)], first)}
  end

  defp loss({loss, _other}) when not is_tuple(loss), do: loss(loss)
  defp loss(%Tensor{shape: {}} = loss), do: loss
  defp loss(constant) when is_number(constant), do: Tensor.of(constant, :f32)
  defp loss(other), do: Native.expected!("the function to give a scalar, or a pair that starts with one", other)

  # A function of the same arity as `fun`, which traces `body` once for each kind of argument list.
  defp cached(fun, body) do
    cache = Native.cache_new()

    like(fun, fn arguments ->
      {tensors, key} = Tree.flatten(arguments)
      cache |> graph_for(key, body) |> Graph.call(tensors)
    end)
  end

  defp graph_for(cache, key, body) do
    case Native.ok!(Native.cache_get(cache, key)) do
      [graph] -> graph
      [] -> Native.ok!(Native.cache_put(cache, key, Graph.trace([key], body)))
    end
  end

  for arity <- 0..@max_arity, arguments = Macro.generate_arguments(arity, __MODULE__) do
    defp like(fun, take_list) when is_function(fun, unquote(arity)),
      do: fn unquote_splicing(arguments) -> take_list.(unquote(arguments)) end
  end

  defp like(other, _), do: Native.expected!("a function of at most #{@max_arity} arguments", other)
end
