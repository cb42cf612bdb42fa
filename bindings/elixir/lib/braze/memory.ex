defmodule Braze.Memory do
  @moduledoc false
  # The VM sees a tensor as a few words, so a loop could drop gigabytes of them before it thought to collect.

  alias Braze.Native

  @least_debt 64 * 1024 * 1024

  # A collection takes time in proportion to the heap, so a large heap waits for more.
  @debt_per_heap_word 64

  # Runs an evaluation, and collects this process once enough has been allocated during its evaluations.
  @spec watch((() -> Native.result(value))) :: value when value: var
  def watch(evaluate) do
    before = Native.bytes_allocated()
    result = evaluate.()
    debt = Process.get(__MODULE__, 0) + Native.bytes_allocated() - before
    due? = debt > @least_debt and debt > @debt_per_heap_word * elem(Process.info(self(), :total_heap_size), 1)
    if due?, do: :erlang.garbage_collect()
    Process.put(__MODULE__, if(due?, do: 0, else: debt))
    Native.ok!(result)
  end
end
