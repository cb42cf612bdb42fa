defmodule Braze.TransformsTest do
  use Braze.Case, async: true

  doctest Graph

  defp counted_double do
    {count, traces} = counter()
    {Braze.compile(fn x -> count.() && Ops.add(x, x) end), traces}
  end

  describe "compile" do
    test "traces once for each shape and type" do
      {double, traces} = counted_double()

      for {argument, result, total} <- [
            {tensor([1, 2]), [2, 4], 1},
            {tensor([3, 4]), [6, 8], 1},
            {tensor([3.0, 4.0]), [6.0, 8.0], 2},
            {5, 10, 3},
            {tensor(6), 12, 3},
            {tensor([5, 6]), [10, 12], 3}
          ] do
        assert {to_list(double.(argument)), traces.()} === {result, total}
      end
    end

    test "keeps the 64 most recently used traces" do
      {double, traces} = counted_double()
      for size <- Enum.concat([1..64, [1, 65, 1], 3..65]), do: double.(Ops.arange(size))
      assert traces.() == 65
      assert {to_list(double.(Ops.arange(2))), traces.()} == {[0, 2], 66}
    end

    test "is shared by many processes, while they evict each other's traces" do
      {double, traces} = counted_double()
      call = fn size -> assert to_list(double.(Ops.arange(size))) == Enum.map(0..(size - 1), &(2 * &1)) end
      at_once = &(&1 |> Task.async_stream(call, max_concurrency: 200, timeout: :infinity) |> Stream.run())

      call.(3)
      at_once.(List.duplicate(3, 1000))
      assert traces.() == 1
      at_once.(for i <- 1..2000, do: rem(i * 7, 100) + 1)
    end

    test "takes and gives trees, whose other terms are part of the key" do
      f = Braze.compile(fn %{w: [a, b]}, {name, c} -> %{name => {apply(Ops, name, [a, b]), [c, c, 1.5]}} end)
      assert values(f.(%{w: [2, 3]}, {:add, 4})) == %{add: {5, [4, 4, 1.5]}}
      assert values(f.(%{w: [2, 3]}, {:multiply, 4})) == %{multiply: {6, [4, 4, 1.5]}}
    end

    test "handles structs, large maps, no arguments and no results" do
      assert values(Braze.compile(&%{&1 | port: Ops.add(&1.port, 1)}).(%URI{port: 1})) == %URI{port: 2}
      large = Map.new(1..100, &{"key #{&1}", &1})
      assert values(Braze.compile(& &1).(large)) == large
      assert to_list(Braze.compile(fn -> Ops.arange(2) end).()) == [0, 1]
      assert Braze.compile(fn _ -> :nothing end).(1) == :nothing
    end

    test "gives the same bits as the plain function, with captured tensors and random keys" do
      w = Random.normal(Random.key(1), {8, 8})
      f = fn key -> key |> Random.normal({4, 8}) |> Ops.matmul(w) |> Ops.softmax() end
      compiled = Braze.compile(f)
      for key <- Random.split(Random.key(2)), do: assert(Braze.to_binary(compiled.(key)) == Braze.to_binary(f.(key)))
    end

    test "nests, even when the inner function captures an outer argument" do
      {double, traces} = counted_double()
      f = Braze.compile(fn x -> Braze.compile(&Ops.subtract(double.(double.(x)), &1)).(1) end)
      assert {values([f.(10), f.(20), double.(1)]), traces.()} == {[39, 79, 2], 1}
    end

    test "may build in other processes" do
      {double, _} = counted_double()
      f = Braze.compile(fn x -> Task.await(Task.async(fn -> double.(Ops.square(x)) end)) end)
      assert to_list(f.(3)) == 18
    end

    test "keeps no failed trace" do
      {count, traces} = counter()
      f = Braze.compile(fn x -> count.() && if(traces.() == 1, do: raise("once"), else: x) end)
      assert_raise RuntimeError, "once", fn -> f.(1) end
      assert to_list(f.(1)) == 1
    end

    test "raises at the call when evaluation fails" do
      f = Braze.compile(&Ops.take(tensor([5, 6]), &1))
      assert_raise Braze.Error, ~r/17/, fn -> f.(17) end
      assert to_list(f.(1)) == 6
    end

    test "refuses to read a traced tensor, then or later" do
      assert_raise Braze.Error, ~r/s32{} traced> has no value/, fn -> Braze.compile(&to_list/1).(1) end
      Braze.compile(&send(self(), {:leaked, &1})).(1)
      assert_received {:leaked, x}
      assert_raise Braze.Error, ~r/has no value/, fn -> to_list(Braze.compile(&Ops.add(&1, x)).(1)) end
    end
  end

  describe "grad" do
    test "is a tree like the first argument, with zeros for what is unused" do
      loss = fn %{w: w, b: b}, x -> w |> Ops.multiply(x) |> Ops.sum() |> Ops.add(b) |> Ops.square() end
      params = %{w: tensor([1.0, 2.0]), b: 1.0, unused: tensor([7.0])}
      gradients = %{w: [72.0, 96.0], b: 24.0, unused: [0.0]}
      assert values(Braze.value_and_grad(loss).(params, tensor([3.0, 4.0]))) == {144.0, gradients}
    end

    test "carries other results along" do
      f = Braze.value_and_grad(&{Ops.square(&1), %{cube: Ops.power(&1, 3)}})
      assert values(f.(3.0)) == {{9.0, %{cube: 27.0}}, 6.0}
    end

    test "tells apart two arguments that are one tensor" do
      assert to_list(Braze.compile(&Braze.grad(fn a, b -> Ops.multiply(a, b) end).(&1, &1)).(3.0)) == 3.0
    end

    test "works inside compile at an intermediate value, and through a compiled function" do
      cube = Braze.compile(&Ops.power(&1, 3))
      f = Braze.compile(&Braze.grad(cube).(Ops.multiply(&1, 2)))
      assert values({f.(1.0), Braze.grad(f).(1.0)}) == {12.0, 24.0}
    end

    test "does not confuse an inner derivative with an outer one" do
      # The inner slope is 2xy at y = x, so this is the slope of 2x³.
      f = fn x -> Ops.multiply(x, Braze.grad(&Ops.multiply(x, Ops.square(&1))).(x)) end
      assert to_list(Braze.grad(f).(2.0)) == 24.0
    end

    test "stops at stop_gradient" do
      assert to_list(Braze.grad(&Ops.multiply(&1, Ops.stop_gradient(&1))).(3.0)) == 3.0
    end

    test "needs a scalar result" do
      assert_raise ArgumentError, ~r/a scalar.*f32\{2}/, fn -> Braze.grad(&Ops.exp/1).(tensor([1.0, 2.0])) end
    end
  end

  describe "a graph" do
    test "gives vector-Jacobian products" do
      vector = Braze.template({2}, :f32)
      graph = Graph.trace([vector, vector], fn x, weights -> Graph.gradients([Ops.square(x)], x, [weights]) end)
      assert to_list(Graph.call(graph, [tensor([1.0, 2.0]), tensor([10.0, 100.0])])) == [20.0, 400.0]
    end

    test "refuses other shapes, types and counts" do
      graph = Graph.trace([Braze.template({2}, :f32)], &Ops.exp/1)

      for arguments <- [[tensor([1.0])], [tensor([1, 2])], []] do
        assert_raise Braze.Error, fn -> Graph.call(graph, arguments) end
      end

      assert_raise ArgumentError, ~r/{-1}/, fn -> Graph.trace([Braze.template({-1}, :f32)], & &1) end
    end
  end
end
