defmodule Braze.Graph do
  @moduledoc """
  A function of tensors with fixed shapes and types, recorded once on placeholders. `Braze.compile/1`, `Braze.grad/1`
  and control flow are built on it, and so can be a compiler for Nx, which has its own cache.

      iex> graph = Braze.Graph.trace([Braze.template({2}, :f32)], fn x -> Braze.Ops.multiply(x, x) end)
      iex> graph |> Braze.Graph.call([Braze.tensor([3.0, 4.0])]) |> Braze.to_list()
      [9.0, 16.0]
  """

  alias Braze.{Memory, Native, Tensor, Tree}

  # `traces` are the enclosing ones, whose placeholders the function has captured.
  defstruct [:closure, :compiled, :result, :traces]

  @type t :: %__MODULE__{closure: reference, compiled: reference, result: Braze.tree(), traces: [integer]}

  @doc """
  Applies `fun` to `arguments`, with a placeholder for each of their tensors or templates, and records what it returns.
  It may spread its work over other processes.
  """
  @spec trace([Braze.tree()], function) :: t
  def trace(arguments, fun) do
    id = System.unique_integer([:monotonic])
    {tensors, templates} = Tree.flatten(arguments)
    placeholders = for x <- tensors, do: %{Tensor.op(:placeholder, [], [x.shape, x.type]) | traces: [id]}
    {outputs, result} = fun |> apply(Tree.fill(templates, placeholders)) |> Tree.flatten()
    closure = Native.ok!(Native.closure(Tensor.refs(placeholders), Tensor.refs(outputs)))
    compiled = Native.ok!(Native.compile(closure))
    %__MODULE__{closure: closure, compiled: compiled, result: result, traces: Tensor.traces(outputs) -- [id]}
  end

  @doc """
  Calls the graph on the tensors of its arguments, in order. If they have values, so has the result: it is computed at
  once. Inside another trace, the call becomes part of that.
  """
  @spec call(t, [Braze.operand()]) :: Braze.tree()
  def call(%__MODULE__{} = graph, operands) do
    tensors = Enum.map(operands, &Tensor.of/1)
    inputs = Tensor.refs(tensors)

    case Tensor.traces([graph | tensors]) do
      [] -> Memory.watch(fn -> Native.run(graph.compiled, inputs) end) |> fill(graph.result, [])
      traces -> Native.call(graph.closure, inputs) |> Native.ok!() |> fill(graph.result, traces)
    end
  end

  @doc """
  The gradient of `outputs` with respect to each placeholder in the tree `placeholders`, as a tree like it.
  `cotangents` weighs the outputs. Without them, each must be a scalar.
  """
  @spec gradients([Tensor.t()], Braze.tree(), [Tensor.t()] | nil) :: Braze.tree()
  def gradients(outputs, placeholders, cotangents \\ nil) do
    {inputs, templates} = Tree.flatten(placeholders)

    Native.gradients(Tensor.refs(outputs), Tensor.refs(inputs), cotangents && Tensor.refs(cotangents))
    |> Native.ok!()
    |> fill(templates, Tensor.traces(outputs ++ inputs ++ (cotangents || [])))
  end

  @doc false
  @spec fill([Native.tensor()], Braze.tree(), [integer]) :: Braze.tree()
  def fill(results, templates, traces), do: Tree.fill(templates, Enum.map(results, &Tensor.new(&1, traces)))
end
