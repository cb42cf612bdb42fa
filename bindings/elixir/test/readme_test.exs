defmodule Braze.ReadmeTest do
  use ExUnit.Case, async: true

  test "the guide's examples match what they say" do
    blocks = Regex.scan(~r/```elixir\n(.*?)```/s, File.read!("README.md"), capture: :all_but_first)
    assert length(blocks) == 2
    for [code] <- blocks, do: Code.eval_string(code)
  end
end
