defmodule Braze.Control do
  @moduledoc false
  # `Braze` documents these.

  alias Braze.{Graph, Native, Tensor, Tree}

  @spec branch(Braze.operand(), Tree.t(), function, function) :: Tree.t()
  def branch(predicate, operands, on_true, on_false) do
    predicate = Tensor.of(predicate)
    {tensors, templates} = Tree.flatten(operands)
    yes = Graph.trace([templates], on_true)
    no = Graph.trace([templates], on_false)
    check_alike(no.result, yes.result, "the second branch to give what the first does")

    Native.branch(predicate.ref, yes.closure, no.closure, Tensor.refs(tensors))
    |> Native.ok!()
    |> Graph.fill(yes.result, Tensor.traces([predicate, yes, no | tensors]))
  end

  @spec while_loop(Tree.t(), function, function) :: Tree.t()
  def while_loop(state, test, body) do
    {tensors, templates} = Tree.flatten(state)
    test = Graph.trace([templates], &Tensor.of(test.(&1)))
    body = Graph.trace([templates], body)
    check_alike(body.result, templates, "the body to give a state like its own")

    Native.while_loop(test.closure, body.closure, Tensor.refs(tensors))
    |> Native.ok!()
    |> Graph.fill(templates, Tensor.traces([test, body | tensors]))
  end

  @spec scan(Tree.t(), Tree.t(), function, keyword) :: {Tree.t(), Tree.t()}
  def scan(state, xs, body, options) do
    options = Keyword.validate!(options, length: nil, reverse: false)
    {state, state_templates} = Tree.flatten(state)
    {xs, xs_templates} = Tree.flatten(xs)
    body = Graph.trace([state_templates, Tree.map(xs_templates, &slice_template/1)], body)
    {next, y} = step_result(body.result)
    check_alike(next, state_templates, "the body to give a state like its own")

    {final, ys} =
      Native.ok!(Native.scan(body.closure, Tensor.refs(state), Tensor.refs(xs), options[:length], options[:reverse]))

    Graph.fill(final ++ ys, {next, y}, Tensor.traces([body | state ++ xs]))
  end

  defp step_result({_state, _output} = pair), do: pair
  defp step_result(other), do: Native.expected!("the body to give {state, output}", other)

  defp slice_template(%Tensor{shape: {}} = x), do: Native.expected!("a tensor with an axis to scan", x)
  defp slice_template(x), do: %{x | shape: Tuple.delete_at(x.shape, 0)}

  # braze sees only flat lists, so it could not tell %{a: x} from %{b: x}.
  defp check_alike(templates, templates, _), do: :ok
  defp check_alike(got, wanted, description), do: Native.expected!("#{description}, #{inspect(wanted)}", got)
end
