defmodule Braze.Type do
  @moduledoc "Element types, under Nx's short names, and their values in native byte order."

  import Bitwise
  alias Braze.Native

  @type t :: :bool | :u8 | :u16 | :u32 | :u64 | :s8 | :s16 | :s32 | :s64 | :f16 | :bf16 | :f32 | :f64

  @typedoc "The VM has no floats that are not finite, so atoms stand for them."
  @type value :: number | boolean | :nan | :infinity | :neg_infinity

  @integers Map.new(
              for {prefix, sign} <- [u: :unsigned, s: :signed], bits <- [8, 16, 32, 64] do
                low = if sign == :signed, do: -(1 <<< (bits - 1)), else: 0
                {:"#{prefix}#{bits}", {bits, low, low + (1 <<< bits) - 1}}
              end
            )

  @float_bits %{f16: 16, f32: 32, f64: 64}
  @not_finite %{nan: 0x7FF8 <<< 48, infinity: 0x7FF0 <<< 48, neg_infinity: 0xFFF0 <<< 48}

  @doc false
  defguard is_real(term) when is_float(term) or is_map_key(@not_finite, term)

  @doc false
  @spec float?(term) :: boolean
  def float?(type), do: type in [:f16, :bf16, :f32, :f64]

  @doc false
  # The type for these values: `wanted` if it can hold them, and otherwise the default for their kind.
  @spec infer([value], t | nil) :: t
  def infer(values, wanted \\ nil) do
    cond do
      values != [] and Enum.all?(values, &is_boolean/1) -> :bool
      float?(wanted) -> wanted
      values == [] or Enum.any?(values, &is_real(&1)) -> :f32
      true -> Enum.find([wanted, :s32, :s64], :u64, fn type -> Enum.all?(values, &fits?(&1, type)) end)
    end
  end

  defp fits?(value, type) do
    case @integers do
      %{^type => {_, low, high}} -> is_integer(value) and value >= low and value <= high
      _ -> false
    end
  end

  @doc false
  # The type in which `encode/2` can write these values, for braze to convert.
  @spec carrier([value], t) :: t
  def carrier(values, type) do
    if type == :bf16 or (float?(type) and Enum.any?(values, &is_map_key(@not_finite, &1))), do: :f64, else: type
  end

  @doc false
  @spec encode(value, t) :: binary
  def encode(value, :bool) when is_boolean(value), do: if(value, do: <<1>>, else: <<0>>)
  def encode(value, :f64) when is_map_key(@not_finite, value), do: <<@not_finite[value]::native-64>>

  def encode(value, type) when is_number(value) and is_map_key(@float_bits, type),
    do: <<value::float-native-size(Map.fetch!(@float_bits, type))>>

  def encode(value, type) do
    fits?(value, type) or Native.expected!("a value of type #{inspect(type)}", value)
    {bits, _, _} = @integers[type]
    <<value::native-size(bits)>>
  end

  @doc false
  # Of the floats, only :f64 is read, since every other converts to it exactly.
  @spec decode(binary, t) :: [value]
  def decode(binary, :bool), do: for(<<byte <- binary>>, do: byte != 0)
  def decode(binary, :f64), do: for(<<bits::native-64 <- binary>>, do: to_float(<<bits::64>>))

  def decode(binary, type) do
    case @integers[type] do
      {bits, 0, _} -> for <<value::native-size(bits) <- binary>>, do: value
      {bits, _, _} -> for <<value::signed-native-size(bits) <- binary>>, do: value
    end
  end

  defp to_float(<<value::float>>), do: value
  defp to_float(<<0::1, _::11, 0::52>>), do: :infinity
  defp to_float(<<1::1, _::11, 0::52>>), do: :neg_infinity
  defp to_float(_), do: :nan
end
