defmodule Braze.Error do
  @moduledoc "What braze refused or failed to compute. A term of the wrong kind raises `ArgumentError` instead."
  defexception [:message]
end
