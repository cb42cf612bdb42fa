defmodule Braze.TensorTest do
  use Braze.Case, async: true

  doctest Braze

  test "every type keeps its extreme values" do
    for {type, data} <- [
          bool: [true, false],
          u8: [0, 255],
          u16: [0, 65_535],
          u32: [0, 2 ** 32 - 1],
          u64: [0, 2 ** 64 - 1],
          s8: [-128, 127],
          s16: [-32_768, 32_767],
          s32: [-(2 ** 31), 2 ** 31 - 1],
          s64: [-(2 ** 63), 2 ** 63 - 1],
          f16: [-65_504.0, 2.0 ** -24],
          bf16: [-(2.0 ** 127), 1.0078125],
          f32: [-(2.0 ** 127), 2.0 ** -149],
          f64: [-1.7976931348623157e308, 5.0e-324]
        ] do
      x = tensor(data, type)
      assert {x.type, x.shape, to_list(x)} === {type, {2}, data}
      assert x |> Braze.to_binary() |> Braze.from_binary({2}, type) |> to_list() === data
    end
  end

  test "atoms stand for floats that are not finite" do
    for type <- [:f16, :bf16, :f32, :f64] do
      assert to_list(tensor([:nan, :infinity, :neg_infinity, 1], type)) === [:nan, :infinity, :neg_infinity, 1.0]
    end

    assert to_list(Ops.divide(tensor([1, -1, 0]), 0)) == [:infinity, :neg_infinity, :nan]
    assert values({tensor(1.0e6, :f16), tensor(-1.0e300, :f32)}) == {:infinity, :neg_infinity}
  end

  test "the type is inferred from the values" do
    for {data, type} <- [{true, :bool}, {[1], :s32}, {[2 ** 31], :s64}, {2 ** 63, :u64}, {[1, 2.5], :f32}, {[], :f32}] do
      assert tensor(data).type == type
    end
  end

  test "scalars and empty tensors keep their nesting" do
    for {data, shape} <- [{7, {}}, {[], {0}}, {[[], []], {2, 0}}, {[[[1], [2]]], {1, 2, 1}}] do
      assert {tensor(data).shape, to_list(tensor(data))} == {shape, data}
    end

    assert to_list(Braze.from_binary("", {0, 3}, :u8)) == []
  end

  test "binaries are row-major and native, even from a strided view" do
    x = Braze.from_binary(<<1::native-16, 2::native-16, 3::native-16, 4::native-16>>, {2, 2}, :s16)
    assert Braze.to_binary(Ops.transpose(x)) == <<1::native-16, 3::native-16, 2::native-16, 4::native-16>>
  end

  test "any byte but zero is true" do
    assert Braze.to_binary(Braze.from_binary(<<0, 1, 7>>, {3}, :bool)) == <<0, 1, 1>>
  end

  test "a large binary may start at any byte or bit" do
    data = for i <- 1..20_000, into: <<>>, do: <<i::native-64>>

    for offset <- [0, 3, 8, 64] do
      <<_::size(offset), part::binary>> = <<0::size(offset), data::binary>>
      assert part |> Braze.from_binary({20_000}, :s64) |> Ops.sum() |> to_list() == 200_010_000
    end
  end

  test "appending to a shared binary leaves the tensor alone" do
    growing = Enum.reduce(1..100_000, <<>>, fn _, bytes -> <<bytes::binary, 1>> end)
    x = Braze.from_binary(growing, {100_000}, :u8)
    assert byte_size(<<growing::binary, :binary.copy(<<9>>, 5_000_000)::binary>>) == 5_100_000
    :erlang.garbage_collect()
    assert to_list(Ops.sum(x)) == 100_000
  end

  test "an update never writes to a binary that was given or taken" do
    given = :binary.copy(<<1>>, 100_000)
    update = &(&1 |> Ops.put_slice([0], tensor([9], :u8)) |> Ops.sum())

    {taken, sums} =
      Task.await(
        Task.async(fn ->
          {x, y} = {Braze.from_binary(given, {100_000}, :u8), Ops.add(Ops.full({100_000}, 0, :u8), 1)}
          {Braze.to_binary(y), [update.(x), update.(y)]}
        end)
      )

    assert values(sums) == [100_008, 100_008]
    assert {given, taken} == {:binary.copy(<<1>>, 100_000), :binary.copy(<<1>>, 100_000)}
  end

  test "bad data names what was wrong" do
    for {make, message} <- [
          {fn -> tensor([[1], [2, 3]]) end, "expected rows of one shape, got: [[1], [2, 3]]"},
          {fn -> tensor([256], :u8) end, "expected a value of type :u8, got: 256"},
          {fn -> tensor([1.5], :s32) end, "expected a value of type :s32, got: 1.5"},
          {fn -> Braze.from_binary("abc", {1}, :f32) end, ~r/as many bytes as .* got: 3/},
          {fn -> Braze.from_binary("abcd", {1}, :float) end, "expected a type such as :f32, got: :float"},
          {fn -> Braze.from_binary([1], {1}, :u8) end, "expected a binary, got: [1]"},
          {fn -> Braze.to_binary(:x) end, "expected a tensor, got: :x"}
        ] do
      assert_raise ArgumentError, message, make
    end
  end

  test "inspecting computes only a small tensor, and never raises" do
    assert inspect(tensor([104, 105])) == "#Braze.Tensor<s32{2} [104, 105]>"
    assert inspect(Ops.exp(Ops.full({2 ** 24, 2 ** 24}, 1.0))) == "#Braze.Tensor<f32{16777216, 16777216} ...>"
    assert inspect(Ops.take(tensor([1]), 5)) =~ ~r/^#Braze.Tensor<s32{} failed: .*5/
  end
end
