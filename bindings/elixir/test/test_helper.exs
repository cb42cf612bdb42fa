defmodule Braze.Case do
  use ExUnit.CaseTemplate

  using do
    quote do
      import Braze, only: [tensor: 1, tensor: 2, to_list: 1]
      import Braze.Case
      alias Braze.{Graph, Ops, Random}
    end
  end

  @doc "The tree with each tensor as nested lists."
  def values(tree), do: Braze.Tree.map(tree, &Braze.to_list/1)

  def assert_close(tensor, expected) do
    {got, expected} = {List.flatten([Braze.to_list(tensor)]), List.flatten([expected])}
    assert length(got) == length(expected)
    for {a, b} <- Enum.zip(got, expected), do: assert_in_delta(a, b, 1.0e-6 * max(1, abs(b)))
  end

  @doc "Gives a function to call in a traced body, and one that says how often it was called."
  def counter do
    count = :counters.new(1, [])
    {fn -> :counters.add(count, 1, 1) end, fn -> :counters.get(count, 1) end}
  end

  @doc "Returns once the condition holds. The test's own timeout ends the wait."
  def wait_until(condition) do
    unless condition.() do
      Process.sleep(2)
      wait_until(condition)
    end
  end
end

ExUnit.start()
