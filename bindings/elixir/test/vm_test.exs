defmodule Braze.VmTest do
  # Not async: these reload the NIF, fill the dirty schedulers, and count the whole node's memory.
  use Braze.Case

  alias Braze.Native

  defp endless, do: Braze.while_loop(1.0, &Ops.greater(&1, 0), &Ops.add(&1, 1))

  defp start_evaluating(evaluate) do
    pid = spawn(evaluate)
    wait_until(fn -> match?({_, {Native, f, _}} when f in [:eval, :run], Process.info(pid, :current_function)) end)
    pid
  end

  test "every NIF survives any terms" do
    x = tensor([[1.0, 2.0]])
    graph = Graph.trace([x], &Ops.exp/1)
    handles = [x.ref, [x.ref], [x.ref | x.ref], graph.closure, graph.compiled, Native.cache_new(), make_ref()]
    plain = [nil, true, :f32, 0, -1, 2 ** 70, 1.5, "abcd", <<1::3>>, [], [0], [1 | 2], {1}, {-1, -1}, {2 ** 31 - 1, 0}]
    terms = handles ++ plain ++ [Enum.to_list(1..33), Tuple.duplicate(1, 33)]
    :rand.seed(:exsss, 1)
    random = fn count -> for _ <- 1..count//1, do: Enum.random(terms) end
    answered? = &(elem(&1, 0) in [:ok, :error, :expected])

    for {name, arity} <- Native.__info__(:functions),
        arity > 0,
        name not in ~w(ok! expected! op long_op)a,
        _ <- 1..300 do
      assert answered?.(apply(Native, name, random.(arity)))
    end

    for name <- ~w(placeholder arange where sum reshape pad slice slice_dynamic stack split uniform)a, _ <- 1..300 do
      assert answered?.(Native.op(name, List.to_tuple(random.(Enum.random(0..6)))))
    end

    assert_raise ArgumentError, fn -> Native.op(:no_such_op, {}) end
    assert_raise ArgumentError, fn -> Native.op(:exp, [x.ref]) end
  end

  test "a forged tensor is refused, or read by its true size" do
    x = tensor([1, 2], :u8)
    assert Braze.to_binary(%{x | shape: {1_000_000}, type: :f64}) == <<1, 2>>
    assert_raise ArgumentError, ~r/a tensor of this node/, fn -> Ops.exp(%{x | ref: make_ref()}) end
  end

  test "huge shapes are errors" do
    most = 2 ** 31 - 1
    assert_raise ArgumentError, ~r/32-bit/, fn -> Ops.full({most + 1}, 0) end
    assert_raise Braze.Error, fn -> Ops.full({most, most, most}, 0) end
    assert_raise ArgumentError, ~r/as many bytes/, fn -> Braze.from_binary("", {2 ** 30, 2 ** 30, 16}, :u8) end

    # More than any address space, so the outcome does not depend on how the system overcommits.
    view = Ops.full({2 ** 24, 2 ** 24}, 1, :u8)
    assert_raise Braze.Error, ~r/memory/, fn -> Braze.to_binary(view) end
    assert_raise Braze.Error, ~r/memory/, fn -> Braze.eval(Ops.add(view, view)) end
  end

  test "a deep graph is evaluated, differentiated and freed" do
    one = tensor(1.0)
    climb = fn x -> Enum.reduce(1..100_000, x, fn _, x -> Ops.add(x, one) end) end
    Task.await(Task.async(fn -> climb.(one).shape end), :infinity)
    assert to_list(climb.(0.0)) == 100_000.0
    assert values(Braze.value_and_grad(climb).(0.0)) == {100_000.0, 1.0}
  end

  test "deep nesting of compiled functions works" do
    f = Enum.reduce(1..500, & &1, fn _, inner -> Braze.compile(&Ops.add(inner.(&1), 1)) end)
    assert to_list(f.(0)) == 500
  end

  test "control flow nests only as deep as the stack allows" do
    square = &Ops.multiply(&1, &1)
    nest = fn depth -> Enum.reduce(1..depth, square, fn _, inner -> &Braze.cond(&1, &1, inner, fn x -> x end) end) end
    assert to_list(Braze.grad(nest.(32)).(2.0)) == 4.0
    assert_raise Braze.Error, ~r/at most 32 deep/, fn -> to_list(nest.(33).(2.0)) end
  end

  test "endless evaluations leave the normal schedulers free, and end when their processes are killed" do
    compiled = Braze.compile(fn x -> Braze.while_loop(x, &Ops.greater(&1, 0), &Ops.add(&1, 1)) end)
    assert to_list(compiled.(0.0)) == 0.0

    constant = Braze.compile(&Ops.add(&1, endless()))

    for evaluate <- [fn -> Braze.eval(endless()) end, fn -> compiled.(1.0) end, fn -> constant.(1.0) end] do
      pids = for _ <- 1..:erlang.system_info(:dirty_cpu_schedulers_online), do: start_evaluating(evaluate)
      assert Ops.add(tensor([1, 2]), 1).shape == {2}
      Enum.each(pids, &Process.exit(&1, :kill))
      assert to_list(Ops.add(1, 1)) == 2
    end
  end

  test "a tensor whose evaluation was killed can be evaluated again" do
    {x, _} = Braze.scan(Ops.full({4096}, 0), nil, fn x, nil -> {Ops.add(x, 1), nil} end, length: 300_000)
    Process.exit(start_evaluating(fn -> Braze.eval([x, endless()]) end), :kill)
    assert to_list(Ops.min(x)) == 300_000
  end

  test "tensors, binaries and compiled functions outlive a reload" do
    double = Braze.compile(&Ops.add(&1, &1))
    x = double.(Braze.from_binary(:binary.copy(<<1>>, 100_000), {100_000}, :u8))
    bytes = Braze.to_binary(x)

    for _ <- 1..2 do
      assert :code.load_file(Native) == {:module, Native}
      :code.purge(Native)
    end

    assert {to_list(Ops.max(double.(x))), bytes} == {4, :binary.copy(<<2>>, 100_000)}
    assert_raise Braze.Error, ~r/reshape/, fn -> Ops.reshape(x, {3}) end
  end

  test "deleting the module makes old tensors errors" do
    x = tensor([1, 2], :u8)
    bytes = Braze.to_binary(x)
    :code.purge(Native)
    assert :code.delete(Native)
    :code.purge(Native)

    assert_raise ArgumentError, ~r/a tensor of this node/, fn -> Ops.exp(x) end
    assert {to_list(Ops.add(1, 1)), bytes} == {2, <<1, 2>>}
  end

  defp resident_megabytes do
    [kilobytes] = Regex.run(~r/VmRSS:\s*(\d+)/, File.read!("/proc/self/status"), capture: :all_but_first)
    div(String.to_integer(kilobytes), 1024)
  end

  test "dropped tensors are freed, though the heap has room for thousands" do
    Process.flag(:min_heap_size, 1_000_000)
    :erlang.garbage_collect()
    before = resident_megabytes()
    x = Enum.reduce(1..100, Ops.arange(4_000_000), fn _, x -> Braze.eval(Ops.add(x, 1)) end)
    assert resident_megabytes() - before < 400, "of the 1,600 MB that were made"
    assert to_list(Ops.min(x)) == 100
  end

  test "a compiled function's cache, and what it captured, go with the function" do
    before = resident_megabytes()

    for i <- 1..100 do
      weights = Braze.eval(Ops.add(Ops.arange(4_000_000), i))
      assert to_list(Braze.compile(&Ops.take(weights, &1)).(5)) == i + 5
    end

    assert resident_megabytes() - before < 400, "of the 1,600 MB that were made"
  end
end
