defmodule Braze.Native do
  @moduledoc false
  # The NIFs of c_src/. Each checks its own arguments, and trusts nothing but resources.

  @on_load :load

  @type tensor :: {reference, [non_neg_integer], Braze.Type.t()}
  @type result(value) :: {:ok, value} | {:error, String.t()} | {:expected, String.t(), term}

  defp load, do: :erlang.load_nif(:filename.join(:code.priv_dir(:braze), ~c"braze_nif"), 0)

  @spec ok!(result(value)) :: value when value: var
  def ok!({:ok, value}), do: value
  def ok!({:error, message}), do: raise(Braze.Error, String.replace(message, ~r/ at \S+:\d+$/, ""))
  def ok!({:expected, description, term}), do: expected!(description, term)

  @spec expected!(String.t(), term) :: no_return
  def expected!(description, term), do: raise(ArgumentError, "expected #{description}, got: #{inspect(term)}")

  @spec op(atom, tuple) :: result(tensor)
  def op(_name, _arguments), do: :erlang.nif_error(:not_loaded)

  @spec long_op(atom, tuple) :: result(tensor)
  def long_op(_name, _arguments), do: :erlang.nif_error(:not_loaded)

  @spec copy_binary(binary, tuple, Braze.Type.t()) :: result(tensor)
  def copy_binary(_binary, _shape, _type), do: :erlang.nif_error(:not_loaded)

  @spec adopt_binary(binary, tuple, Braze.Type.t()) :: result(tensor)
  def adopt_binary(_binary, _shape, _type), do: :erlang.nif_error(:not_loaded)

  @spec to_binary(reference) :: result(binary)
  def to_binary(_array), do: :erlang.nif_error(:not_loaded)

  @spec eval([reference]) :: result([reference])
  def eval(_arrays), do: :erlang.nif_error(:not_loaded)

  @spec run(reference, [reference]) :: result([tensor])
  def run(_closure, _inputs), do: :erlang.nif_error(:not_loaded)

  @spec bytes_allocated() :: non_neg_integer
  def bytes_allocated, do: :erlang.nif_error(:not_loaded)

  @spec closure([reference], [reference]) :: result(reference)
  def closure(_placeholders, _outputs), do: :erlang.nif_error(:not_loaded)

  @spec compile(reference) :: result(reference)
  def compile(_closure), do: :erlang.nif_error(:not_loaded)

  @spec call(reference, [reference]) :: result([tensor])
  def call(_closure, _inputs), do: :erlang.nif_error(:not_loaded)

  @spec gradients([reference], [reference], [reference] | nil) :: result([tensor])
  def gradients(_outputs, _placeholders, _cotangents), do: :erlang.nif_error(:not_loaded)

  @spec branch(reference, reference, reference, [reference]) :: result([tensor])
  def branch(_predicate, _on_true, _on_false, _operands), do: :erlang.nif_error(:not_loaded)

  @spec while_loop(reference, reference, [reference]) :: result([tensor])
  def while_loop(_test, _body, _state), do: :erlang.nif_error(:not_loaded)

  @spec scan(reference, [reference], [reference], non_neg_integer | nil, boolean) :: result({[tensor], [tensor]})
  def scan(_body, _state, _xs, _length, _reverse?), do: :erlang.nif_error(:not_loaded)

  @spec cache_new() :: reference
  def cache_new, do: :erlang.nif_error(:not_loaded)

  @spec cache_get(reference, term) :: result([] | [term])
  def cache_get(_cache, _key), do: :erlang.nif_error(:not_loaded)

  @spec cache_put(reference, term, value) :: result(value) when value: var
  def cache_put(_cache, _key, _value), do: :erlang.nif_error(:not_loaded)
end
