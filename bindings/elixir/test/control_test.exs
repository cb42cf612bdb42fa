defmodule Braze.ControlTest do
  use Braze.Case, async: true

  describe "cond" do
    test "chooses at each call, and has the chosen branch's gradient" do
      f = Braze.value_and_grad(fn x, k -> Braze.cond(Ops.less(x, 0), x, &Ops.square/1, &Ops.multiply(&1, k)) end)
      assert values([f.(-3.0, 5.0), f.(3.0, 5.0)]) == [{9.0, -6.0}, {15.0, 5.0}]
    end

    test "does not run the other branch" do
      lookup = &Braze.cond(Ops.less(&1, 2), &1, fn i -> Ops.take(tensor([5, 6]), i) end, fn _ -> -1 end)
      assert values([lookup.(1), lookup.(17)]) == [6, -1]
    end

    test "needs branches of one structure" do
      assert_raise ArgumentError, ~r/%{a: .* got: %{b: /, fn -> Braze.cond(true, 1, &%{a: &1}, &%{b: &1}) end
    end
  end

  describe "while_loop" do
    test "counts Collatz steps, with a cond inside" do
      step = fn %{n: n, steps: steps} ->
        next = Braze.cond(Ops.remainder(n, 2), n, &Ops.add(Ops.multiply(&1, 3), 1), &Ops.floor_divide(&1, 2))
        %{n: next, steps: Ops.add(steps, 1)}
      end

      collatz =
        Braze.compile(&Braze.while_loop(%{n: &1, steps: 0}, fn state -> Ops.greater(state.n, 1) end, step).steps)

      assert values([collatz.(1), collatz.(6), collatz.(27)]) == [0, 8, 111]
    end

    test "may capture an argument, and take gradients in its body" do
      root =
        Braze.compile(fn target ->
          error = Braze.value_and_grad(&Ops.subtract(Ops.square(&1), target))
          far? = &Ops.greater(Ops.abs(elem(error.(&1), 0)), 1.0e-6)
          Braze.while_loop(1.0, far?, &Ops.subtract(&1, apply(Ops, :divide, Tuple.to_list(error.(&1)))))
        end)

      assert_close(root.(2.0), :math.sqrt(2))
    end

    test "keeps its state's types, and has no gradient" do
      assert_raise ArgumentError, ~r/s32.* got: .*f32/, fn -> Braze.while_loop(1, &Ops.less(&1, 9), &Ops.exp/1) end
      grow = fn x -> Braze.while_loop(x, &Ops.less(&1, 9), &Ops.exp/1) end
      assert_raise Braze.Error, ~r/while/, fn -> Braze.grad(grow).(1.0) end
    end
  end

  describe "scan" do
    test "takes trees, forwards or backwards" do
      xs = %{a: tensor([1, 2, 3]), b: tensor([[1, 0], [0, 1], [1, 1]])}
      step = fn {sum}, x -> {{Ops.add(sum, x.a)}, [Ops.multiply(sum, x.b)]} end
      assert values(Braze.scan({1}, xs, step)) == {{7}, [[[1, 0], [0, 2], [4, 4]]]}
      assert values(Braze.scan({1}, xs, step, reverse: true)) == {{7}, [[[6, 0], [0, 4], [1, 1]]]}
    end

    test "traces its body once, whatever the length" do
      for length <- [0, 10_000] do
        {count, traces} = counter()
        result = Braze.scan(0, nil, fn n, nil -> count.() && {Ops.add(n, 1), nil} end, length: length)
        assert {values(result), traces.()} == {{length, nil}, 1}
      end
    end

    test "has a gradient with respect to what it captures" do
      horner = fn x, terms -> elem(Braze.scan(0.0, terms, &{Ops.add(Ops.multiply(&1, x), &2), nil}), 0) end
      assert values(Braze.value_and_grad(horner).(2.0, tensor([3.0, 4.0, 5.0]))) == {25.0, 16.0}
    end

    test "refuses what it cannot step through" do
      assert_raise ArgumentError, ~r/an axis to scan/, fn -> Braze.scan(0, 1, &{&1, &2}) end
      assert_raise ArgumentError, ~r/{state, output}/, fn -> Braze.scan(0, tensor([1]), &Ops.add/2) end
      assert_raise Braze.Error, ~r/length/, fn -> Braze.scan(0, nil, &{&1, &2}) end
      assert_raise Braze.Error, fn -> Braze.scan(0, {tensor([1]), tensor([1, 2])}, &{&1, &2}) end
    end
  end
end
