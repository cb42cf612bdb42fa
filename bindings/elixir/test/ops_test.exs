defmodule Braze.OpsTest do
  use Braze.Case, async: true

  doctest Ops

  test "float functions match the VM's" do
    renamed = [arcsin: &:math.asin/1, arccos: &:math.acos/1, arctan: &:math.atan/1, abs: &abs/1, negative: &-/1]

    same =
      for name <- ~w(sqrt floor ceil exp log erf sin cos tan sinh cosh tanh)a, do: {name, &apply(:math, name, [&1])}

    derived = [
      sign: fn _ -> 1 end,
      square: &(&1 * &1),
      rsqrt: &(&1 ** -0.5),
      round: &round/1,
      expm1: &(:math.exp(&1) - 1),
      log1p: &:math.log(&1 + 1),
      sigmoid: &(1 / (1 + :math.exp(-&1))),
      stop_gradient: & &1
    ]

    for {name, exact} <- renamed ++ same ++ derived do
      assert_close(apply(Ops, name, [tensor([0.25, 0.75])]), [exact.(0.25), exact.(0.75)])
    end

    assert_close(Ops.erfinv(:math.erf(0.5)), 0.5)
    assert_close(Ops.arctan2(1, -2), :math.atan2(1, -2))
  end

  test "ops give the values worked out by hand" do
    {a, b} = {tensor([6, 2, 0]), tensor([4, 2, 3])}
    m = tensor([[1, 5, 3], [4, 2, 6]])
    odd = tensor([1, :nan, :infinity])

    for {name, arguments, expected} <- [
          {:add, [a, b], [10, 4, 3]},
          {:subtract, [a, b], [2, 0, -3]},
          {:multiply, [a, b], [24, 4, 0]},
          {:divide, [a, b], [1.5, 1.0, 0.0]},
          {:floor_divide, [a, b], [1, 1, 0]},
          {:floor_divide, [tensor([-7, 7]), tensor([2, -2])], [-4, -4]},
          {:remainder, [a, b], [2, 0, 0]},
          {:power, [a, b], [1296, 4, 0]},
          {:maximum, [a, b], [6, 2, 3]},
          {:minimum, [a, b], [4, 2, 0]},
          {:equal, [a, b], [false, true, false]},
          {:not_equal, [a, b], [true, false, true]},
          {:less, [a, b], [false, false, true]},
          {:less_equal, [a, b], [false, true, true]},
          {:greater, [a, b], [true, false, false]},
          {:greater_equal, [a, b], [true, true, false]},
          {:logical_and, [a, b], [true, true, false]},
          {:logical_or, [a, b], [true, true, true]},
          {:logical_not, [a], [false, false, true]},
          {:bitwise_and, [a, b], [4, 2, 0]},
          {:bitwise_or, [a, b], [6, 2, 3]},
          {:bitwise_xor, [a, b], [2, 0, 3]},
          {:bitwise_invert, [a], [-7, -3, -1]},
          {:left_shift, [a, b], [96, 8, 0]},
          {:right_shift, [a, 1], [3, 1, 0]},
          {:isnan, [odd], [false, true, false]},
          {:isinf, [odd], [false, false, true]},
          {:where, [a, b, -1], [4, 2, -1]},
          {:astype, [tensor([1.9, -1.9]), :s8], [1, -1]},
          {:full, [{2, 1}, 7], [[7], [7]]},
          {:arange, [3, :f32], [0.0, 1.0, 2.0]},
          {:sum, [m], 21},
          {:sum, [m, [axes: [0], keep_axes: true]], [[5, 7, 9]]},
          {:prod, [m, [axes: [-1]]], [15, 48]},
          {:mean, [m], 3.5},
          {:max, [m], 6},
          {:min, [m], 1},
          {:all, [a], false},
          {:any, [a], true},
          {:logsumexp, [tensor([2, :neg_infinity])], 2.0},
          {:argmax, [m], [1, 2]},
          {:argmax, [odd], 1},
          {:argmin, [m, 0], [0, 1, 0]},
          {:sort, [a], [0, 2, 6]},
          {:argsort, [b], [1, 2, 0]},
          {:softmax, [tensor([3.0, 3.0])], [0.5, 0.5]},
          {:cumsum, [m, 0], [[1, 5, 3], [5, 7, 9]]},
          {:matmul, [Ops.astype(m, :f32), b], [23.0, 38.0]},
          {:tensordot, [m, b, [1], [0]], [23, 38]},
          {:reshape, [m, {-1, 2}], [[1, 5], [3, 4], [2, 6]]},
          {:broadcast_to, [a, {2, 3}], [[6, 2, 0], [6, 2, 0]]},
          {:transpose, [m], [[1, 4], [5, 2], [3, 6]]},
          {:squeeze, [tensor([[1], [2]]), [1]], [1, 2]},
          {:expand_dims, [a, [1]], [[6], [2], [0]]},
          {:concatenate, [[a, b]], [6, 2, 0, 4, 2, 3]},
          {:stack, [[a, b], 1], [[6, 4], [2, 2], [0, 3]]},
          {:stack, [Enum.to_list(1..1000)], Enum.to_list(1..1000)},
          {:pad, [a, 9, [{1, 2}]], [9, 6, 2, 0, 9, 9]},
          {:slice, [m, [1, 0], [2, 2]], [[4, 2]]},
          {:slice, [a, [2], [-4], [-1]], [0, 2, 6]},
          {:slice_at, [m, [0, tensor(1)], {2, 2}], [[5, 3], [2, 6]]},
          {:put_slice, [m, [tensor(1), 1], tensor([[0, 0]])], [[1, 5, 3], [4, 0, 0]]},
          {:take, [m, tensor([2, 0]), 1], [[3, 1], [6, 4]]},
          {:take_along_axis, [m, tensor([[2], [0]]), 1], [[3], [4]]}
        ] do
      assert {name, to_list(apply(Ops, name, arguments))} === {name, expected}
    end
  end

  test "a number takes the type of its neighbour if that can hold it" do
    for {type, number, result} <- [
          {:u8, 1, :u8},
          {:u8, 300, :s32},
          {:u8, 0.5, :f32},
          {:bf16, 0.5, :bf16},
          {:f16, :infinity, :f16},
          {:bool, 2, :s32}
        ] do
      x = Ops.astype(tensor([1]), type)
      assert {Ops.add(x, number).type, Ops.add(number, x).type} == {result, result}
    end

    assert to_list(Ops.multiply(tensor(1, :f64), 0.1)) == 0.1
  end

  test "errors name the op and the value" do
    assert_raise Braze.Error, ~r/^\[add\] .*\(2\).*\(3\)[^:]*$/, fn -> Ops.add(tensor([1, 2]), tensor([1, 2, 3])) end
    assert_raise ArgumentError, "expected a tensor or a number, got: \"1\"", fn -> Ops.exp("1") end
    assert_raise ArgumentError, "expected a 32-bit integer, got: :last", fn -> Ops.sort(tensor([1]), :last) end
    assert_raise ArgumentError, ~r/unknown keys \[:axis\]/, fn -> Ops.sum(tensor([1]), axis: 0) end
  end

  test "a failure during evaluation is raised at every read" do
    x = Ops.take(tensor([1, 2]), 17)
    for read <- [&to_list/1, &Braze.eval([Ops.exp(&1)])], do: assert_raise(Braze.Error, ~r/17/, fn -> read.(x) end)
  end

  test "keys give MLX's draws" do
    key = Random.key(42)
    assert values(Random.split(key)) == [[2_465_931_498, 3_679_230_171], [255_383_827, 267_815_257]]
    assert_close(Random.uniform(key, {3}), [0.5741444, 0.1001582, 0.0594612])
    assert_close(Random.normal(key, {3}), [0.1869356, -1.2806503, -1.5593127])
    assert to_list(Random.categorical(key, Ops.full({6, 5}, 0.0))) == [1, 1, 1, 0, 2, 1]
    assert_raise ArgumentError, ~r/got: nil/, fn -> Random.normal(nil, {3}) end
  end
end
