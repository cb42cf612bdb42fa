defmodule Braze.Tensor do
  @moduledoc """
  An immutable, lazy array, which any process of this node may use. Its `shape` and `type` are public.

  A tensor without an array is a *template*, which only describes one.
  """

  require Braze.Type
  alias Braze.{Native, Type}

  # `traces` is the ordered set of the traces on whose placeholders the tensor depends. With none, it has a value.
  defstruct [:ref, :shape, :type, traces: []]

  @type t :: %__MODULE__{ref: reference | nil, shape: tuple, type: Type.t(), traces: [integer]}

  # A list this long may keep a normal scheduler for a good part of a millisecond.
  @long_list 256

  @doc false
  @spec new(Native.tensor(), [integer]) :: t
  def new({ref, extents, type}, traces),
    do: %__MODULE__{ref: ref, shape: List.to_tuple(extents), type: type, traces: traces}

  @doc false
  @spec traces([%{traces: [integer]}]) :: [integer]
  def traces(sources), do: Enum.reduce(sources, [], &:ordsets.union(&1.traces, &2))

  @doc false
  @spec refs([t]) :: [reference]
  def refs(tensors), do: Enum.map(tensors, &of(&1).ref)

  @doc false
  # Builds a row of c_src/ops.c, from its tensors and then its other arguments.
  @spec op(atom, [t], [term]) :: t
  def op(name, tensors, options \\ []) do
    Native.op(name, List.to_tuple(refs(tensors) ++ options)) |> Native.ok!() |> new(traces(tensors))
  end

  @doc false
  # The same for a row that takes its tensors as one list.
  @spec list_op(atom, [t], [term]) :: t
  def list_op(name, tensors, options) do
    build = if length(tensors) < @long_list, do: &Native.op/2, else: &Native.long_op/2
    build.(name, List.to_tuple([refs(tensors) | options])) |> Native.ok!() |> new(traces(tensors))
  end

  @doc false
  # A tensor as it is, or a single value as a scalar, of the type `wanted` if that can hold it.
  @spec of(t | Type.value(), Type.t() | nil) :: t
  def of(term, wanted \\ nil)
  def of(%__MODULE__{} = tensor, _), do: tensor

  def of(value, wanted) when is_integer(value) or is_boolean(value) or Type.is_real(value),
    do: from_values([value], {}, Type.infer([value], wanted))

  def of(other, _), do: Native.expected!("a tensor or a number", other)

  @doc false
  @spec from_values([Type.value()], tuple, Type.t()) :: t
  def from_values(values, shape, type) do
    carrier = Type.carrier(values, type)
    tensor = for(value <- values, into: <<>>, do: Type.encode(value, carrier)) |> from_binary(shape, carrier)
    if carrier == type, do: tensor, else: op(:astype, [tensor], [type])
  end

  @doc false
  # A small binary is copied, which costs less than a trip to a dirty scheduler.
  @spec from_binary(binary, tuple, Type.t()) :: t
  def from_binary(binary, shape, type) do
    make = if is_binary(binary) and byte_size(binary) > 65_536, do: &Native.adopt_binary/3, else: &Native.copy_binary/3
    make.(binary, shape, type) |> Native.ok!() |> new([])
  end

  defimpl Inspect do
    import Inspect.Algebra

    def inspect(tensor, options) do
      concat(["#Braze.Tensor<#{tensor.type}", to_doc(tensor.shape, options), values(tensor, options), ">"])
    end

    defp values(%{ref: nil}, _), do: ""
    defp values(%{traces: [_ | _]}, _), do: " traced"

    # Logs inspect their arguments, so a large tensor is not computed for them.
    defp values(tensor, options) do
      size = tensor.shape |> Tuple.to_list() |> Enum.map(&max(&1, 1)) |> Enum.product()

      if size > options.limit,
        do: " ...",
        else: concat(" ", to_doc(Braze.to_list(tensor), %{options | charlists: :as_lists}))
    rescue
      error in [Braze.Error, ArgumentError] -> " failed: " <> error.message
    end
  end
end
